"""The bays between an outline and its convex hull, which tell two lobes from three or from none."""

import math
from collections.abc import Iterator

import numpy as np

from napari_cellpheno.features.context import FeatureRequest, FieldContext
from napari_cellpheno.features.measurement import (
    FeatureColumn,
    ObjectMeasurement,
    in_order,
    without_channel,
)
from napari_cellpheno.features.regions.objects import Objects
from napari_cellpheno.features.regions.run_length import Floats, Indices, Pixels
from napari_cellpheno.kernel import kernel

_DEEPEST = 4
# Wider than a diagonal step, so that no strip looks through a gap in the outline.
_STRIP = 1.5
# Shallower bays are the pixel grid's doing.
_LEAST_DEPTH = 1.2
_BAYS = [f"BayDepth{rank}" for rank in range(1, _DEEPEST + 1)]
_FEATURES = (*_BAYS, "BayCount", "Thickness", "MeanThickness")


def declare(request: FeatureRequest) -> list[FeatureColumn]:
    return without_channel("Convexity", _FEATURES)


def measure(objects: Objects, field: FieldContext) -> Iterator[Floats]:
    """The deepest bays, their number and the object's thickness."""
    hulls, border = objects.hulls, objects.border
    depth = np.zeros(len(hulls.corners))
    strips = np.empty(2 * int(hulls.max_feret.max(initial=0)) + 3)
    outline = np.stack([border.y, border.x], dtype=float)
    along = np.empty(len(border.y), np.uint32)
    _bay_depths(hulls.bounds, hulls.corners, border.bounds, outline, along, strips, depth)

    first = hulls.bounds[:-1]
    owner = np.repeat(np.arange(objects.count), np.diff(hulls.bounds))
    depth = depth[np.lexsort((-depth, owner))]
    radius = np.sqrt(objects.area / np.pi)
    columns = {}
    for rank, name in enumerate(_BAYS):
        exists = first + rank < hulls.bounds[1:]
        columns[name] = exists * depth[first + rank * exists] / radius
    columns["BayCount"] = np.add.reduceat(depth > _LEAST_DEPTH, first, dtype=int)
    mean, greatest = objects.depth_summary
    columns |= {"Thickness": greatest / radius, "MeanThickness": mean / radius}
    yield in_order(columns, _FEATURES)


MEASUREMENT = ObjectMeasurement(columns=declare, measure=measure)


@kernel
def _bay_depths(
    corner_bounds: Indices,
    corners: Floats,
    bounds: Indices,
    outline: Floats,
    along: Pixels,
    strips: Floats,
    out: Floats,
) -> None:
    """For each side of the hull: how far one sees inwards, along strips at right angles to it."""
    for k in range(len(bounds) - 1):
        ys, xs = outline[0, bounds[k] : bounds[k + 1]], outline[1, bounds[k] : bounds[k + 1]]
        previous = corner_bounds[k + 1] - 1
        for corner in range(corner_bounds[k], corner_bounds[k + 1]):
            dy = corners[corner, 0] - corners[previous, 0]
            dx = corners[corner, 1] - corners[previous, 1]
            middle_y, middle_x = corners[corner, 0] - dy / 2, corners[corner, 1] - dx / 2
            previous, length = corner, math.sqrt(dy * dy + dx * dx)
            if length < 2 * _STRIP:
                continue
            # Strips are counted from the middle, so that a mirror image has the same ones.
            reach, per_strip = int(length / (2 * _STRIP) - 0.5), 1 / (length * _STRIP)
            for strip in range(2 * reach + 1):
                strips[strip] = np.inf
            for i in range(len(ys)):
                y, x = ys[i] - middle_y, xs[i] - middle_x
                along[i] = np.int32(np.rint((y * dy + x * dx) * per_strip) + reach)
            for i in range(len(ys)):  # apart from the loop above, which vectorises
                if along[i] <= 2 * reach:  # those before the first strip have wrapped round
                    inwards = abs((ys[i] - middle_y) * dx - (xs[i] - middle_x) * dy)
                    strips[along[i]] = min(strips[along[i]], inwards)
            for strip in range(2 * reach + 1):
                if strips[strip] < np.inf:
                    out[corner] = max(out[corner], strips[strip] / length)
