"""Checking stacks, and the filters that their steps share.

Lengths are in pixels of the x axis, and `steps` is the (z, y, x) size of a voxel in those.
"""

from typing import Any, cast

import cv2
import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.segmentation import filters2d
from napari_cellpheno.segmentation.filters2d import Image, LabelImage, Mask
from napari_cellpheno.spacing import Spacing, pixel_size, voxel_size

Steps = NDArray[np.float64]

MAX_VOXELS = 2**31 - 1


def is_stack(image: ArrayLike, spacing: Spacing) -> bool:
    """Whether an image is a (z, y, x) stack.

    One with three axes is, unless the last could be colours and no z step is given.
    """
    shape = np.shape(image)
    if len(shape) == 3 and (shape[2] not in (3, 4) or np.size(np.asarray(spacing)) == 3):
        return True
    if spacing is not None:
        pixel_size(spacing)
    return False


def checked_steps(spacing: Spacing) -> Steps:
    """The (z, y, x) size of a voxel in pixels of the x axis, or a clear refusal."""
    size = voxel_size(spacing)
    return np.array([side / size[-1] for side in size])


def check_stack(shape: tuple[int, ...]) -> None:
    """Refuse a shape that is no stack's, or too large."""
    if len(shape) != 3 or not 0 < np.prod(shape, dtype=float) <= MAX_VOXELS:
        raise CellphenoError(
            f"Cannot segment a stack of shape {shape}: it must be (z, y, x), with at most "
            f"{MAX_VOXELS:,} voxels. Pick one channel and time point, or cut it into tiles."
        )


def as_grey(stack: ArrayLike) -> tuple[Image, float]:
    """The stack scaled to [0, 1] and the noise of a voxel on that scale, or a clear refusal."""
    shape = np.shape(stack)
    check_stack(shape)
    grey, step = filters2d.as_grey(np.reshape(stack, (-1, shape[2])))
    return grey.reshape(shape), max(filters2d.pixel_noise(grey), 0.3 * step)


def coarsened(
    stack: Image, steps: Steps, voxel_noise: float, width: float
) -> tuple[Image, Steps, float]:
    """The stack, its steps and its noise once voxels are enlarged to about `width` across."""
    shape = np.clip(np.rint(stack.shape * steps / width), 1, stack.shape).astype(int)
    depth, height, across = shape.tolist()
    planes = np.array([filters2d.resize(plane, (height, across)) for plane in stack])
    small = filters2d.resize(planes.reshape(len(planes), -1), (depth, height * across))
    return (
        small.reshape(shape),
        steps * stack.shape / shape,
        voxel_noise * (small.size / stack.size) ** 0.5,
    )


def blur(stack: Image, steps: Steps, sigma: float) -> Image:
    """A Gaussian blur of the same length along each axis."""
    return cast(Image, scipy.ndimage.gaussian_filter(stack, sigma / steps, truncate=3))


def slope(stack: Image, steps: Steps) -> Image:
    """The gradient magnitude."""
    squares = np.zeros_like(stack)
    for axis, step in enumerate(steps):
        squares += scipy.ndimage.correlate1d(stack, np.array([-0.5, 0, 0.5]) / step, axis) ** 2
    return np.sqrt(squares)


def sample(stack: Image) -> Image:
    """Some 10,000 evenly spread voxels."""
    return filters2d.sample(stack.reshape(-1, stack.shape[2]))


def smoothed(stack: Image, steps: Steps, sigma: float, voxel_noise: float) -> tuple[Image, Image]:
    """The blurred stack, in deviations of the noise that is left in it, and its slope.

    `voxel_noise` assumes white noise. The flattest places tell of any that is coarser.
    """
    signal = blur(stack, steps, sigma)
    slopes = slope(signal, steps)
    spike = np.zeros(np.minimum(2 * np.ceil(3 * sigma / steps).astype(int) + 3, stack.shape), "f4")
    spike[*np.array(spike.shape) // 2] = 1
    spread = blur(spike, steps, sigma)
    # In noise, 15 % of slopes are below about 0.45 of their root mean square.
    usual = 0.45 * np.linalg.norm(slope(spread, steps)) + 1e-12
    noise = max(voxel_noise, filters2d.quantile(sample(slopes), 0.15) / usual) * np.linalg.norm(
        spread
    )
    return signal / np.float32(noise), slopes / np.float32(noise)


def filled(mask: Mask) -> Mask:
    """The mask with the holes in each plane filled."""
    within_planes = np.pad(
        [scipy.ndimage.generate_binary_structure(2, 1)], [(1, 1), (0, 0), (0, 0)]
    )
    gaps, count = scipy.ndimage.label(~mask, within_planes)
    enclosed = np.ones(count + 1, bool)
    enclosed[gaps[:, [0, -1]]] = enclosed[gaps[:, :, [0, -1]]] = False
    return cast(Mask, mask | enclosed[gaps])


def widest_sections(labels: LabelImage, steps: Steps) -> NDArray[Any]:
    """The area of each object's largest cross-section, in order of their numbers."""
    inside = labels > 0
    number, plane = labels[inside].astype(np.int64), np.nonzero(inside)[0]
    sections, areas = np.unique(number * len(labels) + plane, return_counts=True)
    first = np.unique(sections // len(labels), return_index=True)[1]
    return np.asarray(np.maximum.reduceat(areas, first) * steps[1] * steps[2])


def regridded(labels: LabelImage, shape: tuple[int, ...]) -> LabelImage:
    """The labels on another grid, where each voxel takes the label under its centre."""
    sides = zip(labels.shape, shape, strict=True)
    return labels[np.ix_(*((2 * np.arange(new) + 1) * old // (2 * new) for old, new in sides))]


def enlarge(labels: LabelImage, margin: Image, shape: tuple[int, ...]) -> LabelImage:
    """Labels on a finer grid, with smooth outlines along the zero level of `margin`."""
    if labels.shape == shape:
        return labels
    margin = np.copysign(np.abs(margin) + np.float32(1e-12), (labels > 0) - np.float32(0.5))
    deep = cv2.resize(margin.reshape(len(margin), -1), (margin[0].size, shape[0]))
    for connectivity in (1, 3):  # an outline may pass through the voxels around an object
        near = scipy.ndimage.generate_binary_structure(3, connectivity)
        labels = np.where(labels > 0, labels, scipy.ndimage.grey_dilation(labels, footprint=near))
    out = regridded(labels, shape)
    for plane, level in zip(out, deep.reshape(-1, *margin.shape[1:]), strict=True):
        plane *= filters2d.resize(level, shape[1:]) > 0
    return out
