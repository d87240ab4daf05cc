"""Cellomics .DIB files, and .C01 files, which are the same once inflated."""

import struct
import zlib
from pathlib import Path

import numpy as np

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.formats.base import PRINTED_PIXEL_UM, SeriesHeader, Source, check_size
from napari_cellpheno.plates.formats.planes import PixelArray

# Width, height, bits per pixel, and pixels per metre across and down.
_HEADER = struct.Struct("<4xii2xH8xii20x")
_PRINTING = 1e6 / PRINTED_PIXEL_UM
_START_BYTES = 4096


def read_header(path: Path) -> list[SeriesHeader]:
    """One image of one unnamed channel, which is all that such a file holds."""
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
    if path.suffix.lower() == ".c01":
        start = zlib.decompressobj().decompress(start[4:], _HEADER.size)
    width, height = (1e6 / n if n > _PRINTING else None for n in _HEADER.unpack_from(start)[3:])
    return [SeriesHeader(pixel_size_um=width, pixel_height_um=height)]


def read_pixels(path: Path, source: Source, stack: bool) -> PixelArray:
    """The file's single plane."""
    data = path.read_bytes()
    compressed = path.suffix.lower() == ".c01"
    inflater = zlib.decompressobj()
    header = inflater.decompress(data[4:], _HEADER.size) if compressed else data[: _HEADER.size]
    width, height, bits, *_ = _HEADER.unpack(header)
    check_size(width, height)
    dtype = np.dtype("u1" if bits <= 8 else "<u2")
    size = width * height * dtype.itemsize
    if compressed:
        body = inflater.decompress(inflater.unconsumed_tail, size)
    else:
        body = data[_HEADER.size :]
    if len(body) < size:
        raise CellphenoError("it is truncated, holding fewer pixels than its header claims")
    plane = np.frombuffer(body, dtype, width * height).reshape(height, width).copy()
    return plane[np.newaxis] if stack else plane
