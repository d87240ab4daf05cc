"""The database's table of plates."""

import dataclasses
import json
import os
from pathlib import Path
from typing import Any, Literal, TypeAlias

from pydantic import TypeAdapter

from napari_cellpheno.plates import Plate
from napari_cellpheno.project.storage.database import Database

JsonColumn: TypeAlias = Literal["plate_map", "roles", "calibration", "fingerprint"]
"""What is kept about a plate as a JSON object."""

_PLATE_JSON = TypeAdapter(Plate)


class PlateTable:
    """Queries on the plates of the project in `folder`."""

    def __init__(self, database: Database, folder: Path) -> None:
        self._database = database
        self._folder = folder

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
        query = "SELECT name, description, relative_root FROM plates WHERE id = ?"
        [row] = self._database.rows(query, [plate_id])
        plate = dataclasses.replace(_PLATE_JSON.validate_json(row["description"]), name=row["name"])
        beside = (self._folder / row["relative_root"]).resolve()
        inside = beside.is_relative_to(self._folder)
        if inside or (not plate.root.exists() and beside.exists()):
            return dataclasses.replace(plate, root=beside)  # they moved with the project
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


def _relative(root: Path, folder: Path) -> str:
    if root.anchor != folder.anchor:  # another Windows drive
        return root.as_posix()
    return Path(os.path.relpath(root, folder)).as_posix()
