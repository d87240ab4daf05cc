"""The scalers with which the alternative classifiers make raw features finite and comparable."""

from dataclasses import dataclass, replace
from typing import Literal, Protocol, TypeAlias

import numpy as np
from scipy.special import ndtri
from sklearn.utils.extmath import randomized_svd

from napari_cellpheno.classifiers.arrays import Array, Indices, evenly_spaced
from napari_cellpheno.classifiers.scaling import Scaling

ScalingName: TypeAlias = Literal["robust", "normal", "whitened", "unit", "raw"]

MAX_COMPONENTS = 256

_LARGEST = 1e30  # fits float32
_KNOTS = 64
_SAMPLE = 4000
_SHRINKAGE = 0.5  # of the mean variance, added in every direction


class Scaler(Protocol):
    """A learnt transform of raw features."""

    def apply(self, X: Array) -> Array:
        """Finite float32 rows."""


@dataclass(frozen=True)
class _Linear:
    """Median imputation, and then (x − origin) / span."""

    median: Array
    origin: Array | float = 0.0
    span: Array | float = 1.0

    def apply(self, X: Array) -> Array:
        filled = np.where(np.isfinite(X), X, self.median).clip(-_LARGEST, _LARGEST)
        return np.asarray(
            ((filled - self.origin) / self.span).clip(-_LARGEST, _LARGEST), np.float32
        )


@dataclass(frozen=True)
class _NormalScores:
    """Each value's place in a normal distribution, interpolated between a column's quantiles."""

    robust: Scaling
    knots: list[tuple[Array, Array]]

    def apply(self, X: Array) -> Array:
        scaled = self.robust.apply(X)
        for column, (values, scores) in zip(scaled.T, self.knots, strict=True):
            column[:] = np.interp(column, values, scores)
        return scaled


@dataclass(frozen=True)
class _Whitened:
    """Partial whitening: the part of each row that lies along `axes` is cut by `cuts`."""

    robust: Scaler
    axes: Array
    cuts: Array
    gain: float = 1.0

    def apply(self, X: Array) -> Array:
        scaled = self.robust.apply(X)
        return np.asarray(
            self.gain * (scaled - (scaled @ self.axes.T * self.cuts) @ self.axes), np.float32
        )


def learn_scaling(name: ScalingName, X: Array, codes: Indices) -> Scaler:
    """The scaler of this name, learnt from X.

    Missing values become the median. With the first three, variances sum to about 1.

    - robust: long tails drawn in, and equal variances
    - normal: every column given a normal distribution
    - whitened: robust, and then partly freed of the correlations within classes
    - unit: from 0 to 1, as in Abbas 2014
    - raw: unchanged
    """
    if name in ("unit", "raw"):
        return _linear(X, to_unit=name == "unit")
    robust = Scaling.for_distances(X)
    if name == "robust":
        return robust
    if name == "normal":
        return _NormalScores(robust, _normal_knots(robust.apply(evenly_spaced(X, _SAMPLE))))
    return _whitened(robust, evenly_spaced(X, _SAMPLE), evenly_spaced(codes, _SAMPLE))


def _linear(X: Array, *, to_unit: bool) -> _Linear:
    finite = np.isfinite(X)
    values = np.where(finite, X.clip(-_LARGEST, _LARGEST), np.where(finite.any(axis=0), np.nan, 0))
    median = np.nanmedian(values, axis=0)
    if not to_unit:
        return _Linear(median)
    least, most = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
    return _Linear(median, least, np.where(most > least, most - least, np.inf))


def _normal_knots(scaled: Array) -> list[tuple[Array, Array]]:
    """For each column, some of its values and their normal scores."""
    ordered = np.sort(scaled.T, axis=1)
    scores = ndtri((np.arange(len(scaled)) + 0.5) / len(scaled))
    ranks = np.searchsorted(scores, np.linspace(scores[0], scores[-1], _KNOTS)).clip(
        max=len(scores) - 1
    )
    spread = np.sqrt(np.count_nonzero(np.ptp(ordered, axis=1)) or 1)
    knots = []
    for column in ordered:
        values = np.unique(column[ranks])
        middle = (np.searchsorted(column, values) + np.searchsorted(column, values, "right")) / 2
        knots.append((values, ndtri(middle / len(column)) / spread))
    return knots


def _whitened(robust: Scaler, X: Array, codes: Indices) -> _Whitened:
    within = robust.apply(X).astype(float)
    for code in np.unique(codes):
        within[codes == code] -= within[codes == code].mean(axis=0)
    squares, axes = leading_axes(within)
    floor = _SHRINKAGE * (within**2).sum() / within.shape[1] + 1e-9
    plain = _Whitened(robust, axes, 1 - np.sqrt(floor / (squares + floor)))
    spread = float(plain.apply(X).var(axis=0).sum()) ** 0.5
    return replace(plain, gain=1 / (spread or 1))


def leading_axes(centred: Array) -> tuple[Array, Array]:
    """Sums of squares along at most `MAX_COMPONENTS` principal axes, and the axes as rows."""
    if min(centred.shape) <= MAX_COMPONENTS:
        _, sizes, axes = np.linalg.svd(centred, full_matrices=False)
    else:
        _, sizes, axes = randomized_svd(centred, MAX_COMPONENTS, n_iter=1, random_state=0)
    return sizes**2, axes
