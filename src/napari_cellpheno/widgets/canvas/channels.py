"""How a field's channels appear: as layers, and in thumbnails."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.colors import to_hex
from napari.layers import Image
from napari.utils import Colormap
from napari.utils.colormaps import AVAILABLE_COLORMAPS
from numpy.typing import NDArray

from napari_cellpheno.project.outputs.pictures.channel_looks import ChannelLook, default_looks
from napari_cellpheno.project.outputs.pictures.contrast import limits_of
from napari_cellpheno.results.figures.composites import DisplaySettings

OWN = "cellpheno"
"""The key in a layer's metadata that marks it as the plugin's, to go with its plate."""

_RAMP_STOPS = 33


@dataclass(frozen=True)
class Channel:
    """The layer that shows a channel and, if that is a colour image, which of its colours."""

    layer: Image
    colour: int | None = None

    @property
    def name(self) -> str:
        """What the user calls it; empty for one colour of a colour image."""
        return self.layer.name if self.colour is None else ""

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
            np.float32(strength) * colours, tuple(layer.contrast_limits), layer.gamma, self.name
        )

    def look(self) -> dict[str, Any]:
        """The layer's attributes, as `Project.set_channel` takes them."""
        layer = self.layer
        ramp = map(to_hex, layer.colormap.map(np.linspace(0, 1, _RAMP_STOPS)).clip(0, 1))
        return {
            "name": layer.name,
            "colour": (layer.colormap.name, *ramp),
            "limits": tuple(layer.contrast_limits),
            **{name: getattr(layer, name) for name in ("opacity", "gamma", "visible")},
        }


def channel_layers(
    images: Mapping[str, NDArray[Any]],
    dna: str,
    body: str | None,
    pixel_size_um: float | None = None,
) -> list[tuple[NDArray[Any], dict[str, Any], str]]:
    """napari's layer data for each channel, as it looks by default."""
    scale = (pixel_size_um, pixel_size_um) if pixel_size_um else ()
    looks = default_looks(list(images), dna, body, limits_of([images]))
    return [
        (images[name], layer_options(look, images[name]) | placement(scale), "image")
        for name, look in looks.items()
    ]


def layer_options(look: ChannelLook, image: NDArray[Any]) -> dict[str, Any]:
    """The options of a channel's layer. A look without limits takes those that suit the image."""
    colormap: Any = look.colour
    if colormap not in AVAILABLE_COLORMAPS:
        colours = replace(look, opacity=1, visible=True).display_settings().colours
        colormap = Colormap(colours, name=look.colour)
    return {
        "name": look.name,
        "colormap": colormap,
        "blending": "additive",
        "contrast_limits": look.limits or limits_of([{"": image}])[""],
        "opacity": look.opacity,
        "gamma": look.gamma,
        "visible": look.visible,
        "rgb": False,
        "metadata": {OWN: True},
    }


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
