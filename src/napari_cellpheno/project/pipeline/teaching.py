"""Teaching a segmenter from a project's corrected fields."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.measure import label

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.progress import Progress, reported
from napari_cellpheno.project.pipeline.runner import Runner
from napari_cellpheno.project.pipeline.segmenters import keep_taught, taught_path
from napari_cellpheno.project.recipe import Recipe
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.field_files import Mask, read_masks
from napari_cellpheno.segmentation.masks import typical_diameter
from napari_cellpheno.segmentation.network.learning import UNKNOWN
from napari_cellpheno.segmentation.scores import best_overlaps
from napari_cellpheno.segmentation.teaching.taught import TeachingScores
from napari_cellpheno.segmentation.teaching.training import train_segmenter

UNCHANGED = 0.95  # the IoU above which an outline counts as left alone
MARGIN = 3  # diameters; so far around their corrections, users are taken to have checked


class Teaching(NamedTuple):
    """A segmenter that was taught and stored. `Project.run(recipe)` outlines every field with it.

    Attributes
    ----------
    recipe
        The project's recipe, with that segmenter.
    scores
        F1 `before` and `after`, on corrected outlines that it did not learn from.
    """

    recipe: Recipe
    scores: TeachingScores


def teach(catalog: Catalog, runner: Runner, steps: int | None, progress: Progress) -> Teaching:
    """Teach a segmenter from the parts of fields that were corrected."""
    recipe = catalog.recipe
    _check_teachable(catalog)
    objects = "Nuclei" if recipe.nuclei_channel else "Cells"
    images, masks, before = [], [], []
    fields = [field for field in catalog.fields() if field.corrected]
    for field in reported(fields, "Reading corrections", progress):
        corrected = read_masks(catalog.path(field, "corrected")).get(objects)
        if corrected is None:
            continue
        if objects == "Nuclei":
            corrected = label(corrected).astype(np.int32)  # those of one cell share its number
        uncorrected = field._replace(corrected=None)
        previews = [runner.preview(uncorrected, each) for each in _so_far(catalog)]
        # The corrections were made to the outlines that they differ least from.
        changes = (_changed(corrected, preview.masks[objects]) for preview in previews)
        if (changed := min(changes, key=np.count_nonzero)).any():
            images.append(previews[0].images[recipe.outlined_channel])
            masks.append(_checked_part(corrected, changed))
            before.append(previews[0].masks[objects])
    if not images:
        cells = ' To teach whole cells instead, choose "none" for the nuclei.'
        raise CellphenoError(
            f"There is nothing to teach from: no {objects.lower()} in {catalog.folder} have been "
            f"corrected. Correct a few fields in napari first.{cells * (objects == 'Nuclei')}"
        )
    taught = train_segmenter(images, masks, before=before, steps=steps, progress=progress)
    return Teaching(recipe.with_taught(keep_taught(taught, catalog.folder)), taught.scores)


def _check_teachable(catalog: Catalog) -> None:
    recipe = catalog.recipe
    if recipe.given or recipe.table:
        raise CellphenoError(
            f"Cannot teach a segmenter while {catalog.folder} uses imported masks or features. "
            "Leave those aside first (--our-own)."
        )
    if recipe.stack.whole_stacks:
        raise CellphenoError("Only flat images can be taught from. Let stacks be projected.")


def _so_far(catalog: Catalog) -> Iterator[Recipe]:
    """The project's recipe, and then that before each teaching."""
    recipe = catalog.recipe
    yield recipe
    while recipe.segmenter.replaces:
        recipe = before_teaching(recipe, catalog)
        yield recipe


def before_teaching(recipe: Recipe, catalog: Catalog) -> Recipe:
    """The recipe without its last teaching, nor any before it that was another project's."""
    if not recipe.segmenter.replaces:
        raise CellphenoError(f"{catalog.folder} has no teaching to undo.")
    segmenter, nuclei = recipe.segmenter.replaces
    recipe = recipe.changed(segmenter=segmenter, nuclei=nuclei).for_this_release()
    is_absent = segmenter.replaces and not taught_path(catalog.folder, segmenter.name).exists()
    return before_teaching(recipe, catalog) if is_absent else recipe


def _changed(corrected: Mask, original: Mask) -> Mask:
    """1 in the objects that were added, deleted or redrawn, and 0 elsewhere."""
    changed = np.zeros(corrected.shape, np.int32)
    for labels, others in ((corrected, original), (original, corrected)):
        changed |= (labels > 0) & (best_overlaps(labels, others) < UNCHANGED)[labels]
    return changed


def _checked_part(corrected: Mask, changed: Mask) -> Mask:
    """The outlines in a rectangle around the changes. Those elsewhere may still be wrong."""
    areas = np.bincount(corrected.ravel())[1:]
    margin = int(MARGIN * typical_diameter(areas if areas.any() else changed.sum(keepdims=True)[0]))
    [box] = ndimage.find_objects(changed)
    box = tuple(slice(max(side.start - margin, 0), side.stop + margin) for side in box)
    is_checked = np.isin(corrected, corrected[box][corrected[box] > 0])
    is_checked[box] = True
    return np.where(is_checked, corrected.astype(np.int32), np.int32(UNKNOWN))
