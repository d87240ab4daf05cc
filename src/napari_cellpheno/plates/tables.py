"""Tables as people save them: CSV, TSV, spreadsheets and Parquet."""

import contextlib
import csv
import datetime
import io
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from napari_cellpheno.errors import CellphenoError

SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
HEAD_ROWS = 200

_HEAD_BYTES = 1 << 22
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252"]
_SEPARATORS = "\t;,|"
_END = "\uffff"  # follows the last line, and is swallowed by a quotation that never closes
_GUARDED = ("'=", "'+", "'-", "'@")


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Dialect:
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


def read_sheets(path: Path) -> dict[str, Iterable[Row]]:
    """The rows that are not empty, as trimmed text, for each sheet. A text file is one sheet."""
    suffix = path.suffix.lower()
    if suffix in SPREADSHEETS:
        with reading_table(path):
            return _spreadsheet(path)
    return {"": _tidy(path, _parquet_rows(path) if suffix in PARQUET else _text_rows(path))}


def dialect(path: Path) -> Dialect:
    """The encoding, and the separator that cuts the most lines into equal numbers of cells."""
    with path.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    head = head.rpartition(b"\n")[0] if len(head) == _HEAD_BYTES else head
    text = charset_normalizer.from_bytes(head, cp_isolation=_ENCODINGS, threshold=10).best()
    if text is None:
        raise CellphenoError(f"{path} is not a text table. Save it as CSV UTF-8 or as xlsx.")
    lines = [line for line in str(text).splitlines() if line.strip()][:HEAD_ROWS]

    def regularity(separator: str) -> int:
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator) if len(row) > 1)
        return max(widths.values(), default=0) + widths.total()

    return Dialect(text.encoding, max(_SEPARATORS, key=regularity))


def _text_rows(path: Path) -> Iterator[Row]:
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


def _parquet_rows(path: Path) -> Iterator[Row]:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        yield Row(1, file.schema_arrow.names)
        lines = itertools.count(2)
        for batch in file.iter_batches(4096):
            for values in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                yield Row(next(lines), [as_text(value) for value in values])


def _spreadsheet(path: Path) -> dict[str, Iterable[Row]]:
    from python_calamine import CalamineWorkbook

    sheets: dict[str, Iterable[Row]] = {}
    data, can_merge = io.BytesIO(path.read_bytes()), path.suffix.lower() != ".ods"
    with CalamineWorkbook.from_filelike(data) as workbook:
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=can_merge)
            grid = [list(map(as_text, row)) for row in sheet.to_python(skip_empty_area=False)]
            # Only the first cell of a merged block holds the value that the user sees in all.
            for (top, left), (bottom, right) in (can_merge and sheet.merged_cell_ranges) or ():
                for cells in grid[top : bottom + 1]:
                    cells.extend([""] * (right + 1 - len(cells)))
                    cells[left : right + 1] = [grid[top][left]] * (right + 1 - left)
            sheets[name] = list(_tidy(path, itertools.starmap(Row, enumerate(grid, 1))))
    return sheets


def _tidy(path: Path, rows: Iterable[Row]) -> Iterator[Row]:
    with reading_table(path):
        for line, cells in rows:
            tidied = [tidy(cell) for cell in cells]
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
        return "" if value != value else f"{value:.15g}"
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return "" if value is None else str(value)
