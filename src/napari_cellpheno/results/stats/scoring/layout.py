"""Which wells are compared with each other, and which are replicates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_cellpheno.results.stats.intervals import Counts
from napari_cellpheno.results.stats.metadata import METADATA, PLATE, TIME, WELL, groups_of
from napari_cellpheno.results.stats.plate_design import PlateDesign
from napari_cellpheno.results.stats.scoring.table import as_text, column_named, positions

_MAX_LEVELS = 12
_GENE = re.compile(r"gene(?!ric|ra|tic)|target|symbol|entrez", re.I)
_REAGENT = re.compile(r"s[ihg]_?rna|g_?rna|guide|oligo|reagent|duplex|hairpin|construct", re.I)
_CONDITION = re.compile(
    r"cell[\W_]?(line|type)|(?<![a-z])(line|hours?|days?|moi)(?![a-z])|genotype|strain|donor"
    r"|patient|medium|media|serum|stimul|density|time|duration",
    re.I,
)
_BOOKKEEPING = re.compile(
    r"(?<![a-z])(rep(licate|eat)?s?|rows?|col(umn)?s?|site|field|well|role)(?![a-z])", re.I
)


@dataclass(frozen=True, eq=False)
class Layout:
    """The design of a screen.

    `wells` has a row for each well: its `role`, `row` and `column`, and numbers that are equal for
    wells of one `time`, one `plate` at one time, one `condition` at one time, one `stratum` (the
    wells that are compared with each other), one `treatment`, one `family` (a gene, or else a
    treatment), one `reagent` and one set of `replicates`. `dose` is an amount, or NaN.
    `treatment` and `conditions` name columns of the table. `families_known` says that wells of
    different families are neither replicates nor reagents of one gene.
    """

    wells: pd.DataFrame
    treatment: str | None
    conditions: tuple[str, ...]
    families_known: bool


def names_genes(columns: Sequence[str]) -> bool:
    """Whether grouping by some columns gathers the reagents of each gene."""
    return any(map(_GENE.search, columns)) and not any(map(_REAGENT.search, columns))


def names_condition(column: str) -> bool:
    """Whether a column is named as one that changes untreated cells, such as the cell line."""
    return bool(_CONDITION.search(column))


def read_layout(
    table: pd.DataFrame,
    by: Sequence[str],
    treatment: str | None,
    dose: str | None,
    conditions: Sequence[str] | None,
) -> Layout:
    """The layout of a standard table. Columns that are not named are recognised."""
    mapped = [str(name) for name in table if str(name).startswith(METADATA)]
    mapped = [name for name in dict.fromkeys([*mapped, *by]) if name not in (PLATE, WELL, TIME)]
    design = PlateDesign.of(name.removeprefix(METADATA) for name in mapped)
    treatment, dose, unit = (
        column_named(table, name) if name else None
        for name in (treatment or design.treatment, dose or design.dose, design.unit)
    )
    named = [column_named(table, name) for name in conditions or ()]
    used = dict.fromkeys(filter(None, [PLATE, *mapped, treatment, dose, *named]))
    text = pd.DataFrame({name: as_text(table[name]) for name in used})
    text[TIME] = as_text(table[TIME]) if TIME in table else ""
    role = table["Role"]
    others = [name for name in mapped if name not in (treatment, dose, unit)]
    if conditions is None:
        named = [name for name in others if _is_condition(text, name, role, treatment)]
    others = [name for name in others if name not in named and not _BOOKKEEPING.search(name)]
    genes = [name for name in others if names_genes([name])]
    reagents = [name for name in others if _REAGENT.search(name)]
    treatment = treatment or next((n for n in [*by, *genes, *reagents] if n in others), None)

    reagents_named = any(map(_REAGENT.search, mapped))

    wells = pd.DataFrame({"role": role, "time": groups_of(text, TIME)})
    wells["row"], wells["column"] = positions(table)
    wells["plate"] = groups_of(text, PLATE, TIME)
    wells["condition"] = groups_of(text, TIME, *named)
    # A stray row that names no well must not cost its plate the correction for position.
    placed = wells["row"].notna()
    stray = ~placed & (placed.groupby(wells["plate"]).transform("mean") > 0.5)
    wells["stratum"] = groups_of(wells.assign(stray=stray), "plate", "condition", "stray")
    wells["dose"] = _amounts(text[dose], design) if dose else np.nan
    # A gene's reagents act alike, so that together they are no evidence of a position effect.
    gene = next(filter(lambda name: names_genes([name]), mapped), None) if reagents_named else None
    wells["treatment"] = _treatments(text, treatment, role)
    wells["family"] = _treatments(text, gene or treatment, role)
    # Wells that differ in anything the plate map says of their contents are not replicates.
    contents = [name for name in others if _describes_contents(text, name, role)]
    alike = text[[*filter(None, (dose, unit)), *contents]].join(wells[["treatment", "condition"]])
    wells["replicates"] = groups_of(alike, *alike)
    wells["reagent"] = _reagents(wells, text, treatment, [*reagents, *contents])
    of_genes = reagents_named or any(names_genes([name]) for name in mapped)
    family = gene or treatment
    known = family is not None and names_genes([family]) == of_genes
    # A sample with no name may be a replicate of any other.
    known = known and bool((text.loc[role == "sample", family] != "").mean() > 0.9)
    return Layout(wells, treatment, tuple(named), known)


def _amounts(doses: "pd.Series[str]", design: PlateDesign) -> "pd.Series[float]":
    return doses.map({dose: design.amount(dose)[0] for dose in doses.unique()}).astype(float)


def _treatments(text: pd.DataFrame, column: str | None, role: "pd.Series[str]") -> Counts:
    """Each well's treatment. A sample with none, or with that of the controls, stands alone."""
    names = text[column] if column else pd.Series("", text.index)
    untreated = names.isin(["", *names[role == "negative"].unique()])
    alone = np.where((role == "sample") & untreated, np.arange(len(text)), -1)
    kinds = pd.DataFrame({"name": names.where(role != "negative"), "role": role, "alone": alone})
    return groups_of(kinds, *kinds)


def _reagents(
    wells: pd.DataFrame, text: pd.DataFrame, treatment: str | None, columns: list[str]
) -> Counts:
    """What tells a gene's reagents apart: the plate map, or else their places on the plate."""
    described = text[list(dict.fromkeys(columns))].join(wells["treatment"])
    reagent = groups_of(described, *described)
    unnamed = reagent.max() == wells["treatment"].max() and not any(map(_REAGENT.search, columns))
    if unnamed and treatment and names_genes([treatment]):
        return groups_of(wells, "treatment", "row", "column")
    return reagent


def _describes_contents(text: pd.DataFrame, name: str, role: "pd.Series[str]") -> bool:
    """Whether a column names many things, each in several wells, as catalogue numbers do."""
    samples = text.loc[(role == "sample") & (text[TIME] == text[TIME].iloc[0]), [PLATE, name]]
    on_a_plate = samples.groupby(PLATE)[name].nunique().max()
    many = on_a_plate > _MAX_LEVELS and samples[name].duplicated().mean() > 0.3
    return bool(many or (on_a_plate > 1 and _REAGENT.search(name)))


def _is_condition(
    text: pd.DataFrame, name: str, role: "pd.Series[str]", treatment: str | None
) -> bool:
    """Whether a column, such as the cell line, divides the wells into separate experiments."""
    if _BOOKKEEPING.search(name) or _REAGENT.search(name):
        return False
    samples = text[role == "sample"]
    on_a_plate = samples.groupby([PLATE, TIME])[name].nunique().max()
    if not on_a_plate <= _MAX_LEVELS or not 1 < samples[name].nunique() <= 10 * _MAX_LEVELS:
        return False
    controls = text.loc[role == "negative", name].value_counts()
    matched = samples[name].isin(controls.index[controls >= 2])
    if names_condition(name):
        large = samples.groupby([PLATE, TIME, name]).size().median() >= 2 * _MAX_LEVELS
        return bool(matched.any() or large)
    if on_a_plate == 1:
        return False
    if controls.empty and treatment:
        return bool(samples.groupby(treatment)[name].nunique().median() > 1)
    return bool(matched.mean() > 0.9 and samples[name][matched].nunique() > 1)
