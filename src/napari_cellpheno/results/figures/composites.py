"""Cells as colour pictures: blended channels, thumbnails and overlays."""

import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor

Picture = NDArray[np.uint8]

RGB = {"Red": "red", "Green": "green", "Blue": "blue"}

_SAMPLED_PIXELS = 250_000
_OUTLINE = (1, 1, 0.4)
_OUTLINE_OPACITY = 0.55
_FILL_OPACITY = 0.2
_GAP = 2


@dataclass(frozen=True)
class DisplaySettings:
    """A channel's colour map, contrast limits and gamma: plain values, safe off the UI thread."""

    colours: NDArray[np.float32]
    limits: tuple[float, float]
    gamma: float
    name: str = ""
    """What the user calls the channel, if that is known."""

    @classmethod
    def plain(cls, colour: str, opacity: float, limits: tuple[float, float]) -> Self:
        """A colour map from black to one of `channel_colours`, with no gamma."""
        full = np.array(ImageColor.getrgb(colour)) > 0
        return cls(np.outer(np.linspace(0, opacity, 256), full).astype(np.float32), limits, 1)

    def in_grey(self) -> Self:
        """The same contrast and gamma, from black to white."""
        return replace(self, colours=self.plain("white", 1, self.limits).colours)

    def render(self, image: NDArray[Any]) -> NDArray[np.float32]:
        """An image as RGB values from 0 to 1."""
        low, high = self.limits
        level = np.nan_to_num((image.astype(np.float32) - low) / (high - low)).clip(0, 1)
        rendered: NDArray[np.float32] = self.colours[(level**self.gamma * 255).astype(np.uint8)]
        return rendered


def channel_colours(
    channels: Sequence[str], dna: str, body: str | None
) -> dict[str, tuple[str, float]]:
    """Each channel's colour and opacity. The cell body is grey: hue is free to mean phenotype."""
    if set(channels) == RGB.keys():
        return {channel: (RGB[channel], 1) for channel in channels}
    others = cycle(("green", "red", "yellow", "magenta", "cyan"))
    if body is None or body == dna:
        named = {dna: ("gray", 1.0)}
    else:
        named = {dna: ("blue", 1.0), body or dna: ("gray", 0.7)}
    return {channel: named.get(channel) or (next(others), 0.45) for channel in channels}


def contrast_limits(image: NDArray[Any]) -> tuple[float, float]:
    """An image's 0.5th and 99.9th percentiles, which are never equal."""
    sample = image.ravel()[:: 1 + image.size // _SAMPLED_PIXELS]
    finite = sample[np.isfinite(sample)].astype(float)
    low, high = np.percentile(finite, (0.5, 99.9)) if finite.size else (0, 0)
    return float(low), float(high if high > low else low + 1)


def edges(mask: NDArray[Any], width: int = 1) -> NDArray[np.bool_]:
    """The pixels of each object that lie within `width` of anything else."""
    edge = np.zeros(mask.shape, bool)
    for shift in range(1, width + 1):
        down = mask[shift:] != mask[:-shift]
        across = mask[:, shift:] != mask[:, :-shift]
        edge[shift:] |= down
        edge[:-shift] |= down
        edge[:, shift:] |= across
        edge[:, :-shift] |= across
    edge &= mask != 0
    return edge


def _blended(
    images: Mapping[str, NDArray[Any]],
    display: Mapping[str, DisplaySettings],
    shape: tuple[int, ...],
) -> NDArray[np.float32]:
    """The channels added up, as RGB values from 0 to 1."""
    blended = np.zeros((*shape, 3), np.float32)
    for channel in sorted(display.keys() & images.keys()):
        blended += display[channel].render(images[channel])
    return blended.clip(0, 1)


def blend(images: Mapping[str, NDArray[Any]], display: Mapping[str, DisplaySettings]) -> Picture:
    """A field's channels as one picture."""
    return (255 * _blended(images, display, next(iter(images.values())).shape)).astype(np.uint8)


def shrunk(image: NDArray[Any], side: int) -> NDArray[np.float32]:
    """An image averaged down until its longer side is no more than `side`."""
    scale = min(side / max(image.shape), 1)
    size = [max(round(scale * length), 1) for length in image.shape[::-1]]
    return np.asarray(cv2.resize(image.astype(np.float32), size, interpolation=cv2.INTER_AREA))


def outlined(
    images: Mapping[str, NDArray[Any]],
    display: Mapping[str, DisplaySettings],
    masks: Sequence[tuple[NDArray[Any], str]],
) -> Picture:
    """A field with the objects of each mask outlined in its colour."""
    picture = blend(images, display)
    for mask, colour in masks:
        picture[edges(mask, 1 + max(mask.shape) // 1500)] = ImageColor.getrgb(colour)
    return picture


def channel_strip(
    images: Mapping[str, NDArray[Any]],
    inside: NDArray[np.bool_],
    display: Mapping[str, DisplaySettings],
    side: int,
    channels: Sequence[str],
) -> Picture:
    """A `thumbnail`, and to its right one in grey for each of `channels`."""
    alone = ({name: display[name].in_grey()} for name in channels)
    return np.hstack([thumbnail(images, inside, each, side) for each in (display, *alone)])


def thumbnail(
    images: Mapping[str, NDArray[Any]],
    inside: NDArray[np.bool_],
    display: Mapping[str, DisplaySettings],
    side: int,
) -> Picture:
    """A square cut-out at another size, with the cell `inside` outlined."""
    interpolation = cv2.INTER_AREA if len(inside) > side else cv2.INTER_LINEAR
    rgb = cv2.resize(
        _blended(images, display, inside.shape), (side, side), interpolation=interpolation
    )
    resized = cv2.resize(inside.astype(np.float32), (side, side), interpolation=interpolation)
    outline = edges(resized > 0.5, min(1 + side // 150, 3))
    rgb[outline] += _OUTLINE_OPACITY * (_OUTLINE - rgb[outline])
    return (255 * rgb).astype(np.uint8)


def overlay(
    images: Mapping[str, NDArray[Any]],
    display: Mapping[str, DisplaySettings],
    cells: NDArray[Any],
    codes: NDArray[Any],
    colours: Sequence[str],
) -> Picture:
    """A field with each cell tinted and outlined. Code 1 takes the first colour, and 0 none."""
    rgb = 255 * _blended(images, display, cells.shape)
    tint = np.array([(0, 0, 0), *map(ImageColor.getrgb, colours)], np.float32)[codes]
    outline_width = 1 + max(cells.shape) // 1500
    opacity = np.where(edges(cells, outline_width), 1, _FILL_OPACITY) * (codes > 0)
    return np.asarray(rgb + opacity[..., None] * (tint - rgb), np.uint8)


def montage(tiles: Sequence[Picture], columns: int) -> Picture:
    """Square tiles of one size, in rows on a white background."""
    step = len(tiles[0]) + _GAP
    columns = min(columns, len(tiles))
    rows = math.ceil(len(tiles) / columns)
    sheet = np.full((rows * step, columns * step, 3), 255, np.uint8)
    for index, tile in enumerate(tiles):
        top, left = (step * n for n in divmod(index, columns))
        sheet[top : top + len(tile), left : left + len(tile)] = tile
    return sheet[:-_GAP, :-_GAP]


def as_png(picture: Picture) -> bytes:
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "png", compress_level=3)
    return file.getvalue()
