"""Plate maps: long tables, grids, dispensers' reports, and the layouts of instruments."""

import bisect
import glob
from collections import defaultdict
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.discovery.folders import export_folder
from napari_cellpheno.plates.formats.xml import elements, text_of
from napari_cellpheno.plates.importers.dispensers import read_dispenser, read_incucyte
from napari_cellpheno.plates.importers.plate_map_entries import (
    UNNAMED,
    MapEntry,
    as_plates,
    is_plate_title,
    plates_of,
    variable_name,
)
from napari_cellpheno.plates.importers.plate_map_grids import column_runs, read_grids
from napari_cellpheno.plates.paths import base_name, natural_key
from napari_cellpheno.plates.plate import Plate
from napari_cellpheno.plates.tables.columns import (
    TextTable,
    cell_at,
    column_key,
    column_mark,
    file_mark,
    find_roles,
    find_table,
    has_wells,
    is_missing,
    lone_text,
)
from napari_cellpheno.plates.tables.numbers import groups_with_points, plain_number
from napari_cellpheno.plates.tables.rows import SPREADSHEETS, Row, encoding_notes, read_sheets
from napari_cellpheno.plates.wells import as_well, parse_well, well_at
from napari_cellpheno.wording import first_few

_MAP_NAMES = ("platemapname", "platemap", "layout", "map")


def read_plate_map(
    path: str | PathLike[str], *, plates: int = 1, notes: list[str] | None = None
) -> pd.DataFrame:
    r"""Read a plate map: what each well was treated with.

    Parameters
    ----------
    path : str or path-like
        A CSV, TSV, Parquet or spreadsheet file with a row for each well, with grids drawn as the
        plate looks, or with barcodes and the names of their maps; the report or pick list of an
        Echo or D300 dispenser; Harmony's assay layout (XML); or Incucyte's .PlateMap.
    plates : int, default 1
        How many plates the map is for. With several, an empty column of plates is refused.
    notes : list of str, optional
        A list to which a sentence is added for each part of the file that is left out.

    Returns
    -------
    DataFrame
        A row for each well, in plate order: `Plate` ("" for every plate), `Well`, and a column
        of text for each variable, "" where it has no value. Numbers have decimal points.

    Raises
    ------
    CellphenoError
        If the file is no plate map, or gives a well two values of one variable.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = Path(folder, "map.csv")
    ...     _ = file.write_text("Dose,1,2\nA,0,0.1\nB,1,10\n", encoding="utf-8")
    ...     plate_map = read_plate_map(file)
    >>> plate_map[["Well", "Dose"]].to_numpy().tolist()
    [['A01', '0'], ['A02', '0.1'], ['B01', '1'], ['B02', '10']]
    """
    file = Path(path)
    notes = [] if notes is None else notes
    entries = _entries(file, notes)
    if plates > 1 and entries and all(entry.plate == UNNAMED for entry in entries):
        raise CellphenoError(
            f"{file} has a column for plates, but it is empty. Fill it in, or remove it if all "
            f"{plates} plates have this map."
        )
    entries = [entry._replace(plate="") if entry.plate == UNNAMED else entry for entry in entries]
    failed = [(e.line, e.value) for e in entries if e.value[:1] == "#" and is_missing(e.value)]
    if failed:
        notes.append(f"Line {failed[0][0]} has {failed[0][1]}, from a formula that failed.")
    notes += _look_alikes(entries)
    if not entries:
        raise CellphenoError(
            f"{file} is not a plate map, or has no values. Give a table with a Well column (or "
            "Row and Column), or a grid with 1, 2, 3 across the top and A, B, C down the side."
        )
    wells: dict[tuple[str, str], dict[str, MapEntry]] = defaultdict(dict)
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
    """Find the plate map that Harmony exported with a plate.

    Parameters
    ----------
    plate : Plate
        A plate from `open_plate`.

    Returns
    -------
    Path or None
        The file in the export's ``Assaylayout`` folder, for `read_plate_map`. None unless exactly
        one file there holds any value.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> from napari_cellpheno.plates import Plate
    >>> well = "<Well><Row>2</Row><Col>3</Col><Value>DMSO</Value></Well>"
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = Path(folder, "Assaylayout", "screen.xml")
    ...     file.parent.mkdir()
    ...     _ = file.write_text(f"<Layer><Name>Drug</Name>{well}</Layer>", encoding="utf-8")
    ...     plate = Plate("P1", Path(folder, "Images"), "Harmony", channels=(), fields=())
    ...     find_plate_map(plate).name
    'screen.xml'
    """
    found = sorted(export_folder(plate.root).glob("[Aa]ssay[Ll]ayout/[!.]*.[Xx][Mm][Ll]"))
    try:
        filled = [path for path in found if list(_harmony(path))]
    except CellphenoError:
        filled = found  # reading it tells the user what is wrong
    return filled[0] if len(filled) == 1 else None


def _look_alikes(entries: Sequence[MapEntry]) -> list[str]:
    """A note on values of one variable that differ only in case, spaces or a last full stop."""
    spellings = defaultdict(list)
    for variable, value in dict.fromkeys((entry.variable, entry.value) for entry in entries):
        if not is_missing(value):
            spellings[variable, "".join(value.casefold().split()).rstrip(".")].append(value)
    alike = [" and ".join(map(repr, each)) for each in spellings.values() if len(each) > 1]
    return [f"Spelt almost alike, and kept apart: {first_few(alike, 3)}."] if alike else []


def _entries(path: Path, notes: list[str]) -> list[MapEntry]:
    """The values in a file of any kind."""
    suffix = path.suffix.lower()
    if suffix == ".platemap":
        return read_incucyte(path)
    if suffix != ".xml" or any(True for _ in elements(path, "Worksheet")):
        return _table_entries(path, notes)
    if entries := list(_harmony(path)):
        return entries
    raise CellphenoError(f"{path} gives no well a value. Fill in the assay layout in Harmony.")


def _harmony(path: Path) -> Iterator[MapEntry]:
    """The values of Harmony's assay layout, in which each layer is a variable."""
    for layer in elements(path, "Layer"):
        for element in layer.iterfind("{*}Well"):
            well = well_at(text_of(element, "Row"), text_of(element, "Col"))
            if well and (value := text_of(element, "Value")):
                yield MapEntry("", well, text_of(layer, "Name"), value, element.sourceline or 0)


def _table_entries(path: Path, notes: list[str], follow_barcodes: bool = True) -> list[MapEntry]:
    """The values on every sheet of a file, with numbers written with decimal points."""
    notes += encoding_notes(path)
    read = {name: list(rows) for name, rows in read_sheets(path).items()}
    if (dispensed := read_dispenser(path, read, notes)) is not None:
        return dispensed
    sheets = {}
    for name, rows in read.items():
        titles = [row for row in rows if _is_title(row)]
        if table := find_table(path, (row for row in rows if not _is_title(row)), _is_long_header):
            sheets[name] = _under_titles(list(_long(table, notes)), titles)
        elif follow_barcodes and (table := find_table(path, rows, _is_barcode_header)):
            return list(_by_barcode(table, notes))
        else:
            sheets[name] = read_grids(path, rows, name, notes)
    entries = as_plates(sheets)
    by_variable = defaultdict(set)
    for entry in entries:
        by_variable[entry.variable].add(entry.value)
    written = {entry.value for entry in entries}
    overall = file_mark(path, written)
    # Points in one column say nothing against decimal commas in another, and the reverse.
    fallback = ";" if overall == "," and not groups_with_points(written) else overall
    marks = {
        variable: column_mark(path, values) or fallback for variable, values in by_variable.items()
    }
    return [
        entry._replace(
            value=plain_number(entry.value, marks[entry.variable], f"{path}, line {entry.line}")
        )
        for entry in entries
    ]


def _is_title(row: Row) -> bool:
    return is_plate_title(lone_text(row))


def _is_long_header(cells: list[str]) -> bool:
    return has_wells(find_roles(cells)) and not list(column_runs(cells))


def _long(table: TextTable, notes: list[str]) -> Iterator[MapEntry]:
    """The values of a table that has a row for each well."""
    table, rows = table.whole()
    notes += table.unread(rows)
    roles = ["plate", "well"]
    if {"row", "column"} <= table.roles.keys():
        roles += ["row", "column"]
    identifying = {table.roles.get(role) for role in roles}
    variables = {
        position: variable_name(name)
        for position, name in enumerate(table.header)
        if name and position not in identifying and column_key(name) not in ("plate", "well")
    }
    wells = [i for i, name in enumerate(table.header) if column_key(name) == "well"]
    for row, plate in zip(rows, plates_of(table, rows, notes), strict=True):
        values = {position: cell_at(row, position) for position in variables}
        if len({as_well(cell_at(row, position)) for position in wells} - {""}) > 1:
            raise CellphenoError(
                f"{table.where(row)} has two wells. Put the tables one below the other."
            )
        if well := table.well(row):
            for position, value in values.items():
                yield MapEntry(plate, well, variables[position], value, row.line)
        elif any(values.values()):
            raise CellphenoError(f"{table.where(row)} has no well. Fill it in, or remove the row.")


def _under_titles(entries: list[MapEntry], titles: Sequence[Row]) -> list[MapEntry]:
    """The values of tables one below the other, given to plates by titles such as "Plate 2"."""
    parts = defaultdict(list)
    for entry in entries:
        above = bisect.bisect(titles, entry.line, key=lambda title: title.line)
        parts[lone_text(titles[above - 1]) if above else ""].append(entry)
    return as_plates(parts)


def _is_barcode_header(cells: list[str]) -> bool:
    return "plate" in find_roles(cells) and any(column_key(cell) in _MAP_NAMES for cell in cells)


def _by_barcode(table: TextTable, notes: list[str]) -> Iterator[MapEntry]:
    """Follow a list of plates and map names to those maps, in its own folder or below."""
    position = next(i for i, name in enumerate(table.header) if column_key(name) in _MAP_NAMES)
    maps: dict[str, list[MapEntry]] = {}
    table, rows = table.whole()
    for row in rows:
        name = base_name(cell_at(row, position))
        if not table.cell(row, "plate"):
            raise CellphenoError(f"{table.where(row)} has no plate. Fill it in, or remove the row.")
        if name not in maps:
            found = _maps_named(table.path.parent, name)
            if len(found) != 1:
                raise CellphenoError(
                    f"{table.where(row)} names the map {name!r}, and {len(found)} files beside or "
                    "below it have that name. Keep exactly one there."
                )
            maps[name] = _table_entries(found[0], notes, follow_barcodes=False)
        yield from (entry._replace(plate=table.cell(row, "plate")) for entry in maps[name])


def _maps_named(folder: Path, name: str) -> list[Path]:
    """The tables in a folder or below it that have a name, with or without their extension."""
    if not name:
        return []
    return [
        path
        for path in sorted(folder.rglob(f"{glob.escape(name)}*"))
        if name in (path.name, path.stem)
        and path.suffix.lower() in (".csv", ".tsv", ".txt", *SPREADSHEETS)
    ]
