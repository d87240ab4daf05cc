"""Plate maps: long tables, grids, and Harmony's assay layouts."""

import bisect
import glob
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.discovery.folders import export_folder
from napari_cellpheno.plates.formats.xml import elements, text_of
from napari_cellpheno.plates.importers.plate_map_entries import (
    MapEntry,
    as_plates,
    is_plate_title,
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
    lone_text,
)
from napari_cellpheno.plates.tables.numbers import plain_number
from napari_cellpheno.plates.tables.rows import SPREADSHEETS, Row, read_sheets
from napari_cellpheno.plates.wells import as_well, parse_well, well_at

_MAP_NAMES = ("platemapname", "platemap", "layout", "map")


def read_plate_map(path: str | PathLike[str]) -> pd.DataFrame:
    r"""Read a plate map: what each well was treated with.

    Parameters
    ----------
    path : str or path-like
        A CSV, TSV, Parquet or spreadsheet file with a row for each well, with grids drawn as the
        plate looks, or with barcodes and the names of their maps; or Harmony's assay layout (XML).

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
    harmony = file.suffix.lower() == ".xml"
    entries = list(_harmony(file)) if harmony else _table_entries(file)
    if harmony and not entries:
        raise CellphenoError(f"{file} gives no well a value. Fill in the assay layout in Harmony.")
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


def _harmony(path: Path) -> Iterator[MapEntry]:
    """The values of Harmony's assay layout, in which each layer is a variable."""
    for layer in elements(path, "Layer"):
        for element in layer.iterfind("{*}Well"):
            well = well_at(text_of(element, "Row"), text_of(element, "Col"))
            if well and (value := text_of(element, "Value")):
                yield MapEntry("", well, text_of(layer, "Name"), value, element.sourceline or 0)


def _table_entries(path: Path, follow_barcodes: bool = True) -> list[MapEntry]:
    """The values on every sheet of a file, with numbers written with decimal points."""
    sheets = {}
    for name, each in read_sheets(path).items():
        rows = list(each)
        titles = [row for row in rows if _is_title(row)]
        if table := find_table(path, (row for row in rows if not _is_title(row)), _is_long_header):
            sheets[name] = _under_titles(list(_long(table)), titles)
        elif follow_barcodes and (table := find_table(path, rows, _is_barcode_header)):
            return list(_by_barcode(table))
        else:
            sheets[name] = read_grids(path, rows, name)
    entries = as_plates(sheets)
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
        entry._replace(
            value=plain_number(entry.value, marks[entry.variable], f"{path}, line {entry.line}")
        )
        for entry in entries
    ]


def _is_title(row: Row) -> bool:
    return is_plate_title(lone_text(row))


def _is_long_header(cells: list[str]) -> bool:
    return has_wells(find_roles(cells)) and not list(column_runs(cells))


def _long(table: TextTable) -> Iterator[MapEntry]:
    """The values of a table that has a row for each well."""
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
    rows = list(table.rows)
    for row, plate in zip(rows, _plates([table.cell(row, "plate") for row in rows]), strict=True):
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


def _plates(names: list[str]) -> list[str]:
    """The plate of each row.

    A plate named only on its first row is that of the rows below. Other blanks mean every plate.
    """
    given = [name for name in names if name]
    if len(set(given)) == len(given) > 1 and names[0]:
        return list(itertools.accumulate(names, lambda above, name: name or above, initial=""))[1:]
    return names


def _under_titles(entries: list[MapEntry], titles: Sequence[Row]) -> list[MapEntry]:
    """The values of tables one below the other, given to plates by titles such as "Plate 2"."""
    parts = defaultdict(list)
    for entry in entries:
        above = bisect.bisect(titles, entry.line, key=lambda title: title.line)
        parts[lone_text(titles[above - 1]) if above else ""].append(entry)
    return as_plates(parts)


def _is_barcode_header(cells: list[str]) -> bool:
    return "plate" in find_roles(cells) and any(column_key(cell) in _MAP_NAMES for cell in cells)


def _by_barcode(table: TextTable) -> Iterator[MapEntry]:
    """Follow a list of plates and map names to those maps, in its own folder or below."""
    position = next(i for i, name in enumerate(table.header) if column_key(name) in _MAP_NAMES)
    maps: dict[str, list[MapEntry]] = {}
    for row in table.rows:
        name = base_name(cell_at(row, position))
        if name not in maps:
            found = _maps_named(table.path.parent, name)
            if len(found) != 1:
                raise CellphenoError(
                    f"{table.where(row)} names the map {name!r}, and {len(found)} files beside or "
                    "below it have that name. Keep exactly one there."
                )
            maps[name] = _table_entries(found[0], follow_barcodes=False)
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
