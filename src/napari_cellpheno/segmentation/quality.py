"""Finding fields that are out of focus or saturated."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_cellpheno.segmentation import filters2d as pixels
from napari_cellpheno.segmentation.filters2d import Image

OUT_OF_FOCUS, SATURATED = "out of focus", "saturated"
CEILINGS = {2**bits - 1 for bits in (8, 10, 12, 14, 15, 16)}


class FieldQuality(NamedTuple):
    focus: float
    """Higher is sharper, whatever the brightness or the number of cells; NaN if blank."""
    saturated: float
    """The share of pixels at the camera's ceiling."""


def field_quality(image: ArrayLike) -> FieldQuality:
    """Score one channel of one field. Focus compares only within a channel and a plate."""
    array = pixels.checked_image(image)
    return FieldQuality(_focus(*pixels.as_grey(array)), saturated_fraction(array))


def flag_fields(qualities: Sequence[tuple[float, float]]) -> list[tuple[str, ...]]:
    """For one channel of a plate's fields: "out of focus", "saturated", both or neither."""
    if not len(qualities):
        return []
    focus, saturated = np.array(qualities, float).T
    blurred = np.zeros(len(focus), bool)
    if len(known := focus[np.isfinite(focus)]) >= 3:
        usual = np.median(known)
        spread = 1.4826 * np.median(np.abs(known - usual))
        blurred = focus < usual - np.clip(4 * spread, 0.35 * usual, 0.6 * usual)
    burnt = saturated > np.clip(5 * np.median(saturated), 0.005, 0.05)
    return [
        (OUT_OF_FOCUS,) * int(a) + (SATURATED,) * int(b)
        for a, b in zip(blurred, burnt, strict=True)
    ]


def _focus(grey: Image, step: float) -> float:
    """Log of how much steeper the edges are under a slight blur than under a heavy one."""
    slopes = [pixels.slope(pixels.blur(grey, sigma)) for sigma in (1, 3)]
    noise = pixels.slope_noise(grey, slopes[0], 1, step)
    edges = slopes[1] > 2 * noise
    if edges.sum() < 20:
        return np.nan
    fine, coarse = (np.mean(slope[edges] ** 2, dtype=float) for slope in slopes)
    return float(np.log(max((fine - 2 * noise**2) / coarse, 1)))


def saturated_fraction(image: NDArray[Any]) -> float:
    """Pixels at the maximum count if that is a camera's ceiling, or if values pile up there."""
    values = image[np.isfinite(image)] if image.dtype.kind == "f" else image
    if not values.size:
        return 0.0
    low, top = float(values.min()), float(values.max())
    at_top = np.count_nonzero(values == top)
    just_below = np.count_nonzero(values > top - 0.02 * (top - low)) - at_top
    piled_up = at_top >= 10 and at_top > 3 * just_below > 0
    return float(at_top / values.size) if top in CEILINGS or piled_up else 0.0
