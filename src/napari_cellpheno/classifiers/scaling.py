"""Robust scaling of raw features, whatever their units, skew, missing values and outliers."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from napari_cellpheno.classifiers.arrays import Array, Indices, evenly_spaced
from napari_cellpheno.kernel import kernel

_SAMPLE = 4000  # rows that are enough to learn a column's distribution
_BLOCK = 2**16  # values transformed at a time, so that every pass runs in cache
_QUANTILES = np.array([0, 0.05, 0.5, 0.95, 1, 0, 1])
_OUTLIER_SPANS = 10  # a value this many 5-to-95 % spans from the median does not stretch the range
_MIN_RELIABILITY = 1 / 3  # outliers mark a less reliable feature, but never silence it
_SKEWED = 3  # one tail must be this many times the other before it is drawn in
_MIN_RATE = 0.02  # a rate, per span, at which the logarithm hardly bends
_MIN_RELEVANCE = 0.05  # a feature that says nothing alone may still matter beside others


@dataclass(frozen=True)
class Scaling:
    """A transform of each feature to finite, comparable values.

    With u = (x − origin) × rate, it is clip((sign(u) log(1 + |u|) − centre) × gain, −1, 1) ×
    weight. The result is 0, the median, where x is not finite. Variances sum to 1, so that one
    range of C and γ suits any number of features.
    """

    origin: Array
    rate: Array
    centre: Array
    gain: Array
    weight: Array

    @classmethod
    def for_classes(cls, X: Array, codes: Indices, rows: Indices) -> tuple[Self, Array]:
        """The scaling for a classifier, learnt from `rows` alone, and all of X scaled by it.

        Features get equal ranges, times the root of the fraction of variance that classes explain.
        """
        plain = cls._to_unit_range(X[evenly_spaced(rows, _SAMPLE)])
        scaled = plain.apply(X)
        between, total = _variances(scaled, codes, rows)
        relevance = np.sqrt(between / np.maximum(total, 1e-12) + _MIN_RELEVANCE) * (total > 0)
        scaling = plain._weighted(relevance, total)
        scaled *= (scaling.weight / plain.weight).astype(np.float32)
        return scaling, scaled

    @classmethod
    def for_distances(cls, X: Array) -> Self:
        """The scaling for comparing unlabelled cells.

        Features get equal variances, so that a rare cell stays far from the rest.
        """
        sample = evenly_spaced(X, _SAMPLE)
        plain = cls._to_unit_range(sample)
        variance = plain.apply(sample).var(axis=0)
        return plain._weighted(1 / np.sqrt(np.maximum(variance, 1e-5)), variance)

    @classmethod
    def _to_unit_range(cls, sample: Array) -> Self:
        """The scaling that gives each column a range of 1, outliers apart."""
        least, low, median, high, most, smallest, largest = _quantiles(sample)
        precision = np.finfo(np.float32 if sample.dtype == np.float32 else float).eps
        varies = high - low > np.maximum(4 * precision * abs(median), 1e-300)
        origin, rate = _log_transform(low, median, np.where(varies, high - low, 1.0), len(sample))
        ends = (np.stack([least, median, most]) - origin) * rate
        bottom, centre, top = np.sign(ends) * np.log1p(abs(ends))
        gain = varies / np.where(varies, top - bottom, 1.0)
        reliability = varies * (most - least) / np.where(varies, largest - smallest, 1.0)
        return cls(origin, rate, centre * varies, gain, np.maximum(reliability, _MIN_RELIABILITY))

    def _weighted(self, factor: Array, variance: Array) -> Self:
        """Weights times `factor`, and then such that the variances sum to 1."""
        return replace(self, weight=self.weight * factor / (np.sqrt(factor**2 @ variance) or 1.0))

    def apply(self, X: Array) -> Array:
        """Scaled float32 rows."""
        scaled = np.empty(X.shape, np.float32)
        centre, gain, weight = np.array([self.centre, self.gain, self.weight], np.float32)
        step = max(_BLOCK // X.shape[1], 16)
        for start in range(0, len(X), step):
            raw = np.ascontiguousarray(X[start : start + step])
            block = scaled[start : start + step]
            logs = np.empty_like(block)
            _shift(raw, self.origin, self.rate, block, logs)
            np.log(logs, out=logs)  # numpy's logarithm is vectorised and numba's is not
            _finish(block, logs, centre, gain, weight)
        return scaled


def _quantiles(X: Array) -> Array:
    """`_QUANTILES` of each column's finite values, the first 0 and 1 without outliers."""
    columns = np.array(X.T, order="C")
    np.copyto(columns, np.inf, where=~np.isfinite(columns))
    columns.sort(axis=1)
    quantiles = np.zeros((len(_QUANTILES), len(columns)))
    _read_quantiles(columns, quantiles)
    return quantiles.clip(-1e300, 1e300)


@kernel
def _read_quantiles(ordered: Array, quantiles: Array) -> None:
    """Fill `quantiles` from sorted columns, whose missing values are infinities at the end."""
    for column in range(len(ordered)):
        values = ordered[column]
        first, last = 0, ordered.shape[1] - 1
        while last >= 0 and values[last] == np.inf:
            last -= 1
        if last < 0:
            continue
        for place in range(len(_QUANTILES)):
            quantiles[place, column] = values[int(_QUANTILES[place] * last + 0.5)]
        median = quantiles[2, column] = values[last // 2] / 2 + values[(last + 1) // 2] / 2
        reach = _OUTLIER_SPANS * (quantiles[3, column] - quantiles[1, column])
        if reach <= 1e-13 * abs(median):  # it rarely varies: the rare values are all it says
            quantiles[1, column], quantiles[3, column] = values[first], values[last]
            continue
        while first < last and values[first] < median - reach:
            first += 1
        while first < last and values[last] > median + reach:
            last -= 1
        quantiles[0, column], quantiles[4, column] = values[first], values[last]


def _log_transform(low: Array, median: Array, span: Array, rows: int) -> tuple[Array, Array]:
    """Origin and rate of a logarithm that draws in a much longer tail.

    log(1 + (r − 1) d / short tail), where d is the distance from the short tail's end, evens out
    tails in the ratio r. Mild skew is left: rare phenotypes live in tails. Few rows give a noisy
    ratio, so it is trusted less.
    """
    below = ((median - low) / span).clip(0.02, 0.98)
    short = np.minimum(below, 1 - below)
    ratio = ((1 - short) / short / _SKEWED) ** (rows / (rows + 30))
    origin = np.where(below <= 0.5, low, low + span)
    return origin, np.maximum((ratio - 1) / short, _MIN_RATE) / span


def _variances(scaled: Array, codes: Indices, rows: Indices) -> tuple[Array, Array]:
    """Each column's between-class and total variance over `rows`."""
    sizes = np.bincount(codes[rows])
    sums = np.zeros((len(sizes), scaled.shape[1]))
    squares = np.zeros(scaled.shape[1])
    _sum_by_class(scaled, codes, rows, sums, squares)
    squared_mean = (sums.sum(axis=0) / len(rows)) ** 2
    between = (1 / np.maximum(sizes, 1)) @ sums**2 / len(rows) - squared_mean
    return np.maximum(between, 0), np.maximum(squares / len(rows) - squared_mean, 0)


@kernel
def _sum_by_class(X: Array, codes: Indices, rows: Indices, sums: Array, squares: Array) -> None:
    for row in rows:
        totals = sums[codes[row]]
        for column in range(X.shape[1]):
            totals[column] += X[row, column]
            squares[column] += X[row, column] ** 2


@kernel
def _shift(X: Array, origin: Array, rate: Array, shifted: Array, magnitude: Array) -> None:
    """Fill `shifted` with u, or NaN where x is not finite, and `magnitude` with 1 + |u|."""
    for row in range(X.shape[0]):
        for column in range(X.shape[1]):
            x = X[row, column]
            u = (x - origin[column]) * rate[column]
            magnitude[row, column] = 1 + abs(u) if abs(u) < 1e30 else 1e30
            shifted[row, column] = u if abs(x) < np.inf else np.nan


@kernel
def _finish(shifted: Array, logs: Array, centre: Array, gain: Array, weight: Array) -> None:
    """Replace `shifted` by the scaled values, given the logarithms of its magnitudes."""
    one = np.float32(1)
    for row in range(shifted.shape[0]):
        for column in range(shifted.shape[1]):
            u = shifted[row, column]
            z = (np.copysign(logs[row, column], u) - centre[column]) * gain[column]
            z = z if z < one else one
            z = z if z > -one else -one
            shifted[row, column] = z * weight[column] if u == u else np.float32(0)
