"""The parts of a project folder, by name."""

from pathlib import Path
from typing import Literal, TypeAlias

from napari_cellpheno.project import digests

DATABASE_NAME = "project.sqlite"
BACKUPS = "backups"

FieldFile: TypeAlias = Literal[
    "imported_masks", "corrected", "imported_cells", "masks", "features", "objects", "predictions"
]
"""The kinds of file that a field can have. Its `FieldRecord` holds the digest of each."""

_SUBFOLDERS_AND_SUFFIXES: dict[FieldFile, tuple[str, str]] = {
    "imported_masks": ("given", ".tif"),
    "corrected": ("corrected", ".tif"),
    "imported_cells": ("given_cells", ".parquet"),
    "masks": ("masks", ".tif"),
    "features": ("features", ".parquet"),
    "objects": ("objects", ".parquet"),
    "predictions": ("predictions", ".parquet"),
}


def is_project(folder: Path) -> bool:
    """Whether a folder holds a project's database."""
    return (folder / DATABASE_NAME).is_file()


def field_path(folder: Path, kind: FieldFile, field_id: int, digest: str | None) -> Path:
    """The path of a field's file. It is named after what it was made from, so it never changes."""
    subfolder, suffix = _SUBFOLDERS_AND_SUFFIXES[kind]
    return folder / subfolder / f"{field_id // 1000:03}" / f"{field_id}-{digest}{suffix}"


def imported_objects_path(folder: Path, field_id: int, name: str) -> Path:
    """The path of a field's imported mask of one kind of object."""
    return (
        folder
        / "given_objects"
        / f"{field_id // 1000:03}"
        / f"{field_id}-{digests.digest(name)}.tif"
    )


def backup_path(folder: Path, version: int) -> Path:
    """Where the database is copied before it is migrated from that format."""
    return folder / BACKUPS / f"project-format-{version}.sqlite"
