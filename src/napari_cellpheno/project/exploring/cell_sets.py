"""Cells from many fields, with a few of their features, and selections of them."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_cellpheno.parallel import in_parallel
from napari_cellpheno.progress import Progress
from napari_cellpheno.project.outputs.cell_table import MetadataColumns
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.field_files import Place, Rows
from napari_cellpheno.project.storage.records import FieldRecord

_T = TypeVar("_T")

_FIELDS_PER_JOB = 16


@dataclass(frozen=True, eq=False)
class CellSet:
    """Some cells of a screen.

    Attributes
    ----------
    fields : sequence of FieldRecord
        Where they were drawn from.
    field_of, rows : ndarray of int
        Each cell's position in `fields`, and its row among that field's cells.
    values : dict of str to ndarray
        Their features, by name.
    """

    catalog: Catalog
    fields: Sequence[FieldRecord]
    field_of: NDArray[np.int32]
    rows: NDArray[np.int32]
    values: dict[str, NDArray[np.float32]]

    @classmethod
    def whole(
        cls, catalog: Catalog, fields: Sequence[FieldRecord], values: dict[str, NDArray[np.float32]]
    ) -> Self:
        """Every cell of some fields."""
        sizes = np.array([field.cells for field in fields], np.int32)
        field_of = np.arange(len(fields), dtype=np.int32).repeat(sizes)
        starts = sizes.cumsum(dtype=np.int32) - sizes
        rows = np.arange(len(field_of), dtype=np.int32) - starts[field_of]
        return cls(catalog, fields, field_of, rows, values)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, which: Rows) -> Self:
        """Some of the cells."""
        values = {name: column[which] for name, column in self.values.items()}
        return replace(self, field_of=self.field_of[which], rows=self.rows[which], values=values)

    def picked(self, by_field: Sequence[NDArray[Any]]) -> NDArray[Any]:
        """These cells' entries of arrays that have one for every cell of each of `fields`."""
        starts = np.cumsum([0, *map(len, by_field)])
        return np.asarray(np.concatenate(by_field)[starts[self.field_of] + self.rows])

    def rows_in(self, field: FieldRecord) -> NDArray[np.int32]:
        """The rows of those that are in a field, as it is now."""
        same = (
            n
            for n, f in enumerate(self.fields)
            if f.id == field.id and f.features == field.features
        )
        return np.asarray(self.rows[self.field_of == next(same, -1)])

    def places(self) -> list[Place]:
        """A point in each cell. This reads each of their fields."""
        fields = {at: self.fields[at] for at in np.unique(self.field_of).tolist()}
        cells = {at: self.catalog.cells(field, features=False) for at, field in fields.items()}
        pairs = zip(self.field_of.tolist(), self.rows.tolist(), strict=True)
        return [cells[at].places(fields[at].id, [row])[0] for at, row in pairs]

    def table(self) -> pd.DataFrame:
        """A row for each cell, with the `Metadata_` columns of the export of cells."""
        metadata = MetadataColumns(self.catalog).of(self.fields).to_pandas()
        text = metadata.select_dtypes(exclude="number").columns
        table = metadata.astype(dict.fromkeys(text, "category")).take(self.field_of)
        numbers = [self.catalog.cells(field, features=False).numbers for field in self.fields]
        columns = {"Metadata_Cell": self.picked(numbers)} | self.values
        return pd.concat([table.reset_index(drop=True), pd.DataFrame(columns)], axis=1)


def for_each_field(
    read: Callable[[FieldRecord], _T], fields: Sequence[FieldRecord], progress: Progress
) -> list[_T]:
    """What a function gives for each field, from several threads."""
    found: dict[int, _T] = {}
    jobs = (fields[n : n + _FIELDS_PER_JOB] for n in range(0, len(fields), _FIELDS_PER_JOB))
    with closing(in_parallel(lambda job: {f.id: read(f) for f in job}, jobs, None)) as finished:
        for _, results in finished:
            found |= results
            progress("Reading cells", len(found), len(fields))
    return [found[field.id] for field in fields]


def sample_fields(
    fields: Sequence[FieldRecord], most_cells: int, most_fields: int
) -> list[FieldRecord]:
    """Fields drawn at random until they hold enough cells, in their own order. Always the same."""
    order = np.random.default_rng(0).permutation(len(fields))[:most_fields]
    enough = np.searchsorted(np.cumsum([fields[at].cells or 0 for at in order]), most_cells) + 1
    return [fields[at] for at in np.sort(order[:enough])]
