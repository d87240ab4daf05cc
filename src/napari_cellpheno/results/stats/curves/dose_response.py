"""Four-parameter dose-response curves of a readout, with profile intervals."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, fdtrc, stdtrit

from napari_cellpheno.results.stats.intervals import Floats, sums_by

MIN_DOSES = 4

_SLOPES = (0.3, 10.0)
_BEYOND_DOSES = np.log([0.01, 100])  # how far outside the doses an EC50 is looked for
_GRID = (81, 33)
_ROUNDS = 3
_MIN_VARIANCE = 0.01  # of one cell: keeps wells at 0 % or 100 % from taking all the weight
_VARIANCE_POWERS = (0, 1, 2)  # constant, as in counts, and a constant coefficient of variation
_RESPONSE_P_VALUE = 0.01
_LACK_OF_FIT_P_VALUE = 0.001
_LACK_OF_FIT_FRACTION = 0.15  # of the variation among doses


class HillCurve(NamedTuple):
    """A four-parameter logistic curve, from `start` at no dose to `end` at a saturating one."""

    start: float
    end: float
    ec50: float
    slope: float

    def at(self, doses: Floats) -> Floats:
        """The curve's value at each dose."""
        effect = _effect(doses, np.log(self.ec50), np.float64(self.slope))
        return self.start + (self.end - self.start) * effect


@dataclass(frozen=True, eq=False)
class DoseResponse:
    """Wells and their fitted curve. With a `failure_reason`, the EC50 and its limits are NaN."""

    doses: Floats
    values: Floats
    curve: HillCurve | None = None
    ec50: float = np.nan
    low: float = np.nan
    high: float = np.nan
    failure_reason: str = ""


def fit_dose_response(
    doses: Floats, values: Floats, cells: Floats | None = None, *, fractions: bool = True
) -> DoseResponse:
    """Fit a four-parameter logistic curve to a readout of each well.

    Fractions are weighted as overdispersed counts, and other readouts by a power of their mean. No
    well weighs more for its cells than the median one. The EC50 has a profile interval, from the
    wells' scatter about the curve.

    Parameters
    ----------
    doses : (wells,) array
        In any one unit. Doses of 0 anchor the curve's start.
    values : (wells,) array
        The readout.
    cells : (wells,) array, optional
        How many cells each value comes from. Without them, wells weigh alike.
    fractions : bool
        Whether the values are fractions of `cells`, so that the plateaus lie between 0 and 1.
        Other readouts' plateaus may lie beyond the values by their range.

    Returns
    -------
    DoseResponse
        The `curve`, and the `ec50` with its 95 % interval from `low` to `high`, in the unit of
        `doses`. They are NaN if the data do not determine them, and `failure_reason` says why.

    Examples
    --------
    >>> doses = np.geomspace(0.01, 100, 9)
    >>> fit = fit_dose_response(doses, 0.1 + 0.8 * doses / (doses + 2), np.full(9, 1000.0))
    >>> print(f"{fit.ec50:.1f}")
    2.0
    """
    tested = np.unique(doses[doses > 0])
    dof = len(doses) - len(HillCurve._fields)
    if len(tested) < MIN_DOSES or dof < 2:
        return DoseResponse(doses, values, failure_reason="Too few doses or wells")
    span = np.ptp(values)
    if span == 0:
        return DoseResponse(doses, values, failure_reason="No dose response")
    lowest = values.min() - span if values.min() < 0 else max(values.min() - span, 0)
    limits = (0.0, 1.0) if fractions else (lowest, values.max() + span)
    bounds = np.array([np.log(tested[[0, -1]]) + _BEYOND_DOSES, np.log(_SLOPES)])
    weights = sizes = np.ones(len(doses)) if cells is None else np.minimum(cells, np.median(cells))
    weigh = _fraction_weights if fractions and cells is not None else _measurement_weights
    for _ in range(_ROUNDS):  # the weights depend on the curve
        expected = _DoseMeans.of(doses, values, weights, limits).search(bounds).curve.at(doses)
        weights = weigh(values, expected, sizes, dof)
    means = _DoseMeans.of(doses, values, weights, limits)
    best = means.search(bounds)
    for _ in range(_ROUNDS):  # close in on the curves that fit nearly as well
        residual_variance = max((means.pure_error + best.lack_of_fit) / dof, 1.0)
        best = means.search(bounds, residual_variance * stdtrit(dof, 0.975) ** 2)
        bounds = best.bounds
    low, high = np.exp(bounds[0])
    if means.lacks_fit(best.lack_of_fit):
        return DoseResponse(doses, values, failure_reason="The response is not S-shaped")
    f_statistic = max(means.variation - best.lack_of_fit, 0) / 3 / residual_variance
    if fdtrc(3, dof, f_statistic) > _RESPONSE_P_VALUE:
        return DoseResponse(doses, values, failure_reason="No dose response")
    if high > tested[-1]:
        return DoseResponse(
            doses, values, best.curve, failure_reason="No plateau by the highest dose"
        )
    if low < tested[0]:
        return DoseResponse(
            doses, values, best.curve, failure_reason="May lie below the lowest dose"
        )
    return DoseResponse(doses, values, best.curve, best.curve.ec50, low, high)


def _fraction_weights(values: Floats, expected: Floats, sizes: Floats, dof: int) -> Floats:
    """The inverse variance of each well's fraction, as an overdispersed count."""
    variance = expected * (1 - expected) + _MIN_VARIANCE
    overdispersion = max((sizes * (values - expected) ** 2 / variance).sum() / dof - 1, 0)
    return np.asarray(sizes / (variance + overdispersion * variance**2 / variance.mean()))


def _measurement_weights(values: Floats, expected: Floats, sizes: Floats, dof: int) -> Floats:
    """The inverse variance of each well's value, as the likeliest power of its expected value."""
    span = np.ptp(values)
    level = np.maximum(expected, span / 20)  # wells near zero must not take all the weight
    squares = (values - expected) ** 2 + (1e-3 * span) ** 2
    powers = _VARIANCE_POWERS if values.min() >= 0 else _VARIANCE_POWERS[:1]
    shapes = [level**power / sizes for power in powers]
    variances = [shape * (squares / shape).sum() / dof for shape in shapes]
    return np.asarray(1 / min(variances, key=lambda variance: np.log(variance).sum()))


def _effect(doses: Floats, log_ec50: Floats, slope: Floats | np.float64) -> Floats:
    """The Hill function, which rises from 0 at no dose to 1."""
    logs = np.log(np.where(doses > 0, doses, 1))
    return np.asarray(expit(slope * (logs - log_ec50)) * (doses > 0))


class _GridFit(NamedTuple):
    """A grid's best curve, and the bounds of log EC50 and log slope that fit nearly as well."""

    curve: HillCurve
    lack_of_fit: float
    bounds: Floats


@dataclass(frozen=True, eq=False)
class _DoseMeans:
    """Wells averaged by dose. `pure_error` is their sum of squares about those means."""

    levels: Floats
    means: Floats
    weights: Floats
    pure_error: float
    pure_error_dof: int
    limits: tuple[float, float]
    """What the plateaus are held between."""

    @classmethod
    def of(
        cls, doses: Floats, values: Floats, weights: Floats, limits: tuple[float, float]
    ) -> Self:
        levels, level = np.unique(doses, return_inverse=True)
        summed = sums_by(level, weights)
        means = sums_by(level, weights * values) / summed
        pure_error = float(weights @ (values - means[level]) ** 2)
        return cls(levels, means, summed, pure_error, len(doses) - len(levels), limits)

    @property
    def variation(self) -> float:
        """The sum of squares among the doses' means."""
        return float(self.weights @ (self.means - np.average(self.means, None, self.weights)) ** 2)

    def search(self, bounds: Floats, allowance: float = 0.0) -> _GridFit:
        """The best of a grid of EC50s and slopes, which needs no starting guess."""
        axes = [np.linspace(at[0], at[1], count) for at, count in zip(bounds, _GRID, strict=True)]
        effect = _effect(self.levels, axes[0][:, None, None], np.exp(axes[1])[:, None])
        start, end = self._plateaus(effect)
        fitted = start[..., None] + (end - start)[..., None] * effect
        lack_of_fit = (fitted - self.means) ** 2 @ self.weights
        at = np.unravel_index(lack_of_fit.argmin(), lack_of_fit.shape)
        near = np.nonzero(lack_of_fit <= lack_of_fit[at] + allowance)
        edges = [
            axis.take([inside.min() - 1, inside.max() + 1], mode="clip")
            for axis, inside in zip(axes, near, strict=True)
        ]
        curve = HillCurve(start[at], end[at], np.exp(axes[0][at[0]]), np.exp(axes[1][at[1]]))
        return _GridFit(curve, float(lack_of_fit[at]), np.array(edges))

    def _plateaus(self, effect: Floats) -> tuple[Floats, Floats]:
        """Least squares for the two linear parameters, each held within `limits`."""
        rest = 1 - effect
        weights = self.weights / self.weights.mean()  # so that `tiny` is so in any unit
        tiny = 1e-12
        # The normal equations, in the rest (r), the effect (e) and the means (y).
        rr = rest**2 @ weights + tiny
        re = (rest * effect) @ weights
        ee = effect**2 @ weights + tiny
        ry = rest @ (weights * self.means)
        ey = effect @ (weights * self.means)
        end = np.clip((rr * ey - re * ry) / np.maximum(rr * ee - re**2, tiny), *self.limits)
        start = np.clip((ry - re * end) / rr, *self.limits)
        return start, np.clip((ey - re * start) / ee, *self.limits)

    def lacks_fit(self, lack_of_fit: float) -> bool:
        """Whether replicates agree on a shape that the curve misses much of, such as a bell."""
        dof = len(self.levels) - 4
        if (
            min(dof, self.pure_error_dof) < 1
            or lack_of_fit < _LACK_OF_FIT_FRACTION * self.variation
        ):
            return False
        f_statistic = lack_of_fit / dof / (self.pure_error / self.pure_error_dof + 1e-3)
        p_value = fdtrc(dof, self.pure_error_dof, f_statistic)
        return bool(lack_of_fit > dof and p_value < _LACK_OF_FIT_P_VALUE)
