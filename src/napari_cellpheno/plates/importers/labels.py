"""Files of labels: places in fields, or whole wells."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.tables.columns import (
    MISSING,
    TextTable,
    cell_at,
    column_key,
    file_mark,
    find_roles,
    find_table,
    has_wells,
    integer_text,
)
from napari_cellpheno.plates.tables.numbers import plain_number
from napari_cellpheno.plates.tables.rows import Row, read_sheets

_AXIS = re.compile(r"(?<![A-Za-z])[xy](?![a-z])|[XY](?![a-z])")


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


def label_frame(labels: Iterable[LabelRow]) -> pd.DataFrame:
    """Labels as a DataFrame whose columns have the same types even if it is empty."""
    frame = pd.DataFrame(list(labels), columns=list(LabelRow._fields))
    return frame.astype(dict(LabelRow.__annotations__))


def read_labels(path: str | PathLike[str]) -> pd.DataFrame:
    r"""Read a file of labels for single cells or for whole wells.

    Parameters
    ----------
    path : str or path-like
        A CSV, TSV, Parquet or spreadsheet file. Each row has a phenotype, and either a field or a
        well with x and y, or a well alone. An exported table of cells is such a file.

    Returns
    -------
    DataFrame
        Text in `plate`, `well`, `field` and `phenotype` ("" where absent); numbers in `site`, in
        `x` and `y` (pixels) and in `z` (the plane, from 0), with NaN where absent; and the file's
        `line`. Rows with no phenotype are left out.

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
    found = (
        find_table(file, rows, _is_header) for rows in read_sheets(file, _is_relevant).values()
    )
    tables = [table for table in found if table]
    if not tables:
        raise CellphenoError(
            f"{file} has no header for labels. "
            "Name its columns field, x, y and phenotype, or well and phenotype."
        )
    labels = [label for table in tables for label in _labels(table)]
    if not labels:
        raise CellphenoError(f"{file} labels nothing. Fill in its column of phenotypes.")
    return label_frame(labels)


def _is_relevant(column: str) -> bool:
    """Whether a column may bear on labels. The features of a Parquet export need not be read."""
    return bool(find_roles([column]) or _AXIS.search(column))


def _is_header(cells: list[str]) -> bool:
    roles = find_roles(cells)
    return "phenotype" in roles and ("field" in roles or has_wells(roles))


def _labels(table: TextTable) -> Iterable[LabelRow]:
    """The labels of the rows that have a phenotype."""
    _check_header(table)
    rows = list(table.rows)
    table = _without_object_labels(table, rows)
    rows = [row for row in rows if table.cell(row, "phenotype")]
    mark = file_mark(table.path, (table.cell(row, axis) for row in rows for axis in "xyz"))
    for row in rows:
        well = table.well(row)
        field, site = table.cell(row, "field"), table.cell(row, "site")
        if (
            well and not site and integer_text(field).isdecimal()
        ):  # a "field" that counts within its well
            field, site = "", field
        x, y, z = (_coordinate(table, row, axis, mark) for axis in "xyz")
        if math.isnan(x) != math.isnan(y) or not (well or (field and not math.isnan(x))):
            raise CellphenoError(
                f"{table.where(row)} does not say where its label belongs. "
                "Give a field with both x and y, or a well."
            )
        if math.isnan(x) and integer_text(table.cell(row, "cell")).isdecimal():
            raise CellphenoError(
                f"{table.where(row)} gives a cell's number but not its place. Add columns x and y, "
                "or remove the numbers to label whole wells."
            )
        plate, phenotype = table.cell(row, "plate"), table.cell(row, "phenotype")
        yield LabelRow(plate, well, _site(table, row, site), field, x, y, phenotype, row.line, z)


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


def _check_header(table: TextTable) -> None:
    """Refuse repeated columns, and coordinates under names that are not recognised."""
    keys = [column_key(name) for name in table.header]
    for position in table.roles.values():
        if keys.count(keys[position]) > 1:
            raise CellphenoError(
                f"{table.path} has two columns named {table.header[position]}. Remove one."
            )
    # Unrecognised coordinates would turn labels of single cells into labels of whole wells.
    alike = defaultdict(list)
    for name in filter(_AXIS.search, table.header):
        alike[_AXIS.sub("", name)].append(name)
    axes = max(alike.values(), key=len, default=[])
    if len(axes) > 1 and not table.roles.keys() & {"x", "y"}:
        raise CellphenoError(
            f"{table.path}: if {axes[0]} and {axes[1]} are positions in pixels, name them x and y. "
            "Otherwise remove them."
        )


def _coordinate(table: TextTable, row: Row, axis: str, mark: str) -> float:
    """A row's x, y or z; NaN if it has none."""
    text = table.cell(row, axis)
    if text.lower() in MISSING:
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
    if text.lower() in MISSING:
        return math.nan
    match = re.fullmatch(r"[A-Za-z_ ]*([0-9]{1,9})", integer_text(text))
    if not match:
        raise CellphenoError(f"{table.where(row)}: the site is {text!r}. Write a whole number.")
    return float(match[1])
