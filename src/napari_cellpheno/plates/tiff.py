"""TIFF files: single planes, ImageJ and OME stacks, and instruments' own descriptions."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.header import (
    Series,
    channel_names,
    check_size,
    height,
    micrometres,
    selection,
)
from napari_cellpheno.plates.model import Source
from napari_cellpheno.plates.projection import Image, combine, planes_of
from napari_cellpheno.plates.safe_xml import elements, text_of
from napari_cellpheno.plates.wells import well_at

# An axis that the file does not name is channels up to this length, and z beyond it.
_MOST_UNNAMED_CHANNELS = 8


def read_header(path: Path) -> list[Series]:
    with _open(path) as tiff:
        stacks = _stacks(tiff)
        described = _ome_images(tiff) if stacks[0].kind == "ome" else []
        if len(described) != len(stacks):
            described = [_description(tiff)] * len(stacks)
            # Pages of another shape are previews.
            stacks = list(itertools.takewhile(lambda s: s.shape == stacks[0].shape, stacks))
        found = []
        for number, (stack, series) in enumerate(zip(stacks, described, strict=False)):
            axes = _axes(stack, tiff, unnamed_channels=True)
            sizes = dict(zip(axes, stack.shape, strict=True))
            depths = [n for axis, n in zip(axes, stack.shape, strict=True) if axis not in "TCYXS"]
            found.append(
                dataclasses.replace(
                    series,
                    channels=channel_names(series.channels, sizes.get("C", 1)),
                    planes=math.prod(depths),
                    frames=sizes.get("T", 1),
                    colour="C" not in sizes and sizes.get("S", 1) >= 3,
                    number=number,
                )
            )
        return found


def read_pixels(path: Path, source: Source, stack: bool) -> Image:
    with _open(path) as tiff:
        first = tiff.pages.first
        whole_file = (source.index, source.series, source.frame) == (None, 0, 0)
        if whole_file and first.ndim == 2 and not (tiff.is_imagej or tiff.pages.is_multipage):
            plane = _decode(first)  # most files: no need to interpret the description
            return plane[np.newaxis] if stack else plane
        series = _stacks(tiff)[source.series]
        axes = _axes(series, tiff, unnamed_channels=source.index is not None)
        taken = selection(axes, series.shape, source)
        return combine(_planes(path, source.series, series, axes, taken), axes, taken, stack)


def _planes(
    path: Path, number: int, stack: tifffile.TiffPageSeries, axes: str, taken: list[range]
) -> Iterator[Image]:
    if stack.is_truncated:  # ImageJ stacks over 4 GB describe only their first plane
        mapped = tifffile.memmap(path, series=number, mode="r")
        yield from map(np.array, planes_of(mapped, axes, taken))
    elif axes.index("Y") < stack.axes.index("Y"):  # a page for each row of pixels
        rows = np.stack([_decode(page) for page in stack])
        yield from planes_of(rows.reshape(stack.shape), axes, taken)
    else:
        outer = _outer_axes(stack)
        for index in itertools.product(*taken[:outer]):
            page = stack[int(np.ravel_multi_index(index, stack.shape[:outer])) if outer else 0]
            pixels = _decode(page).reshape(stack.shape[outer:])
            yield from planes_of(pixels, axes[outer:], taken[outer:])


@contextlib.contextmanager
def _open(path: Path) -> Iterator[tifffile.TiffFile]:
    # An OME description can name other files, anywhere. They are not followed.
    with tifffile.TiffFile(path, _multifile=False) as tiff:
        if tiff.pages.is_multipage or tiff.is_shaped or tiff.is_imagej or tiff.is_ome:
            # tifffile passes over a last page that points at another, which a cut stack has.
            tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
            _require(not any(tiff.filehandle.read(tiff.tiff.offsetsize)))
        yield tiff


def _stacks(tiff: tifffile.TiffFile) -> list[tifffile.TiffPageSeries]:
    first = tiff.pages.first
    check_size(first.imagelength, first.imagewidth)
    if "<!ENTITY" in first.description:
        raise CellphenoError("its description declares XML entities, which are never expanded")
    stacks = tiff.series
    if (tiff.imagej_metadata or {}).get("images", 1) > 1 and stacks[0].kind != "imagej":
        _require(stacks[0].kind == "ome")
    return stacks


def _outer_axes(stack: tifffile.TiffPageSeries) -> int:
    """How many of the leading axes run over pages."""
    size = stack.keyframe.size
    return max(i for i in range(stack.axes.index("Y") + 1) if math.prod(stack.shape[i:]) >= size)


def _axes(
    stack: tifffile.TiffPageSeries, tiff: tifffile.TiffFile, *, unnamed_channels: bool
) -> str:
    """The stack's axes, with S kept for colour alone and C given to whichever holds channels."""
    page, axes = stack.keyframe, stack.axes
    if "S" in axes and "C" not in axes:
        coloured = page.photometric in (2, 6) or any(page.extrasamples)
        # tifffile marks any array of three or four planes as a colour image.
        array = tiff.is_shaped and (
            axes[-1] != "S" or (stack.shape[-1], page.bitspersample) > (4, 8)
        )
        if not coloured or (array and unnamed_channels):
            return axes.replace("S", "C")
        if array and axes == "SYX":
            return "ZYX"
    if axes == "QYX" and stack.shape[2] <= _MOST_UNNAMED_CHANNELS < min(stack.shape[:2]):
        return "YXC"  # an array with its channels last
    if unnamed_channels and "C" not in axes and "S" not in axes:
        unnamed = [i for i, axis in enumerate(axes) if axis in "QI"]
        short = [i for i in reversed(unnamed) if 1 < stack.shape[i] <= _MOST_UNNAMED_CHANNELS]
        if short:
            chosen = min(short, key=lambda i: stack.shape[i])
            return f"{axes[:chosen]}C{axes[chosen + 1 :]}"
    return axes


def _decode(page: tifffile.TiffPage | tifffile.TiffFrame | None) -> Image:
    """The page's pixels. tifffile would fill what is absent with zeros, so that is checked."""
    _require(page is not None)
    assert page is not None and page.keyframe is not None
    key = page.keyframe
    check_size(key.imagelength, key.imagewidth)
    ends = [start + n for start, n in zip(page.dataoffsets, page.databytecounts, strict=True)]
    _require(max(ends) <= page.parent.filehandle.size and any(page.databytecounts))
    _require(len(ends) >= math.prod(key.chunked) or key.is_contiguous)
    _require(key.compression != 1 or 8 * sum(page.databytecounts) >= key.size * key.bitspersample)
    return page.asarray(maxworkers=1)


def _require(complete: bool) -> None:
    if not complete:
        raise CellphenoError("it is truncated, holding fewer pixels than its header claims")


def _ome_images(tiff: tifffile.TiffFile) -> list[Series]:
    images, wells = {}, {}
    for element in elements(tiff.pages.first.description.encode(), "Image", "Well"):
        pixels = element.find("{*}Pixels")
        if pixels is not None:
            images[element.get("ID")] = Series(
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
    return [dataclasses.replace(image, well=wells.get(id, "")) for id, image in images.items()]


def _description(tiff: tifffile.TiffFile) -> Series:
    """Channel names and pixel size from ImageJ, MetaXpress or Gen5, where one wrote the file."""
    page = tiff.pages.first
    if imagej := tiff.imagej_metadata:
        labels = imagej.get("Labels", ())
        labels = [labels] if isinstance(labels, str) else labels[: imagej.get("channels")]
        size = micrometres(1 / (page.resolution[0] or math.inf), str(imagej.get("unit")))
        step = micrometres(imagej.get("spacing"), str(imagej.get("zunit", imagej.get("unit"))))
        names = tuple(label.partition("\n")[0] for label in labels)
        return Series(names, pixel_size_um=size, z_step_um=step)
    description = page.description.encode()
    with contextlib.suppress(CellphenoError):  # the pixels are of use without their description
        if description.startswith(b"<MetaData"):
            return _metaxpress(description)
        if b"<BTIImageMetaData" in description:
            return _gen5(description)
    return Series()


def _metaxpress(description: bytes) -> Series:
    found = {
        prop.get("id"): prop.get("value", "")
        for prop in elements(description, "prop", "custom-prop")
    }
    size = micrometres(
        found.get("spatial-calibration-x"), found.get("spatial-calibration-units", "um")
    )
    calibrated = found.get("spatial-calibration-state") != "off"
    return Series(
        (found.get("_IllumSetting_", ""),),
        pixel_size_um=size if calibrated else None,
        z_um=height(found.get("z-position")),
    )


def _gen5(description: bytes) -> Series:
    found = {}
    for root in elements(description, "BTIImageMetaData"):
        for name in ("ImageWidthMicrons", "PixelWidth"):
            for element in root.iterfind(f".//{{*}}{name}/.."):
                found[name] = micrometres(text_of(element, name))
    width, pixels = found.get("ImageWidthMicrons"), found.get("PixelWidth")
    return Series(pixel_size_um=width / pixels if width and pixels else None)
