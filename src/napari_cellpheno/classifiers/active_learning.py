"""Which cells to label next. Each fetch returns up to `n` row numbers of the pool, best first.

A pool holds the raw features of cells drawn from the screen.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_cellpheno.classifiers.arrays import Array, Indices, Table, as_matrix, spread_over
from napari_cellpheno.classifiers.base import Calibrated
from napari_cellpheno.classifiers.distances import Targets, squared_lengths
from napari_cellpheno.classifiers.pca import Embedding, scaled_blocks
from napari_cellpheno.classifiers.scaling import Scaling
from napari_cellpheno.errors import CellphenoError

_NEAR = 0.1  # squared distance within which cells begin to count as repeats of each other
_COMPARED_LABELS = 2000
_SCOUTED = 500  # the farthest cells, and as many ordinary ones, are searched for unlabelled groups
_NOTHING = np.empty(0, np.intp)


def most_uncertain(model: Calibrated, pool: Table, n: int) -> Indices:
    """Cells whose two most probable phenotypes are closest, without near-duplicates."""
    return _varied(pool, _doubt(model.predict_proba(pool)), n)


def confused_between(model: Calibrated, pool: Table, a: Any, b: Any, n: int) -> Indices:
    """Cells that are likely to be `a` and as likely to be `b`, without near-duplicates."""
    classes = model.classes_.tolist()
    if a == b or a not in classes or b not in classes:
        raise CellphenoError(
            f"Cannot look between '{a}' and '{b}'. Choose two phenotypes that have labels."
        )
    pair = model.predict_proba(pool)[:, [classes.index(a), classes.index(b)]]
    return _varied(pool, pair.min(axis=1), n)


def similar_to(pool: Table, example_row: ArrayLike, n: int) -> Indices:
    """The cells nearest to one cell's raw features, which need not be a row of the pool."""
    matrix = as_matrix(pool)
    if not len(matrix):
        return _NOTHING
    scaling = Scaling.for_distances(matrix)
    example = scaling.apply(_like(pool, example_row))
    distances = [squared_lengths(block - example) for block in scaled_blocks(scaling, matrix)]
    return np.argsort(np.concatenate(distances), kind="stable")[: max(n, 0)]


def unlike_labelled(pool: Table, labelled_X: Table, n: int) -> Indices:
    """Each cell is the farthest from the labelled cells and from those fetched before it."""
    if not np.shape(pool)[0]:
        return _NOTHING
    batch = _Batch(pool, labelled_X)
    for _ in range(min(n, len(batch.points))):
        batch.take_best(batch.nearest)
    return batch.rows


def suggested(
    model: Calibrated | None, pool: Table, labelled_X: Table, labelled_y: ArrayLike, n: int
) -> Indices:
    """The default fetch: doubtful cells of the least labelled phenotypes, and some scouts.

    A scout is the typical cell of a group that has no label near it, which is how rare and unseen
    phenotypes turn up. With no model all are scouts; their share falls as labels grow.
    """
    if not np.shape(pool)[0]:
        return _NOTHING
    batch = _Batch(pool, labelled_X)
    scouts = _Scouts(batch)
    n = min(n, len(batch.points))
    if model is None:
        for _ in range(n):
            batch.take_best(scouts.merit())
        return batch.rows

    labels = np.asarray(labelled_y).tolist()
    posteriors = model.predict_proba(pool)
    doubt, called = _doubt(posteriors), posteriors.argmax(axis=1)
    counts = np.array([max(labels.count(name), 1) for name in model.classes_.tolist()], float)
    scout_every = min(2 + len(labels) // 30, 12)
    for place in range(n):
        if place % scout_every == 1:
            batch.take_best(scouts.merit())
        else:
            row = batch.take_best(doubt / counts[called] * batch.freshness)
            counts += posteriors[row]
    return batch.rows


class _Batch:
    """Cells fetched so far, and each cell's squared distance to the nearest labelled or fetched."""

    def __init__(self, pool: Table, labelled: Table = ()) -> None:
        matrix = as_matrix(pool)
        embedding = Embedding.learn(matrix)
        self.points = embedding.apply(matrix)
        self._lengths = squared_lengths(self.points)
        self._taken: list[int] = []
        if np.shape(labelled)[0]:
            known = Targets(embedding.apply(spread_over(_like(pool, labelled), _COMPARED_LABELS)))
            blocks = np.array_split(self.points, len(matrix) // 256 + 1)
            nearest = [known.squared_distances(block).min(axis=1) for block in blocks]
            self.nearest = np.concatenate(nearest).clip(0)
        else:
            self.nearest = self._lengths + self._lengths.mean()  # as far as from a random cell

    @property
    def rows(self) -> Indices:
        return np.array(self._taken, np.intp)

    @property
    def freshness(self) -> Array:
        """From 0 for a repeat to 1 for a cell with no label nearby."""
        freshness: Array = 1 - np.exp(self.nearest / -_NEAR)
        return freshness

    def take_best(self, merit: Array) -> int:
        merit = merit.copy()
        merit[self._taken] = -np.inf
        row = int(merit.argmax())
        self._taken.append(row)
        distances = self._lengths + self._lengths[row] - self.points @ (2 * self.points[row])
        self.nearest = np.clip(distances, 0, self.nearest)
        return row


class _Scouts:
    """How much closer to a label the other cells would come, were a cell labelled.

    A lone piece of debris brings no other cell closer; one cell of a rare phenotype does.
    """

    def __init__(self, batch: _Batch) -> None:
        self._batch = batch
        farthest = np.argsort(-batch.nearest, kind="stable")[:_SCOUTED]
        self._rows = np.union1d(farthest, spread_over(np.arange(len(batch.points)), _SCOUTED))
        points = batch.points[self._rows]
        self._distances = Targets(points).squared_distances(points)
        np.fill_diagonal(self._distances, np.inf)

    def merit(self) -> Array:
        merit: Array = 1e-6 * self._batch.nearest  # decides once no group is left
        closer = self._batch.nearest[self._rows] - self._distances
        merit[self._rows] += np.maximum(closer, 0, out=closer).sum(axis=1)
        return merit


def _varied(pool: Table, merit: Array, n: int) -> Indices:
    if not len(merit):
        return _NOTHING
    batch = _Batch(pool)
    for _ in range(min(n, len(merit))):
        batch.take_best(merit * batch.freshness)
    return batch.rows


def _doubt(posteriors: Array) -> Array:
    """1 where the two leading phenotypes tie, 0 where one is certain."""
    second, first = np.sort(posteriors, axis=1)[:, -2:].T
    doubt: Array = 1 - (first - second)
    return doubt


def _like(pool: Table, cells: Table) -> Array:
    """Rows with the pool's columns, matched by name where both have names."""
    if isinstance(cells, pd.Series):
        cells = cells.to_frame().T
    if isinstance(pool, pd.DataFrame) and isinstance(cells, pd.DataFrame):
        cells = cells.filter(pool.columns)
    matrix, width = np.atleast_2d(as_matrix(cells)), np.shape(pool)[1]
    if matrix.shape[1:] != (width,):
        raise CellphenoError(
            f"The pool has {width} features, but the cells to compare it with have "
            f"{matrix.shape[-1]} of them. Give the same columns for both."
        )
    return matrix
