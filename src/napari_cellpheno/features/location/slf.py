"""The location features that exist in 2D alone: hull, skeleton, Zernike, texture and edges."""

import cv2
import numpy as np
from skimage.morphology import skeletonize

from napari_cellpheno.features.families import haralick, zernike
from napari_cellpheno.features.location import slf_edges
from napari_cellpheno.features.location.slf_objects import Components
from napari_cellpheno.features.location.slf_sets import ZERNIKE_DEGREE
from napari_cellpheno.features.location.tiles import ProteinPattern, end_to_end, tile_runs
from napari_cellpheno.features.regions.hull import measure_hulls
from napari_cellpheno.features.regions.pairs import DIRECTIONS_2D
from napari_cellpheno.features.regions.run_length import Floats, Runs

_ZERNIKE_RADIUS = 34.5  # µm
_TEXTURE_PIXEL = 1.15  # µm
_RING = ((-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1))


def describe(components: Components, pixel: float) -> dict[str, Floats]:
    """The 2D-only features of each tile, for pixels whose side is `pixel` µm."""
    pattern = components.pattern
    runs = tile_runs(pattern.mask)
    inside, whole = (a.sum(axis=(1, 2), dtype=float) for a in (pattern.image, pattern.intensity))
    columns = {
        "NonObjectFluorescence": 1 - inside / whole,
        **slf_edges.describe(pattern),
        **_hull(pattern, runs),
        **_zernike(pattern, runs, _ZERNIKE_RADIUS / pixel),
        **_texture(pattern, runs, min(1, pixel / _TEXTURE_PIXEL)),
        **_skeleton(components),
    }
    return {f"SLF_{name}": values for name, values in columns.items()}


def _by_tile(
    pattern: ProteinPattern, runs: Runs, names: list[str], values: Floats
) -> dict[str, Floats]:
    """Values of the objects in `runs` as columns with a row for each tile; NaN for empty tiles."""
    table = np.full((len(pattern.mask), len(names)), np.nan)
    table[runs.labels - 1] = values
    return dict(zip(names, table.T, strict=True))


def _hull(pattern: ProteinPattern, runs: Runs) -> dict[str, Floats]:
    """The features of the convex hull around all of a cell's fluorescence."""
    hulls = measure_hulls(runs)
    values = np.empty((len(runs.labels), 3))
    values[:, 0] = np.diff(runs.start[runs.first]) / hulls.area
    for k, row in enumerate(values):
        corners = hulls.corners[hulls.bounds[k] : hulls.bounds[k + 1]]
        corners = (corners - corners[0]).astype(np.int32)
        # The first corner is the origin, so the last one is also the side that closes the hull.
        boundary = np.abs(np.diff(corners, axis=0, append=0)).max(axis=1).sum()
        moments = cv2.moments(corners)
        gap = np.hypot(moments["mu20"] - moments["mu02"], 2 * moments["mu11"])
        major = (moments["mu20"] + moments["mu02"] + gap) / 2
        row[1] = boundary**2 / (4 * np.pi * hulls.area[k])
        row[2] = np.sqrt(gap / major) if major else 1 if boundary else np.nan
    return _by_tile(pattern, runs, ["HullFraction", "HullShape", "HullEccentricity"], values)


def _zernike(pattern: ProteinPattern, runs: Runs, radius: float) -> dict[str, Floats]:
    """The Zernike magnitudes within `radius` pixels of the centre of fluorescence."""
    tile, coordinates, intensity = pattern.foreground
    within = ((coordinates - pattern.centre[:, tile]) ** 2).sum(axis=0) <= radius**2
    present = runs.labels - 1
    y, x = pattern.centre[:, present]
    circles = np.column_stack([y + present * pattern.mask.shape[1], x, np.full(len(x), radius)])
    sizes = zernike.magnitudes(runs, (intensity * within)[None], circles, ZERNIKE_DEGREE)[:, 0]
    orders = zernike.orders(ZERNIKE_DEGREE)
    sizes *= (np.array(orders)[:, 0] + 1) / np.pi / pattern.total(intensity)[present, None]
    # These two are constant for a cell within the circle; scaling would blow up their rounding.
    sizes[:, :2] = sizes[:, :2].round(10)
    return _by_tile(pattern, runs, [f"Zernike_{n}_{m}" for n, m in orders], sizes)


def _texture(pattern: ProteinPattern, runs: Runs, shrinking: float) -> dict[str, Floats]:
    """Haralick's features of the fluorescence, once it is resized by `shrinking`."""
    low, high = runs.boxes()
    sides = np.maximum(np.rint((high - low) * shrinking), 1).astype(int)
    grey = np.zeros((len(pattern.mask), *sides.max(axis=0, initial=1)), np.uint8)
    image = end_to_end(pattern.image)
    for label, (top, left), (bottom, right), (height, width) in zip(
        runs.labels, low, high, sides.tolist(), strict=True
    ):
        box = image[top:bottom, left:right]
        small = cv2.resize(box, (width, height), interpolation=cv2.INTER_AREA)
        grey[label - 1, :height, :width] = np.minimum(small * (256 / small.max()), 255)
    foreground = tile_runs(grey > 0)
    tile, level = np.nonzero(grey)[0], grey[grey > 0]
    present = np.zeros((len(grey), 256), bool)
    present[tile, level] = True
    rank = (np.cumsum(present, axis=1)[tile, level] - 1).astype(np.uint8)
    each = haralick.directional(foreground, rank[None], 256, DIRECTIONS_2D)
    # The published features centre SumVariance on SumEntropy, as Haralick's paper misprints it.
    each[..., 6] += (each[..., 5] - each[..., 7]) ** 2
    names = [f"Texture{name}" for name in haralick.FEATURES]
    return _by_tile(pattern, foreground, names, haralick.averaged(each)[:, 0])


def _skeleton(components: Components) -> dict[str, Floats]:
    """The features of each component's skeleton, averaged over the cell."""
    skeleton = skeletonize(end_to_end(components.pattern.mask))
    places, count = np.flatnonzero(skeleton), len(components.size)
    component = components.labels.take(places) - 1
    ring = np.array([skeleton.take(places + y * skeleton.shape[1] + x) for y, x in _RING])
    arms = (ring & ~np.roll(ring, 1, axis=0)).sum(axis=0)
    # Two diagonals may cross in a square of four pixels, none of which has three arms.
    forks = (arms >= 3) | ring[3:6].all(axis=0)
    length = np.bincount(component, minlength=count)
    runs = Runs.of(components.labels * skeleton)
    hull = length.astype(float)
    hull[runs.labels - 1] = measure_hulls(runs).area
    intensity = np.bincount(component, components.pattern.intensity.take(places), count)
    each = {
        "Length": length,
        "HullRatio": length / np.maximum(hull, length),
        "AreaRatio": length / components.size,
        "Fluorescence": intensity / components.intensity,
        "Branching": np.bincount(component, forks, count) / length,
    }
    return {f"Skeleton{name}": components.mean(values) for name, values in each.items()}
