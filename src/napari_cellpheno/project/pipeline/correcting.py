"""Correcting a field's masks by hand, and keeping its labels on their cells."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.project.inputs import masks as user_masks
from napari_cellpheno.project.labels.labels import Labels
from napari_cellpheno.project.pipeline.calibration import PlateEstimates
from napari_cellpheno.project.pipeline.seed_points import seed_points
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.field_files import Mask, Masks, Place
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.segmentation.correcting.corrections import Corrections
from napari_cellpheno.segmentation.correcting.regions import Box, commonest
from napari_cellpheno.segmentation.masks import checked_labels
from napari_cellpheno.segmentation.registry import grow_cells


def begin_corrections(catalog: Catalog, field: FieldRecord) -> Corrections:
    """A measured field's masks, in which new cells grow as the project's recipe says."""
    if catalog.recipe.table:
        raise CellphenoError(
            "These cells are the rows of an imported table, so correcting their outlines would "
            "change nothing. Go back to the built-in segmentation and features first."
        )
    masks, images = catalog.masks(field), catalog.images(field)
    recipe = PlateEstimates(catalog, field.plate_id).calibrated(catalog.recipe)
    options = recipe.segmentation_options(catalog.source(field.plate_id))

    def grow(box: Box, nuclei: Mask) -> Mask:
        return grow_cells({name: image[box] for name, image in images.items()}, nuclei, options)

    dna, dark = images[recipe.outlined_channel], recipe.nuclei.polarity == "dark"
    return Corrections(masks, dna, grow, dark=dark, spacing=options.spacing)


def correct_masks(
    labels: Labels, field: FieldRecord, given: Corrections | Mapping[str, ArrayLike]
) -> None:
    """Keep a field's corrected masks, and move its labels with their cells."""
    catalog = labels.catalog
    field = catalog.field(field.id)
    before: Masks = {}
    with suppress(CellphenoError):  # a field need not be measured to be given masks
        before = catalog.masks(field)
    if isinstance(given, Corrections):
        given.settle()
        masks: Masks = given.masks
    else:
        masks = {name: checked_labels(mask) for name, mask in given.items()}
        if _edits_nuclei(before, masks) and not catalog.recipe.table:
            masks = _as_meant(begin_corrections(catalog, field), masks)
        else:
            before = {}  # they are kept as given, and so are the places of labels
    with labels.history.step("Move labels with their corrected cells") as edit:
        user_masks.store_corrections(catalog, field, masks)
        for label in labels.stored(field.id) if _fit(before, masks) else ():
            if label.place and (place := _followed(label.place, before, masks)):
                edit.update("labels", label.id, x=place.x, y=place.y, z=place.z)


def _fit(before: Masks, after: Masks) -> bool:
    """Whether both hold the same kinds of mask, of one shape."""
    shapes = {mask.shape for mask in (*before.values(), *after.values())}
    return before.keys() == after.keys() and len(shapes) == 1


def _edits_nuclei(before: Masks, after: Masks) -> bool:
    """Whether the present nuclei were painted on. Other masks have numbers of their own."""
    if not _fit(before, after) or np.array_equal(before.get("Nuclei", ()), after.get("Nuclei", ())):
        return False
    pairs = ((old, after[name]) for name, old in before.items())
    return all(
        2 * np.sum((old == new) & (old > 0)) >= np.sum(old * (new > 0) > 0) for old, new in pairs
    )


def _as_meant(corrections: Corrections, painted: Masks) -> Masks:
    for name, mask in corrections.masks.items():
        pixels = np.flatnonzero(mask != painted[name])
        corrections.paint(name, pixels, painted[name].take(pixels))
    corrections.settle()
    return corrections.masks


def _followed(place: Place, before: Masks, after: Masks) -> Place | None:
    """Where a label must go to stay on its cell; None if it is there, or the cell is gone."""
    if not (old := place.cell_in(before["Cells"])):
        return None
    core = before.get("Nuclei", before["Cells"]) == old
    heirs = after.get("Nuclei", after["Cells"]) * core
    heir, _ = commonest(heirs[core])
    present = place.cell_in(after["Cells"])
    if not heir or (present and present in heirs):
        return None
    point = seed_points({"Cells": heirs * (heirs == heir)}, np.array([heir]))
    return Place(place.field_id, *(float(axis[0]) for axis in point))
