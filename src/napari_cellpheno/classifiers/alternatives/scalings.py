"""The ways in which the alternatives make raw features finite and comparable."""

from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

import numpy as np
from scipy.special import ndtri

from napari_cellpheno.classifiers.arrays import Array, Indices, spread_over
from napari_cellpheno.classifiers.scaling import Scaling

ScalingName: TypeAlias = Literal["robust", "normal", "whitened", "unit", "raw"]

_LARGEST = 1e30  # fits float32
_KNOTS = 64
_SAMPLE = 4000
_SHRINKAGE = 0.5  # of the mean variance, added in every direction


class Scaler(Protocol):
    def apply(self, X: Array) -> Array:
        """Finite float32 rows."""


@dataclass(frozen=True)
class _Linear:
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
    robust: Scaler
    rotation: Array

    def apply(self, X: Array) -> Array:
        return np.asarray(self.robust.apply(X) @ self.rotation)


def learn_scaling(name: ScalingName, X: Array, codes: Indices) -> Scaler:
    """Missing values become the median. With the first three, variances sum to about 1.

    - robust: long tails drawn in, and equal variances
    - normal: every column given a normal distribution
    - whitened: robust, and then partly freed of the correlations within classes
    - unit: from 0 to 1, as in Abbas 2014
    - raw: unchanged
    """
    if name in ("unit", "raw"):
        finite = np.ma.masked_invalid(X.astype(float)).clip(-_LARGEST, _LARGEST)
        median = np.ma.median(finite, axis=0).filled(0)
        if name == "raw":
            return _Linear(median)
        span = finite.ptp(axis=0).filled(0)
        return _Linear(median, finite.min(axis=0).filled(0), np.where(span > 0, span, np.inf))
    robust = Scaling.for_distances(X)
    if name == "robust":
        return robust
    scaled = robust.apply(spread_over(X, _SAMPLE))
    if name == "normal":
        return _NormalScores(robust, _normal_knots(scaled))
    return _Whitened(robust, _whitening(scaled, spread_over(codes, _SAMPLE)))


def _normal_knots(scaled: Array) -> list[tuple[Array, Array]]:
    ordered = np.sort(scaled.T, axis=1)
    scores = ndtri((np.arange(len(scaled)) + 0.5) / len(scaled))
    ranks = np.searchsorted(scores, np.linspace(scores[0], scores[-1], _KNOTS)).clip(
        max=len(scores) - 1
    )
    spread = np.sqrt(max(np.count_nonzero(np.ptp(ordered, axis=1)), 1))
    knots = []
    for column in ordered:
        values = np.unique(column[ranks])
        middle = (np.searchsorted(column, values) + np.searchsorted(column, values, "right")) / 2
        knots.append((values, ndtri(middle / len(column)) / spread))
    return knots


def _whitening(scaled: Array, codes: Indices) -> Array:
    within = scaled.astype(float)
    for code in np.unique(codes):
        within[codes == code] -= within[codes == code].mean(axis=0)
    variances, axes = np.linalg.eigh(within.T @ within / len(within))
    rotation = axes / np.sqrt(variances.clip(0) + _SHRINKAGE * variances.mean() + 1e-9)
    return np.asarray(rotation / (np.sqrt((scaled @ rotation).var(axis=0).sum()) or 1), np.float32)
