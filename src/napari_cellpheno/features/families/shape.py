"""CellProfiler's AreaShape features, most of which are scikit-image's region properties."""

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
from napari_cellpheno.features.regions.run_length import Floats, Runs
from napari_cellpheno.features.regions.sorting import sort_within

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
    length, run_count = np.diff(runs.start), np.diff(runs.first)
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
    depth, begin = sort_within(objects.bounds, objects.depth)
    middle = depth[begin + (objects.area - 1) // 2] + depth[begin + objects.area // 2]
    mean, greatest = objects.depth_summary
    return {"MaximumRadius": greatest, "MeanRadius": mean, "MedianRadius": middle / 2}
