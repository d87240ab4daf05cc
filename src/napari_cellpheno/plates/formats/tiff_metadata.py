"""What OME, ImageJ and instruments write into a TIFF: names, scale and wells."""

import contextlib
import dataclasses
import math

import tifffile

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.formats.base import SeriesHeader, height, micrometres
from napari_cellpheno.plates.formats.xml import elements, text_of
from napari_cellpheno.plates.wells import well_at


def ome_images(tiff: tifffile.TiffFile) -> list[SeriesHeader]:
    """The channel names, scale and well of each image in a file's OME-XML."""
    images = {}
    wells = {}
    for element in elements(tiff.pages.first.description.encode(), "Image", "Well"):
        pixels = element.find("{*}Pixels")
        if pixels is not None:
            images[element.get("ID")] = SeriesHeader(
                tuple(channel.get("Name", "") for channel in pixels.iterfind("{*}Channel")),
                pixel_size_um=micrometres(
                    pixels.get("PhysicalSizeX"), pixels.get("PhysicalSizeXUnit", "um")
                ),
                z_step_um=micrometres(
                    pixels.get("PhysicalSizeZ"), pixels.get("PhysicalSizeZUnit", "um")
                ),
            )
        for image in element.iterfind("{*}WellSample/{*}ImageRef"):
            row, column = (str(int(element.get(key, 0)) + 1) for key in ("Row", "Column"))
            wells[image.get("ID")] = well_at(row, column)
    return [
        dataclasses.replace(image, well=wells.get(image_id, ""))
        for image_id, image in images.items()
    ]


def description(tiff: tifffile.TiffFile) -> SeriesHeader:
    """Channel names and pixel size from ImageJ, MetaXpress or Gen5, where one wrote the file."""
    page = tiff.pages.first
    if imagej := tiff.imagej_metadata:
        labels = imagej.get("Labels", ())
        labels = [labels] if isinstance(labels, str) else labels[: imagej.get("channels")]
        size = micrometres(1 / (page.resolution[0] or math.inf), str(imagej.get("unit")))
        spacing = str(imagej.get("spacing")).lstrip("-")  # negative if taken downwards
        step = micrometres(spacing, str(imagej.get("zunit", imagej.get("unit"))))
        names = tuple(label.partition("\n")[0] for label in labels)
        return SeriesHeader(names, pixel_size_um=size, z_step_um=step)
    text = page.description.encode()
    with contextlib.suppress(CellphenoError):  # the pixels are of use without their description
        if text.startswith(b"<MetaData"):
            return _metaxpress(text)
        if b"<BTIImageMetaData" in text:
            return _gen5(text)
    return SeriesHeader()


def _metaxpress(description: bytes) -> SeriesHeader:
    """The channel, scale and height in MetaXpress's description."""
    found = {
        prop.get("id"): prop.get("value", "")
        for prop in elements(description, "prop", "custom-prop")
    }
    size = micrometres(
        found.get("spatial-calibration-x"), found.get("spatial-calibration-units", "um")
    )
    calibrated = found.get("spatial-calibration-state") != "off"
    return SeriesHeader(
        (found.get("_IllumSetting_", ""),),
        pixel_size_um=size if calibrated else None,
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
