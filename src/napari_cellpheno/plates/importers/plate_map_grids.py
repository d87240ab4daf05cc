"""Plate maps drawn as the plate looks: numbers across the top, letters down the side."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.importers.plate_map_entries import (
    MapEntry,
    as_plates,
    is_plate_title,
    variable_name,
)
from napari_cellpheno.plates.tables.columns import (
    cell_at,
    column_key,
    find_roles,
    integer_text,
    left_out,
)
from napari_cellpheno.plates.tables.rows import Row
from napari_cellpheno.plates.wells import row_number, well_at

_NO_NAME = ("", "row", "rows", "well", "rowcol", "rowcolumn")
_HEADING = re.compile(r"(?:col(?:umn)?\.? )?(\d{1,2})((?![.,]?\d)\D.*)?", re.IGNORECASE | re.DOTALL)
_PLATE_WIDTHS = (3, 4, 6, 8, 12, 24, 48, 72)
_NO_NUMBER = -9  # no run includes a negative number


class _GridLine(NamedTuple):
    """A line of a grid. A row of the plate may take several, as with a dose under each drug."""

    row: Row
    plate: str
    letter: str
    depth: int


def _column_numbers(cells: Sequence[str]) -> list[int]:
    """The number of the plate's column that each cell would head.

    A remark may follow it in brackets, as in "9 (top)", or in any form beside the next number.
    """
    found = [_HEADING.fullmatch(integer_text(cell)) for cell in cells]
    stated = [int(match[1]) if match else _NO_NUMBER for match in found]
    numbers = [
        number if match and (match[2] or "(").lstrip()[0] in "([*" else _NO_NUMBER
        for number, match in zip(stated, found, strict=True)
    ]
    for i in range(1, len(cells)):
        if numbers[i - 1] >= 0 and stated[i] == numbers[i - 1] + 1:
            numbers[i] = stated[i]
    for i in range(len(cells) - 2, 0, -1):
        if stated[i] > 0 and numbers[i + 1] == stated[i] + 1:
            numbers[i] = stated[i]
    return numbers


def column_runs(cells: Sequence[str]) -> Iterator[range]:
    """The stretches of a row that count upwards, as the top of a grid does, perhaps with gaps."""
    numbers = _column_numbers(cells)
    start = 0
    for end in range(1, len(cells) + 1):
        if end == len(cells) or not 0 <= numbers[end - 1] < numbers[end]:
            if any(b == a + 1 for a, b in itertools.pairwise(numbers[start:end])):
                yield range(start, end)
            start = end


def read_grids(path: Path, rows: Sequence[Row], sheet: str, notes: list[str]) -> list[MapEntry]:
    """Every grid of a sheet. Its variable is in the corner, or else in the title above."""
    plates: dict[str, list[MapEntry]] = defaultdict(list)
    taken: set[tuple[int, int]] = set()
    title = ""
    unnamed = 0
    grids = []
    titles = set()
    for i, top in enumerate(rows):
        for run in column_runs(top.cells):
            side = max(run.start - 1, 0)
            body = [] if (i, side) in taken else _body(path, rows, i, side)
            if not body:
                continue
            taken.update(itertools.product(range(i, i + len(body) + 1), range(side, run.stop)))
            grids.append((i, run, body))
            above = ""
            if i > 0 and (i - 1, side) not in taken:
                above = cell_at(rows[i - 1], side) or cell_at(rows[i - 1], side + 1)
                titles.add((i - 1, above))
            corner = top.cells[side] if run.start else ""
            if column_key(corner) in _NO_NAME:
                corner = ""
            if is_plate_title(corner or above):
                title = corner or above
                unnamed = 0
                variable = above if corner else ""
            else:
                if corner and above:
                    title = above
                variable = corner or above
            if not variable:
                unnamed += 1
                variable = _default_variable(sheet, unnamed)
            columns = list(map(str, _column_numbers(top.cells)[run.start : run.stop]))
            for heading, column in zip(top.cells[run.start : run.stop], columns, strict=True):
                if not integer_text(heading).isdecimal():
                    notes.append(f"Read {heading!r} on line {top.line} as column {column}.")
            if "plate" in find_roles([top.cells[max(side - 1, 0)]]):
                taken.update((j, side - 1) for j in range(i, i + len(body) + 1))
            plates[title] += _entries(body, side, columns, variable_name(variable))
    for grid in grids:
        _check_uncut(path, rows, taken, *grid)
    outside = [
        (row.line, text)
        for i, row in enumerate(rows)
        for position, text in enumerate(row.cells)
        if text and (i, position) not in taken and (i, text) not in titles
    ]
    where = f" of the sheet {sheet}" if sheet else ""
    notes += left_out(outside, "cell", f"outside the grids{where}")
    return as_plates(plates)


def _default_variable(sheet: str, number: int) -> str:
    """The variable of a plate's first, second, ... grid that names none."""
    name = sheet if sheet and not is_plate_title(sheet) else "Value"
    return name if number == 1 else f"{name} {number}"


def _check_uncut(
    path: Path,
    rows: Sequence[Row],
    taken: set[tuple[int, int]],
    top: int,
    run: range,
    body: Sequence[_GridLine],
) -> None:
    """Refuse a grid that goes on just beyond a gap, a note or a typing error."""
    side = max(run.start - 1, 0)
    end = top + len(body) + 1
    last_row = row_number(body[-1].letter)
    last_column = _column_numbers(rows[top].cells)[run[-1]]
    onward = []
    for i, row in enumerate(rows[end : end + 2], end):
        letter = cell_at(row, side)
        if 0 < row_number(letter) - last_row <= 2 and row.cells[side + 1 :]:
            onward.append((i, side, f"row {letter}"))
    for position, number in enumerate(rows[top].cells[run.stop : run.stop + 2], run.stop):
        if integer_text(number) in (str(last_column + 1), str(last_column + 2)):
            onward.append((top, position, f"column {number}"))
    # Values under a heading that is no number, where the plate has a column to go.
    beside = [cell_at(line.row, run.stop) for line in body]
    heading = cell_at(rows[top], run.stop)
    is_notes = re.match("note|comment|remark", heading, re.IGNORECASE)
    is_side = all(text == line.letter for text, line in zip(beside, body, strict=True))
    has_values = all(beside) and not (is_notes or is_side)
    if has_values and last_column not in _PLATE_WIDTHS and len(run) > 2:
        onward.append((top, run.stop, f"the column after {last_column}"))
    for i, position, part in onward:
        if (i, position) not in taken:
            raise CellphenoError(
                f"{path}, line {rows[i].line}: {part} is cut off from its grid. "
                "Correct its heading, or remove what stands before it."
            )


def _entries(
    body: Sequence[_GridLine], side: int, columns: list[str], name: str
) -> Iterator[MapEntry]:
    """The values in the lines of one grid, whose letters are in the column `side`."""
    for row, plate, letter, depth in body:
        variable = f"{name} line {depth + 1}" if depth else name
        for position, column in enumerate(columns, side + 1):
            if (well := well_at(letter, column)) and (value := cell_at(row, position)):
                yield MapEntry(plate, well, variable, value, row.line)


def _body(path: Path, rows: Sequence[Row], top: int, side: int) -> list[_GridLine]:
    """The lines under the top of a grid, which may have a Plate column before its letters."""
    by_plate = side > 0 and "plate" in find_roles([rows[top].cells[side - 1]])
    lines: list[_GridLine] = []
    starts: dict[tuple[str, str], int] = {}
    for i in range(top + 1, len(rows)):
        row = rows[i]
        last = lines[-1] if lines else None
        letter = cell_at(row, side)
        plate = (cell_at(row, side - 1) or (last.plate if last else "")) if by_plate else ""
        if last and _begins_another(rows, i, top, side):
            break
        if last and plate == last.plate and letter in ("", last.letter):
            lines.append(last._replace(row=row, depth=row.line - starts[plate, last.letter]))
        elif not row_number(letter):
            break
        elif starts.setdefault((plate, letter), row.line) == row.line:
            lines.append(_GridLine(row, plate, letter, 0))
        elif cell_at(row, side + 1):
            raise CellphenoError(
                f"{path}, line {row.line} repeats row {letter}. Put the numbers of the columns "
                "above each grid, with its variable in the corner."
            )
        else:
            break
    # Below the last row, a line is part of it only if the rows above have such lines.
    lettered = max((i for i, line in enumerate(lines) if not line.depth), default=0)
    depths = {0, *(line.depth for line in lines[:lettered])}
    return list(itertools.takewhile(lambda line: line.depth in depths, lines))


def _begins_another(rows: Sequence[Row], i: int, top: int, side: int) -> bool:
    """Whether a line is the top of the next grid, whose variable may be named like a row: "N"."""
    cells = rows[i].cells
    letter = cell_at(rows[i], side)
    above, below = (row_number(cell_at(rows[j], side)) for j in (i - 1, min(i + 1, len(rows) - 1)))
    if (above and row_number(letter) == above + 1) or not any(column_runs(cells)):
        return False
    restarts = 0 < below <= row_number(cell_at(rows[top + 1], side)) and i + 1 < len(rows)
    repeats = cells[side + 1 : side + 4] == rows[top].cells[side + 1 : side + 4]
    return restarts or (repeats and not row_number(letter))
