"""Blocks of wells' values, as spreadsheets put them on the clipboard."""

import csv
import io
from collections.abc import Mapping, Sequence

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.wells import parse_well, well_name

_MOST_ROWS = 48


def pasted_values(text: str, selected: Sequence[str], shape: tuple[int, int]) -> dict[str, str]:
    """The value that each well takes from a pasted block, on a plate of that shape.

    A block starts at the selection's top left well, and is repeated if the selection holds it a
    whole number of times. One with the plate's row letters and column numbers goes where they say.

    >>> pasted_values("1\\t10\\n", ["B02", "B03", "C02", "C03"], (8, 12))
    {'B02': '1', 'B03': '10', 'C02': '1', 'C03': '10'}
    """
    block = [[cell.strip() for cell in line] or [""] for line in _lines(text)]
    if not block:
        raise CellphenoError("There is nothing to paste. Copy some cells of a spreadsheet first.")
    width = max(map(len, block))
    block = [line + [""] * (width - len(line)) for line in block]
    placed = _by_headings(block) or _from_selection(block, selected)
    if any(row > shape[0] or column > shape[1] for row, column in placed):
        raise CellphenoError(
            f"A block of {len(block)} by {width} cells would run off the plate from there, so "
            "nothing was pasted. Select the well of its top left value."
        )
    return {well_name(*at): value for at, value in placed.items()}


def copied_text(values: Mapping[str, str], selected: Sequence[str]) -> str:
    """The block that the selected wells span, to paste into a spreadsheet or onto a plate."""
    rows, columns = _span(selected)
    text = io.StringIO()
    lines = ([values.get(well_name(row, column), "") for column in columns] for row in rows)
    csv.writer(text, "excel-tab", lineterminator="\n").writerows(lines)
    return text.getvalue()


def _lines(text: str) -> list[list[str]]:
    try:
        return list(csv.reader(io.StringIO(text, newline=""), "excel-tab"))
    except csv.Error as error:
        raise CellphenoError(f"That is no block of cells from a spreadsheet: {error}.") from None


def _span(wells: Sequence[str]) -> tuple[range, range]:
    rows, columns = zip(*map(parse_well, wells), strict=True)
    return range(min(rows), max(rows) + 1), range(min(columns), max(columns) + 1)


def _by_headings(block: list[list[str]]) -> dict[tuple[int, int], str]:
    """A block's values by its own row letters and column numbers; empty if it has none."""
    letters = {well_name(row, 1)[:-2]: row for row in range(1, _MOST_ROWS + 1)}
    numbers, body = block[0][1:], block[1:]
    if not all(map(str.isdecimal, numbers)) or any(n[0].upper() not in letters for n in body):
        return {}
    columns = list(map(int, numbers))
    # Doses above compounds that are called A and B are no headings.
    if not columns or columns != list(range(max(columns[0], 1), columns[0] + len(columns))):
        return {}
    return {
        (letters[line[0].upper()], column): value
        for line in body
        for column, value in zip(columns, line[1:], strict=True)
    }


def _from_selection(block: list[list[str]], selected: Sequence[str]) -> dict[tuple[int, int], str]:
    if not selected:
        raise CellphenoError("Select the well of the block's top left value first.")
    rows, columns = _span(selected)
    height, width = len(block), len(block[0])
    top, left = rows[0], columns[0]
    if len(rows) % height or len(columns) % width:
        wells = [(top + down, left + across) for down in range(height) for across in range(width)]
    else:
        wells = list(map(parse_well, selected))
    return {(r, c): block[(r - top) % height][(c - left) % width] for r, c in wells}
