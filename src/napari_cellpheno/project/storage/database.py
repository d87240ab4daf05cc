"""The project's SQLite file: its schema, its version and its transactions."""

import json
import sqlite3
import threading
import uuid
import weakref
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.files import PARTIAL_SUFFIX, WriteError, replacing

FORMAT_VERSION = 1
DATABASE_NAME = "project.sqlite"

# AUTOINCREMENT keeps an id from ever being given twice: models and the history refer to ids.
_SCHEMA = f"""
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE plates (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    description TEXT,
    relative_root TEXT,
    fingerprint TEXT,
    plate_map TEXT NOT NULL DEFAULT '{{}}',
    calibration TEXT
);
CREATE TABLE fields (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    plate_id INTEGER NOT NULL REFERENCES plates,
    position INTEGER NOT NULL,
    name TEXT NOT NULL,
    well TEXT NOT NULL,
    site INTEGER NOT NULL,
    time INTEGER NOT NULL,
    description TEXT NOT NULL,
    given TEXT,
    corrected TEXT,
    given_cells TEXT,
    recipe TEXT,
    files TEXT,
    masks TEXT,
    features TEXT,
    predictions TEXT,
    cells INTEGER,
    error TEXT,
    quality TEXT,
    UNIQUE (plate_id, name)
);
CREATE TABLE phenotypes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    colour TEXT NOT NULL
);
CREATE TABLE labels (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    field_id INTEGER NOT NULL REFERENCES fields,
    x REAL,
    y REAL,
    phenotype_id INTEGER REFERENCES phenotypes DEFERRABLE INITIALLY DEFERRED,
    z REAL
);
CREATE INDEX labels_by_field ON labels (field_id);
CREATE TABLE audit (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    field_id INTEGER NOT NULL REFERENCES fields,
    x REAL NOT NULL,
    y REAL NOT NULL,
    z REAL,
    design TEXT NOT NULL,
    design_fields INTEGER NOT NULL,
    stratum INTEGER NOT NULL,
    stratum_cells INTEGER NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('waiting', 'answered', 'unclear')),
    phenotype_id INTEGER REFERENCES phenotypes DEFERRABLE INITIALLY DEFERRED
);
CREATE TABLE history (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    time TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    action TEXT NOT NULL,
    changes TEXT NOT NULL,
    undone INTEGER NOT NULL DEFAULT 0
);
"""


def is_project(folder: Path) -> bool:
    return (folder / DATABASE_NAME).is_file()


def create_store(folder: Path) -> None:
    """Make `folder` a project, unless it already holds something else."""
    # Hidden files are a file manager's, or what a killed first attempt left behind.
    if folder.is_file() or any(
        not entry.name.startswith(".") and PARTIAL_SUFFIX not in entry.name
        for entry in folder.glob("*")
    ):
        raise CellphenoError(
            f"{folder} already holds other data, so it cannot become a project. "
            "Name a new or empty folder."
        )
    with replacing(folder / DATABASE_NAME) as partial:
        try:
            with closing(sqlite3.connect(partial)) as database, database:
                database.executescript(f"BEGIN; {_SCHEMA}")
                identity = json.dumps(uuid.uuid4().hex)
                database.execute("INSERT INTO settings VALUES ('identity', ?)", [identity])
        except sqlite3.OperationalError as error:
            raise WriteError.of(folder, error) from error


class Store:
    """One connection, shared by threads. Other processes may have the same file open."""

    def __init__(self, folder: Path) -> None:
        if not is_project(folder):
            raise CellphenoError(
                f"{folder} is not a project: it has no {DATABASE_NAME}. "
                "Make one with `cellpheno run PLATE -o PROJECT`."
            )
        self.folder = folder
        self._path = folder / DATABASE_NAME
        self._lock = threading.RLock()
        # The default rollback journal, unlike WAL, is safe on network shares.
        with self._reading():
            self._database = sqlite3.connect(
                self._path, timeout=20, isolation_level=None, check_same_thread=False
            )
        self._close = weakref.finalize(self, self._database.close)
        try:
            self._check_version()
        except CellphenoError:
            self.close()
            raise
        self._database.execute("PRAGMA foreign_keys = ON")

    def _check_version(self) -> None:
        [(version,)] = self.rows("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise CellphenoError(
                f"{self.folder} was saved by a newer napari-cellpheno (format {version}; this one "
                f"reads up to {FORMAT_VERSION}). Upgrade napari-cellpheno to open it."
            )
        if version < 1:
            raise CellphenoError(
                f"{self._path} holds no project. Restore it from a backup, or start a new project."
            )

    def close(self) -> None:
        with self._lock:
            self._close()

    def rows(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        with self._lock, self._reading():
            return self._database.execute(query, values).fetchall()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise CellphenoError(
                f"Cannot read {self._path}: {error}. If another program is using it, try again; "
                "if it is damaged, restore it from a backup."
            ) from error

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All of the block's writes reach the disk, or none. Inner blocks join the outer one."""
        with self._lock:
            if self._database.in_transaction:
                yield self._database
                return
            try:
                with self._database:
                    self._database.execute("BEGIN IMMEDIATE")
                    yield self._database
            except sqlite3.OperationalError as error:
                raise WriteError.of(self._path, error) from error

    def setting(self, name: str) -> Any:
        found = self.rows("SELECT value FROM settings WHERE name = ?", [name])
        return json.loads(found[0][0]) if found else None

    def set_setting(self, name: str, value: object) -> None:
        with self.transaction() as database:
            database.execute("REPLACE INTO settings VALUES (?, ?)", [name, json.dumps(value)])
