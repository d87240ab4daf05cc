"""The database's schema, as the ordered steps that lead from an empty file to today's format.

A new project takes every step, and an old one those that it lacks. A released step never changes,
and uses no code from elsewhere in the project, which might. All SQL here and in the modules
beside it keeps to SQLite 3.26, which RHEL 8 and its rebuilds have.
"""

import json
import sqlite3
import uuid
from collections.abc import Callable
from typing import Any

# AUTOINCREMENT keeps an id from ever being given twice: models and the history refer to ids.
_FORMAT_1 = """
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE plates (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    description TEXT,
    relative_root TEXT,
    fingerprint TEXT,
    plate_map TEXT NOT NULL DEFAULT '{}',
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

_FORMAT_2 = """
ALTER TABLE plates ADD COLUMN removed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE plates ADD COLUMN roles TEXT NOT NULL DEFAULT '{}';
ALTER TABLE fields RENAME COLUMN given TO imported_masks;
ALTER TABLE fields RENAME COLUMN given_cells TO imported_cells;
ALTER TABLE fields ADD COLUMN retired INTEGER NOT NULL DEFAULT 0;
ALTER TABLE fields ADD COLUMN pixels TEXT;
ALTER TABLE fields ADD COLUMN file_changes TEXT;
ALTER TABLE fields ADD COLUMN result_files TEXT;
CREATE INDEX audit_by_field ON audit (field_id);
ALTER TABLE history RENAME COLUMN changes TO changed_rows;
CREATE TABLE gates (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    conditions TEXT NOT NULL,
    restricts INTEGER NOT NULL DEFAULT 0
);
"""


def _to_format_1(connection: sqlite3.Connection) -> None:
    """Make the tables, and give the project an identity."""
    _execute_all(connection, _FORMAT_1)
    _put_setting(connection, "identity", uuid.uuid4().hex)


def _to_format_2(connection: sqlite3.Connection) -> None:
    """Give plates' state columns, name the history's values, and record pixels and segmenter."""
    _execute_all(connection, _FORMAT_2)
    settings = {
        name: json.loads(value)
        for name, value in connection.execute("SELECT name, value FROM settings")
    }
    for (plate_id,) in connection.execute("SELECT id FROM plates").fetchall():
        removed, roles = f"removed plate {plate_id}", f"roles {plate_id}"
        connection.execute(
            "UPDATE plates SET removed = ?, roles = ? WHERE id = ?",
            [removed in settings, json.dumps(settings.get(roles, {})), plate_id],
        )
        connection.execute("DELETE FROM settings WHERE name IN (?, ?)", [removed, roles])
    _name_history_values(connection)
    recipe = settings.get("recipe")
    if recipe and recipe["given"]:
        # What made these masks was not recorded, so they are like no other project's.
        recipe["segmenter"] = {
            "kind": "unknown",
            "name": settings["identity"],
            "description": "imported masks",
        }
        _put_setting(connection, "recipe", recipe)


def _name_history_values(connection: sqlite3.Connection) -> None:
    """Turn rows that the history holds as lists into objects, keyed by column."""
    columns = {
        table: [name for _, name, *_ in connection.execute(f"PRAGMA table_info({table})")]
        for table in ("labels", "phenotypes", "audit")
    }

    def named(table: str, row: list[Any] | None) -> dict[str, Any] | None:
        return None if row is None else dict(zip(columns[table], row, strict=True))

    for step_id, recorded in connection.execute("SELECT id, changed_rows FROM history").fetchall():
        changes = [
            (table, named(table, before), named(table, after))
            for table, before, after in json.loads(recorded)
        ]
        connection.execute(
            "UPDATE history SET changed_rows = ? WHERE id = ?", [json.dumps(changes), step_id]
        )


def _execute_all(connection: sqlite3.Connection, script: str) -> None:
    # `executescript` would commit the transaction that makes a migration all or nothing.
    for statement in script.split(";"):
        connection.execute(statement)


def _put_setting(connection: sqlite3.Connection, name: str, value: object) -> None:
    connection.execute(
        "REPLACE INTO settings (name, value) VALUES (?, ?)", [name, json.dumps(value)]
    )


MIGRATIONS: list[Callable[[sqlite3.Connection], None]] = [_to_format_1, _to_format_2]
"""The step at index N leads from format N to format N + 1."""

FORMAT_VERSION = len(MIGRATIONS)


def format_of(connection: sqlite3.Connection) -> int:
    """The format of a database; 0 if it holds no project."""
    [(version,)] = connection.execute("PRAGMA user_version")
    return int(version)


def migrate(connection: sqlite3.Connection) -> None:
    """Take the steps that a database lacks, within the caller's transaction."""
    for version in range(format_of(connection), FORMAT_VERSION):
        MIGRATIONS[version](connection)
        connection.execute(f"PRAGMA user_version = {version + 1}")
