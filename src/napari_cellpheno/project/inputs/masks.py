"""Masks from the user: another program's, a function's, or corrected by hand.

One segmenter outlines all of a project. Imported masks are therefore written to their files
first and recorded together at the end, once it is clear which segmenter they come from.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from numpy.typing import ArrayLike, NDArray

from napari_cellpheno import plates
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.files import WriteError
from napari_cellpheno.progress import Progress, reported
from napari_cellpheno.project.digests import digest, digest_arrays
from napari_cellpheno.project.inputs.function_digest import digest_function
from napari_cellpheno.project.inputs.notes import ImportNotes
from napari_cellpheno.project.recipe import SegmenterId
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.changes import Change
from napari_cellpheno.project.storage.field_files import Masks, write_masks
from napari_cellpheno.project.storage.folder import FieldFile, field_path
from napari_cellpheno.project.storage.records import FieldRecord, PlateRecord
from napari_cellpheno.segmentation.masks import checked_labels
from napari_cellpheno.wording import counted, first_few

SegmentingFunction: TypeAlias = Callable[
    [dict[str, NDArray[Any]]], ArrayLike | Mapping[str, ArrayLike]
]
"""From a field's images by channel, to a label image of cells or a dict of label images."""

MasksOf: TypeAlias = Callable[[FieldRecord], Mapping[str, ArrayLike]]

_OBJECTS = ("Nuclei", "Cells")


@dataclass
class _Imported:
    """Masks that are in their files, but not yet the project's."""

    digests: dict[FieldRecord, str] = field(default_factory=dict)
    objects: set[str] = field(default_factory=set)
    problems: list[str] = field(default_factory=list)
    unchanged: int = 0
    """How many fields had these very masks already. Blank ones say nothing, and do not count."""

    @property
    def changed(self) -> list[FieldRecord]:
        """The fields that had other masks."""
        return [f for f, new in self.digests.items() if f.imported_masks not in (None, new)]


def store_corrections(catalog: Catalog, field: FieldRecord, masks: Mapping[str, ArrayLike]) -> None:
    """Keep a field's corrected masks or, with none, drop them. No earlier file is deleted."""
    written = _write(catalog, field, "corrected", _checked(masks)) if masks else None
    action = f"Correct the outlines of {field}" if masks else f"Drop the corrections of {field}"
    with catalog.history.step(action) as edit:
        before = catalog.field(field.id).corrected
        catalog.field_table.set_input(field.id, "corrected", written)
        if before != written:
            rows = ({"id": field.id, "corrected": each} for each in (before, written))
            edit.changes.append(Change("fields", *rows))


def use_masks(
    catalog: Catalog, masks_of: MasksOf, source: SegmenterId, progress: Progress
) -> list[str]:
    """Take every field's masks from `source`. Returns what went wrong for single fields."""
    catalog.image_check.check_all(progress)
    imported = _import(catalog, catalog.fields(), masks_of, progress)
    present = catalog.recipe.segmenter
    if imported.changed:  # a few masks edited in their own place, or another segmenter's
        is_same = present.is_same(source) and imported.unchanged > 0
    else:  # the same masks from another place, or masks for new fields
        is_same = imported.unchanged > 0 or present.kind in (source.kind, "unknown")
    _record(catalog, imported, source, is_same=is_same)
    return imported.problems


def use_masks_in(
    catalog: Catalog, folder: Path, known: Sequence[PlateRecord], progress: Progress
) -> ImportNotes:
    """`use_masks` from a folder, as one step of the history.

    With several plates, each has a subfolder of its name, or its masks among its images.
    """
    catalog.image_check.check_all(progress)  # what it finds is no part of the import
    sources = {
        plate_id: plates.find_masks(catalog.whole_plate(plate_id), where)
        for plate_id, where in folders_of(known, folder).items()
    }

    def masks_of(field: FieldRecord) -> dict[str, NDArray[Any]]:
        found = sources.get(field.plate_id, {}).get(field.name)
        if not found:
            return {}
        plate = catalog.source(field.plate_id)
        shape = plate.read(catalog.described(field), plate.channels[0]).shape
        return {kind: source.read(shape) for kind, source in found.items()}

    # Another project may find other masks at this path, so the name holds for this one alone.
    name = digest(catalog.setting("identity"), str(folder.resolve()))
    source = SegmenterId(
        kind="folder", name=name, description=f'the masks in "{folder.resolve().name}"'
    )
    earlier = {each.id: each.imported_masks for each in catalog.fields()}
    with catalog.history.importing(f"Import the masks in {folder.resolve().name}"):
        problems = use_masks(catalog, masks_of, source, progress)
    given = [each for each in catalog.fields() if each.imported_masks]
    took = (
        f"Took masks of {' and '.join(catalog.recipe.given)} from {folder.resolve().name}: "
        f"{len(given):,} of {counted(len(earlier), 'field')} have them."
    )
    if replaced := sum(earlier.get(each.id) not in (None, each.imported_masks) for each in given):
        took += f" They replace other imported masks in {counted(replaced, 'field')}."
    return ImportNotes(took, problems)


def use_function(catalog: Catalog, function: SegmentingFunction, progress: Progress) -> list[str]:
    """`use_masks` from a function. If it is the project's already, only new fields are outlined."""
    title = getattr(function, "__name__", type(function).__name__)
    source = SegmenterId(
        kind="function", name=digest_function(function), description=f'the function "{title}"'
    )
    masks_of = _applying(catalog, function)
    catalog.image_check.check_all(progress)
    if catalog.recipe.segmenter.is_same(source):
        # It may read a file or a setting that its digest cannot see, so one field is tried again.
        outlined = [f for f in catalog.fields() if f.imported_masks]
        fullest = sorted(outlined, key=lambda field: field.cells or 0)[-1:]
        if not _import(catalog, fullest, masks_of, progress).changed:
            return outline_new_fields(catalog, function, progress)
    imported = _import(catalog, catalog.fields(), masks_of, progress)
    _record(catalog, imported, source, is_same=imported.unchanged > 0 and not imported.changed)
    return imported.problems


def outline_new_fields(
    catalog: Catalog, function: SegmentingFunction, progress: Progress
) -> list[str]:
    """Apply the project's own function to fields that have no masks yet."""
    fields = [f for f in catalog.fields() if not f.imported_masks]
    imported = _import(catalog, fields, _applying(catalog, function), progress)
    with catalog.transaction():
        for each, masks in imported.digests.items():
            catalog.field_table.set_input(each.id, "imported_masks", masks)
    return imported.problems


def use_built_in(catalog: Catalog) -> None:
    """Leave imported masks and tables aside. Corrections made by hand stay."""
    action = "Use the built-in segmentation and features"
    with catalog.history.importing(action), catalog.transaction():
        catalog.field_table.drop_imports()
        recipe = catalog.recipe.changed(table=None)
        if recipe.given:
            recipe = recipe.changed(given=(), segmenter=SegmenterId())
        catalog.set_recipe(recipe)


def _applying(catalog: Catalog, function: SegmentingFunction) -> MasksOf:
    def masks_of(field: FieldRecord) -> Mapping[str, ArrayLike]:
        found = function(catalog.images(field))
        return found if isinstance(found, Mapping) else {"Cells": found}

    return masks_of


def folders_of(known: Sequence[PlateRecord], folder: Path) -> dict[int, Path]:
    """Where the masks of each plate that has some are, by its id; or a refusal if none has."""
    found = {plate.id: _folder_of(plate, folder, is_only=len(known) == 1) for plate in known}
    if not any(found.values()):
        raise CellphenoError(
            f"It is not clear which plate the masks in {folder} belong to. Put each plate's in a "
            f"subfolder named after it, such as {known[0].name}."
        )
    return {plate_id: where for plate_id, where in found.items() if where}


def _folder_of(plate: PlateRecord, folder: Path, *, is_only: bool) -> Path | None:
    """Where a plate's masks are, within the folder that the user named."""
    if is_only:
        return folder
    if (folder / plate.name).is_dir():
        return folder / plate.name
    if plate.source.root.is_relative_to(folder.resolve()):
        return plate.source.root
    return None


def _import(
    catalog: Catalog, fields: Sequence[FieldRecord], masks_of: MasksOf, progress: Progress
) -> _Imported:
    imported = _Imported()
    for each in reported(fields, "Importing masks", progress) if fields else ():
        try:
            masks = _checked(masks_of(each))
        except WriteError:
            raise
        except CellphenoError as error:
            imported.problems.append(f"{each}: {error}")
            continue
        if masks:
            written = imported.digests[each] = _write(catalog, each, "imported_masks", masks)
            imported.objects |= masks.keys()
            if written == each.imported_masks and any(mask.any() for mask in masks.values()):
                imported.unchanged += 1
    return imported


def _record(catalog: Catalog, imported: _Imported, source: SegmenterId, *, is_same: bool) -> None:
    """Make imported masks the project's: beside its present ones if `is_same`, else in place."""
    if not imported.digests:
        raise CellphenoError(f"No mask could be used. {' '.join(imported.problems[:1])}")
    content = digest(sorted(imported.digests.values()))
    with catalog.transaction():
        recipe = catalog.recipe
        present = recipe.segmenter
        if recipe.given and is_same:
            segmenter = present.also_known_as(source.name, content)
        elif present.is_same(source):  # by name, but its masks show that it has changed
            segmenter = source.changed(name=content)
        else:
            segmenter = source.also_known_as(content)
        if recipe.given:
            _refuse_mixing(catalog, imported, source, is_same=is_same)
        for each, masks in imported.digests.items():
            catalog.field_table.set_input(each.id, "imported_masks", masks)
        if not is_same:
            for plate in catalog.plates(removed=True):
                for each in catalog.fields(plate.id):
                    catalog.field_table.set_input(each.id, "imported_masks", None)
        objects = tuple(name for name in _OBJECTS if name in imported.objects)
        catalog.set_recipe(recipe.changed(given=objects, segmenter=segmenter))


def _refuse_mixing(
    catalog: Catalog, imported: _Imported, source: SegmenterId, *, is_same: bool
) -> None:
    """Refuse masks that would share the project with those of another segmenter."""
    recipe = catalog.recipe
    new_ids = {field.id for field in imported.digests}
    left = [f for f in catalog.fields() if f.imported_masks and f.id not in new_ids]
    if is_same and imported.objects == set(recipe.given):
        # A new plate's masks come in a folder of their own, but one plate's should not be split.
        is_known = recipe.segmenter.is_same(source) or imported.unchanged > 0
        plate_ids = {field.plate_id for field in imported.digests}
        left = [] if is_known else [field for field in left if field.plate_id in plate_ids]
    if left:
        raise CellphenoError(
            f"Cannot use {source}: {counted(len(left), 'field')} would keep outlines from "
            f"{recipe.segmenter} ({first_few(left, 3)}), and two segmenters' cells cannot be "
            "compared. Give masks for every field from one source, or first go back to the "
            "built-in segmentation (--our-own). Nothing was changed."
        )


def _checked(masks: Mapping[str, ArrayLike]) -> Masks:
    if unknown := [name for name in masks if name not in _OBJECTS]:
        raise CellphenoError(f'A mask is of "Nuclei" or of "Cells", not of "{unknown[0]}".')
    return {name: checked_labels(mask) for name, mask in masks.items()}


def _write(catalog: Catalog, field: FieldRecord, kind: FieldFile, masks: Masks) -> str:
    """Put masks in their file, and return their digest."""
    written = digest_arrays(masks)
    path = field_path(catalog.folder, kind, field.id, written)
    write_masks(path, masks)  # even if it is there, since it may be damaged
    return written
