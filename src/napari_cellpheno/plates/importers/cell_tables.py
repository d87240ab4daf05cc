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
    """Read CellProfiler's output (its CSV folder, or SQLite) or a plain table of features.

    Returns
    -------
    DataFrame
        A row for each cell: text in `plate`, `well` and `field` ("" where absent); numbers in
        `site`, `x` and `y` (NaN where absent); integers in `image_number` and `cell`; and then the
        features as float32. Positions and object numbers are not features.
    """
    file = Path(path)
    table = read_output(file)
    table = read_table(file) if table is None else table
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
    found["site"] = site.map({s: number_in(s) if s else np.nan for s in site.unique()}).astype(
        float
    )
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
    numbers = default if column is None else pd.to_numeric(column, errors="coerce")
    return (numbers if np.isfinite(numbers).all() else default).astype("int64")


def _wells(path: Path, names: pd.Series, rows: pd.Series, columns: pd.Series) -> pd.Series:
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
    channel = next((m[1] for name in table.columns if (m := FILE_COLUMN.match(name))), None)
    if channel is None:
        return pd.Series("", table.index, dtype=str)
    keys = [f"{kind}_{channel}".lower() for kind in ("FileName", "PathName", "URL")]
    names = {
        key: name for name in table.columns if (key := name.lower().removeprefix("image_")) in keys
    }
    parts = pd.DataFrame({key: text_column(table[name]) for key, name in names.items()})
    groups = parts.groupby(list(names), sort=False).ngroup()
    distinct = parts.drop_duplicates().itertuples(index=False)
    paths = [stored_path(dict(zip(names, row, strict=True)), channel) for row in distinct]
    short = [base_name(path) for path in paths]
    return groups.map(dict(enumerate(short if len(set(short)) == len(short) else paths))).astype(
        str
    )


def _position(table: pd.DataFrame, roles: dict[str, pd.Series], axis: str) -> pd.Series:
    centres = [name for name in table.columns if name.lower().endswith(f"_center_{axis}")]
    centres.sort(key=lambda name: ("nuc" not in name.lower(), "Location" not in name))
    column = roles.get(axis, table[centres[0]] if centres else pd.Series(np.nan, table.index))
    return pd.to_numeric(column, errors="coerce").astype(float)
