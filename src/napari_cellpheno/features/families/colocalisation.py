"""Manders' coefficients: how much of one channel's signal lies where another has signal."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np

from napari_cellpheno.features.context import FeatureRequest, FieldContext
from napari_cellpheno.features.measurement import FeatureColumn, ObjectMeasurement
from napari_cellpheno.features.regions.objects import Objects
from napari_cellpheno.features.regions.run_length import Floats

_ROUNDS = 12


def declare(request: FeatureRequest) -> list[FeatureColumn]:
    return [
        FeatureColumn(f"Colocalisation_Manders_{a}_{b}", (a, b))
        for a, b in permutations(request.channels, 2)
    ]


def measure(objects: Objects, field: FieldContext) -> Iterator[Floats]:
    """The (objects, ordered pairs of channels) coefficients."""
    starts = objects.bounds[:-1]
    signals = [_signal(objects, channel) for channel in range(objects.channels)]
    totals = [np.add.reduceat(signal, starts) for signal in signals]
    pairs = list(permutations(range(objects.channels), 2))
    out = np.empty((objects.count, len(pairs)))
    for column, (a, b) in enumerate(pairs):
        out[:, column] = np.add.reduceat(signals[a] * (signals[b] > 0), starts) / totals[a]
    yield out


MEASUREMENT = ObjectMeasurement(columns=declare, measure=measure)


def _signal(objects: Objects, channel: int) -> Floats:
    """Each pixel's height above its object's background, and 0 if it is part of that.

    The threshold lies midway between the means of the two sides (Ridler and Calvard 1978).
    """
    values, starts = objects.values[channel].astype(float), objects.bounds[:-1]
    total, mean, _, _, highest = objects.summary[:, channel].T
    threshold = (mean + highest) / 2  # from above, or it could settle within the noise
    for _ in range(_ROUNDS):
        above = values > threshold.repeat(objects.area)
        count, light = (
            np.add.reduceat(above, starts, dtype=int),
            np.add.reduceat(values * above, starts),
        )
        background = (total - light) / (objects.area - count)
        threshold, before = (
            np.where(count > 0, (background + light / count) / 2, highest),
            threshold,
        )
        if np.array_equal(threshold, before):
            break
    return np.where(above, values - background.repeat(objects.area), 0)
