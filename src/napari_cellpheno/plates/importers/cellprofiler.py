"""CellProfiler's tables of objects, joined by parent into one row for each cell."""

import contextlib
import re
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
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
from napari_cellpheno.wording import counted, first_few

_IMAGE_TABLE = re.compile(r"(.*?)(?:Per_)?Image", re.IGNORECASE)
_NOT_OBJECTS = re.compile(r"Experiment.*|.*relationship.*|sqlite_.*", re.IGNORECASE)
_COMPARTMENTS = ("nuclei", "nucleus", "nuc", "cells", "cell", "cytoplasm", "cyto")
_IMAGE_KEYS = ("TableNumber", "ImageNumber")
_IMAGE_FILE = re.compile(r"((?!\.).*?)Image\.(?:csv|txt|tsv)", re.IGNORECASE)
_MAX_LINE = 1 << 20

NUMBER = "_Number_Object_Number"
"""How the column of an object's numbers ends."""


@dataclass
class Output:
    """The cells of one or more of CellProfiler's runs."""

    cells: pd.DataFrame
    optional: set[str] = field(default_factory=set)
    """The objects, such as spots, that a cell need not have."""
    failed: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The images of runs that did not finish, with the columns that say where they are from."""


def read_output(path: Path, notes: list[str]) -> Output | None:
    """The cells of a database, a folder of tables or one of those; None for any other table."""
    if path.is_dir():
        files = (path / name for name in scan(path).others)
        found = [file for file in files if _IMAGE_FILE.fullmatch(file.name)]
        if not found:
            raise CellphenoError(
                f"{path} has no Image.csv. Choose CellProfiler's output folder, or one table."
            )
        return _runs(path, {image: _object_files(image) for image in found}, notes)
    with reading_table(path), path.open("rb") as stream:
        if stream.read(15) == b"SQLite format 3":
            return _joined(path, [_database(path)], notes)
    for image in image_tables(path.parent):
        if path == image:
            return _runs(path.parent, {image: _object_files(image)}, notes)
        own = {name: file for name, file in _object_files(image).items() if file == path}
        if own and "ImageNumber" in _header(path):
            return _runs(path, {image: own}, notes)
    if _is_combined(path):
        table = _combined(path)
        return _joined(path, [(table, {"Object": table})], notes)
    return None


def image_tables(folder: Path, pattern: str = "*") -> list[Path]:
    """The tables of images, one for each run, among the files of a folder that fit a pattern."""
    return sorted(file for file in folder.glob(pattern) if _IMAGE_FILE.fullmatch(file.name))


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
        if name != "Image" and name + NUMBER not in table:
            table = table.assign(**{name + NUMBER: numbers.where(table[own].notna().any(axis=1))})
    return table


def _object_files(image: Path) -> dict[str, Path]:
    """The tables of objects of the run to which a table of images belongs, even empty ones."""
    prefix = image.stem[: -len("Image")]
    return {
        name: path
        for path in sorted(image.parent.glob(f"[!.]*{image.suffix}"))
        if path != image and path.name.startswith(prefix)
        if not _NOT_OBJECTS.fullmatch(name := path.stem.removeprefix(prefix))
        if "ObjectNumber" in _header(path) or (_is_empty(path) and name.lower() in _COMPARTMENTS)
    }


def _is_empty(path: Path) -> bool:
    return not _header(path).strip()


def _runs(path: Path, runs: dict[Path, dict[str, Path]], notes: list[str]) -> Output:
    """The cells of runs, each given by its tables. One that lacks a compartment has failed."""
    expected = {name for files in runs.values() for name in files if name.lower() in _COMPARTMENTS}
    failures = {}
    for image, files in runs.items():
        lacking = [name for name in sorted(expected) if name not in files or _is_empty(files[name])]
        if lacking or _is_empty(image):
            run = image.parent.name if image.parent != path else image.name
            failures[image] = f"{run} (no {' or '.join(lacking) or 'images'})"
    if len(failures) == len(runs):
        raise CellphenoError(
            f"{path} has empty or missing tables in {first_few(list(failures.values()), 3)}. "
            "Run CellProfiler again on those images."
        )

    def read(file: Path) -> pd.DataFrame:
        return _combined(file) if _is_combined(file) else read_table(file, notes=notes)

    finished = (
        (read(image), {name: read(file) for name, file in files.items()})
        for image, files in runs.items()
        if image not in failures
    )
    output = _joined(path, finished, notes)
    if failures:
        notes.append(
            f"Left out {counted(len(failures), 'run')} that failed, with empty or missing tables: "
            f"{first_few(list(failures.values()))}."
        )
    if images := [read(image) for image in failures if not _is_empty(image)]:
        output.failed = pd.concat(images, ignore_index=True)
    return output


def _joined(
    path: Path, runs: Iterable[tuple[pd.DataFrame, dict[str, pd.DataFrame]]], notes: list[str]
) -> Output:
    """The cells of runs, each given as its table of images and its tables of objects."""
    losses: Counter[str] = Counter()
    outputs = [_join(path, images, tables, losses) for images, tables in runs]
    notes += [f"{what}: {count:,}." for what, count in losses.items() if count]
    filled = [each.cells for each in outputs if len(each.cells)] or [outputs[0].cells]
    optional = {name for each in outputs for name in each.optional}
    return Output(pd.concat(filled, ignore_index=True), optional)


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


def _join(
    path: Path, images: pd.DataFrame, tables: dict[str, pd.DataFrame], losses: Counter[str]
) -> Output:
    """A row for each cell, with its objects side by side and its image's metadata.

    Nuclei, cells and cytoplasms must all exist; other objects add columns where they do.
    `losses` counts the objects that are left out or averaged, by what is to be said of them.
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
            losses[f"Objects of {name} averaged within their cells"] += len(objects[name])
            if own_column != name + NUMBER:
                table = table.drop(columns=name + NUMBER)
        table = table[[*keys, *(column for column in table.columns if column not in cells)]]
        how: Literal["inner", "left"] = "inner" if name.lower() in _COMPARTMENTS else "left"
        cells = cells.merge(table, how, left_on=[*keys, cells_column], right_on=[*keys, own_column])
        if name + NUMBER in cells:  # nothing can be linked to an average
            joined.append(name)
        waiting.remove(name)
    losses[f"Objects of {first} left out for lack of a compartment"] += len(objects[first]) - len(
        cells
    )
    for name in waiting:
        losses[f"Objects of {name} left out, as they are related to no cell"] += len(objects[name])
    described = images[[*keys, *_descriptions(images)]].drop_duplicates(keys)
    cells = cells.drop(
        columns=[column for column in described.columns if column in cells and column not in keys]
    )
    cells = pd.concat([cells, cells[first + NUMBER].rename("ObjectNumber")], axis=1)
    cells = described.merge(cells, "right", on=keys).sort_values([*keys, "ObjectNumber"])
    optional = {name for name in objects if name != first and name.lower() not in _COMPARTMENTS}
    return Output(cells, optional)


def _objects(kind: str, table: pd.DataFrame, keys: list[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each object's own table, with its name before every column.

    Per_Object holds all objects side by side, lined up by number although they need not correspond.
    """
    names = [column.removesuffix(NUMBER) for column in table.columns if column.endswith(NUMBER)]
    if not names and "ObjectNumber" in table:
        table = table.drop(columns=NUMBER[1:], errors="ignore")
        table = table.rename(columns={"ObjectNumber": NUMBER[1:]})
        shared = (*keys, "Metadata_", f"{kind}_")
        table = table.rename(
            columns=lambda column: column if column.startswith(shared) else f"{kind}_{column}"
        )
        names = [kind]
    for name in names:
        longer = tuple(f"{other}_" for other in names if other.startswith(f"{name}_"))
        own = [column for column in table.columns if column.startswith((f"{name}_", "Metadata_"))]
        part = table[[*keys, *(column for column in own if not column.startswith(longer))]]
        yield name, part[pd.to_numeric(part[name + NUMBER]) > 0]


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
                yield name, other + NUMBER, f"{name}_Parent_{other}"
            elif f"{other}_Parent_{name}" in objects[other]:
                yield name, f"{other}_Parent_{name}", name + NUMBER


def _descriptions(images: pd.DataFrame) -> list[str]:
    """The columns that say where an image is from. Files that were read come before those saved."""
    names = {name.removeprefix("Image_"): name for name in images.columns}
    kept = [short for short in names if short.startswith(("Metadata_", "PathName_"))]
    files = [match for short in names if (match := FILE_COLUMN.match(short))]
    files.sort(key=lambda match: f"Width_{match[1]}" not in names)
    return [names[short] for short in (*kept, *(match[0] for match in files))]
