"""Telling nuclei from noise, specks and patches of glow."""

from typing import cast

import numpy as np

from napari_cellpheno.segmentation.filters2d import Mask, weighted_quantile
from napari_cellpheno.segmentation.nuclei.fragments import (
    AREA,
    EDGE,
    LEVEL,
    MIN_PIXELS,
    RIM,
    SIGNAL,
    UPHILL,
    SumTable,
    ellipse_residual,
    relative_size,
)

SMALLEST = 0.03  # area, in squared diameters


def is_nucleus(
    table: SumTable, noise: float, least: float, diameter: float, sensitivity: float
) -> Mask:
    """Which candidates are nuclei, given the slope of noise and the least credible brightness."""
    area, rim = table[:, AREA], np.maximum(table[:, RIM], 1)
    edge, brightness = table[:, EDGE] / rim, table[:, SIGNAL] / area
    enclosed = table[:, RIM] == 0  # by other nuclei on all sides: there is no edge to judge
    large = area > max(MIN_PIXELS, SMALLEST * diameter**2)
    real = (
        large
        & (edge * sensitivity > (1.8 + 5.5 / area**0.25) * noise)  # small ones are luckier
        & (brightness * sensitivity > least)
    )
    if not real.any():
        return real
    real[real] = _odds(table[real], noise, diameter) > -2 * np.log(sensitivity)
    return cast(Mask, real | (enclosed & large & real.any()))


def _odds(table: SumTable, noise: float, diameter: float) -> SumTable:
    """Log odds that a candidate is a nucleus.

    A bright one may have any shape, as mitotic and dying nuclei do. A dim one has to look right.
    """
    edge = table[:, EDGE] / table[:, RIM]
    # The three heaviest have no extra weight in what is usual, as they may be debris.
    weights = np.minimum(table[:, EDGE], 2 * np.sort(table[:, EDGE])[-4:][0])
    strength = np.minimum(np.log(edge / weighted_quantile(edge, weights, 0.5)), 0)
    size = np.minimum(relative_size(table, diameter), 0)
    looks_right = (
        1.9 * np.maximum(strength, -1.6)
        + 2.0 * size
        + 1.3 * np.log(np.minimum(edge / noise, 20))
        + 3.9 * np.minimum(table[:, SIGNAL] / table[:, LEVEL], 2)
        - 11.5 * np.sqrt(ellipse_residual(table) + 0.002)
        - 5.5 * np.sqrt(table[:, UPHILL] / table[:, RIM])
        - 2.0
    )
    bright = np.where(edge > 6 * noise, 3.1 + 3 * strength + 1.2 * size, -np.inf)
    return cast(SumTable, np.maximum(looks_right, bright))
