"""From whatever folder the user points at to its project."""

from pathlib import Path

from napari_cellpheno import plates
from napari_cellpheno.progress import Progress, silent
from napari_cellpheno.project.home import default_folder
from napari_cellpheno.project.project import Project
from napari_cellpheno.project.store import DATABASE_NAME, is_project


def open_anything(path: Path, pattern: str | None = None) -> Project:
    """Open a project, or the default project of a plate, starting it if need be."""
    path = path.expanduser().resolve()
    folder = path.parent if path.name == DATABASE_NAME else path
    if is_project(folder):
        return Project.open(folder)
    found = plates.open_plates(path, pattern=pattern)
    name = found[0].name if len(found) == 1 else path.name
    project = Project.open(default_folder(name, f"{path} {pattern or ''}"), create=True)
    try:
        for plate in found:
            project.add_plate(plate)
    except BaseException:
        project.close()
        raise
    return project


def open_collection(path: Path, progress: Progress = silent) -> Project:
    """The default project of a folder of classes, labelled and ready to be measured."""
    path = path.expanduser().resolve()
    plates.open_classes(path)  # refuses before a project is made
    project = Project.open(default_folder(path.name, f"{path} as classes"), create=True)
    project.add_collection(path, progress=progress)
    return project
