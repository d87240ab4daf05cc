"""How brightness is shared between an object's rim and its core."""

from collections.abc import Iterator

import numpy as np

from napari_cellpheno.features.regions.objects import Block, Objects
from napari_cellpheno.features.regions.run_length import Floats, Indices, Values
from napari_cellpheno.features.settings import FeatureSettings
from napari_cellpheno.kernel import summing_kernel

_RINGS = 4


def measure(objects: Objects, settings: FeatureSettings) -> Iterator[Block]:
    """The mean of each ring, in standard deviations from the object's. Ring 1 is the outermost."""
    sums, weights = objects.blank(_RINGS), np.zeros((objects.count, _RINGS))
    _, deepest = objects.depth_summary
    _sum_rings(objects.bounds, objects.depth, deepest, objects.standardised, sums, weights)
    names = [f"Radial_Ring{ring + 1}_{{}}" for ring in range(_RINGS)]
    yield Block.per_channel(names, sums / weights[:, None])


@summing_kernel
def _sum_rings(
    bounds: Indices, depth: Values, deepest: Floats, values: Values, sums: Floats, weights: Floats
) -> None:
    """A pixel is shared between the two nearest rings, so that they vary smoothly with size."""
    for k in range(len(sums)):
        gain = (_RINGS - 1) / (deepest[k] - 1.0) if deepest[k] > 1 else 0.0
        for channel in range(len(values)):
            for ring in range(_RINGS):
                total = weight = 0.0
                for pixel in range(np.uint64(bounds[k]), np.uint64(bounds[k + 1])):
                    share = max(1 - abs((depth[pixel] - 1.0) * gain - ring), 0.0)
                    weight += share
                    total += share * values[channel, pixel]
                sums[k, channel, ring], weights[k, ring] = total, weight
