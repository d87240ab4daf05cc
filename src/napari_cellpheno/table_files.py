"""Streaming tables to CSV or Parquet."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.files import replacing

_BATCH_BYTES = 64 << 20
_TEXT = (pa.string(), pa.large_string())
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def check_table_name(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise CellphenoError(f"Cannot tell how to write {path}. End its name in .csv or .parquet.")


def write_table(path: Path, parts: Iterable[pa.Table]) -> int:
    """Write one or more tables with the same columns as one, and count its rows."""
    check_table_name(path)
    batches = _batches(parts)
    first, rows = next(batches), 0
    as_csv = path.suffix.lower() == ".csv"
    with replacing(path) as partial:
        if as_csv:
            writer = pyarrow.csv.CSVWriter(str(partial), first.schema)
        else:
            text = [each.name for each in first.schema if each.type in _TEXT]
            # The writer keeps each batch's statistics in memory, for every column that has them.
            options = {"use_dictionary": text, "write_statistics": text}
            writer = pyarrow.parquet.ParquetWriter(partial, first.schema, **options)
        with writer:
            for batch in chain([first], batches):
                writer.write_table(_as_plain_text(batch) if as_csv else batch)
                rows += len(batch)
    return rows


def _batches(parts: Iterable[pa.Table]) -> Iterator[pa.Table]:
    waiting, size = [], 0
    for part in parts:
        waiting.append(part)
        size += part.get_total_buffer_size()
        if size > _BATCH_BYTES:
            yield pa.concat_tables(waiting).combine_chunks()
            waiting, size = [], 0
    if waiting:
        yield pa.concat_tables(waiting).combine_chunks()


def _as_plain_text(table: pa.Table) -> pa.Table:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    for index, column in enumerate(table.schema):
        if column.type in _TEXT:
            text = table.column(index).combine_chunks().dictionary_encode()
            words = text.dictionary
            marked = pc.replace_substring_regex(words, r"^([=+\-@\t\r])", r"'\1")
            words = pc.if_else(pc.match_substring_regex(words, _NUMBER), words, marked)
            table = table.set_column(index, column, words.take(text.indices))
    return table
