"""How a field's channels appear: as layers, and in thumbnails."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.layers import Image
from numpy.typing import NDArray

from napari_cellpheno.project.outputs.contrast import Limits, limits_of
from napari_cellpheno.results.figures.composites import DisplaySettings, channel_colours
from napari_cellpheno.stains import UNSTAINED, names_stain

OWN = "cellpheno"
"""The key in a layer's metadata that marks it as the plugin's, to go with its plate."""


@dataclass(frozen=True)
class Channel:
    """The layer that shows a channel and, if that is a colour image, which of its colours."""

    layer: Image
    colour: int | None = None

    def display_settings(self) -> DisplaySettings:
        """The layer's colours, contrast and gamma, for drawing thumbnails that match it."""
        layer = self.layer
        ramp = np.linspace(0, 1, 256)
        if self.colour is None:
            colours = layer.colormap.map(ramp)[:, :3]
        else:
            colours = np.outer(ramp, np.eye(3)[self.colour])
        strength = layer.opacity * layer.visible
        return DisplaySettings(
            np.float32(strength) * colours, tuple(layer.contrast_limits), layer.gamma
        )


def channel_layers(
    images: Mapping[str, NDArray[Any]],
    dna: str,
    body: str | None,
    pixel_size_um: float | None = None,
    limits: Limits | None = None,
) -> list[tuple[NDArray[Any], dict[str, Any], str]]:
    """napari's layer data for each channel. Without `limits`, contrast suits these images."""
    limits = limits or limits_of([images])
    scale = (pixel_size_um, pixel_size_um) if pixel_size_um else ()
    layers = []
    for channel, (colour, opacity) in channel_colours(list(images), dna, body).items():
        image = images[channel]
        # Added to the stains, transmitted light would tint the whole field.
        unstained = channel not in (dna, body) and names_stain(UNSTAINED, channel)
        options = {
            "name": channel,
            "colormap": colour,
            "blending": "additive",
            "contrast_limits": limits[channel],
            "opacity": opacity,
            "visible": not unstained,
            "rgb": False,
            "metadata": {OWN: True},
        }
        layers.append((image, options | placement(scale), "image"))
    return layers


def widen_slider(layer: Image) -> None:
    """Extend a layer's contrast slider past its limits, so that it can be made dimmer."""
    low, high = layer.contrast_limits
    dtype = layer.data.dtype
    ceiling = np.iinfo(dtype).max if dtype.kind in "iu" else np.inf
    top = min(high + 3 * (high - low), ceiling)
    layer.contrast_limits_range = min(low, 0), max(high, top)


def placement(scale: tuple[float, ...]) -> dict[str, Any]:
    """A layer's options for pixels of that size in µm."""
    return {"scale": scale, "units": ("um",) * len(scale)} if scale else {}
