"""Labels to and from tables."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.importers.label_places import PIXELS
from napari_cellpheno.plates.importers.labels import guarded
from napari_cellpheno.plates.times import DATE
from napari_cellpheno.project.labels.by_pixels import PixelFinder
from napari_cellpheno.project.labels.finding import FieldFinder, place_of
from napari_cellpheno.project.labels.labels import Labels
from napari_cellpheno.project.labels.matching import has_whole_label
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.field_files import Place
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.wording import counted, first_few

NO_LABEL = "(no label)"
"""In a table, the phenotype of a cell that its whole well's label does not apply to."""


@dataclass(frozen=True)
class ImportReport:
    """What an import of labels did.

    Attributes
    ----------
    cells, fields
        How many single cells and how many whole fields were labelled.
    stray
        How many labels are on no cell or disagree. They are kept for review.
    unmatched
        An explanation for each row that is on no field of the project.
    changed
        How many earlier labels the file contradicted. They have the file's phenotype.
    notes
        What else was left out, reinterpreted or changed, a sentence for each.

    Examples
    --------
    >>> print(ImportReport(cells=12, fields=1, stray=0, unmatched=[]))
    Labelled 12 cells and 1 whole field.
    """

    cells: int
    fields: int
    stray: int
    unmatched: list[str]
    changed: int = 0
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        kinds = {"cell": self.cells, "whole field": self.fields}
        text = f"Labelled {' and '.join(counted(n, kind) for kind, n in kinds.items() if n)}."
        if self.stray:
            text += f" {self.stray:,} labels are on no cell or disagree; they are kept for review."
        if self.unmatched:
            rows = counted(len(self.unmatched), "row")
            text += f" Left out {rows}: {first_few(self.unmatched, 3)}."
        return " ".join([text, *self.notes])


def import_labels(
    labels: Labels, table: pd.DataFrame, file: Path, notes: Sequence[str] = ()
) -> ImportReport:
    """Store what `plates.read_labels` read from `file`, as one step of the history.

    `notes` are those of the reading.
    """
    said = list(notes)
    points, whole, unmatched = _match(labels.catalog, table, file, said)
    if not points and not whole:
        example = labels.catalog.fields()[0]
        raise CellphenoError(
            f"No row of {file} matches this project: {first_few(unmatched, 3)}. "
            f"Its first field is {example.name} on the plate {example.plate}."
            + "".join(f" {note}" for note in said)
        )
    with labels.history.step(f"Import {file.name}") as edit:
        known = labels.phenotypes.all()
        contradicted = _contradicted(labels, points, whole)
        used = {*points.values(), *whole.values()} - {NO_LABEL}
        names = [name for name in table["phenotype"].unique() if name in used]
        phenotypes = {name: labels.phenotypes.add_within(edit, name) for name in names}
        for field, name in whole.items():
            labels.set_whole_within(edit, field, phenotypes.get(name))
        labels.assign_within(edit, {place: phenotypes.get(name) for place, name in points.items()})
    touched = map(labels.catalog.field, {place.field_id for place in points})
    stray = sum(len(labels.on(field).strays) for field in touched if field.measured)
    said = list(dict.fromkeys(said))
    if new := [each.name for each in dict.fromkeys(phenotypes.values()) if each not in known]:
        said.insert(0, f"New phenotypes: {first_few(new, 12)}.")
    if contradicted:
        kinds = [f"{n:,} from {old} to {name}" for (old, name), n in contradicted.most_common()]
        earlier = counted(contradicted.total(), "earlier label")
        said.insert(0, f"Changed {earlier}: {first_few(kinds)}. Undo takes that back.")
    changed = contradicted.total()
    return ImportReport(len(points), len(whole), stray, unmatched, changed, tuple(said))


def _contradicted(
    labels: Labels, points: dict[Place, str], whole: dict[FieldRecord, str]
) -> Counter[tuple[str, str]]:
    """How many cells and whole fields have another phenotype than a file's, by the two names."""
    names = {phenotype.id: phenotype.name for phenotype in labels.phenotypes.all()}
    stored = labels.by_field()
    wanted: dict[int, dict[Place | None, str]] = {f.id: {None: name} for f, name in whole.items()}
    for place, name in points.items():
        wanted.setdefault(place.field_id, {})[place] = name
    found: Counter[tuple[str, str]] = Counter()
    for field in map(labels.catalog.field, wanted.keys() & stored.keys()):
        earlier = {
            _target(labels, field, each.place): each.phenotype_id for each in stored[field.id]
        }
        given = {_target(labels, field, place): name for place, name in wanted[field.id].items()}
        # A cell has its field's label, unless the file gives that anew.
        of_field = None if None in given else earlier.get(None)
        for target, name in given.items():
            old = names.get(earlier.get(target, of_field) or 0)
            if old and old.casefold() != " ".join(name.split()).casefold():
                found[old, name] += 1
    return found


def _target(labels: Labels, field: FieldRecord, place: Place | None) -> int | Place | None:
    """The number of the cell that a label is on; or else its place, or None for the whole field."""
    return (place and field.measured and labels.catalog.cell_at(field, place)) or place


def _match(
    catalog: Catalog, table: pd.DataFrame, file: Path, notes: list[str]
) -> tuple[dict[Place, str], dict[FieldRecord, str], list[str]]:
    """The phenotypes of points and of whole fields, and why each other row is on neither."""
    by_name = FieldFinder(catalog, file, table, notes)
    by_pixels = PixelFinder(catalog, table)
    points: dict[Place, str] = {}
    whole: dict[FieldRecord, str] = {}
    unmatched = []
    rows: Iterable[Any] = table.itertuples()
    for row in rows:
        is_point = not math.isnan(row.x)
        if getattr(row, "pixels", ""):
            fields, absent = by_pixels.find(row), f"no field has the images of {place_of(row)}"
        else:
            fields = by_name.find(row, single=is_point)
            absent = f"{place_of(row)} is not in the project"
        if not fields:
            unmatched.append(f"line {row.line} ({absent})")
        for field in fields:
            if is_point:
                earlier = points.setdefault(
                    Place(field.id, row.x, row.y, None if math.isnan(row.z) else row.z),
                    row.phenotype,
                )
            else:
                earlier = whole.setdefault(field, row.phenotype)
            if earlier.casefold() != row.phenotype.casefold():
                raise CellphenoError(
                    f'{file}, line {row.line}, gives "{row.phenotype}" to what an earlier line '
                    f'calls "{earlier}", in {field}. Remove one of the two.'
                )
    notes += by_pixels.notes()
    return points, whole, unmatched


def not_exported(labels: Labels) -> str:
    """A sentence on the labels that `label_table` leaves out; "" if there are none."""
    in_use = {field.id for field in labels.catalog.labelled_fields()}
    others = (each for field_id, each in labels.by_field().items() if field_id not in in_use)
    count = sum(label.phenotype_id is not None for each in others for label in each)
    why = "of removed plates, or of images that were replaced or are gone"
    return (
        f"Not exported, but kept in the project: {counted(count, 'label')} {why}." if count else ""
    )


def label_table(labels: Labels) -> pa.Table:
    """Every label, in the form that `import_labels` takes. A whole field's has no x and y."""
    names = {phenotype.id: guarded(phenotype.name) for phenotype in labels.phenotypes.all()}
    units = {plate.id: plate.source.time_unit for plate in labels.catalog.plates()}
    units = {plate_id: "" if unit == DATE else unit for plate_id, unit in units.items()}
    has_times = any(field.time != 1 or units[field.plate_id] for field in labels.catalog.fields())
    stored = labels.by_field()
    has_depth = any(x.place and x.place.z is not None for each in stored.values() for x in each)
    has_whole = any(map(has_whole_label, stored.values()))
    rows = [
        {
            "plate": field.plate,
            "well": field.well,
            "site": field.site,
            **({"time": f"{field.time}{units[field.plate_id]}"} if has_times else {}),
            "field": field.name,
            "x": label.place and label.place.x,
            "y": label.place and label.place.y,
            **({"z": label.place and label.place.z} if has_depth else {}),
            "phenotype": names.get(label.phenotype_id or 0, NO_LABEL),
            **({"whole": "" if label.place else "yes"} if has_whole else {}),
            "image": PIXELS + field.pixels if field.pixels else "",
        }
        for field in labels.catalog.labelled_fields()
        for label in stored.get(field.id, ())
        if label.phenotype_id or (label.place and has_whole_label(stored[field.id]))
    ]
    if not rows:
        raise CellphenoError("There are no labels to export. Label some cells first.")
    return pa.Table.from_pylist(rows)
