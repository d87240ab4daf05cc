"""TIFF files: single planes, and ImageJ, OME and plain stacks."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.formats.base import (
    SeriesHeader,
    Source,
    axis_ranges,
    channel_names,
    check_size,
)
from napari_cellpheno.plates.formats.planes import PixelArray, combine, planes_of
from napari_cellpheno.plates.formats.tiff_metadata import description, ome_images

# An axis that the file does not name is channels up to this length, and z beyond it.
_MAX_UNNAMED_CHANNELS = 8
_COLOUR_SPACES = (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR)


class _SeriesPages(NamedTuple):
    """A series, as far as is needed to read any of its planes."""

    axes: str
    axes_with_channels: str
    """The axes once a short one that has no name is taken for channels."""
    shape: tuple[int, ...]
    outer: int
    """How many of the leading axes run over pages."""
    number: int
    offsets: list[int]
    """Where each page is described; 0 for one that is absent."""


def read_header(path: Path) -> list[SeriesHeader]:
    """A header for each series of the file, except previews."""
    with _open(path) as tiff:
        stacks = _stacks(tiff)
        described = ome_images(tiff) if stacks[0].kind == "ome" else []
        if len(described) != len(stacks):
            described = [description(tiff)] * len(stacks)
            # Pages of another shape are previews.
            stacks = list(itertools.takewhile(lambda s: s.shape == stacks[0].shape, stacks))
        found = []
        for number, (stack, series) in enumerate(zip(stacks, described, strict=False)):
            axes = _axes(stack, tiff, unnamed_channels=True)
            sizes = dict(zip(axes, stack.shape, strict=True))
            depths = [n for axis, n in zip(axes, stack.shape, strict=True) if axis not in "TCYXS"]
            found.append(
                dataclasses.replace(
                    series,
                    channels=channel_names(series.channels, sizes.get("C", 1)),
                    planes=math.prod(depths),
                    frames=sizes.get("T", 1),
                    colour="C" not in sizes and sizes.get("S", 1) >= 3,
                    number=number,
                    guessed="C" not in _axes(stack, tiff, unnamed_channels=False),
                )
            )
        return found


def read_pixels(path: Path, source: Source, stack: bool) -> PixelArray:
    """Pixels of one series, decoding only the pages that hold them."""
    with _open(path) as tiff:
        first = tiff.pages.first
        whole_file = (source.index, source.series, source.frame) == (None, 0, 0)
        if whole_file and first.ndim == 2 and not (tiff.is_imagej or tiff.pages.is_multipage):
            _check_last_page(tiff)
            plane = _decode(first)  # most files: no need to interpret the description
            return plane[np.newaxis] if stack else plane
        status = path.stat()
        pages = _pages(path, status.st_mtime_ns, status.st_size)[source.series]
        axes = pages.axes if source.index is None else pages.axes_with_channels
        taken = axis_ranges(axes, pages.shape, source)
        return combine(_planes(tiff, pages, axes, taken), axes, taken, stack)


@functools.lru_cache(maxsize=16)
def _pages(path: Path, changed: int, size: int) -> list[_SeriesPages]:
    """Where each series lies, cached because a file of many fields is slow to interpret.

    `changed` and `size` serve only to tell the cache that the file is a new one.
    """
    with _open(path) as tiff:
        return [
            _SeriesPages(
                _axes(stack, tiff, unnamed_channels=False),
                _axes(stack, tiff, unnamed_channels=True),
                stack.shape,
                _outer_axes(stack),
                number,
                [] if stack.is_truncated else _page_offsets(stack),
            )
            for number, stack in enumerate(_stacks(tiff))
        ]


def _page_offsets(stack: tifffile.TiffPageSeries) -> list[int]:
    return [0 if page is None else page.offset for page in stack]


def _planes(
    tiff: tifffile.TiffFile, pages: _SeriesPages, axes: str, taken: list[range]
) -> Iterator[PixelArray]:
    """The planes of a series that lie within `taken`, one at a time."""

    def decode(number: int) -> PixelArray:
        _require(pages.offsets[number] > 0)
        tiff.filehandle.seek(pages.offsets[number])
        return _decode(tifffile.TiffPage(tiff, number))

    shape = pages.shape
    outer = pages.outer
    if not pages.offsets:  # ImageJ stacks over 4 GB describe only their first plane
        mapped = tifffile.memmap(tiff.filehandle.path, series=pages.number, mode="r")
        yield from map(np.array, planes_of(mapped, axes, taken))
    elif axes.index("Y") < outer:  # a page for each row of pixels
        rows = np.stack([decode(number) for number in range(len(pages.offsets))])
        yield from planes_of(rows.reshape(shape), axes, taken)
    else:
        for index in itertools.product(*taken[:outer]):
            pixels = decode(int(np.ravel_multi_index(index, shape[:outer])) if outer else 0)
            yield from planes_of(pixels.reshape(shape[outer:]), axes[outer:], taken[outer:])


def _open(path: Path) -> tifffile.TiffFile:
    # An OME description can name other files, anywhere. They are not followed.
    return tifffile.TiffFile(path, _multifile=False)


def _check_last_page(tiff: tifffile.TiffFile) -> None:
    """Refuse a truncated stack, whose last page points at another. tifffile lets that pass."""
    if tiff.pages.is_multipage or tiff.is_shaped or tiff.is_imagej or tiff.is_ome:
        tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
        _require(not any(tiff.filehandle.read(tiff.tiff.offsetsize)))


def _stacks(tiff: tifffile.TiffFile) -> list[tifffile.TiffPageSeries]:
    """The file's series, once it is known to be complete and safe to interpret."""
    _check_last_page(tiff)
    first = tiff.pages.first
    check_size(first.imagelength, first.imagewidth)
    if "<!ENTITY" in first.description:
        raise CellphenoError("its description declares XML entities, which are never expanded")
    stacks = tiff.series
    if (tiff.imagej_metadata or {}).get("images", 1) > 1 and stacks[0].kind != "imagej":
        _require(stacks[0].kind == "ome")
    return stacks


def _outer_axes(stack: tifffile.TiffPageSeries) -> int:
    """How many of the leading axes run over pages."""
    size = stack.keyframe.size
    return max(i for i in range(stack.axes.index("Y") + 1) if math.prod(stack.shape[i:]) >= size)


def _axes(
    stack: tifffile.TiffPageSeries, tiff: tifffile.TiffFile, *, unnamed_channels: bool
) -> str:
    """The stack's axes, with S kept for colour alone and C given to whichever holds channels."""
    page = stack.keyframe
    axes = stack.axes
    if "S" in axes and "C" not in axes:
        coloured = page.photometric in _COLOUR_SPACES or any(page.extrasamples)
        # tifffile marks any array of three or four planes as a colour image.
        array = tiff.is_shaped and (
            axes[-1] != "S" or (stack.shape[-1], page.bitspersample) > (4, 8)
        )
        if not coloured or (array and unnamed_channels):
            return axes.replace("S", "C")
        if array and axes == "SYX":
            return "ZYX"
    if axes.endswith("QYX") and stack.shape[-1] <= _MAX_UNNAMED_CHANNELS < min(stack.shape[-3:-1]):
        return f"{axes[:-3]}YXC"  # an array with its channels last
    if unnamed_channels and "C" not in axes and "S" not in axes:
        unnamed = [i for i, axis in enumerate(axes) if axis in "QI"]
        short = [i for i in reversed(unnamed) if 1 < stack.shape[i] <= _MAX_UNNAMED_CHANNELS]
        if short:
            chosen = min(short, key=lambda i: stack.shape[i])
            return f"{axes[:chosen]}C{axes[chosen + 1 :]}"
    return axes


def _decode(page: tifffile.TiffPage) -> PixelArray:
    """The page's pixels. tifffile would fill what is absent with zeros, so that is checked."""
    check_size(page.imagelength, page.imagewidth)
    ends = [start + n for start, n in zip(page.dataoffsets, page.databytecounts, strict=True)]
    _require(max(ends) <= page.parent.filehandle.size and any(page.databytecounts))
    _require(len(ends) >= math.prod(page.chunked) or page.is_contiguous)
    _require(
        page.compression != tifffile.COMPRESSION.NONE
        or 8 * sum(page.databytecounts) >= page.size * page.bitspersample
    )
    return page.asarray(maxworkers=1)


def _require(complete: bool) -> None:
    """Refuse the file as truncated unless `complete`."""
    if not complete:
        raise CellphenoError("it is truncated, holding fewer pixels than its header claims")
