"""One row of features for each cell of a field."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.features.families import (
    compartments,
    convexity,
    correlation,
    filters,
    granulometry,
    haralick,
    intensity,
    neighbours,
    radial,
    shape,
    shape3d,
    zernike,
)
from napari_cellpheno.features.families.compartments import Columns
from napari_cellpheno.features.regions.context import Scene
from napari_cellpheno.features.regions.objects import Block, Objects
from napari_cellpheno.features.regions.run_length import Floats, Runs
from napari_cellpheno.features.registry import applicable
from napari_cellpheno.features.settings import PATTERN_FAMILIES, Family, FeatureSettings
from napari_cellpheno.spacing import Spacing

# An object is measured whole, which takes about 200 bytes a pixel.
MAX_OBJECT_PIXELS = 20_000_000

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
    images: Mapping[str, ArrayLike],
    masks: Mapping[str, ArrayLike],
    *,
    spacing: Spacing = None,
    dna: str | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Measure every object of every mask in every channel.

    Parameters
    ----------
    images
        A (y, x) image or (z, y, x) stack for each channel's name. Integers are read as fractions
        of their type's maximum.
    masks
        A label image for each kind of object, 0 being background. One number is one cell in
        all of them. Masks named "Nuclei" and "Cells" are also compared with each other.
    spacing
        In µm. A stack needs (z, y, x). In 2D it is the side of a pixel, which only `slf` uses,
        taking 0.23 if there is none.
    dna
        The name of the DNA channel, which `slf` then compares the other channels with.
    **settings
        The fields of `FeatureSettings`, such as `families` and `zernike_degree`.

    Returns
    -------
    pandas.DataFrame
        A row for each label in any mask, in ascending order. Columns read
        `Object_Family_Feature[_Channel]` and depend on names and settings alone. A value that is
        undefined is NaN, as is all that comes from a channel with a NaN pixel in that object.

    TrainingSet
    --------
    >>> nuclei = np.array([[0, 7, 7], [0, 7, 7]])
    >>> table = measure_cells({"DNA": nuclei / 14}, {"Nuclei": nuclei})
    >>> table.loc[7, ["Nuclei_AreaShape_Area", "Nuclei_Intensity_MeanIntensity_DNA"]].tolist()
    [4.0, 0.5]
    """
    chosen = FeatureSettings.checked(**settings)
    channels, objects = _checked_arrays(images, masks)
    ndim = next(iter(objects.values())).ndim
    families = applicable(chosen.families, ndim)
    scene = Scene.checked(channels, ndim, spacing, dna, chosen.pattern_channels)
    runs = {name: _checked_runs(name, mask) for name, mask in objects.items()}
    labels = _labels(runs.values())
    columns: Columns = {}
    # Undefined values arise as 0 / 0.
    with np.errstate(divide="ignore", invalid="ignore"):
        for name in runs:
            # Patterns and neighbours are those of whole cells, where there are any.
            whole = name == "Cells" or "Cells" not in runs
            if own := [f for f in families if f in _FAMILIES or (whole and f in PATTERN_FAMILIES)]:
                describe = partial(_blocks, scene=scene, families=own, settings=chosen)
                _add(columns, _measure_mask(name, runs[name], labels, list(channels), describe))
            if whole and "neighbours" in families:
                _add(columns, neighbours.measure(name, objects[name], runs[name], labels).items())
        if {"Nuclei", "Cells"} <= objects.keys():
            if "shape" in families:
                _add(columns, compartments.compare_shapes(columns, scene.spacing).items())
            if "intensity" in families:
                contrasts = compartments.compare_intensities(columns, labels, channels, objects)
                _add(columns, contrasts.items())
    values = np.reshape(list(columns.values()), (len(columns), len(labels))).T
    names = pd.Index(list(columns), dtype=object)
    return pd.DataFrame(values, pd.Index(labels, name="label"), names, copy=False)


def _checked_arrays(
    images: Mapping[str, ArrayLike], masks: Mapping[str, ArrayLike]
) -> tuple[dict[str, NDArray[Any]], dict[str, NDArray[Any]]]:
    if not masks:
        raise CellphenoError("There is no mask to measure. Segment the cells first.")
    channels = {
        name: np.require(image, requirements=["C", "ALIGNED", "E"])
        for name, image in images.items()
    }
    objects = {name: np.asarray(mask) for name, mask in masks.items()}
    described = [(f"mask {name!r}", mask) for name, mask in objects.items()]
    described += [(f"channel {name!r}", image) for name, image in channels.items()]
    reference, expected = described[0][0], described[0][1].shape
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
    return channels, objects


def _checked_runs(name: str, mask: NDArray[Any]) -> Runs:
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
    labels = np.unique(np.concatenate([runs.labels.astype(np.uint64) for runs in masks]))
    return labels.view(np.int64) if labels.max(initial=0) < 2**63 else labels


def _blocks(
    batch: Runs, scene: Scene, families: Sequence[Family], settings: FeatureSettings
) -> tuple[Objects, list[Block]]:
    objects = Objects(batch, scene.images, scene.spacing)
    known = _FAMILIES if len(batch.shape) == 2 else _FAMILIES | {"shape": shape3d.measure}
    blocks = [block for f in families if f in known for block in known[f](objects, settings)]
    if set(families) - known.keys():
        # Its libraries take a while to load, and most runs have no use for them.
        from napari_cellpheno.features.location import measure as patterns

        blocks += patterns.measure(objects, scene, families)
    return objects, blocks


def _measure_mask(
    name: str,
    runs: Runs,
    labels: NDArray[np.integer],
    channels: list[str],
    describe: Callable[[Runs], tuple[Objects, list[Block]]],
) -> Iterable[tuple[str, Floats]]:
    names, values = None, np.empty(0)
    for batch in runs.batches():
        objects, blocks = describe(batch)
        if names is None:
            names = [f"{name}_{column}" for column in _names(blocks, channels)]
            values = np.full((len(labels), len(names)), np.nan)
        values[batch.places(labels)] = np.hstack([_flattened(block, objects) for block in blocks])
    return zip(names or [], values.T, strict=True)


def _names(blocks: list[Block], channels: list[str]) -> Iterator[str]:
    for block in blocks:
        for source in block.sources:
            named = [channels[c] for c in source]
            yield from [name.format(*named) for name in block.names]


def _flattened(block: Block, objects: Objects) -> Floats:
    if objects.spoiled.any():
        for index, source in enumerate(block.sources):
            block.values[objects.spoiled[:, list(source)].any(axis=1), index] = np.nan
    return block.values.reshape(objects.count, len(block.sources) * len(block.names))


def _add(columns: Columns, more: Iterable[tuple[str, Floats]]) -> None:
    for name, values in more:
        if columns.setdefault(name, values) is not values:
            raise CellphenoError(
                f"Two features would both be named {name!r}. "
                "Rename a channel or mask so that no name is two others joined by an underscore."
            )
