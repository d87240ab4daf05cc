"""Zeiss CZI files, through pylibCZIrw. Tiles that touch are joined into one field."""

import dataclasses
import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pylibCZIrw import czi

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.formats.base import (
    COLOURS,
    SeriesHeader,
    Source,
    UnusableError,
    channel_names,
    check_size,
    micrometres,
    unusable_axis,
)
from napari_cellpheno.plates.formats.caching import once_per_file
from napari_cellpheno.plates.formats.planes import PixelArray, maximum_projection, stacked
from napari_cellpheno.plates.formats.positions import with_wells
from napari_cellpheno.plates.formats.xml import Element, document, text_of
from napari_cellpheno.plates.wells import as_well, well_at

_FILE_HEADER = struct.Struct("<10s74xq")  # the signature, and where the directory lies
_DIRECTORY_HEADER = struct.Struct("<15s17xi124x")  # the signature, and the number of entries
_ENTRY = struct.Struct("<28xi")  # the number of dimensions
_DIMENSION = struct.Struct("<4sii4xi")  # name, start, size and stored size
_AXIS_NAMES = {
    "H": "phase (raw Airyscan, Apotome or SIM data)",
    "I": "illumination direction",
    "R": "rotation",
    "V": "view",
    "B": "acquisition block",
}


class _Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int


class _Mosaic(NamedTuple):
    """Tiles of one scene that touch, or a single tile."""

    scene: int | None
    box: _Box
    planes: dict[tuple[int, int], list[dict[str, int]]]
    """The coordinates of each z-stack's planes, by time point and channel from 0."""


def read_header(path: Path) -> list[SeriesHeader]:
    """A header for each scene, or for each part of a scene whose tiles lie apart."""
    return _interpreted(path)[0]


def read_pixels(path: Path, source: Source, stack: bool) -> PixelArray:
    """One channel of a mosaic, whose tiles the library puts where the file says."""
    headers, mosaics = _interpreted(path)
    mosaic, colour = mosaics[source.series], headers[source.series].colour
    check_size(mosaic.box.height, mosaic.box.width)
    channel = 0 if colour else source.index or 0
    wanted = mosaic.planes.get((source.frame, channel))
    if not wanted:
        raise CellphenoError(f"it lacks channel {channel + 1} at time point {source.frame + 1}")

    def grey(bgr: PixelArray) -> PixelArray:
        if colour and source.index is not None:
            return bgr[..., 2 - source.index]
        return maximum_projection(np.moveaxis(bgr, -1, 0))

    with czi.open_czi(str(path)) as file:
        planes = (grey(file.read(roi=mosaic.box, plane=at, scene=mosaic.scene)) for at in wanted)
        return stacked(planes, len(wanted)) if stack else maximum_projection(planes)


@once_per_file
def _interpreted(path: Path) -> tuple[list[SeriesHeader], list[_Mosaic]]:
    tiles = list(_tiles(path))
    if not tiles:
        raise UnusableError("holds no pixels at full resolution, as when they are in other files.")
    steps = {axis: sorted({at.get(axis, 0) for _, at in tiles}) for axis in "TCHIRVB"}
    with czi.open_czi(str(path)) as file:
        metadata = document(file.raw_metadata.encode())
        colour = len(steps["C"]) == 1 and file.get_channel_pixel_type(steps["C"][0])[:3] == "Bgr"
    sizes = {
        distance.get("Id"): micrometres(text_of(distance, "Value"), "m")
        for distance in metadata.iterfind("Metadata/Scaling/Items/Distance")
    }
    common = SeriesHeader(
        COLOURS if colour else _channel_names(metadata, steps["C"]),
        colour=colour,
        frames=len(steps["T"]),
        pixel_size_um=sizes.get("X"),
        pixel_height_um=sizes.get("Y"),
        z_step_um=sizes.get("Z"),
        problem=unusable_axis({axis: len(each) for axis, each in steps.items()}, "TC", _AXIS_NAMES),
    )
    scenes = {
        int(scene.get("Index", number)): scene
        for number, scene in enumerate(metadata.iterfind(".//Image/Dimensions/S/Scenes/Scene"))
    }
    mosaics = list(_mosaics(tiles, steps))
    headers = [
        _header(common, number, mosaic, scenes.get(mosaic.scene or 0))
        for number, mosaic in enumerate(mosaics)
    ]
    return with_wells(headers), mosaics


def _header(
    common: SeriesHeader, number: int, mosaic: _Mosaic, scene: Element | None
) -> SeriesHeader:
    planned = np.ndindex(common.frames, len(common.channels))
    return dataclasses.replace(
        common,
        number=number,
        planes=max(map(len, mosaic.planes.values())),
        absent=frozenset(
            (t, c) for t, c in planned if (t, 0 if common.colour else c) not in mosaic.planes
        ),
        name="" if scene is None else scene.get("Name", ""),
        well="" if scene is None else _well(scene),
    )


def _well(scene: Element) -> str:
    """The well of the sample carrier in which a scene lies, or ""."""
    for shape in scene.iterfind("Shape"):
        row, column = text_of(shape, "RowIndex"), text_of(shape, "ColumnIndex")
        if well := as_well(shape.get("Name", "")) or well_at(row, column):
            return well
    return as_well(text_of(scene, "ArrayName"))


def _channel_names(metadata: Element, numbers: Sequence[int]) -> tuple[str, ...]:
    """The names under which the channels were taken, or else are displayed."""
    for place in ("Information/Image/Dimensions", "DisplaySetting"):
        found = metadata.findall(f"Metadata/{place}/Channels/Channel")
        names = [channel.get("Name", "") for channel in found]
        if len(names) > max(numbers):
            names = [names[number] for number in numbers]
        if any(names):
            return channel_names(names, len(numbers))
    return ("",) * len(numbers)


def _tiles(path: Path) -> Iterator[tuple[_Box, dict[str, int]]]:
    """The place and coordinates of each tile at full resolution, from the file's directory.

    The library reads an absent plane as zeros, and its builds for Intel Macs cannot list tiles.
    """
    with path.open("rb") as file:
        signature, position = _FILE_HEADER.unpack(file.read(_FILE_HEADER.size).ljust(92, b"\0"))
        if signature != b"ZISRAWFILE":
            raise CellphenoError("it is not a CZI file")
        file.seek(position)
        start = file.read(_DIRECTORY_HEADER.size).ljust(_DIRECTORY_HEADER.size, b"\0")
        signature, count = _DIRECTORY_HEADER.unpack(start)
        if signature != b"ZISRAWDIRECTORY":
            raise CellphenoError("it is truncated, or its acquisition did not end")
        for _ in range(count):
            (dimensions,) = _ENTRY.unpack(file.read(_ENTRY.size))
            entries = _DIMENSION.iter_unpack(file.read(dimensions * _DIMENSION.size))
            found = {name.rstrip(b"\0").decode(): values for name, *values in entries}
            (x, width, stored), (y, height, _) = found.pop("X"), found.pop("Y")
            if stored in (0, width):  # others are levels of a pyramid
                yield _Box(x, y, width, height), {axis: at[0] for axis, at in found.items()}


def _mosaics(
    tiles: Sequence[tuple[_Box, dict[str, int]]], steps: dict[str, list[int]]
) -> Iterator[_Mosaic]:
    """The mosaics of each scene, in the order in which they were taken."""
    from scipy.sparse.csgraph import connected_components

    frames, channels = ({step: i for i, step in enumerate(steps[axis])} for axis in "TC")
    scenes: dict[int | None, dict[_Box, list[dict[str, int]]]] = defaultdict(dict)
    for box, at in sorted(tiles, key=lambda tile: (tile[1].get("S", 0), tile[1].get("M", 0))):
        scenes[at.get("S")].setdefault(box, []).append(at)
    for scene, by_box in scenes.items():
        boxes = np.array(list(by_box))
        starts, ends = boxes[:, :2], boxes[:, :2] + boxes[:, 2:]
        reaches = (starts[:, None] <= ends + 1).all(axis=2)  # positions are rounded
        count, parts = connected_components(reaches & reaches.T, directed=False)
        stacks: list[dict[tuple[int, int], dict[int, dict[str, int]]]] = [{} for _ in range(count)]
        for part, coordinates in zip(parts, by_box.values(), strict=True):
            for at in coordinates:
                key = frames[at.get("T", 0)], channels[at.get("C", 0)]
                plane = {axis: step for axis, step in at.items() if axis not in "SM"}
                stacks[part].setdefault(key, {})[at.get("Z", 0)] = plane
        for part, found in enumerate(stacks):
            start, end = starts[parts == part].min(axis=0), ends[parts == part].max(axis=0)
            planes = {key: [each[z] for z in sorted(each)] for key, each in found.items()}
            yield _Mosaic(scene, _Box(*start.tolist(), *(end - start).tolist()), planes)
