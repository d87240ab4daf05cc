"""Measuring a field's cells as a recipe asks, or only the families that they lack."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno import segmentation
from napari_cellpheno.features import FeatureSettings
from napari_cellpheno.features.registry import applicable
from napari_cellpheno.features.settings import unchanged_families
from napari_cellpheno.features.table import measure_table
from napari_cellpheno.project.pipeline.calibration import Calibration
from napari_cellpheno.project.pipeline.seed_points import seed_points
from napari_cellpheno.project.recipe import Recipe
from napari_cellpheno.project.storage.field_files import Cells, Masks
from napari_cellpheno.spacing import Spacing

Images = Mapping[str, NDArray[Any]]


class Measured(NamedTuple):
    """A field's cells with their own features, and the settings that those were measured with."""

    cells: Cells
    settings: FeatureSettings


def measure(
    images: Images, masks: Masks, recipe: Recipe, spacing: Spacing, calibration: Calibration
) -> Cells:
    """The features of a field's cells, corrected for uneven light but not normalised."""
    objects = dict(masks)
    cut = segmentation.touching_border(masks["Cells"])
    if "Cytoplasm" in recipe.objects:  # not by `cytoplasm`, which would widen the masks
        objects["Cytoplasm"] = masks["Cells"] * (masks["Nuclei"] == 0)
    objects = {name: objects[name] for name in recipe.objects}
    dna, flat_fields = recipe.dna_among(list(images)), calibration.flat_fields(images)
    table = measure_table(images, objects, recipe.features, spacing, dna, flat_fields)
    numbers = table.labels.astype(np.int64)
    with np.errstate(over="ignore"):
        values = table.values.astype(np.float32)
    x, y, *z = seed_points(masks, numbers)
    return Cells(numbers, x, y, np.isin(numbers, cut), table.names, values, *z)


def remeasure(
    earlier: Measured,
    images: Images,
    masks: Masks,
    recipe: Recipe,
    spacing: Spacing,
    calibration: Calibration,
) -> Cells:
    """`measure`, keeping each family of the `earlier` cells whose settings are the same."""
    cells, ndim = earlier.cells, masks["Cells"].ndim
    kept = unchanged_families(recipe.features, earlier.settings, ndim)
    columns = dict(zip(cells.columns, cells.values.T, strict=True))
    if lacking := [name for name in applicable(recipe.features.families, ndim) if name not in kept]:
        only = recipe.model_copy(update={"features": recipe.features.changed(families=lacking)})
        new = measure(images, masks, only, spacing, calibration)
        columns.update(zip(new.columns, new.values.T, strict=True))
    names = tuple(column.name for column in recipe.own_columns(list(images)))
    return replace(cells, columns=names, values=np.column_stack([columns[name] for name in names]))
