"""A 2D map on which similar cells lie together, and clusters of them. Neither needs a label."""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.neighbors import NearestNeighbors

from napari_cellpheno.classifiers.arrays import Array, Indices
from napari_cellpheno.classifiers.pca import PcaProjection
from napari_cellpheno.kernel import kernel

_NEIGHBOURS = 10
_EPOCHS = 200
_REPELLED = 5  # random cells pushed away for each neighbour pulled in
_LONGEST_STEP = 4.0
_START_SPREAD = 3


def principal_coordinates(X: Array) -> Array:
    """Rows of raw features as points whose distances say how unlike the cells are."""
    return PcaProjection.learn(X).apply(X).astype(np.float32)


def lay_out(points: Array) -> Array:
    """A position on the plane for each of three points or more, near those of its neighbours.

    It is the layout of UMAP (McInnes, Healy and Melville 2018, arXiv:1802.03426) with a = b = 1,
    from the first two principal components, on a graph whose edges all have one weight.
    """
    search = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(points) - 1), algorithm="brute")
    neighbours = search.fit(points).kneighbors(return_distance=False)
    centred = points - points.mean(axis=0)
    start = centred @ np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
    rng = np.random.default_rng(0)
    positions = _START_SPREAD * start / (start.std() or 1) + rng.normal(0, 1e-3, start.shape)
    for epoch in range(_EPOCHS):
        pulled = np.take_along_axis(
            neighbours, rng.integers(0, neighbours.shape[1], (len(points), 3)), 1
        )
        pushed = rng.integers(0, len(points), (*pulled.shape, _REPELLED))
        _move(positions, pulled, pushed, 1 - epoch / _EPOCHS)
    return np.asarray(positions, np.float32)


@kernel
def _move(positions: Array, pulled: Indices, pushed: Indices, rate: float) -> None:
    """One pass of stochastic gradient descent, in place."""
    for cell in range(len(positions)):
        x, y = positions[cell, 0], positions[cell, 1]
        for edge in range(pulled.shape[1]):
            near = pulled[cell, edge]
            dx, dy = x - positions[near, 0], y - positions[near, 1]
            pull = 2 * rate / (1 + dx * dx + dy * dy)
            x, y = x - pull * dx, y - pull * dy
            positions[near, 0] += pull * dx
            positions[near, 1] += pull * dy
            for draw in range(pushed.shape[2]):
                far = pushed[cell, edge, draw]
                if far != cell:
                    dx, dy = x - positions[far, 0], y - positions[far, 1]
                    squared = dx * dx + dy * dy
                    push = 2 / ((1e-3 + squared) * (1 + squared))
                    x += rate * min(max(push * dx, -_LONGEST_STEP), _LONGEST_STEP)
                    y += rate * min(max(push * dy, -_LONGEST_STEP), _LONGEST_STEP)
        positions[cell, 0], positions[cell, 1] = x, y


def cluster(positions: Array, count: int) -> Indices:
    """Each cell's k-means cluster on the map, numbered from the largest."""
    count = min(count, len(np.unique(positions, axis=0)))
    found = KMeans(count, n_init=3, random_state=0).fit_predict(positions)
    rank = np.argsort(np.argsort(-np.bincount(found), kind="stable"))
    return np.asarray(rank[found], np.intp)


def most_typical_first(points: Array) -> Indices:
    """The rows by their distance from the median of them all."""
    return np.argsort(np.square(points - np.median(points, axis=0)).sum(axis=1), kind="stable")
