"""How a field's channels appear: as layers, and in thumbnails."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
from napari.layers import Image
from numpy.typing import NDArray

OWN = "cellpheno"
"""The key in a layer's metadata that marks it as ours, to be replaced with the next plate."""

_RGB = {"Red": "red", "Green": "green", "Blue": "blue"}
_SAMPLED_PIXELS = 250_000


@dataclass(frozen=True)
class Look:
    """How a channel is displayed at one moment: plain values, for use off the UI thread."""

    colours: NDArray[np.float32]
    limits: tuple[float, float]
    gamma: float

    def render(self, image: NDArray[Any]) -> NDArray[np.float32]:
        low, high = self.limits
        level = np.nan_to_num((image.astype(np.float32) - low) / (high - low)).clip(0, 1)
        rendered: NDArray[np.float32] = self.colours[(level**self.gamma * 255).astype(np.uint8)]
        return rendered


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
    images: Mapping[str, NDArray[Any]], dna: str, body: str | None, pixel_size_um: float | None
) -> list[tuple[NDArray[Any], dict[str, Any], str]]:
    """napari's layer data. The cell body is grey, which leaves hue free to mean phenotype."""
    others = cycle(("green", "red", "yellow", "magenta", "cyan"))
    named = _RGB if images.keys() == _RGB.keys() else {dna: "blue", body or dna: "gray"}
    shared_limits = contrast_limits(np.stack(list(images.values()))) if named is _RGB else None
    layers = []
    for channel, image in images.items():
        options = {
            "name": channel,
            "colormap": named.get(channel) or next(others),
            "blending": "additive",
            "contrast_limits": shared_limits or contrast_limits(image),
            "opacity": 1 if named is _RGB or channel == dna else 0.7 if channel == body else 0.45,
            "rgb": False,
            "metadata": {OWN: True},
        }
        layers.append((image, options | placement(pixel_size_um), "image"))
    return layers


def placement(pixel_size_um: float | None) -> dict[str, Any]:
    return {"scale": (pixel_size_um,) * 2, "units": ("um",) * 2} if pixel_size_um else {}


def contrast_limits(image: NDArray[Any]) -> tuple[float, float]:
    sample = image.ravel()[:: 1 + image.size // _SAMPLED_PIXELS]
    finite = sample[np.isfinite(sample)].astype(float)
    low, high = np.percentile(finite, (0.5, 99.9)) if finite.size else (0, 0)
    return float(low), float(high if high > low else low + 1)
