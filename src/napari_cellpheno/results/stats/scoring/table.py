"""Reading a table of wells, from this program or another."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.wells import as_well, parse_well
from napari_cellpheno.results.stats.intervals import Floats
from napari_cellpheno.results.stats.metadata import METADATA, PLATE, TIME, WELL
from napari_cellpheno.results.stats.plate_design import roles_in
from napari_cellpheno.wording import first_few

_TIME_NAME = re.compile(r"metadata_(time.*|frame|t|hours?|days?)", re.I)
_MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "#div/0!"]


def column_named(table: pd.DataFrame, given: str) -> str:
    """A column's name in the table, from that name in any case, with or without its prefix."""
    if found := _find(table.columns, given):
        return found
    known = [str(name).removeprefix(METADATA) for name in table]
    raise CellphenoError(
        f'The table of wells has no column "{given}". It has: {first_few(known, 12)}.'
    )


def _find(names: Iterable[str], given: str) -> str | None:
    bare = given.strip().removeprefix(METADATA)
    for wanted in (given, METADATA + bare, bare):
        if wanted in names:
            return wanted
    spellings = {bare.casefold(), (METADATA + bare).casefold()}
    return next((name for name in names if str(name).strip().casefold() in spellings), None)


def as_text(column: "pd.Series[str]") -> "pd.Series[str]":
    """A column as text without surrounding spaces, and "" where it is missing."""
    codes, values = pd.factorize(column)
    words = np.array([*(str(value).strip() for value in values), ""], object)
    return pd.Series(words[codes], column.index, dtype=object)


def standard_table(wells: pd.DataFrame) -> pd.DataFrame:
    """The wells with their plate, well, time and role under the usual names, and usual roles."""
    # pandas' groupby leaves the plate and the well in the index.
    levels = [name for name in wells.index.names if name and name not in wells]
    table = (wells.reset_index(levels) if levels else wells).dropna(how="all")
    table = table.reset_index(drop=True)
    if table.empty:
        raise CellphenoError("The table of wells has no rows. Give one row for each well.")
    if len(twice := table.columns[table.columns.duplicated()]):
        raise CellphenoError(f'The table of wells has two columns "{twice[0]}". Rename one.')
    table = table.rename(columns={column_named(table, name): name for name in (PLATE, WELL)})
    if TIME not in table and _repeated(table).any():
        times = (table[name] for name in table if _TIME_NAME.fullmatch(str(name)))
        timed = (table.assign(**{TIME: time}) for time in times)
        table = next((each for each in timed if not _repeated(each).any()), table)
    if (repeated := _repeated(table)).any():
        plate, well = table.loc[repeated, [PLATE, WELL]].iloc[0]
        raise CellphenoError(
            f"The table has several rows for well {well} of plate {plate}. Give one row for each "
            f"well, or tell time points apart in a column {TIME}."
        )
    return table.assign(Role=_roles(table))


def _repeated(table: pd.DataFrame) -> "pd.Series[bool]":
    """Whether an earlier row is of the same plate, well and time, however the well is spelled."""
    place = pd.DataFrame({n: as_text(table[n]) for n in (PLATE, WELL, TIME) if n in table})
    place[WELL] = place[WELL].map({name: as_well(name) or name for name in place[WELL].unique()})
    return place.duplicated() & (place[WELL] != "")


def _roles(table: pd.DataFrame) -> "pd.Series[str]":
    """Each well's role, from the column of roles or else from the plate map's columns."""
    if stated := _find(table.columns, "Role"):
        described = table[[stated]].set_axis(["role"], axis=1)
    else:
        names = [name for name in table if str(name).startswith(METADATA)]
        described = table[names].drop(columns=[PLATE, WELL])
        described = described.rename(columns=lambda name: name.removeprefix(METADATA))
    if described.columns.empty:
        return pd.Series("sample", table.index)
    described = described.apply(as_text)
    kinds = described.groupby(list(described), sort=False).ngroup().astype(str)
    distinct = described.set_axis(kinds).drop_duplicates()
    roles = roles_in({str(name): dict(column) for name, column in distinct.items()})
    return kinds.map({kind: roles.get(kind, "sample") for kind in distinct.index})


def positions(table: pd.DataFrame) -> tuple[Floats, Floats]:
    """Each well's row and column, from 0. They are NaN where its name is that of no well."""
    codes, names = pd.factorize(as_text(table[WELL]))
    places = np.array([parse_well(name) if as_well(name) else (np.nan, np.nan) for name in names])
    return places[codes, 0] - 1.0, places[codes, 1] - 1.0


@dataclass(frozen=True, eq=False)
class Readout:
    """One number for each well, and the cells behind it. What is unknown is NaN.

    `cells` is what the value was computed from, and `density` the well's cells in each field.
    """

    name: str
    values: Floats
    cells: Floats
    density: Floats

    @property
    def is_fraction(self) -> bool:
        within = not ((self.values < 0) | (self.values > 1)).any()
        return self.name.startswith("Fraction_") and within


def read_readout(table: pd.DataFrame, name: str, denominator: str) -> Readout:
    """A readout from its own column or, for a fraction, from the counts."""
    everything, cells, fields = (_counts(table, each) for each in ("Cells", denominator, "Fields"))
    imaged = fields > 0
    usual_fields = np.median(fields[imaged]) if imaged.any() else 1
    density = everything * usual_fields / np.where(imaged, fields, usual_fields)
    count = _find(table.columns, "Count_" + name.removeprefix("Fraction_"))
    is_fraction = name.startswith("Fraction_")
    if is_fraction and count and np.isfinite(cells).any():
        counts = _counts(table, count)
        _refuse(table, counts > cells, f"{count} is more than {denominator}")
        values = counts / np.where(cells > 0, cells, np.nan)
    elif is_fraction and count and not _find(table.columns, name):
        raise CellphenoError(f"{name} needs each well's cells. Add them in a column {denominator}.")
    else:
        name = column_named(table, name)
        values = density if name == "Cells" else np.where(cells == 0, np.nan, _numbers(table, name))
    return Readout(name, np.where(fields == 0, np.nan, values), cells, density)


def _counts(table: pd.DataFrame, name: str) -> Floats:
    """A column of counts, or NaN if there is none."""
    counts = _numbers(table, name) if name in table else np.full(len(table), np.nan)
    _refuse(table, counts < 0, f"{name} is below zero")
    return counts


def _refuse(table: pd.DataFrame, wrong: NDArray[np.bool_], fault: str) -> None:
    if wrong.any():
        plate, well = table.loc[wrong, [PLATE, WELL]].iloc[0]
        raise CellphenoError(
            f"In well {well} of plate {plate}, {fault}. Correct the table, or leave that count "
            "blank."
        )


def _numbers(table: pd.DataFrame, name: str) -> Floats:
    column = pd.to_numeric(table[name], errors="coerce")
    unread = as_text(table[name][column.isna()])
    if len(unread := unread[[text.casefold() not in _MISSING for text in unread]]):
        raise CellphenoError(
            f'The column {name} holds "{unread.iloc[0]}", which is not a number. Correct it, or '
            "leave it blank."
        )
    values = column.to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)
