"""Readers of instruments' metadata files. Each adds its findings to a `PlateMetadata`."""

import csv
import json
import re
from pathlib import Path
from urllib.parse import unquote

from napari_cellpheno.plates.discovery.index import PlateMetadata
from napari_cellpheno.plates.formats.base import height, micrometres
from napari_cellpheno.plates.formats.xml import Element, attributes, elements, text_of
from napari_cellpheno.plates.plate import Skipped
from napari_cellpheno.plates.wells import well_at

# Every field repeats the planes of the first, and an index lists up to millions of images.
_IMAGES_WITH_HEIGHTS = 2000


def harmony_index(path: Path, found: PlateMetadata) -> None:
    """Harmony's or Columbus's index: the plate's name, channels, scale, heights and images."""
    # Version 5 describes the channel in every Image, later versions once in an Entry.
    for element in elements(path, "PlateID", "Entry", "Image"):
        if not len(element):
            found.name = found.name or (element.text or "").strip()
            continue
        if url := text_of(element, "URL"):
            found.listed.append(unquote(url))
        number = int(element.get("ChannelID") or text_of(element, "ChannelID") or 0)
        if len(found.listed) < _IMAGES_WITH_HEIGHTS and (plane := text_of(element, "PlaneID")):
            position = height(*_length(element, "PositionZ"))
            found.heights.setdefault((number, int(plane)), position)
        if number not in found.channels and (name := text_of(element, "ChannelName")):
            found.channels[number] = name
            size = micrometres(*_length(element, "ImageResolutionX"))
            found.pixel_size_um = found.pixel_size_um or size


def _length(element: Element, name: str) -> tuple[str, str]:
    """The number and the unit of a length in Harmony's index."""
    child = element.find(f"{{*}}{name}")
    return ("", "m") if child is None else (child.text or "", child.get("Unit", "m"))


def imagexpress_htd(path: Path, found: PlateMetadata) -> None:
    """MetaXpress's .HTD file: the names of the channels."""
    for row in csv.reader(path.read_text("latin-1").splitlines(), skipinitialspace=True):
        if len(row) > 1 and (wave := re.fullmatch(r"WaveName([0-9]+)", row[0])):
            found.channels[int(wave[1])] = row[1].strip()


def imagexpress_jdce(path: Path, found: PlateMetadata) -> None:
    """The .jdce file of an ImageXpress HCS.ai: channels and scale."""
    protocol = json.loads(path.read_bytes())["ImageStack"]["AutoLeadAcquisitionProtocol"]
    objective = protocol.get("ObjectiveCalibration", {})
    found.pixel_size_um = micrometres(objective.get("PixelWidth"), objective.get("Unit") or "um")
    for number, wave in enumerate(protocol.get("Wavelengths", ())):
        found.channels[wave.get("Index", number)] = wave.get("EmissionFilter", {}).get("Name", "")


def yokogawa_records(path: Path, found: PlateMetadata) -> None:
    """Yokogawa's MeasurementData.mlf: the images, their heights, and the fields that failed."""
    for element in elements(path, "MeasurementRecord"):
        text = (element.text or "").strip()
        if text.lower().endswith((".tif", ".tiff", ".png")):
            found.listed.append(text)
            if len(found.listed) < _IMAGES_WITH_HEIGHTS and "Z" in (record := attributes(element)):
                plane = int(record.get("Ch", 0)), int(record.get("ZIndex", 0))
                found.heights.setdefault(plane, height(record["Z"]))
        elif (record := attributes(element)).get("Type") == "ERR":
            well = well_at(record.get("Row", ""), record.get("Column", ""))
            position = f"{well}, field {record.get('FieldIndex', '?')}"
            found.skipped.append(Skipped(path.name, f"the instrument failed at {position}: {text}"))


def yokogawa_detail(path: Path, found: PlateMetadata) -> None:
    """Yokogawa's MeasurementDetail.mrf: the scale, and the plate's number of columns."""
    for element in elements(path, "MeasurementChannel", "MeasurementDetail"):
        values = attributes(element)
        size = micrometres(values.get("HorizontalPixelDimension"))
        found.pixel_size_um = found.pixel_size_um or size
        found.columns = int(values.get("ColumnCount", found.columns))


def yokogawa_setting(path: Path, found: PlateMetadata) -> None:
    """Yokogawa's .mes file: the names of the channels."""
    for channel in map(attributes, elements(path, "Channel")):
        if "Ch" in channel:
            found.channels[int(channel["Ch"])] = channel.get("Target", "")


def incell_xdce(path: Path, found: PlateMetadata) -> None:
    """IN Cell's .xdce file: channels, scale and list of images."""
    for element in elements(path, "ObjectiveCalibration", "Wavelength", "Image"):
        filters = [element.find(f"{{*}}{kind}Filter") for kind in ("Excitation", "Emission")]
        pair = " - ".join(each.get("name", "") for each in filters if each is not None)
        if pair:
            found.channels[pair] = pair
        if name := element.get("filename"):
            found.listed.append(name)
        found.pixel_size_um = found.pixel_size_um or micrometres(element.get("pixel_width"))


def scanr_ome(path: Path, found: PlateMetadata) -> None:
    """ScanR's metadata.ome.xml: channels, scale and list of images."""
    for pixels in elements(path, "Pixels"):
        size = micrometres(pixels.get("PhysicalSizeX"), pixels.get("PhysicalSizeXUnit", "um"))
        found.pixel_size_um = found.pixel_size_um or size
        for channel in pixels.iterfind("{*}Channel[@Name]"):
            found.channels[channel.get("Name", "")] = channel.get("Name", "")
        found.listed += [
            file.get("FileName", "") for file in pixels.iterfind(".//{*}UUID[@FileName]")
        ]


def scanr_descriptor(path: Path, found: PlateMetadata) -> None:
    """ScanR's experiment_descriptor.xml: the scale, and the plate's number of columns."""
    # LabVIEW writes Latin-1 without saying so, and each value as a Name and then a Val.
    text = re.sub(r"^[^<]*<\?xml.*?\?>", "", path.read_text("latin-1"))
    name, in_plate_format = "", False
    for element in elements(text.encode(), "Name", "Val"):
        value = (element.text or "").strip()
        if str(element.tag).endswith("Name"):
            name = value
            in_plate_format |= name == "format typedef"
        elif name == "conversion factor um/pixel":
            found.pixel_size_um = found.pixel_size_um or micrometres(value)
        elif name == "Columns" and (in_plate_format or not found.columns):
            found.columns, in_plate_format = int(value), False


def squid_parameters(path: Path, found: PlateMetadata) -> None:
    """Squid's "acquisition parameters.json": the scale, from the camera and the optics."""
    stated = json.loads(path.read_bytes())
    objective = stated["objective"]
    magnification = objective["magnification"]
    if "tube_lens_mm" in stated and "tube_lens_f_mm" in objective:
        magnification *= stated["tube_lens_mm"] / objective["tube_lens_f_mm"]
    if magnification:
        pixel = stated["sensor_pixel_size_um"] * stated.get("pixel_binning", 1)
        found.pixel_size_um = micrometres(pixel / magnification)
