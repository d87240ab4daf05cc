"""CellProfiler's Zernike magnitudes of shape and of intensity, on the smallest enclosing circle.

A Zernike polynomial is a sum of terms x^p y^q. Moments of those separate by row, which costs one
multiplication per power of x at each pixel, and one constant matrix converts them.
"""

from collections.abc import Iterator
from functools import cache
from math import comb

import numpy as np
from scipy.sparse import csr_array

from napari_cellpheno.features.context import FeatureRequest, FieldContext
from napari_cellpheno.features.measurement import (
    FeatureColumn,
    ObjectMeasurement,
    without_channel,
)
from napari_cellpheno.features.regions.objects import Objects
from napari_cellpheno.features.regions.run_length import Floats, Indices, Runs, Values
from napari_cellpheno.kernel import summing_kernel


def declare(request: FeatureRequest) -> list[FeatureColumn]:
    names = [f"{n}_{m}" for n, m in orders(request.parameters.zernike_degree)]
    of_intensity = [
        FeatureColumn(f"RadialDistribution_ZernikeMagnitude_{channel}_{name}", (channel,))
        for channel in request.channels
        for name in names
    ]
    return without_channel("AreaShape_Zernike", names) + of_intensity


def measure(objects: Objects, field: FieldContext) -> Iterator[Floats]:
    """The magnitudes of the mask's moments, then those of each channel's."""
    hulls = objects.hulls
    degree = field.request.parameters.zernike_degree
    circles = np.stack([hulls.circle_y, hulls.circle_x, hulls.radius], axis=1)
    radius = np.where(hulls.radius > 0, hulls.radius, np.nan)[:, None, None]
    mask = np.ones((1, objects.bounds[-1]), np.float32)
    yield magnitudes(objects.runs, mask, circles, degree) / (np.pi * radius**2)
    magnitude = magnitudes(objects.runs, objects.values, circles, degree)
    magnitude[hulls.radius == 0] = np.nan
    yield magnitude * (objects.unit / objects.area[:, None])[..., None]


MEASUREMENT = ObjectMeasurement(columns=declare, measure=measure)


def magnitudes(runs: Runs, weights: Values, circles: Floats, degree: int) -> Floats:
    """(objects, weights, orders): the size of each moment on the circles (y, x, radius)."""
    moments = np.zeros((len(circles), len(weights), degree + 1, degree + 1))
    scratch = np.empty((2, 10 * (degree // 10 + 1), np.diff(runs.first).max(initial=0)))
    _geometric_moments(
        runs.first, runs.row, runs.column, runs.start, circles, weights, scratch, moments
    )
    flat = moments.reshape(-1, (degree + 1) ** 2)
    parts = (_conversion(degree) @ flat.T) ** 2
    magnitude: Floats = np.sqrt(parts[::2] + parts[1::2]).T
    return magnitude.reshape(len(circles), len(weights), len(orders(degree)))


def orders(degree: int) -> list[tuple[int, int]]:
    """The (n, m) of each moment up to this degree."""
    return [(n, m) for n in range(degree + 1) for m in range(n % 2, n + 1, 2)]


@cache
def _conversion(degree: int) -> csr_array:
    """Each polynomial's coefficient of y^q x^p, in a row for its real and its imaginary part.

    Unlike a dense product, a sparse one starts no threads and treats every object alike.
    """
    matrix = np.zeros((degree + 1, degree + 1, len(orders(degree))), complex)
    for index, (n, m) in enumerate(orders(degree)):
        half = (n - m) // 2
        for k in range(half + 1):
            # The term is radial * (x² + y²)^(half - k) * (x + iy)^m.
            radial = (-1) ** k * comb(n - k, k) * comb(n - 2 * k, half - k)
            for a in range(half - k + 1):
                for b in range(m + 1):
                    q = 2 * a + b
                    matrix[q, n - 2 * k - q, index] += (
                        radial * comb(half - k, a) * comb(m, b) * 1j**b
                    )
    return csr_array(matrix.reshape((degree + 1) ** 2, -1).view(float).T)


@summing_kernel
def _geometric_moments(
    first: Indices,
    row: Indices,
    column: Indices,
    start: Indices,
    circles: Floats,
    weights: Values,
    scratch: Floats,
    out: Floats,
) -> None:
    """Put Σ w y^q x^p in `out[object, weight, q, p]`: along each run first, then over the runs."""
    sums, heights, powers = scratch[0], scratch[1], out.shape[2]
    for k in range(len(out)):
        scale, count = 1 / circles[k, 2], first[k + 1] - first[k]
        for n in range(count):
            power, y = 1.0, (row[first[k] + n] - circles[k, 0]) * scale
            for q in range(powers):
                heights[q, n] = power
                power *= y
        for weight in range(len(weights)):
            for lowest in range(0, powers, 10):
                for n in range(count):
                    run = first[k] + n
                    line = weights[weight, start[run] : start[run + 1]]
                    left = (column[run] - circles[k, 1]) * scale
                    for p, total in enumerate(_ten_powers(line, left, scale, lowest > 0)):
                        sums[lowest + p, n] = total
            for q in range(powers):
                for p in range(powers - q):
                    total = 0.0
                    for n in range(count):
                        total += heights[q, n] * sums[p, n]
                    out[k, weight, q, p] = total


@summing_kernel
def _ten_powers(line: Values, left: float, scale: float, from_tenth: bool) -> tuple[float, ...]:
    """Σ w x^p along a run, for p from 0 to 9 or from 10 to 19. Ten sums fit in registers."""
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = s8 = s9 = 0.0
    for i in range(len(line)):
        x = left + np.int32(i) * scale
        x2 = x * x
        x3, x4 = x2 * x, x2 * x2
        low = line[i] * (x4 * x4 * x2 if from_tenth else 1.0)
        high = low * x4 * x
        s0 += low
        s1 += low * x
        s2 += low * x2
        s3 += low * x3
        s4 += low * x4
        s5 += high
        s6 += high * x
        s7 += high * x2
        s8 += high * x3
        s9 += high * x4
    return s0, s1, s2, s3, s4, s5, s6, s7, s8, s9
