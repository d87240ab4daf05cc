"""Finding the dose series in a plate map, and fitting each."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_cellpheno.results.stats.counts import METADATA, PLATE, Tally
from napari_cellpheno.results.stats.dose_response import (
    LEAST_DOSES,
    Curve,
    DoseResponse,
    fit_dose_response,
)
from napari_cellpheno.results.stats.intervals import Counts
from napari_cellpheno.results.stats.plate_design import Layout, conversion

_REPLICATE = re.compile(r"(?<![a-z])(rep(licate|eat)?s?|rows?|col(umn)?s?|batch)(?![a-z])", re.I)
_COLUMNS = [
    *("Treatment", "Phenotype", "Wells", "EC50", "EC50Low", "EC50High", "Unit"),
    *("Start", "End", "Slope", "NotDetermined"),
]


@dataclass(frozen=True)
class Series:
    treatment: str
    phenotype: str
    unit: str
    fit: DoseResponse


def dosed_wells(tally: Tally, layout: Layout) -> pd.DataFrame:
    """The treated wells that the map gives a dose, as text, with a `dose` and a `unit`.

    Each treatment's doses are in its commonest unit, and NaN if they cannot be put in it.
    Treatments with no dose above zero are left out.
    """
    wells = tally.well_places.astype("string").fillna("")
    if layout.dose is None:
        return wells[:0].assign(dose=np.nan, unit="")
    written = wells[METADATA + layout.dose]
    units = wells[METADATA + layout.unit] if layout.unit else [""] * len(wells)
    wells["dose"], wells["unit"] = zip(*map(layout.amount, written, units), strict=True)
    wells = wells[wells["Role"].isin(["sample", "positive"]) & (written != "")]
    treatment = wells[METADATA + layout.treatment] if layout.treatment else [""] * len(wells)
    given = Counter(zip(treatment, wells["unit"].where(wells["dose"] > 0), strict=True))
    usual = {name: unit for (name, unit), _ in reversed(given.most_common()) if pd.notna(unit)}
    into = [usual.get(name, "") for name in treatment]
    doses = wells["dose"] * list(map(conversion, wells["unit"], into))
    wells = wells.assign(dose=doses.mask(wells["dose"] == 0, 0), unit=into)
    return wells.loc[[name in usual for name in treatment]]


def dose_series(tally: Tally, counts: Counts, layout: Layout) -> list[Series]:
    """Negative controls on a series' own plates are its dose of zero."""
    if layout.dose is None:
        return []
    places, cells = tally.well_places.astype("string").fillna(""), counts.sum(axis=1)
    controls = places[(places["Role"] == "negative") & (cells > 0)]
    dosed = dosed_wells(tally, layout)
    dosed = dosed[dosed["dose"].notna() & (cells[dosed.index] > 0)]
    named = [METADATA + layout.treatment] if layout.treatment else []
    conditions = _conditions(dosed, named, tally.variables, layout)
    found = []
    keys = [*named, *conditions]
    for key, members in dosed.groupby(keys, sort=False) if keys else [((), dosed)]:
        doses = members["dose"]
        if doses[doses > 0].nunique() < LEAST_DOSES:
            continue
        zeros = controls[controls[PLATE].isin(members[PLATE])]
        for condition in conditions:
            zeros = zeros[zeros[condition].isin(["", members[condition].iloc[0]])]
        rows, x = [*doses.index, *zeros.index], np.append(doses, np.zeros(len(zeros)))
        name = ", ".join(filter(None, map(str, key))) or layout.dose
        for k, phenotype in enumerate(tally.phenotypes):
            fit = fit_dose_response(x, counts[rows, k] / cells[rows], cells[rows].astype(float))
            found.append(Series(name, phenotype, members["unit"].iloc[0], fit))
    return found


def _conditions(
    dosed: pd.DataFrame, named: list[str], variables: Sequence[str], layout: Layout
) -> list[str]:
    """Other columns, such as a cell line, under each value of which a series is repeated."""
    conditions: list[str] = []
    dosed = dosed.assign(screen=0)
    for variable in variables:
        if variable in (layout.treatment, layout.dose, layout.unit) or _REPLICATE.search(variable):
            continue
        so_far = ["screen", *named, *conditions]
        doses = dosed.groupby([*so_far, METADATA + variable])["dose"].nunique()
        if ((doses >= LEAST_DOSES).groupby(so_far).sum() > 1).any():
            conditions.append(METADATA + variable)
    return conditions


def dose_table(series: Sequence[Series]) -> pd.DataFrame:
    """`Start` and `End` are the curve's plateaus. `NotDetermined` says why there is no EC50."""
    rows = []
    for each in series:
        fit, unknown = each.fit, Curve(np.nan, np.nan, np.nan, np.nan)
        curve = fit.curve if fit.curve and not fit.doubt else unknown
        numbers = fit.ec50, fit.low, fit.high, each.unit, curve.start, curve.end, curve.slope
        rows.append((each.treatment, each.phenotype, len(fit.doses), *numbers, fit.doubt))
    return pd.DataFrame(rows, columns=_COLUMNS)
