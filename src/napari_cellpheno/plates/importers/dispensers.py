"""Plate maps from lists of what went into each well: Echo's, the D300's and Incucyte's."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.formats.xml import attributes, elements
from napari_cellpheno.plates.importers.plate_map_entries import MapEntry, plates_of, variable_name
from napari_cellpheno.plates.tables.columns import (
    TextTable,
    cell_at,
    column_key,
    file_mark,
    find_roles,
    is_missing,
    left_out,
    table_under,
)
from napari_cellpheno.plates.tables.numbers import plain_number
from napari_cellpheno.plates.tables.rows import Row
from napari_cellpheno.plates.wells import well_name
from napari_cellpheno.wording import counted, first_few

# The first pattern of a kind that a column's key fits is the one used.
_KINDS = {
    "fluid": (
        "fluid(name)?",
        "compound(name)?|drug|treatment",
        "samplename",
        "(compound|sample)id",
    ),
    "dose": ("(destination|dispensed|final)?(conc(entration)?|dose)([mµμunp]m)?",),
    "unit": ("((destination|dispensed|final)?conc(entration)?|dose)?units?",),
    "volume": ("(transfer|dispensed?)?volume([nµμu]l)?",),
    "actual": ("actualvolume([nµμu]l)?",),
    "status": ("transferstatus",),
    "source": ("sourcewell",),
    "source plate": ("sourceplatebarcode", "sourceplate(name)?"),
}
_DESTINATIONS = {"destinationwell", "destwell", "dispensedwell"}
_LOG = re.compile(
    r"^(source|survey|current|fluid|actual|transfer|volume|total|cassette|dispense|date|well)"
    r"|offset$|time$|platetype$|^dmso$"
)
_DOSE_OF_FLUID = re.compile(r"conc\.?\s*\((.+?)\)\s*(.+)", re.IGNORECASE | re.DOTALL)
_VOLUME_OF_SOLVENT = re.compile(r"volume\s*\(.+?\)\s*(.+normali[sz]ation)", re.I | re.DOTALL)
_SOLVENT = re.compile(
    r"[\d.,% ]*(dmso|water|h2o|pbs|medium|media|buffer|vehicle|solvent|back-?fill)"
    r"([\d.,% ]*|[ _](back-?fill|only|control))|.+ normali[sz]ation",
    re.IGNORECASE,
)
_SOLVENT_USE = re.compile(r"[ _](normali[sz]ation|back-?fill)$", re.IGNORECASE)
_SECTION = re.compile(r"\[([A-Z ]+)\]", re.IGNORECASE)
_UNNAMED_SOLVENT = "solvent"

_Well = tuple[str, str]


class _Transfer(NamedTuple):
    """One fluid that went into a well. `values` has the rest of what is said of it."""

    fluid: str
    values: dict[str, str]
    line: int
    is_named: bool = True


class _Names(NamedTuple):
    """The variables of a map that hold the treatment, its dose, the dose's unit and its volume."""

    fluid: str = "Compound"
    dose: str = "Concentration"
    unit: str = "Unit"
    volume: str = "Volume"


def read_dispenser(
    path: Path, sheets: Mapping[str, Sequence[Row]], notes: list[str]
) -> list[MapEntry] | None:
    """The map that a dispenser's report or pick list amounts to; None for any other file."""
    found = {name: parts for name, rows in sheets.items() if (parts := _sections(path, rows))}
    if not found:
        return None
    # A D300 reports each transfer on two sheets, of which only the wide one has the units.
    wide = [name for name, [(_, table), *_] in found.items() if _doses_by_fluid(table)]
    used = wide or list(found)
    if others := [name for name, rows in sheets.items() if rows and name not in used]:
        notes.append(f"Read only the sheet {first_few(used)}, and not {first_few(others)}.")
    wells: dict[_Well, list[_Transfer]] = defaultdict(list)
    names = _Names()
    for name in used:
        for section, table in found[name]:
            names = _read_section(table, section == "EXCEPTIONS", wells, notes)
    if not wells:
        raise CellphenoError(f"No transfer in {path} succeeded. Choose the report of another run.")
    notes[:] = dict.fromkeys(notes)
    _name_backfill(wells, notes)
    mixed = [well for (_, well), each in wells.items() if len(_treatments(each)) > 1]
    if mixed:
        notes.append(f"Joined the names of several compounds with +, in {first_few(mixed)}.")
    return [entry for well, each in wells.items() for entry in _well_entries(well, each, names)]


def read_incucyte(path: Path) -> list[MapEntry]:
    """The compounds, cell types and growth conditions of Incucyte's .PlateMap."""
    names = _Names()
    entries = []
    for element in elements(path, "well"):
        line = element.sourceline or 0
        place = [attributes(element).get(axis, "") for axis in ("row", "col")]
        if not all(map(str.isdecimal, place)):
            raise CellphenoError(f"{path}, line {line} has no row and column. Export it again.")
        well = well_name(*(int(number) + 1 for number in place))
        compounds = []
        others = defaultdict(list)
        for item in element.iterfind(".//{*}wellItem"):
            stated = attributes(item)
            named = (attributes(each) for each in item.iterfind(".//{*}referenceItem"))
            name = next((each.get("displayName", "") for each in named), "")
            if stated.get("type") == "Compound":
                dose = stated.get("concentration", ""), stated.get("concentrationUnits", "")
                compounds.append(_Transfer(name, dict(zip(names[1:3], dose, strict=True)), line))
                continue
            others[stated.get("type", "Item")].append(name)
            for detail in ("passage", "seedingDensity"):
                if detail in stated:
                    others[detail[0].upper() + detail[1:]].append(stated[detail])
        entries += _well_entries(("", well), compounds, names)
        entries += [MapEntry("", well, k, " + ".join(v), line) for k, v in others.items()]
    return entries


def _columns(header: Sequence[str]) -> dict[str, int]:
    """The position of each of the `_KINDS` of column that a header has."""
    keys = list(map(column_key, header))
    found: dict[str, int] = {}
    for kind, patterns in _KINDS.items():
        for pattern, (position, key) in itertools.product(patterns, enumerate(keys)):
            if re.fullmatch(pattern, key):
                found.setdefault(kind, position)
    return found


def _is_header(cells: Sequence[str]) -> bool:
    keys = set(map(column_key, cells))
    if "dispensedwell" in keys:
        return True
    return bool(keys & _DESTINATIONS and _columns(cells).keys() & {"source", "volume", "actual"})


def _sections(path: Path, rows: Sequence[Row]) -> list[tuple[str, TextTable]]:
    """Each table of transfers on a sheet, with the title in square brackets above it."""
    tables: list[tuple[str, Row, list[Row]]] = []
    section, is_open = "", False
    for row in rows:
        if title := _SECTION.fullmatch(row.cells[0]):
            section, is_open = title[1].upper(), False
        elif "well" in "".join(row.cells).lower() and _is_header(row.cells):
            tables.append((section, row, []))
            is_open = True
        # An Echo ends its report with pairs such as "Instrument Name,E5XX".
        elif is_open and not (len(row.cells) < 3 and row.cells[0].startswith("Instrument")):
            tables[-1][2].append(row)
    return [(title, table_under(path, header, iter(body))) for title, header, body in tables]


def _doses_by_fluid(table: TextTable) -> dict[int, re.Match[str]]:
    """The columns such as "Conc. (µM) Taxol" of a D300's wide table."""
    matches = map(_DOSE_OF_FLUID.fullmatch, table.header)
    return {position: match for position, match in enumerate(matches) if match}


def _read_section(
    table: TextTable, are_exceptions: bool, wells: dict[_Well, list[_Transfer]], notes: list[str]
) -> _Names:
    """Add one table's transfers to `wells`, and return the names of its variables."""
    table, rows = table.whole()
    header = list(map(variable_name, table.header))
    filled = [
        name if not all(is_missing(cell_at(row, position)) for row in rows) else ""
        for position, name in enumerate(header)
    ]
    kinds = _columns(header) | _columns(filled)
    names = _Names(**{kind: header[kinds[kind]] for kind in _Names._fields if kind in kinds})
    by_fluid = _doses_by_fluid(table)
    places = {table.roles.get(role) for role in ("plate", "well", "row", "column")}
    logged = [
        position
        for position, name in enumerate(header)
        if name not in names and _LOG.search(column_key(name)) and position not in places
    ]
    if unused := [header[position] for position in logged if position not in kinds.values()]:
        notes.append(f"Did not use the dispenser's columns {first_few(unused)}.")
    skipped = {*places, *logged, *by_fluid, kinds.get("fluid")}
    kept = {position: name for position, name in enumerate(header) if position not in skipped}
    mark = file_mark(table.path, (text for row in rows for text in row.cells))
    failed, partial = [], []
    for row, plate in zip(rows, _plates(table, rows, notes), strict=True):
        cells = [
            "" if is_missing(text) else plain_number(text, mark, table.where(row))
            for text in (cell_at(row, position) for position in range(len(header)))
        ]
        said = defaultdict(str, {kind: cells[position] for kind, position in kinds.items()})
        if not (well := table.well(row)):
            raise CellphenoError(f"{table.where(row)} has no well. Fill it in, or remove the row.")
        has_fault = are_exceptions or said["status"].lower() not in ("", "ok", "success")
        moved = _amount(said["actual"] or ("0" if has_fault else said["volume"]))
        if moved == 0:
            failed.append((row.line, f"{said['fluid'] or said['source']} to {well}"))
            continue
        values = {name: cells[position] for position, name in kept.items() if name}
        if has_fault and moved < _amount(said["volume"]):
            partial.append(well)
            values |= {names.dose: "", names.volume: said["actual"]}
        elif _amount(said["dose"]) == 0 and not said["unit"] and moved > 0:
            values[names.dose] = ""  # an Echo that was told no concentration reports 0
        if by_fluid:
            wells[plate, well] += _wide_transfers(table, cells, values, names, row.line)
        elif fluid := said["fluid"] or f"{said['source plate']} {said['source']}".strip():
            wells[plate, well].append(_Transfer(fluid, values, row.line, bool(said["fluid"])))
    notes += left_out(failed, "transfer", "that failed or moved nothing")
    if partial:
        notes.append(f"Transfers fell short in {first_few(partial)}, whose doses are left blank.")
    notes += table.unread(rows)
    return names


def _plates(table: TextTable, rows: Sequence[Row], notes: list[str]) -> list[str]:
    """The plate of each transfer: its barcode or, where that is empty, its name."""
    others = [
        position
        for position, name in enumerate(table.header)
        if "plate" in find_roles([name]) and position != table.roles["plate"]
    ]
    named = [
        table.cell(row, "plate") or next(filter(None, (cell_at(row, p) for p in others)), "")
        for row in rows
    ]
    return named if all(named) else plates_of(table, rows, notes)


def _wide_transfers(
    table: TextTable, cells: Sequence[str], values: dict[str, str], names: _Names, line: int
) -> Iterator[_Transfer]:
    """The transfers in one row of a table that has a column for each fluid."""
    for position, match in _doses_by_fluid(table).items():
        if _amount(cells[position]) > 0:
            dose = {names.dose: cells[position], names.unit: match[1]}
            yield _Transfer(variable_name(match[2]), values | dose, line)
    for heading, volume in zip(table.header, cells, strict=True):
        if (solvent := _VOLUME_OF_SOLVENT.fullmatch(heading)) and _amount(volume) > 0:
            yield _Transfer(variable_name(solvent[1]), values | {names.dose: ""}, line)


def _name_backfill(wells: dict[_Well, list[_Transfer]], notes: list[str]) -> None:
    """Take a fluid with no name that tops up several named compounds for their solvent."""
    topped_up: dict[str, set[str]] = defaultdict(set)
    for transfers in wells.values():
        for unnamed in (transfer for transfer in transfers if not transfer.is_named):
            topped_up[unnamed.fluid] |= {each.fluid for each in transfers if each.is_named}
    solvents = [fluid for fluid, compounds in topped_up.items() if len(compounds) > 1]
    for transfers in wells.values():
        transfers[:] = [
            each._replace(fluid=_UNNAMED_SOLVENT) if each.fluid in solvents else each
            for each in transfers
        ]
    if solvents:
        notes.append(f"Took the unnamed fluid from {first_few(solvents)} for solvent.")
    if by_source := len(topped_up) - len(solvents):
        notes.append(f"Named {counted(by_source, 'fluid')} by the source well, for want of a name.")


def _treatments(transfers: Sequence[_Transfer]) -> list[str]:
    """The fluids other than solvents, each once and in an order that is the same in every well."""
    return sorted({each.fluid for each in transfers if not _SOLVENT.fullmatch(each.fluid)})


def _well_entries(well: _Well, transfers: Sequence[_Transfer], names: _Names) -> list[MapEntry]:
    """What a well holds. Solvent is its treatment only if nothing else went in."""
    if not transfers:
        return []
    treatments = _treatments(transfers)
    solvents = sorted({each.fluid for each in transfers} - set(treatments))
    solvent = " + ".join(_SOLVENT_USE.sub("", fluid) for fluid in solvents)
    by_fluid = [[each for each in transfers if each.fluid == f] for f in treatments or solvents]
    values = {names.fluid: " + ".join(treatments) or solvent}
    for variable in dict.fromkeys(name for each in transfers for name in each.values):
        is_amount = variable in (names.dose, names.volume)
        parts = [_combined(each, variable, is_amount, names) for each in by_fluid]
        distinct = parts if is_amount else dict.fromkeys(filter(None, parts))
        values[variable] = " + ".join(part or "?" for part in distinct) if any(parts) else ""
    if solvent:
        values["Solvent"] = solvent
    return [MapEntry(*well, name, value, transfers[0].line) for name, value in values.items()]


def _combined(transfers: Sequence[_Transfer], variable: str, is_amount: bool, names: _Names) -> str:
    """One value for the transfers of one fluid into one well. Their amounts add up."""
    texts = [each.values.get(variable, "") for each in transfers]
    if not is_amount or len(texts) == 1:
        return " + ".join(dict.fromkeys(filter(None, texts)))
    total = sum(map(_amount, texts))
    has_one_unit = len({each.values.get(names.unit) for each in transfers}) == 1
    return f"{total:.10g}" if has_one_unit and math.isfinite(total) else ""


def _amount(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
