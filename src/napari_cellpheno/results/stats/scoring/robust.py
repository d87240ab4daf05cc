"""Estimates of spread that a minority of hits does not widen."""

import numpy as np
from scipy.stats import truncnorm

from napari_cellpheno.results.stats.intervals import Floats

MAD_TO_SD = 1.4826
MAD_EFFICIENCY = 0.37
TRIMMED_EFFICIENCY = 0.55

_TRIM = 2.5
_TRIMMED_VARIANCE = float(truncnorm.var(-_TRIM, _TRIM))


def mad(gaps: Floats) -> float:
    """The standard deviation of gaps about zero, from their median size."""
    return MAD_TO_SD * float(np.median(np.abs(gaps)))


def trimmed_variance(z: Floats) -> float:
    """The variance of scores that are near standard normal, from those within 2.5 of zero."""
    inside = z[np.abs(z) < _TRIM]
    return float(inside @ inside / len(inside) / _TRIMMED_VARIANCE) if len(inside) else mad(z) ** 2


def robust_variance(gaps: Floats) -> float:
    """The variance of gaps about zero, trimmed until it settles."""
    variance = mad(gaps) ** 2
    for _ in range(5 if variance else 0):
        variance *= trimmed_variance(gaps / np.sqrt(variance))
    return variance
