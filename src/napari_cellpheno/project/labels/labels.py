"""Making and looking up labels. Each change is on disk, and can be undone, when it returns."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import partial

from napari_cellpheno.project.labels.matching import (
    FieldLabels,
    Label,
    write_labels,
    write_whole_label,
)
from napari_cellpheno.project.labels.phenotypes import Phenotype, Phenotypes
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.field_files import Place
from napari_cellpheno.project.storage.history import Edit
from napari_cellpheno.project.storage.records import FieldRecord


class Labels:
    """The labels of a project: the phenotypes that the user gave to cells and whole fields."""

    def __init__(self, catalog: Catalog, phenotypes: Phenotypes) -> None:
        self.catalog = catalog
        self.phenotypes = phenotypes
        self.history = catalog.history

    def set(self, places: Iterable[Place], phenotype: Phenotype | None) -> None:
        """Label the cells at some places, as one step of the history.

        Parameters
        ----------
        places
            A point inside each cell. Whatever label the cell had is replaced.
        phenotype
            One of the project's phenotypes, or None to take the labels away.
        """
        self.assign(dict.fromkeys(places, phenotype))

    def assign(self, wanted: Mapping[Place, Phenotype | None]) -> None:
        """`set`, with a phenotype for each place, as one step of the history."""
        chosen = {phenotype for phenotype in wanted.values() if phenotype}
        cells = "a cell" if len(wanted) == 1 else f"{len(wanted)} cells"
        action = f"Label {cells}" if chosen else f"Remove the label of {cells}"
        if len(chosen) == 1:
            action += f" as {next(iter(chosen)).name}"
        with self.history.step(action) as edit:
            for phenotype in chosen:
                self.phenotypes.require(phenotype)
            self.assign_within(edit, wanted)

    def assign_within(self, edit: Edit, wanted: Mapping[Place, Phenotype | None]) -> None:
        """`assign`, as part of a larger step."""
        by_field: dict[int, dict[Place, int | None]] = defaultdict(dict)
        for place, phenotype in wanted.items():
            by_field[place.field_id][place] = phenotype.id if phenotype else None
        for field_id, ids in by_field.items():
            field = self.catalog.field(field_id)
            existing = self.stored(field_id)
            may_share_cells = field.measured and any(label.place for label in existing)
            cells = self.catalog.cell_mask(field) if may_share_cells else None
            write_labels(edit, existing, ids, cells)

    def set_whole(self, fields: Iterable[FieldRecord], phenotype: Phenotype | None) -> None:
        """Label every cell of some fields, other than those with a label of their own.

        Parameters
        ----------
        fields
            Some of `project.catalog.fields()`.
        phenotype
            One of the project's phenotypes, or None to take the fields' labels away.
        """
        action = f"Label whole fields as {phenotype.name}" if phenotype else "Unlabel whole fields"
        with self.history.step(action) as edit:
            if phenotype:
                self.phenotypes.require(phenotype)
            for field in fields:
                self.set_whole_within(edit, field, phenotype)

    def set_whole_within(self, edit: Edit, field: FieldRecord, phenotype: Phenotype | None) -> None:
        """`set_whole` for one field, as part of a larger step."""
        write_whole_label(
            edit, self.stored(field.id), field.id, phenotype.id if phenotype else None
        )

    def stored(self, field_id: int) -> tuple[Label, ...]:
        """One field's labels, oldest first."""
        return self._read(field_id).get(field_id, ())

    def by_field(self) -> dict[int, tuple[Label, ...]]:
        """Every label, by field id."""
        return self._read(None)

    def on(self, field: FieldRecord) -> FieldLabels:
        """The labels of a measured field, by cell."""
        return FieldLabels.match(self.stored(field.id), partial(self.catalog.cell_at, field))

    def counts(self) -> Counter[int]:
        """The number of labelled cells, by phenotype id.

        A whole field's label counts for each of its cells that has none of its own.
        """
        return self.catalog.label_tables.labelled_cells()

    def set_aside(self) -> int:
        """How many labels are kept but not used, because their images were replaced or are gone."""
        return self.catalog.label_tables.retired_labels()

    def _read(self, field_id: int | None) -> dict[int, tuple[Label, ...]]:
        by_field = defaultdict(list)
        for row in self.catalog.label_tables.labels(field_id):
            owner, x = row["field_id"], row["x"]
            place = None if x is None else Place(owner, x, row["y"], row["z"])
            by_field[owner].append(Label(row["id"], owner, place, row["phenotype_id"]))
        return {owner: tuple(labels) for owner, labels in by_field.items()}
