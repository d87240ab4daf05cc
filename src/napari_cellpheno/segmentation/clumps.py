"""Splitting clumps: cut at every neck and dark seam, then undo the cuts that are not borne out."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.kernel import kernel
from napari_cellpheno.segmentation.pixels import Image, Labels, Mask, blur

Table = NDArray[np.float64]

# Columns that describe a piece, or a seam between two. All but the last add up when merged.
AREA, BRIGHTNESS, X, Y, XX, XY, YY, DEPTH = range(8)

RELIEF = 0.3
SMOOTH = 0.05
W0, W1, W2, W3, W4, W5, W6 = -1.2, 3.0, 4.0, 10.0, 0.3, 0.5, 0.0


def split_clumps(mask: Mask, brightness: Image, diameter: float, eagerness: float) -> Labels:
    """Label the nuclei in a mask; `brightness` is about 1 in a nucleus. Numbers may be skipped."""
    depth = cast(Image, cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5))
    np.minimum(depth, 2 * diameter, out=depth)
    height = blur(
        depth + np.float32(RELIEF * diameter) * brightness * mask, max(0.7, SMOOTH * diameter)
    )
    labels, count = _hills(
        np.pad(np.where(mask, height, np.float32(-np.inf)), 1, constant_values=-np.inf)
    )
    labels = np.ascontiguousarray(labels[1:-1, 1:-1])
    pieces = _describe(labels, count, brightness, depth)
    pairs, seams = _seams(labels, brightness, depth)
    owner = _merge(pieces, pairs, seams, diameter, eagerness)
    return owner.take(labels)


@kernel
def _hills(height: Image) -> tuple[Labels, int]:
    """Number each pixel by the summit that steepest ascent leads to. The frame must be -inf."""
    width = height.shape[1]
    flat = height.ravel()
    labels = np.zeros(height.shape, np.int32)
    out = labels.ravel()
    path = np.empty(flat.size, np.int32)
    count = 0
    for start in range(flat.size):
        if flat[start] == -np.inf or out[start]:
            continue
        here, length = start, 0
        while not out[here]:
            path[length] = here
            length += 1
            best, steepest = here, 0.0
            for step in (-width, -1, 1, width, -width - 1, -width + 1, width - 1, width + 1):
                rise = flat[here + step] - flat[here]
                rise *= 1.0 if abs(step) == 1 or abs(step) == width else 0.7071
                if rise > steepest:
                    best, steepest = here + step, rise
            if best == here:
                count += 1
                out[here] = count
            here = best
        for i in range(length):
            out[path[i]] = out[here]
    return labels, count


@kernel
def _describe(labels: Labels, count: int, brightness: Image, depth: Image) -> Table:
    table = np.zeros((count + 1, 8))
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            i = labels[y, x]
            if i > 0:
                table[i, AREA] += 1
                table[i, BRIGHTNESS] += brightness[y, x]
                table[i, X] += x
                table[i, Y] += y
                table[i, XX] += x * x
                table[i, XY] += x * y
                table[i, YY] += y * y
                table[i, DEPTH] = max(table[i, DEPTH], depth[y, x])
    return table


def _seams(labels: Labels, brightness: Image, depth: Image) -> tuple[NDArray[np.int32], Table]:
    """For each pair of neighbouring pixels in different pieces: the pieces, and a seam's row."""
    flat, width = labels.ravel(), labels.shape[1]
    inside = flat > 0
    ends = []
    for step in (1, width):
        first = np.flatnonzero((flat[:-step] != flat[step:]) & inside[:-step] & inside[step:])
        first = first[first % width + step != width] if step < width else first
        ends.append(np.column_stack([first, first + step]))
    pixels = np.concatenate(ends)
    seams = np.column_stack(
        [
            np.ones(len(pixels)),
            brightness.take(pixels).mean(axis=1),
            depth.take(pixels).mean(axis=1),
        ]
    )
    return flat[pixels], seams


def _pooled(rows: Table, group: NDArray[np.intp], count: int) -> Table:
    sums = [np.bincount(group, column, count) for column in rows.T[:-1]]
    deepest = np.zeros(count)
    np.maximum.at(deepest, group, rows[:, -1])
    return np.column_stack([*sums, deepest])


def _merge(
    pieces: Table, pairs: NDArray[np.int32], seams: Table, diameter: float, eagerness: float
) -> Labels:
    """Who owns each piece once every seam that is weakest for both its sides has been undone."""
    count = len(pieces)
    owner = np.arange(count, dtype=np.int32)
    bar = -np.log(eagerness) if eagerness else np.inf
    while len(pairs):
        pairs = np.sort(pairs, axis=1)
        keys, group = np.unique(
            pairs[:, 0].astype(np.int64) * count + pairs[:, 1], return_inverse=True
        )
        seams = _pooled(seams, group, len(keys))
        a, b = np.divmod(keys, count)
        union = pieces[a] + pieces[b]
        union[:, DEPTH] = np.maximum(pieces[a, DEPTH], pieces[b, DEPTH])
        support = _support(pieces[a], pieces[b], union, seams, diameter)
        rank = np.argsort(np.argsort(support, kind="stable"))
        weakest = np.full(count, len(rank))
        np.minimum.at(weakest, a, rank)
        np.minimum.at(weakest, b, rank)
        undone = (support < bar) & (weakest[a] == rank) & (weakest[b] == rank)
        if not undone.any():
            break
        pieces[a[undone]] = union[undone]
        heir = np.arange(count, dtype=np.int32)
        heir[b[undone]] = a[undone]
        owner = heir[owner]
        pairs, seams = heir[np.column_stack([a, b])[~undone]], seams[~undone]
    return owner


def _misfit(pieces: Table) -> Table:
    """The share of the ellipse with the same moments that a piece fails to fill."""
    mean = pieces / pieces[:, [AREA]]
    xx = mean[:, XX] - mean[:, X] ** 2 + 1 / 12
    yy = mean[:, YY] - mean[:, Y] ** 2 + 1 / 12
    xy = mean[:, XY] - mean[:, X] * mean[:, Y]
    return cast(Table, 1 - pieces[:, AREA] / (4 * np.pi * np.sqrt(xx * yy - xy**2)))


def _support(a: Table, b: Table, union: Table, seams: Table, diameter: float) -> Table:
    """Log odds that a seam parts two nuclei."""
    typical = np.pi / 4 * diameter**2
    neck = 1 - seams[:, -1] / np.minimum(a[:, DEPTH], b[:, DEPTH])
    dimmer = np.minimum(a[:, BRIGHTNESS] / a[:, AREA], b[:, BRIGHTNESS] / b[:, AREA])
    darkness = 1 - seams[:, BRIGHTNESS] / seams[:, AREA] / np.maximum(dimmer, 0.01)
    rounder = _misfit(union) - (_misfit(a) * a[:, AREA] + _misfit(b) * b[:, AREA]) / union[:, AREA]
    smaller = np.log(np.minimum(a[:, AREA], b[:, AREA]) / typical)
    return (
        W0
        + W1 * neck
        + W2 * darkness
        + W3 * rounder
        + W4 * smaller
        + W5 * np.log(union[:, AREA] / typical)
    )
