"""The file of the objects within one field's cells: a row for each, with its pixels."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from napari_cellpheno.features.subcellular import Found
from napari_cellpheno.project.storage.field_files import open_parquet, write_parquet

_FLAT = ("numbers", "cells", "in_nucleus", "areas", "distances")
_WIDE = ("places", "brightness")


class StoredObjects(NamedTuple):
    """The objects of one kind, and the digest of what they were made from."""

    found: Found
    made_from: str


def write_objects(path: Path, kinds: Mapping[str, StoredObjects], features: Sequence[str]) -> None:
    """Write a field's objects by kind, and the names of the features that they give its cells."""
    tables, header = [], []
    for name, (found, made_from) in kinds.items():
        columns = {column: getattr(found, column) for column in _FLAT}
        for column in _WIDE:
            values = getattr(found, column)
            bounds = np.arange(len(values) + 1) * values.shape[1]
            columns[column] = pa.LargeListArray.from_arrays(bounds, values.ravel())
        columns["pixels"] = pa.LargeListArray.from_arrays(found.bounds, found.pixels)
        tables.append(pa.table(columns))
        widths = [getattr(found, column).shape[1] for column in _WIDE]
        header.append(json.dumps([name, made_from, len(found.numbers), widths]))
    write_parquet(path, pa.concat_tables(tables), kinds=header, features=features)


def read_objects(path: Path) -> tuple[dict[str, StoredObjects], list[str]]:
    """What `write_objects` wrote."""
    kinds, start = {}, 0
    with open_parquet(path) as file:
        table = file.read(use_threads=False)
        for entry in json.loads(file.metadata.metadata[b"kinds"]):
            name, made_from, count, widths = json.loads(entry)
            rows, start = table.slice(start, count), start + count
            columns = {column: rows[column].to_numpy() for column in _FLAT}
            for column, width in zip(_WIDE, widths, strict=True):
                columns[column] = (
                    rows[column].combine_chunks().flatten().to_numpy().reshape(-1, width)
                )
            pixels = rows["pixels"].combine_chunks()
            bounds = np.r_[0, pixels.value_lengths().to_numpy().cumsum()]
            found = Found(**columns, pixels=pixels.flatten().to_numpy(), bounds=bounds)
            kinds[name] = StoredObjects(found, made_from)
        return kinds, json.loads(file.metadata.metadata[b"features"])
