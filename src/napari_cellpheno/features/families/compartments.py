"""How a nucleus compares with its cell, and with the rest of that cell."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import skimage
from numpy.typing import NDArray

from napari_cellpheno.features.context import FeatureRequest, FieldContext
from napari_cellpheno.features.measurement import (
    FeatureColumn,
    FieldMeasurement,
    NamedValues,
    Scope,
    per_channel,
    without_channel,
)
from napari_cellpheno.features.regions.run_length import Floats, Runs


def declare_shapes(request: FeatureRequest) -> list[FeatureColumn]:
    size = "AreaRatio" if request.ndim == 2 else "VolumeRatio"
    return without_channel("Compartments", [size, "LengthRatio", "Offset", "RelativeOffset"])


def compare_shapes(mask: str, field: FieldContext, table: NamedValues) -> Iterator[Floats]:
    """The size and position of each nucleus relative to its cell, from their shape columns."""

    def both(feature: str) -> tuple[Floats, Floats]:
        return table[f"Nuclei_{feature}"], table[f"Cells_{feature}"]

    def apart(axis: str) -> Floats:
        return np.asarray(np.subtract(*both(f"AreaShape_Center_{axis}")))

    if field.request.ndim == 2:
        prefix, size = "AreaShape", "Area"
        offset = np.hypot(apart("X"), apart("Y"))
    else:
        prefix, size = "Shape3D", "Volume"
        steps = [apart(axis) * step for axis, step in zip("ZYX", field.spacing, strict=True)]
        offset = np.linalg.norm(steps, axis=0)
    yield np.divide(*both(f"{prefix}_{size}"))
    yield _ratio(*both(f"{prefix}_MajorAxisLength"))
    yield offset
    yield 2 * offset / table[f"Cells_{prefix}_EquivalentDiameter"]


def declare_intensities(request: FeatureRequest) -> list[FeatureColumn]:
    return per_channel("Compartments", ["MeanContrast", "TotalContrast"], request.channels)


def compare_intensities(mask: str, field: FieldContext, table: NamedValues) -> Iterator[Floats]:
    """The contrast in each channel between a nucleus and the rest of its cell."""
    cells = field.masks["Cells"]
    rest = cells * (cells != field.masks["Nuclei"])
    already_measured = np.array_equal(rest, field.masks.get("Cytoplasm", ()))
    cytoplasm = table if already_measured else _as_cytoplasm(rest, field)
    for channel in field.images:
        for statistic in ("Mean", "Integrated"):
            feature = f"Intensity_{statistic}Intensity_{channel}"
            inside = table[f"Nuclei_{feature}"]
            outside = cytoplasm[f"Cytoplasm_{feature}"]
            yield _ratio(inside - outside, np.abs(inside) + np.abs(outside))


def count_nuclei(mask: str, field: FieldContext, table: NamedValues) -> Iterator[Floats]:
    """The number of separate nuclei that carry each cell's number."""
    nuclei = field.masks["Nuclei"]
    inside = nuclei > 0
    _, firsts = np.unique(skimage.measure.label(nuclei)[inside], return_index=True)
    rows = np.searchsorted(field.labels, nuclei[inside][firsts])
    yield np.bincount(rows, minlength=len(field.labels)).astype(float)


COUNT = FieldMeasurement(
    columns=lambda _: without_channel("Multinucleation", ["Nuclei"]),
    measure=count_nuclei,
    scope=Scope.COMPARTMENTS,
)
SHAPES = FieldMeasurement(columns=declare_shapes, measure=compare_shapes, scope=Scope.COMPARTMENTS)
INTENSITIES = FieldMeasurement(
    columns=declare_intensities, measure=compare_intensities, scope=Scope.COMPARTMENTS
)


def _as_cytoplasm(mask: NDArray[Any], field: FieldContext) -> dict[str, Floats]:
    """The integrated and mean intensities of a mask, named as those of "Cytoplasm"."""
    found = np.full((len(field.labels), len(field.images), 2), np.nan)
    for batch in Runs.of(mask).batches():
        objects = field.objects(batch)
        units = np.where(objects.non_finite, np.nan, objects.unit)
        found[batch.places(field.labels)] = objects.summary[..., :2] * units[..., None]
    return {
        f"Cytoplasm_Intensity_{statistic}Intensity_{channel}": found[:, c, s]
        for c, channel in enumerate(field.images)
        for s, statistic in enumerate(("Integrated", "Mean"))
    }


def _ratio(numerator: Floats, denominator: Floats) -> Floats:
    """The quotient, or NaN where the denominator is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)
