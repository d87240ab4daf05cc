"""One field's measured cells and masks, in memory and in their files."""

import json
import math
import os
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tifffile
from numpy.typing import NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.files import replacing
from napari_cellpheno.results.readouts import CONTRAST, RATIO

Mask: TypeAlias = NDArray[np.int32]
Masks: TypeAlias = Mapping[str, Mask]
Rows: TypeAlias = slice | list[int] | NDArray[np.intp] | NDArray[np.bool_]

_ALL = slice(None)


@dataclass(frozen=True)
class Place:
    """A point of a field, in pixels from the centre of its top left pixel.

    Parameters
    ----------
    field_id
        The `id` of one of `project.catalog.fields()`.
    x, y
        The column and the row.
    z
        A stack's plane, from 0; None for a place on a flat or projected image.

    Examples
    --------
    >>> import numpy as np
    >>> Place(field_id=1, x=2, y=0).cell_in(np.array([[0, 4, 7], [0, 4, 4]]))
    7
    """

    field_id: int
    x: float
    y: float
    z: float | None = None

    def cell_in(self, cells: NDArray[Any]) -> int:
        """The number of the cell at this place; 0 if there is none.

        With no `z`, that is in a stack the cell with most of the column under the place.
        """
        row, column = math.floor(self.y + 0.5), math.floor(self.x + 0.5)
        if not (0 <= row < cells.shape[-2] and 0 <= column < cells.shape[-1]):
            return 0
        under = cells[..., row, column]
        if under.ndim == 0:
            return int(under)
        if self.z is not None:
            under = under[np.arange(len(under)) == math.floor(self.z + 0.5)]
        return int(max(under[under > 0], key=under.tolist().count, default=0))


class PlateKey(NamedTuple):
    """A project's folder, and the id of one of its plates."""

    project: Path
    id: int


@dataclass(frozen=True, eq=False)
class Cells:
    """The measured cells of one field, with a row for each.

    Attributes
    ----------
    numbers
        Each cell's number in the masks.
    x, y, z
        A pixel well inside each cell, where its label goes. `z` is None for flat images.
    on_border
        Whether the edge of the field cuts the cell.
    columns, values
        The names of the features, and their values with shape (cells, features).
    plate
        Where they were read from, by which a model knows how to align them.
    """

    numbers: NDArray[np.int64]
    x: NDArray[np.int32]
    y: NDArray[np.int32]
    on_border: NDArray[np.bool_]
    columns: tuple[str, ...]
    values: NDArray[np.float32]
    z: NDArray[np.int32] | None = None
    plate: PlateKey | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def points(self) -> NDArray[np.int32]:
        """A row of x, y and, in a stack, z for each cell."""
        return np.column_stack([axis for axis in (self.x, self.y, self.z) if axis is not None])

    def take(self, rows: Rows) -> Self:
        """Some of the cells."""
        places = self.numbers[rows], self.x[rows], self.y[rows], self.on_border[rows]
        z = None if self.z is None else self.z[rows]
        return type(self)(*places, self.columns, self.values[rows], z, plate=self.plate)

    def matrix(self, columns: tuple[str, ...], rows: Rows = _ALL) -> NDArray[np.float32]:
        """The values of those features, in that order."""
        return self.values[rows].take(column_positions(self.columns, columns), axis=1)

    def named(self, features: Sequence[str]) -> dict[str, NDArray[np.float32]]:
        """Measured or derived features, by name."""
        return {name: self._feature(name) for name in features}

    def _feature(self, name: str) -> NDArray[np.float32]:
        if name in self.columns or not name.startswith(RATIO):
            return self.values[:, column_positions(self.columns, (name,))[0]].copy()
        contrast = self._feature(CONTRAST + name.removeprefix(RATIO))
        with np.errstate(divide="ignore"):
            return (1 + contrast) / (1 - contrast)

    def places(self, field_id: int, rows: Rows = _ALL) -> list[Place]:
        """The places of some cells, or of all."""
        return [Place(field_id, *point) for point in self.points[rows].astype(float).tolist()]

    def write(self, path: Path, settings: Mapping[str, Any] | None = None) -> None:
        """Store the cells, with the `settings` of their features for `read_settings`."""
        # One list column: a thousand Parquet columns cost more to write than to measure.
        features = pa.FixedSizeListArray.from_arrays(
            _column(self.values.ravel()), len(self.columns)
        )
        places: dict[str, Any] = {
            "cell": self.numbers,
            "x": self.x,
            "y": self.y,
            "on_border": self.on_border,
        }
        if self.z is not None:
            places["z"] = self.z
        table = pa.table(
            {name: _column(each) for name, each in places.items()} | {"features": features}
        )
        write_parquet(path, table, features=self.columns, settings=settings)

    @classmethod
    def read(cls, path: Path, *, features: bool = True, verify: bool = False) -> Self:
        """The cells in a file.

        Without `features` they have no columns, and are read quickly. With `verify`, the file's
        checksums are tested.
        """
        places = ["cell", "x", "y", "on_border"]
        with open_parquet(path, verify=verify) as file:
            table = file.read(None if features else [*places, "z"], use_threads=False)
            columns = _names(file.metadata.metadata[b"features"]) if features else ()
        values = rows_of(table, "features", len(columns)) if features else None
        numbers, x, y, on_border = (table[name].to_numpy() for name in places)
        if values is None:
            values = np.empty((len(numbers), 0), np.float32)
        z = table["z"].to_numpy() if "z" in table.column_names else None
        return cls(numbers, x, y, on_border, columns, values, z)


def _column(values: NDArray[Any]) -> pa.Array:
    """`pa.array`, which would load pandas: that costs each worker half a second and 25 MB."""
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    buffers = [None, pa.py_buffer(np.ascontiguousarray(data))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def read_settings(path: Path) -> dict[str, Any] | None:
    """The settings that a file of cells was written with. Earlier releases stored none."""
    with open_parquet(path) as file:
        settings: dict[str, Any] | None = json.loads(
            file.metadata.metadata.get(b"settings", "null")
        )
    return settings


@lru_cache(maxsize=16)
def column_positions(present: tuple[str, ...], wanted: tuple[str, ...]) -> NDArray[np.intp]:
    """Where the wanted features are among those present, or a refusal."""
    position = {name: index for index, name in enumerate(present)}
    if missing := [name for name in wanted if name not in position]:
        raise CellphenoError(
            f"These cells lack {len(missing)} features that are needed, such as {missing[0]}. "
            "Measure the plate again, then train again."
        )
    return np.array([position[name] for name in wanted], np.intp)


@lru_cache(maxsize=4)
def _names(stored: bytes) -> tuple[str, ...]:
    return tuple(json.loads(stored))


@contextmanager
def open_parquet(path: Path, *, verify: bool = True) -> Iterator[pq.ParquetFile]:
    """A field's table, to read from. With `verify`, its checksums are tested."""
    # Given a path, pyarrow leaves a damaged file open, and Windows then refuses to replace it.
    with reading(path), pa.OSFile(str(path)) as source:
        yield pq.ParquetFile(source, page_checksum_verification=verify)


def write_parquet(path: Path, table: pa.Table, **notes: object) -> None:
    """Write a field's table, with `notes` as JSON in the file's metadata."""
    # Measured floats neither repeat nor compress.
    options = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    with (
        replacing(path) as partial,
        pq.ParquetWriter(
            partial, table.schema, store_schema=False, write_page_checksum=True, **options
        ) as writer,
    ):
        writer.write_table(table)
        writer.add_key_value_metadata({key: json.dumps(value) for key, value in notes.items()})


def rows_of(table: pa.Table, column: str, width: int) -> NDArray[np.float32]:
    """A column of equally long lists, as a matrix."""
    flat: NDArray[np.float32] = table[column].combine_chunks().flatten().to_numpy()
    return flat.reshape(len(table), width)


def projected(image: NDArray[Any]) -> NDArray[Any]:
    """The maximum projection of a stack; a flat image as it is."""
    return image.max(axis=0) if image.ndim == 3 else image


def narrowed(masks: Masks) -> dict[str, NDArray[Any]]:
    """The masks in 16 bits, if their numbers allow."""
    dtype = _narrowest(masks)
    return {name: mask.astype(dtype) for name, mask in masks.items()}


def _narrowest(masks: Masks) -> type[np.integer]:
    return np.uint16 if max(mask.max() for mask in masks.values()) < 1 << 16 else np.uint32


def write_masks(path: Path, masks: Masks) -> None:
    """Write label images as one TIFF, with a page or a stack for each."""
    dtype, [shape] = _narrowest(masks), {mask.shape for mask in masks.values()}
    planes = (plane for mask in masks.values() for plane in mask.reshape(-1, *shape[-2:]))
    with replacing(path) as partial:
        tifffile.imwrite(
            partial,
            (plane.astype(dtype) for plane in planes),  # one at a time, to spare memory
            shape=(len(masks), *shape),
            dtype=dtype,
            photometric="minisblack",
            compression="zstd",
            compressionargs={"level": 1},
            # Left to describe the file, tifffile takes masks one pixel wide for a single page.
            description=json.dumps({"shape": [len(masks), *shape], "objects": list(masks)}),
            metadata=None,
            maxworkers=1,
        )


def read_masks(path: Path, only: str | None = None) -> dict[str, Mask]:
    """The label images in a file, by kind of object: all, or `only` one."""
    with reading(path), tifffile.TiffFile(path) as file:
        shaped: Any = file.shaped_metadata
        names = shaped[0]["objects"]
        shape = shaped[0]["shape"][1:]
        planes = len(file.pages) // len(names)
        return {
            name: file.asarray(slice(n * planes, (n + 1) * planes), maxworkers=1)
            .reshape(shape)
            .astype(np.int32)
            for n, name in enumerate(names)
            if only in (None, name)
        }


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file and the remedy if one of the project's own results cannot be read."""
    try:
        yield
    except (OSError, ValueError, RuntimeError, TypeError, LookupError, struct.error) as error:
        with suppress(OSError):
            os.utime(path)  # a run checks the files whose time has changed
        remedy = "Segment and measure again: only what is damaged is redone, and labels are kept."
        if path.parents[1].name == "corrected":
            remedy = "Restore it from its backup: `cellpheno restore PROJECT`."
        elif path.parents[1].name.startswith("given"):
            remedy = "Import the masks or the table again."
        raise CellphenoError(f"Cannot read {path} ({error}). {remedy}") from error
