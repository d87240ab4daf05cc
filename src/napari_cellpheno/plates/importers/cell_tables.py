"""Cells measured by other programs, as one table with a row for each cell."""

import re
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.discovery.load_data import FILE_COLUMN, stored_path
from napari_cellpheno.plates.discovery.name_patterns import number_in
from napari_cellpheno.plates.importers.cellprofiler import read_output
from napari_cellpheno.plates.paths import base_name
from napari_cellpheno.plates.tables.columns import column_key, find_roles, integer_text
from napari_cellpheno.plates.tables.dataframe import read_table, role_columns, text_column
from napari_cellpheno.plates.wells import as_well, well_at

# This decides what is imported. Which of those columns a model learns from is a narrower choice,
# made by `feature_columns`: an orientation, say, is kept for export but never classified on.
_NOT_A_MEASUREMENT = re.compile(
    r"(?:^|_)(?:Metadata|Location|Parent|Number_Object|FileName|PathName|Probability)_"
    r"|(?:Image|Object|Table)Number|_Center_[XYZ]$|BoundingBox(?:Min|Max)|^(?:bbox|centroid)\b"
    r"|^(?:Confidence|index|id|Unnamed: \d+)$",
    re.IGNORECASE,
)


def read_cell_table(path: str | PathLike[str]) -> pd.DataFrame:
    r"""Read cells that another program measured.

    Parameters
    ----------
    path : str or path-like
        CellProfiler's output (its folder of CSV files, one of those, or its SQLite file), or any
        table with a row for each cell that `read_table` reads.

    Returns
    -------
    DataFrame
        A row for each cell: text in `plate`, `well` and `field` ("" where absent); numbers in
        `site`, and in `x` and `y` as the table gives them (NaN where absent); integers in
        `image_number` and `cell`; and then the measurements as float32. Positions and object
        numbers are not among those.

    Raises
    ------
    CellphenoError
        If the table has no cells, or no measurements.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = Path(folder, "cells.csv")
    ...     _ = file.write_text("Well,x,y,Area\nb2,40,25,310\nb2,90,60,280\n", encoding="utf-8")
    ...     cells = read_cell_table(file)
    >>> cells[["well", "cell", "Area"]].to_numpy().tolist()
    [['B02', 1, 310.0], ['B02', 2, 280.0]]
    """
    file = Path(path)
    table = read_output(file)
    if table is None:
        table = read_table(file)
    table = table.rename(columns=str).reset_index(drop=True)
    features = [
        name
        for name, dtype in table.dtypes.items()
        if dtype.kind in "iufb"
        and not (find_roles([str(name)]) or _NOT_A_MEASUREMENT.search(str(name)))
    ]
    if table.empty or not features:
        lacking = "cells" if table.empty else "columns of numbers to use as features"
        raise CellphenoError(f"{file} has no {lacking}. Choose a table with a row for each cell.")
    with np.errstate(over="ignore"):
        return pd.concat([_identifiers(file, table), table[features].astype("float32")], axis=1)


def _identifiers(path: Path, table: pd.DataFrame) -> pd.DataFrame:
    """The columns that say which cell each row is, and where."""
    roles = {role: table[name] for role, name in role_columns(table).items()}
    blank = pd.Series("", table.index, dtype=str)
    plate, field, site = (
        text_column(roles.get(role, blank)) for role in ("plate", "field", "site")
    )
    well = _wells(
        path, *(text_column(roles.get(role, blank)) for role in ("well", "row", "column"))
    )
    if "site" not in roles and (well != "").all() and field.str.isdecimal().all():
        field, site = blank, field  # a "field" that counts within its well
    found = pd.DataFrame({"plate": plate, "well": well})
    site_numbers = {text: number_in(text) if text else np.nan for text in site.unique()}
    found["site"] = site.map(site_numbers).astype(float)
    found["field"] = field if (field != "").any() else _image_files(table)
    found["x"], found["y"] = (_position(table, roles, axis) for axis in "xy")
    images = (
        found.groupby(["plate", "well", "site", "field"], sort=False, dropna=False).ngroup() + 1
    )
    found["image_number"] = _integers(roles.get("image_number"), images)
    in_order = found.groupby([images, "image_number"]).cumcount() + 1
    # scikit-image calls an object's number its label.
    label = next((table[name] for name in table.columns if column_key(name) == "label"), None)
    found["cell"] = _integers(roles.get("cell", label), in_order)
    if "cell" not in roles and found.duplicated(["plate", "field", "image_number", "cell"]).any():
        found["cell"] = in_order
    return found


def _integers(column: pd.Series | None, default: pd.Series) -> pd.Series:
    """A column as integers, or `default` if it is absent or not all numbers."""
    numbers = default if column is None else pd.to_numeric(column, errors="coerce")
    return (numbers if np.isfinite(numbers).all() else default).astype("int64")


def _wells(path: Path, names: pd.Series, rows: pd.Series, columns: pd.Series) -> pd.Series:
    """Each row's well, from its name or else from its row and column."""
    written = names + "\n" + rows + "\n" + columns
    wells = {}
    for text in written.unique():
        name, row, column = text.rsplit("\n", 2)
        wells[text] = as_well(name) or well_at(integer_text(row), integer_text(column))
        if name and not wells[text]:
            raise CellphenoError(f"{path}: {name!r} is not a well. Write wells such as B02.")
    return written.map(wells).astype(str)


def _image_files(table: pd.DataFrame) -> pd.Series:
    """The first image that CellProfiler names, with its folder only if names alone are repeated."""
    first = next(filter(None, map(FILE_COLUMN.match, table.columns)), None)
    if first is None:
        return pd.Series("", table.index, dtype=str)
    channel = first[1]
    keys = [f"{kind}_{channel}".lower() for kind in ("FileName", "PathName", "URL")]
    names = {
        key: name for name in table.columns if (key := name.lower().removeprefix("image_")) in keys
    }
    parts = pd.DataFrame({key: text_column(table[name]) for key, name in names.items()})
    groups = parts.groupby(list(names), sort=False).ngroup()
    distinct = parts.drop_duplicates().itertuples(index=False)
    paths = [stored_path(dict(zip(names, row, strict=True)), channel) for row in distinct]
    short = [base_name(path) for path in paths]
    shown = short if len(set(short)) == len(short) else paths
    return groups.map(dict(enumerate(shown))).astype(str)


def _position(table: pd.DataFrame, roles: dict[str, pd.Series], axis: str) -> pd.Series:
    """Each cell's x or y: the column of that name, or else a centre, the nucleus's first."""
    centres = [name for name in table.columns if name.lower().endswith(f"_center_{axis}")]
    centres.sort(key=lambda name: ("nuc" not in name.lower(), "Location" not in name))
    column = roles.get(axis, table[centres[0]] if centres else pd.Series(np.nan, table.index))
    return pd.to_numeric(column, errors="coerce").astype(float)
