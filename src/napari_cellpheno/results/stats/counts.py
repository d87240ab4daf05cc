"""Counts, fractions and other readouts, by field, by well and by any column of the plate map."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_cellpheno.classifiers.evaluation.proportions import ratio, wilson
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.results.readouts import Readout
from napari_cellpheno.results.stats.calls import unsure_name
from napari_cellpheno.results.stats.enrichment import enrichment
from napari_cellpheno.results.stats.intervals import (
    Counts,
    Floats,
    effective_sample_size,
    mean_with_interval,
    sums_by,
)
from napari_cellpheno.results.stats.metadata import (
    FIELD,
    METADATA,
    PLATE,
    SITE,
    TIME,
    TIME_UNIT,
    WELL,
    first_rows,
    groups_of,
    time_columns,
    variables_named,
    wells_of,
)

FEW_CELLS = 20
PREVAILING = "PrevailingPhenotype"
OUTSIDE_GATE = "OutsideGateCells"

FIELD_COUNTS = ("Fields", "FailedFields", "LeftOutFields")


@dataclass(frozen=True, eq=False)
class Tally:
    """The cells of each phenotype, and other readouts, in each field of a screen.

    `project.results.tally()` makes one. Time points are never summed: a well or a group has a row
    for each.

    Parameters
    ----------
    field_metadata : DataFrame
        A row for each imaged field, in plate order: its `Metadata_` columns and its well's `Role`.
        Its other columns are summed over fields: `Fields` (1 if it was measured), `FailedFields`
        (1 if not), `BorderCells` and any more.
    counts : (fields, phenotypes + 1) array of int
        The last column counts the cells below the confidence threshold or, with no model, all.
    phenotypes : tuple of str
        The names of the other columns.
    unsure : (fields, phenotypes) array of int, optional
        The cells below the threshold, by their most probable phenotype. Fractions include them.
    flags : tuple of str
        Kinds of cell that cut across the phenotypes. `field_metadata` counts each in `<flag>Cells`.
    gates : mapping of str to (fields,) array of int
        The counted cells in each gate. A cell may be in several.
    restricted_to : str
        The gate outside which no cell was counted, if any. `OutsideGateCells` has their number.
    readouts : tuple of Readout
        The readouts that were asked for.
    field_values, well_values : DataFrame, optional
        The means and medians among them, with a row for each field and for each well.

    Examples
    --------
    >>> fields = pd.DataFrame(
    ...     {"Plate": "P", "Well": "A01", "Site": [1, 2], "Time": 1, "Field": ["s1", "s2"]}
    ... ).add_prefix("Metadata_")
    >>> fields = fields.assign(Role="sample", Fields=1, FailedFields=0, BorderCells=0)
    >>> tally = Tally(fields, np.array([[10, 40, 0], [15, 35, 0]]), ("mitotic", "interphase"))
    >>> tally.wells()["Fraction_mitotic"].tolist()
    [0.25]
    """

    field_metadata: pd.DataFrame
    counts: Counts
    phenotypes: tuple[str, ...]
    _: KW_ONLY
    unsure: Counts | None = None
    flags: tuple[str, ...] = ()
    gates: Mapping[str, Counts] = field(default_factory=dict)
    restricted_to: str = ""
    readouts: tuple[Readout, ...] = ()
    field_values: pd.DataFrame | None = None
    well_values: pd.DataFrame | None = None

    @cached_property
    def well_of(self) -> Counts:
        """Each field's row among the wells. A field that is in no well stands for one."""
        return wells_of(self.field_metadata)

    @cached_property
    def most_probable(self) -> Counts:
        """`counts` with no threshold: each unsure cell is under its most probable phenotype."""
        if self.unsure is None:
            return self.counts
        return self.counts + np.column_stack([self.unsure, -self.unsure.sum(axis=1)])

    @property
    def _summed(self) -> list[str]:
        names = map(str, self.field_metadata)
        return [name for name in names if name != "Role" and not name.startswith(METADATA)]

    @cached_property
    def well_metadata(self) -> pd.DataFrame:
        """`field_metadata` summed by well, with `LowCount`."""
        wells = first_rows(self.field_metadata, self.well_of)
        wells[self._summed] = sums_by(self.well_of, self.field_metadata[self._summed].to_numpy())
        wells[FIELD] = wells[FIELD].where(wells[WELL] == "")
        times = time_columns(wells)
        kept = times if wells[FIELD].isna().all() else [*times, FIELD]
        wells = wells.drop(columns={SITE, TIME, TIME_UNIT, FIELD} & {*wells} - {*kept})
        cells = sums_by(self.well_of, self.counts.sum(axis=1))
        density = pd.Series(ratio(cells, wells["Fields"]))
        plate = groups_of(wells, PLATE, *times)
        usual = density.where(wells["Role"] == "negative").groupby(plate).transform("median")
        usual = usual.fillna(density.groupby(plate).transform("median"))
        wells["LowCount"] = (wells["Fields"] > 0) & ((cells < FEW_CELLS) | (density < usual / 2))
        return wells

    def richest_field(self, well: int, phenotype: str) -> tuple[int, int]:
        """The row of a well's measured field with most cells of a phenotype, and their number.

        For a name that is no phenotype, it is the field with most cells.
        """
        rows = np.flatnonzero((self.well_of == well) & (self.field_metadata["Fields"] > 0))
        counts = self.counts[rows].sum(axis=1)
        if phenotype in self.phenotypes:
            counts = self.counts[rows, self.phenotypes.index(phenotype)]
        elif phenotype in self.gates:
            counts = self.gates[phenotype][rows]
        return int(rows[counts.argmax()]), int(counts.max())

    def fields(self) -> pd.DataFrame:
        """The table of fields, with a row for each that was imaged.

        Returns
        -------
        DataFrame
            The columns of `wells`.
        """
        table = self._table(self.field_metadata, np.arange(len(self.counts)))
        return pd.concat([table, self.field_values], axis=1)

    def wells(self) -> pd.DataFrame:
        """The table of wells, with a row for each that was imaged, at each time point.

        Returns
        -------
        DataFrame
            `Cells`; for each phenotype and gate `Count_`, `Fraction_`, `FractionLow_`,
            `FractionHigh_` and `Enrichment_`; `PrevailingPhenotype`; and the other readouts. The
            95 % intervals allow for counting error alone.
        """
        return pd.concat([self._table(self.well_metadata, self.well_of), self.well_values], axis=1)

    def readout_table(self) -> pd.DataFrame:
        """The wells with what their statistics need, and no more. No threshold applies to counts.

        Returns
        -------
        DataFrame
            `Cells`, `Count_` of each phenotype, gate and flag, and means and medians, as floats.
        """
        wells = self.well_metadata
        counts = sums_by(self.well_of, self.most_probable)
        columns = {"Cells": counts.sum(axis=1)}
        columns |= {f"Count_{name}": counts[:, k] for k, name in enumerate(self.phenotypes)}
        columns |= {f"Count_{name}": wells[f"{name}Cells"].to_numpy() for name in self.flags}
        columns |= {f"Count_{name}": sums_by(self.well_of, n) for name, n in self.gates.items()}
        numbers = pd.DataFrame(columns, dtype=float).where(wells["Fields"] > 0, axis=0)
        return pd.concat([wells, numbers, self.well_values], axis=1)

    def values_of(self, readout: Readout) -> Floats:
        """One of `readouts` for each well, as `wells` has it."""
        table = self.readout_table()
        if readout.kind == "Fraction":
            return ratio(table[f"Count_{readout.phenotype}"], table["Cells"])
        return table[readout.name].to_numpy(float)

    def groups(self, by: str | Sequence[str], *, without: Sequence[int] = ()) -> pd.DataFrame:
        """The table of groups of wells, such as the replicates of each treatment.

        Parameters
        ----------
        by : str or sequence of str
            The plate-map columns, or "Plate", in which the wells of a group agree.
        without : sequence of int
            Rows of `wells` to leave out, such as those of a failed plate.

        Returns
        -------
        DataFrame
            The columns of `wells`. A mean or median is the mean of the wells' own, with `Low_` and
            `High_` limits. All 95 % intervals take wells as the replicates.
        """
        wells = self.well_metadata
        columns = [METADATA + name for name in variables_named(wells, by)]
        if not by:
            raise CellphenoError(
                "No column of treatments was found. Load a plate map, or name a column to group by."
            )
        columns += time_columns(wells)
        group = groups_of(wells, *columns)
        used = ~np.isin(np.arange(len(wells)), without)
        counts = sums_by(self.well_of, self.most_probable) * used[:, None]
        metadata = first_rows(wells[columns], group)
        metadata["Wells"] = sums_by(group, counts.sum(axis=1) > 0)
        metadata["LowCountWells"] = sums_by(group, wells["LowCount"].to_numpy() & used)
        metadata[self._summed] = sums_by(group, wells[self._summed].to_numpy() * used[:, None])
        table = self._table(metadata, group[self.well_of], used[self.well_of], group)
        values = () if self.well_values is None else self.well_values.items()
        for name, column in values:
            limits = [str(name), f"Low_{name}", f"High_{name}"]
            table[limits] = np.column_stack(mean_with_interval(group, column.where(used)))
        return table

    def _table(
        self,
        metadata: pd.DataFrame,
        row_of: Counts,
        used: NDArray[np.bool_] | bool = True,
        group: Counts | None = None,
    ) -> pd.DataFrame:
        """Metadata beside the counts of the `used` fields, summed into the rows `row_of`.

        A row that was never measured has no count, and an empty one no fraction. With each well's
        `group`, intervals take wells as the replicates.
        """
        weight = np.reshape(used, (-1, 1))

        def estimates(by_field: Counts, names: Sequence[str]) -> dict[str, Floats]:
            """The intervals and enrichments of the first of some kinds that all cells fall into."""
            summed = sums_by(row_of, by_field * weight)
            sizes: Counts | Floats = cells[:, None]
            if group is not None:
                sizes = effective_sample_size(sums_by(self.well_of, by_field * weight), group)
            low, high = wilson(ratio(summed, cells[:, None]), sizes)
            scores = np.where(unmeasured[:, None], np.nan, enrichment(summed))
            kinds = {"FractionLow": low, "FractionHigh": high, "Enrichment": scores}
            return {
                f"{kind}_{name}": kinds[kind][:, k]
                for kind in kinds
                for k, name in enumerate(names)
            }

        sure = sums_by(row_of, self.counts * weight)
        counts = sums_by(row_of, self.most_probable * weight)
        cells = counts.sum(axis=1)
        unmeasured = metadata["Fields"].to_numpy() == 0
        moved = [name for name in self._summed if name not in FIELD_COUNTS]
        integers = {name: metadata[name].to_numpy() for name in moved} | {"Cells": cells}
        floats = {f"{name}Fraction": ratio(integers[f"{name}Cells"], cells) for name in self.flags}
        for readout in self.readouts:
            if readout.kind == "Count" and readout.phenotype in self.flags:
                integers[readout.name] = integers[f"{readout.phenotype}Cells"]
        names = [*self.phenotypes, unsure_name(self.phenotypes)] if self.phenotypes else []
        integers |= {f"Count_{name}": sure[:, k] for k, name in enumerate(names)}
        if (counts != sure).any():
            unsure = counts - sure
            integers |= {f"Unsure_{name}": unsure[:, k] for k, name in enumerate(self.phenotypes)}
        fractions = ratio(np.column_stack([counts[:, :-1], sure[:, -1]]), cells[:, None])
        floats |= {f"Fraction_{name}": fractions[:, k] for k, name in enumerate(names)}
        floats |= estimates(self.most_probable, self.phenotypes)
        for name, inside in self.gates.items():
            integers[f"Count_{name}"] = sums_by(row_of, inside * weight[:, 0])
            floats[f"Fraction_{name}"] = ratio(integers[f"Count_{name}"], cells)
            floats |= estimates(np.column_stack([inside, self.counts.sum(axis=1) - inside]), [name])
        columns: dict[str, object] = {
            name: pd.arrays.IntegerArray(each.copy(), unmeasured.copy())
            for name, each in integers.items()
        }
        columns |= floats
        if self.phenotypes:
            columns[PREVAILING] = prevailing(counts[:, :-1], self.phenotypes)
        return pd.concat([metadata.drop(columns=moved), pd.DataFrame(columns)], axis=1)


def prevailing(counts: Counts, phenotypes: Sequence[str]) -> "pd.Series[str]":
    """The phenotype of most cells in each set (row); none for a tie, or for a set with no cells.

    It is the plurality vote by which Huang and Murphy (2004) classify sets of cells.

    >>> prevailing(np.array([[5, 2], [3, 3]]), ["a", "b"]).fillna("-").tolist()
    ['a', '-']
    """
    most = counts.max(axis=1, keepdims=True)
    decided = ((counts == most).sum(axis=1) == 1) & (most[:, 0] > 0)
    return pd.Series(np.array(phenotypes)[counts.argmax(axis=1)], dtype="string").where(decided)
