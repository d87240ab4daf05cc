"""Size and shape of objects in a stack, in µm, for voxels of any proportions."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from napari_cellpheno.features.context import FeatureRequest, FieldContext
from napari_cellpheno.features.measurement import (
    FeatureColumn,
    ObjectMeasurement,
    in_order,
    without_channel,
)
from napari_cellpheno.features.regions.objects import Objects
from napari_cellpheno.features.regions.pairs import DIRECTIONS_3D, pairs_of
from napari_cellpheno.features.regions.run_length import Floats

_FEATURES = (
    "Volume",
    "SurfaceArea",
    "Sphericity",
    "EquivalentDiameter",
    "MajorAxisLength",
    "MiddleAxisLength",
    "MinorAxisLength",
    "Elongation",
    "Flatness",
    "EllipsoidFill",
    "Height",
    "Extent",
)
_POSITIONS = ("Center", "BoundingBoxMinimum", "BoundingBoxMaximum")


def declare(request: FeatureRequest) -> list[FeatureColumn]:
    positions = [f"{name}_{axis}" for name in _POSITIONS for axis in "XYZ"]
    return without_channel("Shape3D", _FEATURES) + without_channel("AreaShape", positions)


def measure(objects: Objects, field: FieldContext) -> Iterator[Floats]:
    """Size and shape in µm, then position in voxels."""
    runs, spacing = objects.runs, objects.spacing
    volume, surface = objects.area * spacing.prod(), _surface(objects)
    diameter = np.cbrt(6 * volume / np.pi)
    centre, covariance = _moments(objects)
    minor, middle, major = np.sqrt(20 * np.linalg.eigvalsh(covariance)).T
    low, high = runs.boxes()
    columns = {
        "Volume": volume,
        "SurfaceArea": surface,
        "Sphericity": np.pi * diameter**2 / surface,
        "EquivalentDiameter": diameter,
        "MajorAxisLength": major,
        "MiddleAxisLength": middle,
        "MinorAxisLength": minor,
        "Elongation": major / middle,
        "Flatness": middle / minor,
        "EllipsoidFill": diameter**3 / (major * middle * minor),
        "Height": (high - low)[:, 0] * spacing[0],
        "Extent": objects.area / (high - low).prod(axis=1),
    }
    yield in_order(columns, _FEATURES)
    for position in (centre, low, high):
        yield position[:, ::-1].astype(float)  # (z, y, x) -> (x, y, z)


MEASUREMENT = ObjectMeasurement(columns=declare, measure=measure, ndims=(3,))


def _moments(objects: Objects) -> tuple[Floats, Floats]:
    """The centre in voxels, and the covariance in µm² with each voxel taken as a solid box."""
    runs = objects.runs
    length = runs.length
    fraction = length / np.repeat(objects.area, np.diff(runs.first))
    middle = runs.corners().astype(float)
    middle[:, 2] += (length - 1) / 2
    centre = np.add.reduceat(middle * fraction[:, None], runs.first[:-1])
    middle -= np.repeat(centre, np.diff(runs.first), axis=0)
    products = middle[:, :, None] * middle[:, None] + np.eye(3) / 12
    products[:, 2, 2] += (length**2 - 1) / 12
    covariance = np.add.reduceat(products * fraction[:, None, None], runs.first[:-1])
    return centre, covariance * np.outer(objects.spacing, objects.spacing)


def _surface(objects: Objects) -> Floats:
    """The surface area in µm², by Crofton's formula: from the number of lines that cross it."""
    exits = [objects.area - pairs_of(objects.runs, step).counts() for step in DIRECTIONS_3D]
    return np.asarray(np.einsum("d,dk->k", _area_per_exit(tuple(objects.spacing)), exits))


@lru_cache(maxsize=16)
def _area_per_exit(spacing: tuple[float, ...]) -> Floats:
    """The surface area that a line leaving the object stands for, in each direction.

    Each direction stands for the part of the sphere that is nearest to it.
    """
    from scipy.spatial import SphericalVoronoi  # slow to load, and of no use in 2D

    steps = np.array(DIRECTIONS_3D) * spacing
    length = np.linalg.norm(steps, axis=1)
    unit = steps / length[:, None]
    solid_angle = SphericalVoronoi(np.vstack([unit, -unit])).calculate_areas()[: len(unit)]
    return np.asarray(2 / np.pi * solid_angle * np.prod(spacing) / length)
