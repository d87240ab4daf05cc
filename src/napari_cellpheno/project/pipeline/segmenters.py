"""The segmenter that a recipe names: one of the registry, or a taught one in the project."""

from functools import lru_cache
from pathlib import Path

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.project.digests import digest_arrays
from napari_cellpheno.project.recipe import Recipe
from napari_cellpheno.segmentation import TaughtSegmenter
from napari_cellpheno.segmentation.registry import Segmenter, segmenter_named, with_taught


def segmenter_of(recipe: Recipe, folder: Path) -> Segmenter:
    """What outlines the fields of the project in `folder`."""
    taught = taught_in(recipe, folder)
    return with_taught(taught) if taught else segmenter_named(recipe.segmenter.name)


def taught_in(recipe: Recipe, folder: Path) -> TaughtSegmenter | None:
    """The recipe's taught segmenter, if it has one; or a refusal if its file is not sound."""
    if recipe.segmenter.kind != "taught":
        return None
    path = taught_path(folder, recipe.segmenter.name)
    if not path.exists():
        raise CellphenoError(
            f"The taught segmenter {path} is missing. Put it back, take it from a model that was "
            "exported with it (--like MODEL; in Python, like=load_model(file)), or undo the "
            "teaching (`cellpheno teach PROJECT --undo`)."
        )
    return _loaded(path)


def keep_taught(taught: TaughtSegmenter, folder: Path) -> str:
    """Store a taught segmenter in a project, and return its name. No other is ever deleted."""
    name = digest_arrays(taught.to_arrays())
    taught.save(taught_path(folder, name))
    return name


def taught_path(folder: Path, name: str) -> Path:
    """The file of a taught segmenter. It is named after its weights, so it never changes."""
    return folder / "segmenters" / f"{name}.npz"


@lru_cache(maxsize=2)
def _loaded(path: Path) -> TaughtSegmenter:
    taught = TaughtSegmenter.load(path)
    if digest_arrays(taught.to_arrays()) != path.stem:
        raise CellphenoError(
            f"{path} holds another segmenter than this project was taught. Put back the original, "
            "or teach it again."
        )
    return taught
