"""Kernels on a smoothed (z, y, x) stack: finding peaks, and taking Gaussian spots out of it.

A flat image is a stack of one plane. Curvature is measured within planes only.
"""

import math

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.kernel import kernel
from napari_cellpheno.segmentation.filters2d import Image

Rows = NDArray[np.float64]
"""A row for each peak, with the columns below."""
Z, Y, X = 0, 1, 2
HEIGHT = 3  # above the background, in the smoothed image
WIDTH = 4  # the standard deviation of the Gaussian that stands for it, in the smoothed image
LEVEL = 5  # of the background
COLUMNS = 6

RAY_LENGTH = 3.5  # in widths; far enough to pass a neighbour
LEAST_FALL = 0.6  # of its height; how far the image must fall on every side of a spot
_RAYS = np.array([(math.sin(k * math.pi / 8), math.cos(k * math.pi / 8)) for k in range(16)])


@kernel
def curvature(plane: Image, y: int, x: int) -> float:
    """Minus the Laplacian. The image is mirrored at its border."""
    up, down = plane[max(y - 1, 0), x], plane[min(y + 1, plane.shape[0] - 1), x]
    left, right = plane[y, max(x - 1, 0)], plane[y, min(x + 1, plane.shape[1] - 1)]
    return float(4 * plane[y, x] - up - down - left - right)


@kernel
def unit_curvature(width: float) -> float:
    """The `curvature` at the top of a Gaussian of height 1."""
    return 4 * (1 - math.exp(-0.5 / width**2))


@kernel
def local_maxima(response: Image, least: float) -> NDArray[np.intp]:
    """The (z, y, x) of voxels above `least` that top all their neighbours, off the border."""
    depth, height, width = response.shape
    found = []
    for z in range(depth):
        for y in range(1, height - 1):
            above, row, below = response[z, y - 1], response[z, y], response[z, y + 1]
            for x in range(1, width - 1):
                value = row[x]
                beside = max(max(row[x - 1], row[x + 1]), max(above[x], below[x]))
                if value >= max(beside, least) and _tops(response, z, y, x):
                    found.append((z, y, x))
    places = np.empty((len(found), 3), np.intp)
    for i, place in enumerate(found):
        places[i] = place
    return places


@kernel
def _tops(response: Image, z: int, y: int, x: int) -> bool:
    value = response[z, y, x]
    for k in range(max(z - 1, 0), min(z + 2, len(response))):
        for j in range(y - 1, y + 2):
            for i in range(x - 1, x + 2):
                other = response[k, j, i]
                if other > value or (other == value and (k, j, i) < (z, y, x)):
                    return False
    return True


@kernel
def describe(smooth: Image, places: NDArray[np.intp], width: float) -> Rows:
    """The peaks at these places. Edges and ridges get little or no height."""
    peaks = np.zeros((len(places), COLUMNS))
    for i in range(len(places)):
        z, y, x = places[i]
        peaks[i, WIDTH] = width
        _measure(smooth, z, y, x, peaks[i])
    return peaks


@kernel
def remove_hot_pixels(stack: Image) -> None:
    """Level the peaks that one pixel makes. Light that came through a lens spreads further."""
    for z in range(len(stack)):
        plane = stack[z]
        for y in range(1, plane.shape[0] - 1):
            above, row, below = plane[y - 1], plane[y], plane[y + 1]
            for x in range(1, plane.shape[1] - 1):
                most = max(max(above[x], below[x]), max(row[x - 1], row[x + 1]))
                least = min(min(above[x], below[x]), min(row[x - 1], row[x + 1]))
                if row[x] - most > 2 * (most - least) and _stands_alone(plane, y, x):
                    row[x] -= curvature(plane, y, x) / 4


@kernel
def _stands_alone(plane: Image, y: int, x: int) -> bool:
    """Whether a pixel's neighbours share next to none of its light, and noise cannot be why."""
    most, least, total, count = -np.inf, np.inf, 0.0, 0
    for j in range(max(y - 2, 0), min(y + 3, plane.shape[0])):
        for i in range(max(x - 2, 0), min(x + 3, plane.shape[1])):
            if (j, i) != (y, x):
                most, least = max(most, plane[j, i]), min(least, plane[j, i])
                total, count = total + plane[j, i], count + 1
    unshared = curvature(plane, y, x) / 4 > 0.9 * (plane[y, x] - total / count)
    return bool(unshared and plane[y, x] - most > 0.6 * (most - least))


@kernel
def _measure(smooth: Image, z: int, y: int, x: int, peak: Rows) -> None:
    """Fill in a peak's place, to a fraction of a pixel, its height and its background."""
    plane = smooth[z]
    top = curvature(plane, y, x)
    dy, rise_y = _vertex(curvature(plane, y - 1, x), top, curvature(plane, y + 1, x))
    dx, rise_x = _vertex(curvature(plane, y, x - 1), top, curvature(plane, y, x + 1))
    dz = rise_z = 0.0
    if 0 < z < len(smooth) - 1:
        dz, rise_z = _vertex(curvature(smooth[z - 1], y, x), top, curvature(smooth[z + 1], y, x))
    height = (top + rise_z + rise_y + rise_x) / unit_curvature(peak[WIDTH])
    fall = _least_fall(plane, y, x, RAY_LENGTH * peak[WIDTH], LEAST_FALL * height)
    peak[Z], peak[Y], peak[X] = z + dz, y + dy, x + dx
    peak[HEIGHT] = max(fall / LEAST_FALL, 0)
    peak[LEVEL] = plane[y, x] - peak[HEIGHT]


@kernel
def _vertex(before: float, here: float, after: float) -> tuple[float, float]:
    """How far off the top of the parabola through three values is, and how much higher."""
    bend = 2 * here - before - after
    if bend <= 0:
        return 0.0, 0.0
    shift = min(max((after - before) / (2 * bend), -0.6), 0.6)
    return shift, shift * (after - before) / 2 - bend * shift**2 / 2


@kernel
def _least_fall(plane: Image, y: int, x: int, length: float, enough: float) -> float:
    """How far the image falls, up to `enough`, in the direction in which it falls least.

    That is next to nothing on an edge or a ridge.
    """
    least, top = enough, plane[y, x]
    rows, columns = plane.shape

    def along(ray: int, part: float) -> float:
        j, i = y + _RAYS[ray, 0] * length * part + 0.5, x + _RAYS[ray, 1] * length * part + 0.5
        return float(plane[int(j), int(i)]) if 0 <= j < rows and 0 <= i < columns else np.nan

    for ray in range(len(_RAYS)):
        if not top - along(ray, 1.0) < least:  # or the ray leaves the image
            continue
        # A slope that goes on at both ends is uneven background. An edge levels out.
        ahead, behind = along(ray, 1.5) - along(ray, 0.9), along(ray, -0.9) - along(ray, -1.5)
        slope = min(ahead, behind) / 0.6 if ahead > 0 and behind > 0 else 0.0
        fall = 0.0
        for step in range(2, 7):
            fall = max(fall, top - along(ray, step / 6) + slope * step / 6)
        least = min(least, fall)
    return least


@kernel
def add_spots(smooth: Image, peaks: Rows, depth: float, sign: float) -> None:
    """Add (`sign` 1) or subtract (-1) Gaussians, whose standard deviation along z is `depth`."""
    for peak in peaks:
        _add(smooth, peak, depth, sign)


@kernel
def _add(smooth: Image, peak: Rows, depth: float, sign: float) -> None:
    front, along = _profile(peak[Z], depth, smooth.shape[0])
    top, down = _profile(peak[Y], peak[WIDTH], smooth.shape[1])
    left, across = _profile(peak[X], peak[WIDTH], smooth.shape[2])
    for k in range(len(along)):
        for j in range(len(down)):
            row = smooth[front + k, top + j, left : left + len(across)]
            height = np.float32(sign * peak[HEIGHT] * along[k] * down[j])
            for i in range(len(across)):
                row[i] += height * across[i]


@kernel
def _profile(centre: float, width: float, length: int) -> tuple[int, Image]:
    """Where a Gaussian starts on an axis of this length, and its values from there."""
    first = max(math.ceil(centre - 4 * width), 0)
    values = np.empty(max(min(int(centre + 4 * width) + 1, length) - first, 0), np.float32)
    for i in range(len(values)):
        values[i] = math.exp(-0.5 * ((first + i - centre) / width) ** 2)
    return first, values


@kernel
def refit(residual: Image, peaks: Rows, trust: Rows, width: float, depth: float) -> None:
    """Measure each subtracted spot again, with its neighbours out of the way.

    Its width moves from the usual `width` towards its own, by its `trust` from 0 to 1.
    """
    planes, rows, columns = residual.shape
    for i, peak in enumerate(peaks):
        _add(residual, peak, depth, 1.0)
        z = min(max(round(peak[Z]), 0), planes - 1)
        y, x = min(max(round(peak[Y]), 1), rows - 2), min(max(round(peak[X]), 1), columns - 2)
        # A pair is as narrow as one spot, across; a large spot is wide all round.
        own = min(max(_widths(residual[z], y, x)[0], 0.7 * width), 2.5 * width)
        peak[WIDTH] = width + trust[i] * (own - width)
        _measure(residual, z, y, x, peak)
        _add(residual, peak, depth, -1.0)


@kernel
def widths(smooth: Image, places: NDArray[np.intp]) -> Rows:
    """The widths of the Gaussians that bend as these peaks do: across each, and along it."""
    found = np.empty((len(places), 2))
    for i in range(len(places)):
        found[i] = _widths(smooth[places[i, Z]], places[i, Y], places[i, X])
    return found


@kernel
def _widths(plane: Image, y: int, x: int) -> tuple[float, float]:
    top = max(curvature(plane, y, x), 0)
    down = 2 * top - curvature(plane, y - 1, x) - curvature(plane, y + 1, x)
    across = 2 * top - curvature(plane, y, x - 1) - curvature(plane, y, x + 1)
    twist = curvature(plane, y - 1, x - 1) + curvature(plane, y + 1, x + 1)
    twist -= curvature(plane, y - 1, x + 1) + curvature(plane, y + 1, x - 1)
    spread = math.hypot(down - across, twist / 2)
    least = 4 * top / max(down + across + spread, 1e-30)
    most = 4 * top / max(down + across - spread, 1e-30)
    # Differences between pixels make a peak look wider than it is, by this much variance.
    return math.sqrt(max(least - 0.45, 0.25)), math.sqrt(max(most - 0.45, 0.25))
