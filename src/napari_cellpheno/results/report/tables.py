"""The result tables as people read them: in the report, in the dock and in the terminal."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from napari_cellpheno.results.readouts import STATISTICS, Readout
from napari_cellpheno.results.report.html import as_text
from napari_cellpheno.results.report.ordering import reading_order
from napari_cellpheno.results.stats.assay import Assay
from napari_cellpheno.results.stats.calls import unsure_name
from napari_cellpheno.results.stats.counts import PREVAILING, Tally
from napari_cellpheno.results.stats.metadata import (
    METADATA,
    PLATE,
    TIME,
    described,
    many_plates,
    time_names,
    variables_named,
    variables_of,
    well_names,
)
from napari_cellpheno.wording import counted

FORMATS = {"Z′": ".2f", "z": ".1f", "q": ".1g", "Hill slope": ".1f", "Correlation": ".2f"}
READOUT_COLUMNS = ["Phenotype", "Readout"]
"""A formatted table names its readouts in one of these."""

TOXICITY = "Viability is the cell count against that of the reference wells."
AGREEMENT = (
    "Pearson's correlation between the z-scores of replicates. A value near 0 is no fault "
    "where few treatments have an effect."
)
TIME_COURSE = (
    "Means of wells, with 95% intervals: the controls, and then the treatments that stray "
    "furthest from them."
)


def rows_of(table: pd.DataFrame) -> list[list[str]]:
    """A formatted table's rows, as text."""
    specs = list(map(FORMATS.get, table.columns))
    return [list(map(as_text, row, specs)) for row in table.itertuples(index=False)]


def percent(fraction: float) -> str:
    """A fraction as a percentage, with a second decimal below 1 %."""
    if math.isnan(fraction):
        return "–"
    return f"{fraction:.2%}" if 0 < fraction < 0.00995 else f"{fraction:.1%}"


def number(value: float) -> str:
    """A number to three significant digits."""
    return "–" if math.isnan(value) else f"{float(f'{value:.3g}'):,g}"


def with_interval(
    table: pd.DataFrame, columns: Sequence[str], show: Callable[[float], str] = percent
) -> list[str]:
    """Text such as "5.0% (4.1 to 6.0)" for each row, from the columns of a value and its limits."""
    texts = []
    for value, low, high in table[list(columns)].itertuples(index=False):
        interval = "" if math.isnan(low) else f" ({show(low)} to {show(high)})"
        texts.append(show(value) + interval.replace("%", ""))
    return texts


def _readouts(table: pd.DataFrame) -> list[Readout]:
    return list(map(Readout.called, table["Readout"], table["Phenotype"]))


def _values(table: pd.DataFrame, column: str) -> list[str]:
    """A column as text: a percentage in the rows whose readout is a fraction."""
    pairs = zip(table["Readout"], table[column], strict=True)
    return [
        percent(value) if name.startswith("Fraction_") else number(value) for name, value in pairs
    ]


def _add_time_and_readout(shown: pd.DataFrame, table: pd.DataFrame) -> None:
    """Add the time if there are several, and the readout, or its phenotype if all are fractions."""
    if TIME in table:
        shown["Time"] = time_names(table)
    readouts = _readouts(table)
    if all(readout.kind == "Fraction" for readout in readouts):
        shown["Phenotype"] = table["Phenotype"]
    else:
        shown["Readout"] = [readout.title for readout in readouts]


def _plate_columns(table: pd.DataFrame) -> pd.DataFrame:
    """The plate, condition, time and readout of each row."""
    shown = pd.DataFrame({"Plate": table[PLATE]})
    if conditions := variables_of(table):
        shown["Condition"] = described(table, conditions)
    _add_time_and_readout(shown, table)
    return shown


def format_plates(table: pd.DataFrame) -> pd.DataFrame:
    """What was done to each plate, with those that are left out first."""
    table = table.sort_values("LeftOut", ascending=False, kind="stable")
    shown = _plate_columns(table)
    failure = table["Failure"]
    state = table["LeftOut"].map({True: "left out", False: "used"})
    shown["Reference"] = table["Reference"].replace("", "none")
    position = [f"{size:.1f} SD" if size > 0 else "none" for size in table["PositionEffect"]]
    shown["Position effect removed"] = np.where(table["Confounded"], "cannot tell", position)
    if table["ReplicateCorrelation"].notna().any():
        shown["Correlation"] = table["ReplicateCorrelation"].astype(float)
    shown["State"] = state.where(failure == "", state + ": " + failure)
    return shown


def format_quality(table: pd.DataFrame) -> pd.DataFrame:
    """The table of Z′, with each plate's best first."""
    table = table.iloc[np.lexsort((-table["ZPrime"].astype(float), pd.factorize(table[PLATE])[0]))]
    shown = _plate_columns(table)
    shown["Positive control"] = table["PositiveControl"]
    shown["Z′"] = table["ZPrime"].astype(float).round(2)
    for kind in ("Negative", "Positive"):
        pairs = zip(_values(table, f"{kind}Mean"), table[f"{kind}Wells"], strict=True)
        shown[kind] = [f"{mean} ({wells} wells)" for mean, wells in pairs]
    return shown


def hits_caption(assay: Assay, hits: pd.DataFrame) -> str:
    """How many hits there are, and at what false discovery rate, if one can be claimed."""
    count = counted(len(hits), "hit")
    toxic = f" Marked as toxic: {hits['Toxic'].sum():,}." if hits["Toxic"].any() else ""
    if assay.claims_fdr:
        rate = assay.settings.false_discovery_rate
        each = " for each readout" if len(assay.readouts) > 1 else ""
        return f"{count} at a false discovery rate of {rate:g}{each}.{toxic}"
    if hits.empty:
        return f"{count}."
    return f"{count}. No false discovery rate can be claimed for them: see the notes.{toxic}"


def format_hits(table: pd.DataFrame, assay: Assay, by: Sequence[str] = ()) -> pd.DataFrame:
    """The table of hits: of single wells, or of the groups of `by`."""
    variables = variables_named(assay.wells, by) if by else assay.design.columns
    variables = list(dict.fromkeys([*variables, *assay.conditions]))
    shown = pd.DataFrame(index=table.index)
    if not by:
        shown["Well"] = well_names(table, with_plate=many_plates(assay.wells))
    if variables := [name for name in variables if METADATA + name in table]:
        shown["Treatment"] = described(table, variables)
    if "Wells" in table:
        shown["Wells"] = table["Wells"]
    if "Reagents" in table:
        pairs = table[["ReagentsAgreeing", "Reagents"]].itertuples(index=False)
        shown["Reagents agreeing"] = [f"{some:.0f} of {tested:.0f}" for some, tested in pairs]
    _add_time_and_readout(shown, table)
    shown["z"] = table["ZScore"].round(1)
    shown["q"] = table["Q"]
    if table["Viability"].notna().any():
        shown["Viability"] = [
            "–" if math.isnan(each) else f"{each:.0%}" for each in table["Viability"]
        ]
    flags = np.select([table["Toxic"], table.get("LowCount", False)], ["toxic", "few cells"], "")
    if (flags != "").any():
        shown["Flag"] = flags
    fractions = all(readout.kind == "Fraction" for readout in assay.readouts)
    shown["Fraction" if fractions else "Value"] = _values(table, "Value")
    shown["Reference"] = _values(table, "Baseline")
    return shown


def format_dose_responses(table: pd.DataFrame) -> pd.DataFrame:
    """The table of EC50s, with the reason where there is none."""
    known = table["NotDetermined"] == ""
    values = with_interval(table, ("EC50", "EC50Low", "EC50High"), number)
    ec50 = [f"{value} {unit}".strip() for value, unit in zip(values, table["Unit"], strict=True)]
    plateaus = zip(_values(table, "Start"), _values(table, "End"), strict=True)
    change = [f"{start} → {end}" for start, end in plateaus]
    shown = table[["Treatment"]].copy()
    _add_time_and_readout(shown, table)
    shown["EC50 (95% interval)"] = pd.Series(ec50, table.index, str).where(known, "not determined")
    shown["Response"] = pd.Series(change, table.index, str).where(known, table["NotDetermined"])
    shown["Hill slope"] = table["Slope"].astype(float).round(1)
    return shown


def format_time_course(table: pd.DataFrame, readout: Readout) -> pd.DataFrame:
    """One readout's time course, with a row for each treatment and time."""
    show = percent if readout.kind == "Fraction" else number
    shown = table[["Treatment"]].assign(Time=time_names(table), Wells=table["Wells"])
    shown["Mean (95% interval)"] = with_interval(table, ("Mean", "Low", "High"), show)
    return shown


def format_agreement(table: pd.DataFrame) -> pd.DataFrame:
    """How well replicates agree, for each readout."""
    shown = pd.DataFrame(index=table.index)
    _add_time_and_readout(shown, table)
    return shown.assign(Pairs=table["Pairs"], Correlation=table["Correlation"])


def format_audit(table: pd.DataFrame) -> pd.DataFrame:
    """The audit's estimates, each with its interval."""
    shown = {"Phenotype": table["Phenotype"], "Predicted": list(map(percent, table["Predicted"]))}
    for name in ("Corrected", "Precision", "Recall"):
        shown[name] = with_interval(table, (name, f"{name}Low", f"{name}High"))
    return pd.DataFrame(shown)


def format_groups(table: pd.DataFrame, tally: Tally) -> pd.DataFrame:
    """The readouts of groups of wells, sorted by the columns that define them."""
    columns = [str(name) for name in table if str(name).startswith(METADATA)]
    for name in reversed(columns):
        table = table.iloc[reading_order(table[name].tolist())].reset_index(drop=True)
    variables = ["Plate"] * (PLATE in table) + variables_of(table)
    named = pd.DataFrame({", ".join(variables): described(table, variables)} if variables else {})
    return pd.concat([named, table["Wells"], _summaries(table, tally)], axis=1)


def format_wells(table: pd.DataFrame, tally: Tally) -> pd.DataFrame:
    """The readouts of each well."""
    names = well_names(table, with_plate=many_plates(table)).rename("Well")
    flags = table["LowCount"].map({True: "few cells", False: ""}).rename("Flag")
    return pd.concat([names, _summaries(table, tally), flags], axis=1)


def _summaries(table: pd.DataFrame, tally: Tally) -> pd.DataFrame:
    """The time, the cells, the means and medians, and each phenotype's fraction."""
    shown: dict[str, object] = {"Time": time_names(table)} if TIME in table else {}
    shown["Cells"] = table["Cells"]
    for readout in (each for each in tally.readouts if each.kind in STATISTICS):
        limits = [f"{end}{readout.name}" for end in ("", "Low_", "High_")]
        shown[readout.title] = with_interval(table.reindex(columns=limits), limits, number)
    fractions = {
        name: with_interval(table, [f"Fraction{end}_{name}" for end in ("", "Low", "High")])
        for name in (*tally.phenotypes, *tally.gates)
    }
    if tally.phenotypes:
        shown["Prevailing"] = table[PREVAILING]
        unsure = unsure_name(tally.phenotypes)
        if table[f"Count_{unsure}"].any():
            fractions[unsure] = list(map(percent, table[f"Fraction_{unsure}"]))
    flagged = {name: list(map(percent, table[f"{name}Fraction"])) for name in tally.flags}
    # A phenotype may be called "Cells" or "Time" too.
    return pd.concat([pd.DataFrame(shown), pd.DataFrame(fractions), pd.DataFrame(flagged)], axis=1)
