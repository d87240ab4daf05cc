"""Labels to and from tables."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.project.labels.labels import Labels
from napari_cellpheno.project.labels.matching import has_whole_label
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.field_files import Place
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.wording import first_few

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
        An explanation for each row that was left out.
    """

    cells: int
    fields: int
    stray: int
    unmatched: list[str]

    def __str__(self) -> str:
        kinds = {"cells": self.cells, "whole fields": self.fields}
        text = f"Labelled {' and '.join(f'{n:,} {kind}' for kind, n in kinds.items() if n)}."
        if self.stray:
            text += f" {self.stray:,} labels are on no cell or disagree; they are kept for review."
        if self.unmatched:
            text += f" {len(self.unmatched):,} rows were left out: {first_few(self.unmatched, 3)}."
        return text


class FieldFinder:
    """The fields that a row of a user's table means."""

    def __init__(self, catalog: Catalog, file: Path) -> None:
        self._file = file
        self._plates = {plate.id: plate.name.casefold() for plate in catalog.plates()}
        self._whole_plate = cache(catalog.whole_plate)
        self._by_name = {(field.plate_id, field.name): field for field in catalog.fields()}
        self._by_well = defaultdict(list)
        for field in self._by_name.values():
            self._by_well[field.plate_id, field.well].append(field)

    def find(self, row: Any, *, single: bool) -> list[FieldRecord]:
        """The fields of one row. Refuses to choose between plates or, if `single`, fields."""
        found = [
            field
            for plate_id, name in self._plates.items()
            if row.plate.casefold() in ("", name)
            for field in self._on_plate(plate_id, row)
        ]
        if len({field.plate_id for field in found}) > 1:
            raise self._ambiguous(row, found, "a plate column")
        if single and len(found) > 1:
            raise self._ambiguous(row, found, "a site or field column")
        return found

    def _on_plate(self, plate_id: int, row: Any) -> list[FieldRecord]:
        if row.field:
            named = self._whole_plate(plate_id).find_fields(row.field)
            found = [self._by_name[plate_id, field.name] for field in named]
            if len(found) == 1 and (not row.well or found[0].well in ("", row.well)):
                return found  # other programs count sites in their own way
        else:
            found = self._by_well.get((plate_id, row.well), []) if row.well else []
        return [
            field
            for field in found
            if row.well in ("", field.well) and (math.isnan(row.site) or row.site == field.site)
        ]

    def _ambiguous(self, row: Any, found: list[FieldRecord], remedy: str) -> CellphenoError:
        return CellphenoError(
            f"{self._file}, line {row.line}, could mean {found[0]} or {found[-1]}. Add {remedy}."
        )


def import_labels(labels: Labels, table: pd.DataFrame, file: Path) -> ImportReport:
    """Store what `plates.read_labels` read from `file`, as one step of the history."""
    points, whole, unmatched = _match(FieldFinder(labels.catalog, file), table, file)
    if not points and not whole:
        example = labels.catalog.fields()[0]
        raise CellphenoError(
            f"No row of {file} matches this project: {first_few(unmatched, 3)}. "
            f"Its first field is {example.name} on the plate {example.plate}."
        )
    with labels.history.step(f"Import {file.name}") as edit:
        used = {*points.values(), *whole.values()} - {NO_LABEL}
        names = [name for name in table["phenotype"].unique() if name in used]
        phenotypes = {name: labels.phenotypes.add_within(edit, name) for name in names}
        for field, name in whole.items():
            labels.set_whole_within(edit, field, phenotypes.get(name))
        labels.assign_within(edit, {place: phenotypes.get(name) for place, name in points.items()})
    touched = map(labels.catalog.field, {place.field_id for place in points})
    stray = sum(len(labels.on(field).strays) for field in touched if field.measured)
    return ImportReport(len(points), len(whole), stray, unmatched)


def _match(
    finder: FieldFinder, table: pd.DataFrame, file: Path
) -> tuple[dict[Place, str], dict[FieldRecord, str], list[str]]:
    points: dict[Place, str] = {}
    whole: dict[FieldRecord, str] = {}
    unmatched = []
    rows: Iterable[Any] = table.itertuples()
    for row in rows:
        is_point = not math.isnan(row.x)
        fields = finder.find(row, single=is_point)
        if not fields:
            site = "" if math.isnan(row.site) else f"site {row.site:g}"
            place = " ".join(filter(None, [row.plate, row.field or row.well, site]))
            unmatched.append(f"line {row.line} ({place} is not in the project)")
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
    return points, whole, unmatched


def label_table(labels: Labels) -> pa.Table:
    """Every label, in the form that `import_labels` takes. A whole field's has no x and y."""
    names = {phenotype.id: phenotype.name for phenotype in labels.phenotypes.all()}
    stored = labels.by_field()
    has_depth = any(x.place and x.place.z is not None for each in stored.values() for x in each)
    rows = [
        {
            "plate": field.plate,
            "well": field.well,
            "site": field.site,
            "field": field.name,
            "x": label.place and label.place.x,
            "y": label.place and label.place.y,
            **({"z": label.place and label.place.z} if has_depth else {}),
            "phenotype": names.get(label.phenotype_id or 0, NO_LABEL),
        }
        for field in labels.catalog.labelled_fields()
        for label in stored.get(field.id, ())
        if label.phenotype_id or (label.place and has_whole_label(stored[field.id]))
    ]
    if not rows:
        raise CellphenoError("There are no labels to export. Label some cells first.")
    return pa.Table.from_pylist(rows)
