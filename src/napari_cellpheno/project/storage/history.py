"""Undo and redo for labels, phenotypes and the audit: an edit is the rows that it changed."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple, TypeAlias

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.project.storage.database import Database

EditedTable: TypeAlias = Literal["labels", "phenotypes", "audit"]
RowValues: TypeAlias = dict[str, Any]


class Change(NamedTuple):
    """A row, by column, as it was and as it became. None stands for no row."""

    table: EditedTable
    before: RowValues | None
    after: RowValues | None


class Edit:
    """The row changes that make up one step of the history."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.changes: list[Change] = []

    def insert(self, table: EditedTable, **values: object) -> int:
        """Add a row, and return its id."""
        row_id = self._database.insert(table, values)
        self.changes.append(Change(table, None, {"id": row_id, **values}))
        return row_id

    def update(self, table: EditedTable, row_id: int, **values: object) -> None:
        before = self._row(table, row_id)
        self._database.update(table, row_id, **values)
        after = self._row(table, row_id)
        if after != before:
            self.changes.append(Change(table, before, after))

    def delete(self, table: EditedTable, row_id: int) -> None:
        if before := self._row(table, row_id):
            self._database.write(f"DELETE FROM {table} WHERE id = ?", [row_id])
            self.changes.append(Change(table, before, None))

    def replay(self, change: Change) -> None:
        """Repeat a recorded change, unless the row has been changed since."""
        table, before, after = change
        row_id = (before or after or {})["id"]
        present = self._row(table, row_id)
        if before is None or present is None:
            untouched = before is present
        else:
            untouched = before.items() <= present.items()  # a later format may add columns
        if not untouched:
            raise sqlite3.IntegrityError
        self._database.write(f"DELETE FROM {table} WHERE id = ?", [row_id])
        if after:
            self._database.insert(table, after)

    def _row(self, table: EditedTable, row_id: int) -> RowValues | None:
        rows = self._database.rows(f"SELECT * FROM {table} WHERE id = ?", [row_id])
        return dict(rows[0]) if rows else None


class _Step(NamedTuple):
    id: int
    action: str


class History:
    """The steps that can be undone and redone.

    Those made before the project was opened can be undone too; another window's cannot.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        done = database.rows("SELECT id, action FROM history WHERE NOT undone ORDER BY id")
        self._done = [_Step(row["id"], row["action"]) for row in done]
        self._undone: list[_Step] = []

    @property
    def next_undo(self) -> str | None:
        """The action that `undo` would take back, if any."""
        return self._done[-1].action if self._done else None

    @property
    def next_redo(self) -> str | None:
        """The action that `redo` would repeat, if any."""
        return self._undone[-1].action if self._undone else None

    @contextmanager
    def step(self, action: str) -> Iterator[Edit]:
        """Save the block's edits, and the means to undo them, in one transaction."""
        with self._database.transaction():
            edit = Edit(self._database)
            yield edit
            if not edit.changes:
                return
            step_id = self._database.insert(
                "history", {"action": action, "changed_rows": json.dumps(edit.changes)}
            )
        self._done.append(_Step(step_id, action))
        self._undone.clear()

    def undo(self) -> str | None:
        """Take back the last step.

        Returns
        -------
        str or None
            What was undone, such as "Label a cell as Mitotic"; None if there was no step.
        """
        return self._move(self._done, self._undone, undoing=True)

    def redo(self) -> str | None:
        """Repeat the last step that was undone.

        Returns
        -------
        str or None
            What was redone; None if nothing had been undone.
        """
        return self._move(self._undone, self._done, undoing=False)

    def _move(self, source: list[_Step], target: list[_Step], *, undoing: bool) -> str | None:
        if not source:
            return None
        step = source[-1]
        [row] = self._database.rows("SELECT changed_rows FROM history WHERE id = ?", [step.id])
        changes = [Change(*change) for change in json.loads(row["changed_rows"])]
        if undoing:
            changes = [Change(table, after, before) for table, before, after in reversed(changes)]
        try:
            with self._database.transaction():
                edit = Edit(self._database)
                for change in changes:
                    edit.replay(change)
                self._database.update("history", step.id, undone=undoing)
        except sqlite3.IntegrityError:
            source.pop()
            raise CellphenoError(
                f'"{step.action}" was left as it is, because another window has changed the same '
                "labels since. Change them by clicking instead."
            ) from None
        target.append(source.pop())
        return step.action
