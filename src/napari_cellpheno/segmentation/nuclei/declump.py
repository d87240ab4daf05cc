"""Declumping: over-segmenting the foreground, then merging fragments of one nucleus."""

from collections.abc import Callable
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.kernel import kernel
from napari_cellpheno.segmentation import filters2d
from napari_cellpheno.segmentation.filters2d import Image, LabelImage, Mask
from napari_cellpheno.segmentation.nuclei.fragments import (
    AREA,
    BOUNDARY_DEPTH,
    CUT,
    MIN_PIXELS,
    RIM,
    Fragments,
    SumTable,
    describe,
    joined,
)
from napari_cellpheno.segmentation.nuclei.threshold import Foreground

RELIEF = 0.5  # diameters of depth that a nucleus's full brightness is worth
_BATCH = 4096  # boundaries; the features of each take some kilobytes

BoundaryScorer = Callable[[Fragments, LabelImage, SumTable], NDArray[Any]]
"""Given the pairs of fragments that touch and their boundaries: above 0 for those to keep apart."""


def split_clumps(found: Foreground, diameter: float, score: BoundaryScorer) -> Fragments:
    """The foreground as candidate nuclei, numbered from 1 without gaps."""
    depth = filters2d.distance(found.mask)
    np.minimum(depth, 3 * diameter, out=depth)  # it is infinite where there is no background
    labels, count = _hills(_landscape(found, depth, diameter))
    table = describe(labels, count, found.signal, found.level, found.slope, depth)
    fragments = Fragments(labels, np.arange(count + 1, dtype=np.int32), table)
    _merge(fragments, *_boundaries(labels, found, depth), score)
    survivors, owner = np.unique(fragments.owner, return_inverse=True)
    return Fragments(labels, owner.astype(np.int32), table[survivors])


def _landscape(found: Foreground, depth: Image, diameter: float) -> Image:
    """Depth plus brightness, inside a frame; 0 on the background."""
    height = found.signal / found.level
    np.clip(height, 0, 3, out=height)
    height *= RELIEF * diameter / 2
    height += depth
    height *= found.mask
    height = filters2d.blur(height, max(0.7, 0.05 * diameter))
    height *= found.mask
    return cast(Image, cv2.copyMakeBorder(height, 1, 1, 1, 1, cv2.BORDER_CONSTANT))


def _hills(framed: Image) -> tuple[LabelImage, int]:
    """Number each pixel above 0 by the summit that steepest ascent leads to."""
    labels = np.zeros(framed[1:-1, 1:-1].shape, np.int32)
    steps = np.empty_like(labels)
    _ascents(framed, steps)
    count = _follow(np.flatnonzero(framed[1:-1, 1:-1] > 0), steps.ravel(), labels.ravel())
    return labels, count


@kernel
def _ascents(framed: Image, steps: LabelImage) -> None:
    """How far on in the flattened image each pixel's steepest rise leads; 0 on a summit."""
    height, width = steps.shape
    for y in range(height):
        for x in range(width):
            step, steepest = np.int32(0), np.float32(0)
            for v in range(3):
                for u in range(3):
                    rise = framed[y + v, x + u] - framed[y + 1, x + 1]
                    rise *= np.float32(1 if v == 1 or u == 1 else 0.7071)
                    step = np.int32((v - 1) * width + u - 1) if rise > steepest else step
                    steepest = rise if rise > steepest else steepest
            steps[y, x] = step


@kernel
def _follow(starts: NDArray[np.intp], steps: LabelImage, labels: LabelImage) -> int:
    count = 0
    for start in starts:
        here = top = np.uint32(start)
        while labels[top] == 0 and steps[top] != 0:
            top = np.uint32(top + steps[top])
        if labels[top] == 0:
            count += 1
            labels[top] = count
        while here != top:
            labels[here] = labels[top]
            here = np.uint32(here + steps[here])
    return count


def _boundaries(labels: LabelImage, found: Foreground, depth: Image) -> tuple[LabelImage, SumTable]:
    """For each two neighbouring pixels in different fragments: their labels, and a row of sums."""
    flat, inside, width = labels.ravel(), found.mask.ravel(), labels.shape[1]
    left, upper = (
        np.flatnonzero((flat[:-step] != flat[step:]) & inside[:-step] & inside[step:])
        for step in (1, width)
    )
    left = left[(left + 1) % width > 0]
    ends = np.array([np.r_[left, upper], np.r_[left + 1, upper + width]])
    values = (
        ends % width,
        ends // width,
        *(x.take(ends) for x in (found.signal, found.slope, depth)),
    )
    return flat[ends], np.column_stack([np.ones(ends.shape[1]), *np.mean(values, axis=1)])


def _merge(
    fragments: Fragments, pairs: LabelImage, boundaries: SumTable, score: BoundaryScorer
) -> None:
    """Merge `fragments` in place across boundaries that score below 0, the weakest first."""
    table, count = fragments.table, len(fragments.table)
    while len(boundaries):
        pairs, boundaries = _pooled(pairs, boundaries, count)
        batches = (slice(at, at + _BATCH) for at in range(0, len(boundaries), _BATCH))
        strength = np.concatenate(
            [score(fragments, pairs[:, at], boundaries[at]) for at in batches]
        )
        strength[_engulfed(table, pairs)] = -np.inf
        a, b = pairs
        rank = np.argsort(np.argsort(strength, kind="stable"))
        weakest = np.full(count, len(rank))
        np.minimum.at(weakest, a, rank)
        np.minimum.at(weakest, b, rank)
        undone = (strength < 0) & (weakest[a] == rank) & (weakest[b] == rank)
        if not undone.any():
            break
        table[a[undone]] = joined(table[a[undone]], table[b[undone]])
        heir = np.arange(count, dtype=np.int32)
        heir[b[undone]] = a[undone]
        fragments.owner[:] = heir[fragments.owner]
        pairs, boundaries = heir[pairs[:, ~undone]], boundaries[~undone]


def _engulfed(table: SumTable, pairs: LabelImage) -> Mask:
    """The boundaries of fragments that lie inside one other, or are specks between others."""
    alone = np.bincount(pairs.ravel(), minlength=len(table)) == 1
    hidden = (table[:, RIM] + table[:, CUT] == 0) & (alone | (table[:, AREA] <= MIN_PIXELS))
    return np.asarray(hidden[pairs].any(axis=0))


def _pooled(pairs: LabelImage, boundaries: SumTable, count: int) -> tuple[LabelImage, SumTable]:
    """One boundary for each two fragments that touch."""
    keys = pairs.min(axis=0).astype(np.int64) * count + pairs.max(axis=0)
    keys, group = np.unique(keys, return_inverse=True)
    deepest = np.zeros(len(keys))
    np.maximum.at(deepest, group, boundaries[:, BOUNDARY_DEPTH])
    sums = [np.bincount(group, column) for column in boundaries.T[:BOUNDARY_DEPTH]]
    return np.array(np.divmod(keys, count), np.int32), np.column_stack([*sums, deepest])
