"""One row of features for each cell of a field."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.features import (
    compartments,
    convexity,
    correlation,
    filters,
    granulometry,
    haralick,
    intensity,
    radial,
    shape,
    zernike,
)
from napari_cellpheno.features.objects import Block, Objects
from napari_cellpheno.features.runs import Floats, Runs
from napari_cellpheno.features.settings import Family, FeatureSettings

_FAMILIES: dict[Family, Callable[[Objects, FeatureSettings], Iterator[Block]]] = {
    "shape": shape.measure,
    "intensity": intensity.measure,
    "correlation": correlation.measure,
    "haralick": haralick.measure,
    "zernike": zernike.measure,
    "convexity": convexity.measure,
    "filters": filters.measure,
    "radial": radial.measure,
    "granulometry": granulometry.measure,
}


def measure_cells(
    images: Mapping[str, ArrayLike], masks: Mapping[str, ArrayLike], **settings: Any
) -> pd.DataFrame:
    """Measure every object of every mask in every channel.

    Parameters
    ----------
    images
        A 2D image for each channel's name. Integers are read as fractions of their type's maximum.
    masks
        A 2D label image for each kind of object, 0 being background. One number is one cell in
        all of them. Masks named "Nuclei" and "Cells" are also compared with each other.
    **settings
        The fields of `FeatureSettings`, such as `families` and `zernike_degree`.

    Returns
    -------
    pandas.DataFrame
        A row for each label in any mask, in ascending order. Columns read
        `Object_Family_Feature[_Channel]` and depend on names and settings alone. A value that is
        undefined is NaN, as is all that comes from a channel with a NaN pixel in that object.

    Examples
    --------
    >>> nuclei = np.array([[0, 7, 7], [0, 7, 7]])
    >>> table = measure_cells({"DNA": nuclei / 14}, {"Nuclei": nuclei})
    >>> table.loc[7, ["Nuclei_AreaShape_Area", "Nuclei_Intensity_MeanIntensity_DNA"]].tolist()
    [4.0, 0.5]
    """
    chosen = FeatureSettings.checked(**settings)
    channels, objects = _checked_arrays(images, masks)
    runs = {name: Runs.of(mask) for name, mask in objects.items()}
    labels = _all_labels(runs)
    # Undefined values arise as 0 / 0.
    with np.errstate(divide="ignore", invalid="ignore"):
        parts = [_measure_mask(name, runs[name], labels, channels, chosen) for name in runs]
        table = _table(parts, labels)
        if {"Nuclei", "Cells"} <= objects.keys():
            compared = {}
            if "shape" in chosen.families:
                compared |= compartments.compare_shapes(table)
            if "intensity" in chosen.families:
                compared |= compartments.compare_intensities(
                    table, channels, objects["Nuclei"], objects["Cells"]
                )
            table = pd.concat([table, pd.DataFrame(compared, index=table.index)], axis=1)
    return table


def _checked_arrays(
    images: Mapping[str, ArrayLike], masks: Mapping[str, ArrayLike]
) -> tuple[dict[str, NDArray[Any]], dict[str, NDArray[Any]]]:
    if not masks:
        raise CellphenoError("There is no mask to measure. Segment the cells first.")
    channels = {name: np.asarray(image, order="C") for name, image in images.items()}
    objects = {name: np.asarray(mask) for name, mask in masks.items()}
    described = [(f"mask {name!r}", mask) for name, mask in objects.items()]
    described += [(f"channel {name!r}", image) for name, image in channels.items()]
    reference, expected = described[0][0], described[0][1].shape
    for what, array in described:
        if array.ndim != 2:
            raise CellphenoError(
                f"The {what} has shape {array.shape}, but features are measured in 2D. "
                "Give one plane or a projection, and each colour as a channel of its own."
            )
        if array.shape != expected:
            raise CellphenoError(
                f"The {what} has shape {array.shape}, but the {reference} has {expected}. "
                "Give images and masks of the same field, at the same size."
            )
        if array.dtype.kind not in "biuf":
            raise CellphenoError(f"The {what} holds {array.dtype} values. Give real numbers.")
    return channels, objects


def _all_labels(runs: Mapping[str, Runs]) -> NDArray[Any]:
    found = []
    for name, mask in runs.items():
        with np.errstate(invalid="ignore"):
            found.append(mask.labels.astype(np.uint64))
        wrong = mask.labels[(mask.labels < 0) | (found[-1] != mask.labels)]
        if len(wrong):
            raise CellphenoError(
                f"The mask {name!r} holds the value {wrong[0]}. Give a label image: "
                "0 for background and a positive whole number for each object."
            )
    labels = np.unique(np.concatenate(found))
    return labels.astype(np.int64) if labels.max(initial=0) < 2**63 else labels


def _measure_mask(
    name: str,
    runs: Runs,
    labels: NDArray[Any],
    images: Mapping[str, NDArray[Any]],
    settings: FeatureSettings,
) -> tuple[list[str], Floats]:
    """The names of one mask's columns, and their values for each of `labels`."""
    families = [measure for family, measure in _FAMILIES.items() if family in settings.families]
    columns, values = None, np.empty(0)
    for batch in runs.batches():
        objects = Objects(batch, list(images.values()))
        blocks = [block for measure in families for block in measure(objects, settings)]
        if columns is None:
            columns = [f"{name}_{column}" for column in _names(blocks, list(images))]
            values = np.full((len(labels), len(columns)), np.nan)
        rows = np.searchsorted(labels, batch.labels.astype(labels.dtype))
        values[rows] = np.hstack([_flattened(block, objects) for block in blocks])
    return columns or [], values


def _names(blocks: list[Block], channels: list[str]) -> Iterator[str]:
    for block in blocks:
        for source in block.sources:
            yield from (name.format(*(channels[c] for c in source)) for name in block.names)


def _flattened(block: Block, objects: Objects) -> Floats:
    if objects.spoiled.any():
        for index, source in enumerate(block.sources):
            block.values[objects.spoiled[:, list(source)].any(axis=1), index] = np.nan
    return block.values.reshape(objects.count, len(block.sources) * len(block.names))


def _table(parts: list[tuple[list[str], Floats]], labels: NDArray[Any]) -> pd.DataFrame:
    columns = pd.Index([name for names, _ in parts for name in names])
    if columns.has_duplicates:
        raise CellphenoError(
            f"Two features would both be named {columns[columns.duplicated()][0]!r}. "
            "Rename a channel or mask so that no name is two others joined by an underscore."
        )
    values = np.hstack([values for _, values in parts])
    return pd.DataFrame(values, pd.Index(labels, name="label"), columns, copy=False)
