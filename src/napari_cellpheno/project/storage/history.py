"""Undo and redo for labels, phenotypes and the audit: an edit is the rows that it changed."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, TypeAlias

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.project.storage.database import Store

Table: TypeAlias = Literal["labels", "phenotypes", "audit"]
Row: TypeAlias = list[Any]
Change: TypeAlias = tuple[Table, Row | None, Row | None]
"""A table, a row as it was and that row as it became. A row starts with its id."""


class Edit:
    """The row changes that make up one step of the history."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self.changes: list[Change] = []

    def insert(self, table: Table, *values: object) -> int:
        row_id = self._put(table, [None, *values])
        self.changes.append((table, None, [row_id, *values]))
        return row_id

    def update(self, table: Table, row_id: int, column: str, value: object) -> None:
        before = self._row(table, row_id)
        self._database.execute(f"UPDATE {table} SET {column} = ? WHERE id = ?", [value, row_id])
        if (after := self._row(table, row_id)) != before:
            self.changes.append((table, before, after))

    def delete(self, table: Table, row_id: int) -> None:
        if before := self._row(table, row_id):
            self._database.execute(f"DELETE FROM {table} WHERE id = ?", [row_id])
            self.changes.append((table, before, None))

    def replay(self, table: Table, before: Row | None, after: Row | None) -> None:
        """Repeat a recorded change, unless the row has been changed since."""
        [row_id, *_] = before or after or []
        if self._row(table, row_id) != before:
            raise sqlite3.IntegrityError
        self._database.execute(f"DELETE FROM {table} WHERE id = ?", [row_id])
        if after:
            self._put(table, after)

    def _put(self, table: Table, row: Row) -> int:
        query = f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))}) RETURNING id"
        [(row_id,)] = self._database.execute(query, row).fetchall()
        return int(row_id)

    def _row(self, table: Table, row_id: int) -> Row | None:
        row = self._database.execute(f"SELECT * FROM {table} WHERE id = ?", [row_id]).fetchone()
        return list(row) if row else None


class History:
    """Steps made before the project was opened can be undone too; another window's cannot."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._done: list[tuple[int, str]] = store.rows(
            "SELECT id, action FROM history WHERE NOT undone ORDER BY id"
        )
        self._undone: list[tuple[int, str]] = []

    @property
    def next_undo(self) -> str | None:
        return self._done[-1][1] if self._done else None

    @property
    def next_redo(self) -> str | None:
        return self._undone[-1][1] if self._undone else None

    @contextmanager
    def step(self, action: str) -> Iterator[Edit]:
        """Save the block's edits, and the means to undo them, in one transaction."""
        with self._store.transaction() as database:
            edit = Edit(database)
            yield edit
            if not edit.changes:
                return
            [(step_id,)] = database.execute(
                "INSERT INTO history (action, changes) VALUES (?, ?) RETURNING id",
                [action, json.dumps(edit.changes)],
            ).fetchall()
        self._done.append((step_id, action))
        self._undone.clear()

    def undo(self) -> str | None:
        """Take back the last step and name it; None if there is none."""
        return self._move(self._done, self._undone, undoing=True)

    def redo(self) -> str | None:
        return self._move(self._undone, self._done, undoing=False)

    def _move(
        self, source: list[tuple[int, str]], target: list[tuple[int, str]], *, undoing: bool
    ) -> str | None:
        if not source:
            return None
        step_id, action = source[-1]
        [(recorded,)] = self._store.rows("SELECT changes FROM history WHERE id = ?", [step_id])
        changes: list[Change] = json.loads(recorded)
        if undoing:
            changes = [(table, after, before) for table, before, after in reversed(changes)]
        try:
            with self._store.transaction() as database:
                edit = Edit(database)
                for change in changes:
                    edit.replay(*change)
                database.execute("UPDATE history SET undone = ? WHERE id = ?", [undoing, step_id])
        except sqlite3.IntegrityError:
            source.pop()
            raise CellphenoError(
                f'"{action}" was left as it is, because another window has changed the same '
                "labels since. Change them by clicking instead."
            ) from None
        target.append(source.pop())
        return action
