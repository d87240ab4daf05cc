"""The location features that exist in 2D alone: hull, skeleton, Zernike, texture and edges."""

import cv2
import numpy as np
from skimage.morphology import skeletonize

from napari_cellpheno.features.families import haralick, zernike
from napari_cellpheno.features.location import slf_edges
from napari_cellpheno.features.location.slf_objects import Columns, Pieces
from napari_cellpheno.features.location.slf_sets import ZERNIKE_DEGREE
from napari_cellpheno.features.location.tiles import Pattern, end_to_end, tile_runs
from napari_cellpheno.features.regions.hull import measure_hulls
from napari_cellpheno.features.regions.run_length import Floats, Runs

_ZERNIKE_RADIUS = 34.5  # µm
_TEXTURE_PIXEL = 1.15  # µm
_RING = ((-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1))


def describe(pieces: Pieces, pixel: float) -> Columns:
    pattern = pieces.pattern
    runs = tile_runs(pattern.mask)
    inside, whole = (a.sum(axis=(1, 2), dtype=float) for a in (pattern.image, pattern.light))
    columns = {
        "NonObjectFluorescence": 1 - inside / whole,
        **slf_edges.describe(pattern),
        **_hull(pattern, runs),
        **_zernike(pattern, runs, _ZERNIKE_RADIUS / pixel),
        **_texture(pattern, runs, min(1, pixel / _TEXTURE_PIXEL)),
        **_skeleton(pieces),
    }
    return {f"SLF_{name}": values for name, values in columns.items()}


def _by_tile(pattern: Pattern, runs: Runs, names: list[str], values: Floats) -> Columns:
    """NaN for the tiles that have no runs."""
    table = np.full((len(pattern.mask), len(names)), np.nan)
    table[runs.labels - 1] = values
    return dict(zip(names, table.T, strict=True))


def _hull(pattern: Pattern, runs: Runs) -> Columns:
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


def _zernike(pattern: Pattern, runs: Runs, radius: float) -> Columns:
    tile, coordinates, light = pattern.lit
    within = ((coordinates - pattern.centre[:, tile]) ** 2).sum(axis=0) <= radius**2
    present = runs.labels - 1
    y, x = pattern.centre[:, present]
    circles = np.column_stack([y + present * pattern.mask.shape[1], x, np.full(len(x), radius)])
    sizes = zernike.magnitudes(runs, (light * within)[None], circles, ZERNIKE_DEGREE)[:, 0]
    orders = zernike.orders(ZERNIKE_DEGREE)
    sizes *= (np.array(orders)[:, 0] + 1) / np.pi / pattern.total(light)[present, None]
    # These two are constant for a cell within the circle; scaling would blow up their rounding.
    sizes[:, :2] = sizes[:, :2].round(10)
    return _by_tile(pattern, runs, [f"Zernike_{n}_{m}" for n, m in orders], sizes)


def _texture(pattern: Pattern, runs: Runs, shrinking: float) -> Columns:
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
    lit = tile_runs(grey > 0)
    tile, level = np.nonzero(grey)[0], grey[grey > 0]
    present = np.zeros((len(grey), 256), bool)
    present[tile, level] = True
    rank = (np.cumsum(present, axis=1)[tile, level] - 1).astype(np.uint8)
    each = haralick.directional(lit.start[lit.first], rank[None], 256, lit.around(1)[1::2])
    # The published features centre SumVariance on SumEntropy, as Haralick's paper misprints it.
    each[..., 6] += (each[..., 5] - each[..., 7]) ** 2
    names = [f"Texture{name}" for name in haralick.FEATURES]
    return _by_tile(pattern, lit, names, haralick.averaged(each)[:, 0])


def _skeleton(pieces: Pieces) -> Columns:
    skeleton = skeletonize(end_to_end(pieces.pattern.mask))
    places, count = np.flatnonzero(skeleton), len(pieces.size)
    piece = pieces.labels.take(places) - 1
    ring = np.array([skeleton.take(places + y * skeleton.shape[1] + x) for y, x in _RING])
    arms = (ring & ~np.roll(ring, 1, axis=0)).sum(axis=0)
    # Two diagonals may cross in a square of four pixels, none of which has three arms.
    forks = (arms >= 3) | ring[3:6].all(axis=0)
    length = np.bincount(piece, minlength=count)
    runs = Runs.of(pieces.labels * skeleton)
    hull = length.astype(float)
    hull[runs.labels - 1] = measure_hulls(runs).area
    light = np.bincount(piece, pieces.pattern.light.take(places), count)
    each = {
        "Length": length,
        "HullRatio": length / np.maximum(hull, length),
        "AreaRatio": length / pieces.size,
        "Fluorescence": light / pieces.light,
        "Branching": np.bincount(piece, forks, count) / length,
    }
    return {f"Skeleton{name}": pieces.mean(values) for name, values in each.items()}
