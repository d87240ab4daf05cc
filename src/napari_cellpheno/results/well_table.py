"""The assay of a table of wells in a file, whichever program wrote it."""

import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Unpack

import pandas as pd

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.tables.columns import column_key
from napari_cellpheno.plates.tables.dataframe import (
    mostly_numbers,
    read_table,
    role_columns,
    text_column,
)
from napari_cellpheno.plates.wells import as_well
from napari_cellpheno.results.readouts import STATISTICS, Readout
from napari_cellpheno.results.settings import ResultOverrides, ResultSettings
from napari_cellpheno.results.stats.assay import Assay
from napari_cellpheno.results.stats.counts import FIELD_COUNTS, PREVAILING
from napari_cellpheno.results.stats.metadata import (
    METADATA,
    PLATE,
    TIME,
    WELL,
    variables_of,
    well_names,
)
from napari_cellpheno.results.stats.plate_design import PlateDesign
from napari_cellpheno.results.stats.scoring.table import standard_table
from napari_cellpheno.wording import counted, first_few

_UNSURE = "Unsure"
_BOOKKEEPING = (*FIELD_COUNTS, "BorderCells")
_CELLS = ("cells", "cellcount", "totalcells", "numberofcells", "ncells", "countcells")
_PREFIXED = re.compile(r"(metadata|count|fraction|mean|median|unsure)[\s_.]+(.+)", re.I | re.DOTALL)


def assay_of_table(
    file: str | PathLike[str],
    *,
    notes: list[str] | None = None,
    **settings: Unpack[ResultOverrides],
) -> Assay:
    """The assay of a file with a row for each well, from this program or another.

    Parameters
    ----------
    file : path
        A CSV, Excel or Parquet table with a column of wells and one of numbers, and perhaps plates,
        times, roles, treatments, doses and cell counts.
    notes : list of str, optional
        A list to which a sentence is added for each part of the file that is left out.
    **settings
        Fields of `ResultSettings`. `readouts` may name any column of numbers.

    Returns
    -------
    Assay

    Examples
    --------
    >>> assay = assay_of_table("wells.csv", readouts=("Signal",))  # doctest: +SKIP
    >>> assay.hits(["compound"])  # doctest: +SKIP
    """
    path = Path(file).expanduser()
    notes = [] if notes is None else notes
    chosen = ResultSettings.checked(**settings)
    wells = read_wells(path, notes)
    if chosen.min_confidence or chosen.border_cells:
        raise CellphenoError(
            f"The cells of {path} are counted already. Drop --min-confidence and --border-cells."
        )
    plates = list(wells[PLATE].unique())
    if unknown := [n for n in (*chosen.left_out_plates, *chosen.kept_plates) if n not in plates]:
        raise CellphenoError(f'{path} has no plate "{unknown[0]}". It has: {first_few(plates)}.')
    for name in chosen.left_out_phenotypes:
        if not {"Cells", f"Count_{name}"} <= {*wells}:
            raise CellphenoError(f"To leave out {name}, {path} needs Cells and Count_{name}.")
        wells["Cells"] -= wells.pop(f"Count_{name}")
        wells = wells.drop(columns=f"Fraction_{name}", errors="ignore")
    readouts = readouts_in(wells, chosen.readouts, path, notes)
    for name in chosen.left_out_fields:
        rows = well_names(wells, with_plate=True) == name
        rows |= (wells[WELL] == name) & (len(plates) == 1)
        if not rows.any():
            example = well_names(wells, with_plate=True).iloc[0]
            raise CellphenoError(f'{path} has no well "{name}". Name one like "{example}".')
        wells["Fields"] = wells.get("Fields", pd.Series(1, wells.index)).mask(rows, 0)
    assay = Assay(wells, tuple(readouts), chosen)
    try:
        for readout in readouts:
            assay.scored(readout)
    except CellphenoError as error:
        raise CellphenoError(f"Cannot score {path}. {error}") from None
    return assay


def read_wells(path: Path, notes: list[str]) -> pd.DataFrame:
    """A file's table with `Metadata_Plate`, `Metadata_Well`, `Role` and its other columns.

    Text, treatments and doses become `Metadata_` columns. With no column of roles, controls are
    recognised as in a plate map.
    """
    table = read_table(path, notes=notes)
    roles = role_columns(table)
    if "well" not in roles and {"row", "column"} <= roles.keys():
        rows, columns = (text_column(table.pop(roles[name])) for name in ("row", "column"))
        table[WELL] = rows.where(~rows.str.isdecimal(), "r" + rows + "c") + columns
        roles["well"] = WELL
    if "well" not in roles:
        raise CellphenoError(f"{path} has no column of wells. Add one called Well, with B02 etc.")
    own = {"plate": PLATE, "well": WELL, "time": TIME}
    table = table.rename(columns={roles[role]: own[role] for role in own.keys() & roles.keys()})
    table = _renamed(table, _usual_spellings(table), path)
    _read_numbers(table, path, notes)
    table = _renamed(table, _usual_names(table), path)
    table[PLATE] = text_column(table[PLATE]) if PLATE in table else path.stem
    for name in variables_of(table):
        table[METADATA + name] = table[METADATA + name].mask(table[METADATA + name].isin([""]))
    _add_exported_counts(table)
    names = text_column(table[WELL])
    table[WELL] = names.map({name: as_well(name) or name for name in {*names}})
    try:
        return standard_table(table)
    except CellphenoError as error:
        raise CellphenoError(f"Cannot read {path}. {error}") from None


def _add_exported_counts(table: pd.DataFrame) -> None:
    """Give `Count_` columns what an export keeps apart: unsure cells, and flagged ones."""
    for name in map(str, list(table)):
        kind, _, phenotype = name.partition("_")
        if kind == _UNSURE and f"Count_{phenotype}" in table:
            table[f"Count_{phenotype}"] += table.pop(name)
        flag = name.removesuffix("Fraction")
        if flag != name and flag and f"{flag}Cells" in table:
            table[f"Count_{flag}"] = table[f"{flag}Cells"]


def _renamed(table: pd.DataFrame, names: dict[str, str], path: Path) -> pd.DataFrame:
    renamed = table.rename(columns=names)
    if len(repeated := renamed.columns[renamed.columns.duplicated()]):
        both = [name for name in table.columns if names.get(name, name) == repeated[0]]
        raise CellphenoError(f"{path} has the columns {' and '.join(both)}. Rename or remove one.")
    return renamed


def _usual_spellings(table: pd.DataFrame) -> dict[str, str]:
    """An export's names for columns such as "count mitotic" and "METADATA_DOSE"."""
    names = {name: "Fields" for name in map(str, table) if column_key(name) == "fields"}
    for name in map(str, table):
        if (match := _PREFIXED.fullmatch(name)) and column_key(name) not in _CELLS:
            names[name] = f"{match[1].title()}_{match[2]}"
    return names


def _read_numbers(table: pd.DataFrame, path: Path, notes: list[str]) -> None:
    """Keep a readout whose numbers have a unit, or a stray text such as n.d. among them."""
    others = [str(name) for name in table if not str(name).startswith(METADATA)]
    design = PlateDesign.of(others).columns
    for name in others:
        is_text = table[name].dtype.kind not in "biuf" and name not in (*design, PREVAILING)
        if is_text and (found := mostly_numbers(table[name], path)):
            texts = text_column(table[name])
            is_percent = name.startswith("Fraction_") & texts.str.endswith("%")
            table[name] = found[0].mask(is_percent, found[0] / 100)
            if found[1]:
                wells = counted(texts.isin(found[1]).sum(), "well")
                notes.append(
                    f"{name} is no number in {wells}, such as {found[1][0]!r}: left blank."
                )


def _usual_names(table: pd.DataFrame) -> dict[str, str]:
    """New names for the columns of roles and cells, and for those that describe the wells."""
    others = [str(name) for name in table if not str(name).startswith(METADATA)]
    design = PlateDesign.of(others).columns
    renamed = {}
    for name in others:
        if column_key(name) == "role":
            renamed[name] = "Role"
        elif column_key(name) in _CELLS and "Cells" not in [*table, *renamed.values()]:
            renamed[name] = "Cells"
        elif name != PREVAILING and (name in design or table[name].dtype.kind not in "biuf"):
            renamed[name] = METADATA + name
    return renamed


def readouts_in(
    table: pd.DataFrame, wanted: Sequence[str], path: Path, notes: list[str]
) -> list[Readout]:
    """The `wanted` readouts of a table or else its fractions, its means, or its one measurement."""
    numeric = [str(name) for name in table if table[name].dtype.kind in "iuf"]
    numeric = [name for name in numeric if not name.startswith(METADATA)]
    known = {name: Readout.called(name) for name in numeric}
    for readout in list(known.values()) if "Cells" in known else ():
        if readout.kind == "Count":
            fraction = readout._replace(kind="Fraction")
            known.setdefault(fraction.name, fraction)
    if wanted:
        return list(dict.fromkeys(_find(name, known, path) for name in wanted))
    for kinds in (("Fraction",), STATISTICS):
        found = (each for each in known.values() if each.kind in kinds)
        if usual := [each for each in found if not each.phenotype.startswith(_UNSURE)]:
            # An export has many other columns, but then it has fractions too.
            untested = [name for name, each in known.items() if each not in usual]
            if untested and kinds != ("Fraction",):
                notes.append(
                    f"Not tested: {first_few(untested)}. Choose among them with --readout."
                )
            return usual
    others = [each for name, each in known.items() if name not in ("Cells", *_BOOKKEEPING)]
    if len(others) == 1 or (not others and "Cells" in known):
        return others or [known["Cells"]]
    raise CellphenoError(f"Say which column of {path} to test, with --readout. {_listed(known)}")


def _find(name: str, known: dict[str, Readout], path: Path) -> Readout:
    by_key = {column_key(key): each for each in known.values() for key in (each.title, each.name)}
    if found := known.get(name) or by_key.get(column_key(name)):
        return found
    raise CellphenoError(f'{path} has no column of numbers "{name}". {_listed(known)}')


def _listed(known: dict[str, Readout]) -> str:
    return f"It has: {first_few(list(known), 12) or 'none'}."
