"""The names of wells, in every spelling, and the sizes of standard plates."""

import functools
import re
import string
from collections.abc import Iterable

from napari_cellpheno.errors import CellphenoError

_ROWS = (*string.ascii_uppercase, *(f"A{letter}" for letter in string.ascii_uppercase[:22]))
_ROW_NUMBERS = {name: number for number, name in enumerate(_ROWS, 1)}
# Some 1536-well plates split each of the rows A to H into four: Aa, Ab, Ac, Ad, Ba, ...
_SPLIT_ROWS = {
    major + minor: 4 * i + j + 1
    for i, major in enumerate("ABCDEFGH")
    for j, minor in enumerate("abcd")
}
_SHAPES = ((2, 3), (3, 4), (4, 6), (6, 8), (8, 12), (16, 24), (32, 48), (48, 72))
_EDGES = ((8, 16, 32), (12, 24, 48))  # the last rows and columns of 96, 384 and 1536 wells

_GAP = r"[\s_\-–/:.,]*"
_LETTERED = re.compile(
    rf"(?:(?:well|row){_GAP})?([a-z]{{1,2}}){_GAP}(?:col(?:umn)?{_GAP})?([0-9]{{1,4}})"
    r"(?:\.([a-d])([1-4]))?",
    re.I,
)
_NUMBERED = re.compile(
    rf"r(?:ow)?{_GAP}([0-9]{{1,3}}){_GAP}c(?:ol|olumn)?{_GAP}([0-9]{{1,3}})", re.I
)


def parse_well(text: str) -> tuple[int, int]:
    """The row and column of a well.

    Parameters
    ----------
    text : str
        The well in any usual spelling, such as "B02", "b2", "B - 2", "r02c02" or "AF48".

    Returns
    -------
    row, column : int
        Both counted from 1.

    Raises
    ------
    CellphenoError
        If no plate of up to 3456 wells has such a well.

    Examples
    --------
    >>> parse_well("B03"), parse_well("r02c03")
    ((2, 3), (2, 3))
    """
    position = _position(text)
    if position is None:
        raise CellphenoError(f"{text!r} is not a well. Write a row and a column, such as B02.")
    return position


def well_name(row: int, column: int) -> str:
    """The name of the well in a row and column, spelled as in every table and export.

    Parameters
    ----------
    row, column : int
        Both counted from 1. The rows after Z are AA, AB and so on.

    Returns
    -------
    str
        The row's letters and the column in two digits.

    Raises
    ------
    CellphenoError
        If the position lies outside a plate of 48 × 72 wells.

    Examples
    --------
    >>> well_name(2, 3), well_name(32, 48)
    ('B03', 'AF48')
    """
    if not _on_a_plate(row, column):
        raise CellphenoError(f"No plate has a well in row {row}, column {column}.")
    return f"{_ROWS[row - 1]}{column:02d}"


def plate_shape(wells: Iterable[str]) -> tuple[int, int]:
    """The size of the smallest standard plate (6 to 3456 wells) that holds some wells.

    Parameters
    ----------
    wells : iterable of str
        Wells in any spelling that `parse_well` takes. Empty names are ignored.

    Returns
    -------
    rows, columns : int

    Examples
    --------
    >>> plate_shape(["B02", "G11"])
    (8, 12)
    """
    positions = [parse_well(well) for well in wells if well]
    return next(
        (rows, columns)
        for rows, columns in _SHAPES
        if all(row <= rows and column <= columns for row, column in positions)
    )


@functools.lru_cache(maxsize=16384)
def as_well(text: str) -> str:
    """The canonical name of a well, or "" if `text` is not one."""
    position = _position(text)
    return well_name(*position) if position else ""


def well_at(row: str, column: str) -> str:
    """The well in a row (a letter or a number) and a column, or "" if there is none."""
    return as_well(spell_well(row, column))


def wells_by_spelling(spellings: Iterable[str]) -> dict[str, str]:
    """The well that each of one plate's spellings stands for, or "" if it is none.

    If any has a row or a column 0, as r00c03 has, numbered rows and columns count from 0, unless
    they run from 1 to the edge of a plate. So do the columns of lettered rows, if there are
    several and each has a column 0.
    """
    wells = {text: as_well(text) for text in spellings}
    numbered = {
        text: (int(match[1]), int(match[2]))
        for text in wells
        if (match := _NUMBERED.fullmatch(text))
    }
    if any(0 in place for place in numbered.values()):
        down, across = (
            int(min(numbers) != 1 or max(numbers) not in edges)
            for numbers, edges in zip(zip(*numbered.values(), strict=True), _EDGES, strict=True)
        )
        for text, (row, column) in numbered.items():
            wells[text] = well_at(str(row + down), str(column + across))
    lettered = {text: match for text in wells if (match := _LETTERED.fullmatch(text))}
    rows = {match[1] for match in lettered.values()}
    if len(rows) > 1 and rows == {match[1] for match in lettered.values() if int(match[2]) == 0}:
        wells |= {text: well_at(m[1], str(int(m[2]) + 1)) for text, m in lettered.items()}
    return wells


def spell_well(row: str, column: str) -> str:
    """A row (a letter or a number) and a column as one text, which may be no well."""
    return f"r{row}c{column}" if row.isdecimal() else f"{row}-{column}"


def row_number(letters: str) -> int:
    """The number of a lettered row, or 0."""
    return _SPLIT_ROWS.get(letters) or _ROW_NUMBERS.get(letters.upper(), 0)


def _on_a_plate(row: int, column: int) -> bool:
    rows, columns = _SHAPES[-1]
    return 1 <= row <= rows and 1 <= column <= columns


@functools.lru_cache(maxsize=16384)
def _position(text: str) -> tuple[int, int] | None:
    """The row and column that a text spells, or None if it is no well."""
    text = text.strip().strip("\"'")
    if match := _NUMBERED.fullmatch(text):
        row, column = int(match[1]), int(match[2])
    elif match := _LETTERED.fullmatch(text):
        row, column = row_number(match[1]), int(match[2])
        if match[3]:  # Yokogawa: a 96-well position, then a place among its 4 × 4 wells
            row = 4 * (row - 1) + row_number(match[3])
            column = 4 * (column - 1) + int(match[4])
    else:
        return None
    return (row, column) if _on_a_plate(row, column) else None
