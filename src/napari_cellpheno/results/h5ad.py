"""Streaming cells to an AnnData file, which the anndata library can only write from memory."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pyarrow as pa

from napari_cellpheno.files import replacing

_CHUNK_VALUES = 1 << 18
_INTEGER_COLUMNS = ("Metadata_Site", "Metadata_Time", "Metadata_Cell")


def write_h5ad(path: Path, parts: Iterable[pa.Table], features: Sequence[str]) -> int:
    """Write tables of cells as AnnData, and count the rows. `features` are X, the rest obs."""
    rows = 0
    categories: dict[str, dict[str, int]] = {}
    with replacing(path) as partial, h5py.File(partial, "w") as file:
        _encoded(file, "anndata", "0.1.0")
        _append(_frame(file, "var", []), "_index", np.array(features, object))
        for part in parts:
            others = part.drop_columns(list(features))
            obs = file["obs"] if "obs" in file else _frame(file, "obs", others.column_names)
            X = np.array([part[name].to_numpy() for name in features], np.float32).T
            _append(file, "X", X.reshape(len(part), len(features)))
            _append(obs, "_index", np.arange(rows, rows + len(part)).astype(str).astype(object))
            for key, column in zip(obs.attrs["column-order"], others.columns, strict=True):
                if pa.types.is_string(column.type):
                    _append_text(obs, key, column, categories.setdefault(key, {}))
                elif key not in _INTEGER_COLUMNS and column.type == pa.int64():
                    _append(obs, key, column.to_numpy().astype(float))  # a well may have no value
                else:
                    _append(obs, key, column.to_numpy())
            rows += len(part)
        for key, known in categories.items():
            _append(file["obs"][key], "categories", np.array(list(known), object))
    return rows


def _encoded(element: Any, kind: str, version: str = "0.2.0") -> Any:
    """Mark an HDF5 element with its AnnData encoding."""
    element.attrs.update({"encoding-type": kind, "encoding-version": version})
    return element


def _frame(file: Any, name: str, columns: Sequence[str]) -> Any:
    """Create an empty AnnData data frame."""
    frame = _encoded(file.create_group(name), "dataframe")
    frame.attrs["_index"] = "_index"
    keys = [column.replace("/", "∕") for column in columns]  # noqa: RUF001  (HDF5 splits at "/")
    frame.attrs.create("column-order", keys, dtype=h5py.string_dtype())
    return frame


def _append_text(obs: Any, key: str, column: pa.ChunkedArray, known: dict[str, int]) -> None:
    """Append to a categorical column. `known` gathers the code of each category."""
    if key not in obs:
        _encoded(obs.create_group(key), "categorical").attrs["ordered"] = False
    text = column.combine_chunks().dictionary_encode()
    codes = [known.setdefault(word, len(known)) for word in text.dictionary.to_pylist()]
    _append(obs[key], "codes", np.array([*codes, -1], np.int32)[text.indices.fill_null(-1)])


def _append(group: Any, name: str, values: Any) -> None:
    """Append rows to a dataset, which is created at first use."""
    if name not in group:
        is_text = values.dtype == object
        row_shape = values.shape[1:]
        created = group.create_dataset(
            name,
            (0, *row_shape),
            h5py.string_dtype() if is_text else values.dtype,
            maxshape=(None, *row_shape),
            chunks=(max(_CHUNK_VALUES // max((*row_shape, 64)), 1), *row_shape),
        )
        _encoded(created, "string-array" if is_text else "array")
    dataset = group[name]
    start = len(dataset)
    dataset.resize(start + len(values), axis=0)
    dataset[start:] = values
