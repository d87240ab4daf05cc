"""The shipped networks that teaching can start from, with the way each one sees a field."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

from napari_cellpheno.segmentation import filters2d
from napari_cellpheno.segmentation.cells.label_free import TOUCHING_BIAS, cells_zoom, outline_cells
from napari_cellpheno.segmentation.filters2d import Image, LabelImage
from napari_cellpheno.segmentation.network import inputs
from napari_cellpheno.segmentation.network.outlines import Outlines
from napari_cellpheno.segmentation.network.unet import UNet
from napari_cellpheno.segmentation.nuclei.outline import nuclei_zoom, outline_nuclei
from napari_cellpheno.segmentation.nuclei.segment import stained_plane
from napari_cellpheno.segmentation.settings import NucleiSettings


class Start(NamedTuple):
    """A shipped network, and the steps around it."""

    objects: Literal["nuclei", "cells"]
    zoom: Callable[[float], float]
    signal: Callable[[Image], Image]
    level: Callable[[Image], float]
    planes: Callable[[Image, float], Image]
    outline: Callable[[UNet, Image, float, float, NucleiSettings], Outlines]
    touching_shifts: tuple[float, ...] = (0,)
    """What teaching may add to the log odds that two objects touch. The first wins a tie."""
    dark: bool = False

    def grey(self, image: NDArray[Any]) -> tuple[Image, float]:
        """`as_grey`, of the colours that this network looks at."""
        is_stain = self.objects == "nuclei"
        return filters2d.as_grey(stained_plane(image, self.dark) if is_stain else image)

    def seen(self, image: NDArray[Any], diameter: float) -> Image:
        """The signal at the network's scale, in units of its usual level."""
        small = filters2d.shrink(self.grey(image)[0], 1 / self.zoom(diameter))
        signal = self.signal(1 - small if self.dark else small)
        return signal / self.level(signal)

    def segment(
        self, network: UNet, image: NDArray[Any], diameter: float, settings: NucleiSettings
    ) -> LabelImage:
        """The objects that a network of this kind finds."""
        settings = settings.changed(polarity="dark" if self.dark else "bright")
        found = self.outline(network, *self.grey(image), diameter, settings)
        return found.at_full_size(image.shape[:2])


_NUCLEI = Start(
    "nuclei",
    nuclei_zoom,
    inputs.above_background,
    inputs.usual_brightness,
    inputs.input_planes,
    outline_nuclei,
)
STARTS = {
    "bright nuclei": _NUCLEI,
    "dark nuclei": _NUCLEI._replace(dark=True),
    "cells": Start(
        "cells",
        cells_zoom,
        inputs.about_ground,
        inputs.usual_contrast,
        inputs.contrast_planes,
        outline_cells,
        (-TOUCHING_BIAS, -TOUCHING_BIAS / 2, 0),
    ),
}
"""Stored segmenters name their start, so a name's steps must not change."""
