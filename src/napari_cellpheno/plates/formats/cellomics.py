"""Cellomics .DIB files, and .C01 files, which are the same once inflated."""

import math
import struct
import zlib
from pathlib import Path

import numpy as np

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.formats.base import (
    PRINTED_PIXEL_UM,
    SeriesHeader,
    Source,
    UnusableError,
    check_size,
)
from napari_cellpheno.plates.formats.planes import PixelArray, combine

# Width, height, planes, bits per pixel, and pixels per metre across and down.
_HEADER = struct.Struct("<4xiiHH8xii20x")
_PRINTING = 1e6 / PRINTED_PIXEL_UM
_START_BYTES = 4096


def read_header(path: Path) -> list[SeriesHeader]:
    """One image of one unnamed channel, which is all that such a file holds."""
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
    if path.suffix.lower() == ".c01":
        start = zlib.decompressobj().decompress(start[4:], _HEADER.size)
    _, _, planes, _, *per_metre = _HEADER.unpack_from(start)
    width, height = (1e6 / n if n > _PRINTING else None for n in per_metre)
    return [SeriesHeader(planes=planes or 1, pixel_size_um=width, pixel_height_um=height)]


def read_pixels(path: Path, source: Source, stack: bool) -> PixelArray:
    """The file's planes, of which there is usually one."""
    data = path.read_bytes()
    compressed = path.suffix.lower() == ".c01"
    inflater = zlib.decompressobj()
    header = inflater.decompress(data[4:], _HEADER.size) if compressed else data[: _HEADER.size]
    width, height, planes, bits, *_ = _HEADER.unpack(header)
    if bits > 16:
        raise UnusableError(f"is a picture of {bits} bits a pixel. Export the raw images instead.")
    shape = planes or 1, height, width
    check_size(width, shape[0] * height)
    dtype = np.dtype("u1" if bits <= 8 else "<u2")
    size = math.prod(shape) * dtype.itemsize
    if compressed:
        body = inflater.decompress(inflater.unconsumed_tail, size)
    else:
        body = data[_HEADER.size :]
    if len(body) < size:
        raise CellphenoError("it is truncated, holding fewer pixels than its header claims")
    pixels = np.frombuffer(body, dtype, math.prod(shape)).reshape(shape)
    return combine(pixels, "ZYX", [range(length) for length in shape], stack)
