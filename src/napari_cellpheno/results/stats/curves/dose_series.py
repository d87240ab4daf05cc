"""Finding the dose series in a plate map, and fitting each."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_cellpheno.results.readouts import Readout
from napari_cellpheno.results.stats.curves.dose_response import (
    MIN_DOSES,
    DoseResponse,
    HillCurve,
    fit_dose_response,
)
from napari_cellpheno.results.stats.intervals import Floats
from napari_cellpheno.results.stats.metadata import (
    METADATA,
    PLATE,
    matching,
    time_columns,
    time_names,
    variables_of,
)
from napari_cellpheno.results.stats.plate_design import PlateDesign, conversion

_REPLICATE = re.compile(r"(?<![a-z])(rep(licate|eat)?s?|rows?|col(umn)?s?|batch)(?![a-z])", re.I)
_COLUMNS = [
    *("Readout", "Phenotype", "Wells", "EC50", "EC50Low", "EC50High", "Unit"),
    *("Start", "End", "Slope", "NotDetermined"),
]


@dataclass(frozen=True)
class DoseSeries:
    """One readout's response to the doses of one treatment.

    `time` holds the columns of its time point, if the screen has several.
    """

    treatment: str
    time: Mapping[str, object]
    readout: Readout
    unit: str
    fit: DoseResponse


def dosed_wells(wells: pd.DataFrame, design: PlateDesign) -> pd.DataFrame:
    """The metadata, as text, of treated wells that have a dose, with a `dose` and a `unit`.

    Each treatment's doses are in its commonest unit, and NaN if they cannot be put in it.
    Treatments with no dose above zero are left out.
    """
    if design.dose is None:
        return wells[:0].assign(dose=np.nan, unit="")
    wells = wells.filter(regex=f"^({METADATA}|Role$)").astype("string").fillna("")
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


def dose_series(
    wells: pd.DataFrame,
    values: Mapping[Readout, pd.DataFrame],
    design: PlateDesign,
    matched: Sequence[str],
) -> list[DoseSeries]:
    """Every dose series at each time, fitted to each readout's `Corrected` values.

    Its dose of zero is the negative controls of its plates that agree with it in `matched`.
    """
    dosed = dosed_wells(wells, design).dropna(subset="dose")
    treatment = [METADATA + design.treatment] if design.treatment else []
    conditions = _conditions(dosed, treatment, variables_of(wells), design)
    times = time_columns(wells)
    agreed = [*times, *conditions, *(METADATA + name for name in matched)]
    negatives = wells.loc[wells["Role"] == "negative", list(dict.fromkeys([PLATE, *agreed]))]
    series = []
    keys = [*treatment, *conditions, *times]
    for _, members in dosed.groupby(keys, sort=False) if keys else [((), dosed)]:
        doses = members["dose"]
        if doses[doses > 0].nunique() < MIN_DOSES:
            continue
        zeros = matching(negatives, wells.loc[members.index], [PLATE, *agreed])
        doses = doses.reindex([*doses.index, *zeros.index], fill_value=0)
        name = ", ".join(filter(None, members[[*treatment, *conditions]].iloc[0])) or design.dose
        time = {column: wells.at[members.index[0], column] for column in times}
        for readout, table in values.items():
            rows = table.loc[doses.index].assign(dose=doses).dropna(subset="Corrected")
            fit = _fitted(rows, readout)
            series.append(DoseSeries(name or "", time, readout, members["unit"].iloc[0], fit))
    return series


def _fitted(wells: pd.DataFrame, readout: Readout) -> DoseResponse:
    """The curve of one series' wells, with its controls."""
    values = wells["Corrected"].to_numpy(float)
    fractions = readout.kind == "Fraction" and bool(((values >= 0) & (values <= 1)).all())
    cells = wells["Behind"].to_numpy(float) if (wells["Behind"] > 0).all() else None
    if not fractions:
        values = _on_one_level(wells)
    return fit_dose_response(wells["dose"].to_numpy(float), values, cells, fractions=fractions)


def _on_one_level(wells: pd.DataFrame) -> Floats:
    """Values with the negative controls of every plate brought to their common mean.

    Staining and seeding multiply a plate's values. Readouts that can be negative are shifted.
    """
    values = wells["Corrected"]
    level = values.where(wells["Role"] == "negative").groupby(wells[PLATE]).transform("median")
    level = level.fillna(level.mean())
    if level.nunique() < 2:
        return values.to_numpy(float)
    if (values >= 0).all() and (level > 0).all():
        return np.asarray(values * level.mean() / level, float)
    return np.asarray(values + level.mean() - level, float)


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


def by_figure(series: Sequence[DoseSeries]) -> dict[str, list[DoseSeries]]:
    """The series that share each figure, by its title. Only fractions share their axes."""
    kinds = {each.readout.kind == "Fraction" or each.readout for each in series}
    times = time_names(dose_table(series)) if series and series[0].time else [""] * len(series)
    figures: dict[str, list[DoseSeries]] = {}
    for each, time in zip(series, times, strict=True):
        readout = "" if len(kinds) == 1 or each.readout.kind == "Fraction" else each.readout.title
        title = ", ".join(filter(None, [each.treatment, time, readout]))
        figures.setdefault(title, []).append(each)
    return figures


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
                **each.time,
                "Readout": each.readout.name,
                "Phenotype": each.readout.phenotype,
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
    return pd.DataFrame(rows, columns=["Treatment", *(series[0].time if series else ()), *_COLUMNS])
