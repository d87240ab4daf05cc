"""Masks from the user: another program's, a function's, or corrected by hand."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

from numpy.typing import ArrayLike, NDArray

from napari_cellpheno import plates
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.files import WriteError
from napari_cellpheno.progress import Progress, reported
from napari_cellpheno.project.digests import digest_arrays
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.field_files import write_masks
from napari_cellpheno.project.storage.records import FieldRecord, PlateRecord, result_path
from napari_cellpheno.segmentation.masks import checked_labels

Segmenter: TypeAlias = Callable[[dict[str, NDArray[Any]]], ArrayLike | Mapping[str, ArrayLike]]

_KINDS = ("Nuclei", "Cells")


def give_masks(
    catalog: Catalog,
    field: FieldRecord,
    masks: Mapping[str, ArrayLike],
    kind: Literal["given", "corrected"] = "given",
) -> None:
    """With no masks, the field has none of that kind again. Earlier files are never deleted."""
    if unknown := [name for name in masks if name not in _KINDS]:
        raise CellphenoError(f'A mask is of "Nuclei" or of "Cells", not of "{unknown[0]}".')
    checked = {name: checked_labels(mask) for name, mask in masks.items()}
    digest = digest_arrays(checked) if checked else None
    if checked and digest != getattr(field, kind):
        write_masks(result_path(catalog.store.folder, kind, field.id, digest), checked)
    with catalog.store.transaction() as database:
        query = f"UPDATE fields SET {kind} = ?, recipe = NULL WHERE id = ? AND {kind} IS NOT ?"
        database.execute(query, [digest, field.id, digest])


def use_masks(
    catalog: Catalog, masks_of: Callable[[FieldRecord], Mapping[str, ArrayLike]], progress: Progress
) -> list[str]:
    """Returns what went wrong for single fields. A field given no masks keeps what it has."""
    kinds, problems = set[str](), []
    for field in reported(catalog.fields(), "Taking in masks", progress):
        try:
            if masks := masks_of(field):
                give_masks(catalog, field, masks)
                kinds |= masks.keys()
        except WriteError:
            raise
        except CellphenoError as error:
            problems.append(f"{field}: {error}")
    if not kinds:
        raise CellphenoError(f"No mask could be used. {' '.join(problems[:1])}")
    catalog.set_recipe(catalog.recipe.changed(given=tuple(k for k in _KINDS if k in kinds)))
    return problems


def use_our_own(catalog: Catalog) -> None:
    """Leave imported masks and tables aside. Corrections made by hand stay."""
    with catalog.store.transaction() as database:
        database.execute(
            """UPDATE fields SET given = NULL, given_cells = NULL, recipe = NULL
            WHERE given IS NOT NULL OR given_cells IS NOT NULL"""
        )
        catalog.set_recipe(catalog.recipe.changed(given=(), table=None))


def use_masks_in(
    catalog: Catalog, folder: Path, known: Sequence[PlateRecord], progress: Progress
) -> list[str]:
    """With several plates, each has a subfolder of its name, or its masks among its images."""
    sources = {}
    for plate in known:
        options = [
            (folder, len(known) == 1),
            (folder / plate.name, (folder / plate.name).is_dir()),
            (plate.source.root, plate.source.root.is_relative_to(folder.resolve())),
        ]
        if where := next((place for place, fits in options if fits), None):
            sources[plate.id] = plates.find_masks(catalog.whole_plate(plate.id), where)
    if not sources:
        raise CellphenoError(
            f"It is not clear which plate the masks in {folder} belong to. Put each plate's in a "
            f"subfolder named after it, such as {known[0].name}."
        )

    def masks_of(field: FieldRecord) -> dict[str, NDArray[Any]]:
        if not (found := sources.get(field.plate_id, {}).get(field.name)):
            return {}
        plate = catalog.source(field.plate_id)
        shape = plate.read(catalog.described(field), plate.channels[0]).shape
        return {kind: source.read(shape) for kind, source in found.items()}

    return use_masks(catalog, masks_of, progress)


def use_segmenter(catalog: Catalog, segmenter: Segmenter, progress: Progress) -> list[str]:
    def masks_of(field: FieldRecord) -> Mapping[str, ArrayLike]:
        found = segmenter(catalog.images(field))
        return found if isinstance(found, Mapping) else {"Cells": found}

    return use_masks(catalog, masks_of, progress)
