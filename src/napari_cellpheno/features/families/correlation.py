"""Pearson's correlation between each pair of channels, within each object."""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from napari_cellpheno.features.context import FeatureRequest, FieldContext
from napari_cellpheno.features.measurement import (
    FeatureColumn,
    ObjectMeasurement,
)
from napari_cellpheno.features.regions.objects import Objects
from napari_cellpheno.features.regions.run_length import Floats, Indices, Values
from napari_cellpheno.kernel import summing_kernel


def declare(request: FeatureRequest) -> list[FeatureColumn]:
    return [
        FeatureColumn(f"Correlation_Correlation_{a}_{b}", (a, b))
        for a, b in combinations(request.channels, 2)
    ]


def measure(objects: Objects, field: FieldContext) -> Iterator[Floats]:
    """The (objects, pairs of channels) correlation coefficients."""
    pairs = list(combinations(range(objects.channels), 2))
    out = np.empty((len(pairs), objects.count))
    for (a, b), row in zip(pairs, out, strict=True):
        _pearson(objects.bounds, objects.values[a], objects.values[b], row)
    yield out.T


MEASUREMENT = ObjectMeasurement(columns=declare, measure=measure)


@summing_kernel
def _pearson(bounds: Indices, first: Values, second: Values, out: Floats) -> None:
    for k in range(len(out)):
        xs, ys = first[bounds[k] : bounds[k + 1]], second[bounds[k] : bounds[k + 1]]
        x_sum = y_sum = xx = yy = xy = 0.0
        for i in range(len(xs)):
            x, y = np.float64(xs[i]) - xs[0], np.float64(ys[i]) - ys[0]
            x_sum += x
            y_sum += y
            xx += x * x
            yy += y * y
            xy += x * y
        n = len(xs)
        out[k] = (n * xy - x_sum * y_sum) / math.sqrt((n * xx - x_sum**2) * (n * yy - y_sum**2))
