"""A screen's wells against their controls: assay quality, hits and dose responses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import false_discovery_control

from napari_cellpheno.classifiers.evaluation.proportions import ratio
from napari_cellpheno.results.settings import ResultSettings
from napari_cellpheno.results.stats.counts import (
    FEW_CELLS,
    METADATA,
    PLATE,
    Tally,
    first_rows,
    groups_of,
    well_names,
)
from napari_cellpheno.results.stats.dose_series import (
    DoseSeries,
    dose_series,
    dose_table,
    dosed_wells,
)
from napari_cellpheno.results.stats.hits import MIN_CONTROLS, ControlComparison, z_prime
from napari_cellpheno.results.stats.intervals import Counts, sums_by
from napari_cellpheno.results.stats.plate_design import PlateDesign
from napari_cellpheno.wording import first_few

_QUALITY = [
    *(PLATE, "Phenotype", "PositiveControl", "ZPrime"),
    *("NegativeWells", "NegativeMean", "PositiveWells", "PositiveMean", "HeldOutWells"),
]
NAMES_LISTED = 6
_ENOUGH_CONTROLS = 4


@dataclass(frozen=True, eq=False)
class Assay:
    """A screen's wells with their controls: the source of Z′, hits and dose responses.

    `project.results.assay()` makes one.

    Parameters
    ----------
    tally : Tally
        The cells of each phenotype in each field.
    settings : ResultSettings
        The false discovery rate, and the columns of treatments and doses.
    held_out : dict of int to (phenotypes + 1,) array
        Counts that replace those of some wells, by their rows in `tally.wells()`. They are controls
        that the model learnt from, counted by a model that did not. Where no such model could be
        fitted the counts are zeros, and the well serves as no control.

    Examples
    --------
    >>> wells = [f"A0{n}" for n in range(1, 8)]
    >>> fields = pd.DataFrame({"Plate": "P", "Well": wells, "Site": 1, "Time": 1, "Field": wells})
    >>> fields = fields.add_prefix("Metadata_").assign(
    ...     Role=["negative"] * 6 + ["sample"], Fields=1, FailedFields=0, BorderCells=0
    ... )
    >>> counts = np.array([[n, 1000 - n, 0] for n in (100, 140, 80, 120, 60, 110, 700)])
    >>> assay = Assay(Tally(fields, counts, ("mitotic", "interphase")), ResultSettings(), {})
    >>> assay.hits()[["Metadata_Well", "Phenotype"]].to_numpy().tolist()
    [['A07', 'mitotic']]
    """

    tally: Tally
    settings: ResultSettings
    held_out: dict[int, Counts]

    @cached_property
    def design(self) -> PlateDesign:
        """The plate map's columns of treatments and doses."""
        return self.tally.design(self.settings)

    @property
    def has_replicates(self) -> bool:
        """Whether any two sample wells were treated alike."""
        return bool(np.bincount(self._replicates).max() > 1)

    @cached_property
    def _replicates(self) -> Counts:
        return self._grouped(
            self.tally.columns(self.design.columns if self.design.treatment else [])
        )

    def _grouped(self, columns: list[str]) -> Counts:
        """Each well's group. Controls, and wells that `columns` do not describe, stand alone."""
        wells = self.tally.well_metadata
        alone = (wells["Role"] != "sample") | wells[columns].isna().all(axis=1)
        return groups_of(wells.assign(alone=wells.index.where(alone.to_numpy())), *columns, "alone")

    @cached_property
    def _counts(self) -> Counts:
        """The wells' counts, with the held-out ones in place."""
        counts = self.tally.well_counts.copy()
        for well, held_out_counts in self.held_out.items():
            counts[well] = held_out_counts
        return counts

    def _controls(self, role: str) -> "pd.Series[bool]":
        """Which wells have a role, and enough cells to serve in it."""
        enough = self._counts.sum(axis=1) >= FEW_CELLS
        return self.tally.well_metadata["Role"].eq(role) & pd.Series(enough, dtype=bool)

    @cached_property
    def _comparisons(self) -> dict[str, ControlComparison]:
        plate = groups_of(self.tally.well_metadata, PLATE)
        negative = self._controls("negative")
        counts = self._counts.astype(float)
        return {
            name: ControlComparison(
                counts[:, k], counts.sum(axis=1), plate, negative.to_numpy(), self._replicates
            )
            for k, name in enumerate(self.tally.phenotypes)
        }

    def quality(self) -> pd.DataFrame:
        """Z′ of each phenotype's fraction on each plate.

        Returns
        -------
        DataFrame
            `ZPrime`, with the controls' numbers and means: for all positive controls, then for
            each treatment among them.
        """
        wells = self.tally.well_metadata
        rows = []
        fractions = ratio(self._counts, self._counts.sum(axis=1, keepdims=True))
        negatives = wells[self._controls("negative")].groupby(PLATE, sort=False).groups
        for plate, positives in wells[self._controls("positive")].groupby(PLATE, sort=False):
            kinds = {"all": positives.index}
            if self.design.treatment:
                each = positives.groupby(METADATA + self.design.treatment, sort=False).groups
                named = {str(name): members for name, members in each.items()}
                alike = any(len(members) == len(positives) for members in named.values())
                kinds = named if alike else kinds | named
            negative_rows = list(negatives.get(plate, ()))
            for k, phenotype in enumerate(self.tally.phenotypes if negative_rows else ()):
                for kind, positive_rows in kinds.items():
                    a, b = fractions[negative_rows, k], fractions[positive_rows, k]
                    held_out = len(self.held_out.keys() & {*negative_rows, *positive_rows})
                    numbers = z_prime(a, b), len(a), a.mean(), len(b), b.mean(), held_out
                    rows.append((plate, phenotype, kind, *numbers))
        return pd.DataFrame(rows, columns=_QUALITY)

    def scores(self, by: Sequence[str] = ()) -> pd.DataFrame:
        """The test of each phenotype in each well, or in each group of sample wells.

        Parameters
        ----------
        by : sequence of str
            Plate-map columns. Sample wells that agree in them are tested together.

        Returns
        -------
        DataFrame
            `ZScore`, `P`, `Q` and `Hit`. `Q` is `P` adjusted for every test in the table (Benjamini
            and Hochberg). Controls and empty wells are not tested. `Row` is the strongest well's
            in `tally.wells()`.
        """
        wells = self.tally.well_metadata
        sample = (wells["Role"] == "sample").to_numpy()
        if columns := self.tally.columns(by):
            group = self._grouped(columns)
            metadata = first_rows(wells[columns], group)
            metadata["Wells"] = sums_by(group, self._counts.sum(axis=1) > 0)
            metadata["LowCount"] = sums_by(group, wells["LowCount"].to_numpy()) > 0
        else:
            group = np.arange(len(wells))
            metadata = wells.drop(columns=["Fields", "FailedFields", "BorderCells"])
        metadata["Cells"] = sums_by(group, self._counts.sum(axis=1))
        tested = sums_by(group, sample) > 0
        parts = [
            pd.concat([metadata, _scored(name, comparison, group, tested)], axis=1)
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
        """The hits, strongest first.

        Parameters
        ----------
        by : sequence of str
            Plate-map columns. Sample wells that agree in them are tested together.
        phenotype : str, optional
            List this phenotype alone, in both directions. Otherwise, of two phenotypes, where one
            falls as the other rises, only the rise is listed.

        Returns
        -------
        DataFrame
            The rows of `scores` that are within the false discovery rate.
        """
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
    def series(self) -> list[DoseSeries]:
        """A fitted curve for each phenotype of each treatment that has enough doses."""
        return dose_series(self.tally, self._counts, self.design)

    def dose_responses(self) -> pd.DataFrame:
        """The EC50 of each phenotype for each treatment with four doses or more.

        Returns
        -------
        DataFrame
            `EC50` with its 95 % interval and `Unit`, the plateaus `Start` and `End`, and the Hill
            `Slope`. `NotDetermined` says why a row has none.
        """
        return dose_table(self.series)

    def notes(self) -> list[str]:
        """Warnings about what limits these results, each with its remedy."""
        wells = self.tally.well_metadata
        notes = []
        names = well_names(wells, with_plate=self.tally.many_plates)
        controls = self._controls("negative").groupby(wells[PLATE], sort=False).sum()
        if lacking := list(controls.index[controls < MIN_CONTROLS]):
            notes.append(
                f"No hits can be called on {first_few(lacking, NAMES_LISTED)}: that takes two "
                f"negative control wells of {FEW_CELLS} cells or more. Mark them, or name them in "
                "the plate map."
            )
        if few := list(controls.index[controls.between(MIN_CONTROLS, _ENOUGH_CONTROLS - 1)]):
            notes.append(
                f"{first_few(few, NAMES_LISTED)}: with fewer than {_ENOUGH_CONTROLS} negative "
                "control wells, even large effects may not be hits. The exported z-scores still "
                "rank the wells."
            )
        if unusable := [names[well] for well, counts in self.held_out.items() if not counts.any()]:
            notes.append(
                f"{first_few(unusable, NAMES_LISTED)} cannot serve as controls: the model learnt "
                "from them, and cannot be fitted without them. Label each phenotype in more wells."
            )
        outliers = np.any([each.outliers() for each in self._comparisons.values()], axis=0)
        if outliers.any():
            notes.append(
                f"Unlike the other negative controls, and left out of the test for hits in the "
                f"phenotypes concerned: {first_few(list(names[outliers]), NAMES_LISTED)}."
            )
        doses = dosed_wells(self.tally, self.design)["dose"]
        if unread := list(names[doses.index[doses.isna()]]):
            notes.append(
                f"In no dose-response curve: {first_few(unread, NAMES_LISTED)}. Write each "
                "treatment's doses as numbers, in units that differ only by a prefix, such as "
                "10 nM and 1 µM."
            )
        if (times := self.tally.field_metadata["Metadata_Time"].nunique()) > 1:
            notes.append(f"Each well pools {times} time points. The table of fields has each.")
        return notes


def _scored(
    name: str, wells: ControlComparison, group: Counts, tested: NDArray[np.bool_]
) -> pd.DataFrame:
    """One phenotype's columns of `scores`. A group has the means of its wells' values."""
    values = {"Fraction": ratio(wells.successes, wells.cells), "ControlFraction": wells.baseline()}
    each = pd.DataFrame(values | {"ZScore": wells.robust_z()})
    table = each.groupby(group).mean()
    table.insert(0, "Phenotype", name)
    strength = (each["ZScore"] * np.sign(table["ZScore"].to_numpy()[group])).fillna(-np.inf)
    table["Row"] = strength.groupby(group).idxmax()
    return table.assign(P=np.where(tested, wells.p_values(group), np.nan))
