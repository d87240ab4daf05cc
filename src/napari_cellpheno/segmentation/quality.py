"""Finding fields that are out of focus or saturated."""

import math
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_cellpheno.segmentation import filters2d
from napari_cellpheno.segmentation.filters2d import Image

OUT_OF_FOCUS = "out of focus"
SATURATED = "saturated"
CEILINGS = {2**bits - 1 for bits in (8, 10, 12, 14, 15, 16)}
_BAND_ROWS = 128


class FieldQuality(NamedTuple):
    """The focus and saturation scores of one image, from `field_quality`."""

    focus: float
    """Higher is sharper, whatever the brightness or the number of cells; NaN if blank."""
    saturated: float
    """The fraction of pixels at the camera's ceiling."""


def field_quality(image: ArrayLike) -> FieldQuality:
    """Score the focus and saturation of one channel of one field.

    Parameters
    ----------
    image
        A (y, x) or (y, x, RGB) image in the camera's units.

    Returns
    -------
    FieldQuality
        `focus`, which compares only within a channel and a plate, and the fraction of pixels that
        are `saturated`.

    Examples
    --------
    >>> import numpy as np
    >>> image = np.zeros((40, 40), np.uint8)
    >>> image[10:30, 10:30] = 255
    >>> field_quality(image).saturated
    0.25
    """
    array = filters2d.checked_image(image)
    return FieldQuality(_focus(*filters2d.as_grey(array)), saturated_fraction(array))


def flag_fields(qualities: Sequence[tuple[float, float]]) -> list[tuple[str, ...]]:
    """Flag the fields of a plate that are out of focus or saturated, compared with the rest.

    Parameters
    ----------
    qualities
        The `field_quality` of one channel in each field.

    Returns
    -------
    list of tuple of str
        For each field: "out of focus", "saturated", both or neither.

    Examples
    --------
    >>> flag_fields([(1.0, 0.0), (1.1, 0.2), (0.2, 0.0)])
    [(), ('saturated',), ('out of focus',)]
    """
    if not len(qualities):
        return []
    focus, saturated = np.array(qualities, float).T
    blurred = np.zeros(len(focus), bool)
    known = focus[np.isfinite(focus)]
    if len(known) >= 3:
        usual = np.median(known)
        spread = 1.4826 * np.median(np.abs(known - usual))
        blurred = focus < usual - np.clip(4 * spread, 0.35 * usual, 0.6 * usual)
    overexposed = saturated > np.clip(5 * np.median(saturated), 0.005, 0.05)
    return [
        tuple(compress((OUT_OF_FOCUS, SATURATED), applies))
        for applies in zip(blurred, overexposed, strict=True)
    ]


def _focus(grey: Image, step: float) -> float:
    """Log of how much steeper the edges are under a slight blur than under a heavy one."""
    fine = np.empty_like(grey)
    for rows, slope in _blurred_slope(grey, 1):
        fine[rows] = slope
    noise = filters2d.slope_noise(grey, fine, 1, step)
    count, squares = 0, np.zeros(2)
    for rows, coarse in _blurred_slope(grey, 3):
        edges = (coarse > 2 * noise).view(np.uint8)
        count += cv2.countNonZero(edges)
        squares += [cv2.norm(slope, cv2.NORM_L2SQR, edges) for slope in (fine[rows], coarse)]
    if count < 20:
        return np.nan
    return float(np.log(max((squares[0] - 2 * noise**2 * count) / squares[1], 1)))


def _blurred_slope(grey: Image, sigma: int) -> Iterator[tuple[slice, Image]]:
    """The slope of the blurred image, a band of rows at a time so as to take little memory."""
    margin = 3 * sigma + 1
    for top in range(0, len(grey), _BAND_ROWS):
        first, end = max(top - margin, 0), top + _BAND_ROWS
        slope = filters2d.slope(filters2d.blur(grey[first : end + margin], sigma))
        yield slice(top, end), slope[top - first : end - first]


def saturated_fraction(image: NDArray[Any]) -> float:
    """The fraction of pixels that are saturated.

    Pixels at the maximum count if that is a camera's ceiling, or if values pile up there.
    """
    values = image[np.isfinite(image)] if image.dtype.kind == "f" else image
    if not values.size:
        return 0.0
    low, top = float(values.min()), float(values.max())
    near_top = top - 0.02 * (top - low)
    if values.dtype.kind in "iu":  # compared with a float, every pixel would be converted
        top, near_top = int(top), math.floor(near_top)
    at_top = np.count_nonzero(values == top)
    just_below = np.count_nonzero(values > near_top) - at_top
    piled_up = at_top >= 10 and at_top > 3 * just_below > 0
    return float(at_top / values.size) if top in CEILINGS or piled_up else 0.0
