"""The rows of a CSV, TSV, spreadsheet or Parquet file, as text."""

import contextlib
import csv
import datetime
import io
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from bs4.dammit import UnicodeDammit

from napari_cellpheno.errors import CellphenoError

SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
HEAD_ROWS = 200

_HEAD_BYTES = 1 << 22
_SEPARATORS = "\t;,|"
_END = "\uffff"  # follows the last line, and is swallowed by a quotation that never closes
_GUARDED = ("'=", "'+", "'-", "'@")


class Row(NamedTuple):
    """The cells of one row, and its line in the file, from 1."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Dialect:
    """How a text table is written."""

    encoding: str
    separator: str


@contextlib.contextmanager
def reading_table(path: Path) -> Iterator[None]:
    """Turn whatever a damaged table makes its reader raise into a message that names the file."""
    try:
        yield
    except CellphenoError:
        raise
    except FileNotFoundError:
        raise CellphenoError(f"{path} does not exist. Check the path.") from None
    except Exception as error:
        raise CellphenoError(
            f"Cannot read {path} as a table: {str(error).strip().rstrip('.')}. "
            "Save it as CSV UTF-8 or as xlsx."
        ) from error


def read_sheets(path: Path, wanted: Callable[[str], bool] = bool) -> dict[str, Iterable[Row]]:
    """The rows that are not empty, as trimmed text, for each sheet. A text file is one sheet.

    From Parquet, which can skip columns, only the `wanted` ones are read.
    """
    suffix = path.suffix.lower()
    if suffix in SPREADSHEETS:
        with reading_table(path):
            return _spreadsheet(path)
    rows = _parquet_rows(path, wanted) if suffix in PARQUET else _text_rows(path)
    return {"": _tidy(path, rows)}


def text_encoding(path: Path) -> str:
    """The encoding of a text file: that of its byte-order mark, else UTF-8 or Windows Western."""
    return _decoded_head(path)[1]


def dialect(path: Path) -> Dialect:
    """The encoding, and the separator that cuts the most lines into equal numbers of cells."""
    text, encoding = _decoded_head(path)
    lines = [line for line in text.splitlines() if line.strip()][:HEAD_ROWS]

    def regularity(separator: str) -> int:
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator) if len(row) > 1)
        return max(widths.values(), default=0) + widths.total()

    return Dialect(encoding, max(_SEPARATORS, key=regularity))


def _decoded_head(path: Path) -> tuple[str, str]:
    """The start of a file as text, and the encoding that it is in."""
    with path.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    if len(head) == _HEAD_BYTES:
        head = head.rpartition(b"\n")[0]  # the last line may end in half a character
    decoded = UnicodeDammit(head or b"\n", user_encodings=["utf-8", "cp1252"])
    return decoded.unicode_markup or "", decoded.original_encoding or "utf-8"


def _text_rows(path: Path) -> Iterator[Row]:
    """The rows of a text table. A quotation mark that never closes is an error."""
    found = dialect(path)
    with path.open(encoding=found.encoding, newline="") as stream:
        lines = itertools.chain([stream.readline().lstrip("\ufeff")], stream, ["\n", _END])
        reader = csv.reader(lines, delimiter=found.separator, skipinitialspace=True)
        line = 1
        for cells in reader:
            if cells == [_END]:
                return
            if cells and cells[-1].endswith(_END):
                raise CellphenoError(f"{path}, line {line}: close the quotation mark opened there.")
            yield Row(line, cells)
            line = reader.line_num + 1


def _parquet_rows(path: Path, wanted: Callable[[str], bool]) -> Iterator[Row]:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        names = list(filter(wanted, file.schema_arrow.names))
        yield Row(1, names)
        lines = itertools.count(2)
        for batch in file.iter_batches(4096, columns=names):
            for values in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                yield Row(next(lines), [as_text(value) for value in values])


def _spreadsheet(path: Path) -> dict[str, Iterable[Row]]:
    """The rows of each sheet, with a merged cell's value in every cell that it covers."""
    from python_calamine import CalamineWorkbook

    sheets: dict[str, Iterable[Row]] = {}
    data = io.BytesIO(path.read_bytes())
    can_merge = path.suffix.lower() != ".ods"
    with CalamineWorkbook.from_filelike(data) as workbook:
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=can_merge)
            grid = [list(map(as_text, row)) for row in sheet.to_python(skip_empty_area=False)]
            # Only the first cell of a merged block holds the value that the user sees in all.
            merged = sheet.merged_cell_ranges if can_merge else None
            for (top, left), (bottom, right) in merged or ():
                for cells in grid[top : bottom + 1]:
                    cells.extend([""] * (right + 1 - len(cells)))
                    cells[left : right + 1] = [grid[top][left]] * (right + 1 - left)
            sheets[name] = list(_tidy(path, itertools.starmap(Row, enumerate(grid, 1))))
    return sheets


def _tidy(path: Path, rows: Iterable[Row]) -> Iterator[Row]:
    """The rows that are not empty, trimmed and without their empty cells at the end."""
    with reading_table(path):
        for line, cells in rows:
            joined = "".join(cells)  # most rows need trimming alone, which is quicker
            is_plain = joined.isascii() and "'" not in joined
            tidied = list(map(str.strip if is_plain else tidy, cells))
            while tidied and not tidied[-1]:
                tidied.pop()
            if tidied:
                yield Row(line, tidied)


def tidy(cell: str) -> str:
    """Trim a cell, and drop the apostrophe that keeps spreadsheets from running it."""
    cell = cell.strip().strip("\u200b\ufeff")
    return cell[1:] if cell.startswith(_GUARDED) else cell


def as_text(value: object) -> str:
    """A typed cell as it would read in a CSV file."""
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.15g}"
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return "" if value is None else str(value)
