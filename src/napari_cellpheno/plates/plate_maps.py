"""Plate maps: long tables, grids, and Harmony's assay layouts."""

import glob
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.columns import (
    Table,
    cell_at,
    column_key,
    column_mark,
    file_mark,
    find_roles,
    find_table,
    has_wells,
    whole,
)
from napari_cellpheno.plates.decimals import plain_number
from napari_cellpheno.plates.folders import export_folder
from napari_cellpheno.plates.model import Plate
from napari_cellpheno.plates.paths import base_name, natural_key
from napari_cellpheno.plates.safe_xml import elements, text_of
from napari_cellpheno.plates.tables import SPREADSHEETS, Row, read_sheets
from napari_cellpheno.plates.wells import parse_well, row_number, well_at

_MAP_NAMES = ("platemapname", "platemap", "layout", "map")


class _Entry(NamedTuple):
    """One value of one variable in one well."""

    plate: str
    well: str
    variable: str
    value: str
    line: int


def read_plate_map(path: str | PathLike[str]) -> pd.DataFrame:
    """Read a long table, stacked grids, a list of barcodes and their maps, or Harmony's layout.

    Returns
    -------
    DataFrame
        A row for each well, in plate order: `Plate` ("" for every plate), `Well`, and a column
        of text for each variable, "" where it has no value.
    """
    file = Path(path)
    harmony = file.suffix.lower() == ".xml"
    entries = list(_harmony(file)) if harmony else _table_entries(file)
    if harmony and not entries:
        raise CellphenoError(f"{file} gives no well a value. Fill in the assay layout in Harmony.")
    if not entries:
        raise CellphenoError(
            f"{file} is not a plate map, or has no values. Give a table with a Well column (or "
            "Row and Column), or a grid with 1, 2, 3 across the top and A, B, C down the side."
        )
    wells: dict[tuple[str, str], dict[str, _Entry]] = defaultdict(dict)
    for entry in entries:
        values = wells[entry.plate, entry.well]
        earlier = values.setdefault(entry.variable, entry)
        if entry.value and earlier.value not in ("", entry.value):
            raise CellphenoError(
                f"{file} gives {entry.well} two values of {entry.variable}: {earlier.value!r} on "
                f"line {earlier.line} and {entry.value!r} on line {entry.line}. "
                "Remove one, or add a Plate column."
            )
        values[entry.variable] = earlier if earlier.value else entry
    variables = list(dict.fromkeys(entry.variable for entry in entries))
    order = sorted(wells, key=lambda key: (natural_key(key[0]), parse_well(key[1])))
    rows = [
        [*key, *(wells[key][name].value if name in wells[key] else "" for name in variables)]
        for key in order
    ]
    return pd.DataFrame(rows, columns=["Plate", "Well", *variables], dtype=str)


def find_plate_map(plate: Plate) -> Path | None:
    """The map that Harmony exported with a plate, if there is just one and it holds any value."""
    found = sorted(export_folder(plate.root).glob("[Aa]ssay[Ll]ayout/[!.]*.[Xx][Mm][Ll]"))
    try:
        filled = [path for path in found if list(_harmony(path))]
    except CellphenoError:
        filled = found  # reading it tells the user what is wrong
    return filled[0] if len(filled) == 1 else None


def _harmony(path: Path) -> Iterator[_Entry]:
    for layer in elements(path, "Layer"):
        for element in layer.iterfind("{*}Well"):
            well = well_at(text_of(element, "Row"), text_of(element, "Col"))
            if well and (value := text_of(element, "Value")):
                yield _Entry("", well, text_of(layer, "Name"), value, element.sourceline or 0)


def _table_entries(path: Path, follow_barcodes: bool = True) -> list[_Entry]:
    sheets = {}
    for name, each in read_sheets(path).items():
        rows = list(each)
        if table := find_table(path, rows, _is_long_header):
            sheets[name] = list(_long(table))
        elif follow_barcodes and (table := find_table(path, rows, _is_barcode_header)):
            return list(_by_barcode(table))
        else:
            sheets[name] = _grids(rows, name)
    entries = _as_plates(sheets)
    by_variable = defaultdict(set)
    for entry in entries:
        by_variable[entry.variable].add(entry.value)
    overall = file_mark(path, (entry.value for entry in entries))
    # Points in one column say nothing against decimal commas in another, and the reverse.
    fallback = ";" if overall == "," else overall
    marks = {
        variable: column_mark(path, values) or fallback for variable, values in by_variable.items()
    }
    return [
        e._replace(value=plain_number(e.value, marks[e.variable], f"{path}, line {e.line}"))
        for e in entries
    ]


def _as_plates(parts: dict[str, list[_Entry]]) -> list[_Entry]:
    """Join sheets or grids. Those that repeat a variable's wells are plates, by their titles."""
    counts = Counter(key for part in parts.values() for key in {entry[:3] for entry in part})
    repeated = any(count > 1 for count in counts.values())
    return [
        entry._replace(plate=entry.plate or title) if repeated else entry
        for title, part in parts.items()
        for entry in part
    ]


def _is_long_header(cells: list[str]) -> bool:
    return has_wells(find_roles(cells)) and not list(_column_runs(cells))


def _long(table: Table) -> Iterator[_Entry]:
    roles = (
        "plate",
        "well",
        *(("row", "column") if {"row", "column"} <= table.roles.keys() else ()),
    )
    identifying = {table.roles.get(role) for role in roles}
    variables = {
        position: _variable(name)
        for position, name in enumerate(table.header)
        if name and position not in identifying and column_key(name) not in ("plate", "well")
    }
    for row in table.rows:
        values = {position: cell_at(row, position) for position in variables}
        if well := table.well(row):
            for position, value in values.items():
                yield _Entry(table.cell(row, "plate"), well, variables[position], value, row.line)
        elif any(values.values()):
            raise CellphenoError(f"{table.where(row)} has no well. Fill it in, or remove the row.")


def _variable(name: str) -> str:
    """Exports add the prefix Metadata_ themselves."""
    return " ".join((name[9:] if name.lower().startswith("metadata_") else name).split())


def _is_barcode_header(cells: list[str]) -> bool:
    return "plate" in find_roles(cells) and any(column_key(cell) in _MAP_NAMES for cell in cells)


def _by_barcode(table: Table) -> Iterator[_Entry]:
    """Follow a list of plates and map names to those maps, in its own folder or below."""
    position = next(i for i, name in enumerate(table.header) if column_key(name) in _MAP_NAMES)
    maps: dict[str, list[_Entry]] = {}
    for row in table.rows:
        name = base_name(cell_at(row, position))
        if name not in maps:
            found = [
                path
                for path in sorted(
                    table.path.parent.rglob(f"{glob.escape(name)}*" if name else ".")
                )
                if name in (path.name, path.stem)
                and path.suffix.lower() in (".csv", ".tsv", ".txt", *SPREADSHEETS)
            ]
            if len(found) != 1:
                raise CellphenoError(
                    f"{table.where(row)} names the map {name!r}, and {len(found)} files beside or "
                    "below it have that name. Keep exactly one there."
                )
            maps[name] = _table_entries(found[0], follow_barcodes=False)
        yield from (entry._replace(plate=table.cell(row, "plate")) for entry in maps[name])


def _column_runs(cells: Sequence[str]) -> Iterator[range]:
    """The stretches of a row that count upwards, as the top of a grid does."""
    numbers = [int(text) if (text := whole(c)).isdecimal() and len(text) < 4 else -9 for c in cells]
    start = 0
    for end in range(1, len(cells) + 1):
        if end == len(cells) or numbers[end] != numbers[end - 1] + 1:
            if end - start > 1:
                yield range(start, end)
            start = end


def _grids(rows: Sequence[Row], sheet: str) -> list[_Entry]:
    """Every grid of a sheet. Its variable is in the corner, or else in the title above."""
    plates: dict[str, list[_Entry]] = defaultdict(list)
    taken: set[tuple[int, int]] = set()
    title, unnamed = "", 0
    for i, top in enumerate(rows):
        for run in _column_runs(top.cells):
            side = max(run.start - 1, 0)
            body = [] if (i, side) in taken else _grid_rows(rows, i + 1, side)
            if not body:
                continue
            taken.update((j, side) for j in range(i, i + len(body) + 1))
            above = cell_at(rows[i - 1], side) or cell_at(rows[i - 1], side + 1) if i else ""
            above = "" if (i - 1, side) in taken else above
            corner = top.cells[side] if run.start else ""
            if column_key(corner) in ("", "row", "rows", "well", "rowcol", "rowcolumn"):
                unnamed += not above
                corner = above or (sheet or "Value") + (f" {unnamed}" if unnamed > 1 else "")
            else:
                title = above or title
            for row in body:
                for offset, position in enumerate(run, side + 1):
                    well = well_at(row.cells[side], whole(top.cells[position]))
                    if well and (value := cell_at(row, offset)):
                        plates[title].append(_Entry("", well, _variable(corner), value, row.line))
    return _as_plates(plates)


def _grid_rows(rows: Sequence[Row], start: int, side: int) -> Sequence[Row]:
    """The rows from `start` whose letters go down the plate."""
    end, previous = start, 0
    while end < len(rows) and (number := row_number(cell_at(rows[end], side))) > previous:
        if previous and number > previous + 1 and _tops_a_grid(rows, end, side):
            break
        end, previous = end + 1, number
    return rows[start:end]


def _tops_a_grid(rows: Sequence[Row], i: int, side: int) -> bool:
    """Whether a row is the top of a grid whose variable has a name like a row's, such as "N"."""
    restarts = i + 1 < len(rows) and row_number(cell_at(rows[i + 1], side)) == 1
    return restarts and any(_column_runs(rows[i].cells))
