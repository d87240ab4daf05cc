"""The screen's answer: how good the assay is, which wells are hits, and the dose responses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import false_discovery_control

from napari_cellpheno.classifiers.evaluation.proportions import ratio
from napari_cellpheno.results.report.tables import well_names
from napari_cellpheno.results.settings import ResultSettings
from napari_cellpheno.results.stats.counts import (
    FEW_CELLS,
    METADATA,
    PLATE,
    Tally,
    first_rows,
    groups_of,
)
from napari_cellpheno.results.stats.dose_series import Series, dose_series, dose_table, dosed_wells
from napari_cellpheno.results.stats.hits import LEAST_CONTROLS, Comparison, z_prime
from napari_cellpheno.results.stats.intervals import Counts, sums_by
from napari_cellpheno.results.stats.plate_design import Layout

_QUALITY = [
    *(PLATE, "Phenotype", "PositiveControl", "ZPrime"),
    *("NegativeWells", "NegativeMean", "PositiveWells", "PositiveMean", "HeldOutWells"),
]
_NAMED = 6
_ENOUGH_CONTROLS = 4


@dataclass(frozen=True, eq=False)
class Assay:
    """`held_out` replaces the counts of some wells, by their rows in `tally.wells()`.

    They are controls that the model learnt from, counted by a model that did not. Where no such
    model could be fitted the counts are zeros, and the well serves as no control.
    """

    tally: Tally
    settings: ResultSettings
    held_out: dict[int, Counts]

    @cached_property
    def layout(self) -> Layout:
        return self.tally.layout(self.settings)

    @property
    def has_replicates(self) -> bool:
        return bool(np.bincount(self._replicates).max() > 1)

    @cached_property
    def _replicates(self) -> Counts:
        return self._grouped(
            self.tally.columns(self.layout.columns if self.layout.treatment else [])
        )

    def _grouped(self, columns: list[str]) -> Counts:
        """Controls, and wells that these columns do not describe, each stand alone."""
        wells = self.tally.well_places
        alone = (wells["Role"] != "sample") | wells[columns].isna().all(axis=1)
        return groups_of(wells.assign(alone=wells.index.where(alone.to_numpy())), *columns, "alone")

    @cached_property
    def _counts(self) -> Counts:
        counts = self.tally.well_counts.copy()
        for well, instead in self.held_out.items():
            counts[well] = instead
        return counts

    def _controls(self, role: str) -> "pd.Series[bool]":
        enough = self._counts.sum(axis=1) >= FEW_CELLS
        return self.tally.well_places["Role"].eq(role) & pd.Series(enough, dtype=bool)

    @cached_property
    def _comparisons(self) -> dict[str, Comparison]:
        plate, negative = groups_of(self.tally.well_places, PLATE), self._controls("negative")
        counts = self._counts.astype(float)
        return {
            name: Comparison(
                counts[:, k], counts.sum(axis=1), plate, negative.to_numpy(), self._replicates
            )
            for k, name in enumerate(self.tally.phenotypes)
        }

    def quality(self) -> pd.DataFrame:
        """Z′ of each phenotype's fraction on each plate: for all positive controls, then each."""
        wells, rows = self.tally.well_places, []
        shares = ratio(self._counts, self._counts.sum(axis=1, keepdims=True))
        negatives = wells[self._controls("negative")].groupby(PLATE, sort=False).groups
        for plate, positives in wells[self._controls("positive")].groupby(PLATE, sort=False):
            kinds = {"all": positives.index}
            if self.layout.treatment:
                each = positives.groupby(METADATA + self.layout.treatment, sort=False).groups
                named = {str(name): members for name, members in each.items()}
                alike = any(len(members) == len(positives) for members in named.values())
                kinds = named if alike else kinds | named
            low = list(negatives.get(plate, ()))
            for k, phenotype in enumerate(self.tally.phenotypes if low else ()):
                for kind, high in kinds.items():
                    a, b = shares[low, k], shares[high, k]
                    held_out = len(self.held_out.keys() & {*low, *high})
                    numbers = z_prime(a, b), len(a), a.mean(), len(b), b.mean(), held_out
                    rows.append((plate, phenotype, kind, *numbers))
        return pd.DataFrame(rows, columns=_QUALITY)

    def scores(self, by: Sequence[str] = ()) -> pd.DataFrame:
        """A row for each phenotype of each well or, with `by`, of each group of sample wells.

        `Q` is `P` adjusted for every test in the table (Benjamini and Hochberg). Controls and
        empty wells are not tested. `Row` is the strongest well's in `tally.wells()`.
        """
        wells = self.tally.well_places
        sample = (wells["Role"] == "sample").to_numpy()
        if columns := self.tally.columns(by):
            group = self._grouped(columns)
            places = first_rows(wells[columns], group)
            places["Wells"] = sums_by(group, self._counts.sum(axis=1) > 0)
            places["LowCount"] = sums_by(group, wells["LowCount"].to_numpy()) > 0
        else:
            group = np.arange(len(wells))
            places = wells.drop(columns=["Fields", "FailedFields", "BorderCells"])
        places["Cells"] = sums_by(group, self._counts.sum(axis=1))
        tested = sums_by(group, sample) > 0
        parts = [
            pd.concat([places, _scored(name, comparison, group, tested)], axis=1)
            for name, comparison in self._comparisons.items()
        ]
        table = pd.concat([part[tested] if columns else part for part in parts], ignore_index=True)
        known = table["P"].notna()
        table["Q"] = np.nan
        table.loc[known, "Q"] = false_discovery_control(table["P"][known].to_numpy())
        return table.assign(Hit=table["Q"] <= self.settings.false_discovery_rate)

    def ranked(self, by: Sequence[str] = ()) -> pd.DataFrame:
        """`scores` with the hits first, each part by the size of its robust z-score."""
        table = self.scores(by)
        order = np.lexsort((-table["ZScore"].abs().fillna(-1), ~table["Hit"]))
        return table.iloc[order].reset_index(drop=True)

    def hits(self, by: Sequence[str] = (), phenotype: str | None = None) -> pd.DataFrame:
        """Of one phenotype, or of all. Of two, one falls as the other rises: the rise is listed."""
        table = self.ranked(by)
        hits = table[table["Hit"]].drop(columns="Hit")
        if phenotype is not None:
            return hits[hits["Phenotype"] == phenotype]
        if len(self.tally.phenotypes) != 2:
            return hits
        tested = hits["Row"]
        if by:
            tested = pd.Series(self._grouped(self.tally.columns(by))[tested], hits.index)
        rises = hits["ZScore"] > 0
        return hits[rises | ~tested.isin(tested[rises])]

    @cached_property
    def series(self) -> list[Series]:
        """A fitted curve for each phenotype of each treatment that has enough doses."""
        return dose_series(self.tally, self._counts, self.layout)

    def dose_responses(self) -> pd.DataFrame:
        return dose_table(self.series)

    def notes(self) -> list[str]:
        """What limits these results."""
        wells, notes = self.tally.well_places, []
        names = well_names(wells, with_plate=self.tally.many_plates)
        controls = self._controls("negative").groupby(wells[PLATE], sort=False).sum()
        if lacking := list(controls.index[controls < LEAST_CONTROLS]):
            notes.append(
                f"No hits can be called on {listed(lacking)}: that takes two negative control "
                f"wells of {FEW_CELLS} cells or more. Mark them, or name them in the plate map."
            )
        if few := list(controls.index[controls.between(LEAST_CONTROLS, _ENOUGH_CONTROLS - 1)]):
            notes.append(
                f"{listed(few)}: with fewer than {_ENOUGH_CONTROLS} negative control wells, even "
                "large effects may not be hits. The exported z-scores still rank the wells."
            )
        if unusable := [names[well] for well, counts in self.held_out.items() if not counts.any()]:
            notes.append(
                f"{listed(unusable)} cannot serve as controls: the model learnt from them, and "
                "cannot be fitted without them. Label each phenotype in more wells."
            )
        odd = np.any([each.outliers() for each in self._comparisons.values()], axis=0)
        if odd.any():
            notes.append(
                f"Unlike the other negative controls, and left out of the test for hits in the "
                f"phenotypes concerned: {listed(list(names[odd]))}."
            )
        doses = dosed_wells(self.tally, self.layout)["dose"]
        if unread := list(names[doses.index[doses.isna()]]):
            notes.append(
                f"In no dose-response curve: {listed(unread)}. Write each treatment's doses as "
                "numbers, in units that differ only by a prefix, such as 10 nM and 1 µM."
            )
        if (times := self.tally.places["Metadata_Time"].nunique()) > 1:
            notes.append(f"Each well pools {times} time points. The table of fields has each.")
        return notes


def _scored(name: str, wells: Comparison, group: Counts, tested: NDArray[np.bool_]) -> pd.DataFrame:
    """A group's fractions and z-score are the means of its wells'."""
    values = {"Fraction": ratio(wells.these, wells.cells), "ControlFraction": wells.baseline()}
    each = pd.DataFrame(values | {"ZScore": wells.robust_z()})
    table = each.groupby(group).mean()
    table.insert(0, "Phenotype", name)
    strength = (each["ZScore"] * np.sign(table["ZScore"].to_numpy()[group])).fillna(-np.inf)
    table["Row"] = strength.groupby(group).idxmax()
    return table.assign(P=np.where(tested, wells.p_values(group), np.nan))


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
