"""Cells measured by other programs, as one table with a row for each cell."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.discovery.load_data import FILE_COLUMN, stored_path
from napari_cellpheno.plates.discovery.name_patterns import number_in
from napari_cellpheno.plates.importers.cellprofiler import NUMBER, Output, read_output
from napari_cellpheno.plates.importers.measurements import Groups, measurements
from napari_cellpheno.plates.paths import base_name
from napari_cellpheno.plates.tables.columns import column_key, integer_text, is_missing, time_text
from napari_cellpheno.plates.tables.dataframe import (
    mostly_numbers,
    read_table,
    role_columns,
    text_column,
)
from napari_cellpheno.plates.wells import as_well, well_at

IMAGE = ["plate", "well", "site", "field", "time", "image_number"]
"""The identifiers that tell a table's images apart."""

_MOST_TIME_POINTS = 5000
_OPTIONAL = re.compile(r"spot|foc(?:i|us)|speckle|punct|granule|vesicle|micronucle", re.IGNORECASE)


@dataclass(frozen=True)
class CellTable:
    """The cells of another program's table."""

    places: pd.DataFrame
    """For each cell, the columns of `IMAGE`, `cell`, `x` and `y`."""
    features: pd.DataFrame
    numbers: pd.DataFrame
    """The number of each cell's nucleus, cytoplasm and so on, by the name of that object."""
    optional: set[str]
    """The objects that a cell need not have."""
    failed: pd.DataFrame
    """`places` for the images that the other program could not measure."""
    placed_by: list[str]
    """The columns that `places` were read from."""

    def only(self, kept: pd.Series) -> "CellTable":
        """The table of some of the cells."""
        places, features, numbers = (
            part[kept].reset_index(drop=True) for part in (self.places, self.features, self.numbers)
        )
        return replace(self, places=places, features=features, numbers=numbers)

    def lacking_features(self) -> pd.Series:
        """Whether each cell lacks most of the features that every cell should have."""
        optional = tuple(f"{name}_" for name in self.optional)
        missing = np.zeros(len(self.features), int)
        expected = 0
        for name, column in self.features.items():
            is_optional = str(name).startswith(optional) or _OPTIONAL.search(str(name))
            absent = ~np.isfinite(column.to_numpy())
            if not (is_optional or absent.all()):
                missing += absent
                expected += 1
        return pd.Series(2 * missing > expected, self.features.index)


def read_cell_table(path: str | PathLike[str], *, notes: list[str] | None = None) -> pd.DataFrame:
    r"""Read cells that another program measured.

    Parameters
    ----------
    path : str or path-like
        CellProfiler's output (its folder of CSV files, one of those, or its SQLite file), or any
        table with a row for each cell that `read_table` reads.
    notes : list of str, optional
        A list to which a sentence is added for each part of the table that is left out.

    Returns
    -------
    DataFrame
        A row for each cell: text in `plate`, `well` and `field` ("" where absent); numbers in
        `site`, and in `x` and `y` as the table gives them (NaN where absent); integers in
        `image_number` and `cell`; `time` as text, if the table gives times; and then the
        measurements as float32. Positions, identifiers, doses, earlier predictions and whatever is
        constant within wells or images are not among those.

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
    table = read_cells(Path(path), [] if notes is None else notes)
    places = (
        table.places if (table.places["time"] != "").any() else table.places.drop(columns="time")
    )
    cells = pd.concat([places, table.features], axis=1)
    # A training set may count other objects than `cell` does, and then has to find them there.
    cells.attrs["source"] = str(Path(path).resolve())
    return cells


def read_cells(path: Path, notes: list[str], known: Sequence[str] = ()) -> CellTable:
    """`read_cell_table` in full. `known` are the features of an earlier table, which are kept."""
    output = read_output(path, notes) or Output(read_table(path, notes=notes))
    table = output.cells.rename(columns=str).reset_index(drop=True)
    if table.empty:
        raise CellphenoError(f"{path} has no cells. Choose a table with a row for each cell.")
    places, used = _identifiers(path, table)
    others = table.drop(columns=[name for name in used if name not in known])
    features = measurements(path, others, _groupings(places), places[["x", "y"]], notes, known)
    if features.columns.empty:
        raise CellphenoError(
            f"{path} has no columns of numbers to use as features. Choose a table with a row for "
            f"each cell. {' '.join(notes)}".strip()
        )
    numbers = table[[name for name in table.columns if name.endswith(NUMBER)]]
    numbers = numbers.rename(columns=lambda name: name.removesuffix(NUMBER))
    failed = _identifiers(path, output.failed)[0] if len(output.failed) else places[:0]
    with np.errstate(over="ignore"):
        return CellTable(places, features.astype("float32"), numbers, output.optional, failed, used)


def _groupings(places: pd.DataFrame) -> dict[str, Groups]:
    """The wells and the images of cells."""
    return {
        title: places.groupby(columns, dropna=False).ngroup().to_numpy().astype(np.intp)
        for title, columns in (("wells", ["plate", "well"]), ("images", IMAGE))
    }


def _identifiers(path: Path, table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The columns that say which cell each row is, and where; and the names of their sources."""
    names = role_columns(table)
    if "time" in names and table[names["time"]].nunique() > _MOST_TIME_POINTS:
        del names["time"]  # a clock that was read for each cell
    roles = {role: table[name] for role, name in names.items()}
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
    sites = [text for text in site.unique() if not is_missing(text)]
    if words := [text for text in sites if not re.search(r"\d", text)]:
        raise CellphenoError(f"{path} has the site {words[0]!r}. Number the sites of each well.")
    site_numbers = {text: number_in(text) for text in sites}
    found["site"] = site.map(site_numbers).astype(float)
    found["field"] = field if (field != "").any() else _image_files(table)
    found["x"], found["y"] = (_position(path, table, roles, axis) for axis in "xy")
    times = text_column(roles.get("time", blank))
    times = times.map({text: time_text(text, names.get("time", "")) for text in times.unique()})
    images = found.groupby([*IMAGE[:4], times], sort=False, dropna=False).ngroup() + 1
    found["image_number"] = _integers(roles.get("image_number"), images)
    in_order = found.groupby([images, "image_number"]).cumcount() + 1
    # scikit-image calls an object's number its label.
    label = next((table[name] for name in table.columns if column_key(name) == "label"), None)
    found["cell"] = _integers(roles.get("cell", label), in_order)
    if "cell" not in roles and found.duplicated(["plate", "field", "image_number", "cell"]).any():
        found["cell"] = in_order
    found["time"] = times.astype(str)
    return found, [name for role, name in names.items() if role not in ("phenotype", "z", "whole")]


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


def _position(path: Path, table: pd.DataFrame, roles: dict[str, pd.Series], axis: str) -> pd.Series:
    """Each cell's x or y: the column of that name, or else a centre, the nucleus's first."""
    centres = [name for name in table.columns if name.lower().endswith(f"_center_{axis}")]
    centres.sort(key=lambda name: ("nuc" not in name.lower(), "Location" not in name))
    column = roles.get(axis, table[centres[0]] if centres else pd.Series(np.nan, table.index))
    if column.dtype.kind not in "iuf" and (found := mostly_numbers(column, path)):
        column = found[0]
    return pd.to_numeric(column, errors="coerce").astype(float)
