"""Raw features -> finite, comparable values, whatever their units, skew, gaps and outliers."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from napari_cellpheno.classifiers.arrays import Array
from napari_cellpheno.kernel import kernel

LIMIT = 6.0  # standard deviations; part of the model format
_SAMPLE = 4000  # rows that are enough to learn a column's distribution
_BLOCK = 2**16  # values transformed at a time, so that every pass runs in cache
_QUANTILES = np.array([0, 0.05, 0.5, 0.95, 1])
_NORMAL_SPAN = 3.29  # standard deviations between the 5 % and 95 % points


@dataclass(frozen=True)
class Scaling:
    """Per column: u = (x − origin) × rate, then (sign(u) log(1 + |u|) − centre) × gain.

    The result is clipped to ±`LIMIT`, is 0 where x is not finite, and is divided by the root of
    the number of columns in use. Rows are then about 1 long, so that one range of C and γ suits
    any number of features. A constant or empty column has a gain of 0.
    """

    origin: Array
    rate: Array
    centre: Array
    gain: Array

    @classmethod
    def learn(cls, X: Array, *, unskew: bool = True) -> Self:
        """With `unskew`, long tails are drawn in; without, the curve is all but straight."""
        sample = X[:: -(-len(X) // _SAMPLE)]
        least, low, median, high, most = _finite_quantiles(sample)
        rarely_varies = high == low
        low, high = np.where(rarely_varies, least, low), np.where(rarely_varies, most, high)
        rounding = 4 * np.finfo(np.float32 if X.dtype == np.float32 else float).eps * abs(median)
        varies = high - low > np.maximum(rounding, 1e-300)
        span = np.where(varies, high - low, 1.0)

        origin, rate = median, 0.02 / span
        if unskew:
            origin, rate = _straightening(low, median, span, len(sample))
        ends = (np.stack([low, median, high]) - origin) * rate
        bottom, middle, top = np.sign(ends) * np.log1p(abs(ends))
        gain = varies * _NORMAL_SPAN / np.where(varies, top - bottom, 1.0)
        return cls(origin, rate, middle, gain)._standardised(sample)

    def _standardised(self, sample: Array) -> Self:
        """Mean 0 and variance 1, measured after clipping so that outliers have no say."""
        rough = self.apply(sample)
        mean = rough.mean(axis=0) / self.shrinkage
        square = np.einsum("ij,ij->j", rough, rough) / len(rough) / self.shrinkage**2
        deviation = np.sqrt(np.maximum(square - mean**2, 0.25))
        shift = mean / np.where(self.gain > 0, self.gain, 1.0)
        return replace(self, centre=self.centre + shift, gain=self.gain / deviation)

    @property
    def shrinkage(self) -> float:
        """One over the root of the number of columns in use."""
        return 1 / math.sqrt(np.count_nonzero(self.gain) or 1)

    def apply(self, X: Array) -> Array:
        """Scaled float32 rows."""
        scaled = np.empty(X.shape, np.float32)
        centre = self.centre.astype(np.float32)
        gain = (self.gain * self.shrinkage).astype(np.float32)
        step = max(_BLOCK // X.shape[1], 16)
        for start in range(0, len(X), step):
            block = scaled[start : start + step]
            logs = np.empty_like(block)
            _shift(
                np.ascontiguousarray(X[start : start + step]), self.origin, self.rate, block, logs
            )
            np.log(logs, out=logs)  # numpy's logarithm is vectorised and numba's is not
            _standardise(block, logs, centre, gain, np.float32(LIMIT * self.shrinkage))
        return scaled


def _finite_quantiles(X: Array) -> Array:
    """`_QUANTILES` of each column's finite values; 0 for a column that has none."""
    columns = np.array(X.T, order="C")
    finite = np.isfinite(columns)
    counts = np.count_nonzero(finite, axis=1)
    columns[~finite] = np.inf
    columns.sort(axis=1)
    ranks = np.rint(_QUANTILES[:, None] * np.maximum(counts - 1, 0)).astype(np.intp)
    values = columns[np.arange(len(columns)), ranks].astype(np.float64)
    return np.where(counts > 0, values.clip(-1e300, 1e300), 0.0)


def _straightening(low: Array, median: Array, span: Array, rows: int) -> tuple[Array, Array]:
    """Origin and rate of a logarithm that evens out the two tails.

    With tails in the ratio r, log(1 + (r − 1) d / short tail), where d is the distance from the
    short tail's end, makes them equally long. Few rows give a noisy r, so it is trusted less.
    """
    below = ((median - low) / span).clip(0.02, 0.98)
    short = np.minimum(below, 1 - below)
    ratio = ((1 - short) / short) ** (0.75 * rows / (rows + 30))
    origin = np.where(below <= 0.5, low, low + span)
    return origin, np.maximum((ratio - 1) / short, 0.02) / span


@kernel
def _shift(X: Array, origin: Array, rate: Array, shifted: Array, magnitude: Array) -> None:
    for row in range(X.shape[0]):
        for column in range(X.shape[1]):
            x = X[row, column]
            u = (x - origin[column]) * rate[column]
            magnitude[row, column] = 1 + abs(u) if abs(u) < 1e30 else 1e30
            shifted[row, column] = u if abs(x) < np.inf else np.nan


@kernel
def _standardise(
    shifted: Array, logs: Array, centre: Array, gain: Array, limit: np.float32
) -> None:
    for row in range(shifted.shape[0]):
        for column in range(shifted.shape[1]):
            u = shifted[row, column]
            z = (np.copysign(logs[row, column], u) - centre[column]) * gain[column]
            z = z if z < limit else limit
            z = z if z > -limit else -limit
            shifted[row, column] = z if u == u else np.float32(0)
