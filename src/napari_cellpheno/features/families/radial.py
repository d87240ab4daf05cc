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
    _, deepest = objects.depth_summary
    sums, weights = objects.zeros(_RINGS), np.zeros((objects.count, 1, _RINGS))
    _sum_rings(objects.bounds, objects.depth, deepest, objects.standardised, sums)
    _sum_rings(objects.bounds, objects.depth, deepest, np.ones_like(objects.depth[None]), weights)
    yield sums / weights


MEASUREMENT = ObjectMeasurement(columns=declare, measure=measure)


@summing_kernel
def _sum_rings(
    bounds: Indices, depth: Values, deepest: Floats, values: Values, out: Floats
) -> None:
    """Fill `out` with the sum over each of the four rings.

    A pixel is shared between the two nearest rings, so that they vary smoothly with size.
    """
    zero, one = np.float32(0), np.float32(1)

    def share(place: np.float32, ring: int) -> np.float32:
        return max(one - abs(place - np.float32(ring)), zero)

    for k in range(len(out)):
        gain = np.float32((_RINGS - 1) / (deepest[k] - 1.0) if deepest[k] > 1 else 0.0)
        depths = depth[bounds[k] : bounds[k + 1]]
        for channel in range(len(values)):
            pixels = values[channel, bounds[k] : bounds[k + 1]]
            rim = outer = inner = core = zero
            for i in range(len(pixels)):
                place = (depths[i] - one) * gain
                rim += share(place, 0) * pixels[i]
                outer += share(place, 1) * pixels[i]
                inner += share(place, 2) * pixels[i]
                core += share(place, 3) * pixels[i]
            for ring, total in enumerate((rim, outer, inner, core)):
                out[k, channel, ring] = total
