"""Headers and pixels of every format, with one kind of error."""

import contextlib
import importlib
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol, cast

import numpy as np

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.discovery.scan import FORMATS
from napari_cellpheno.plates.formats.base import COLOURS, Series
from napari_cellpheno.plates.formats.planes import (
    Image,
    StackError,
    brightest,
    check_alike,
    stacked,
)
from napari_cellpheno.plates.plate import Source

# JPEG lets the samples of a grey pixel drift apart by a few levels.
_GREY_TOLERANCE = 4


class _Format(Protocol):
    def read_header(self, path: Path) -> list[Series]: ...
    def read_pixels(self, path: Path, source: Source, stack: bool) -> Image: ...


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a damaged file makes its decoder raise into a message that names the file."""
    try:
        yield
    except FileNotFoundError as error:
        raise CellphenoError(
            f"{error.filename or path} is missing. Restore it, or reconnect its drive."
        ) from None
    except StackError as error:
        raise CellphenoError(f"{path} {error}") from None
    except Exception as error:
        cause = str(error).rstrip(".") or type(error).__name__
        raise CellphenoError(f"Cannot read {path}: {cause}. Copy or export it again.") from error


def read_header(path: Path) -> list[Series]:
    """The images that a file holds."""
    with reading(path):
        return _format(path).read_header(path)


def read_source(root: Path, source: Source, stack: bool) -> Image:
    if stack and "" in source.planes:
        raise CellphenoError(
            f"The plane after {root / source.planes[source.planes.index('') - 1]} is missing. "
            "Copy it from the microscope's export, or work in 2D."
        )
    paths = [root / file for file in (stack and source.planes) or source.files]
    if len(paths) == 1:
        image = _read_file(paths[0], source, stack)
    else:
        planes = _one_plane_each(paths, source, stack)
        try:
            image = stacked(planes, len(paths)) if stack else brightest(planes)
        except StackError as error:
            raise CellphenoError(f"{paths[0]} {error}") from None
    if stack and len(image) == 1:
        paged = source.index is not None and source.channel not in COLOURS
        hint = " If its channels are really planes, save them as slices in ImageJ." * paged
        raise CellphenoError(
            f"{paths[0]} holds a single plane of {source.channel}, not a z-stack. "
            f"Work in 2D, or export every plane of this channel.{hint}"
        )
    return np.require(image, image.dtype.newbyteorder("="), ["C_CONTIGUOUS", "WRITEABLE"])


def is_coloured(path: Path) -> bool:
    """Whether a file stored as colour is more than grey. Only its pixels can tell."""
    red, green, blue = (
        _read_file(path, Source(colour, (), index)).astype(np.float32)
        for index, colour in enumerate(COLOURS)
    )
    tolerance = _GREY_TOLERANCE if path.suffix.lower() in (".jpg", ".jpeg") else 0
    return bool(max(np.abs(red - green).max(), np.abs(blue - green).max()) > tolerance)


def _one_plane_each(paths: list[Path], source: Source, stack: bool) -> Iterator[Image]:
    shape = None
    for path in paths:
        image = _read_file(path, source, stack)
        shape = shape or image.shape[-2:]
        with reading(path):
            check_alike(image.shape[-2:], shape)
            if stack and len(image) > 1:
                raise StackError("is named as one plane but holds several. Rename it.")
        yield image.reshape(shape)


def _read_file(path: Path, source: Source, stack: bool = False) -> Image:
    with reading(path):
        return _format(path).read_pixels(path, source, stack)


def _format(path: Path) -> _Format:
    module = FORMATS.get(path.suffix[1:].lower(), "ome_zarr")
    return cast(_Format, importlib.import_module(f"{__package__}.{module}"))
