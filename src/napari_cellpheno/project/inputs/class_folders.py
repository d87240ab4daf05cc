"""A published collection, with a folder of single-cell images for each class, as a project."""

from pathlib import Path

import numpy as np

from napari_cellpheno import plates
from napari_cellpheno.progress import Progress
from napari_cellpheno.project.inputs.masks import use_masks
from napari_cellpheno.project.inputs.plates import add_plate
from napari_cellpheno.project.labels.labels import Labels
from napari_cellpheno.project.recipe import SegmenterId
from napari_cellpheno.project.storage.field_files import Mask
from napari_cellpheno.project.storage.records import FieldRecord

_WHOLE_IMAGE = SegmenterId(
    kind="collection", name="whole image", description="the whole of each image"
)


def add_collection(labels: Labels, folder: Path, progress: Progress) -> list[str]:
    """Each image is one cell, labelled with its folder's name. Returns the problems met."""
    catalog = labels.catalog
    plate, classes = plates.open_classes(folder)
    is_first = not catalog.plates()
    plate_id = add_plate(catalog, plate)
    if is_first:  # the image's shape is not the cell's, so only what lies in it is measured
        catalog.set_recipe(catalog.recipe.with_settings(families=["slf"], even_light=False))

    def whole_image(field: FieldRecord) -> dict[str, Mask]:
        if field.plate_id != plate_id:
            return {}
        *planes, height, width = catalog.images(field)[plate.channels[0]].shape
        inner = np.ones((*planes, height - 2, width - 2), np.int32)
        # A pixel short of the edge, or it would count as cut by it.
        return {"Cells": np.pad(inner, [(0, 0)] * len(planes) + [(1, 1)] * 2)}

    problems = use_masks(catalog, whole_image, _WHOLE_IMAGE, progress)
    with labels.history.step(f"Import {folder.name}") as edit:
        for field in catalog.fields(plate_id):
            if field.name in classes and not labels.stored(field.id):
                phenotype = labels.phenotypes.add_within(edit, classes[field.name])
                labels.set_whole_within(edit, field, phenotype)
    return problems
