"""The `Metadata_` columns of a table of wells or fields, and grouping rows by them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.results.settings import ResultSettings
from napari_cellpheno.results.stats.intervals import Counts
from napari_cellpheno.results.stats.plate_design import PlateDesign

METADATA = "Metadata_"
PLATE = "Metadata_Plate"
WELL = "Metadata_Well"
SITE = "Metadata_Site"
TIME = "Metadata_Time"
TIME_UNIT = "Metadata_TimeUnit"
FIELD = "Metadata_Field"


def groups_of(table: pd.DataFrame, *columns: str) -> Counts:
    """A number for each row, equal where `columns` agree, in order of first appearance."""
    return np.asarray(table.groupby(list(columns), sort=False, dropna=False).ngroup(), np.intp)


def first_rows(table: pd.DataFrame, group: Counts) -> pd.DataFrame:
    """The first row of each group."""
    return table.iloc[np.unique(group, return_index=True)[1]].reset_index(drop=True)


def rows_by_group(group: Counts) -> list[Counts]:
    """The rows of each group, in the order of the groups' numbers."""
    return np.split(np.argsort(group, kind="stable"), np.bincount(group).cumsum()[:-1])


def time_columns(table: pd.DataFrame) -> list[str]:
    """The columns of the time and its unit, or none if the table has a single time point."""
    if TIME not in table or table[TIME].nunique() < 2:
        return []
    return [name for name in (TIME, TIME_UNIT) if name in table]


def wells_of(fields: pd.DataFrame) -> Counts:
    """Each field's row among the wells, which have a row for each time point.

    A field that is in no well stands for one.
    """
    without_well = fields[FIELD][fields[WELL] == ""]
    return groups_of(fields.assign(alone=without_well), PLATE, WELL, *time_columns(fields), "alone")


def many_plates(table: pd.DataFrame) -> bool:
    """Whether a table has more than one plate."""
    return table[PLATE].nunique() > 1


def well_names(table: pd.DataFrame, *, with_plate: bool) -> "pd.Series[str]":
    """The name of each row's well, or of its field if it is in no well."""
    names = table[WELL].where(table[WELL] != "", table.get(FIELD, ""))
    return table[PLATE].astype(str) + " " + names if with_plate else names


def time_names(table: pd.DataFrame) -> list[str]:
    """Each row's time for people, such as "24 h" or "time 3"."""
    units = table[TIME_UNIT].fillna("") if TIME_UNIT in table else [""] * len(table)
    times = (f"{time:g}" if isinstance(time, float) else str(time) for time in table[TIME])
    return [f"{at} {unit}" if unit else f"time {at}" for at, unit in zip(times, units, strict=True)]


def described(table: pd.DataFrame, variables: Iterable[str]) -> list[str]:
    """Each row's values in some plate-map columns, as one text such as "taxol 0.3"."""

    def as_word(value: object) -> str:
        return f"{value:g}" if isinstance(value, float) else str(value)

    rows = table[[METADATA + name for name in variables]].astype(object).to_numpy()
    return [" ".join(as_word(value) for value in row if pd.notna(value)) for row in rows]


def matching(controls: pd.DataFrame, wells: pd.DataFrame, columns: Iterable[str]) -> pd.DataFrame:
    """The controls that agree with some wells in `columns`. A blank agrees with anything."""
    for name in columns:
        if wells[name].notna().any():
            controls = controls[controls[name].isna() | controls[name].isin(wells[name])]
    return controls


def variables_of(table: pd.DataFrame) -> list[str]:
    """The plate map's columns, without their `Metadata_` prefix."""
    own = (PLATE, WELL, SITE, TIME, TIME_UNIT, FIELD)
    mapped = (str(name) for name in table if str(name).startswith(METADATA))
    return [name.removeprefix(METADATA) for name in mapped if name not in own]


def variables_named(table: pd.DataFrame, given: str | Sequence[str]) -> list[str]:
    """Columns of the plate map, or "Plate", from their names in any case.

    "Time" is dropped, since time points are always kept apart.
    """
    known = [*variables_of(table), "Plate"]
    by_key = {name.casefold(): name for name in reversed(known)}
    found = []
    for name in [given] if isinstance(given, str) else given:
        wanted = name.strip().removeprefix(METADATA)
        if match := wanted if wanted in known else by_key.get(wanted.casefold()):
            found.append(match)
        elif wanted.casefold() != "time" or not time_columns(table):
            raise CellphenoError(
                f'The plate map has no column "{name}". Give one of: {", ".join(known)}.'
            )
    return list(dict.fromkeys(found))


def design_of(table: pd.DataFrame, settings: ResultSettings) -> PlateDesign:
    """The columns of treatments and doses: as `settings` name them, or else recognised."""
    design = PlateDesign.of(variables_of(table))
    for kind, given in {"treatment": settings.treatment, "dose": settings.dose}.items():
        try:
            for name in variables_named(table, given or ()):
                design = replace(design, **{kind: name})
        except CellphenoError as error:  # a stored choice may outlive its plate map
            raise CellphenoError(
                f"Cannot use the chosen {kind} column. {error} Change it under Options in "
                f"the Results dock, or give --{kind} auto."
            ) from None
    return design
