"""The sizes of bright and dark detail, by openings and closings within each object."""

from collections.abc import Iterator

import numpy as np

from napari_cellpheno.features.context import FeatureRequest, FieldContext
from napari_cellpheno.features.measurement import (
    FeatureColumn,
    ObjectMeasurement,
    per_channel,
)
from napari_cellpheno.features.regions.objects import Objects, summarise
from napari_cellpheno.features.regions.pairs import neighbours_of
from napari_cellpheno.features.regions.run_length import Floats, Pixels, Values
from napari_cellpheno.kernel import kernel

_RADII = (1, 2, 4, 8)


def declare(request: FeatureRequest) -> list[FeatureColumn]:
    columns = []
    for kind in ("Bright", "Dark"):
        columns += per_channel("Granulometry", [f"{kind}_{r}" for r in _RADII], request.channels)
    return columns


def measure(objects: Objects, field: FieldContext) -> Iterator[Floats]:
    """The mean brightness that each radius removes beyond the last, in standard deviations."""
    around = neighbours_of(objects.runs)
    for values in (objects.standardised, -objects.standardised):
        remaining = [summarise(objects.bounds, values)[..., 1]]
        eroded = values
        for done, radius in zip((0, *_RADII), _RADII, strict=False):
            eroded = _erode(eroded, around, range(done, radius))
            # Dilating is eroding the negative; the reverse order makes the whole a true opening.
            opened = -_erode(-eroded, around, range(radius)[::-1])
            remaining.append(summarise(objects.bounds, opened)[..., 1])
        yield -np.diff(np.stack(remaining, axis=-1))


MEASUREMENT = ObjectMeasurement(columns=declare, measure=measure)


def _erode(values: Values, around: Pixels, steps: range) -> Values:
    """A grey-scale erosion within each object.

    Crosses and squares by turns add up to an octagon, which stands in for a disc.
    """
    for step in steps:
        source, values = values, values.copy()
        _take_minimum(source, around[: 8 if step % 2 else 4], values)
    return values


@kernel
def _take_minimum(values: Values, around: Pixels, out: Values) -> None:
    for channel in range(len(values)):
        source, least = values[channel], out[channel]
        for side in range(len(around)):
            for pixel in range(len(source)):
                least[pixel] = min(least[pixel], source[around[side, pixel]])
