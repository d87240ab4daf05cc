"""Leica LIF files, through liffile. Each image is a field, and so is each tile of a scan."""

import dataclasses
import re
from pathlib import Path
from xml.etree.ElementTree import Element

import liffile
import numpy as np

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.formats.base import (
    COLOURS,
    SeriesHeader,
    Source,
    axis_ranges,
    check_size,
    micrometres,
    unusable_axis,
)
from napari_cellpheno.plates.formats.caching import once_per_file
from napari_cellpheno.plates.formats.planes import PixelArray, combine, planes_of
from napari_cellpheno.plates.formats.positions import with_wells

_AXIS_NAMES = {
    "λ": "an emission wavelength sweep",
    "Λ": "an excitation wavelength sweep",
    "H": "a lifetime histogram",
    "A": "rotation",
    "L": "a loop",
}
# What LAS X adds to the name of an image that it has made from another.
_MERGED = re.compile(r"[ _]Merg(ed|ing)[ _0-9]*$", re.IGNORECASE)
_PROCESSED = re.compile(
    r"([ _](ICC|[SL]VCC|Lng|Lng_[A-Za-z]+|Processed|Crop|Decon|Resize|Max|Projection)[ _0-9]*)+$",
    re.IGNORECASE,
)


def read_header(path: Path) -> list[SeriesHeader]:
    """A header for each image, and for each tile of a tile scan."""
    return _interpreted(path)[0]


def read_pixels(path: Path, source: Source, stack: bool) -> PixelArray:
    """One channel of an image or tile, from the planes that hold it."""
    image, tile = _interpreted(path)[1][source.series]
    with liffile.LifFile(path) as file:
        found = file.images[image]
        assert isinstance(found, liffile.LifImage)  # lifetime images make no fields
        sizes = found.sizes
        check_size(sizes["Y"], sizes["X"])
        block = found.memory_block
        if block.size < found.nbytes or block.offset + block.size > path.stat().st_size:
            raise CellphenoError("it is truncated, holding fewer pixels than its header claims")
        axes = "".join(axis for axis in "TCZYXS" if axis in sizes)
        taken = axis_ranges(axes, [sizes[axis] for axis in axes], source)
        spans = dict(zip(axes, taken, strict=True))
        at = {axis: spans[axis].start for axis in "TC" if axis in sizes}
        if "M" in sizes:
            at["M"] = tile
        inner = axes[axes.index("Y") :]
        depths = [{"Z": z} for z in spans["Z"]] if "Z" in sizes else [{}]
        frames = (found.frame(out=None, **at, **depth) for depth in depths)
        planes = (next(planes_of(frame, inner, taken[-len(inner) :])) for frame in frames)
        return combine(planes, axes, taken, stack)


@once_per_file
def _interpreted(path: Path) -> tuple[list[SeriesHeader], list[tuple[int, int]]]:
    """The headers, and the number of each one's image and tile."""
    headers: list[SeriesHeader] = []
    places = []
    with liffile.LifFile(path) as file:
        images = list(file.images)
        copies = _copies([image.path for image in images])
        for number, image in enumerate(images):
            header = _header(image, copies.get(image.path, ""))
            for tile in range(1 if header.problem else image.sizes.get("M", 1)):
                headers.append(dataclasses.replace(header, number=len(headers)))
                places.append((number, tile))
    return with_wells(headers), places


def _copies(names: list[str]) -> dict[str, str]:
    """Why images are left out that show the same cells as another, by their names."""
    known = set(names)
    found = {}
    for name in names:
        tiles = _MERGED.sub("", name)
        original = _PROCESSED.sub("", tiles)
        if original != tiles and original in known:
            found[name] = "is a processed copy of another image."
        elif tiles != name:
            found[tiles] = "holds the tiles of a merged image, which is used instead."
    return found


def _header(image: liffile.LifImageABC, problem: str) -> SeriesHeader:
    if image.is_flim:
        return SeriesHeader(name=image.path, problem="holds lifetimes. Export its intensity.")
    sizes = image.sizes
    problem = problem or unusable_axis(sizes, "MTCZYXS", _AXIS_NAMES)
    if [axis for axis in sizes if axis not in "CS"][-2:] != ["Y", "X"]:
        problem = problem or "is a line scan or a vertical section, not a view of cells from above."
    if problem:
        return SeriesHeader(name=image.path, problem=problem)
    width, height, step = (_step(image, axis) for axis in "XYZ")
    colour = "C" not in sizes and "S" in sizes
    return SeriesHeader(
        COLOURS if colour else _channel_names(image.xml_element, sizes.get("C", 1)),
        colour=colour,
        planes=sizes.get("Z", 1),
        frames=sizes.get("T", 1),
        pixel_size_um=width,
        pixel_height_um=height,
        z_step_um=step,
        name=image.path,
        note=_overlap(image, width),
    )


def _step(image: liffile.LifImageABC, axis: str) -> float | None:
    """The distance between pixels along an axis in µm, if it is calibrated."""
    description = f".//DimensionDescription[@DimID='{'XYZ'.index(axis) + 1}']"
    element = image.xml_element.find(description)
    if element is None or axis not in image.coords:
        return None
    first, second = image.coords[axis][:2]
    return micrometres(abs(second - first), element.get("Unit", ""))


def _overlap(image: liffile.LifImageABC, pixel_size_um: float | None) -> str:
    """A note if the tiles of a scan overlap; else ""."""
    if image.tilescan is None or not pixel_size_um or image.sizes.get("M", 1) < 2:
        return ""
    tiles = image.tilescan.tiles
    moves = np.maximum(np.abs(np.diff(tiles["pos_x"])), np.abs(np.diff(tiles["pos_y"])))
    side_um = min(image.sizes["X"], image.sizes["Y"]) * pixel_size_um
    if not np.any(moves * 1e6 < 0.99 * side_um):
        return ""
    return (
        "each tile of a scan is a site, and cells where tiles overlap are counted in both: "
        "merge the tiles in LAS X to count them once"
    )


def _channel_names(image: Element, count: int) -> tuple[str, ...]:
    """The channels' names, from the first record that has one for each."""
    properties = [
        each.findtext("Value", "")
        for each in image.iterfind(".//ChannelDescription/ChannelProperty")
        if each.findtext("Key") == "DyeName"
    ]
    camera = image.find(".//ATLCameraSettingDefinition")
    filters = [] if camera is None else camera.findall(".//WideFieldChannelInfo")
    widefield = [each.get("UserDefName") or each.get("FluoCubeName", "") for each in filters]
    for names in (properties, widefield, _confocal_dyes(image)):
        if len(names) == count and any(names):
            return tuple(name.removeprefix("Leica/").strip() for name in names)
    return ("",) * count


def _confocal_dyes(image: Element) -> list[str]:
    """The dye of each active detector, through the steps of a sequential scan."""
    settings = image.findall(".//LDM_Block_Sequential_List/ATLConfocalSettingDefinition")
    main = image.findall(".//Attachment/ATLConfocalSettingDefinition")[:1]
    dyes = []
    for setting in settings or main:
        bands = {band.get("Channel"): band.get("DyeName", "") for band in setting.iter("MultiBand")}
        active = (each for each in setting.iter("Detector") if each.get("IsActive") == "1")
        dyes += [bands.get(detector.get("Channel"), "") for detector in active]
    return dyes
