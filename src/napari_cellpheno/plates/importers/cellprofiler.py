"""CellProfiler's tables of objects, joined by parent into one row for each cell."""

import contextlib
import re
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import pandas as pd

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.discovery.load_data import FILE_COLUMN
from napari_cellpheno.plates.discovery.scan import scan
from napari_cellpheno.plates.tables.dataframe import read_table, read_under_two_headers
from napari_cellpheno.plates.tables.rows import (
    PARQUET,
    SPREADSHEETS,
    read_sheets,
    reading_table,
    text_encoding,
)

_IMAGE_TABLE = re.compile(r"(.*?)(?:Per_)?Image", re.IGNORECASE)
_NOT_OBJECTS = re.compile(r"Experiment.*|.*relationship.*|sqlite_.*", re.IGNORECASE)
_COMPARTMENTS = ("nuclei", "nucleus", "nuc", "cells", "cell", "cytoplasm", "cyto")
_IMAGE_KEYS = ("TableNumber", "ImageNumber")
_NUMBER = "_Number_Object_Number"
_MAX_LINE = 1 << 20


def read_output(path: Path) -> pd.DataFrame | None:
    """The cells of a database, a folder of CSV files or one of those; None for any other table."""
    if path.is_dir():
        found = [path / name for name in scan(path).others if name.lower().endswith("image.csv")]
        if not found:
            raise CellphenoError(
                f"{path} has no Image.csv. Choose CellProfiler's output folder, or one table."
            )
        return pd.concat([_csv_output(image) for image in found], ignore_index=True)
    with reading_table(path), path.open("rb") as stream:
        if stream.read(15) == b"SQLite format 3":
            return _join(path, *_database(path))
    for image in sorted(path.parent.glob("*Image.csv")):
        same_run = path.suffix == ".csv" and path.name.startswith(image.name[: -len("Image.csv")])
        if path == image or (same_run and "ImageNumber" in _header(path)):
            return _csv_output(image, only=None if path == image else path)
    if _is_combined(path):
        table = _combined(path)
        return _join(path, table, {"Object": table})
    return None


def _two_lines(path: Path) -> tuple[str, str]:
    """The first two lines of a text table; empty for a table of any other kind."""
    if path.suffix.lower() in SPREADSHEETS + PARQUET:
        return "", ""
    with reading_table(path), path.open(encoding=text_encoding(path), errors="replace") as stream:
        return stream.readline(_MAX_LINE), stream.readline(_MAX_LINE)


def _is_combined(path: Path) -> bool:
    """Whether a table has several objects side by side, named in a row above its header."""
    first, second = (line.lstrip('\ufeff"') for line in _two_lines(path))
    return (
        first.startswith("Image") and second.startswith("ImageNumber") and "ObjectNumber" in second
    )


def _header(path: Path) -> str:
    """The line that names a table's columns."""
    first, second = _two_lines(path)
    return second if _is_combined(path) else first


def _combined(path: Path) -> pd.DataFrame:
    """A combined table in the form of a database's Per_Object."""
    table = read_under_two_headers(path)
    table = table.rename(columns=lambda column: re.sub(r"^Image_|^.+_(?=Metadata_)", "", column))
    table = table.loc[:, ~table.columns.duplicated()]
    numbers = table.pop(
        next(column for column in table.columns if column.endswith("_ObjectNumber"))
    )
    for name in dict.fromkeys(next(iter(read_sheets(path)[""])).cells):
        own = [column for column in table.columns if column.startswith(f"{name}_")]
        if name != "Image" and name + _NUMBER not in table:
            table = table.assign(**{name + _NUMBER: numbers.where(table[own].notna().any(axis=1))})
    return table


def _csv_output(image: Path, only: Path | None = None) -> pd.DataFrame:
    """The cells of the run to which an Image.csv belongs, from all its objects or `only` one."""
    prefix = image.name[: -len("Image.csv")]
    beside = [only] if only else sorted(image.parent.glob("[!.]*.csv"))
    objects = {}
    for path in beside:
        name = path.stem.removeprefix(prefix)
        if path == image or not path.name.startswith(prefix) or _NOT_OBJECTS.fullmatch(name):
            continue
        if "ObjectNumber" in _header(path):
            objects[name] = _combined(path) if _is_combined(path) else read_table(path)
    return _join(only or image.parent, read_table(image), objects)


def _database(path: Path) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """The table of images in a SQLite file, and its tables of objects by name."""
    # The empty host keeps the address valid for a network share that the user chose.
    address = re.sub(r"^file://(?!/)", "file:////", path.resolve().as_uri())
    with contextlib.closing(sqlite3.connect(f"{address}?mode=ro", uri=True)) as database:

        def read(name: str) -> pd.DataFrame:
            quoted = name.replace('"', '""')
            chunks = pd.read_sql(f'SELECT * FROM "{quoted}"', database, chunksize=20_000)
            return pd.concat(chunks, ignore_index=True)

        listed = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        names = [name for (name,) in listed]
        images = [match for name in names if (match := _IMAGE_TABLE.fullmatch(name))]
        if len(images) != 1:
            raise CellphenoError(
                f"{path} has {len(images)} Per_Image tables. Choose the database of one "
                "CellProfiler run."
            )
        image_table, prefix = images[0].group(0, 1)
        kinds = {name.removeprefix(prefix).removeprefix("Per_"): name for name in names}
        return read(image_table), {
            kind: read(name)
            for kind, name in kinds.items()
            if name != image_table and not _NOT_OBJECTS.fullmatch(kind)
        }


def _join(path: Path, images: pd.DataFrame, tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """A row for each cell, with its objects side by side and its image's metadata.

    Nuclei, cells and cytoplasms must all exist; other objects add columns where they do.
    """
    keys = [key for key in _IMAGE_KEYS if key in images]
    objects = {
        name: part
        for kind, table in tables.items()
        if keys and set(keys) <= set(table.columns)
        for name, part in _objects(kind, table, keys)
    }
    if not objects:
        raise CellphenoError(f"{path} holds no table of objects. Export them from CellProfiler.")
    first, *waiting = sorted(objects, key=lambda name: _precedence(name, objects[name]))
    cells = objects[first]
    joined = [first]
    while link := next(_links(objects, joined, waiting), None):
        name, cells_column, own_column = link
        table = objects[name]
        if table.duplicated([*keys, own_column]).any():  # several to a cell, such as speckles
            table = table.groupby([*keys, own_column], as_index=False).mean(numeric_only=True)
        table = table[[*keys, *(column for column in table.columns if column not in cells)]]
        how: Literal["inner", "left"] = "inner" if name.lower() in _COMPARTMENTS else "left"
        cells = cells.merge(table, how, left_on=[*keys, cells_column], right_on=[*keys, own_column])
        joined.append(name)
        waiting.remove(name)
    described = images[[*keys, *_descriptions(images)]].drop_duplicates(keys)
    cells = cells.drop(
        columns=[column for column in described.columns if column in cells and column not in keys]
    )
    cells = cells.rename(columns={first + _NUMBER: "ObjectNumber"})
    return described.merge(cells, "right", on=keys).sort_values([*keys, "ObjectNumber"])


def _objects(kind: str, table: pd.DataFrame, keys: list[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each object's own table, with its name before every column.

    Per_Object holds all objects side by side, lined up by number although they need not correspond.
    """
    names = [column.removesuffix(_NUMBER) for column in table.columns if column.endswith(_NUMBER)]
    if not names and "ObjectNumber" in table:
        table = table.drop(columns=_NUMBER[1:], errors="ignore")
        table = table.rename(columns={"ObjectNumber": _NUMBER[1:]})
        shared = (*keys, "Metadata_", f"{kind}_")
        table = table.rename(
            columns=lambda column: column if column.startswith(shared) else f"{kind}_{column}"
        )
        names = [kind]
    for name in names:
        longer = tuple(f"{other}_" for other in names if other.startswith(f"{name}_"))
        own = [column for column in table.columns if column.startswith((f"{name}_", "Metadata_"))]
        part = table[[*keys, *(column for column in own if not column.startswith(longer))]]
        yield name, part[pd.to_numeric(part[name + _NUMBER]) > 0]


def _precedence(name: str, table: pd.DataFrame) -> tuple[int, bool, int]:
    """A sort key for objects: compartments first, then those with no parent, then the commonest."""
    order = (*_COMPARTMENTS, name.lower()).index(name.lower())
    return order, any("_Parent_" in column for column in table.columns), -len(table)


def _links(
    objects: dict[str, pd.DataFrame], joined: list[str], waiting: list[str]
) -> Iterator[tuple[str, str, str]]:
    """An object that can be joined next, with the columns to match: the cells', and its own."""
    for name in waiting:
        for other in joined:
            if f"{name}_Parent_{other}" in objects[name]:
                yield name, other + _NUMBER, f"{name}_Parent_{other}"
            elif f"{other}_Parent_{name}" in objects[other]:
                yield name, f"{other}_Parent_{name}", name + _NUMBER


def _descriptions(images: pd.DataFrame) -> list[str]:
    """The columns that say where an image is from. Files that were read come before those saved."""
    names = {name.removeprefix("Image_"): name for name in images.columns}
    kept = [short for short in names if short.startswith(("Metadata_", "PathName_"))]
    files = [match for short in names if (match := FILE_COLUMN.match(short))]
    files.sort(key=lambda match: f"Width_{match[1]}" not in names)
    return [names[short] for short in (*kept, *(match[0] for match in files))]
