"""The result tables as people read them: in the report, in the dock and in the terminal."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd

from napari_cellpheno.results.report.html import as_text
from napari_cellpheno.results.stats.calls import unsure_name
from napari_cellpheno.results.stats.counts import METADATA, PLATE, WELL, well_names

FORMATS = {"Z′": ".2f", "z": ".1f", "q": ".1g", "Hill slope": ".1f"}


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


def described(table: pd.DataFrame, variables: Iterable[str]) -> list[str]:
    """Each row's values in some plate-map columns, as one text such as "taxol 0.3"."""

    def as_word(value: object) -> str:
        return f"{value:g}" if isinstance(value, float) else str(value)

    rows = table[[METADATA + name for name in variables]].astype(object).to_numpy()
    return [" ".join(as_word(value) for value in row if pd.notna(value)) for row in rows]


def format_quality(table: pd.DataFrame) -> pd.DataFrame:
    """The table of Z′, with each plate's best first."""
    table = table.iloc[np.lexsort((-table["ZPrime"].astype(float), pd.factorize(table[PLATE])[0]))]

    def controls(kind: str) -> list[str]:
        pairs = zip(table[f"{kind}Mean"], table[f"{kind}Wells"], strict=True)
        return [f"{percent(mean)} ({wells} wells)" for mean, wells in pairs]

    return pd.DataFrame(
        {
            "Plate": table[PLATE],
            "Phenotype": table["Phenotype"],
            "Positive control": table["PositiveControl"],
            "Z′": table["ZPrime"].astype(float).round(2),
            "Negative": controls("Negative"),
            "Positive": controls("Positive"),
        }
    )


def format_hits(table: pd.DataFrame, variables: Sequence[str], *, with_plate: bool) -> pd.DataFrame:
    """The table of hits, whether of single wells or of groups."""
    shown = pd.DataFrame(index=table.index)
    if WELL in table:
        shown["Well"] = well_names(table, with_plate=with_plate)
    if variables:
        shown["Treatment"] = described(table, variables)
    if "Wells" in table:
        shown["Wells"] = table["Wells"]
    shown["Phenotype"] = table["Phenotype"]
    shown["Fraction"] = list(map(percent, table["Fraction"]))
    shown["Controls"] = list(map(percent, table["ControlFraction"]))
    shown["z"] = table["ZScore"].round(1)
    shown["q"] = table["Q"]
    shown["Cells"] = table["Cells"]
    if table["LowCount"].any():
        shown["Flag"] = _flags(table)
    return shown


def format_dose_responses(table: pd.DataFrame) -> pd.DataFrame:
    """The table of EC50s, with the reason where there is none."""
    known = table["NotDetermined"] == ""
    values = with_interval(table, ("EC50", "EC50Low", "EC50High"), number)
    ec50 = [f"{value} {unit}".strip() for value, unit in zip(values, table["Unit"], strict=True)]
    change = [
        f"{percent(a)} → {percent(b)}" for a, b in zip(table["Start"], table["End"], strict=True)
    ]
    shown = table[["Treatment", "Phenotype"]].copy()
    shown["EC50 (95% interval)"] = pd.Series(ec50, table.index, str).where(known, "not determined")
    shown["Response"] = pd.Series(change, table.index, str).where(known, table["NotDetermined"])
    shown["Hill slope"] = table["Slope"].astype(float).round(1)
    return shown


def format_audit(table: pd.DataFrame) -> pd.DataFrame:
    """The audit's estimates, each with its interval."""
    shown = {"Phenotype": table["Phenotype"], "Predicted": list(map(percent, table["Predicted"]))}
    for name in ("Corrected", "Precision", "Recall"):
        shown[name] = with_interval(table, (name, f"{name}Low", f"{name}High"))
    return pd.DataFrame(shown)


def format_groups(
    table: pd.DataFrame, variables: Sequence[str], phenotypes: Sequence[str]
) -> pd.DataFrame:
    """The fractions in groups of wells, sorted by the columns that define them."""
    table = table.sort_values([METADATA + name for name in variables], ignore_index=True)
    named = pd.DataFrame({", ".join(variables): described(table, variables)})
    return pd.concat([named, table["Wells"], _fractions(table, phenotypes)], axis=1)


def format_wells(
    table: pd.DataFrame, phenotypes: Sequence[str], *, with_plate: bool
) -> pd.DataFrame:
    """The fractions in each well."""
    names = well_names(table, with_plate=with_plate).rename("Well")
    return pd.concat([names, _fractions(table, phenotypes), _flags(table)], axis=1)


def _fractions(table: pd.DataFrame, phenotypes: Sequence[str]) -> pd.DataFrame:
    """The number of cells, and each phenotype's fraction with its interval."""
    fractions = {
        name: with_interval(table, [f"Fraction{end}_{name}" for end in ("", "Low", "High")])
        for name in phenotypes
    }
    unsure = unsure_name(phenotypes)
    if table[f"Count_{unsure}"].any():
        fractions[unsure] = list(map(percent, table[f"Fraction_{unsure}"]))
    return pd.concat([table["Cells"], pd.DataFrame(fractions)], axis=1)


def _flags(table: pd.DataFrame) -> "pd.Series[str]":
    return table["LowCount"].map({True: "few cells", False: ""}).rename("Flag")
