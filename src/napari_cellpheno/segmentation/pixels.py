"""Checking images, and the few filters that every step shares."""

from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_cellpheno.errors import CellphenoError

Image = NDArray[np.float32]
Labels = NDArray[np.int32]
Mask = NDArray[np.bool_]

MOST_PIXELS = 30_000**2


def checked_image(image: ArrayLike) -> NDArray[Any]:
    """The image as a (height, width) or (height, width, RGB) array, or a clear refusal."""
    shape = np.shape(image)
    if not (len(shape) == 2 or (len(shape) == 3 and shape[2] in (3, 4))) or 0 in shape:
        raise CellphenoError(
            f"Cannot segment an image of shape {shape}: it must be 2D, grey or RGB. "
            "Pick one channel and one plane, or project the stack."
        )
    if shape[0] * shape[1] > MOST_PIXELS:
        raise CellphenoError(
            f"Cannot segment an image of {shape[0]:,} × {shape[1]:,} pixels: the limit is "
            f"{MOST_PIXELS:,} pixels. Cut it into tiles."
        )
    array = np.asarray(image)
    if array.dtype.kind not in "buif":
        raise CellphenoError(f"Cannot segment {array.dtype} values: pixels must be real numbers.")
    return array if array.ndim == 2 else array[..., :3]


def as_grey(image: ArrayLike) -> tuple[Image, float]:
    """The image scaled to [0, 1], and the size of one grey level on that scale."""
    array = checked_image(image)
    whole = array.dtype.kind != "f"
    if array.ndim == 3:
        array = array @ np.full(3, 1 / 3, np.float32)
    if not whole and not (finite := np.isfinite(array)).all():
        array = np.where(finite, array, np.median(array[finite]) if finite.any() else 0)
    low = float(array.min())
    span = float(array.max()) - low or 1.0
    grey = np.subtract(array, low, dtype=np.result_type(array, np.float32), order="C")
    grey /= span
    return grey.astype(np.float32, copy=False), max(1 / span if whole else 0, 1e-5)


def blur(image: Image, sigma: float) -> Image:
    width = 2 * int(3 * sigma + 0.5) + 1
    return cast(Image, cv2.GaussianBlur(image, (width, width), sigma))


def resize(image: Image, shape: tuple[int, ...]) -> Image:
    """Average when shrinking, interpolate when enlarging."""
    if image.shape == shape:
        return image
    method = cv2.INTER_AREA if shape[0] < image.shape[0] else cv2.INTER_LINEAR
    return cast(Image, cv2.resize(image, shape[::-1], interpolation=method))


def shrink(image: Image, factor: float) -> Image:
    return resize(image, tuple(max(1, round(side / factor)) for side in image.shape))


def wide_blur(image: Image, sigma: float) -> Image:
    """`blur` for a large sigma, worked out on a coarser grid."""
    factor = max(1, int(sigma / 1.5))
    return resize(blur(shrink(image, factor), sigma / factor), image.shape)


def slope(image: Image) -> Image:
    """Gradient magnitude, in grey values per pixel."""
    across = cv2.Sobel(image, cv2.CV_32F, 1, 0, scale=1 / 8)
    down = cv2.Sobel(image, cv2.CV_32F, 0, 1, scale=1 / 8)
    return cast(Image, cv2.magnitude(across, down))


def background(image: Image, width: float) -> Image:
    """What is left of the image once everything narrower than `width` is taken away."""
    factor = max(1, int(width / 12))
    square = np.ones((2 * round(width / factor / 2) + 1,) * 2, np.uint8)
    opened = cast(Image, cv2.morphologyEx(shrink(image, factor), cv2.MORPH_OPEN, square))
    return resize(blur(opened, 2), image.shape)


def sample(image: NDArray[Any]) -> NDArray[Any]:
    """Some 10,000 evenly spread pixels: enough for a quantile."""
    step = max(1, int(np.sqrt(image.size / 10_000)))
    return image[::step, ::step].ravel()


def weighted_quantile(values: NDArray[Any], weights: NDArray[Any], share: float) -> float:
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))
