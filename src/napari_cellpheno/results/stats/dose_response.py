"""Four-parameter dose-response curves of a phenotype's fraction, with profile intervals."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, fdtrc, stdtrit

from napari_cellpheno.results.stats.intervals import Floats, sums_by

LEAST_DOSES = 4

_SLOPES = (0.3, 10.0)
_BEYOND_DOSES = np.log([0.01, 100])  # how far outside the doses an EC50 is looked for
_GRID = (81, 33)
_ROUNDS = 3
_LEAST_VARIANCE = 0.01  # of one cell: keeps wells at 0 % or 100 % from taking all the weight
_RESPONSE_CHANCE = 0.01
_MISFIT_CHANCE, _MISFIT_SHARE = 0.001, 0.15


class Curve(NamedTuple):
    """`start` is the fraction at no dose, and `end` that at a saturating one."""

    start: float
    end: float
    ec50: float
    slope: float

    def at(self, doses: Floats) -> Floats:
        effect = _effect(doses, np.log(self.ec50), np.float64(self.slope))
        return self.start + (self.end - self.start) * effect


@dataclass(frozen=True, eq=False)
class DoseResponse:
    """Wells and their curve. If `doubt` says why there is no EC50, the three numbers are NaN."""

    doses: Floats
    fractions: Floats
    curve: Curve | None = None
    ec50: float = np.nan
    low: float = np.nan
    high: float = np.nan
    doubt: str = ""


def fit_dose_response(doses: Floats, fractions: Floats, cells: Floats) -> DoseResponse:
    """Fit one value for each well. Doses of 0 anchor the curve's start.

    Wells are weighted as overdispersed counts, none more than the median well, and the interval
    comes from their scatter about the curve.
    """
    given, freedom = np.unique(doses[doses > 0]), len(doses) - 4
    if len(given) < LEAST_DOSES or freedom < 2:
        return DoseResponse(doses, fractions, doubt="Too few doses or wells")
    box = np.array([np.log(given[[0, -1]]) + _BEYOND_DOSES, np.log(_SLOPES)])
    weights = sizes = np.minimum(cells, np.median(cells))
    for _ in range(_ROUNDS):  # the weights depend on the curve
        expected = _Doses.of(doses, fractions, weights).search(box).curve.at(doses)
        variance = expected * (1 - expected) + _LEAST_VARIANCE
        excess = max((sizes * (fractions - expected) ** 2 / variance).sum() / freedom - 1, 0)
        weights = sizes / (variance + excess * variance**2 / variance.mean())
    data = _Doses.of(doses, fractions, weights)
    best = data.search(box)
    for _ in range(_ROUNDS):  # close in on the curves that fit nearly as well
        noise = max((data.within + best.misfit) / freedom, 1.0)
        best = data.search(box, noise * stdtrit(freedom, 0.975) ** 2)
        box = best.box
    low, high = np.exp(box[0])
    if data.is_missed_by(best.misfit):
        return DoseResponse(doses, fractions, doubt="The response is not S-shaped")
    if fdtrc(3, freedom, max(data.variation - best.misfit, 0) / 3 / noise) > _RESPONSE_CHANCE:
        return DoseResponse(doses, fractions, doubt="No dose response")
    if high > given[-1]:
        return DoseResponse(doses, fractions, best.curve, doubt="No plateau by the highest dose")
    if low < given[0]:
        return DoseResponse(doses, fractions, best.curve, doubt="May lie below the lowest dose")
    return DoseResponse(doses, fractions, best.curve, best.curve.ec50, low, high)


def _effect(doses: Floats, log_ec50: Floats, slope: Floats | np.float64) -> Floats:
    logs = np.log(np.where(doses > 0, doses, 1))
    return np.asarray(expit(slope * (logs - log_ec50)) * (doses > 0))


class _Best(NamedTuple):
    """`box` bounds the log EC50s and log slopes that fit nearly as well."""

    curve: Curve
    misfit: float
    box: Floats


@dataclass(frozen=True, eq=False)
class _Doses:
    """Wells averaged by dose. `within` is their scatter about those means."""

    levels: Floats
    means: Floats
    weights: Floats
    within: float
    replicates: int

    @classmethod
    def of(cls, doses: Floats, fractions: Floats, weights: Floats) -> Self:
        levels, level = np.unique(doses, return_inverse=True)
        summed = sums_by(level, weights)
        means = sums_by(level, weights * fractions) / summed
        within = float(weights @ (fractions - means[level]) ** 2)
        return cls(levels, means, summed, within, len(doses) - len(levels))

    @property
    def variation(self) -> float:
        return float(self.weights @ (self.means - np.average(self.means, None, self.weights)) ** 2)

    def search(self, box: Floats, allowance: float = 0.0) -> _Best:
        """Try a grid of EC50s and slopes: it has no starting guess and no local optimum."""
        axes = [np.linspace(at[0], at[1], count) for at, count in zip(box, _GRID, strict=True)]
        effect = _effect(self.levels, axes[0][:, None, None], np.exp(axes[1])[:, None])
        start, end = self._plateaus(effect)
        fitted = start[..., None] + (end - start)[..., None] * effect
        misfit = (fitted - self.means) ** 2 @ self.weights
        at = np.unravel_index(misfit.argmin(), misfit.shape)
        near = np.nonzero(misfit <= misfit[at] + allowance)
        edges = [
            axis.take([inside.min() - 1, inside.max() + 1], mode="clip")
            for axis, inside in zip(axes, near, strict=True)
        ]
        curve = Curve(start[at], end[at], np.exp(axes[0][at[0]]), np.exp(axes[1][at[1]]))
        return _Best(curve, float(misfit[at]), np.array(edges))

    def _plateaus(self, effect: Floats) -> tuple[Floats, Floats]:
        """Least squares for the two linear parameters, each held between 0 and 1."""
        rest, weights, tiny = 1 - effect, self.weights, 1e-12
        rr, re, ee = rest**2 @ weights + tiny, (rest * effect) @ weights, effect**2 @ weights + tiny
        ry, ey = rest @ (weights * self.means), effect @ (weights * self.means)
        end = np.clip((rr * ey - re * ry) / np.maximum(rr * ee - re**2, tiny), 0, 1)
        start = np.clip((ry - re * end) / rr, 0, 1)
        return start, np.clip((ey - re * start) / ee, 0, 1)

    def is_missed_by(self, misfit: float) -> bool:
        """Whether replicates agree on a shape that the curve misses much of, such as a bell."""
        spare = len(self.levels) - 4
        if min(spare, self.replicates) < 1 or misfit < _MISFIT_SHARE * self.variation:
            return False
        excess = misfit / spare / (self.within / self.replicates + 1e-3)
        return bool(misfit > spare and fdtrc(spare, self.replicates, excess) < _MISFIT_CHANCE)
