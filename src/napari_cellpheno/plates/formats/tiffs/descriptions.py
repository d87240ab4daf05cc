"""What ImageJ and instruments write into a TIFF: channel names and scale."""

import contextlib
import html
import math
import re
from pathlib import Path
from typing import Any

import tifffile

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.formats.base import PRINTED_PIXEL_UM, SeriesHeader, height, micrometres
from napari_cellpheno.plates.formats.xml import elements, text_of
from napari_cellpheno.plates.paths import file_stem

# Bio-Formats labels a slice "c:1/2 - plate.czi #2", and ImageJ by the file that it came from.
_NO_CHANNEL_NAME = re.compile(r"\b[czt]:[0-9]+(/[0-9]+|\b)|\.(tiff?|png|jpe?g|czi|nd2|lif)\b", re.I)
# Bare resolution tags that give larger pixels describe the camera's chip or a sheet of paper.
_LARGEST_BARE_SIZE_UM = 3
# Each plane is checked as it is read, and parsing all of this XML would take longer than that.
_METAXPRESS = re.compile(
    r'id="(spatial-calibration-[a-z]+|_IllumSetting_|z-position)"[^>]*? value="([^"]*)"'
)
_MICROMETRES_IN = {tifffile.RESUNIT.CENTIMETER: 10_000, tifffile.RESUNIT.INCH: 25_400}


def description(tiff: tifffile.TiffFile) -> SeriesHeader:
    """Channel names and scale, as the program that wrote the file states them."""
    page = tiff.pages.first
    if page.is_micromanager:
        return _micromanager(tiff)
    if imagej := tiff.imagej_metadata:
        return _imagej(imagej, page, Path(tiff.filename))
    text = page.description.encode()
    with contextlib.suppress(CellphenoError):  # the pixels are of use without their description
        if text.startswith(b"<MetaData"):
            return _metaxpress(page.description)
        if b"<BTIImageMetaData" in text:
            return _gen5(text)
    with contextlib.suppress(TypeError, ValueError):  # as tifffile raises for damaged tags
        if metamorph := tiff.stk_metadata:
            return _metamorph(metamorph)
    return _resolution_tags(page)


def is_ndtiff(tiff: tifffile.TiffFile) -> bool:
    """Whether a file is NDTiff. tifffile says so only while the index lies beside it."""
    return bool((tiff.micromanager_metadata or {}).get("MajorVersion", 0) >= 2)


def _pixel_sides(page: tifffile.TiffPage) -> list[float]:
    """The width and height of a pixel, in whatever unit the resolution has."""
    return [1 / (resolution or math.inf) for resolution in page.resolution]


def _resolution_tags(page: tifffile.TiffPage) -> SeriesHeader:
    unit = _MICROMETRES_IN.get(page.resolutionunit, 0)  # type: ignore[call-overload]
    across, down = (side * unit for side in _pixel_sides(page))
    if not 0 < across < _LARGEST_BARE_SIZE_UM:
        return SeriesHeader()
    return SeriesHeader(pixel_size_um=across, pixel_height_um=down)


def _imagej(imagej: dict[str, Any], page: tifffile.TiffPage, path: Path) -> SeriesHeader:
    labels = imagej.get("Labels", ())
    labels = [labels] if isinstance(labels, str) else labels[: imagej.get("channels")]
    names = tuple(label.partition("\n")[0] for label in labels)
    stem = file_stem(path.name)
    if any(_NO_CHANNEL_NAME.search(name) or name.startswith(f"{stem}_") for name in names):
        names = ()
    unit = str(imagej.get("unit"))
    z_unit = str(imagej.get("zunit", unit))
    # ImageJ leaves out a spacing of 1. In any unit but µm, that is one that nobody has set.
    spacing = imagej.get("spacing", 1 if micrometres(1, z_unit) == 1 else None)
    across, down = _pixel_sides(page)
    if unit in ("cm", "inch") and (micrometres(across, unit) or 0) > PRINTED_PIXEL_UM:
        return SeriesHeader(names, captions=True)  # ImageJ has kept a resolution for paper
    return SeriesHeader(
        names,
        captions=True,
        pixel_size_um=micrometres(across, unit),
        pixel_height_um=micrometres(down, str(imagej.get("yunit", unit))),
        z_step_um=micrometres(str(spacing).lstrip("-"), z_unit),  # negative if taken downwards
    )


def _micromanager(tiff: tifffile.TiffFile) -> SeriesHeader:
    """Micro-Manager's own record. Its ImageJ description has a unit that the tags do not."""
    summary = (tiff.micromanager_metadata or {}).get("Summary", {})
    image = tiff.pages.first.tags.valueof("MicroManagerMetadata")
    size = image.get("PixelSizeUm") if isinstance(image, dict) else None
    return SeriesHeader(
        tuple(map(str, summary.get("ChNames") or ())),
        pixel_size_um=micrometres(size) or micrometres(summary.get("PixelSize_um")),
        z_step_um=micrometres(str(summary.get("z-step_um")).lstrip("-")),
    )


def _metamorph(found: dict[str, Any]) -> SeriesHeader:
    """The scale in the private tags of MetaMorph's STK files and older TIFFs."""
    if not found.get("SpatialCalibration", True):
        return SeriesHeader()
    unit = str(found.get("CalibrationUnits", "")).strip("\0 ")
    steps = found.get("ZDistance", ())
    return SeriesHeader(
        pixel_size_um=micrometres(found.get("XCalibration"), unit),
        pixel_height_um=micrometres(found.get("YCalibration"), unit),
        z_step_um=micrometres(abs(steps[0])) if len(steps) > 1 else None,
    )


def _metaxpress(description: str) -> SeriesHeader:
    """The channel, scale and height in MetaXpress's description."""
    found = {key: html.unescape(value) for key, value in _METAXPRESS.findall(description)}
    unit = found.get("spatial-calibration-units", "um")
    across, down = (micrometres(found.get(f"spatial-calibration-{axis}"), unit) for axis in "xy")
    calibrated = found.get("spatial-calibration-state") != "off"
    return SeriesHeader(
        (found.get("_IllumSetting_", ""),),
        pixel_size_um=across if calibrated else None,
        pixel_height_um=down,
        z_um=height(found.get("z-position")),
    )


def _gen5(description: bytes) -> SeriesHeader:
    """The scale in the description that Gen5 writes for a Cytation."""
    found = {}
    for root in elements(description, "BTIImageMetaData"):
        for name in ("ImageWidthMicrons", "PixelWidth"):
            for element in root.iterfind(f".//{{*}}{name}/.."):
                found[name] = micrometres(text_of(element, name))
    width, pixels = found.get("ImageWidthMicrons"), found.get("PixelWidth")
    return SeriesHeader(pixel_size_um=width / pixels if width and pixels else None)
