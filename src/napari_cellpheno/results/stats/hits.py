"""The hit test: wells against their plate's negative controls. Wells are the replicates."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtr, bdtrc, stdtr, stdtrit

from napari_cellpheno.classifiers.evaluation.proportions import ratio
from napari_cellpheno.results.stats.intervals import Counts, Floats, sums_by

MIN_CONTROLS = 2

_MAD_TO_SD = 1.4826
_MAD_EFFICIENCY = 0.37
_MIN_CONTROLS_FOR_OUTLIERS = 5
_OUTLIER_P_VALUE = 0.002

_Scale: TypeAlias = Callable[[Floats, Floats], tuple[Floats, Floats]]
"""From cells with the phenotype and all cells, to a value and its counting variance."""


def _arcsine(successes: Floats, cells: Floats) -> tuple[Floats, Floats]:
    """The arcsine square root of a fraction, and its binomial variance."""
    return np.arcsin(np.sqrt((successes + 0.375) / (cells + 0.75))), 1 / (4 * cells + 2)


def _logit(successes: Floats, cells: Floats) -> tuple[Floats, Floats]:
    """The empirical logit of a fraction, and its binomial variance."""
    some, others = successes + 0.5, cells - successes + 0.5
    return np.log(some / others), 1 / (some + 0.5) + 1 / (others + 0.5)


def z_prime(negative: Floats, positive: Floats) -> float:
    """The Z′ factor: how well an assay separates its negative and positive controls.

    It is 1 − 3 × (sum of the standard deviations) / (distance between the means).

    Parameters
    ----------
    negative, positive : (wells,) array
        One readout for each control well, such as the fraction of a phenotype.

    Returns
    -------
    float
        At most 1, and above 0.5 for an excellent assay. NaN without two wells of each kind, or if
        the means are equal.

    References
    ----------
    Zhang, Chung and Oldenburg (1999). A simple statistical parameter for use in evaluation and
    validation of high throughput screening assays. J Biomol Screen 4, 67-73.

    Examples
    --------
    >>> round(z_prime(np.array([0.0, 0.02, 0.04]), np.array([0.78, 0.82, 0.86])), 3)
    0.775
    """
    if min(len(negative), len(positive)) < MIN_CONTROLS:
        return np.nan
    spread = negative.std(ddof=1) + positive.std(ddof=1)
    return float(1 - 3 * ratio(spread, abs(positive.mean() - negative.mean())))


@dataclass(frozen=True, eq=False)
class ControlComparison:
    """One phenotype's wells, compared with the negative controls of their plates.

    Each array has a value for each well. `successes` counts its cells with the phenotype, `plate`
    numbers plates from 0, and `replicates` is equal for wells that were treated alike. Plates with
    fewer than two `negative` wells give NaN.
    """

    successes: Floats
    cells: Floats
    plate: Counts
    negative: NDArray[np.bool_]
    replicates: Counts

    def baseline(self) -> Floats:
        """The median fraction of each well's controls."""
        return self._of_controls(ratio(self.successes, self.cells), "median")

    def robust_z(self) -> Floats:
        """Each well's robust z-score. The scaled MAD is never less than the counting error."""
        gap = ratio(self.successes, self.cells) - self.baseline()
        cells = self._of_controls(self.cells, "median")
        fraction = (self.baseline() * cells + 0.5) / (cells + 1)
        spread = _MAD_TO_SD * self._of_controls(np.abs(gap), "median")
        return ratio(gap, np.maximum(spread, np.sqrt(fraction * (1 - fraction) / cells)))

    def p_values(self, group: Counts) -> Floats:
        """The two-sided p-value of each group of wells against the controls.

        Fractions are skewed in a way that few controls cannot reveal. The arcsine understates the
        tail towards one half and the logit the tail away from it, so a group must stand out on
        both scales, and by its counts alone. The largest of the three p-values is given.
        """
        without_outliers = replace(self, negative=self.negative & ~self.outliers())
        arcsine, up = without_outliers._t_test(group, _arcsine)
        logit, also_up = without_outliers._t_test(group, _logit)
        largest = np.maximum.reduce([arcsine, logit, without_outliers._binomial_test(group)])
        return np.where((up == also_up) | np.isnan(largest), largest, 1.0)

    def outliers(self) -> NDArray[np.bool_]:
        """Which controls are outliers by Grubbs's test. They would hide every hit."""
        count = self._of_controls(self.cells, "count")
        count = np.where(count >= _MIN_CONTROLS_FOR_OUTLIERS, count, np.nan)
        value, noise = _arcsine(self.successes, self.cells)
        gap = (value - self._of_controls(value, "mean")) * count / (count - 1)
        scatter = self._of_controls(value, "var") * (count - 1) - gap**2 * (count - 1) / count
        t = gap / np.sqrt(np.maximum(scatter / (count - 2), noise) * count / (count - 1))
        return np.asarray(
            self.negative & (2 * count * stdtr(count - 2, -abs(t)) < _OUTLIER_P_VALUE)
        )

    def _of_controls(self, values: Floats, statistic: str) -> Floats:
        """For each well, a statistic of the values of its plate's controls."""
        by_plate = pd.Series(np.where(self.negative, values, np.nan)).groupby(self.plate)
        known = by_plate.agg(statistic).where(by_plate.count() >= MIN_CONTROLS)
        return known.reindex(self.plate).to_numpy(float)

    def _control_fraction(self) -> Floats:
        return self._of_controls(self.successes, "sum") / self._of_controls(self.cells, "sum")

    def _t_test(self, group: Counts, scale: _Scale) -> tuple[Floats, Floats]:
        """Each group's p-value and direction. A well with few cells is allowed more variance."""
        value = scale(self.successes, self.cells)[0]
        controls = self._of_controls(self.cells, "count")
        noise = scale(self._control_fraction() * self.cells, self.cells)[1]
        usual_noise = self._of_controls(noise, "mean")
        gap = value - self._of_controls(value, "mean")
        usual, dof = self._null_variance(scale, gap, usual_noise)
        wells = pd.DataFrame(
            {
                "gap": gap,
                "own": usual + np.maximum(noise - usual_noise, 0),
                "shared": usual / controls,
                "inverse_dof": 1 / dof,
            }
        ).where(pd.Series(self.cells > 0))
        # Wells of one plate share the error of their controls' mean; Satterthwaite joins plates.
        parts = wells.groupby([group, self.plate])
        sums, sizes = parts.sum(), parts["gap"].count()
        variance = sums["own"] + sums["shared"] * sizes
        satterthwaite = variance**2 * sums["inverse_dof"] / sizes
        total, variance, satterthwaite = (
            x.groupby(level=0).sum() for x in (sums["gap"], variance, satterthwaite)
        )
        t = ratio(total, np.sqrt(variance))
        return 2 * stdtr(ratio(variance**2, satterthwaite), -np.abs(t)), np.sign(t)

    def _null_variance(self, scale: _Scale, gap: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """The variance of an untreated well, and its degrees of freedom.

        It is estimated from the controls, from the whole plate (which effects can only widen) or
        from replicate wells, whichever gives the smallest critical difference. None may be smaller
        than the controls' own or than `noise`.
        """
        wells = pd.Series(np.where(self.cells > 0, np.abs(gap), np.nan)).groupby(self.plate)
        dispersion, replicate_dof = self._dispersion(scale)
        own = np.maximum(self._of_controls(gap, "var"), noise)
        of_plate = (_MAD_TO_SD * wells.transform("median").to_numpy()) ** 2
        variances = np.maximum([own, of_plate, dispersion * noise], own)
        counted = _MAD_EFFICIENCY * wells.transform("count").to_numpy()
        dofs = np.array([self._of_controls(gap, "count") - 1, counted, replicate_dof])
        needed = np.nan_to_num(variances * stdtrit(dofs, 0.9995) ** 2, nan=np.inf)
        best = needed.argmin(axis=0), np.arange(len(gap))
        return variances[best], dofs[best]

    def _dispersion(self, scale: _Scale) -> tuple[Floats, Floats]:
        """The overdispersion among a plate's replicates, and its degrees of freedom."""
        sets = np.where(self.negative, -1, self.replicates)
        _, group = np.unique(sets * (self.plate.max() + 1) + self.plate, return_inverse=True)
        fraction = ratio(sums_by(group, self.successes), sums_by(group, self.cells))[group]
        informative = np.minimum(fraction, 1 - fraction) * self.cells >= 1
        value = scale(self.successes, self.cells)[0]
        noise = scale(fraction * self.cells, self.cells)[1]
        wells = sums_by(group, informative)[group]
        mean = ratio(sums_by(group, value * informative)[group], wells)
        parts = np.column_stack([(value - mean) ** 2 / noise, 1 - ratio(1, wells)])
        scatter, dof = sums_by(self.plate, np.where(informative[:, None], parts, 0))[self.plate].T
        return ratio(scatter, dof), dof

    def _binomial_test(self, group: Counts) -> Floats:
        """Each group's binomial p-value, about the fraction in its wells and controls pooled."""
        successes = self._of_controls(self.successes, "sum") + self.successes
        cells = self._of_controls(self.cells, "sum") + self.cells
        fraction = successes / cells
        known = np.column_stack([self.successes, self.cells, fraction * self.cells])
        known[np.isnan(fraction)] = 0
        successes, cells, expected = sums_by(group, known).T
        p = ratio(expected, cells)
        trials = cells.astype(np.intp)
        tail = np.minimum(bdtr(successes, trials, p), bdtrc(successes - 1, trials, p))
        return np.asarray(np.minimum(2 * tail, 1))
