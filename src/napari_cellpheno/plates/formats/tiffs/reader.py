"""TIFF files: single planes, and ImageJ, OME and plain stacks."""

import dataclasses
import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import imagecodecs
import numpy as np
import tifffile

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.formats.base import (
    SeriesHeader,
    Source,
    axis_ranges,
    channel_names,
    check_size,
    unusable_axis,
)
from napari_cellpheno.plates.formats.caching import once_per_file
from napari_cellpheno.plates.formats.planes import (
    PixelArray,
    combine,
    maximum_projection,
    planes_of,
    stacked,
)
from napari_cellpheno.plates.formats.tiffs import ome
from napari_cellpheno.plates.formats.tiffs.axes import Axes, given_axes, guessed_axes, open_axes
from napari_cellpheno.plates.formats.tiffs.descriptions import description, is_ndtiff
from napari_cellpheno.plates.formats.typical import as_stated


class _Series(NamedTuple):
    """What tifffile makes of a series, in a form that threads can share once its file is closed."""

    stated: Axes
    axes: str
    axes_with_channels: str
    """The axes once a short one that has no name is taken for channels."""
    unnamed: range
    page_size: int
    offsets: list[int]
    """Where each page is described; 0 for one that is absent."""

    def arranged(self, source: Source) -> Axes:
        """The axes by which a source reads the series."""
        if source.axes and self.unnamed:
            return given_axes(self.stated, self.unnamed, source.axes)
        letters = self.axes if source.index is None else self.axes_with_channels
        return Axes(letters, self.stated.shape)


def read_header(path: Path) -> list[SeriesHeader]:
    """A header for each series of the file, except previews."""
    return _interpreted(path)[0]


def header_with_axes(path: Path, number: int, axes: str) -> SeriesHeader | None:
    """The header of a series whose unnamed pages are `axes`; None if it has no such pages."""
    headers, every = _interpreted(path)
    if not every[number].unnamed:
        return None
    return _with_extent(headers[number], every[number].arranged(Source("", (), axes=axes)))


def read_pixels(path: Path, source: Source, stack: bool) -> PixelArray:
    """Pixels of one series, decoding only the pages that hold them."""
    with tifffile.TiffFile(path) as tiff:
        if source.pages:
            planes = _listed_planes(tiff, _page_offsets(path), source)
            return stacked(planes, len(source.pages)) if stack else maximum_projection(planes)
        first = tiff.pages.first
        whole_file = (source.index, source.series, source.frame) == (None, 0, 0)
        is_stack = tiff.is_imagej or tiff.pages.is_multipage or first.is_stk
        if whole_file and first.ndim == 2 and not is_stack:
            _check_last_page(tiff)
            if source.is_checked:
                as_stated(source, _stated_of_plane(tiff))
            plane = _decode_only_page(first)  # most files: no need to interpret the description
            return plane[np.newaxis] if stack else plane
        headers, every = _interpreted(path)
        if source.is_checked:
            source = as_stated(source, headers)
        series = every[source.series]
        axes = series.arranged(source)
        taken = axis_ranges(*axes, source)
        planes = _planes(tiff, source.series, series, axes, taken)
        return combine(planes, axes.letters, taken, stack)


def _stated_of_plane(tiff: tifffile.TiffFile) -> list[SeriesHeader]:
    """The name and scale that a file of one plane states."""
    xml = ome.own_xml(tiff)
    if xml is None or ome.is_linked(xml, tiff.filename):
        return [description(tiff)]
    return ome.images(xml) or [description(tiff)]


@once_per_file
def _interpreted(path: Path) -> tuple[list[SeriesHeader], list[_Series]]:
    """The headers of a file's images, and where each of its series lies."""
    with tifffile.TiffFile(path) as tiff:
        _check_last_page(tiff)
        check_size(tiff.pages.first.imagelength, tiff.pages.first.imagewidth)
        if "<!ENTITY" in tiff.pages.first.description:
            raise CellphenoError("its description declares XML entities, which are never expanded")
        xml = ome.own_xml(tiff)
        linked = xml is not None and ome.is_linked(xml, path.name)
        if not linked:
            return _interpret(tiff, [] if xml is None else ome.images(xml), linked=False)
    # Here a file of a set stands for itself, without the files that its OME-XML names.
    with tifffile.TiffFile(path, is_ome=False) as tiff:
        return _interpret(tiff, [], linked=True)


def _interpret(
    tiff: tifffile.TiffFile, described: list[SeriesHeader], *, linked: bool
) -> tuple[list[SeriesHeader], list[_Series]]:
    stacks = tiff.series
    kind = stacks[0].kind
    if (tiff.imagej_metadata or {}).get("images", 1) > 1:
        _require(kind in ("imagej", "ome", "mmstack"))
    if kind != "ome" or len(described) != len(stacks):
        # Pages of another shape are previews.
        alike = itertools.takewhile(lambda stack: stack.shape == stacks[0].shape, stacks)
        described = [description(tiff)] * len(list(alike))
    every = [_series(stack, tiff) for stack in stacks]
    headers = []
    for number, (series, header) in enumerate(zip(every, described, strict=False)):
        header = dataclasses.replace(
            _with_extent(header, Axes(series.axes_with_channels, series.stated.shape)),
            number=number,
            guessed="C" not in series.axes,
            unnamed_pages=bool(series.unnamed) and kind != "imagej",
            linked=linked or kind == "mmstack" or is_ndtiff(tiff),
        )
        headers.append(header)
    return headers, every


def _series(stack: tifffile.TiffPageSeries, tiff: tifffile.TiffFile) -> _Series:
    pages = () if stack.is_truncated else stack
    return _Series(
        Axes(stack.axes, stack.shape),
        guessed_axes(stack, tiff, unnamed_channels=False),
        guessed_axes(stack, tiff, unnamed_channels=True),
        open_axes(stack, tiff),
        stack.keyframe.size,
        [page.offset if page is not None and page.parent is tiff else 0 for page in pages],
    )


def _with_extent(header: SeriesHeader, axes: Axes) -> SeriesHeader:
    """A header with the numbers of channels, planes and time points that the axes give."""
    sizes = dict(zip(*axes, strict=True))
    return dataclasses.replace(
        header,
        channels=channel_names(header.channels, sizes.get("C", 1)),
        planes=math.prod(n for axis, n in zip(*axes, strict=True) if axis not in "TCYXS"),
        frames=sizes.get("T", 1),
        colour="C" not in sizes and sizes.get("S", 1) >= 3,
        problem=header.problem or unusable_axis(sizes, "TCZYXSQI", tifffile.TIFF.AXES_NAMES),
    )


@once_per_file
def _page_offsets(path: Path) -> list[int]:
    """Where each page of a file is described."""
    with tifffile.TiffFile(path) as tiff:
        tiff.pages.useframes = True
        return [page.offset for page in tiff.pages]


def _listed_planes(
    tiff: tifffile.TiffFile, offsets: list[int], source: Source
) -> Iterator[PixelArray]:
    """The planes at a source's pages, in one colour if it has an index."""
    for number in source.pages:
        page = _page(tiff, offsets, number)
        yield from planes_of(_decode(page), page.axes, axis_ranges(page.axes, page.shape, source))


def _planes(
    tiff: tifffile.TiffFile, number: int, series: _Series, axes: Axes, taken: list[range]
) -> Iterator[PixelArray]:
    """The planes of a series that lie within `taken`, one at a time."""
    letters, shape = axes
    offsets = series.offsets
    # How many of the leading axes run over pages.
    outer = max(i for i in range(len(shape) - 1) if math.prod(shape[i:]) >= series.page_size)
    if not offsets:  # STK files, and ImageJ stacks over 4 GB, describe only their first plane
        mapped = tifffile.memmap(tiff.filehandle.path, series=number, mode="r")
        yield from map(np.array, planes_of(mapped.reshape(shape), letters, taken))
    elif letters.index("Y") < outer or math.prod(shape[outer:]) != series.page_size:
        pages = np.stack([_decode(_page(tiff, offsets, i)) for i in range(len(offsets))])
        yield from planes_of(pages.reshape(shape), letters, taken)  # pages cut across the axes
    else:
        for index in itertools.product(*taken[:outer]):
            page = _page(
                tiff, offsets, int(np.ravel_multi_index(index, shape[:outer])) if outer else 0
            )
            yield from planes_of(
                _decode(page).reshape(shape[outer:]), letters[outer:], taken[outer:]
            )


def _page(tiff: tifffile.TiffFile, offsets: list[int], number: int) -> tifffile.TiffPage:
    _require(number < len(offsets) and offsets[number] > 0)
    if offsets[number] == tiff.pages.first.offset:
        return tiff.pages.first
    tiff.filehandle.seek(offsets[number])
    return tifffile.TiffPage(tiff, number)


def _check_last_page(tiff: tifffile.TiffFile) -> None:
    """Refuse a truncated stack, whose last page points at another. tifffile lets that pass."""
    if tiff.is_micromanager:  # it always leaves room for another page, and keeps an index
        return
    if tiff.pages.is_multipage or tiff.is_shaped or tiff.is_imagej or tiff.is_ome:
        tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
        _require(not any(tiff.filehandle.read(tiff.tiff.offsetsize)))


def _decode_only_page(page: tifffile.TiffPage) -> PixelArray:
    """`_decode` for a file of one plane. libtiff takes half the time over a camera's LZW."""
    is_grey = page.photometric == tifffile.PHOTOMETRIC.MINISBLACK
    if not (page.compression == tifffile.COMPRESSION.LZW and is_grey and page.bitspersample == 16):
        return _decode(page)
    _check_complete(page)
    page.parent.filehandle.seek(0)
    return imagecodecs.tiff_decode(page.parent.filehandle.read())


def _decode(page: tifffile.TiffPage) -> PixelArray:
    """The page's pixels."""
    _check_complete(page)
    return page.asarray(maxworkers=1)


def _check_complete(page: tifffile.TiffPage) -> None:
    """Refuse a page with pixels absent, which tifffile would fill with zeros."""
    check_size(page.imagelength, page.imagewidth)
    ends = [start + n for start, n in zip(page.dataoffsets, page.databytecounts, strict=True)]
    _require(max(ends) <= page.parent.filehandle.size and any(page.databytecounts))
    _require(len(ends) >= math.prod(page.chunked) or page.is_contiguous)
    _require(
        page.compression != tifffile.COMPRESSION.NONE
        or 8 * sum(page.databytecounts) >= page.size * page.bitspersample
    )


def _require(complete: bool) -> None:
    """Refuse the file as truncated unless `complete`."""
    if not complete:
        raise CellphenoError("it is truncated, holding fewer pixels than its header claims")
