"""The radial distribution of brightness, from an object's rim to its core."""

from collections.abc import Iterator

import numpy as np

from napari_cellpheno.features.context import FeatureRequest, FieldContext
from napari_cellpheno.features.measurement import (
    FeatureColumn,
    ObjectMeasurement,
    per_channel,
)
from napari_cellpheno.features.regions.objects import Objects
from napari_cellpheno.features.regions.run_length import Floats, Indices, Values
from napari_cellpheno.kernel import summing_kernel

_RINGS = 4


def declare(request: FeatureRequest) -> list[FeatureColumn]:
    names = [f"Ring{ring}" for ring in range(1, _RINGS + 1)]
    return per_channel("Radial", names, request.channels)


def measure(objects: Objects, field: FieldContext) -> Iterator[Floats]:
    """The mean of each ring, in standard deviations from the object's. Ring 1 is the outermost."""
    sums, weights = objects.zeros(_RINGS), np.zeros((objects.count, _RINGS))
    _, deepest = objects.depth_summary
    shares = np.empty(objects.area.max(initial=0), np.float32)
    _sum_rings(objects.bounds, objects.depth, deepest, objects.standardised, shares, sums, weights)
    yield sums / weights[:, None]


MEASUREMENT = ObjectMeasurement(columns=declare, measure=measure)


@summing_kernel
def _sum_rings(
    bounds: Indices,
    depth: Values,
    deepest: Floats,
    values: Values,
    shares: Values,
    sums: Floats,
    weights: Floats,
) -> None:
    """Fill `sums` and `weights` for each ring.

    A pixel is shared between the two nearest rings, so that they vary smoothly with size.
    """
    zero, one = np.float32(0), np.float32(1)
    for k in range(len(sums)):
        gain = np.float32((_RINGS - 1) / (deepest[k] - 1.0) if deepest[k] > 1 else 0.0)
        depths = depth[bounds[k] : bounds[k + 1]]
        for ring in range(_RINGS):
            weight = 0.0
            for i in range(len(depths)):
                shares[i] = max(one - abs((depths[i] - one) * gain - np.float32(ring)), zero)
                weight += shares[i]
            weights[k, ring] = weight
            for channel in range(len(values)):
                pixels, total = values[channel, bounds[k] : bounds[k + 1]], np.float32(0)
                for i in range(len(pixels)):
                    total += shares[i] * pixels[i]
                sums[k, channel, ring] = total
