"""The result tables as people read them: in the report, in the dock and in the terminal."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd

from napari_cellpheno.results.report.html import as_text
from napari_cellpheno.results.stats.calls import unsure_name
from napari_cellpheno.results.stats.counts import FIELD, METADATA, PLATE, WELL

FORMATS = {"Z′": ".2f", "z": ".1f", "q": ".1g", "Hill slope": ".1f"}


def rows_of(table: pd.DataFrame) -> list[list[str]]:
    specs = list(map(FORMATS.get, table.columns))
    return [list(map(as_text, row, specs)) for row in table.itertuples(index=False)]


def percent(share: float) -> str:
    if math.isnan(share):
        return "–"
    return f"{share:.2%}" if 0 < share < 0.00995 else f"{share:.1%}"


def number(value: float) -> str:
    """To three significant digits."""
    return "–" if math.isnan(value) else f"{float(f'{value:.3g}'):,g}"


def with_interval(
    table: pd.DataFrame, columns: Sequence[str], show: Callable[[float], str] = percent
) -> list[str]:
    """From the columns of a value and its two limits."""
    return [
        show(value)
        + ("" if math.isnan(low) else f" ({show(low)} to {show(high)})".replace("%", ""))
        for value, low, high in table[list(columns)].itertuples(index=False)
    ]


def described(table: pd.DataFrame, variables: Iterable[str]) -> list[str]:
    """What some plate-map columns say of each row."""
    values = table[[METADATA + name for name in variables]].astype(object).to_numpy()
    words = (
        (f"{v:g}" if isinstance(v, float) else str(v) for v in row if pd.notna(v)) for row in values
    )
    return [" ".join(row) for row in words]


def well_names(table: pd.DataFrame, *, with_plate: bool) -> "pd.Series[str]":
    names = table[WELL].where(table[WELL] != "", table.get(FIELD, ""))
    return table[PLATE] + " " + names if with_plate else names


def quality(table: pd.DataFrame) -> pd.DataFrame:
    """Each plate's best first."""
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


def hits(table: pd.DataFrame, variables: Sequence[str], *, with_plate: bool) -> pd.DataFrame:
    """Of single wells, or of groups of them."""
    shown = pd.DataFrame(index=table.index)
    if WELL in table:
        shown["Well"] = well_names(table, with_plate=with_plate)
    if variables:
        shown["Treatment"] = described(table, variables)
    if "Wells" in table:
        shown["Wells"] = table["Wells"]
    shown["Phenotype"] = table["Phenotype"]
    shown["Share"] = list(map(percent, table["Fraction"]))
    shown["Controls"] = list(map(percent, table["ControlFraction"]))
    shown["z"], shown["q"], shown["Cells"] = table["ZScore"].round(1), table["Q"], table["Cells"]
    if table["LowCount"].any():
        shown["Flag"] = _flags(table)
    return shown


def dose_responses(table: pd.DataFrame) -> pd.DataFrame:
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


def audit(table: pd.DataFrame) -> pd.DataFrame:
    shown = {"Phenotype": table["Phenotype"], "Predicted": list(map(percent, table["Predicted"]))}
    for name in ("Corrected", "Precision", "Recall"):
        shown[name] = with_interval(table, (name, f"{name}Low", f"{name}High"))
    return pd.DataFrame(shown)


def groups(
    table: pd.DataFrame, variables: Sequence[str], phenotypes: Sequence[str]
) -> pd.DataFrame:
    table = table.sort_values([METADATA + name for name in variables], ignore_index=True)
    named = pd.DataFrame({", ".join(variables): described(table, variables)})
    return pd.concat([named, table["Wells"], _shares(table, phenotypes)], axis=1)


def wells(table: pd.DataFrame, phenotypes: Sequence[str], *, with_plate: bool) -> pd.DataFrame:
    names = well_names(table, with_plate=with_plate).rename("Well")
    return pd.concat([names, _shares(table, phenotypes), _flags(table)], axis=1)


def _shares(table: pd.DataFrame, phenotypes: Sequence[str]) -> pd.DataFrame:
    shares = {
        name: with_interval(table, [f"Fraction{end}_{name}" for end in ("", "Low", "High")])
        for name in phenotypes
    }
    if table[f"Count_{(unsure := unsure_name(phenotypes))}"].any():
        shares[unsure] = list(map(percent, table[f"Fraction_{unsure}"]))
    return pd.concat([table["Cells"], pd.DataFrame(shares)], axis=1)


def _flags(table: pd.DataFrame) -> "pd.Series[str]":
    return table["LowCount"].map({True: "few cells", False: ""}).rename("Flag")
