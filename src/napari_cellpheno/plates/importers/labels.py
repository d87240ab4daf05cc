"""Files of labels: places in fields, or whole wells."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.importers.label_places import (
    PIXELS,
    may_be_position,
    whole_lines,
    with_pixels,
    with_positions,
)
from napari_cellpheno.plates.tables.columns import (
    TextTable,
    cell_at,
    column_key,
    file_mark,
    find_roles,
    find_table,
    has_wells,
    integer_text,
    is_missing,
    is_unlabelled,
    left_out,
    time_text,
)
from napari_cellpheno.plates.tables.numbers import plain_number, refuse_thousands
from napari_cellpheno.plates.tables.rows import Row, encoding_notes, read_sheets
from napari_cellpheno.wording import counted, first_few


class LabelRow(NamedTuple):
    """One label as a file gives it: a row of what `read_labels` returns."""

    plate: str
    well: str
    site: float
    field: str
    x: float
    y: float
    phenotype: str
    line: int
    z: float = math.nan
    time: str = ""
    pixels: str = ""


def label_frame(labels: Iterable[LabelRow]) -> pd.DataFrame:
    """Labels as a DataFrame whose columns have the same types even if it is empty."""
    frame = pd.DataFrame(list(labels), columns=list(LabelRow._fields))
    frame = frame.astype(dict(LabelRow.__annotations__))
    return frame.drop(columns=[name for name in ("time", "pixels") if (frame[name] == "").all()])


def guarded(phenotype: str) -> str:
    """A phenotype as a label file spells it. One called NA needs an apostrophe before it."""
    return f"'{phenotype}" if is_unlabelled(phenotype) else phenotype


def read_labels(path: str | PathLike[str], *, notes: list[str] | None = None) -> pd.DataFrame:
    r"""Read a file of labels for single cells or for whole wells.

    Parameters
    ----------
    path : str or path-like
        A CSV, TSV, Parquet or spreadsheet file. Each row has a phenotype, and either a field or a
        well with x and y, or a well alone. An exported table of cells is such a file.
    notes : list of str, optional
        A list to which a sentence is added for each part of the file that is left out.

    Returns
    -------
    DataFrame
        Text in `plate`, `well`, `field` and `phenotype` ("" where absent); numbers in `site`, in
        `x` and `y` (pixels) and in `z` (the plane, from 0), with NaN where absent; and the file's
        `line`. If the file gives times, `time` has them as text, such as "24h" or "3"; and if it
        is an export, `pixels` has the digest of each field's images. Rows with no phenotype, or
        with one such as NA or #N/A, are left out.

    Raises
    ------
    CellphenoError
        If the file labels nothing, or a row does not say where its label belongs.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = Path(folder, "labels.csv")
    ...     _ = file.write_text("image,x,y,class\nB02_s1,40,25,mitotic\n", encoding="utf-8")
    ...     labels = read_labels(file)
    >>> labels[["field", "x", "y", "phenotype"]].to_numpy().tolist()
    [['B02_s1', 40.0, 25.0, 'mitotic']]
    """
    file = Path(path)
    notes = [] if notes is None else notes
    notes += encoding_notes(file)
    sheets = read_sheets(file, _is_relevant)
    found = {name: find_table(file, rows, _is_header) for name, rows in sheets.items()}
    tables = [table for table in found.values() if table]
    if not tables:
        raise CellphenoError(
            f"{file} has no header for labels. Name its columns field, x, y and phenotype, or well "
            "and phenotype. A training set of CellProfiler Analyst needs its table too (--table)."
        )
    if unread := [name for name, table in found.items() if sheets[name] and not table]:
        notes.append(f"Left out, with no header for labels: the sheet {first_few(unread)}.")
    labels = [label for table in tables for label in _labels(table, notes)]
    if not labels:
        raise CellphenoError(f"{file} labels nothing. Fill in its column of phenotypes.")
    return label_frame(labels)


def _is_relevant(column: str) -> bool:
    """Whether a column may bear on labels. The features of a Parquet export need not be read."""
    return bool(find_roles([column]) or may_be_position(column))


def _is_header(cells: list[str]) -> bool:
    roles = find_roles(cells)
    return "phenotype" in roles and ("field" in roles or has_wells(roles))


def _labels(table: TextTable, notes: list[str]) -> Iterable[LabelRow]:
    """The labels of the rows that have a phenotype."""
    _refuse_repeated_columns(table)
    table, rows = table.whole()
    notes += table.unread(rows)
    table = with_pixels(_without_object_labels(table, rows), rows)
    rows = _labelled(table, rows, notes)
    if not rows:
        return
    table = with_positions(table, rows, notes)
    used = table.roles.values()
    if unused := [name for i, name in enumerate(table.header) if name and i not in used]:
        column = table.header[table.roles["phenotype"]]
        notes.append(f"Took the phenotypes from {column}, and did not use {first_few(unused)}.")
    has_points = bool(table.roles.keys() & {"x", "y"})
    wholes = whole_lines(table, rows, notes)
    time_heading = cell_at(Row(0, table.header), table.roles.get("time"))
    coordinates = {table.cell(row, axis) for row in rows for axis in "xyz"}
    mark = file_mark(table.path, coordinates)
    refuse_thousands(coordinates, mark, str(table.path))
    for row in rows:
        well = table.well(row)
        field, site = table.cell(row, "field"), table.cell(row, "site")
        if well and not site and integer_text(field).isdecimal():  # it counts within its well
            field, site = "", field
        x, y, z = (_coordinate(table, row, axis, mark) for axis in "xyz")
        is_whole = row.line in wholes
        if is_whole and not (math.isnan(x) and math.isnan(y)):
            raise CellphenoError(
                f"{table.where(row)} is marked as whole, but has a position. Remove one of the two."
            )
        if has_points and math.isnan(x + y) and not is_whole:
            raise CellphenoError(
                f"{table.where(row)} does not say where its cell is. Give it both x and y. To "
                "label a whole well or field, write yes in a column named whole."
            )
        if not (well or (field and (has_points or is_whole))):
            raise CellphenoError(
                f"{table.where(row)} does not say where its label belongs. "
                "Give a field with both x and y, or a well."
            )
        if math.isnan(x) and integer_text(table.cell(row, "cell")).isdecimal():
            raise CellphenoError(
                f"{table.where(row)} gives a cell's number but not its place. Add columns x and y, "
                "or remove the numbers to label whole wells."
            )
        phenotype = table.cell(row, "phenotype")
        if phenotype[1:] and phenotype == guarded(phenotype[1:]):
            phenotype = phenotype[1:]
        place = table.cell(row, "plate"), well, _site(table, row, site), field, x, y
        time = time_text(table.cell(row, "time"), time_heading)
        pixels = table.cell(row, "pixels").lower().removeprefix(PIXELS)
        yield LabelRow(*place, phenotype, row.line, z, time, pixels)


def _labelled(table: TextTable, rows: Sequence[Row], notes: list[str]) -> list[Row]:
    """The rows that have a phenotype. A dash is none, unless others are a plus."""
    names = [table.cell(row, "phenotype") for row in rows]
    dashes = () if "+" in names else ("-", "–", "—")
    absent = {name for name in set(names) if is_unlabelled(name) or name in dashes}
    if blank := names.count(""):
        notes.append(f"Left out {counted(blank, 'row')} with no phenotype.")
    rows_and_names = list(zip(rows, names, strict=True))
    marked = [(row.line, name) for row, name in rows_and_names if name and name in absent]
    notes += left_out(marked, "row", "whose phenotype is marked as missing")
    return [row for row, name in rows_and_names if name not in absent]


def _without_object_labels(table: TextTable, rows: list[Row]) -> TextTable:
    """The table, with a Label column of numbers beside a phenotype taken for the cells' numbers.

    In an export, Label is the user's phenotype. In scikit-image's tables it numbers the objects.
    """
    label = table.roles["phenotype"]
    others = find_roles(["" if column_key(name) == "label" else name for name in table.header])
    numbers = all(integer_text(cell_at(row, label)).isdecimal() for row in rows)
    if numbers and "cell" not in others and others.get("phenotype", label) != label:
        return replace(table, roles=others | {"cell": label})
    return table


def _refuse_repeated_columns(table: TextTable) -> None:
    keys = [column_key(name) for name in table.header]
    for position in table.roles.values():
        if keys.count(keys[position]) > 1:
            raise CellphenoError(
                f"{table.path} has two columns named {table.header[position]}. Remove one."
            )


def _coordinate(table: TextTable, row: Row, axis: str, mark: str) -> float:
    """A row's x, y or z; NaN if it has none."""
    text = table.cell(row, axis)
    if is_missing(text):
        return math.nan
    try:
        value = float(plain_number(text, mark, table.where(row)))
    except CellphenoError:
        raise
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise CellphenoError(f"{table.where(row)}: {axis} is {text!r}. Write a number of pixels.")
    return value


def _site(table: TextTable, row: Row, text: str) -> float:
    """The number in a site such as "3" or "s3"; NaN if there is no site."""
    if is_missing(text):
        return math.nan
    match = re.fullmatch(r"[A-Za-z_ ]*([0-9]{1,9})", integer_text(text))
    if not match:
        raise CellphenoError(f"{table.where(row)}: the site is {text!r}. Write a whole number.")
    return float(match[1])
