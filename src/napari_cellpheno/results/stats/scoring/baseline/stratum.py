"""The wells that are compared with each other, and the baseline that is fitted to them."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.results.stats.intervals import Counts, Floats
from napari_cellpheno.results.stats.scoring.scales import Scaled

MIN_CONTROLS = 2
MIN_SAMPLES = 24

Mask: TypeAlias = NDArray[np.bool_]

_SERIES = 3


@dataclass(frozen=True, eq=False)
class Stratum:
    """The wells that are compared with each other. All have a value; the masks need enough cells.

    `row` and `column` count from the first that the plate uses, and `extent` is how many it uses.
    `treatment` and `replicates` number the wells from 0. `named` says whether the plate map names
    the treatments.
    """

    scale: Scaled
    row: Floats
    column: Floats
    extent: Floats
    sample: Mask
    negative: Mask
    treatment: Counts
    replicates: Counts
    dose: Floats
    named: bool

    @cached_property
    def is_dose_series(self) -> bool:
        """Whether most samples belong to treatments that are given at several doses."""
        dosed = self.sample & (self.dose > 0)
        treatment = self.treatment * self.named
        pairs = np.unique(treatment[dosed] + 1j * self.dose[dosed])
        doses = np.bincount(pairs.real.astype(int), minlength=len(treatment))
        return bool((doses[treatment[dosed]] >= _SERIES).sum() > self.sample.sum() / 2)

    @property
    def may_hide_doses(self) -> bool:
        """Whether the samples could be dose series that the plate map does not describe."""
        wells = np.bincount(self.treatment, self.sample)[self.treatment[self.sample]]
        return not self.named or bool(np.median(wells) > _SERIES)

    @cached_property
    def library(self) -> Mask:
        """The samples that can show position effects: their treatment fills no row or column."""
        library = self.sample.copy()
        for line in (self.row, self.column) if np.isfinite(self.row).all() else ():
            library[self.sample] &= ~self._fills(line, self.treatment, 0.6)
        return library

    def _fills(self, line: Floats, kind: Counts, share: float) -> Mask:
        """For each sample, whether those of its kind take up a share of its row or column."""
        lines = line[self.sample].astype(int)
        pairs = lines * len(kind) + kind[self.sample]
        alike = np.bincount(pairs)[pairs]
        return np.asarray((alike >= _SERIES) & (alike >= share * np.bincount(lines)[lines]))

    @cached_property
    def is_confounded(self) -> bool:
        """Whether treatments or doses fill rows or columns that the controls do not reach."""
        if not np.isfinite(self.row).all() or not self.sample.any():
            return False
        kinds = [self.treatment]
        if self.is_dose_series:
            kinds.append(np.unique(np.nan_to_num(self.dose), return_inverse=True)[1])
        for line in (self.row, self.column):
            unchecked = ~np.isin(line[self.sample], line[self.negative])
            for kind in kinds:
                fills = self._fills(line, kind, 0.4)
                if len(np.unique(kind[self.sample])) > 1 and fills.mean() > 0.5:
                    # Controls at the end of each row check the rows, but not the columns.
                    return bool(unchecked.mean() > 0.5 or not self.controls_are_scattered)
        return self.is_dose_series and self._doses_in_order and not self.controls_are_scattered

    @property
    def _doses_in_order(self) -> bool:
        """Whether the wells of a treatment lie side by side."""
        order = np.lexsort((self.column, self.row, self.treatment))
        order = order[self.sample[order]]
        steps = np.abs(np.diff(self.row[order])) + np.abs(np.diff(self.column[order]))
        return bool(np.median(steps) <= 2)

    @property
    def controls_are_scattered(self) -> bool:
        """Whether the controls reach a third of the samples' rows, and of their columns."""
        return all(
            np.isin(line[self.sample], line[self.negative]).mean() >= 1 / 3
            for line in (self.row, self.column)
        )


@dataclass(frozen=True, eq=False)
class Baseline:
    """What each well would read if its treatment did nothing, on the readout's scale.

    `level` includes `position`. True values scatter about it with the variance `scatter`, which has
    `dof` degrees of freedom. The level's own error has the variance `error` for each well apart,
    and `shared` for all together. `used` marks the reference wells. `confounded` holds for
    all wells, or for those that it marks.
    """

    reference: str
    level: Floats
    position: Floats
    scatter: float
    dof: float
    error: Floats
    shared: float
    used: Mask
    confounded: bool | Mask = False
    most_respond: bool = False
