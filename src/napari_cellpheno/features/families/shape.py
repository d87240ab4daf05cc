"""CellProfiler's AreaShape features, most of which are scikit-image's region properties."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.features.context import FeatureRequest, FieldContext
from napari_cellpheno.features.measurement import (
    FeatureColumn,
    ObjectMeasurement,
    in_order,
    without_channel,
)
from napari_cellpheno.features.regions.objects import Objects
from napari_cellpheno.features.regions.run_length import Floats, Indices, Pixels, Runs, Values
from napari_cellpheno.kernel import kernel

_FEATURES = (
    "Area",
    "Perimeter",
    "FormFactor",
    "Compactness",
    "EquivalentDiameter",
    "ConvexArea",
    "Solidity",
    "Extent",
    "EulerNumber",
    "MinFeretDiameter",
    "MaxFeretDiameter",
    "MaximumRadius",
    "MeanRadius",
    "MedianRadius",
    "MajorAxisLength",
    "MinorAxisLength",
    "Eccentricity",
    "Orientation",
    "Center_X",
    "Center_Y",
    "BoundingBoxArea",
    "BoundingBoxMinimum_X",
    "BoundingBoxMinimum_Y",
    "BoundingBoxMaximum_X",
    "BoundingBoxMaximum_Y",
)


def declare(request: FeatureRequest) -> list[FeatureColumn]:
    return without_channel("AreaShape", _FEATURES)


def measure(objects: Objects, field: FieldContext) -> Iterator[Floats]:
    """Size, shape and position, in pixels."""
    area, hulls = objects.area, objects.hulls
    perimeter = np.add.reduceat(objects.border.length, objects.border.bounds[:-1])
    box = _bounding_box(objects.runs)
    circularity = np.where(perimeter > 0, 4 * np.pi * area / perimeter**2, np.nan)
    columns = {
        "Area": area,
        "Perimeter": perimeter,
        "FormFactor": circularity,
        "Compactness": 1 / circularity,
        "EquivalentDiameter": np.sqrt(4 * area / np.pi),
        "ConvexArea": hulls.area,
        "Solidity": area / hulls.area,
        "Extent": area / box["BoundingBoxArea"],
        "EulerNumber": objects.border.euler,
        "MinFeretDiameter": hulls.min_feret,
        "MaxFeretDiameter": hulls.max_feret,
        **_radii(objects),
        **_ellipse(objects),
        **box,
    }
    yield in_order(columns, _FEATURES)


MEASUREMENT = ObjectMeasurement(columns=declare, measure=measure, ndims=(2,))


def _bounding_box(runs: Runs) -> dict[str, NDArray[np.int64]]:
    (top, left), (bottom, right) = (corner.T for corner in runs.boxes())
    return {
        "BoundingBoxArea": (bottom - top) * (right - left),
        "BoundingBoxMinimum_X": left,
        "BoundingBoxMinimum_Y": top,
        "BoundingBoxMaximum_X": right,
        "BoundingBoxMaximum_Y": bottom,
    }


def _ellipse(objects: Objects) -> dict[str, Floats]:
    """The ellipse with the object's centre and second moments, which are summed run by run."""
    runs = objects.runs
    length, run_count = runs.length, np.diff(runs.first)
    y, x = runs.middles()
    centre_y, centre_x = runs.mean(y), runs.mean(x)
    y, x = y - np.repeat(centre_y, run_count), x - np.repeat(centre_x, run_count)
    yy, xx, xy = runs.mean(y * y), runs.mean(x * x + (length**2 - 1) / 12), runs.mean(x * y)
    gap = np.hypot(yy - xx, 2 * xy)
    major, minor = (yy + xx + gap) / 2, np.maximum(yy + xx - gap, 0) / 2
    angle = np.degrees(np.arctan2(2 * xy, yy - xx)) / 2
    return {
        "MajorAxisLength": 4 * np.sqrt(major),
        "MinorAxisLength": 4 * np.sqrt(minor),
        "Eccentricity": np.sqrt(gap / major),
        "Orientation": np.where(gap > 1e-12 * major, angle, np.nan),
        "Center_X": centre_x,
        "Center_Y": centre_y,
    }


def _radii(objects: Objects) -> dict[str, Floats]:
    """The greatest, mean and median distance from a pixel to the outside."""
    mean, greatest = objects.depth_summary
    median = np.empty(objects.count)
    counts = np.empty(int(greatest.max(initial=0) + 1) ** 2 + 1, np.uint32)
    _median_depths(objects.bounds, objects.depth, greatest, counts, median)
    return {"MaximumRadius": greatest, "MeanRadius": mean, "MedianRadius": median}


@kernel
def _median_depths(
    bounds: Indices, depth: Values, greatest: Floats, counts: Pixels, out: Floats
) -> None:
    """Fill `out` from a histogram of the squared depths, which are whole numbers."""
    for k in range(len(out)):
        depths = depth[bounds[k] : bounds[k + 1]]
        for square in range(int(greatest[k] ** 2 + 0.5) + 1):
            counts[square] = 0
        for i in range(len(depths)):
            counts[np.uint32(np.float64(depths[i]) ** 2 + 0.5)] += 1
        square, seen, out[k] = 0, 0, 0
        for rank in ((len(depths) - 1) // 2, len(depths) // 2):
            while seen <= rank:
                square += 1
                seen += counts[square]
            out[k] += np.float32(math.sqrt(square)) / 2
