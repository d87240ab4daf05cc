"""OME-Zarr 0.4 and 0.5. Indexing reads the JSON alone; zarr is imported for pixels."""

import contextlib
import itertools
import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.formats.base import (
    SeriesHeader,
    Source,
    axis_ranges,
    channel_names,
    check_size,
    micrometres,
    unusable_axis,
)
from napari_cellpheno.plates.formats.planes import PixelArray, combine, planes_of
from napari_cellpheno.plates.formats.xml import elements

COLLECTION = "bioformats2raw.layout"
_AXES = {"channel": "C", "time": "T"}
_CUSTOM = "?"
_OLD_AXES = ("t", "c", "z", "y", "x")


def group_attributes(group: Path) -> dict[str, Any]:
    """The OME attributes of a group, wherever its version keeps them."""
    newer = (group / "zarr.json").is_file()
    found = json.loads((group / ("zarr.json" if newer else ".zattrs")).read_bytes())
    found = found.get("attributes", {}) if newer else found
    return dict(found.get("ome", found))


def member_path(path: str) -> str:
    """A path that the metadata gives, once it is known to stay within the store."""
    if path.startswith("/") or ".." in path.split("/") or "\\" in path or ":" in path:
        raise CellphenoError(f"it names {path}, which lies outside it")
    return path


def well_images(well: Path) -> list[tuple[str, int | None]]:
    """The path of each image of a well, and its acquisition if it states one."""
    images = group_attributes(well)["well"]["images"]
    return [(member_path(image["path"]), image.get("acquisition")) for image in images]


def holds_images(attributes: Mapping[str, Any]) -> bool:
    """Whether a group is an image, or bioformats2raw's collection of a file's images."""
    return "multiscales" in attributes or COLLECTION in attributes


def image_groups(path: Path) -> list[Path]:
    """The group itself or, if it is a collection, the group of each of its series."""
    attributes = group_attributes(path)
    if "multiscales" in attributes or COLLECTION not in attributes:
        return [path]
    with contextlib.suppress(FileNotFoundError, KeyError):  # the list is optional
        return [path / member_path(name) for name in group_attributes(path / "OME")["series"]]
    return list(itertools.takewhile(Path.is_dir, (path / str(i) for i in itertools.count())))


def read_header(path: Path) -> list[SeriesHeader]:
    """The header of each image of a group."""
    described = path / "OME" / "METADATA.ome.xml"
    names = [
        [channel.get("Name", "") for channel in pixels.iterfind("{*}Channel")]
        for pixels in (elements(described, "Pixels") if described.is_file() else ())
    ]
    return [
        _header(group, number, names[number] if number < len(names) else [])
        for number, group in enumerate(image_groups(path))
    ]


def _header(path: Path, number: int, names: list[str]) -> SeriesHeader:
    """The header of a group's first multiscale image. `names` serve if it names no channel."""
    found = group_attributes(path)
    multiscale = found["multiscales"][0]
    array, axes = _finest_level(path, multiscale)
    described = array / ("zarr.json" if (array / "zarr.json").is_file() else ".zarray")
    sizes = dict(zip(axes, json.loads(described.read_bytes())["shape"], strict=True))
    labels = [entry.get("label") or "" for entry in found.get("omero", {}).get("channels", ())]
    return SeriesHeader(
        channel_names(labels if any(labels) else names, sizes.get("C", 1)),
        planes=sizes.get("Z", 1),
        frames=sizes.get("T", 1),
        pixel_size_um=_pixel_size(multiscale, axes.index("X")),
        pixel_height_um=_pixel_size(multiscale, axes.index("Y")),
        z_step_um=_pixel_size(multiscale, axes.index("Z")) if "Z" in axes else None,
        number=number,
        problem=unusable_axis(sizes, "TCZYX", {_CUSTOM: _custom_axis(multiscale, axes)}),
    )


def read_pixels(path: Path, source: Source, stack: bool) -> PixelArray:
    """Pixels from the finest level of the image's pyramid."""
    import numpy as np
    import zarr

    path = image_groups(path)[source.series]
    level, axes = _finest_level(path, group_attributes(path)["multiscales"][0])
    array = zarr.open_array(zarr.storage.LocalStore(level, read_only=True), mode="r")
    check_size(*(array.shape[axes.index(axis)] for axis in "YX"))
    taken = axis_ranges(axes, array.shape, source)

    def planes() -> Iterator[PixelArray]:
        # Planes that share chunks are read together, or each chunk is decoded again for each.
        outer = [i for i, axis in enumerate(axes) if axis not in "YX"]
        steps = {i: array.chunks[i] if stack else 1 for i in outer}
        for starts in itertools.product(*(taken[i][:: steps[i]] for i in outer)):
            part = [slice(None)] * len(axes)
            for i, start in zip(outer, starts, strict=True):
                part[i] = slice(start, min(start + steps[i], taken[i].stop))
            slab = np.asarray(array[tuple(part)])
            yield from planes_of(slab, axes, [range(size) for size in slab.shape])

    return combine(planes(), axes, taken, stack)


def _finest_level(path: Path, multiscale: dict[str, Any]) -> tuple[Path, str]:
    """The array at full resolution, and its axes as letters such as "TCZYX"."""
    axes = "".join(map(_axis_letter, multiscale.get("axes", _OLD_AXES)))
    return path / member_path(multiscale["datasets"][0]["path"]), axes


def _axis_letter(axis: str | dict[str, Any]) -> str:
    if isinstance(axis, str):  # before version 0.4 an axis was only a name
        return axis.upper()
    kind, name = axis.get("type") or "", str(axis["name"]).lower()
    if kind == "space" or name in _OLD_AXES:
        return _AXES.get(kind, name[0].upper())
    return _AXES.get(kind) or _AXES.get(name, _CUSTOM)


def _custom_axis(multiscale: dict[str, Any], axes: str) -> str:
    """The name of the axis that is none of space, time and channels, or ""."""
    return str(multiscale["axes"][axes.index(_CUSTOM)]["name"]) if _CUSTOM in axes else ""


def _pixel_size(multiscale: dict[str, Any], position: int) -> float | None:
    """The size of a voxel along one axis in µm, if a scale and a unit are given."""
    axis = multiscale.get("axes", _OLD_AXES)[position]
    scales = [
        step["scale"][position]
        for holder in (multiscale, multiscale["datasets"][0])
        for step in holder.get("coordinateTransformations", ())
        if "scale" in step
    ]
    unit = axis.get("unit", "") if isinstance(axis, dict) else ""
    return micrometres(math.prod(scales), unit) if scales else None
