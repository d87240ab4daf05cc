"""Images that are spread over files: multi-file OME-TIFF, Micro-Manager stacks and NDTiff.

tifffile finds their pages once, at indexing. A field is then read from its own files alone.
"""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import tifffile

from napari_cellpheno.plates.formats.base import (
    COLOURS,
    SeriesHeader,
    UnusableError,
    channel_names,
    unusable_axis,
)
from napari_cellpheno.plates.formats.positions import with_wells
from napari_cellpheno.plates.formats.tiffs import ome
from napari_cellpheno.plates.formats.tiffs.descriptions import description, is_ndtiff

_Page: TypeAlias = tifffile.TiffPage | tifffile.TiffFrame
_Planes: TypeAlias = dict[tuple[int, int], list[tuple[float, str, int]]]
"""The height, file and page of each plane, by time point and channel."""

_NDTIFF_INDEX = "NDTiff.index"
_NDTIFF_POSITIONS = ("well", "position", "row", "column")


class FileSet(NamedTuple):
    """The images of a set of files in one folder."""

    kind: str
    images: list[SeriesHeader]
    files: set[str]
    """The names of the files that belong to it, of which some may be absent."""


def read_set(path: Path) -> FileSet:
    """The whole set to which a file belongs."""
    with tifffile.TiffFile(path) as tiff:
        if is_ndtiff(tiff):
            return _of_images("NDTiff", _ndtiff(path, description(tiff)))
        if tiff.is_mmstack and tiff.series[0].kind == "mmstack":
            return _of_images("Micro-Manager", _mmstack(path, tiff))
        xml = ome.own_xml(tiff)
    if xml is None:
        raise UnusableError("has lost the metadata of its acquisition. Copy it again.")
    xml, holder = ome.full_xml(path, xml)
    described = ome.images(xml)
    text, files = ome.for_tifffile(xml, path, holder)
    if path.name not in files:
        raise UnusableError(
            f"is not among the files that its metadata lists, such as {min(files, default='none')}"
            ". Give the files back their original names."
        )
    is_whole = all(path.with_name(name).exists() for name in files)
    with tifffile.TiffFile(path, omexml=text, is_shaped=False, is_mmstack=False) as tiff:
        found = [
            _ome_image(stack, described[int(stack.name)], is_whole)
            for stack in tiff.series
            if stack.kind == "ome"
        ]
    return FileSet("OME-TIFF", found, files)


def _of_images(kind: str, images: list[SeriesHeader]) -> FileSet:
    lists = (pages for image in images for pages in (image.pages or {}).values())
    return FileSet(kind, with_wells(images), {file for pages in lists for file, _ in pages})


def _ome_image(stack: tifffile.TiffPageSeries, image: SeriesHeader, is_whole: bool) -> SeriesHeader:
    sizes = dict(zip(stack.axes, stack.shape, strict=True))
    planes = _planes(stack, lambda page: page.index).get(0, {})
    if not is_whole:  # the projection of part of a stack would pass for that of all of it
        planes = {at: each for at, each in planes.items() if len(each) == sizes.get("Z", 1)}
    problem = image.problem or unusable_axis(sizes, "TCZYXS", tifffile.TIFF.AXES_NAMES)
    return _located(dataclasses.replace(image, problem=problem), sizes, planes)


def _mmstack(path: Path, tiff: tifffile.TiffFile) -> list[SeriesHeader]:
    """An image for each stage position."""
    stack = tiff.series[0]
    offsets = defaultdict(list)
    for page in filter(None, stack):
        offsets[page.parent.filename].append(page.offset or math.inf)  # 0 if it was cut off
    numbers = {
        (file, offset): number
        for file, each in offsets.items()
        for number, offset in enumerate(sorted(each))
    }
    sizes = dict(zip(stack.axes, stack.shape, strict=True))
    positions = _planes(stack, lambda page: numbers[page.parent.filename, page.offset or math.inf])
    described = description(tiff)
    found = []
    for _, planes in sorted(positions.items()):
        _, file, number = planes[min(planes)][0]
        with tifffile.TiffFile(path.with_name(file)) as holder:
            record = holder.pages[number].aspage().tags.valueof("MicroManagerMetadata")
        name = str((record or {}).get("PositionName") or "")
        found.append(_located(dataclasses.replace(described, name=name), sizes, planes))
    return found


def _ndtiff(path: Path, described: SeriesHeader) -> list[SeriesHeader]:
    """An image for each stage position, from the index, whose names tifffile's series drops."""
    if not path.with_name(_NDTIFF_INDEX).is_file():
        raise UnusableError(
            f"leaves its channels and positions to {_NDTIFF_INDEX}, which is absent. "
            "Copy that file into the same folder."
        )
    if path.parent.name.startswith("Downsampled_x"):
        raise UnusableError("is a smaller copy of the images in the folder Full resolution.")
    records = list(_ndtiff_records(path.with_name(_NDTIFF_INDEX)))
    steps: dict[str, dict[int | str, int]] = defaultdict(dict)
    for axes, _, _ in records:
        for axis, value in axes.items():
            steps[axis].setdefault(value, len(steps[axis]))
    known = ("channel", "time", "z", *_NDTIFF_POSITIONS)
    others = {axis: len(values) for axis, values in steps.items() if axis not in known}
    times = {time: frame for frame, time in enumerate(sorted(steps["time"]))}
    positions: dict[str, _Planes] = defaultdict(lambda: defaultdict(list))
    for axes, file, page in records:
        name = "_".join(str(axes[axis]) for axis in _NDTIFF_POSITIONS if axis in axes)
        at = times.get(axes.get("time", ""), 0), steps["channel"].get(axes.get("channel", ""), 0)
        positions[name][at].append((float(axes.get("z", 0)), file, page))
    names = tuple(name if isinstance(name, str) else "" for name in steps["channel"])
    described = dataclasses.replace(
        described, channels=names, problem=unusable_axis(others, "", {})
    )
    return [
        _located(dataclasses.replace(described, name=name), {"C": len(names) or 1}, planes)
        for name, planes in positions.items()
    ]


def _ndtiff_records(index: Path) -> Iterator[tuple[dict[str, int | str], str, int]]:
    """The axes, file and page of each image, which the index lists as they were written."""
    written: dict[str, int] = defaultdict(int)
    for axes, file, *_ in tifffile.read_ndtiff_index(index):
        yield axes, Path(file).name, written[file]
        written[file] += 1


def _planes(stack: tifffile.TiffPageSeries, number: Callable[[_Page], int]) -> dict[int, _Planes]:
    """The planes that a series has, by stage position."""
    outer = {a: n for a, n in zip(stack.axes, stack.shape, strict=True) if a not in "YXS"}
    found: dict[int, _Planes] = defaultdict(lambda: defaultdict(list))
    for index, page in zip(np.ndindex(*outer.values()), stack, strict=True):
        if page is not None:
            at = defaultdict(int, zip(outer, index, strict=True))
            found[at["R"]][at["T"], at["C"]].append((at["Z"], page.parent.filename, number(page)))
    return found


def _located(image: SeriesHeader, sizes: dict[str, int], planes: _Planes) -> SeriesHeader:
    """An image's header, completed with its extent and its pages."""
    pages = {at: tuple(plane[1:] for plane in sorted(each)) for at, each in planes.items()}
    names = channel_names(image.channels, sizes.get("C", 1))
    colour = "C" not in sizes and sizes.get("S", 1) >= 3
    if colour:
        names = COLOURS
        pages = {(frame, i): each for (frame, _), each in pages.items() for i in range(3)}
    return dataclasses.replace(
        image,
        channels=names,
        colour=colour,
        planes=max(map(len, pages.values()), default=1),
        frames=max((frame + 1 for frame, _ in pages), default=0),
        pages=pages,
    )
