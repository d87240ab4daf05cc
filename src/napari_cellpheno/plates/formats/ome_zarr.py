"""OME-Zarr 0.4 and 0.5. Indexing reads the JSON alone; zarr is imported for pixels."""

import itertools
import json
import math
from collections import Counter
from collections.abc import Iterator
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
)
from napari_cellpheno.plates.formats.planes import PixelArray, combine, planes_of

_AXES = {"channel": "C", "time": "T"}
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


def well_images(well: Path) -> Iterator[tuple[str, int, int]]:
    """Path, site and time of each image of a well. Each acquisition is a time point."""
    images = group_attributes(well)["well"]["images"]
    acquisitions = sorted({image.get("acquisition", 0) for image in images})
    sites: Counter[int] = Counter()
    for image in images:
        time = acquisitions.index(image.get("acquisition", 0)) + 1
        sites[time] += 1
        yield member_path(image["path"]), sites[time], time


def read_header(path: Path) -> list[SeriesHeader]:
    """The header of the group's first multiscale image."""
    found = group_attributes(path)
    multiscale = found["multiscales"][0]
    array, axes = _finest_level(path, multiscale)
    described = array / ("zarr.json" if (array / "zarr.json").is_file() else ".zarray")
    sizes = dict(zip(axes, json.loads(described.read_bytes())["shape"], strict=True))
    labels = [entry.get("label") or "" for entry in found.get("omero", {}).get("channels", ())]
    return [
        SeriesHeader(
            channel_names(labels, sizes.get("C", 1)),
            planes=sizes.get("Z", 1),
            frames=sizes.get("T", 1),
            pixel_size_um=_pixel_size(multiscale, axes.index("X")),
            z_step_um=_pixel_size(multiscale, axes.index("Z")) if "Z" in axes else None,
        )
    ]


def read_pixels(path: Path, source: Source, stack: bool) -> PixelArray:
    """Pixels from the finest level of the image's pyramid."""
    import numpy as np
    import zarr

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
    return _AXES.get(axis.get("type", ""), str(axis["name"][0]).upper())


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
