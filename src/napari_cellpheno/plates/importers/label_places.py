"""Telling labels of single cells from labels of whole wells, under any headings."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.tables.columns import (
    TextTable,
    cell_at,
    column_key,
    find_roles,
    integer_text,
)
from napari_cellpheno.plates.tables.rows import Row
from napari_cellpheno.plates.wells import as_well, parse_well, well_at
from napari_cellpheno.wording import counted

_AXIS = re.compile(r"(?<![A-Za-z])[xy](?![a-z])|[XY](?![a-z])")
_POSITION = re.compile(
    r"coord|centroid|cent(?:er|re)|pixel|bbox|^(?:points?|pos|position|location|xy|yx|[rcij])\d?$"
)
_FORMAT_1_EXPORT = ["plate", "well", "site", "field", "x", "y", "phenotype"]
_YES = ("yes", "y", "true", "1", "x")

PIXELS = "pixels:"
"""What precedes the digest of a field's images, so that no spreadsheet takes it for a number."""


def may_be_position(heading: str) -> bool:
    """Whether a heading could be that of a coordinate."""
    return bool(_AXIS.search(heading) or _POSITION.search(column_key(heading)))


def with_pixels(table: TextTable, rows: Sequence[Row]) -> TextTable:
    """The table, with the role "pixels" for a column that holds digests of images, not names."""
    for position, name in enumerate(table.header):
        texts = (cell_at(row, position).lower() for row in rows)
        if column_key(name) == "image" and any(text.startswith(PIXELS) for text in texts):
            if table.roles["field"] == position:
                others = find_roles(["" if each == name else each for each in table.header])
                table = replace(table, roles=others)
            return replace(table, roles=table.roles | {"pixels": position})
    return table


def whole_lines(table: TextTable, rows: Sequence[Row], notes: list[str]) -> set[int]:
    """The lines that are meant to have no position, in a table whose other lines have one."""
    if "whole" in table.roles:
        return {row.line for row in rows if table.cell(row, "whole").lower() in _YES}
    if [name for name in table.header if name != "z"] != _FORMAT_1_EXPORT:
        return set()
    # 0.2.0 exported a whole field's label as a bare row. Beside points, that could be a slip.
    fields = {row.line: (table.cell(row, "plate"), table.cell(row, "field")) for row in rows}
    with_points = {fields[row.line] for row in rows if table.cell(row, "x") + table.cell(row, "y")}
    lines = {line for line, field in fields.items() if all(field) and field not in with_points}
    if lines:
        notes.append(f"Took {counted(len(lines), 'row')} with no x and y for whole fields.")
    return lines


def with_positions(table: TextTable, rows: Sequence[Row], notes: list[str]) -> TextTable:
    """The table, with `row` and `col` as y and x if they are pixels.

    Refuses a table that may give positions under headings that are not recognised.
    """
    if table.roles.keys() & {"x", "y"}:
        return table
    if {"row", "column"} <= table.roles.keys() and _are_pixels(table, rows):
        roles = dict(table.roles)
        roles["y"], roles["x"] = roles.pop("row"), roles.pop("column")
        y, x = (table.header[roles[axis]] for axis in "yx")
        notes.append(f"Read {y} and {x} as a cell's y and x, in pixels.")
        return replace(table, roles=roles)
    _refuse_other_headings(table, rows)
    _refuse_list_of_cells(table, rows)
    return table


def _are_pixels(table: TextTable, rows: Sequence[Row]) -> bool:
    """Whether the columns of rows and columns are a place in an image, and not on the plate."""
    places = [[integer_text(table.cell(row, role)) for role in ("row", "column")] for row in rows]
    if any(row.isalpha() for row, _ in places):
        return False
    wells = [as_well(table.cell(row, "well")) for row in rows]
    if all(wells):
        return not any(
            all(
                place == [str(number - first) for number in parse_well(well)]
                or well == well_at(*place)
                or not any(place)
                for well, place in zip(wells, places, strict=True)
            )
            for first in (0, 1)
        )
    images = [table.cell(row, "field") for row in rows]
    if not any(image and not integer_text(image).isdecimal() for image in images):
        return False
    in_wells = {(image, well_at(*place)) for image, place in zip(images, places, strict=True)}
    if len(in_wells) > len(set(images)) or not all(well for _, well in in_wells):
        return True
    raise CellphenoError(
        f"{table.path}: {table.header[table.roles['row']]} and "
        f"{table.header[table.roles['column']]} could be a cell's pixel or its well. "
        "Name them y and x, or give the well as B02 in a column named well."
    )


def _refuse_other_headings(table: TextTable, rows: Sequence[Row]) -> None:
    alike = defaultdict(list)
    for name in filter(_AXIS.search, table.header):
        alike[_AXIS.sub("", name)].append(name)
    axes = max(alike.values(), key=len, default=[])
    if len(axes) < 2:
        axes = [
            name
            for position, name in enumerate(table.header)
            if _POSITION.search(column_key(name))
            and all(re.fullmatch(r"[\W\d]+", cell_at(row, position)) for row in rows)
        ]
    if axes:
        raise CellphenoError(
            f"{table.path}: if {' and '.join(axes[:2])} are positions in pixels, name them x and "
            "y. Otherwise remove them."
        )


def _refuse_list_of_cells(table: TextTable, rows: Sequence[Row]) -> None:
    """Refuse rows that name one well or field and differ in a number, as its cells' rows do."""
    roles = ("plate", "well", "row", "column", "site", "field", "time")
    others = [p for p in range(len(table.header)) if p not in table.roles.values()]
    first: dict[tuple[str, ...], Row] = {}
    for row in rows:
        earlier = first.setdefault(tuple(table.cell(row, role) for role in roles), row)
        for position in others:
            text = cell_at(row, position)
            if text != cell_at(earlier, position) and re.search(r"\d", text):
                raise CellphenoError(
                    f"{table.path}, lines {earlier.line} and {row.line} seem to be single cells, "
                    "but have no position. Add columns x and y, or give each well one row."
                )
