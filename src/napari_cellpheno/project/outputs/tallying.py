"""Gathering the counts of a screen's fields, a few wells at a time, into a `Tally`."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, compress, pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from napari_cellpheno.progress import Progress, reported
from napari_cellpheno.project.inputs.controls import roles_of
from napari_cellpheno.project.outputs.cell_table import MetadataColumns
from napari_cellpheno.project.outputs.counting import CellCounter, FieldCounts, flags_of
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.results.stats.counts import OUTSIDE_GATE, Tally
from napari_cellpheno.results.stats.metadata import rows_by_group, wells_of

_WELLS_AT_A_TIME = 48


class ScreenCounts:
    """Every field's counts, and every field's and well's means and medians."""

    def __init__(self, counter: CellCounter, progress: Progress) -> None:
        self._counter = counter
        self.fields = fields = counter.catalog.fields()
        self._left_out = np.array([counter.is_left_out(field) for field in fields])
        self._used = np.array([field.measured for field in fields]) & ~self._left_out
        counter.read(list(compress(fields, self._used)), progress)
        self._metadata = _metadata(counter.catalog, fields)
        self._wells = [rows[self._used[rows]] for rows in rows_by_group(wells_of(self._metadata))]
        self._cells, self._on_border = np.zeros((2, len(fields)), np.intp)
        shape = 2, len(fields), len(counter.phenotypes)
        self._phenotypes, self._unsure = np.zeros(shape, np.intp)
        gates = [*counter.counted_gates, *filter(None, [counter.restricting])]
        self._flagged = {name: np.zeros(len(fields), np.intp) for name in flags_of(counter.model)}
        self._gated = {name: np.zeros(len(fields), np.intp) for name in gates}
        self._by_field = np.full((len(fields), len(counter.summaries)), np.nan)
        self._by_well = np.full((len(self._wells), len(counter.summaries)), np.nan)
        self.count(counter, range(len(self._wells)), progress)

    def count(self, counter: CellCounter, wells: Sequence[int], progress: Progress) -> None:
        """Count some rows of the table of wells anew, with a counter of the same readouts."""
        wells = [well for well in wells if len(self._wells[well])]
        starts = range(0, len(wells), _WELLS_AT_A_TIME)
        for start in reported(starts, "Summarising wells", progress):
            batch = wells[start : start + _WELLS_AT_A_TIME]
            of_wells = [self._wells[well] for well in batch]
            rows = np.concatenate(of_wells)
            found = counter.count([self.fields[row] for row in rows.tolist()])
            self._cells[rows], self._on_border[rows] = found.cells, found.on_border
            self._phenotypes[rows], self._unsure[rows] = found.phenotypes, found.unsure
            for kept, by_name in ((self._flagged, found.flagged), (self._gated, found.gated)):
                for name, counts in by_name.items():
                    kept[name][rows] = counts
            self._by_field[rows] = _summarised(counter, found, [1] * len(rows))
            self._by_well[batch] = _summarised(counter, found, map(len, of_wells))

    def tally(self) -> Tally:
        """The counts as they are now. Counting again does not change it."""
        counter, is_counted = self._counter, self._counter.is_counted
        sums = {"Fields": self._used, "FailedFields": ~self._used & ~self._left_out}
        if self._left_out.any():
            sums["LeftOutFields"] = self._left_out
        sums["BorderCells"] = self._on_border
        if counter.restricting:
            sums[OUTSIDE_GATE] = self._gated[counter.restricting]
        for position in np.flatnonzero(~is_counted):
            sums[f"LeftOut_{counter.phenotypes[position]}"] = self._phenotypes[:, position]
        sums |= {f"{name}Cells": counts for name, counts in self._flagged.items()}
        sure = (self._phenotypes - self._unsure)[:, is_counted]
        columns = [readout.name for readout in counter.summaries]
        return Tally(
            pd.concat([self._metadata, pd.DataFrame(sums, dtype=np.intp, copy=True)], axis=1),
            np.column_stack([sure, self._cells - sure.sum(axis=1)]),
            tuple(compress(counter.phenotypes, is_counted)),
            unsure=self._unsure[:, is_counted],
            flags=tuple(self._flagged),
            gates={name: self._gated[name].copy() for name in counter.counted_gates},
            restricted_to=counter.restricting,
            readouts=tuple(counter.readouts),
            field_values=pd.DataFrame(self._by_field, columns=columns, copy=True),
            well_values=pd.DataFrame(self._by_well, columns=columns, copy=True),
        )


def _summarised(
    counter: CellCounter, counts: FieldCounts, sizes: Iterable[int]
) -> NDArray[np.float64]:
    """The means and medians (columns) over runs of so many fields (rows)."""
    runs = [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
    values = [[counter.value(each, counts, run) for run in runs] for each in counter.summaries]
    return np.reshape(values, (len(values), len(runs))).T


def _metadata(catalog: Catalog, fields: Sequence[FieldRecord]) -> pd.DataFrame:
    """The `Metadata_` columns and the `Role` of each field."""
    roles = {plate.id: roles_of(catalog, plate.id) for plate in catalog.plates()}
    whole_numbers = {pa.int64(): pd.Int64Dtype()}
    table = MetadataColumns(catalog).of(fields).to_pandas(types_mapper=whole_numbers.get)
    role = [roles[field.plate_id].get(field.well, "sample") for field in fields]
    metadata: pd.DataFrame = table.assign(Role=role)
    return metadata
