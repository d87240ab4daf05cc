"""Finding the dose series in a plate map, and fitting each."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_cellpheno.results.dose import LEAST_DOSES, Curve, DoseResponse, fit_dose_response
from napari_cellpheno.results.intervals import Counts
from napari_cellpheno.results.layout import Layout, conversion
from napari_cellpheno.results.tally import METADATA, PLATE, Tally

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


def dose_series(tally: Tally, counts: Counts, layout: Layout) -> list[Series]:
    """Negative controls on a series' own plates are its dose of zero."""
    if layout.dose is None:
        return []
    places, cells = tally.well_places, counts.sum(axis=1)
    wells = places.astype("string").fillna("")
    units = wells[METADATA + layout.unit] if layout.unit else [""] * len(wells)
    amounts = list(map(layout.amount, wells[METADATA + layout.dose], units))
    wells["dose"], wells["unit"] = zip(*amounts, strict=True)
    controls = wells[(wells["Role"] == "negative") & (cells > 0)]
    dosed = wells[wells["Role"].isin(["sample", "positive"]) & (wells["dose"] >= 0) & (cells > 0)]
    named = [METADATA + layout.treatment] if layout.treatment else []
    conditions = _conditions(dosed, named, tally.variables, layout)
    found = []
    keys = [*named, *conditions]
    for key, members in dosed.groupby(keys, sort=False) if keys else [((), dosed)]:
        given = members[members["dose"] > 0]
        if len(given) < LEAST_DOSES:
            continue
        [(unit, _)] = Counter(given["unit"]).most_common(1)
        doses = members["dose"] * [conversion(each, unit) for each in members["unit"]]
        doses = doses.mask(members["dose"] == 0, 0).dropna()
        if doses[doses > 0].nunique() < LEAST_DOSES:
            continue
        zeros = controls[controls[PLATE].isin(members[PLATE])]
        for condition in conditions:
            zeros = zeros[zeros[condition].isin(["", members[condition].iloc[0]])]
        rows, x = [*doses.index, *zeros.index], np.append(doses, np.zeros(len(zeros)))
        name = ", ".join(filter(None, map(str, key))) or layout.dose
        for k, phenotype in enumerate(tally.phenotypes):
            fit = fit_dose_response(x, counts[rows, k] / cells[rows], cells[rows].astype(float))
            found.append(Series(name, phenotype, unit, fit))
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
