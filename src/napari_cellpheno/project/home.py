"""Where a project goes when the user has not said. Never beside the images: those are only read."""

import os
import re
from contextlib import suppress
from pathlib import Path

import platformdirs

from napari_cellpheno.files import WriteError, replacing
from napari_cellpheno.project.digests import digest

_FOLDER_NAME = "CellPheno"
_ELSEWHERE = ".elsewhere"


def projects_home() -> Path:
    """The folder for new projects.

    It is not in Documents, which OneDrive and iCloud sync while a database is being written.
    """
    return project_homes()[0]


def project_homes() -> list[Path]:
    """The folders in which projects are looked for. Earlier releases made them in Documents."""
    if chosen := os.environ.get("CELLPHENO_HOME"):
        return [Path(chosen)]
    return [Path.home() / _FOLDER_NAME, platformdirs.user_documents_path() / _FOLDER_NAME]


def project_folder(name: str) -> Path:
    """The project folder of that name: where it is, or else where it should be made."""
    candidates = [home / name for home in project_homes()]
    return next((folder for folder in candidates if folder.is_dir()), candidates[0])


def default_folder(name: str, identity: str) -> Path:
    """The project folder for a plate. The same `identity` always leads to the same one."""
    readable = re.sub(r"[^\w-]+", "-", name).strip("-")[:60]
    return project_folder(f"{readable}-{digest(identity)[:6]}.cellpheno")


def remember(folder: Path) -> None:
    """Note a project that is kept elsewhere, so that opening one of its plates finds it."""
    note = projects_home() / _ELSEWHERE / f"{digest(str(folder))}.txt"
    if folder.parent not in map(Path.resolve, project_homes()) and not note.exists():
        # Only a convenience is lost where there is no home to write to, as on a cluster.
        with suppress(WriteError), replacing(note) as partial:
            partial.write_bytes(os.fsencode(folder))


def known_folders() -> list[Path]:
    """The folders that may be projects: those in the homes, and those noted by `remember`."""
    notes = sorted((projects_home() / _ELSEWHERE).glob("*.txt"))
    elsewhere = [Path(os.fsdecode(note.read_bytes())) for note in notes]
    return [folder for home in project_homes() for folder in sorted(home.glob("*"))] + elsewhere
