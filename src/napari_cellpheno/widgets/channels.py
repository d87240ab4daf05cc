"""How a field's channels appear: as layers, and in thumbnails."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.layers import Image
from numpy.typing import NDArray

from napari_cellpheno.results.pictures import RGB, Look, channel_colours, contrast_limits

OWN = "cellpheno"
"""The key in a layer's metadata that marks it as ours, to be replaced with the next plate."""


@dataclass(frozen=True)
class Channel:
    """The layer that shows a channel and, if that is a colour image, which of its colours."""

    layer: Image
    colour: int | None = None

    def look(self) -> Look:
        layer, ramp = self.layer, np.linspace(0, 1, 256)
        if self.colour is None:
            colours = layer.colormap.map(ramp)[:, :3]
        else:
            colours = np.outer(ramp, np.eye(3)[self.colour])
        strength = layer.opacity * layer.visible
        return Look(np.float32(strength) * colours, tuple(layer.contrast_limits), layer.gamma)


def channel_layers(
    images: Mapping[str, NDArray[Any]],
    dna: str,
    body: str | None,
    pixel_size_um: float | None = None,
) -> list[tuple[NDArray[Any], dict[str, Any], str]]:
    """napari's layer data. The three channels of a colour image share one contrast."""
    is_colour = images.keys() == RGB.keys()
    shared_limits = contrast_limits(np.stack(list(images.values()))) if is_colour else None
    layers = []
    for channel, (colour, opacity) in channel_colours(list(images), dna, body).items():
        image = images[channel]
        options = {
            "name": channel,
            "colormap": colour,
            "blending": "additive",
            "contrast_limits": shared_limits or contrast_limits(image),
            "opacity": opacity,
            "rgb": False,
            "metadata": {OWN: True},
        }
        layers.append(
            (image, options | placement((pixel_size_um,) * 2 if pixel_size_um else ()), "image")
        )
    return layers


def placement(scale: tuple[float, ...]) -> dict[str, Any]:
    """A layer's options for pixels of that size in µm."""
    return {"scale": scale, "units": ("um",) * len(scale)} if scale else {}
