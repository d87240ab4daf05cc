"""Streaming tables to CSV or Parquet."""

import codecs
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.files import replacing

if TYPE_CHECKING:
    import pandas as pd

_BATCH_BYTES = 64 << 20
_TEXT_TYPES = (pa.string(), pa.large_string())
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def check_table_name(path: Path) -> None:
    """Refuse a name whose extension is not that of a format that `write_table` writes."""
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise CellphenoError(f"Cannot tell how to write {path}. End its name in .csv or .parquet.")


def write_table(path: Path, parts: Iterable[pa.Table]) -> int:
    """Write one or more tables with the same columns as one file, and return its number of rows."""
    check_table_name(path)
    is_csv = path.suffix.lower() == ".csv"
    open_writer = _csv_writer if is_csv else _parquet_writer
    batches = _batches(parts)
    first = next(batches)
    rows = 0
    # Given a path, pyarrow's CSV writer would leave the file open, and Windows could not rename it.
    with (
        replacing(path) as partial,
        partial.open("wb") as file,
        open_writer(file, first.schema) as writer,
    ):
        for batch in chain([first], batches):
            writer.write_table(_escape_formulas(batch) if is_csv else batch)
            rows += len(batch)
    return rows


def write_frame(path: Path, table: "pd.DataFrame") -> int:
    """Write a DataFrame without its index, and return its number of rows."""
    rows = pa.Table.from_pandas(table, preserve_index=False)
    return write_table(path, [rows.replace_schema_metadata()])


def _csv_writer(file: BinaryIO, schema: pa.Schema) -> pyarrow.csv.CSVWriter:
    file.write(codecs.BOM_UTF8)  # without it, Excel reads "µM" as "ÂµM"
    return pyarrow.csv.CSVWriter(file, schema)


def _parquet_writer(file: BinaryIO, schema: pa.Schema) -> pyarrow.parquet.ParquetWriter:
    text = [column.name for column in schema if column.type in _TEXT_TYPES]
    # The writer keeps each batch's statistics in memory, for every column that has them.
    return pyarrow.parquet.ParquetWriter(file, schema, use_dictionary=text, write_statistics=text)


def _batches(parts: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The parts, joined into tables of about `_BATCH_BYTES`."""
    waiting = []
    size = 0
    for part in parts:
        waiting.append(part)
        size += part.get_total_buffer_size()
        if size > _BATCH_BYTES:
            yield pa.concat_tables(waiting).combine_chunks()
            waiting = []
            size = 0
    if waiting:
        yield pa.concat_tables(waiting).combine_chunks()


def _escape_formulas(table: pa.Table) -> pa.Table:
    """The table with an apostrophe before any text that a spreadsheet would run as a formula."""
    for index, column in enumerate(table.schema):
        if column.type in _TEXT_TYPES:
            text = table.column(index).combine_chunks().dictionary_encode()
            distinct = text.dictionary
            escaped = pc.replace_substring_regex(distinct, r"^([=+\-@\t\r])", r"'\1")
            distinct = pc.if_else(pc.match_substring_regex(distinct, _NUMBER), distinct, escaped)
            table = table.set_column(index, column, distinct.take(text.indices))
    return table
