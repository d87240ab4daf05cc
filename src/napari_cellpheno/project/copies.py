"""A project somewhere else: a copy of its folder, or one file for a colleague."""

import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.files import PARTIAL_SUFFIX, WriteError, replacing
from napari_cellpheno.progress import Progress, reported
from napari_cellpheno.project.home import default_folder
from napari_cellpheno.project.naming import name_of
from napari_cellpheno.project.storage.backups import opened
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.folder import BACKUPS, DATABASE_NAME, is_project

PACKED = ".cellpheno.zip"

_IMAGES = "packed-images"


def copy_project(catalog: Catalog, target: Path, progress: Progress) -> None:
    """Copy a project to a new or empty folder, where it appears whole or not at all."""
    _refuse_inside(catalog, target)
    if target.is_file() or any(target.glob("*")):
        raise CellphenoError(f"{target} already holds other data. Name a new or empty folder.")
    with _becoming(target) as partial:
        with _database_copy(catalog, partial) as copy:
            for plate_id, source in catalog.plate_table.sources().items():
                if not source.root.is_relative_to(catalog.folder):
                    copy.plate_table.set_source(plate_id, source)  # the way there is another
        for name, file in reported(list(_own_files(catalog).items()), "Copying", progress):
            (partial / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file, partial / name)


def pack(catalog: Catalog, file: Path, images: bool, progress: Progress) -> None:
    """Write a project as one ZIP file, with or without its plates' images."""
    _refuse_inside(catalog, file)
    files = _own_files(catalog)
    with tempfile.TemporaryDirectory() as temporary, replacing(file) as partial:
        folder = Path(temporary).resolve()
        with _database_copy(catalog, folder) as copy:
            copy.set_setting("name", name_of(catalog))
            for plate in catalog.plates() if images else ():
                source = plate.source
                if not source.root.is_relative_to(catalog.folder):
                    found = _image_files(catalog, plate.id)
                    base = Path(os.path.commonpath([source.root, *found]))
                    inner = Path(_IMAGES, str(plate.id), base.name)
                    files |= {inner / each.relative_to(base): each for each in found}
                    root = folder / inner / source.root.relative_to(base)
                    copy.plate_table.set_source(plate.id, replace(source, root=root))
        files[Path(DATABASE_NAME)] = folder / DATABASE_NAME
        # Not compressed: masks are already, and features and images hardly shrink.
        with zipfile.ZipFile(partial, "w", strict_timestamps=False) as archive:
            for name, each in reported(list(files.items()), "Packing", progress):
                archive.write(each, name)


def unpack(file: Path, progress: Progress) -> Path:
    """The folder of a packed project, among the user's own. It is unpacked only the first time."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            identity = f"packed {archive.getinfo(DATABASE_NAME).CRC} {len(members)}"
            target = default_folder(file.name[: -len(PACKED)], identity)
            if not is_project(target):
                with _becoming(target) as partial:
                    if sum(each.file_size for each in members) > shutil.disk_usage(partial).free:
                        raise WriteError.of(target, "there is too little room to unpack it")
                    for member in reported(members, "Unpacking", progress):
                        archive.extract(member, partial)
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        raise CellphenoError(
            f"{file} is not a whole packed project ({error}). Copy or pack it again."
        ) from error
    return target


def _refuse_inside(catalog: Catalog, path: Path) -> None:
    if path.is_relative_to(catalog.folder):
        raise CellphenoError(f"{path} is inside the project itself. Choose another place.")


def _own_files(catalog: Catalog) -> dict[Path, Path]:
    """The project's files by their names within it, but for its database and backups."""
    files = {}
    for file in sorted(catalog.folder.rglob("*")):
        name = file.relative_to(catalog.folder)
        is_left = name.parts[0] == BACKUPS or name.parts[0].startswith(DATABASE_NAME)
        if file.is_file() and not (is_left or file.name.endswith(PARTIAL_SUFFIX)):
            files[name] = file
    return files


def _image_files(catalog: Catalog, plate_id: int) -> list[Path]:
    """Every file that a plate's images are read from. A Zarr image is a folder of them."""
    plate = catalog.whole_plate(plate_id)
    named = {
        Path(os.path.normpath(plate.root / file))
        for field in plate.fields
        for source in field.sources
        for file in source.files
    }
    if missing := sorted(path for path in named if not path.exists()):
        raise CellphenoError(
            f"{missing[0]} is missing, so the images of {plate.name} cannot be packed. "
            "Locate them first, or pack the project without its images."
        )
    within = (each for path in named for each in (path.rglob("*") if path.is_dir() else [path]))
    return sorted(each for each in within if each.is_file())


@contextmanager
def _database_copy(catalog: Catalog, folder: Path) -> Iterator[Catalog]:
    """Put the database, as it is at this moment, in a folder, and open it there."""
    (folder / DATABASE_NAME).touch()
    with opened(catalog.folder / DATABASE_NAME) as original, opened(folder / DATABASE_NAME) as copy:
        original.backup(copy)
    with closing(Catalog(folder)) as copied:
        yield copied


@contextmanager
def _becoming(target: Path) -> Iterator[Path]:
    """A temporary folder that becomes `target` when the block ends without an error."""
    partial = target.with_name(f".{os.urandom(6).hex()}{PARTIAL_SUFFIX}")
    try:
        partial.mkdir(parents=True)
        yield partial
        if target.is_dir():
            target.rmdir()
        partial.rename(target)
    except OSError as error:
        raise WriteError.of(target, error.strerror or error) from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)
