"""Headers and pixels in any format, with errors that name the file."""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.formats.base import (
    COLOURS,
    SeriesHeader,
    Source,
    UnusableError,
)
from napari_cellpheno.plates.formats.instrument_quirks import correct_pixels
from napari_cellpheno.plates.formats.planes import (
    PixelArray,
    check_same_shape,
    maximum_projection,
    stacked,
)
from napari_cellpheno.plates.formats.registry import format_of, reader_of
from napari_cellpheno.plates.formats.typical import as_stated

# JPEG lets the samples of a grey pixel drift apart by a few levels.
_GREY_TOLERANCE = 4


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a damaged file makes its decoder raise into a message that names the file."""
    try:
        yield
    except FileNotFoundError as error:
        raise CellphenoError(
            f"{error.filename or path} is missing. Restore it, or reconnect its drive."
        ) from None
    except UnusableError as error:
        raise CellphenoError(f"{path} {error}") from None
    except Exception as error:
        cause = str(error).rstrip(".") or type(error).__name__
        raise CellphenoError(f"Cannot read {path}: {cause}. Copy or export it again.") from error


def read_header(path: Path) -> list[SeriesHeader]:
    """A header for each image that a file holds."""
    with reading(path):
        return reader_of(path).read_header(path)


def read_source(root: Path, source: Source, *, stack: bool = False, layout: str = "") -> PixelArray:
    """One channel in the file's own dtype: its maximum projection, or its (z, y, x) stack.

    `root` is the folder from which the source's paths start, and `layout` is the plate's.
    """
    if stack and "" in source.planes:
        raise CellphenoError(
            f"The plane after {root / source.planes[source.planes.index('') - 1]} is missing. "
            "Copy it from the microscope's export, or work in 2D."
        )
    files = source.planes if stack and source.planes else source.files
    paths = [root / file for file in files]
    if len(paths) == 1:
        image = _read_file(paths[0], source, stack)
    else:
        planes = (_listed_pages if source.pages else _one_plane_each)(paths, source, stack)
        try:
            image = stacked(planes, len(paths)) if stack else maximum_projection(planes)
        except UnusableError as error:
            raise CellphenoError(f"{paths[0]} {error}") from None
    if stack and len(image) == 1:
        hint = ""
        if source.index is not None and source.channel not in COLOURS:
            hint = " If its pages are really planes, set their axes to z."
        raise CellphenoError(
            f"{paths[0]} holds a single plane of {source.channel}, not a z-stack. "
            f"Work in 2D, or export every plane of this channel.{hint}"
        )
    image = np.require(image, image.dtype.newbyteorder("="), ["C_CONTIGUOUS", "WRITEABLE"])
    correct_pixels(image, layout)
    return image


def read_channel(
    root: Path, source: Source, field: Sequence[Source], *, stack: bool, layout: str
) -> PixelArray:
    """`read_source`, from the files of another of the field's sources if those state its name."""
    try:
        return read_source(root, source, stack=stack, layout=layout)
    except CellphenoError:
        if source.index is not None or not source.stated_name:
            raise
        for other in (other for other in field if other is not source):
            with contextlib.suppress(CellphenoError):
                stated = read_header(root / other.files[0])[0].channels[0]
                if stated.casefold() == source.stated_name.casefold():
                    swapped = dataclasses.replace(source, files=other.files, planes=other.planes)
                    return read_source(root, swapped, stack=stack, layout=layout)
        raise


def is_coloured(path: Path) -> bool:
    """Whether a file stored as colour is more than grey. Only its pixels can tell."""
    red, green, blue = (
        _read_file(path, Source(colour, (), index)).astype(np.float32)
        for index, colour in enumerate(COLOURS)
    )
    tolerance = _GREY_TOLERANCE if format_of(path).lossy else 0
    return bool(max(np.abs(red - green).max(), np.abs(blue - green).max()) > tolerance)


def _listed_pages(paths: list[Path], source: Source, stack: bool) -> Iterator[PixelArray]:
    """The planes at a source's pages, or their projection within each file."""
    for path, run in itertools.groupby(zip(paths, source.pages, strict=True), lambda at: at[0]):
        pages = tuple(page for _, page in run)
        image = _read_file(path, dataclasses.replace(source, pages=pages), stack)
        yield from image if stack else [image]


def _one_plane_each(paths: list[Path], source: Source, stack: bool) -> Iterator[PixelArray]:
    """The planes of a z-stack that has a file for each, checked to be of one size."""
    shape = None
    for path in paths:
        image = _read_file(path, source, stack)
        shape = shape or image.shape[-2:]
        with reading(path):
            check_same_shape(image.shape[-2:], shape)
            if stack and len(image) > 1:
                raise UnusableError("is named as one plane but holds several. Rename it.")
        yield image.reshape(shape)


def _read_file(path: Path, source: Source, stack: bool = False) -> PixelArray:
    with reading(path):
        reader = reader_of(path)
        if source.is_checked and not format_of(path).checks_sources:
            source = as_stated(source, reader.read_header(path))
        return reader.read_pixels(path, source, stack)
