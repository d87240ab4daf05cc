"""Position effects on one plate, as random effects that the plate's own wells decide."""

from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from napari_cellpheno.results.stats.intervals import Counts, Floats
from napari_cellpheno.results.stats.scoring.baseline.stratum import Stratum

MIN_PATCH = 8
"""The fewest treatments in a patch. Fewer neighbours may well be related hits."""

_PATCH_Z = 4.7
_MAX_PATCHES = 3
_PRIOR_DOF = 3
_FLAT = 1e4
_SMOOTH_ORDERS = (3, 6, 9)


@lru_cache(maxsize=16)
def _shapes(rows: int, columns: int) -> tuple[Floats, Counts]:
    """The shapes that a position effect is made of, as (rows, columns, shapes), and their kinds."""
    row, column = np.indices((rows, columns))
    inward = np.minimum(row, rows - 1 - row), np.minimum(column, columns - 1 - column)
    ring, corner, depths = np.minimum(*inward), np.maximum(*inward), range(min(4, rows // 4))
    down, across = (row + 0.5) / rows - 0.5, (column + 0.5) / columns - 0.5
    kinds = [
        [ring <= each for each in depths],  # the edges are kind 0
        [corner <= each for each in depths[1:]],
        [row == each for each in range(rows)],
        [column == each for each in range(columns)],
        # Four source plates, or four passes of a pipetting head, interleave.
        [(row + column) % 2 - 0.5],
        [down, across],
        # A dispenser that drifts as it snakes over the plate.
        [(row % 2 - 0.5) * across, (column % 2 - 0.5) * down],
    ]
    waves = [(i, j) for i in range(rows // 2) for j in range(columns // 2) if i + j]
    for low, high in zip((0, *_SMOOTH_ORDERS), _SMOOTH_ORDERS, strict=False):
        kinds.append(
            [
                np.cos(np.pi * i * (row + 0.5) / rows)
                * np.cos(np.pi * j * (column + 0.5) / columns)
                for i, j in waves
                if low < np.hypot(i * columns / rows, j) <= high
            ]
        )
    shapes = np.stack([shape for kind in kinds for shape in kind], axis=-1).astype(float)
    return shapes, np.repeat(np.arange(len(kinds)), [len(kind) for kind in kinds])


@dataclass(eq=False)
class PositionModel:
    """A level plus row, column, edge and smooth effects, refined by each call of `fit`.

    Each kind of effect has a variance, estimated from the plate, so a kind that is absent costs
    next to nothing. The effects have Student's distribution: one bad row is removed whole.
    """

    shapes: Floats
    kind: Counts
    prior: Floats
    flat: float

    @classmethod
    def of(
        cls, wells: Stratum, variance: float, effects: Literal["all", "edges", "none"] = "all"
    ) -> Self:
        """The model for wells that scatter with about this variance. NaN places give no effects."""
        shapes, kind = np.empty((len(wells.row), 0)), np.empty(0, np.intp)
        if effects != "none" and np.isfinite(wells.row).all():
            grid, kind = _shapes(*map(int, wells.extent))
            shapes = grid[wells.row.astype(int), wells.column.astype(int)]
            # A condition may have only part of the plate.
            kept = shapes.any(axis=0) & ((kind == 0) | (effects == "all"))
            shapes, kind = shapes[:, kept], kind[kept]
        shapes = np.column_stack([np.ones(len(shapes)), shapes])
        kind = np.append(0, kind + 1)
        prior = variance / np.bincount(kind)[kind]
        return cls(shapes, kind, prior, _FLAT * variance)

    def add(self, shape: Floats, variance: float) -> None:
        """Allow for one more shape, such as a patch."""
        self.shapes = np.column_stack([self.shapes, shape])
        self.kind = np.append(self.kind, self.kind.max() + 1)
        self.prior = np.append(self.prior, variance)

    def fit(self, values: Floats, weight: Floats, shapes: Floats) -> tuple[Floats, Floats]:
        """The effects' sizes, and a root of their covariance. Their variances are updated."""
        self.prior[0] = self.flat
        weighted = shapes * np.sqrt(weight)[:, None]
        precision = weighted.T @ weighted + np.diag(1 / self.prior)
        root = lapack.dtrtri(lapack.dpotrf(precision, lower=True)[0], lower=True)[0]
        sizes = root.T @ (root @ (shapes.T @ (weight * values)))
        uncertainty = (root**2).sum(axis=0)
        # MacKay's update: an effect counts as far as the wells, not the prior, determine it.
        determined = np.maximum(1 - uncertainty / self.prior, 1e-9)
        shared = np.bincount(self.kind, sizes**2) / np.maximum(
            np.bincount(self.kind, determined), 1e-9
        )
        own = (_PRIOR_DOF * shared[self.kind] + sizes**2) / (_PRIOR_DOF + determined)
        self.prior = np.clip(own, self.flat * 1e-10, self.flat * 1e2)
        return sizes, root.T

    def relative_to(
        self, wells: NDArray[np.bool_], sizes: Floats, root: Floats
    ) -> tuple[Floats, Floats]:
        """Each well's fitted effect less the mean of some wells, and the variance of that."""
        shapes = self.shapes - self.shapes[wells].mean(axis=0)
        return shapes @ sizes, ((shapes @ root) ** 2).sum(axis=1)


def find_patches(row: Floats, column: Floats, z: Floats, treatment: Counts) -> list[Floats]:
    """The patches of wells that are shifted as a whole. NaN scores are ignored.

    A patch is a rectangle, a diagonal band, or every other well of some rows or columns, which
    one tip fills.
    """
    patches: list[Floats] = []
    if not np.isfinite(row).all():
        return patches
    views = [(row, column), (0 * row, row + column), (0 * row, row - column)]
    views += [(column % 2, row), (row % 2, column)]
    while len(patches) < _MAX_PATCHES:
        strength, inside = max((_strongest_patch(*view, z) for view in views), key=itemgetter(0))
        members = inside & np.isfinite(z)
        if strength < _PATCH_Z or len(np.unique(treatment[members])) < MIN_PATCH:
            break
        patches.append(inside.astype(float))
        z = z - inside * np.median(z[members])
        z = z - np.nanmedian(z)
    return patches


@lru_cache(maxsize=64)
def _spans(edges: int) -> tuple[Counts, ...]:
    """The start and the end of every span between some edges."""
    return np.triu_indices(edges, 1)


def _strongest_patch(row: Floats, column: Floats, z: Floats) -> tuple[float, NDArray[np.bool_]]:
    """The z-score and the wells of the most shifted rectangle."""
    known = np.isfinite(z)
    rows, columns = (row - row.min()).astype(int), (column - column.min()).astype(int)
    grids = np.zeros((2, rows.max() + 2, columns.max() + 2), np.float32)
    # Clipped, so that a few strong hits do not make a patch of the wells between them.
    places = rows[known] + 1, columns[known] + 1
    np.add.at(grids[0], places, np.clip(z[known], -2.5, 2.5).astype(np.float32))
    np.add.at(grids[1], places, np.float32(1))
    totals = grids.cumsum(axis=1).cumsum(axis=2)
    top, bottom = _spans(totals.shape[1])
    left, right = _spans(totals.shape[2])
    bands = totals[:, bottom] - totals[:, top]
    sums, wells = bands.take(right, axis=2) - bands.take(left, axis=2)
    strength = sums**2 / np.maximum(wells, MIN_PATCH)
    i, j = np.unravel_index(strength.argmax(), strength.shape)
    inside = (top[i] <= rows) & (rows < bottom[i]) & (left[j] <= columns) & (columns < right[j])
    return float(np.sqrt(strength[i, j])), inside
