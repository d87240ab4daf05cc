"""Comparing wells with their plate's controls, for one phenotype. Wells are the replicates."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtr, bdtrc, stdtr, stdtrit

from napari_cellpheno.classifiers.evaluation.proportions import ratio
from napari_cellpheno.results.stats.intervals import Counts, Floats, sums_by

LEAST_CONTROLS = 2

_MAD_TO_SD, _MAD_EFFICIENCY = 1.4826, 0.37
_CONTROLS_TO_OUTVOTE_ONE = 5
_OUTLIER_CHANCE = 0.002

_Scale: TypeAlias = Callable[[Floats, Floats], tuple[Floats, Floats]]
"""From cells with the phenotype and all cells, to a value and its counting variance."""


def _angle(these: Floats, cells: Floats) -> tuple[Floats, Floats]:
    return np.arcsin(np.sqrt((these + 0.375) / (cells + 0.75))), 1 / (4 * cells + 2)


def _log_odds(these: Floats, cells: Floats) -> tuple[Floats, Floats]:
    some, others = these + 0.5, cells - these + 0.5
    return np.log(some / others), 1 / (some + 0.5) + 1 / (others + 0.5)


def z_prime(negative: Floats, positive: Floats) -> float:
    """Zhang's Z′ of two sets of wells. NaN without two of each, or if their means are equal."""
    if min(len(negative), len(positive)) < LEAST_CONTROLS:
        return np.nan
    spread = negative.std(ddof=1) + positive.std(ddof=1)
    return float(1 - 3 * ratio(spread, abs(positive.mean() - negative.mean())))


@dataclass(frozen=True, eq=False)
class Comparison:
    """A value for each well: its cells with the phenotype, all its cells, and its plate from 0.

    `negative` marks the controls. Plates with fewer than two of them give NaN. `replicates` is
    equal for wells that were treated alike.
    """

    these: Floats
    cells: Floats
    plate: Counts
    negative: NDArray[np.bool_]
    replicates: Counts

    def baseline(self) -> Floats:
        """The median fraction of each well's controls."""
        return self._of_controls(ratio(self.these, self.cells), "median")

    def robust_z(self) -> Floats:
        """The controls' spread is their scaled MAD, but never less than their counting error."""
        gap = ratio(self.these, self.cells) - self.baseline()
        cells = self._of_controls(self.cells, "median")
        share = (self.baseline() * cells + 0.5) / (cells + 1)
        spread = _MAD_TO_SD * self._of_controls(np.abs(gap), "median")
        return ratio(gap, np.maximum(spread, np.sqrt(share * (1 - share) / cells)))

    def p_values(self, group: Counts) -> Floats:
        """For each group of wells, two-sided, that it is no different from the controls.

        Fractions are skewed in a way that few controls cannot reveal. Angles understate the
        tail towards one half and log-odds the tail away from it, so a group must stand out on
        both scales, and by its counts alone. The largest of the three p-values is given.
        """
        trusted = replace(self, negative=self.negative & ~self.outliers())
        (angle, up), (odds, also_up) = (trusted._t_test(group, s) for s in (_angle, _log_odds))
        largest = np.maximum.reduce([angle, odds, trusted._count_test(group)])
        return np.where((up == also_up) | np.isnan(largest), largest, 1.0)

    def outliers(self) -> NDArray[np.bool_]:
        """Controls so unlike the others (Grubbs's test) that they would hide every hit."""
        count = self._of_controls(self.cells, "count")
        count = np.where(count >= _CONTROLS_TO_OUTVOTE_ONE, count, np.nan)
        value, noise = _angle(self.these, self.cells)
        gap = (value - self._of_controls(value, "mean")) * count / (count - 1)
        scatter = self._of_controls(value, "var") * (count - 1) - gap**2 * (count - 1) / count
        t = gap / np.sqrt(np.maximum(scatter / (count - 2), noise) * count / (count - 1))
        return np.asarray(self.negative & (2 * count * stdtr(count - 2, -abs(t)) < _OUTLIER_CHANCE))

    def _of_controls(self, values: Floats, statistic: str) -> Floats:
        by_plate = pd.Series(np.where(self.negative, values, np.nan)).groupby(self.plate)
        known = by_plate.agg(statistic).where(by_plate.count() >= LEAST_CONTROLS)
        return known.reindex(self.plate).to_numpy(float)

    def _share(self) -> Floats:
        return self._of_controls(self.these, "sum") / self._of_controls(self.cells, "sum")

    def _t_test(self, group: Counts, scale: _Scale) -> tuple[Floats, Floats]:
        """The p-value and the direction. A well with few cells is allowed more scatter."""
        value, controls = scale(self.these, self.cells)[0], self._of_controls(self.cells, "count")
        noise = scale(self._share() * self.cells, self.cells)[1]
        usual_noise = self._of_controls(noise, "mean")
        gap = value - self._of_controls(value, "mean")
        usual, freedom = self._scatter(scale, gap, usual_noise)
        wells = pd.DataFrame(
            {
                "gap": gap,
                "own": usual + np.maximum(noise - usual_noise, 0),
                "shared": usual / controls,
                "freedom": 1 / freedom,
            }
        ).where(pd.Series(self.cells > 0))
        # Wells of one plate share the error of their controls' mean; Satterthwaite joins plates.
        parts = wells.groupby([group, self.plate])
        sums, sizes = parts.sum(), parts["gap"].count()
        variance = sums["own"] + sums["shared"] * sizes
        doubt = variance**2 * sums["freedom"] / sizes
        total, variance, doubt = (x.groupby(level=0).sum() for x in (sums["gap"], variance, doubt))
        t = ratio(total, np.sqrt(variance))
        return 2 * stdtr(ratio(variance**2, doubt), -np.abs(t)), np.sign(t)

    def _scatter(self, scale: _Scale, gap: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """The variance of an untreated well, and its degrees of freedom.

        A few controls say little about it, so two larger samples may speak for them: the whole
        plate, whose scatter effects can only widen, and replicate wells. The most telling of
        the three is used, and none may be smaller than the controls' own or than `noise`.
        """
        wells = pd.Series(np.where(self.cells > 0, np.abs(gap), np.nan)).groupby(self.plate)
        dispersion, spare = self._dispersion(scale)
        own = np.maximum(self._of_controls(gap, "var"), noise)
        of_plate = (_MAD_TO_SD * wells.transform("median").to_numpy()) ** 2
        variances = np.maximum([own, of_plate, dispersion * noise], own)
        counted = _MAD_EFFICIENCY * wells.transform("count").to_numpy()
        freedoms = np.array([self._of_controls(gap, "count") - 1, counted, spare])
        needed = np.nan_to_num(variances * stdtrit(freedoms, 0.9995) ** 2, nan=np.inf)
        best = needed.argmin(axis=0), np.arange(len(gap))
        return variances[best], freedoms[best]

    def _dispersion(self, scale: _Scale) -> tuple[Floats, Floats]:
        """How many times its counting variance a plate's replicates scatter, and the freedom."""
        sets = np.where(self.negative, -1, self.replicates)
        alike = np.unique(sets * (self.plate.max() + 1) + self.plate, return_inverse=True)[1]
        share = ratio(sums_by(alike, self.these), sums_by(alike, self.cells))[alike]
        telling = np.minimum(share, 1 - share) * self.cells >= 1
        value, noise = scale(self.these, self.cells)[0], scale(share * self.cells, self.cells)[1]
        wells = sums_by(alike, telling)[alike]
        mean = ratio(sums_by(alike, value * telling)[alike], wells)
        parts = np.column_stack([(value - mean) ** 2 / noise, 1 - ratio(1, wells)])
        scatter, freedom = sums_by(self.plate, np.where(telling[:, None], parts, 0))[self.plate].T
        return ratio(scatter, freedom), freedom

    def _count_test(self, group: Counts) -> Floats:
        """Binomial, about the share in a well and its controls together."""
        these, cells = (self._of_controls(each, "sum") + each for each in (self.these, self.cells))
        share = these / cells
        known = np.column_stack([self.these, self.cells, share * self.cells])
        these, cells, expected = sums_by(group, np.where(np.isnan(share)[:, None], 0, known)).T
        chance, trials = ratio(expected, cells), cells.astype(np.intp)
        tail = np.minimum(bdtr(these, trials, chance), bdtrc(these - 1, trials, chance))
        return np.asarray(np.minimum(2 * tail, 1))
