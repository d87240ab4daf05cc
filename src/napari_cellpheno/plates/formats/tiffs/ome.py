"""OME-XML: the images that it describes, and the files over which they are spread."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import tifffile
from lxml import etree

from napari_cellpheno.plates.formats.base import SeriesHeader, UnusableError, micrometres
from napari_cellpheno.plates.formats.xml import Element, document
from napari_cellpheno.plates.paths import base_name
from napari_cellpheno.plates.wells import well_at

_PREVIEWS = ("label image", "macro image", "thumbnail", "thumbnail image")


def own_xml(tiff: tifffile.TiffFile) -> Element | None:
    """The OME-XML in a file, if it has any that is well formed."""
    if not tiff.pages.first.is_ome:
        return None
    try:
        return document(tiff.pages.first.description.encode())
    except etree.XMLSyntaxError:
        return None


def is_linked(ome: Element, name: str) -> bool:
    """Whether the XML of the file of this name leaves planes, or the metadata, to other files.

    One that counts its planes from 1 is read as such a set too, since its XML must be corrected.
    """
    if ome.find("{*}BinaryOnly") is not None or any(_counted_from_one(ome)):
        return True
    uuids = ome.findall("{*}Image/{*}Pixels/{*}TiffData/{*}UUID")
    own = {ome.get("UUID")}
    if own == {None}:
        own = {uuid.text for uuid in uuids if uuid.get("FileName", "").lower() == name.lower()}
    return any(uuid.text not in own for uuid in uuids)


def _counted_from_one(ome: Element) -> Iterator[tuple[list[Element], str]]:
    """The TiffData of an image, with each attribute that runs from 1 against the standard."""
    for pixels in ome.iterfind("{*}Image/{*}Pixels"):
        data = pixels.findall("{*}TiffData")
        for axis in "CZT":
            firsts = {int(each.get(f"First{axis}", 0)) for each in data}
            if 0 not in firsts and int(pixels.get(f"Size{axis}", 1)) in firsts:
                yield data, f"First{axis}"


def full_xml(path: Path, ome: Element) -> tuple[Element, Path]:
    """The XML that describes a file's set, and the file that holds it."""
    pointer = ome.find("{*}BinaryOnly")
    if pointer is None:
        return ome, path
    holder = path.with_name(base_name(pointer.get("MetadataFile") or "companion.ome"))
    if not holder.is_file():
        raise UnusableError(
            f"leaves its channels, planes and scale to the companion file {holder.name}, which is "
            "absent. Copy that file into the same folder."
        )
    if holder.suffix.lower() in (".ome", ".xml"):
        return document(holder.read_bytes()), holder
    with tifffile.TiffFile(holder) as tiff:
        return document(tiff.pages.first.description.encode()), holder


def for_tifffile(ome: Element, path: Path, holder: Path) -> tuple[str, set[str]]:
    """The XML by which tifffile finds a set from `path`, and the files that it names.

    Images are renamed to their numbers, since tifffile leaves out those that it cannot find.
    Paths are cut to their names, so that no file outside the folder is opened.
    """
    names = set()
    own = ome.get("UUID")
    for number, image in enumerate(ome.iterfind("{*}Image")):
        image.set("Name", str(number))
    for listed, first in _counted_from_one(ome):
        for data in listed:
            data.set(first, str(int(data.get(first, 1)) - 1))
    uuids = {uuid.text for uuid in ome.iterfind("{*}Image/{*}Pixels/{*}TiffData/{*}UUID")}
    if len(uuids) == 1 and holder == path:
        own = uuids.pop()
    for data in ome.iterfind("{*}Image/{*}Pixels/{*}TiffData"):
        uuid = data.find("{*}UUID")
        if uuid is None:
            uuid = etree.SubElement(data, str(data.tag).replace("TiffData", "UUID"))
        name = base_name(uuid.get("FileName", holder.name))
        if own and uuid.text == own:  # whatever it has been renamed to
            name = holder.name
        uuid.set("FileName", name)
        uuid.text = name
        names.add(name)
    ome.set("UUID", path.name)
    return etree.tostring(ome, encoding="unicode"), names


def images(ome: Element) -> list[SeriesHeader]:
    """The channel names, scale, well and plate of each image."""
    places = {}
    plates = ome.findall("{*}Plate")
    names = [plate.get("Name", "") for plate in plates]
    if len(set(names)) < len(names):
        names = [f"{name or 'Plate'} {number}" for number, name in enumerate(names, 1)]
    for name, plate in zip(names, plates, strict=True):
        for well in plate.iterfind("{*}Well"):
            row, column = (str(int(well.get(key, 0)) + 1) for key in ("Row", "Column"))
            for image in well.iterfind("{*}WellSample/{*}ImageRef"):
                places[image.get("ID")] = name, well_at(row, column)
    elements = [image for image in ome.iterfind("{*}Image") if image.find("{*}Pixels") is not None]
    found = [_image(image, *places.get(image.get("ID"), ("", ""))) for image in elements]
    shapes = [
        [int(image.findall("{*}Pixels")[0].get(f"Size{axis}", 1)) for axis in "XYCT"]
        for image in elements
    ]
    for i, j in itertools.pairwise(range(len(found))):
        if _is_next_level(found[i], shapes[i], found[j], shapes[j]):
            found[j] = dataclasses.replace(found[j], problem="is a smaller copy of another image.")
    return found


def _image(image: Element, plate: str, well: str) -> SeriesHeader:
    pixels = image.findall("{*}Pixels")[0]
    width, height, step = (
        micrometres(pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "um"))
        for axis in "XYZ"
    )
    name = image.get("Name", "")
    return SeriesHeader(
        tuple(channel.get("Name", "") for channel in pixels.iterfind("{*}Channel")),
        pixel_size_um=width,
        pixel_height_um=height,
        z_step_um=step,
        name=name,
        plate=plate,
        well=well,
        problem="is a preview." if name.lower() in _PREVIEWS else "",
    )


def _is_next_level(
    image: SeriesHeader, shape: Sequence[int], after: SeriesHeader, shape_after: Sequence[int]
) -> bool:
    """Whether the image after another is the next level of its pyramid."""
    factor = round(shape[0] / max(shape_after[0], 1))
    return (
        factor > 1
        and all(abs(shape[i] / factor - shape_after[i]) < 1 for i in (0, 1))
        and shape[2:] == shape_after[2:]
        and after.well in ("", image.well)
    )
