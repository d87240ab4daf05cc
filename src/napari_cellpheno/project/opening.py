"""From whatever folder the user points at to its project."""

from pathlib import Path

from napari_cellpheno import plates
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.progress import Progress, silent
from napari_cellpheno.project.home import default_folder, project_homes
from napari_cellpheno.project.inputs.fingerprints import OtherImages, known_as
from napari_cellpheno.project.project import Project
from napari_cellpheno.project.storage.folder import DATABASE_NAME, is_project
from napari_cellpheno.project.storage.records import PlateRecord


def open_anything(path: Path, pattern: str | None = None) -> Project:
    """Open a project, or the default project of a plate, starting it if need be."""
    path = path.expanduser().resolve()
    folder = path.parent if path.name == DATABASE_NAME else path
    if is_project(folder):
        return Project.open(folder)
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
    """The plates' own project, also if their folder has moved; a new one if it was reused."""
    while is_project(folder := default_folder(name, identity)):
        try:
            _knows(folder, found)
        except OtherImages:
            identity += " again"
        else:
            return folder
    others = sorted(each for home in project_homes() for each in home.glob("*") if is_project(each))
    return next((other for other in others if _has_moved_from(other, found[0])), folder)


def _has_moved_from(folder: Path, plate: plates.Plate) -> bool:
    """Whether that project has lost this plate, or has already followed it here."""
    try:
        sources = [known.source for known in _knows(folder, [plate])]
    except CellphenoError:
        return False
    here = plate.root, plate.layout
    return any((each.root, each.layout) == here or not each.root.exists() for each in sources)


def _knows(folder: Path, found: list[plates.Plate]) -> list[PlateRecord]:
    """That project's records of the plates. A look must not migrate it."""
    with Project.open(folder, read_only=True) as project:
        return [known for plate in found if (known := known_as(project.catalog, plate))]


def open_collection(path: Path, progress: Progress = silent) -> Project:
    """The default project of a folder of classes, labelled and ready to be measured."""
    path = path.expanduser().resolve()
    plates.open_classes(path)  # refuses before a project is made
    project = Project.open(default_folder(path.name, f"{path} as classes"), create=True)
    project.add_collection(path, progress=progress)
    return project
