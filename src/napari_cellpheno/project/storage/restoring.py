"""Repairing a damaged project, or taking one back to a backup."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.files import WriteError
from napari_cellpheno.project.storage.backups import (
    TIME_FORMAT,
    Backup,
    back_up,
    copy_file,
    is_sound,
    list_backups,
    opened,
    table_names,
)
from napari_cellpheno.project.storage.database import connect, new_database_file
from napari_cellpheno.project.storage.folder import BACKUPS, DATABASE_NAME
from napari_cellpheno.project.storage.migrations import FORMAT_VERSION, format_of, migrate
from napari_cellpheno.wording import counted

_Tables = dict[str, list[sqlite3.Row]]

# Without these, labels have no images to be on.
_ESSENTIAL = ("settings", "plates", "fields")


def restore_backup(folder: str | Path, backup: Backup | None = None) -> str:
    """Repair a damaged project, or take one back to a backup. Its present database is kept.

    Parameters
    ----------
    folder
        The project's folder.
    backup
        One of `list_backups`. By default a damaged database keeps every table that can still be
        read and takes the others from the latest backup, and a sound one goes back to the latest
        backup that differs from it.

    Returns
    -------
    str
        What was done, for the user.
    """
    folder = Path(folder).expanduser()
    present = _readable_tables(folder / DATABASE_NAME)
    backups = [each for each in list_backups(folder) if _is_sound_file(each.path)]
    if not _is_sound_file(folder / DATABASE_NAME):
        done = _repair(folder, present, backup or next(iter(backups), None), keep=backup is None)
    elif backup is None and _restore_corrections(folder):
        return "Restored the damaged corrections from their backups. Nothing else was changed."
    else:
        is_new = back_up(folder)
        backup = backup or next(iter(backups if is_new else backups[1:]), None)
        if backup is None:
            raise CellphenoError(f"{folder} is not damaged, and has no earlier backup.")
        with _merged(backup, {"sqlite_sequence": present["sqlite_sequence"]}) as restored:
            _overwrite(folder / DATABASE_NAME, restored)
        done = f"Went back to the backup of {backup}. What it replaced is the latest backup."
    _restore_corrections(folder)
    return done


def _repair(folder: Path, present: _Tables, backup: Backup | None, *, keep: bool) -> str:
    """Replace a damaged database. With `keep`, its readable tables outrank the backup's."""
    path = folder / DATABASE_NAME
    has_labels = {"labels", "phenotypes"} <= present.keys()
    if backup is None and not (has_labels and present.keys() >= set(_ESSENTIAL)):
        raise CellphenoError(
            f"{path} cannot be repaired, and {folder / BACKUPS} holds no backup. "
            + _rescue_labels(folder, present)
        )
    if not (keep and has_labels):  # the backup's labels go with its own fields and history
        present = {name: rows for name, rows in present.items() if name == "sqlite_sequence"}
    damaged = folder / BACKUPS / f"damaged-{datetime.now():{TIME_FORMAT}}.sqlite"
    copy_file(path, damaged)
    with _merged(backup, present) as repaired:
        [(labels,)] = repaired.execute(
            "SELECT COUNT(phenotype_id) FROM labels WHERE field_id IN (SELECT id FROM fields)"
        )
        [(stored,)] = repaired.execute("SELECT COUNT(phenotype_id) FROM labels")
        try:
            _overwrite(path, repaired)
        except sqlite3.DatabaseError:  # too damaged for any window to have it open
            with new_database_file(path) as file:
                repaired.backup(file)
    source = "the damaged database" if "labels" in present else f"the backup of {backup}"
    done = f"Repaired {folder}, with {counted(labels, 'label')} from {source}."
    if stored > labels:
        done += f" {stored - labels:,} more are on fields that the backup lacks. "
        done += _rescue_labels(folder, present)
    return f"{done} The damaged file is kept as {damaged}."


def _rescue_labels(folder: Path, present: _Tables) -> str:
    """Write the labels that can be read to a table, with whatever is known of their fields."""
    import pyarrow as pa

    from napari_cellpheno.plates.importers.label_places import PIXELS
    from napari_cellpheno.table_files import write_table

    if not present.get("labels"):
        return "No label can be read from it."
    by_id = {
        table: {row["id"]: dict(row) for row in present.get(table, [])}
        for table in ("plates", "fields", "phenotypes")
    }
    rows = []
    for label in present["labels"]:
        field = by_id["fields"].get(label["field_id"], {})
        phenotype = by_id["phenotypes"].get(label["phenotype_id"], {})
        if label["phenotype_id"]:
            rows.append(
                {
                    "plate": by_id["plates"].get(field.get("plate_id"), {}).get("name", ""),
                    "field": field.get("name", f"unknown field {label['field_id']}"),
                    **{axis: label[axis] for axis in "xyz"},
                    "phenotype": phenotype.get("name", f"Phenotype {label['phenotype_id']}"),
                    "whole": "yes" if label["x"] is None else "",
                    "image": PIXELS + field["pixels"] if field.get("pixels") else "",
                }
            )
    file = folder / BACKUPS / "rescued-labels.csv"
    write_table(file, [pa.Table.from_pylist(rows)])
    return f"Its labels are written to {file}, for `cellpheno label`."


@contextmanager
def _merged(backup: Backup | None, tables: _Tables) -> Iterator[sqlite3.Connection]:
    """A database in memory: the backup or else an empty one, with these tables in place."""
    with closing(connect(":memory:")) as merged:
        if backup:
            with opened(backup.path) as source:
                source.backup(merged)
        migrate(merged)
        if "labels" in tables and "history" not in tables:  # the backup's fits other labels
            merged.execute("DELETE FROM history")
        # The counters come last, so that no id that a model knows is ever given again.
        for table in sorted(tables, key=lambda name: name == "sqlite_sequence"):
            merged.execute(f"DELETE FROM {table}")
            for row in tables[table]:
                columns, marks = ", ".join(row.keys()), ", ".join("?" for _ in row)
                merged.execute(f"INSERT INTO {table} ({columns}) VALUES ({marks})", tuple(row))
        yield merged


def _overwrite(path: Path, source: sqlite3.Connection) -> None:
    """Unlike a rename, this reaches windows that have the project open."""
    try:
        with closing(connect(path)) as target:
            source.backup(target)
    except sqlite3.OperationalError as error:
        raise WriteError.of(path, error) from error


def _readable_tables(path: Path) -> _Tables:
    """Every table of a database that can be read to its end, if it is in today's format."""
    tables = {}
    with suppress(sqlite3.DatabaseError), opened(path) as connection:
        if format_of(connection) != FORMAT_VERSION and not is_sound(connection):
            return {}
        for table in table_names():
            with suppress(sqlite3.DatabaseError):
                tables[table] = connection.execute(f"SELECT * FROM {table} NOT INDEXED").fetchall()
    return tables


def _is_sound_file(path: Path) -> bool:
    with suppress(sqlite3.DatabaseError), opened(path) as connection:
        return is_sound(connection)
    return False


def _restore_corrections(folder: Path) -> bool:
    """Put back the corrected masks that differ from their copies, and say whether any did."""
    restored = False
    for copy in (folder / BACKUPS).glob("corrected/*/*.tif"):
        original = folder / copy.relative_to(folder / BACKUPS)
        if not original.exists() or original.read_bytes() != copy.read_bytes():
            copy_file(copy, original)
            restored = True
    return restored
