"""The segmenters that a recipe can name. Importing this module loads no image library."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.segmentation.settings import (
    SEGMENTATION_VERSION,
    CellSettings,
    NucleiSettings,
)

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from napari_cellpheno.spacing import Spacing

    Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class SegmentationOptions:
    """What a segmenter is told, besides the images.

    Attributes
    ----------
    nuclei_channel, cells_channel
        The channels that show nuclei and, if any does, whole cells.
    nuclei, cells
        The user's settings.
    spacing
        The (z, y, x) size of a voxel in µm, or None for flat images.
    more_cells_channels, membrane_channel
        Further channels that show whole cells, and one that shows their borders.
    """

    nuclei_channel: str
    cells_channel: str | None
    nuclei: NucleiSettings
    cells: CellSettings
    spacing: Spacing
    more_cells_channels: tuple[str, ...] = ()
    membrane_channel: str | None = None


@dataclass(frozen=True)
class Segmenter:
    """A method of segmentation.

    Attributes
    ----------
    name
        What the recipe stores, and what users type.
    description
        A phrase for messages and the report.
    version
        Raised whenever the same images and settings would give other masks.
    segment
        From a field's images by channel, to label images of "Nuclei" and perhaps "Cells".
        Cells that it leaves out are grown from the nuclei. Several threads call it at once.
    calibrate
        From the nuclei's channel in a few fields of a plate, to the settings with their automatic
        values filled in.
    """

    name: str
    description: str
    version: int
    segment: Callable[[Arrays, SegmentationOptions], Arrays]
    calibrate: Callable[[Sequence[Arrays], SegmentationOptions], NucleiSettings]


def grow_cells(images: Arrays, nuclei: NDArray[Any], options: SegmentationOptions) -> NDArray[Any]:
    """The cells of some nuclei, grown on the channels that the options name."""
    from napari_cellpheno.segmentation.cells.segment import segment_cells

    names = (options.cells_channel, *options.more_cells_channels)
    bodies = [images[name] for name in names if name]
    membrane = images[options.membrane_channel] if options.membrane_channel else None
    return segment_cells(
        bodies, nuclei, membrane=membrane, spacing=options.spacing, **dict(options.cells)
    )


def _segment_built_in(images: Arrays, options: SegmentationOptions) -> Arrays:
    from napari_cellpheno.segmentation.nuclei.segment import segment_nuclei

    dna = images[options.nuclei_channel]
    return {"Nuclei": segment_nuclei(dna, spacing=options.spacing, **dict(options.nuclei))}


def _calibrate_built_in(fields: Sequence[Arrays], options: SegmentationOptions) -> NucleiSettings:
    from napari_cellpheno.segmentation.calibration import calibrate

    dna = [images[options.nuclei_channel] for images in fields]
    return calibrate(dna, options.nuclei, spacing=options.spacing)


BUILT_IN = Segmenter(
    name="built-in",
    description="the built-in segmentation",
    version=SEGMENTATION_VERSION,
    segment=_segment_built_in,
    calibrate=_calibrate_built_in,
)

SEGMENTERS = {segmenter.name: segmenter for segmenter in [BUILT_IN]}


def segmenter_named(name: str) -> Segmenter:
    """The registry's segmenter of that name, or a refusal that lists the others."""
    if name not in SEGMENTERS:
        raise CellphenoError(
            f'There is no segmenter "{name}". Choose from: {", ".join(SEGMENTERS)}.'
        )
    return SEGMENTERS[name]
