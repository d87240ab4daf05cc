"""The database's table of plates."""

import dataclasses
import json
import os
import sqlite3
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, TypeAlias

from pydantic import TypeAdapter

from napari_cellpheno.plates import Plate
from napari_cellpheno.project.storage.changes import Change
from napari_cellpheno.project.storage.database import Database

JsonColumn: TypeAlias = Literal["plate_map", "roles", "calibration", "fingerprint"]
"""What is kept about a plate as a JSON object."""

_PLATE_JSON = TypeAdapter(Plate)
_SOURCES = "SELECT id, name, description, relative_root FROM plates"


class PlateTable:
    """Queries on the plates of the project in `folder`."""

    def __init__(self, database: Database, folder: Path) -> None:
        self._database = database
        self._folder = folder
        # Each plate that is added is compared with all the others.
        self._parse = cache(partial(_parse_source, folder))

    def ids(self, *, removed: bool) -> list[int]:
        """The plates in use or else the removed ones, in the order of adding."""
        query = "SELECT id FROM plates WHERE removed = ? ORDER BY id"
        return [row["id"] for row in self._database.rows(query, [removed])]

    def names(self) -> dict[int, str]:
        """The name of every plate, by id."""
        rows = self._database.rows("SELECT id, name FROM plates")
        return {row["id"]: row["name"] for row in rows}

    def add(self, name: str) -> int:
        """Start a plate, and return its id. `set_source` completes it."""
        return self._database.insert("plates", {"name": name})

    def rename(self, plate_id: int, name: str) -> None:
        self._database.update("plates", plate_id, name=name)

    def is_removed(self, plate_id: int) -> bool:
        [row] = self._database.rows("SELECT removed FROM plates WHERE id = ?", [plate_id])
        return bool(row["removed"])

    def set_removed(self, plate_id: int, removed: bool) -> None:
        self._database.update("plates", plate_id, removed=removed)

    def source(self, plate_id: int) -> Plate:
        """The plate, without its fields, rooted where its images are now."""
        [row] = self._database.rows(f"{_SOURCES} WHERE id = ?", [plate_id])
        return self._source_in(row)

    def sources(self) -> dict[int, Plate]:
        """`source` of every plate by id: those in use, then the removed ones."""
        rows = self._database.rows(f"{_SOURCES} ORDER BY removed, id")
        return {row["id"]: self._source_in(row) for row in rows}

    def _source_in(self, row: sqlite3.Row) -> Plate:
        plate, moved = self._parse(row["name"], row["description"], row["relative_root"])
        if moved and not plate.root.exists() and moved.root.exists():
            return moved
        return plate

    def set_source(self, plate_id: int, plate: Plate) -> None:
        """Store where a plate's images are and how they are laid out, but not its fields."""
        description = _PLATE_JSON.dump_json(dataclasses.replace(plate, fields=(), skipped=()))
        self._database.update(
            "plates",
            plate_id,
            description=description.decode(),
            relative_root=_relative(plate.root, self._folder),
        )

    def value(self, plate_id: int, column: JsonColumn) -> dict[str, Any]:
        """What is kept about a plate; empty if nothing is."""
        [row] = self._database.rows(f"SELECT {column} FROM plates WHERE id = ?", [plate_id])
        return dict(json.loads(row[column] or "{}"))

    def set_value(self, plate_id: int, column: JsonColumn, value: dict[str, Any]) -> None:
        self._database.update("plates", plate_id, **{column: json.dumps(value)})

    def edit_value(self, plate_id: int, column: JsonColumn, value: dict[str, Any]) -> list[Change]:
        """`set_value`, returning what a step of the history needs to undo it."""
        if value == self.value(plate_id, column):
            return []
        [row] = self._database.rows(f"SELECT id, {column} FROM plates WHERE id = ?", [plate_id])
        self.set_value(plate_id, column, value)
        return [Change("plates", dict(row), {"id": plate_id, column: json.dumps(value)})]


def _parse_source(
    folder: Path, name: str, description: str, relative_root: str
) -> tuple[Plate, Plate | None]:
    """A stored plate, and the same where it would be if it had moved with the project."""
    plate = dataclasses.replace(_PLATE_JSON.validate_json(description), name=name)
    moved = dataclasses.replace(plate, root=(folder / relative_root).resolve())
    if moved.root == plate.root or moved.root.is_relative_to(folder):
        return moved, None
    return plate, moved


def _relative(root: Path, folder: Path) -> str:
    if root.anchor != folder.anchor:  # another Windows drive
        return root.as_posix()
    return Path(os.path.relpath(root, folder)).as_posix()
