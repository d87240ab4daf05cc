"""What projects are called, and which ones the user has worked on lately."""

from contextlib import closing, suppress
from pathlib import Path

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.project.home import known_folders
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.folder import DATABASE_NAME

_LONGEST = 120


def name_of(catalog: Catalog) -> str:
    """The name that the user gave to a project, or else that of its folder."""
    return str(catalog.setting("name") or catalog.folder.name.removesuffix(".cellpheno"))


def rename(catalog: Catalog, name: str) -> None:
    """Store a project's name."""
    name = " ".join(name.split())
    if not 0 < len(name) <= _LONGEST:
        raise CellphenoError(f"Give the project a name of 1 to {_LONGEST} characters.")
    catalog.set_setting("name", name)


def last_changed(folder: Path) -> float:
    """When a project was last changed; 0 if there is none in that folder."""
    with suppress(OSError):
        return (folder / DATABASE_NAME).stat().st_mtime
    return 0


def recent_projects(count: int) -> dict[Path, str]:
    """The folders and names of the projects that were changed last, the latest first."""
    times = {folder.resolve(): last_changed(folder) for folder in known_folders()}
    recent = {}
    for folder in sorted(filter(times.get, times), key=times.__getitem__, reverse=True)[:count]:
        with suppress(CellphenoError), closing(Catalog(folder, read_only=True)) as catalog:
            recent[folder] = name_of(catalog)
    return recent
