"""Splitting clumps: cut at every neck and dark seam, then undo the cuts that are not borne out."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.kernel import kernel
from napari_cellpheno.segmentation import pixels
from napari_cellpheno.segmentation.foreground import Foreground
from napari_cellpheno.segmentation.pieces import (
    AREA,
    DEPTH,
    EDGE,
    RIM,
    SIGNAL,
    Table,
    describe,
    joined,
    misfit,
    relative_size,
)
from napari_cellpheno.segmentation.pixels import Image, Labels

RELIEF = 0.2  # diameters of depth that a nucleus's full brightness is worth
SEAM_LENGTH, SEAM_SIGNAL, SEAM_SLOPE, SEAM_DEPTH = range(4)


def split_clumps(
    found: Foreground, diameter: float, splitting: float
) -> tuple[Labels, Labels, Table]:
    """The foreground's pieces, the nucleus (from 1) that each is in, and the nuclei's rows."""
    depth = pixels.distance(found.mask)
    np.minimum(depth, 3 * diameter, out=depth)  # it is infinite where there is no background
    labels, count = _hills(_landscape(found, depth, diameter))
    pieces = describe(labels, count, found.signal, found.level, found.slope, depth)
    bar = -3 * np.log(splitting) if splitting else np.inf
    owner = _merge(pieces, *_seams(labels, found, depth), diameter, bar)
    survivors, nucleus = np.unique(owner, return_inverse=True)
    return labels, nucleus.astype(np.int32), pieces[survivors[1:]]


def _landscape(found: Foreground, depth: Image, diameter: float) -> Image:
    """Depth plus brightness, inside a frame; 0 on the background."""
    height = found.signal / found.level
    np.clip(height, 0, 3, out=height)
    height *= RELIEF * diameter / 2
    height += depth
    height *= found.mask
    height = pixels.blur(height, max(0.7, 0.05 * diameter))
    height *= found.mask
    return cast(Image, cv2.copyMakeBorder(height, 1, 1, 1, 1, cv2.BORDER_CONSTANT))


@kernel
def _hills(framed: Image) -> tuple[Labels, int]:
    """Number each pixel above 0 by the summit that steepest ascent leads to."""
    labels = np.zeros((framed.shape[0] - 2, framed.shape[1] - 2), np.int32)
    path = np.empty((labels.size, 2), np.int32)
    count = 0
    for row in range(labels.shape[0]):
        for column in range(labels.shape[1]):
            if framed[row + 1, column + 1] <= 0:
                continue
            y, x, length = row, column, 0
            while labels[y, x] == 0:
                path[length, 0], path[length, 1] = y, x
                length += 1
                down, across, steepest = 0, 0, 0.0
                for v in range(3):
                    for u in range(3):
                        rise = framed[y + v, x + u] - framed[y + 1, x + 1]
                        rise *= 1.0 if v == 1 or u == 1 else 0.7071
                        if rise > steepest:
                            down, across, steepest = v - 1, u - 1, rise
                if steepest == 0:
                    count += 1
                    labels[y, x] = count
                y, x = y + down, x + across
            for i in range(length):
                labels[path[i, 0], path[i, 1]] = labels[y, x]
    return labels, count


def _seams(labels: Labels, found: Foreground, depth: Image) -> tuple[Labels, Table]:
    """For each two neighbouring pixels in different pieces: those pieces, and a seam's row."""
    flat, inside, width = labels.ravel(), found.mask.ravel(), labels.shape[1]
    left, upper = (
        np.flatnonzero((flat[:-step] != flat[step:]) & inside[:-step] & inside[step:])
        for step in (1, width)
    )
    left = left[(left + 1) % width > 0]
    ends = np.array([np.r_[left, upper], np.r_[left + 1, upper + width]])
    means = [image.take(ends).mean(axis=0) for image in (found.signal, found.slope, depth)]
    return flat[ends], np.column_stack([np.ones(ends.shape[1]), *means])


def _merge(pieces: Table, pairs: Labels, seams: Table, diameter: float, bar: float) -> Labels:
    """Undo seams below `bar`, each piece's weakest first. Updates `pieces`; gives their owners."""
    count = len(pieces)
    owner = np.arange(count, dtype=np.int32)
    while len(seams):
        a, b, seams = _pooled(pairs, seams, count)
        union = joined(pieces[a], pieces[b])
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
        pairs, seams = heir[np.array([a, b])[:, ~undone]], seams[~undone]
    return owner


def _pooled(
    pairs: Labels, seams: Table, count: int
) -> tuple[NDArray[np.int64], NDArray[np.int64], Table]:
    """One seam for each two pieces that touch."""
    keys = pairs.min(axis=0).astype(np.int64) * count + pairs.max(axis=0)
    keys, group = np.unique(keys, return_inverse=True)
    deepest = np.zeros(len(keys))
    np.maximum.at(deepest, group, seams[:, SEAM_DEPTH])
    sums = [np.bincount(group, column) for column in seams.T[:SEAM_DEPTH]]
    return keys // count, keys % count, np.column_stack([*sums, deepest])


def _support(a: Table, b: Table, union: Table, seams: Table, diameter: float) -> Table:
    """Log odds that a seam parts two nuclei. Lobes fail on depth, size and darkness together."""
    brightness = np.maximum([a[:, SIGNAL] / a[:, AREA], b[:, SIGNAL] / b[:, AREA]], 1e-9)
    dimmer, brighter = brightness.min(axis=0), brightness.max(axis=0)
    neck = 1 - seams[:, SEAM_DEPTH] / np.minimum(a[:, DEPTH], b[:, DEPTH])
    darkness = 1 - seams[:, SEAM_SIGNAL] / seams[:, SEAM_LENGTH] / dimmer
    outer_slope = (union[:, EDGE] + 1e-9) / (union[:, RIM] + 1e-9)
    sharpness = seams[:, SEAM_SLOPE] / seams[:, SEAM_LENGTH] / outer_slope
    misfit_apart = (misfit(a) * a[:, AREA] + misfit(b) * b[:, AREA]) / union[:, AREA]
    return cast(
        Table,
        4.4 * neck
        + 7.5 * np.clip(darkness, -0.3, 0.3)
        + 3.2 * np.minimum(sharpness, 1.5)
        + 4.0 * np.minimum(np.log(brighter / dimmer), 1)
        + 5.0 * np.sqrt(misfit(union) + 0.002)
        - 11.6 * np.sqrt(misfit_apart + 0.002)
        + 2.5 * np.minimum(relative_size(union, diameter), 0.7)
        - 1.9,
    )
