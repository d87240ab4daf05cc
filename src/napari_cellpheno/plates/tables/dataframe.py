"""Any table as a DataFrame, with its numbers as numbers."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.tables.columns import (
    MISSING,
    TextTable,
    cell_at,
    column_mark,
    file_mark,
    filled_roles,
    find_roles,
    is_missing,
    is_summary,
    left_out,
    table_under,
)
from napari_cellpheno.plates.tables.numbers import plain_number, refuse_thousands
from napari_cellpheno.plates.tables.rows import (
    HEAD_ROWS,
    PARQUET,
    SPREADSHEETS,
    Row,
    as_text,
    dialect,
    encoding_notes,
    read_sheets,
    reading_table,
    tidy,
)
from napari_cellpheno.wording import first_few

_TEXT_ROLES = {"plate", "well", "field", "phenotype"}
_LEADING_ZERO = re.compile(r"0\d+")
_NUMERIC = re.compile(r"[-+]?(?:\d*[.,]?\d+(?:e[-+]?\d+)?|inf)", re.IGNORECASE)
_UNIT = re.compile(
    r"[\[(][^\d\])][^\])]*[\])]|(?:[µμunmc]?[mMgls]|px|pixels?)\^?[²³23]?|a\.?u\.?|%|h"
)
_AMOUNT = re.compile(
    r"(?P<open>\()?(?P<number>[-+−]?[.,]?\d(?:[\d.,'’\s]*\d)?(?:[eE][-+]?\d+)?)"
    r"(?(open)\)|(?P<minus>-)?)"
    r"\s?(?P<unit>(?:[^\W\d_]|[%°])[^\s\d]{0,7}2?)?"
)
_CHUNK_ROWS = 20_000
_NO_NUMBER = ["NaN", *(spelt for word in MISSING for spelt in (word, word.upper(), word.title()))]


def read_table(path: str | PathLike[str], *, notes: list[str] | None = None) -> pd.DataFrame:
    r"""Read any table as a DataFrame, skipping titles above its header.

    The encoding, the separator and the decimal mark of a text file are detected.

    Parameters
    ----------
    path : str or path-like
        A CSV, TSV or Parquet file, or a spreadsheet, of which the largest sheet is read.
    notes : list of str, optional
        A list to which a sentence is added for each part of the file that is left out.

    Returns
    -------
    DataFrame
        Columns of numbers are numeric, with NaN where a value is missing. Other columns are text,
        with "" there; so are plates, wells, fields, phenotypes and codes such as 007, however they
        look. Parquet keeps its own types.

    Raises
    ------
    CellphenoError
        If the file is empty or damaged, repeats a heading, or has a number that could be read in
        two ways, such as a lone 1,250.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = Path(folder, "doses.csv")
    ...     _ = file.write_text("Well;Dose\nB02;0,5\nB03;2\n", encoding="utf-8")
    ...     table = read_table(file)
    >>> table["Dose"].tolist()
    [0.5, 2.0]
    """
    file = Path(path)
    if file.suffix.lower() in PARQUET:
        with reading_table(file):
            return pd.read_parquet(file)
    notes = [] if notes is None else notes
    notes += encoding_notes(file)
    rows = iter(_largest_sheet(file, notes))
    head = list(itertools.islice(rows, HEAD_ROWS))
    if not head:
        raise CellphenoError(f"{file} is empty. Choose a table with a header and rows.")
    start = _header_index(head)
    header = head[start]
    body = head[start + 1 :]
    if body and _is_units(body[0]):
        notes += left_out([(body[0].line, body[0].cells[-1])], "row", "of units")
        del body[0]
    table = table_under(file, header, itertools.chain(body, rows))
    frame = _frame(table)
    notes += table.unread(body)
    return frame


def _largest_sheet(path: Path, notes: list[str]) -> Iterable[Row]:
    sheets = read_sheets(path)
    if len(sheets) < 2:
        return next(iter(sheets.values()), [])
    sizes = {name: sum(len(row.cells) for row in rows) for name, rows in sheets.items()}
    largest = max(sizes, key=sizes.__getitem__)
    if others := [name for name, size in sizes.items() if size and name != largest]:
        notes.append(f"Read only the sheet {largest}, and not {first_few(others)}.")
    return sheets[largest]


def _is_units(row: Row) -> bool:
    """Whether a row holds nothing but units."""
    return all(_UNIT.fullmatch(cell) for cell in row.cells if cell.strip("-–"))


def read_under_two_headers(path: Path) -> pd.DataFrame:
    """Read a table whose first row groups its columns: Area under Nuclei is Nuclei_Area."""
    rows = iter(read_sheets(path)[""])
    groups, names = next(rows), next(rows)
    joined = [f"{cell_at(groups, i)}_{name}" for i, name in enumerate(names.cells)]
    return _frame(table_under(path, Row(names.line, joined), rows))


def role_columns(table: pd.DataFrame) -> dict[str, str]:
    """The name of the column that plays each role, such as "well" or "site"."""
    names = list(table.columns)

    def is_filled(position: int) -> bool:
        return not all(map(is_missing, text_column(table.iloc[:, position].drop_duplicates())))

    return {role: names[position] for role, position in filled_roles(names, is_filled).items()}


def text_column(column: pd.Series) -> pd.Series:
    """A column of any type as trimmed text, with "" where a value is missing."""
    codes, values = pd.factorize(column)
    decoded = (v.decode(errors="replace") if isinstance(v, bytes) else as_text(v) for v in values)
    # A missing value has the code -1, which picks the last text.
    texts = np.array([*map(tidy, decoded), ""], dtype=object)
    return pd.Series(texts[codes], column.index, dtype=str)


def _header_index(rows: Sequence[Row]) -> int:
    """The first row that is as wide as most are, and is not one title merged across them."""
    widths = Counter(len(row.cells) for row in rows)
    usual = max(widths, key=lambda width: (widths[width], width))
    wide = (i for i, row in enumerate(rows) if len(row.cells) >= usual)
    first = next((i for i in wide if usual == 1 or len(set(rows[i].cells)) > 1), 0)
    if first and any(map(_NUMERIC.fullmatch, rows[first].cells)):
        above = rows[first - 1].cells  # a header that lacks a heading, as R writes for row names
        if len(above) > max(usual / 2, 1) and not any(map(_NUMERIC.fullmatch, above)):
            return first - 1
    # A row that groups the columns may stand above their names.
    roles = [len(find_roles(row.cells)) for row in rows[first : first + 2]]
    is_grouping = len(roles) == 2 and roles[1] > max(roles[0], 1)
    return first + 1 if is_grouping else first


def _frame(table: TextTable) -> pd.DataFrame:
    """A table of text as a DataFrame. Its first rows decide how the rest are parsed."""
    named = {position: name for position, name in enumerate(table.header) if name}
    if repeated := [name for name, count in Counter(named.values()).items() if count > 1]:
        raise CellphenoError(f"{table.path} has two columns named {repeated[0]}. Rename one.")
    head = list(itertools.islice(table.rows, HEAD_ROWS))
    cells = _cells(head, named)
    texts = {position for position, name in named.items() if _is_text(name, cells[position])}
    mark = file_mark(table.path, (cell for p in named.keys() - texts for cell in cells[p]))
    for position in sorted(named.keys() - texts):
        refuse_thousands(cells[position], mark, f"{table.path}, column {named[position]}")
    parsed = None
    if len(head) == HEAD_ROWS and table.path.suffix.lower() not in SPREADSHEETS:
        numbers = {position for position in named.keys() - texts if _is_numeric(cells[position])}
        with reading_table(table.path):
            parsed = _parse_quickly(table, head[0].line, numbers, mark)
    if parsed is None:
        parsed = pd.DataFrame(_cells([*head, *table.rows], named), dtype=str)
    return pd.DataFrame(
        {
            name: _typed(parsed[position], position in texts, mark, table.path, name)
            for position, name in named.items()
        }
    )


def _cells(rows: Sequence[Row], positions: Iterable[int]) -> dict[int, list[str]]:
    return {position: [cell_at(row, position) for row in rows] for position in positions}


def _is_numeric(values: Iterable[str]) -> bool:
    given = set(values).difference(_NO_NUMBER)
    return bool(given) and all(map(_NUMERIC.fullmatch, given))


def _is_text(name: str, values: Iterable[str]) -> bool:
    """Whether a column stays text although it may look like numbers."""
    return bool(find_roles([name]).keys() & _TEXT_ROLES) or any(
        map(_LEADING_ZERO.fullmatch, values)
    )


def _parse_quickly(
    table: TextTable, line: int, numbers: set[int], mark: str
) -> pd.DataFrame | None:
    """A long text table from a line on, through pandas's parser.

    None if any row needs a closer look: one that is too long, a remark, a header or a total.
    """
    found = dialect(table.path)
    positions = range(len(table.header))
    missing: dict[Any, list[str]] = {p: _NO_NUMBER if p in numbers else [""] for p in positions}
    with table.path.open(encoding=found.encoding, newline="") as stream:
        for _ in range(line - 1):
            stream.readline()
        try:
            chunks = pd.read_csv(
                stream,
                sep=found.separator,
                header=None,
                dtype={p: str for p in positions if p not in numbers},
                decimal="," if mark in (",", ";") and found.separator != "," else ".",
                keep_default_na=False,
                na_values=missing,
                skipinitialspace=True,
                low_memory=False,
                chunksize=_CHUNK_ROWS,
            )
            parsed = pd.concat(chunks)
        except pd.errors.ParserError:
            return None
    parsed = parsed.dropna(how="all").reset_index(drop=True)
    regular = (
        not parsed.iloc[:, len(positions) :].count().any()
        and parsed.iloc[:, 1:].notna().any(axis=1).all()
        and not (parsed[0] == table.header[0]).any()
        and not any(is_summary(str(cell)) for cell in parsed.iloc[-1])
    )
    if not regular:
        return None
    parsed = parsed.reindex(columns=positions)
    if with_text := {p for p in numbers if parsed[p].dtype.kind not in "iuf"}:
        del parsed
        return _parse_quickly(table, line, numbers - with_text, mark)
    return parsed


def _typed(column: "pd.Series[str]", is_text: bool, mark: str, path: Path, name: str) -> pd.Series:
    """A column as integers or floats if all its values are numbers, and otherwise as text."""
    if column.dtype.kind in "iuf":
        return column
    column = column.fillna("").astype(str)
    texts = {value: tidy(value) for value in column.unique()}
    if not is_text:
        where = f"{path}, column {name}"
        mark = column_mark(path, texts.values()) or mark
        try:
            numbers = {value: _number(text, mark, where) for value, text in texts.items()}
        except CellphenoError:
            raise
        except ValueError:
            pass
        else:
            are_integers = all(
                isinstance(number, int) and abs(number) < 2**63 for number in numbers.values()
            )
            return column.map(numbers).astype("int64" if are_integers else "float64")
    return column.map(texts).astype(str)


def _number(text: str, mark: str, where: str) -> float:
    if is_missing(text):
        return math.nan
    plain = plain_number(text, mark, where).replace("_", " ")  # Python would read 1_2 as 12
    return int(plain) if plain.lstrip("-").isdecimal() else float(plain)


def mostly_numbers(column: pd.Series, path: Path) -> tuple[pd.Series, list[str]] | None:
    """A column of text as numbers, with the texts that became NaN; None unless most are numbers.

    A unit beside the numbers is dropped if they all have the same one. (5) and 5- are negative.
    """
    texts = text_column(column)
    counts = {text: n for text, n in texts.value_counts().items() if not is_missing(str(text))}
    amounts = {text: m for text in map(str, counts) if (m := _AMOUNT.fullmatch(text))}
    units = Counter(match["unit"] for match in amounts.values() if match["unit"])
    if len(units) > 1:
        amounts = {text: match for text, match in amounts.items() if not match["unit"]}
    if 2 * sum(counts[text] for text in amounts) < max(sum(counts.values()), 1):
        return None
    mark = file_mark(path, (match["number"] for match in amounts.values()))
    numbers = {}
    for text, match in amounts.items():
        try:
            number = _number(match["number"], mark, f"{path}, column {column.name}")
        except CellphenoError:
            raise
        except ValueError:
            continue
        numbers[text] = -number if match["open"] or match["minus"] else number
    if not numbers or any(map(_LEADING_ZERO.fullmatch, numbers)):
        return None
    return texts.map(numbers).astype(float), [str(text) for text in counts if text not in numbers]
