"""From whatever folder the user points at to its project."""

from contextlib import suppress
from pathlib import Path

from napari_cellpheno import plates
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.progress import Progress, silent
from napari_cellpheno.project.home import default_folder, known_folders
from napari_cellpheno.project.inputs.fingerprints import OtherImages, known_as
from napari_cellpheno.project.project import Project
from napari_cellpheno.project.storage.folder import BACKUPS, DATABASE_NAME, is_project


def open_anything(path: Path, pattern: str | None = None) -> Project:
    """Open a project, or the project that a plate belongs to, starting one if it has none."""
    path = path.expanduser().resolve()
    folder = path.parent if path.name == DATABASE_NAME else path
    if is_project(folder):
        return Project.open(folder)
    if (folder / BACKUPS).is_dir() and folder.suffix == ".cellpheno":
        return Project.open(folder)  # which says how to restore its database
    found = plates.open_plates(path, pattern=pattern)
    name = found[0].name if len(found) == 1 else path.name
    project = Project.open(_folder_for(found, name, f"{path} {pattern or ''}"), create=True)
    try:
        for plate in found:
            project.add_plate(plate)
    except BaseException:
        project.close()
        raise
    return project


def _folder_for(found: list[plates.Plate], name: str, identity: str) -> Path:
    """The plates' own project, wherever it is and also if they have moved; else a new one.

    Of several, it is the one with the most labels.
    """
    while is_project(default := default_folder(name, identity)):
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
    return max(counts, key=counts.__getitem__, default=default)


def _labels_if_known(folder: Path, found: list[plates.Plate]) -> int | None:
    """How many labels a project has, if all of the plates are its own, here or moved from it."""
    with Project.open(folder, read_only=True) as project:  # a look must not migrate it
        catalog = project.catalog
        sources = [plate.source for plate in catalog.plates()]
        roots = {plate.root for plate in found}
        if not any(source.root in roots or not source.root.exists() for source in sources):
            return None
        for plate in found:
            known = known_as(catalog, plate)
            if known is None or known.removed:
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
