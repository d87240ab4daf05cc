"""The image formats that can be read, and which of them a file is in.

To add a format, write a module with the two functions of `FormatReader` and list it in `FORMATS`.
Each reader is imported when first used, so that sorting files by name loads no image library.
"""

import errno
import importlib.util
import os
from pathlib import Path

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.formats.base import FormatReader, ImageFormat, UnusableError


def _tiff() -> FormatReader:
    from napari_cellpheno.plates.formats.tiffs import reader

    return reader


def _png_jpeg() -> FormatReader:
    from napari_cellpheno.plates.formats import png_jpeg

    return png_jpeg


def _cellomics() -> FormatReader:
    from napari_cellpheno.plates.formats import cellomics

    return cellomics


def _ome_zarr() -> FormatReader:
    from napari_cellpheno.plates.formats import ome_zarr

    return ome_zarr


def _czi() -> FormatReader:
    from napari_cellpheno.plates.formats.vendors import zeiss

    return zeiss


def _nd2() -> FormatReader:
    from napari_cellpheno.plates.formats.vendors import nikon

    return nikon


def _lif() -> FormatReader:
    from napari_cellpheno.plates.formats.vendors import leica

    return leica


FORMATS = (
    ImageFormat("TIFF", _tiff, extensions=("tif", "tiff", "btf", "stk"), checks_sources=True),
    ImageFormat("PNG", _png_jpeg, extensions=("png",)),
    ImageFormat("JPEG", _png_jpeg, extensions=("jpg", "jpeg"), lossy=True),
    ImageFormat("BMP", _png_jpeg, extensions=("bmp",)),
    ImageFormat("C01", _cellomics, extensions=("c01",)),
    ImageFormat("DIB", _cellomics, extensions=("dib",)),
    ImageFormat("CZI", _czi, extensions=("czi",), library="pylibCZIrw", last_python="3.13"),
    ImageFormat("ND2", _nd2, extensions=("nd2",), library="nd2"),
    ImageFormat("LIF", _lif, extensions=("lif",), library="liffile"),
    ImageFormat("OME-Zarr", _ome_zarr, marker_files=(".zattrs", "zarr.json", ".zgroup")),
)

BY_EXTENSION = {extension: each for each in FORMATS for extension in each.extensions}
BY_MARKER_FILE = {marker: each for each in FORMATS for marker in each.marker_files}

UNSUPPORTED_EXTENSIONS = frozenset({"dv", "flex", "h5", "hdf5", "ims", "lsm", "oib", "oir", "vsi"})
"""Microscopy files that are reported as skipped, unless `FORMATS` has a reader for them."""


def format_of(path: Path) -> ImageFormat:
    """The format of a file, by its extension, or of a folder, by a marker file inside it."""
    extension = path.suffix[1:].lower()
    if extension in BY_EXTENSION:
        return BY_EXTENSION[extension]
    for marker, image_format in BY_MARKER_FILE.items():
        if (path / marker).is_file():
            return image_format
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    names = ", ".join(each.name for each in FORMATS)
    raise CellphenoError(f"it is in none of the formats that can be read ({names})")


def reader_of(path: Path) -> FormatReader:
    """The module that reads a file, once its library is known to be installed."""
    found = format_of(path)
    if found.library and importlib.util.find_spec(found.library) is None:
        raise UnusableError(
            f"is in the {found.name} format, which needs the package {found.library}. "
            'Install it with: pip install "napari-cellpheno[all]"'
            + (f" on Python {found.last_python} or earlier" if found.last_python else "")
        )
    return found.load_reader()


def file_format_names() -> str:
    """The formats whose images are files, for messages: "TIFF, PNG or JPEG"."""
    *first, last = (each.name for each in FORMATS if each.extensions)
    return f"{', '.join(first)} or {last}"
