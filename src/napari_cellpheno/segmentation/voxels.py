"""Checking stacks, and the filters that their steps share.

Lengths are in pixels of the x axis, and `steps` is the (z, y, x) size of a voxel in those.
"""

from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.segmentation import pixels
from napari_cellpheno.segmentation.pixels import Image, Labels, Mask
from napari_cellpheno.spacing import Spacing, voxel_size

Steps = NDArray[np.float64]

MOST_VOXELS = 2**31 - 1


def checked_steps(spacing: Spacing) -> Steps:
    size = voxel_size(spacing)
    return np.array(size) / size[-1]


def as_grey(stack: ArrayLike) -> tuple[Image, float]:
    """As `pixels.as_grey`, or a clear refusal."""
    shape = np.shape(stack)
    if len(shape) != 3 or not 0 < np.prod(shape, dtype=float) <= MOST_VOXELS:
        raise CellphenoError(
            f"Cannot segment a stack of shape {shape}: it must be (z, y, x), with at most "
            f"{MOST_VOXELS:,} voxels. Pick one channel and time point, or cut it into tiles."
        )
    grey, step = pixels.as_grey(np.reshape(stack, (-1, shape[2])))
    return grey.reshape(shape), step


def coarsened(stack: Image, steps: Steps, width: float) -> tuple[Image, Steps]:
    """Averaged into voxels about `width` across, along the axes on which they are smaller."""
    shape = np.clip(np.rint(stack.shape * steps / width), 1, stack.shape).astype(int)
    depth, height, across = shape.tolist()
    planes = np.array([pixels.resize(plane, (height, across)) for plane in stack])
    small = pixels.resize(planes.reshape(len(planes), -1), (depth, height * across))
    return small.reshape(shape), steps * stack.shape / shape


def blur(stack: Image, steps: Steps, sigma: float) -> Image:
    return cast(Image, ndimage.gaussian_filter(stack, sigma / steps, truncate=3))


def slope(stack: Image, steps: Steps) -> Image:
    squares = np.zeros_like(stack)
    for axis, step in enumerate(steps):
        squares += ndimage.correlate1d(stack, np.array([-0.5, 0, 0.5]) / step, axis) ** 2
    return np.sqrt(squares)


def background(stack: Image, width: float) -> Image:
    """Plane by plane, as light fades with depth. `width` is in the stack's own pixels."""
    return np.array([pixels.background(plane, width) for plane in stack])


def noise(stack: Image, steps: Steps, sigma: float, step: float) -> float:
    """The deviation that white noise, or rounding to levels of `step`, keeps after `blur`."""
    spike = np.zeros(2 * np.ceil(3 * sigma / steps).astype(int) + 1, np.float32)
    spike.flat[spike.size // 2] = 1
    white = max(pixels.pixel_noise(stack.reshape(-1, stack.shape[2])), 0.3 * step)
    return white * float(np.linalg.norm(blur(spike, steps, sigma)))


def filled(mask: Mask) -> Mask:
    """With all that any plane encloses."""
    within_planes = np.pad([ndimage.generate_binary_structure(2, 1)], [(1, 1), (0, 0), (0, 0)])
    gaps, count = ndimage.label(~mask, within_planes)
    enclosed = np.ones(count + 1, bool)
    enclosed[gaps[:, [0, -1]]] = enclosed[gaps[:, :, [0, -1]]] = False
    return cast(Mask, mask | enclosed[gaps])


def widths(labels: Labels, steps: Steps) -> NDArray[Any]:
    """The area of each object's largest cross-section, in order of their numbers."""
    inside = labels > 0
    number, plane = labels[inside].astype(np.int64), np.nonzero(inside)[0]
    sections, areas = np.unique(number * len(labels) + plane, return_counts=True)
    first = np.unique(sections // len(labels), return_index=True)[1]
    return np.asarray(np.maximum.reduceat(areas, first) * steps[1] * steps[2])


def regridded(labels: Labels, shape: tuple[int, ...]) -> Labels:
    """Each voxel of the new grid takes the label under its centre."""
    sides = zip(labels.shape, shape, strict=True)
    return labels[np.ix_(*((2 * np.arange(new) + 1) * old // (2 * new) for old, new in sides))]


def enlarge(labels: Labels, margin: Image, shape: tuple[int, ...]) -> Labels:
    """Labels on a finer grid, with smooth outlines along the zero level of `margin`."""
    if labels.shape == shape:
        return labels
    margin = np.copysign(np.abs(margin) + np.float32(1e-12), (labels > 0) - np.float32(0.5))
    deep = cv2.resize(margin.reshape(len(margin), -1), (margin[0].size, shape[0]))
    out = regridded(np.where(labels > 0, labels, ndimage.grey_dilation(labels, 3)), shape)
    for plane, level in zip(out, deep.reshape(-1, *margin.shape[1:]), strict=True):
        plane *= pixels.resize(level, shape[1:]) > 0
    return out
