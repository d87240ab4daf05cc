"""From whatever folder the user points at to its project."""

import dataclasses
from contextlib import suppress
from pathlib import Path

from napari_cellpheno import plates
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.axes import with_axes
from napari_cellpheno.plates.formats.registry import BY_EXTENSION
from napari_cellpheno.progress import Progress, silent
from napari_cellpheno.project.copies import PACKED, unpack
from napari_cellpheno.project.home import default_folder, known_folders
from napari_cellpheno.project.inputs.axes import as_remembered
from napari_cellpheno.project.inputs.fingerprints import (
    OtherImages,
    are_nested,
    has_other_pixels,
    known_as,
    plates_within,
)
from napari_cellpheno.project.naming import last_changed
from napari_cellpheno.project.project import Project
from napari_cellpheno.project.recipe import Optics
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.folder import BACKUPS, DATABASE_NAME, is_project
from napari_cellpheno.project.storage.records import PlateRecord


def open_anything(
    path: str | Path,
    pattern: str | None = None,
    axes: str | None = None,
    *,
    progress: Progress = silent,
) -> Project:
    """Open a project, or the project that a plate belongs to, starting one if it has none.

    Parameters
    ----------
    path
        A project, a file from `Project.pack`, or whatever `open_plates` takes.
    pattern, axes
        As in `open_plates`.
    progress
        See `Project`.
    """
    path = Path(path).expanduser().resolve()
    if path.name.lower().endswith(PACKED):
        path = unpack(path, progress)
    folder = path.parent if path.name == DATABASE_NAME else path
    if is_project(folder):
        if axes:
            with Project.open(folder) as project:
                project.set_axes(axes)
        return Project.open(folder)
    if (folder / BACKUPS).is_dir() and folder.suffix == ".cellpheno":
        return Project.open(folder)  # which says how to restore its database
    found = plates.open_plates(path, pattern=pattern)
    is_image = path.is_file() and path.suffix[1:].lower() in BY_EXTENSION
    identity = f"{path} {pattern or ''}"
    name = found[0].name if len(found) == 1 else path.name
    if not is_project(default_folder(name, identity)) and is_project(
        default_folder(path.name, identity)
    ):
        name = path.name  # an earlier release found other plates here
    project = Project.open(_folder_for(found, name, identity), create=True)
    try:
        for plate in found:
            if not _keeps_its_fields(project.catalog, plate, is_file=is_image):
                project.add_plate(with_axes(plate, axes) if axes else plate)
    except BaseException:
        project.close()
        raise
    return project


def _keeps_its_fields(catalog: Catalog, plate: plates.Plate, *, is_file: bool) -> bool:
    """Whether the project's plate must stay as it is, and not become the one that was found."""
    if read_otherwise := _read_otherwise(catalog, plate):
        known, difference = read_otherwise
        note = (
            f"Its files now give {difference}. They are read as before, to keep the labels true; "
            "to read them anew, make another project with `cellpheno run`."
        )
        notes = tuple(dict.fromkeys((*known.source.notes, note)))
        catalog.plate_table.set_source(known.id, dataclasses.replace(known.source, notes=notes))
        return True
    # One file of a plate's folder is no reason to drop the fields of the others.
    return is_file and any(
        _files(plate) < _files(catalog.whole_plate(plate_id))
        for plate_id, known in catalog.plate_table.sources().items()
        if known.root == plate.root
    )


def _read_otherwise(catalog: Catalog, plate: plates.Plate) -> tuple[PlateRecord, str] | None:
    """A plate of the project whose unchanged files give another result now, and what that is.

    That is so where an earlier release misread them.
    """
    within = list(plates_within(catalog, plate, catalog.plate_table.ids(removed=True)))
    if len(within) > 1 and not has_other_pixels(
        catalog, within[0], catalog.whole_plate(within[0].id)
    ):
        return within[0], f"one plate in place of {len(within)}"
    for plate_id, known in catalog.plate_table.sources().items():
        if not are_nested(known.root, plate.root):
            continue
        now = as_remembered(catalog, plate)
        optics = Optics(channels=now.channels, pixel_size_um=now.pixel_size_um, pixel_types={})
        if difference := optics.mismatch(catalog.optics):
            record, stored = catalog.plate(plate_id), catalog.whole_plate(plate_id)
            if _files(stored) & _files(now) and not has_other_pixels(catalog, record, stored):
                return record, difference
    return None


def _files(plate: plates.Plate) -> set[Path]:
    return {file for field in plate.fields for file in plate.files(field)}


def _folder_for(found: list[plates.Plate], name: str, identity: str) -> Path:
    """The plates' own project, wherever it is and also if they have moved; else a new one.

    Of several, it is the one with the most labels and then the one that was changed last.
    """
    while is_project(default := default_folder(name, identity)):
        with Project.open(default, read_only=True) as project:
            is_misread = any(_read_otherwise(project.catalog, plate) for plate in found)
            if is_misread and project.catalog.labelled_fields():
                return default
        if is_misread:
            identity += " again"
            continue
        try:
            _labels_if_known(default, found)
        except OtherImages:
            identity += " again"
        else:
            break
    root = found[0].root
    nearby = [*sorted(root.glob("*.cellpheno")), *sorted(root.parent.glob("*.cellpheno"))]
    labels = {}
    for folder in filter(is_project, dict.fromkeys([default, *known_folders(), *nearby])):
        with suppress(CellphenoError):
            labels[folder] = _labels_if_known(folder, found)
    counts = {folder: count for folder, count in labels.items() if count is not None}
    return max(counts, key=lambda folder: (counts[folder], last_changed(folder)), default=default)


def _labels_if_known(folder: Path, found: list[plates.Plate]) -> int | None:
    """How many labels a project has, if all of the plates are its own, here or moved from it."""
    with Project.open(folder, read_only=True) as project:  # a look must not migrate it
        catalog = project.catalog
        sources = [plate.source for plate in catalog.plates()]
        roots = {plate.root for plate in found}
        if not any(source.root in roots or not source.root.exists() for source in sources):
            return None
        for plate in found:
            known = known_as(catalog, as_remembered(catalog, plate))
            if known is None or known.removed or _read_otherwise(catalog, plate):
                return None
            is_here = (known.source.root, known.source.layout) == (plate.root, plate.layout)
            if known.source.root.exists() and not is_here:
                return None
        return sum(map(len, project.labels.by_field().values()))


def open_collection(path: Path, progress: Progress = silent) -> Project:
    """The default project of a folder of classes, labelled and ready to be measured."""
    path = path.expanduser().resolve()
    plates.open_classes(path)  # refuses before a project is made
    project = Project.open(default_folder(path.name, f"{path} as classes"), create=True)
    project.add_collection(path, progress=progress)
    return project
