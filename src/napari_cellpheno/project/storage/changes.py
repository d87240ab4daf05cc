"""Changes to the database's rows: finding those that an import made, and repeating any."""

import json
import sqlite3
from typing import Any, Literal, NamedTuple, TypeAlias

from napari_cellpheno.project.storage.database import Database

EditedTable: TypeAlias = Literal[
    "labels", "phenotypes", "gates", "audit", "settings", "plates", "fields"
]
RowValues: TypeAlias = dict[str, Any]
Snapshot: TypeAlias = dict[tuple[EditedTable, Any], RowValues]

_IMPORTED_SETTINGS = ("optics", "recipe", "table_columns")
# A table without images brings its own plates and fields. Owners come before what they own.
_IMPORTED_TABLES: tuple[EditedTable, ...] = ("plates", "fields")
_NOT_IMPORTED = {
    *("removed", "roles", "calibration", "corrected", "pixels", "file_changes", "result_files"),
    *("recipe", "files", "masks", "features", "predictions", "cells", "error", "quality"),
}


class Change(NamedTuple):
    """A row's `id` and some of its columns, as they were and as they became. None is no row."""

    table: EditedTable
    before: RowValues | None
    after: RowValues | None


def read_row(database: Database, table: EditedTable, row_id: Any) -> RowValues | None:
    """A row by column, or None.

    A setting's id is its name, and its columns are the keys of its object. A step that changed
    one part of the recipe can then be undone although other parts have changed since.
    """
    if table != "settings":
        rows = database.rows(f"SELECT * FROM {table} WHERE id = ?", [row_id])
        return dict(rows[0]) if rows else None
    rows = database.rows("SELECT value FROM settings WHERE name = ?", [row_id])
    if not rows:
        return None
    value = json.loads(rows[0]["value"])
    return {"id": row_id, **(value if isinstance(value, dict) else {"": value})}


def imported_rows(database: Database) -> Snapshot:
    """All that an import of a plate map, of masks or of a table can change."""
    found: Snapshot = {}
    for name in _IMPORTED_SETTINGS:
        if setting := read_row(database, "settings", name):
            found["settings", name] = setting
    for table in _IMPORTED_TABLES:
        for row in map(dict, database.rows(f"SELECT * FROM {table}")):
            found[table, row["id"]] = {n: v for n, v in row.items() if n not in _NOT_IMPORTED}
    return found


def changes_between(before: Snapshot, after: Snapshot) -> list[Change]:
    """The changes that lead from one snapshot to another, with only the columns that differ."""
    changes = [Change(key[0], row, None) for key, row in before.items() if key not in after]
    for key, new in after.items():
        old = before.get(key)
        if old and old != new:
            differing = ["id", *(name for name in old | new if old.get(name) != new.get(name))]
            was, now = ({n: row[n] for n in differing if n in row} for row in (old, new))
            changes.append(Change(key[0], was, now))
    # New rows come last, as they may take names that others have given up.
    return changes + [Change(key[0], None, row) for key, row in after.items() if key not in before]


def reach_of(changes: list[Change]) -> Literal["labels", "inputs", "project"]:
    """Whether changes are to labels alone, to what is imported, or gave a project its start."""
    if any(
        table == "settings" and (after or {}).get("id") == "optics" for table, _, after in changes
    ):
        return "project"
    are_inputs = any(change.table in ("settings", *_IMPORTED_TABLES) for change in changes)
    return "inputs" if are_inputs else "labels"


def replay(database: Database, change: Change) -> Change:
    """Repeat a change, and return it as it was made: a deleted row comes with all its columns.

    Raises `sqlite3.IntegrityError` if another change has touched the same values since.
    """
    table, before, after = change
    row_id = (before or after or {})["id"]
    present = read_row(database, table, row_id)
    if before is None or present is None:
        untouched = before is present
    else:
        # What an import made goes with whatever was measured or set since. Labels hold it back.
        is_dropped_import = after is None and table in ("settings", *_IMPORTED_TABLES)
        untouched = is_dropped_import or before.items() <= present.items()
    if not untouched:
        raise sqlite3.IntegrityError
    if before is None or present is None or after is None:
        _write_row(database, table, row_id, present, after)
        return Change(table, present, after)
    row = {name: value for name, value in present.items() if name not in before} | after
    if table == "fields":
        row["recipe"] = None  # its results were made from other inputs
    _write_row(database, table, row_id, present, row)
    return change


def _write_row(
    database: Database,
    table: EditedTable,
    row_id: Any,
    present: RowValues | None,
    row: RowValues | None,
) -> None:
    values = {name: value for name, value in (row or {}).items() if name != "id"}
    if row is None:
        key = "name" if table == "settings" else "id"
        database.write(f"DELETE FROM {table} WHERE {key} = ?", [row_id])
    elif table == "settings":
        statement = "REPLACE INTO settings (name, value) VALUES (?, ?)"
        database.write(statement, [row_id, json.dumps(values.get("", values))])
    elif present is None:
        database.insert(table, row)
    else:
        database.update(table, row_id, **values)
