"""Checking a field's arrays, and filling its table of features step by step."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.features.context import FieldContext, checked_spacing
from napari_cellpheno.features.plan import Step, checked_request, plan_steps, require_masks
from napari_cellpheno.features.regions.objects import Correction
from napari_cellpheno.features.regions.run_length import Floats, Runs
from napari_cellpheno.features.settings import FeatureSettings
from napari_cellpheno.spacing import Spacing

# An object is measured whole, which takes about 200 bytes a pixel.
MAX_OBJECT_PIXELS = 20_000_000


class FeatureTable(NamedTuple):
    """The features of a field: `values` has a row for each label, and a column for each name."""

    labels: NDArray[np.integer]
    names: tuple[str, ...]
    values: Floats


def measure_table(
    images: Mapping[str, ArrayLike],
    masks: Mapping[str, ArrayLike],
    settings: FeatureSettings,
    spacing: Spacing,
    dna: str | None,
    corrections: Mapping[str, Correction],
) -> FeatureTable:
    """`measure_cells` as plain arrays, with `corrections` for some channels, by name."""
    channels, objects = _checked_arrays(images, masks)
    ndim = next(iter(objects.values())).ndim
    request = checked_request(channels, objects, settings, ndim, dna)
    axis_spacing = checked_spacing(spacing, ndim)
    runs = {name: _checked_runs(name, mask) for name, mask in objects.items()}
    field = FieldContext(
        request, channels, objects, runs, _labels(runs.values()), axis_spacing, corrections
    )
    table: dict[str, Floats] = {}
    # Undefined values arise as 0 / 0.
    with np.errstate(divide="ignore", invalid="ignore"):
        for step in plan_steps(request):
            table |= _measure_objects(step, field)
            table |= _measure_field(step, field, table)
    values = np.reshape(list(table.values()), (len(table), len(field.labels))).T
    return FeatureTable(field.labels, tuple(table), values)


def _measure_objects(step: Step, field: FieldContext) -> dict[str, Floats]:
    """A step's object columns. Its measurements share each batch, and the geometry found in it."""
    columns = step.object_columns
    if not columns:
        return {}
    values = np.full((len(field.labels), len(columns)), np.nan)
    for batch in field.runs[step.mask].batches():
        objects = field.objects(batch)
        blocks = [block for each in step.of_objects for block in each.measure(objects, field)]
        rows = batch.places(field.labels)
        values[rows] = np.hstack([b.reshape(len(b), math.prod(b.shape[1:])) for b in blocks])
        for channel, unusable in zip(field.images, objects.non_finite.T, strict=True):
            if unusable.any():
                reading = np.flatnonzero([channel in column.channels for column in columns])
                values[np.ix_(rows[unusable], reading)] = np.nan
    return {column.name: found for column, found in zip(columns, values.T, strict=True)}


def _measure_field(step: Step, field: FieldContext, table: dict[str, Floats]) -> dict[str, Floats]:
    """A step's field columns, given the table so far."""
    values = [found for each in step.of_field for found in each.measure(step.mask, field, table)]
    return {column.name: found for column, found in zip(step.field_columns, values, strict=True)}


def _checked_arrays(
    images: Mapping[str, ArrayLike], masks: Mapping[str, ArrayLike]
) -> tuple[dict[str, NDArray[Any]], dict[str, NDArray[Any]]]:
    """The images and masks as arrays of one shape, or a refusal."""
    require_masks(list(masks))
    channels = {
        name: np.require(image, requirements=["C", "ALIGNED", "E"])
        for name, image in images.items()
    }
    objects = {name: np.asarray(mask) for name, mask in masks.items()}
    described = [(f"mask {name!r}", mask) for name, mask in objects.items()]
    described += [(f"channel {name!r}", image) for name, image in channels.items()]
    reference, first = described[0]
    expected = first.shape
    for what, array in described:
        if array.ndim not in (2, 3):
            raise CellphenoError(
                f"The {what} has shape {array.shape}, but features are measured in 2D or 3D. "
                "Give one time point, and each colour as a channel of its own."
            )
        if array.shape != expected:
            raise CellphenoError(
                f"The {what} has shape {array.shape}, but the {reference} has {expected}. "
                "Give images and masks of the same field, at the same size."
            )
        if array.dtype.kind not in "biuf":
            raise CellphenoError(f"The {what} holds {array.dtype} values. Give real numbers.")
    return {name: _for_kernels(image) for name, image in channels.items()}, objects


def _for_kernels(image: NDArray[Any]) -> NDArray[Any]:
    """An image in this computer's byte order, and in single precision unless it holds integers."""
    dtype = np.float32 if image.dtype.kind == "f" else image.dtype.newbyteorder("=")
    with np.errstate(over="ignore"):
        return image.astype(dtype, copy=False)


def _checked_runs(name: str, mask: NDArray[Any]) -> Runs:
    """A mask's run-length encoding, or a refusal if it is no usable label image."""
    runs = Runs.of(mask)
    with np.errstate(invalid="ignore"):
        wrong = runs.labels[(runs.labels < 0) | (runs.labels.astype(np.uint64) != runs.labels)]
    if len(wrong):
        raise CellphenoError(
            f"The mask {name!r} holds the value {wrong[0]}. Give a label image: "
            "0 for background and a positive whole number for each object."
        )
    area = np.diff(runs.start[runs.first])
    if area.max(initial=0) > MAX_OBJECT_PIXELS:
        raise CellphenoError(
            f"Object {int(runs.labels[area.argmax()])} of the mask {name!r} has {area.max():,} "
            f"pixels, and the limit is {MAX_OBJECT_PIXELS:,}. Give each cell its own number."
        )
    return runs


def _labels(masks: Iterable[Runs]) -> NDArray[np.integer]:
    """The labels that occur in any mask, in ascending order."""
    labels = np.unique(np.concatenate([runs.labels.astype(np.uint64) for runs in masks]))
    return labels.view(np.int64) if labels.max(initial=0) < 2**63 else labels
