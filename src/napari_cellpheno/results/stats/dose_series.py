"""Finding the dose series in a plate map, and fitting each."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_cellpheno.results.stats.counts import METADATA, PLATE, Tally
from napari_cellpheno.results.stats.dose_response import (
    MIN_DOSES,
    DoseResponse,
    HillCurve,
    fit_dose_response,
)
from napari_cellpheno.results.stats.intervals import Counts
from napari_cellpheno.results.stats.plate_design import PlateDesign, conversion

_REPLICATE = re.compile(r"(?<![a-z])(rep(licate|eat)?s?|rows?|col(umn)?s?|batch)(?![a-z])", re.I)
_COLUMNS = [
    *("Treatment", "Phenotype", "Wells", "EC50", "EC50Low", "EC50High", "Unit"),
    *("Start", "End", "Slope", "NotDetermined"),
]


@dataclass(frozen=True)
class DoseSeries:
    """The response of one phenotype to the doses of one treatment."""

    treatment: str
    phenotype: str
    unit: str
    fit: DoseResponse


def dosed_wells(tally: Tally, design: PlateDesign) -> pd.DataFrame:
    """The metadata, as text, of treated wells that have a dose, with a `dose` and a `unit`.

    Each treatment's doses are in its commonest unit, and NaN if they cannot be put in it.
    Treatments with no dose above zero are left out.
    """
    wells = tally.well_metadata.astype("string").fillna("")
    if design.dose is None:
        return wells[:0].assign(dose=np.nan, unit="")
    written = wells[METADATA + design.dose]
    units = wells[METADATA + design.unit] if design.unit else [""] * len(wells)
    wells["dose"], wells["unit"] = zip(*map(design.amount, written, units), strict=True)
    wells = wells[wells["Role"].isin(["sample", "positive"]) & (written != "")]
    treatments = wells[METADATA + design.treatment] if design.treatment else [""] * len(wells)
    uses = Counter(zip(treatments, wells["unit"].where(wells["dose"] > 0), strict=True))
    commonest_unit: dict[str, str] = {}
    for (treatment, unit), _ in uses.most_common():
        if pd.notna(unit):
            commonest_unit.setdefault(treatment, unit)
    target_units = [commonest_unit.get(treatment, "") for treatment in treatments]
    doses = wells["dose"] * list(map(conversion, wells["unit"], target_units))
    wells = wells.assign(dose=doses.mask(wells["dose"] == 0, 0), unit=target_units)
    return wells.loc[[treatment in commonest_unit for treatment in treatments]]


def dose_series(tally: Tally, counts: Counts, design: PlateDesign) -> list[DoseSeries]:
    """Every dose series, fitted. The negative controls of its plates are its dose of zero."""
    if design.dose is None:
        return []
    wells = tally.well_metadata.astype("string").fillna("")
    cells = counts.sum(axis=1)
    controls = wells[(wells["Role"] == "negative") & (cells > 0)]
    dosed = dosed_wells(tally, design)
    dosed = dosed[dosed["dose"].notna() & (cells[dosed.index] > 0)]
    treatment_columns = [METADATA + design.treatment] if design.treatment else []
    conditions = _conditions(dosed, treatment_columns, tally.variables, design)
    series = []
    keys = [*treatment_columns, *conditions]
    for key, members in dosed.groupby(keys, sort=False) if keys else [((), dosed)]:
        doses = members["dose"]
        if doses[doses > 0].nunique() < MIN_DOSES:
            continue
        zeros = controls[controls[PLATE].isin(members[PLATE])]
        for condition in conditions:
            zeros = zeros[zeros[condition].isin(["", members[condition].iloc[0]])]
        rows = [*doses.index, *zeros.index]
        x = np.append(doses, np.zeros(len(zeros)))
        name = ", ".join(filter(None, map(str, key))) or design.dose
        for k, phenotype in enumerate(tally.phenotypes):
            fit = fit_dose_response(x, counts[rows, k] / cells[rows], cells[rows].astype(float))
            series.append(DoseSeries(name, phenotype, members["unit"].iloc[0], fit))
    return series


def _conditions(
    dosed: pd.DataFrame, treatment_columns: list[str], variables: Sequence[str], design: PlateDesign
) -> list[str]:
    """The other columns, such as a cell line, under whose values a series is repeated."""
    conditions: list[str] = []
    dosed = dosed.assign(screen=0)
    for variable in variables:
        if variable in (design.treatment, design.dose, design.unit) or _REPLICATE.search(variable):
            continue
        so_far = ["screen", *treatment_columns, *conditions]
        doses = dosed.groupby([*so_far, METADATA + variable])["dose"].nunique()
        if ((doses >= MIN_DOSES).groupby(so_far).sum() > 1).any():
            conditions.append(METADATA + variable)
    return conditions


def dose_table(series: Sequence[DoseSeries]) -> pd.DataFrame:
    """A row for each series: its EC50, its plateaus `Start` and `End`, or why it has none."""
    unknown = HillCurve(np.nan, np.nan, np.nan, np.nan)
    rows = []
    for each in series:
        fit = each.fit
        curve = fit.curve if fit.curve and not fit.failure_reason else unknown
        rows.append(
            {
                "Treatment": each.treatment,
                "Phenotype": each.phenotype,
                "Wells": len(fit.doses),
                "EC50": fit.ec50,
                "EC50Low": fit.low,
                "EC50High": fit.high,
                "Unit": each.unit,
                "Start": curve.start,
                "End": curve.end,
                "Slope": curve.slope,
                "NotDetermined": fit.failure_reason,
            }
        )
    return pd.DataFrame(rows, columns=_COLUMNS)
