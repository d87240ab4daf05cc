"""Taking over a model from another project."""

import dataclasses
from pathlib import Path

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.project.labels.labels import Labels
from napari_cellpheno.project.models.model import Model
from napari_cellpheno.project.recipe import Optics, Recipe


def adopted(labels: Labels, model: Model, source: Path, same_segmenter: bool) -> Model:
    """The model with this project's phenotypes, which gains those it lacks; or a refusal."""
    catalog = labels.catalog
    recipe, theirs = catalog.recipe, model.origin.recipe.segmenter
    if same_segmenter and recipe.given and model.origin.recipe.given:
        segmenter = recipe.segmenter.also_known_as(theirs.name, *theirs.aliases)
        recipe = recipe.changed(segmenter=segmenter)
    if reason := model.incompatibility(recipe, catalog.optics):
        remedy = _remedy(model, recipe, catalog.optics)
        raise CellphenoError(f"The model {source} does not apply: {reason}. {remedy}")
    catalog.set_recipe(recipe)
    identity = catalog.setting("identity")
    known = labels.phenotypes
    # Even a copy of this project may have given its ids to other phenotypes.
    with labels.history.step(f"Add the phenotypes of {source.name}") as edit:
        phenotypes = tuple(known.add_within(edit, each.name) for each in model.phenotypes)
    if (model.origin.project, model.phenotypes) == (identity, phenotypes):
        return model
    origin = dataclasses.replace(model.origin, project=identity, labels=None)
    return dataclasses.replace(model, phenotypes=phenotypes, origin=origin)


def _remedy(model: Model, recipe: Recipe, optics: Optics) -> str:
    """What to do about a model that does not apply to cells measured by `recipe`."""
    theirs = model.origin.recipe
    if model.incompatibility(theirs, optics):
        return "Train a model on images like these."
    if recipe.segmenter.is_same(theirs.segmenter) or not (recipe.given or theirs.given):
        return "Measure them its way: `cellpheno run PLATE -o PROJECT --like MODEL`."
    remedy = "Outline them its way, or train a model on these outlines."
    if recipe.given and theirs.given:
        remedy += (
            " If one program with the same settings made both projects' masks, say so with "
            "--same-segmenter (in Python, same_segmenter=True)."
        )
    return remedy
