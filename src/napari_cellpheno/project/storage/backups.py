"""Rolling backups of a project's database and corrected masks."""

import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.files import replacing
from napari_cellpheno.project.digests import digest
from napari_cellpheno.project.storage.database import connect, new_database_file
from napari_cellpheno.project.storage.folder import BACKUPS, DATABASE_NAME, field_path
from napari_cellpheno.project.storage.migrations import migrate
from napari_cellpheno.wording import counted

_EVERY_S = 300
_KEPT_LATEST = 10
_KEPT_DAYS = 20
TIME_FORMAT = "%Y%m%d-%H%M%S-%f"
_TABLE_NAMES = "SELECT name FROM sqlite_master WHERE type = 'table'"
_WORK = (
    "SELECT * FROM phenotypes",
    "SELECT * FROM labels",
    "SELECT * FROM audit",
    "SELECT * FROM gates",
    "SELECT id, corrected FROM fields WHERE corrected IS NOT NULL",
)


@dataclass(frozen=True)
class Backup:
    """One copy of a project's database.

    Attributes
    ----------
    path
        Its file, in the project's `backups` folder.
    time
        When it was made, in local time.
    labels
        How many labels it holds.
    """

    path: Path
    time: datetime
    labels: int

    def __str__(self) -> str:
        return f"{self.time:%Y-%m-%d %H:%M:%S} ({counted(self.labels, 'label')})"


class BackupSchedule:
    """Backs a project up every few minutes while it is being changed, and when it is closed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._due = 0.0
        self._is_behind = False

    def after_change(self) -> None:
        self._is_behind = True
        if time.monotonic() >= self._due:
            self.catch_up()

    def catch_up(self) -> None:
        # The change itself is saved, so a full disk must not make it look lost.
        with suppress(CellphenoError, OSError, sqlite3.DatabaseError):
            if self._is_behind and back_up(self._folder):
                self._due = time.monotonic() + _EVERY_S
            self._is_behind = False


def list_backups(folder: str | Path) -> list[Backup]:
    """The backups of a project, the latest first. It need not be one that opens.

    Parameters
    ----------
    folder
        The project's folder.
    """
    backups = []
    for path in _paths(Path(folder).expanduser()):
        with suppress(sqlite3.DatabaseError, ValueError), opened(path) as connection:
            [(labels,)] = connection.execute("SELECT COUNT(phenotype_id) FROM labels")
            backups.append(
                Backup(path, datetime.strptime(path.name.split("_")[1], TIME_FORMAT), labels)
            )
    return backups


def back_up(folder: Path) -> bool:
    """Copy the database if the user's work in it has changed, and say whether it had."""
    with opened(folder / DATABASE_NAME) as original:
        work = [list(map(tuple, original.execute(query))) for query in _WORK]
        ending = f"_{digest(work)}.sqlite"
        earlier = _paths(folder)
        is_known = earlier[0].name.endswith(ending) if earlier else not any(work)
        # Copies of a damaged database would push the sound ones out.
        if is_known or not is_sound(original):
            return False
        for field_id, corrected in work[-1]:
            copy = field_path(folder / BACKUPS, "corrected", field_id, corrected)
            if not copy.exists():
                copy_file(field_path(folder, "corrected", field_id, corrected), copy)
        with new_database_file(
            folder / BACKUPS / f"at_{datetime.now():{TIME_FORMAT}}{ending}"
        ) as file:
            original.backup(file)
    _drop_old(_paths(folder))
    return True


def table_names() -> list[str]:
    """The tables that a project has."""
    with closing(connect(":memory:")) as empty:
        migrate(empty)
        return [name for (name,) in empty.execute(_TABLE_NAMES)]


def is_sound(connection: sqlite3.Connection) -> bool:
    """Whether a database is undamaged, and has every table."""
    is_whole = connection.execute("PRAGMA quick_check").fetchone()[0] == "ok"
    return is_whole and {name for (name,) in connection.execute(_TABLE_NAMES)} >= {*table_names()}


def _paths(folder: Path) -> list[Path]:
    """The rolling backups, the latest first."""
    return sorted((folder / BACKUPS).glob("at_*_*.sqlite"), reverse=True)


def _drop_old(paths: list[Path]) -> None:
    """Keep the latest few, and the last one of each of the latest days of work."""
    last_of_day = {path.name.split("-")[0]: path for path in reversed(paths)}
    kept = {*paths[:_KEPT_LATEST], *sorted(last_of_day.values())[-_KEPT_DAYS:]}
    for path in set(paths) - kept:
        path.unlink(missing_ok=True)


def copy_file(source: Path, target: Path) -> None:
    """Copy a file atomically, if it is there."""
    if source.exists():
        with replacing(target) as partial:
            shutil.copyfile(source, partial)


@contextmanager
def opened(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection of its own to an existing database."""
    if not path.exists():  # connecting would make it
        raise sqlite3.OperationalError(f"{path} is missing")
    with closing(connect(path)) as connection:
        yield connection
