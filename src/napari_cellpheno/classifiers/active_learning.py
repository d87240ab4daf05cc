"""Active learning: which cells of a pool to label next.

A pool holds the raw features of cells drawn from the screen.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_cellpheno.classifiers.arrays import (
    Array,
    FeatureTable,
    Indices,
    as_matrix,
    evenly_spaced,
)
from napari_cellpheno.classifiers.base import CalibratedClassifier
from napari_cellpheno.classifiers.distances import ReferencePoints, squared_lengths
from napari_cellpheno.classifiers.pca import PcaProjection, scaled_blocks
from napari_cellpheno.classifiers.scaling import Scaling
from napari_cellpheno.errors import CellphenoError

_NEAR = 0.1  # squared distance within which cells begin to count as repeats of each other
_COMPARED_LABELS = 2000
# This many of the farthest cells, and as many ordinary ones, are searched for unlabelled groups.
_COVERAGE_CANDIDATES = 500
_NOTHING = np.empty(0, np.intp)


def most_uncertain(model: CalibratedClassifier, pool: FeatureTable, n: int) -> Indices:
    """The cells whose two most probable phenotypes are closest, without near-duplicates.

    Parameters
    ----------
    model : LinearSVM, RbfSVM or another fitted classifier
        It must have been fitted on the pool's columns.
    pool : (cells, features) array or DataFrame
        Raw features of the cells to choose from.
    n : int
        How many cells to choose.

    Returns
    -------
    rows : array of int
        Up to `n` row numbers of the pool, best first.

    Examples
    --------
    >>> from napari_cellpheno.classifiers import LinearSVM
    >>> model = LinearSVM().fit([[0.0], [10.0]], ["small", "large"])
    >>> most_uncertain(model, [[0.0], [5.0], [10.0]], 1).tolist()
    [1]
    """
    return _diverse_batch(pool, _uncertainty(model.predict_proba(pool)), n)


def confused_between(
    model: CalibratedClassifier, pool: FeatureTable, a: Any, b: Any, n: int
) -> Indices:
    """The cells that are likely to be `a` and as likely to be `b`, without near-duplicates.

    Parameters
    ----------
    model : LinearSVM, RbfSVM or another fitted classifier
        It must have been fitted on the pool's columns.
    pool : (cells, features) array or DataFrame
        Raw features of the cells to choose from.
    a, b : str or int
        Two of the model's classes.
    n : int
        How many cells to choose.

    Returns
    -------
    rows : array of int
        Up to `n` row numbers of the pool, best first.

    Examples
    --------
    >>> from napari_cellpheno.classifiers import LinearSVM
    >>> model = LinearSVM().fit([[0.0], [10.0]], ["small", "large"])
    >>> confused_between(model, [[0.0], [5.0], [10.0]], "small", "large", 1).tolist()
    [1]
    """
    classes = model.classes_.tolist()
    if a == b or a not in classes or b not in classes:
        raise CellphenoError(
            f"Cannot look between '{a}' and '{b}'. Choose two phenotypes that have labels."
        )
    pair = model.predict_proba(pool)[:, [classes.index(a), classes.index(b)]]
    return _diverse_batch(pool, pair.min(axis=1), n)


def similar_to(pool: FeatureTable, example_row: ArrayLike, n: int) -> Indices:
    """The cells nearest to one example, in scaled features.

    Parameters
    ----------
    pool : (cells, features) array or DataFrame
        Raw features of the cells to choose from.
    example_row : (features,) array or Series
        The example's raw features. It need not be a row of the pool.
    n : int
        How many cells to choose.

    Returns
    -------
    rows : array of int
        Up to `n` row numbers of the pool, best first.

    Examples
    --------
    >>> similar_to([[1.0], [5.0], [9.0]], [8.0], 2).tolist()
    [2, 1]
    """
    matrix = as_matrix(pool)
    if not len(matrix):
        return _NOTHING
    scaling = Scaling.for_distances(matrix)
    example = scaling.apply(_with_pool_columns(pool, example_row))
    distances = [squared_lengths(block - example) for block in scaled_blocks(scaling, matrix)]
    return np.argsort(np.concatenate(distances), kind="stable")[: max(n, 0)]


def unlike_labelled(pool: FeatureTable, labelled_X: FeatureTable, n: int) -> Indices:
    """The cells farthest from the labelled cells and from each other.

    Parameters
    ----------
    pool : (cells, features) array or DataFrame
        Raw features of the cells to choose from.
    labelled_X : (labelled cells, features) array or DataFrame
        Raw features of the labelled cells. At most 2,000 are compared.
    n : int
        How many cells to choose.

    Returns
    -------
    rows : array of int
        Up to `n` row numbers of the pool, best first.

    Examples
    --------
    >>> unlike_labelled([[1.0], [5.0], [9.0]], [[8.0]], 1).tolist()
    [0]
    """
    if not np.shape(pool)[0]:
        return _NOTHING
    batch = _Batch(pool, labelled_X)
    for _ in range(min(n, len(batch.points))):
        batch.take_best(batch.nearest)
    return batch.rows


def suggested(
    model: CalibratedClassifier | None,
    pool: FeatureTable,
    labelled_X: FeatureTable,
    labelled_y: ArrayLike,
    n: int,
) -> Indices:
    """The default choice: uncertain cells of the least labelled phenotypes, and new kinds of cell.

    Some of the batch explores: it takes the typical cell of a group that has no label near it,
    which is how rare and unseen phenotypes turn up. That fraction falls as labels grow.

    Parameters
    ----------
    model : LinearSVM, RbfSVM, another fitted classifier or None
        With None, the whole batch explores.
    pool : (cells, features) array or DataFrame
        Raw features of the cells to choose from.
    labelled_X : (labelled cells, features) array or DataFrame
        Raw features of the labelled cells.
    labelled_y : (labelled cells,) array of str or int
        Their phenotypes.
    n : int
        How many cells to choose.

    Returns
    -------
    rows : array of int
        Up to `n` row numbers of the pool, best first.

    Examples
    --------
    >>> pool = [[1.0]] * 3 + [[9.0]] * 3
    >>> [pool[row] for row in suggested(None, pool, [[1.0]], ["small"], 1)]
    [[9.0]]
    """
    if not np.shape(pool)[0]:
        return _NOTHING
    batch = _Batch(pool, labelled_X)
    coverage = _Coverage(batch)
    n = min(n, len(batch.points))
    if model is None:
        for _ in range(n):
            batch.take_best(coverage.utility())
        return batch.rows

    labels = np.asarray(labelled_y).tolist()
    posteriors = model.predict_proba(pool)
    uncertainty = _uncertainty(posteriors)
    predicted = posteriors.argmax(axis=1)
    counts = np.array([max(labels.count(name), 1) for name in model.classes_.tolist()], float)
    explore_every = min(2 + len(labels) // 30, 12)
    for position in range(n):
        if position % explore_every == 1:
            batch.take_best(coverage.utility())
        else:
            row = batch.take_best(uncertainty / counts[predicted] * batch.novelty)
            counts += posteriors[row]
    return batch.rows


class _Batch:
    """The cells chosen so far.

    `nearest` is each pool cell's squared distance to the nearest labelled or chosen cell.
    """

    def __init__(self, pool: FeatureTable, labelled: FeatureTable = ()) -> None:
        matrix = as_matrix(pool)
        projection = PcaProjection.learn(matrix)
        self.points = projection.apply(matrix)
        self._lengths = squared_lengths(self.points)
        self._taken: list[int] = []
        if np.shape(labelled)[0]:
            compared = evenly_spaced(_with_pool_columns(pool, labelled), _COMPARED_LABELS)
            known = ReferencePoints(projection.apply(compared))
            blocks = np.array_split(self.points, len(matrix) // 256 + 1)
            nearest = [known.squared_distances(block).min(axis=1) for block in blocks]
            self.nearest = np.concatenate(nearest).clip(0)
        else:
            self.nearest = self._lengths + self._lengths.mean()  # as far as from a random cell

    @property
    def rows(self) -> Indices:
        return np.array(self._taken, np.intp)

    @property
    def novelty(self) -> Array:
        """From 0 for a repeat to 1 for a cell with no label nearby."""
        novelty: Array = 1 - np.exp(self.nearest / -_NEAR)
        return novelty

    def take_best(self, utility: Array) -> int:
        """Add the unchosen cell of highest utility, and return its row."""
        utility = utility.copy()
        utility[self._taken] = -np.inf
        row = int(utility.argmax())
        self._taken.append(row)
        distances = self._lengths + self._lengths[row] - self.points @ (2 * self.points[row])
        self.nearest = np.clip(distances, 0, self.nearest)
        return row


class _Coverage:
    """How much closer to a label the other cells would come, were a cell labelled.

    A lone piece of debris brings no other cell closer; one cell of a rare phenotype does.
    """

    def __init__(self, batch: _Batch) -> None:
        self._batch = batch
        farthest = np.argsort(-batch.nearest, kind="stable")[:_COVERAGE_CANDIDATES]
        ordinary = evenly_spaced(np.arange(len(batch.points)), _COVERAGE_CANDIDATES)
        self._rows = np.union1d(farthest, ordinary)
        points = batch.points[self._rows]
        self._distances = ReferencePoints(points).squared_distances(points)
        np.fill_diagonal(self._distances, np.inf)

    def utility(self) -> Array:
        utility: Array = 1e-6 * self._batch.nearest  # decides once no group is left
        closer = self._batch.nearest[self._rows] - self._distances
        utility[self._rows] += np.maximum(closer, 0, out=closer).sum(axis=1)
        return utility


def _diverse_batch(pool: FeatureTable, utility: Array, n: int) -> Indices:
    """The `n` cells of highest utility, each discounted for resembling those before it."""
    if not len(utility):
        return _NOTHING
    batch = _Batch(pool)
    for _ in range(min(n, len(utility))):
        batch.take_best(utility * batch.novelty)
    return batch.rows


def _uncertainty(posteriors: Array) -> Array:
    """1 where the two leading phenotypes tie, 0 where one is certain."""
    second, first = np.sort(posteriors, axis=1)[:, -2:].T
    uncertainty: Array = 1 - (first - second)
    return uncertainty


def _with_pool_columns(pool: FeatureTable, cells: FeatureTable) -> Array:
    """Rows with the pool's columns, matched by name where both have names."""
    if isinstance(cells, pd.Series):
        cells = cells.to_frame().T
    if isinstance(pool, pd.DataFrame) and isinstance(cells, pd.DataFrame):
        cells = cells.filter(pool.columns)
    matrix = np.atleast_2d(as_matrix(cells))
    width = np.shape(pool)[1]
    if matrix.shape[1:] != (width,):
        raise CellphenoError(
            f"The pool has {width} features, but the cells to compare it with have "
            f"{matrix.shape[-1]} of them. Give the same columns for both."
        )
    return matrix
