"""Measuring a field: one row of features for each cell."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.features.context import FieldContext, checked_spacing
from napari_cellpheno.features.plan import Step, checked_request, plan_steps, require_masks
from napari_cellpheno.features.regions.objects import Objects
from napari_cellpheno.features.regions.run_length import Floats, Runs
from napari_cellpheno.features.settings import DEFAULT_FAMILIES, FeatureSettings
from napari_cellpheno.spacing import Spacing

# An object is measured whole, which takes about 200 bytes a pixel.
MAX_OBJECT_PIXELS = 20_000_000


def measure_cells(
    images: Mapping[str, ArrayLike],
    masks: Mapping[str, ArrayLike],
    *,
    spacing: Spacing = None,
    dna: str | None = None,
    families: Sequence[str] = DEFAULT_FAMILIES,
    haralick_distances: Sequence[int] = (3,),
    haralick_levels: int = 16,
    zernike_degree: int = 9,
    filter_scales: int = 3,
    pattern_channels: Sequence[int] = (),
) -> pd.DataFrame:
    """Measure every object of every mask in every channel.

    Parameters
    ----------
    images
        A (y, x) image or (z, y, x) stack for each channel's name. Integers are read as fractions
        of their type's maximum.
    masks
        A label image of the same shape for each kind of object, 0 being background. One number is
        one cell in all of them. Masks named "Nuclei" and "Cells" are also compared with each other.
    spacing
        In µm. A stack needs (z, y, x). In 2D it is the side of a pixel, which only `slf` uses,
        taking 0.23 if there is none.
    dna
        The name of the DNA channel, which `slf` then compares the other channels with.
    families
        The feature families to measure, among those of `families_for`. In a stack, the defaults
        are cut down to those that apply. `slf`, `gabor` and `wavelet` are from [1]_.
    haralick_distances
        How far apart, in pixels, the pairs of pixels are that Haralick texture [2]_ compares.
    haralick_levels
        The number of grey levels, from 2 to 256, that each object's own range of brightness is
        divided into for Haralick texture.
    zernike_degree
        The highest degree of the Zernike moments, up to 15. 9 gives 30 moments and 12 gives 49.
    filter_scales
        How many of the scales 0, 1, 2, 4, 8... pixels the `filters` family uses, up to 8.
    pattern_channels
        The numbers, from 1, of the channels that `slf`, `gabor` and `wavelet` are measured in;
        all channels if empty.

    Returns
    -------
    pandas.DataFrame
        A row for each label in any mask, in ascending order. Columns read
        `Object_Family_Feature[_Channel]` and depend on names and settings alone. Lengths are in
        pixels in 2D and in µm in a stack. A value that is undefined is NaN, as is all that comes
        from a channel with a NaN pixel in that object.

    Raises
    ------
    CellphenoError
        If the arrays do not fit together, or a setting cannot be used with them.

    See Also
    --------
    feature_columns : The columns to classify on.
    declared_columns : The columns' names, without measuring.

    References
    ----------
    .. [1] K. Huang and R. F. Murphy, BMC Bioinformatics 5:78 (2004).
       https://doi.org/10.1186/1471-2105-5-78
    .. [2] R. M. Haralick, K. Shanmugam and I. Dinstein, "Textural features for image
       classification", IEEE Transactions on Systems, Man, and Cybernetics 3:610-621 (1973).
       https://doi.org/10.1109/TSMC.1973.4309314

    Examples
    --------
    >>> import numpy as np
    >>> nuclei = np.array([[0, 7, 7], [0, 7, 7]])
    >>> table = measure_cells({"DNA": nuclei / 14}, {"Nuclei": nuclei}, families=["intensity"])
    >>> table["Nuclei_Intensity_IntegratedIntensity_DNA"].to_dict()
    {7: 2.0}
    """
    settings = FeatureSettings.checked(
        families=families,
        haralick_distances=haralick_distances,
        haralick_levels=haralick_levels,
        zernike_degree=zernike_degree,
        filter_scales=filter_scales,
        pattern_channels=pattern_channels,
    )
    channels, objects = _checked_arrays(images, masks)
    ndim = next(iter(objects.values())).ndim
    request = checked_request(channels, objects, settings, ndim, dna)
    axis_spacing = checked_spacing(spacing, ndim)
    runs = {name: _checked_runs(name, mask) for name, mask in objects.items()}
    field = FieldContext(request, channels, objects, runs, _labels(runs.values()), axis_spacing)
    table: dict[str, Floats] = {}
    # Undefined values arise as 0 / 0.
    with np.errstate(divide="ignore", invalid="ignore"):
        for step in plan_steps(request):
            table |= _measure_objects(step, field)
            table |= _measure_field(step, field, table)
    values = np.reshape(list(table.values()), (len(table), len(field.labels))).T
    names = pd.Index(list(table), dtype=object)
    return pd.DataFrame(values, pd.Index(field.labels, name="label"), names, copy=False)


def _measure_objects(step: Step, field: FieldContext) -> dict[str, Floats]:
    """A step's object columns. Its measurements share each batch, and the geometry found in it."""
    columns = step.object_columns
    if not columns:
        return {}
    values = np.full((len(field.labels), len(columns)), np.nan)
    for batch in field.runs[step.mask].batches():
        objects = Objects(batch, list(field.images.values()), field.spacing)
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
