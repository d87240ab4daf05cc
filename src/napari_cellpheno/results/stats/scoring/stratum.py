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

    `treatment` and `replicates` number the wells from 0. `named` says whether the plate map names
    the treatments.
    """

    scale: Scaled
    row: Floats
    column: Floats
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

    @cached_property
    def is_confounded(self) -> bool:
        """Whether treatments or doses fill rows or columns that the controls do not reach."""
        if not np.isfinite(self.row).all() or not self.sample.any():
            return False
        kinds = [self.treatment]
        if self.is_dose_series:
            kinds.append(np.unique(np.nan_to_num(self.dose), return_inverse=True)[1])
        for line in (self.row.astype(int), self.column.astype(int)):
            lines = line[self.sample]
            unchecked = ~np.isin(lines, line[self.negative])
            for kind in kinds:
                pairs = lines * len(kind) + kind[self.sample]
                alike = np.bincount(pairs)[pairs]
                fills = (alike >= _SERIES) & (alike >= 0.4 * np.bincount(lines)[lines])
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
    and `shared` for all together. `used` marks the reference wells.
    """

    reference: str
    level: Floats
    position: Floats
    scatter: float
    dof: float
    error: Floats
    shared: float
    used: Mask
    confounded: bool = False
    most_respond: bool = False
