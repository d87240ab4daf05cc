"""Making and looking up labels. Each change is on disk, and can be undone, when it returns."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import partial

from napari_cellpheno.project.labels.matching import (
    FieldLabels,
    Label,
    read_labels,
    write_labels,
    write_whole_label,
)
from napari_cellpheno.project.labels.phenotypes import Phenotype, Phenotypes
from napari_cellpheno.project.storage.catalog import IN_USE, Catalog
from napari_cellpheno.project.storage.field_files import Place
from napari_cellpheno.project.storage.history import Edit, History
from napari_cellpheno.project.storage.records import FieldRecord


class Labels:
    def __init__(self, catalog: Catalog, phenotypes: Phenotypes, history: History) -> None:
        self.catalog = catalog
        self.phenotypes = phenotypes
        self.history = history

    def set(self, places: Iterable[Place], phenotype: Phenotype | None) -> None:
        """Label the cells at these places, or with None take their labels away."""
        self.assign(dict.fromkeys(places, phenotype))

    def assign(self, wanted: Mapping[Place, Phenotype | None]) -> None:
        """`set`, with a phenotype for each place, as one step of the history."""
        chosen = {phenotype for phenotype in wanted.values() if phenotype}
        cells = "a cell" if len(wanted) == 1 else f"{len(wanted)} cells"
        action = f"Label {cells}" if chosen else f"Remove the label of {cells}"
        action += f" as {next(iter(chosen)).name}" if len(chosen) == 1 else ""
        with self.history.step(action) as edit:
            for phenotype in chosen:
                self.phenotypes.require(phenotype)
            self.assign_within(edit, wanted)

    def assign_within(self, edit: Edit, wanted: Mapping[Place, Phenotype | None]) -> None:
        by_field: dict[int, dict[Place, int | None]] = defaultdict(dict)
        for place, phenotype in wanted.items():
            by_field[place.field_id][place] = phenotype.id if phenotype else None
        for field_id, ids in by_field.items():
            field, existing = self.catalog.field(field_id), self.stored(field_id)
            may_share_cells = field.measured and any(label.place for label in existing)
            cells = self.catalog.cell_mask(field) if may_share_cells else None
            write_labels(edit, existing, ids, cells)

    def set_whole(self, fields: Iterable[FieldRecord], phenotype: Phenotype | None) -> None:
        """Label every cell of these fields, other than those with a label of their own."""
        action = f"Label whole fields as {phenotype.name}" if phenotype else "Unlabel whole fields"
        with self.history.step(action) as edit:
            if phenotype:
                self.phenotypes.require(phenotype)
            for field in fields:
                self.set_whole_within(edit, field, phenotype)

    def set_whole_within(self, edit: Edit, field: FieldRecord, phenotype: Phenotype | None) -> None:
        write_whole_label(
            edit, self.stored(field.id), field.id, phenotype.id if phenotype else None
        )

    def stored(self, field_id: int) -> tuple[Label, ...]:
        return read_labels(self.catalog.store, field_id).get(field_id, ())

    def by_field(self) -> dict[int, tuple[Label, ...]]:
        return read_labels(self.catalog.store)

    def on(self, field: FieldRecord) -> FieldLabels:
        """The labels of a measured field, by cell."""
        return FieldLabels.match(self.stored(field.id), partial(self.catalog.cell_at, field))

    def counts(self) -> Counter[int]:
        """Labels by phenotype id. A whole field counts for each cell with none of its own."""
        own = "SELECT COUNT(x) FROM labels AS own WHERE own.field_id = fields.id"
        query = f"""SELECT phenotype_id, SUM(IIF(x IS NULL, MAX(0, IFNULL(cells, 0) - ({own})), 1))
            FROM labels JOIN fields ON fields.id = labels.field_id
            WHERE phenotype_id IS NOT NULL AND {IN_USE} GROUP BY phenotype_id"""
        return Counter(dict(self.catalog.store.rows(query)))
