"""Checking 2D images, and the filters that the steps of segmentation share."""

import math
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_cellpheno.errors import CellphenoError

Image = NDArray[np.float32]
LabelImage = NDArray[np.int32]
Mask = NDArray[np.bool_]

_LARGEST_VALUE = np.float32(1e37)  # two such values can still be subtracted
MAX_PIXELS = 30_000**2
SQUARE = np.ones((3, 3), np.uint8)


def checked_image(image: ArrayLike) -> NDArray[Any]:
    """The image as a (height, width) or (height, width, RGB) array, or a clear refusal."""
    shape = np.shape(image)
    if not (len(shape) == 2 or (len(shape) == 3 and shape[2] in (3, 4))) or 0 in shape:
        raise CellphenoError(
            f"Cannot segment an image of shape {shape}: it must be 2D, grey or RGB. "
            "Pick one channel and one plane, or project the stack."
        )
    if shape[0] * shape[1] > MAX_PIXELS:
        raise CellphenoError(
            f"Cannot segment an image of {shape[0]:,} × {shape[1]:,} pixels: the limit is "
            f"{MAX_PIXELS:,} pixels. Cut it into tiles."
        )
    array = np.asarray(image)
    if array.dtype.kind not in "buif":
        raise CellphenoError(f"Cannot segment {array.dtype} values: pixels must be real numbers.")
    return array if array.ndim == 2 else array[..., :3]


def finite_grey(image: ArrayLike) -> NDArray[Any]:
    """One plane in the image's own units; missing and absurd values take the median."""
    array = checked_image(image)
    if array.ndim == 3:
        array = array @ np.full(3, 1 / 3, np.float32)
    if array.dtype.kind == "f":
        finite = np.abs(array) < _LARGEST_VALUE
        if not finite.all():
            array = np.where(finite, array, np.median(array[finite]) if finite.any() else 0)
    return array


def as_grey(image: ArrayLike) -> tuple[Image, float]:
    """The image scaled to [0, 1], and the size of one grey level on that scale."""
    array = checked_image(image)
    whole = array.dtype.kind in "ui"
    array = _without_padding(finite_grey(array))
    low = float(array.min())
    span = float(array.max()) - low or 1.0
    grey = np.subtract(array, low, dtype=np.result_type(array, np.float32), order="C")
    grey /= span
    grey = grey.astype(np.float32, copy=False)
    # Hot and dead pixels are held near the range of everything else.
    if array.dtype in (np.uint8, np.uint16):  # the same, in half the time and memory
        darkest, brightest = ((x - low) / span for x in cv2.minMaxLoc(cv2.medianBlur(array, 3))[:2])
    else:
        darkest, brightest, *_ = cv2.minMaxLoc(cv2.medianBlur(grey, 3))
    slack = (brightest - darkest) / 2
    if darkest - slack > 0 or brightest + slack < 1:
        np.clip(grey, darkest - slack, brightest + slack, out=grey)
    return grey, max(1 / span if whole else 0, 1e-6)


def border_pixels(image: NDArray[Any]) -> NDArray[Any]:
    """The pixels along the four sides of an image."""
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _without_padding(image: NDArray[Any]) -> NDArray[Any]:
    """The image with any padding filled in.

    Stitching leaves zeros around the tiles, far below the camera's offset.
    """
    values = sample(image)
    imaged = values[values > 0]
    if np.mean(border_pixels(image) == 0) < 0.1 or len(imaged) < 0.3 * len(values):
        return image
    lowest, low = quantile(imaged, 0.002), quantile(imaged, 0.25)
    if not 0 < 2 * (low - lowest) < lowest or lowest in (1, 2, 3):
        return image
    return np.where(image == 0, quantile(imaged, 0.5), image)


def blur(image: Image, sigma: float) -> Image:
    """A Gaussian blur of `sigma` pixels."""
    width = 2 * int(3 * sigma + 0.5) + 1
    return cast(Image, cv2.GaussianBlur(image, (width, width), sigma))


def resize(image: Image, shape: tuple[int, ...]) -> Image:
    """The image at another shape: averaged when shrinking, interpolated when enlarging."""
    if image.shape == shape:
        return image
    method = cv2.INTER_AREA if math.prod(shape) < image.size else cv2.INTER_LINEAR
    return cast(Image, cv2.resize(image, shape[::-1], interpolation=method))


def shrink(image: Image, factor: float) -> Image:
    """The image with its sides divided by `factor`."""
    return resize(image, tuple(max(1, round(side / factor)) for side in image.shape))


def halve(image: Image) -> Image:
    """A quick `shrink` by two that drops an odd row or column."""
    return shrink(image[: max(1, len(image) // 2 * 2), : max(1, image.shape[1] // 2 * 2)], 2)


def coarse_blur(image: Image, sigma: float) -> Image:
    """`blur`, left on as coarse a grid as the result needs."""
    factor = max(2 if sigma > 1.8 else 1, int(sigma / 1.2))
    return blur(quick_shrink(image, factor), sigma / factor)


def quick_shrink(image: Image, factor: float) -> Image:
    """`shrink` for images that are smoothed next: halving is many times quicker than the rest."""
    shape = tuple(max(1, round(side / factor)) for side in image.shape)
    while len(image) >= 2 * shape[0] and image.shape[1] >= 2 * shape[1]:
        half = (image.shape[1] // 2, len(image) // 2)
        image = cast(Image, cv2.resize(image, half, interpolation=cv2.INTER_LINEAR))
    if image.shape == shape:
        return image
    return cast(Image, cv2.resize(image, shape[::-1], interpolation=cv2.INTER_LINEAR))


def slope(image: Image) -> Image:
    """Gradient magnitude, in grey values per pixel."""
    across = cv2.Sobel(image, cv2.CV_32F, 1, 0, scale=1 / 8)
    down = cv2.Sobel(image, cv2.CV_32F, 0, 1, scale=1 / 8)
    return cast(Image, cv2.magnitude(across, down, across))


def background(image: Image, width: float) -> Image:
    """What is left of the image once everything narrower than `width` is taken away."""
    factor = max(1, int(width / 12))
    half = round(width / factor / 2)
    margin = half + 6
    # Continuing each rise past the border keeps uneven light from leaving a bright strip there.
    coarse = quick_shrink(image, factor)
    continued = np.pad(coarse, margin, mode="reflect", reflect_type="odd")
    coarse = np.maximum(continued, np.pad(coarse, margin, mode="edge"))
    opened = cv2.morphologyEx(coarse, cv2.MORPH_OPEN, np.ones((2 * half + 1,) * 2, np.uint8))
    return resize(blur(cast(Image, opened), 2)[margin:-margin, margin:-margin], image.shape)


def sample(image: NDArray[Any]) -> NDArray[Any]:
    """Some 10,000 evenly spread pixels: enough for a quantile."""
    step = max(1, int(np.sqrt(image.size / 10_000)))
    return image[::step, ::step].ravel() if image.ndim == 2 else image[:: step * step]


def weighted_quantile(values: NDArray[Any], weights: NDArray[Any], fraction: float) -> float:
    """The value at or below which this fraction of the total weight lies."""
    order = np.argsort(values)
    total = np.cumsum(weights[order], dtype=float)
    return float(values[order[np.searchsorted(total, fraction * total[-1])]])


def distance(mask: Mask) -> Image:
    """The distance from each pixel of the mask to the nearest outside it, to within 2 %."""
    return cast(Image, cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5))


def pixel_noise(image: Image) -> float:
    """The standard deviation of white noise, from a stencil that smooth shapes barely excite."""
    if min(image.shape) < 3:
        return float(image.std())
    band = max(1, len(image) // 48)
    ripples = np.diff(image[:-2:band] - 2 * image[1:-1:band] + image[2::band], 2)
    return cv2.norm(ripples, cv2.NORM_L1) / (ripples.size * 6 * 0.8)


def slope_noise(grey: Image, slopes: NDArray[np.float32], sigma: float, step: float) -> float:
    """The slope that noise alone gives `grey` once it is blurred by `sigma`.

    The flattest of these `slopes` tell it, whatever the noise's grain; but clipping and rounding
    to grey levels of `step` leave places flatter than they are.
    """
    white = max(pixel_noise(grey), 0.3 * step) / (np.sqrt(8 * np.pi) * (sigma**2 + 0.45))
    return float(max(white, quantile(sample(slopes), 0.15) / 0.57))  # 0.57: Rayleigh's 15 %


def quantile(values: NDArray[Any], fraction: float) -> float:
    """The value of the rank at this fraction, without interpolation."""
    rank = int(fraction * (len(values) - 1))
    return float(np.partition(values, rank)[rank])


def median(values: NDArray[Any]) -> float:
    """The median of a sample of the values; 0 if there are none."""
    return quantile(sample(values), 0.5) if values.size else 0.0
