"""Noticing that a field's stored masks or features are damaged, so that they are made again."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.files import WriteError
from napari_cellpheno.project.digests import digest_files
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.field_files import Cells, read_masks
from napari_cellpheno.project.storage.object_files import read_objects
from napari_cellpheno.project.storage.records import FieldRecord


def sound_fields(catalog: Catalog, fields: Iterable[FieldRecord]) -> set[int]:
    """The ids of those fields that are measured, and whose masks and features can be read.

    Files are read only if their size or time has changed since they were written or last read.
    """
    recorded = catalog.field_table.result_files()
    sound, checked = set(), {}
    has_objects = bool(catalog.recipe.subcellular)
    for field in (field for field in fields if field.measured):
        paths = [catalog.path(field, "masks"), catalog.path(field, "features")]
        paths += [catalog.path(field, "objects")] if has_objects else []
        files = digest_files(paths)
        if files and files == recorded[field.id]:
            sound.add(field.id)
        elif files and has_sound_masks(catalog, field) and _has_sound_cells(*paths[1:]):
            checked[field.id] = files
    if checked:
        with suppress(WriteError):
            catalog.field_table.set_result_files(checked)
    return sound | checked.keys()


def has_sound_masks(catalog: Catalog, field: FieldRecord) -> bool:
    """Whether the masks that a field was last measured with can be read."""
    with suppress(CellphenoError):
        return bool(field.masks and read_masks(catalog.path(field, "masks")))
    return False


def _has_sound_cells(path: Path, objects: Path | None = None) -> bool:
    with suppress(CellphenoError):
        Cells.read(path, verify=True)
        if objects:
            read_objects(objects)
        return True
    return False
