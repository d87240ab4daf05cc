"""The segmenters that a recipe can name. Importing this module loads no image library."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.segmentation.cellpose import models as cellpose
from napari_cellpheno.segmentation.settings import (
    SEGMENTATION_VERSION,
    CellSettings,
    NucleiSettings,
)

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from napari_cellpheno.segmentation.teaching.taught import TaughtSegmenter
    from napari_cellpheno.spacing import Spacing

    Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class SegmentationOptions:
    """What a segmenter is told, besides the images.

    Attributes
    ----------
    nuclei_channel, cells_channel
        The channels that show nuclei and whole cells. At least one of them is given.
    nuclei, cells
        The user's settings.
    spacing
        The (z, y, x) size of a voxel in µm, or None for flat images.
    more_cells_channels, membrane_channel
        Further channels that show whole cells, and one that shows their borders.
    """

    nuclei_channel: str | None
    cells_channel: str | None
    nuclei: NucleiSettings
    cells: CellSettings
    spacing: Spacing
    more_cells_channels: tuple[str, ...] = ()
    membrane_channel: str | None = None

    @property
    def outlined_channel(self) -> str:
        """The channel in which objects are found: that of nuclei or, with none, of cells."""
        return self.nuclei_channel or self.cells_channel or ""

    @property
    def outlined_objects(self) -> str:
        """What is found in `outlined_channel`: "Nuclei" or "Cells"."""
        return "Nuclei" if self.nuclei_channel else "Cells"

    @property
    def outlining(self) -> NucleiSettings:
        """The settings for those objects. For cells, both sensitivities count."""
        if self.nuclei_channel:
            return self.nuclei
        sensitivity = self.nuclei.sensitivity * self.cells.body_sensitivity
        return self.nuclei.changed(sensitivity=min(max(sensitivity, 0.1), 10))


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
        Raised whenever the same images and settings would give other masks. None if it is not
        installed, so that its stored masks stay current.
    segment
        From a field's images by channel, to label images of "Nuclei" and perhaps "Cells", or with
        no channel of nuclei to "Cells" alone.
        Cells that it leaves out are grown from the nuclei. Several threads call it at once.
    calibrate
        From the nuclei's channel in a few fields of a plate, to the settings with their automatic
        values filled in.
    aliases
        Other names under which it gives the same masks.
    workers
        How many fields it should work on at once, if not one for each core.
    """

    name: str
    description: str
    version: int | None
    segment: Callable[[Arrays, SegmentationOptions], Arrays]
    calibrate: Callable[[Iterable[Arrays], SegmentationOptions], NucleiSettings]
    aliases: tuple[str, ...] = ()
    workers: int | None = None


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
    from napari_cellpheno.segmentation.cells.label_free import find_cells
    from napari_cellpheno.segmentation.nuclei.segment import segment_nuclei, within_limits

    image = images[options.outlined_channel]
    if not options.nuclei_channel:
        cells, _ = find_cells(image, options.outlining, options.spacing)
        return {"Cells": within_limits(cells, options.nuclei, options.spacing)}
    return {"Nuclei": segment_nuclei(image, spacing=options.spacing, **dict(options.nuclei))}


def _calibrate_built_in(fields: Iterable[Arrays], options: SegmentationOptions) -> NucleiSettings:
    from napari_cellpheno.segmentation.calibration import calibrate, calibrate_cells

    samples = (images[options.outlined_channel] for images in fields)
    if not options.nuclei_channel:
        return calibrate_cells(samples, options.nuclei)
    return calibrate(samples, options.nuclei, spacing=options.spacing)


BUILT_IN = Segmenter(
    name="built-in",
    description="the built-in segmentation",
    version=SEGMENTATION_VERSION,
    segment=_segment_built_in,
    calibrate=_calibrate_built_in,
)

TAUGHT = "the taught segmenter"

SEGMENTERS = {segmenter.name: segmenter for segmenter in [BUILT_IN]}


def with_taught(taught: TaughtSegmenter) -> Segmenter:
    """The method that outlines with a taught network in place of a built-in one."""

    def segment(images: Arrays, options: SegmentationOptions) -> Arrays:
        found = taught(images[options.outlined_channel], **dict(options.outlining))
        return {options.outlined_objects: found}

    def calibrate(fields: Iterable[Arrays], options: SegmentationOptions) -> NucleiSettings:
        # Polarity still decides how cells are grown, and how a nucleus is added by hand.
        settings = (
            _calibrate_built_in(fields, options) if options.nuclei_channel else options.nuclei
        )
        return settings.changed(diameter=options.nuclei.diameter or round(taught.diameter, 1))

    return replace(
        BUILT_IN, name="taught", description=TAUGHT, segment=segment, calibrate=calibrate
    )


def _segment_with_cellpose(
    model: cellpose.ModelChoice, images: Arrays, options: SegmentationOptions
) -> Arrays:
    from napari_cellpheno.segmentation.cellpose.outlining import outline, with_missed_cells
    from napari_cellpheno.segmentation.nuclei.segment import within_limits

    dna, spacing, settings = images[options.outlined_channel], options.spacing, options.outlining
    nuclei = outline(model, [dna], spacing, settings.diameter, settings.sensitivity)
    nuclei = within_limits(nuclei, settings, spacing)
    if not options.nuclei_channel:
        return {"Cells": nuclei}
    names = (options.cells_channel, *options.more_cells_channels, options.membrane_channel)
    if not (stains := [images[name] for name in names if name]):
        return {"Nuclei": nuclei}
    cells = outline(
        model, [*stains, dna], spacing, settings.diameter, options.cells.body_sensitivity
    )
    cells = with_missed_cells(cells, nuclei, grow_cells(images, nuclei, options))
    return {"Nuclei": nuclei, "Cells": cells}


def _cellpose(model: cellpose.ModelChoice) -> Segmenter:
    def calibrate(fields: Iterable[Arrays], options: SegmentationOptions) -> NucleiSettings:
        from napari_cellpheno.segmentation.cellpose.outlining import loaded

        loaded(model)  # so that a run is refused once, and does not fail in every field
        return options.nuclei

    version = None
    if installed := cellpose.installed_version():
        # Its default model changes with its minor version, and our own cells are grown beside it.
        version = 10_000 * installed[0] + 100 * installed[1] + SEGMENTATION_VERSION
    return Segmenter(
        name=model.name,
        description=model.description,
        version=version,
        segment=partial(_segment_with_cellpose, model),
        calibrate=calibrate,
        aliases=(model.digest,) if model.digest else (),
        workers=1,  # each would hold a model of over a gigabyte
    )


def segmenter_names() -> list[str]:
    """The names of the segmenters that can be chosen here."""
    return [*SEGMENTERS, *([cellpose.NAME] if cellpose.installed_version() else [])]


def segmenter_named(name: str) -> Segmenter:
    """The segmenter that a recipe names, or a refusal that lists the others."""
    if name in SEGMENTERS:
        return SEGMENTERS[name]
    if model := cellpose.ModelChoice.named(name):
        return _cellpose(model)
    raise CellphenoError(
        f'There is no segmenter "{name}". Choose from: {", ".join(segmenter_names())}.'
    )


def chosen_segmenter(name: str) -> Segmenter:
    """`segmenter_named` for a user's new choice, which must be installed."""
    if cellpose.ModelChoice.named(name):
        cellpose.require_cellpose()
    return segmenter_named(name)
