"""Haralick's 13 texture features (1973), averaged over four directions, or 13 in a stack.

Unlike CellProfiler's Texture, every pixel of the object counts however dim it is, grey levels span
the object's own range, and DifferenceVariance is the variance of the differences.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.features.context import FeatureRequest, FieldContext
from napari_cellpheno.features.measurement import (
    FeatureColumn,
    ObjectMeasurement,
    per_channel,
)
from napari_cellpheno.features.regions.objects import Objects
from napari_cellpheno.features.regions.pairs import DIRECTIONS_2D, DIRECTIONS_3D, pairs_of
from napari_cellpheno.features.regions.run_length import Floats, Indices, Pixels, Runs, Values
from napari_cellpheno.kernel import kernel, summing_kernel

FEATURES = (
    "AngularSecondMoment",
    "Contrast",
    "Correlation",
    "Variance",
    "InverseDifferenceMoment",
    "SumAverage",
    "SumVariance",
    "SumEntropy",
    "Entropy",
    "DifferenceVariance",
    "DifferenceEntropy",
    "InfoMeas1",
    "InfoMeas2",
)

Levels = NDArray[np.uint8]

_COUNTS = np.arange(1 << 12, dtype=float)
_N_LOG_N = _COUNTS * np.log2(np.maximum(_COUNTS, 1))


def declare(request: FeatureRequest) -> list[FeatureColumn]:
    columns = []
    for distance in _distances(request):
        names = [f"{name}_{distance}" for name in FEATURES]
        columns += per_channel("Haralick", names, request.channels)
    return columns


def measure(objects: Objects, field: FieldContext) -> Iterator[Floats]:
    """For each distance, the (objects, channels, 13) texture features."""
    levels = field.request.parameters.haralick_levels
    grey = np.empty(objects.values.shape, np.uint8)
    _quantise(objects.bounds, objects.values, objects.summary, levels, grey)
    for distance in _distances(field.request):
        yield averaged(directional(objects.runs, grey, levels, _steps(objects.spacing, distance)))


MEASUREMENT = ObjectMeasurement(columns=declare, measure=measure)


def _distances(request: FeatureRequest) -> list[int]:
    return sorted(set(request.parameters.haralick_distances))


def _steps(spacing: Floats, distance: int) -> list[tuple[int, ...]]:
    """For each direction, the step from a pixel to the one that it is compared with.

    In a stack, a step in z is the number of planes that comes nearest to the same length.
    """
    if len(spacing) == 2:
        return [(distance * down, distance * right) for down, right in DIRECTIONS_2D]
    reach = np.maximum(np.rint(distance * spacing[2] / spacing), 1).astype(int)
    return [tuple((reach * step).tolist()) for step in DIRECTIONS_3D]


def directional(runs: Runs, grey: Levels, levels: int, steps: Sequence[tuple[int, ...]]) -> Floats:
    """(directions, objects, channels, 13), given the step in each direction."""
    matrix = np.zeros((2, (levels << 8) + 1), np.uint32)
    histograms = np.zeros((3, 2 * levels), np.uint32)
    results = np.full((len(steps), len(runs.labels), len(grey), len(FEATURES)), np.nan)
    for step, out in zip(steps, results, strict=True):
        _texture(grey, *pairs_of(runs, step), matrix, histograms, _N_LOG_N, out)
    return results


def averaged(directions: Floats) -> Floats:
    """The mean of each feature over the directions in which it is defined."""
    return np.asarray(np.nansum(directions, axis=0) / (~np.isnan(directions)).sum(axis=0))


@kernel
def _quantise(bounds: Indices, values: Values, summary: Floats, levels: int, grey: Levels) -> None:
    """Fill `grey` with each pixel's level within its object's own range."""
    for k in range(len(summary)):
        for channel in range(len(values)):
            pixels = values[channel, bounds[k] : bounds[k + 1]]
            out = grey[channel, bounds[k] : bounds[k + 1]]
            origin, span = summary[k, channel, 3], summary[k, channel, 4] - summary[k, channel, 3]
            gain = levels / span if span > 0 else 0.0
            for i in range(len(pixels)):
                # The nudge keeps a value that is exactly on a step from being rounded below it.
                out[i] = np.int32(min((pixels[i] - origin) * gain + 1e-9, levels - 1.0))


@kernel
def _texture(
    grey: Levels,
    first: Indices,
    here: Pixels,
    there: Pixels,
    length: Pixels,
    matrix: Pixels,
    histograms: Pixels,
    table: Floats,
    out: Floats,
) -> None:
    """Fill `out` with the features of one direction, visiting only occupied cells of the matrix."""
    counts, occupied = matrix[0], matrix[1]
    marginal, sums, differences = histograms[0], histograms[1], histograms[2]
    levels = len(marginal) // 2
    for k in range(len(out)):
        own = slice(first[k], first[k + 1])
        n = 0
        for stretch in length[own]:
            n += stretch
        for channel in range(len(grey) if n else 0):
            pairs = grey[channel], here[own], there[own], length[own]
            if n > levels * levels:
                cells = _count_many(*pairs, levels, counts, occupied)
            else:
                cells = _count_few(*pairs, counts, occupied)
            squares, information = 0.0, 0.0
            for index in range(cells):
                cell = occupied[index]
                i, j, count = np.uint32(cell >> 8), np.uint32(cell & 255), counts[cell]
                counts[cell] = 0
                marginal[i] += count
                marginal[j] += count
                sums[i + j] += count
                differences[j - i] += count
                # The symmetric matrix holds a count twice: in two cells, or doubled in one.
                squares += float(count) * count * (4.0 if i == j else 2.0)
                information += _n_log_n(count, table)
            entropy = math.log2(n) + 1 - (information + differences[0]) / n
            _describe(histograms, float(n), squares, entropy, table, out[k, channel])


@kernel
def _count_few(
    grey: Levels, here: Pixels, there: Pixels, length: Pixels, counts: Pixels, occupied: Pixels
) -> np.uint64:
    """Count pairs in cell `low << 8 | high`. Lists the `occupied` cells, and returns how many."""
    cells = np.uint64(0)
    for s in range(len(length)):
        p, q = np.uint64(here[s]), np.uint64(there[s])
        for i in range(np.uint64(length[s])):
            a, b = np.uint64(grey[p + i]), np.uint64(grey[q + i])
            cell = np.uint32(min(a, b) << np.uint64(8) | max(a, b))
            occupied[cells] = cell
            cells += np.uint64(counts[cell] == 0)
            counts[cell] += 1
    return cells


@kernel
def _count_many(
    grey: Levels,
    here: Pixels,
    there: Pixels,
    length: Pixels,
    levels: int,
    counts: Pixels,
    occupied: Pixels,
) -> np.uint64:
    """`_count_few`, faster where there are more pairs than cells: it goes over those afterwards."""
    for s in range(len(length)):
        p, q = np.uint64(here[s]), np.uint64(there[s])
        for i in range(np.uint64(length[s])):
            counts[np.uint64(grey[p + i]) << np.uint64(8) | np.uint64(grey[q + i])] += 1
    cells = np.uint64(0)
    for low in range(levels):
        for high in range(low, levels):
            cell, mirrored = np.uint32(low << 8 | high), np.uint32(high << 8 | low)
            if low != high:
                counts[cell] += counts[mirrored]
                counts[mirrored] = 0
            occupied[cells] = cell
            cells += np.uint64(counts[cell] != 0)
    return cells


@kernel
def _n_log_n(count: np.uint32, table: Floats) -> float:
    return table[count] if count < len(table) else count * math.log2(float(count))


@summing_kernel
def _moments(histogram: Pixels, total: float, table: Floats) -> tuple[float, float, float]:
    """Mean, variance and entropy of a histogram, which is left empty."""
    first = second = information = 0.0
    for value in range(len(histogram)):
        count = histogram[value]
        histogram[value] = 0
        first += float(value) * count
        second += float(value) * value * count
        information += _n_log_n(count, table)
    variance = (second * total - first * first) / (total * total)
    return first / total, variance, (math.log2(total) - information / total if variance else 0.0)


@kernel
def _describe(
    histograms: Pixels, n: float, squares: float, entropy: float, table: Floats, out: Floats
) -> None:
    """Fill `out` with the 13 features, from the marginal, sum and difference histograms."""
    levels = histograms.shape[1] // 2
    closeness = 0.0
    for difference in range(levels):
        closeness += histograms[2, difference] / (1.0 + difference * difference)
    _, variance, marginal_entropy = _moments(histograms[0, :levels], 2 * n, table)
    out[5], out[6], out[7] = _moments(histograms[1], n, table)
    mean_difference, out[9], out[10] = _moments(histograms[2, :levels], n, table)
    contrast = out[9] + mean_difference * mean_difference
    entropy = entropy if variance else 0.0
    mutual = max(2 * marginal_entropy - entropy, 0.0)
    out[0] = squares / (4 * n * n)
    out[1] = contrast
    out[2] = 1 - contrast / (2 * variance)
    out[3] = variance
    out[4] = closeness / n
    out[8] = entropy
    out[11] = -mutual / marginal_entropy
    out[12] = math.sqrt(1 - math.exp(-2 * mutual))
