"""Undo and redo for whatever changes a project's results: a step is the rows it changed."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Literal, NamedTuple

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.project.storage.changes import (
    Change,
    EditedTable,
    Snapshot,
    changes_between,
    imported_rows,
    reach_of,
    read_row,
    replay,
)
from napari_cellpheno.project.storage.database import Database

# The values of a step's `undone`. One that is closed can be neither undone nor redone.
_DONE, _CLOSED, _UNDONE = range(3)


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
        before = read_row(self._database, table, row_id)
        self._database.update(table, row_id, **values)
        after = read_row(self._database, table, row_id)
        if after != before:
            self.changes.append(Change(table, before, after))

    def delete(self, table: EditedTable, row_id: int) -> None:
        if before := read_row(self._database, table, row_id):
            self._database.write(f"DELETE FROM {table} WHERE id = ?", [row_id])
            self.changes.append(Change(table, before, None))


class _Step(NamedTuple):
    id: int
    action: str


class History:
    """The steps that can be undone and redone.

    Those made before the project was opened are among them; another window's are not.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        # A damaged history stops only what needs it, so that labels can still be exported.
        with suppress(CellphenoError):
            self.load()

    def load(self) -> None:
        """Read the steps, unless that is done. Refuses if they are damaged."""
        _ = self._done, self._undone

    @cached_property
    def _done(self) -> list[_Step]:
        return self._steps(_DONE)

    @cached_property
    def _undone(self) -> list[_Step]:
        return self._steps(_UNDONE)[::-1]

    @property
    def next_undo(self) -> str | None:
        """The action that `undo` would take back, if any."""
        return self._done[-1].action if self._done else None

    @property
    def next_redo(self) -> str | None:
        """The action that `redo` would repeat, if any."""
        return self._undone[-1].action if self._undone else None

    def reach(self, *, undoing: bool) -> Literal["labels", "inputs", "project"]:
        """What the next undo or redo changes: labels, the plates' inputs, or the whole project."""
        steps = self._done if undoing else self._undone
        return reach_of(self._changes(steps[-1]) if steps else [])

    @contextmanager
    def step(self, action: str) -> Iterator[Edit]:
        """Save the block's edits, and the means to undo them, in one transaction."""
        self.load()
        with self._database.transaction():
            edit = Edit(self._database)
            yield edit
            if not edit.changes:
                return
            self._database.write(
                "UPDATE history SET undone = ? WHERE undone = ?", [_CLOSED, _UNDONE]
            )
            step_id = self._database.insert(
                "history", {"action": action, "changed_rows": json.dumps(edit.changes)}
            )
            self._database.after_commit(lambda: self._done.append(_Step(step_id, action)))
            self._database.after_commit(self._undone.clear)

    @contextmanager
    def importing(self, action: str) -> Iterator[None]:
        """Make one step of what the block does to plate maps and to imported masks and tables.

        An import can take minutes, so this opens no transaction. If the block stops halfway,
        what it has done is the step.
        """
        self.load()
        before = imported_rows(self._database)
        try:
            yield
        finally:
            if changes := changes_between(before, imported_rows(self._database)):
                with self.step(action) as edit:
                    edit.changes += changes

    @contextmanager
    def choosing(self, action: str, table: EditedTable, row_id: object) -> Iterator[None]:
        """Make one step of what the block does to one row, such as a setting by its name."""

        def snapshot() -> Snapshot:
            row = read_row(self._database, table, row_id)
            return {(table, row_id): row} if row else {}

        with self.step(action) as edit:
            before = snapshot()
            yield
            edit.changes += changes_between(before, snapshot())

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

    def _steps(self, state: int) -> list[_Step]:
        query = "SELECT id, action FROM history WHERE undone = ? ORDER BY id"
        return [_Step(row["id"], row["action"]) for row in self._database.rows(query, [state])]

    def _changes(self, step: _Step) -> list[Change]:
        [row] = self._database.rows("SELECT changed_rows FROM history WHERE id = ?", [step.id])
        return [Change(*change) for change in json.loads(row["changed_rows"])]

    def _move(self, source: list[_Step], target: list[_Step], *, undoing: bool) -> str | None:
        if not source:
            return None
        step = source[-1]
        changes = self._changes(step)
        try:
            with self._database.transaction():
                made = [replay(self._database, change) for change in _directed(changes, undoing)]
                self._database.update(
                    "history",
                    step.id,
                    undone=_UNDONE if undoing else _DONE,
                    changed_rows=json.dumps(_directed(made, undoing)),
                )
        except sqlite3.IntegrityError:
            self._database.update("history", source.pop().id, undone=_CLOSED)
            raise CellphenoError(
                f'"{step.action}" was left as it is, because another window or command has '
                "changed the same things since. Label or import them again instead."
            ) from None
        target.append(source.pop())
        return step.action


def _directed(changes: list[Change], backwards: bool) -> list[Change]:
    """Changes as they are, or those that take them back."""
    if not backwards:
        return changes
    return [Change(table, after, before) for table, before, after in reversed(changes)]
