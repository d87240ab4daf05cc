"""The rows of a CSV, TSV, spreadsheet or Parquet file, as text."""

import contextlib
import csv
import datetime
import io
import itertools
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.formats.xml import attributes, elements

SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods", ".xml")
PARQUET = (".parquet", ".pq")
HEAD_ROWS = 200

_HEAD_BYTES = 1 << 22
_SEPARATORS = "\t;,|"
_END = "\uffff"  # follows the last line, and is swallowed by a quotation that never closes
_GUARDED = ("'=", "'+", "'-", "'@")
# East Asian keyboards type each ASCII character in a wide form too.
_NARROW = {0x3000: " ", **{0xFEE0 + code: chr(code) for code in range(0x21, 0x7F)}}
_EAST_ASIAN = re.compile(r"[\u3041-\u9fff\uac00-\ud7af]")
_FILE_NAME = re.compile(r"\.[A-Za-z]\w{1,3}$")
_UNSEEN = {0xA0: " ", 0x202F: " ", 0x200B: "", 0xFEFF: "", 0xAD: ""}
_CONTROL = re.compile(r"\x1b\[[\d;]*m|\x00")  # a terminal's colours, and padding
# A minus or a point as word processors and Japanese keyboards type it
_DASHES = "-\u2010\u2011\u2013\u2212\u30fc\uff0d"
_SIGNS = str.maketrans({"'": "", "。": "."} | dict.fromkeys(_DASHES, "-"))
_TYPED_NUMBER = re.compile(rf"'?[{_DASHES}]?\d+(?:[.,\uff0e。]\d+)?")
_MOST_COLUMNS = 16_384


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
            return _xml_spreadsheet(path) if suffix == ".xml" else _spreadsheet(path)
    rows = _parquet_rows(path, wanted) if suffix in PARQUET else _text_rows(path)
    return {"": _tidy(path, rows)}


def text_encoding(path: Path) -> str:
    """The encoding of a text file: that of its byte-order mark, else UTF-8 or Windows Western."""
    return _decoded_head(path)[1]


def encoding_notes(path: Path) -> list[str]:
    """A note if a text table is not in Unicode, so that its encoding had to be guessed."""
    if path.suffix.lower() in SPREADSHEETS + PARQUET or not path.is_file():
        return []
    with reading_table(path):
        encoding = text_encoding(path).lower()
    if encoding.startswith(("utf", "ascii")):
        return []
    return [f"Read {path.name} as {encoding}. If any name looks wrong, save it as CSV UTF-8."]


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
    from bs4.dammit import UnicodeDammit  # slow to load, and most commands read no table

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


def _xml_spreadsheet(path: Path) -> dict[str, Iterable[Row]]:
    """The rows of each sheet of Excel's XML Spreadsheet 2003, in which a D300 saves its report."""
    sheets: dict[str, Iterable[Row]] = {}
    for sheet in elements(path, "Worksheet"):
        rows: list[Row] = []
        for row in sheet.iterfind("{*}Table/{*}Row"):
            cells: list[str] = []
            for cell in row.iterfind("{*}Cell"):
                stated = attributes(cell)
                column = min(int(stated.get("Index", len(cells) + 1)), _MOST_COLUMNS)
                width = min(1 + int(stated.get("MergeAcross", 0)), _MOST_COLUMNS - len(cells))
                text = "".join(
                    str(part) for data in cell.iterfind("{*}Data") for part in data.itertext()
                )
                cells += [""] * (column - 1 - len(cells)) + [text] * width
            following = rows[-1].line + 1 if rows else 1
            rows.append(Row(int(attributes(row).get("Index", following)), cells))
        sheets[attributes(sheet).get("Name", "")] = list(_tidy(path, rows))
    return sheets


def _tidy(path: Path, rows: Iterable[Row]) -> Iterator[Row]:
    """The rows that are not empty, trimmed and without their empty cells at the end."""
    with reading_table(path):
        for line, cells in rows:
            joined = "".join(cells)  # most rows need trimming alone, which is quicker
            is_plain = joined.isascii() and joined.isprintable() and "'" not in joined
            tidied = list(map(str.strip if is_plain else tidy, cells))
            while tidied and not tidied[-1]:
                tidied.pop()
            if tidied:
                yield Row(line, tidied)


def tidy(cell: str) -> str:
    """A cell trimmed, at the usual width, and without the apostrophe that keeps it from running.

    What looks the same is spelt the same, except in names of files. East Asian words keep their
    full-width characters.
    """
    cell = _CONTROL.sub("", cell).strip().strip("\u200b\ufeff")
    if _TYPED_NUMBER.fullmatch(cell):
        cell = "".join(str(unicodedata.decimal(each, each)) for each in cell.translate(_SIGNS))
    if not (cell.isascii() or _FILE_NAME.search(cell)):
        cell = unicodedata.normalize("NFC", cell).translate(_UNSEEN)
        cell = cell if _EAST_ASIAN.search(cell) else cell.translate(_NARROW)
    return cell[1:] if cell.startswith(_GUARDED) else cell


def as_text(value: object) -> str:
    """A typed cell as it would read in a CSV file."""
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.15g}"
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return "" if value is None else str(value)
