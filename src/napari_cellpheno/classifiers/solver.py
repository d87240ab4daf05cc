"""One-vs-rest SVMs with an L2 penalty and the squared hinge, for any kernel.

Each machine minimises ½‖w‖² + C Σ max(0, 1 − y w·x)², as LIBLINEAR does, with the intercept as
the weight of a constant feature. The method is coordinate descent on the dual inside an
accelerated proximal-point loop: each pass over the cells solves a better conditioned problem, in
which w is also pulled towards an anchor that follows it with momentum. Plain descent needs passes
in proportion to C; this needs about as few for the largest C as for the smallest.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_cellpheno.classifiers.arrays import Array, Indices
from napari_cellpheno.kernel import summing_kernel

ROUGH = 0.05  # root mean square violation of the margins that is good enough to compare settings
FINE = 0.01
_MAX_PASSES = 1000
_MOMENTUM = 0.5
_FAR = 1.3  # a cell with a margin this wide is skipped until the others have settled


@dataclass(frozen=True)
class Problem:
    """Cells and their classes, which can be solved on any subset of the cells and for any C.

    `matrix` holds either features with a last column of ones, or (`is_gram`) the kernel between
    every two cells plus one. Either way, decision values are `matrix @ weights.T`.
    """

    matrix: Array
    is_gram: bool
    squared_norms: Array
    codes: Indices
    n_classes: int

    @classmethod
    def of_features(cls, features: Array, codes: Indices) -> Self:
        """`features` already ends in its column of ones."""
        norms = np.einsum("ij,ij->i", features, features)
        return cls(features, False, norms, codes, int(codes.max()) + 1)

    @classmethod
    def of_gram(cls, gram: Array, codes: Indices) -> Self:
        """`gram` already includes the one."""
        return cls(gram, True, gram.diagonal().copy(), codes, int(codes.max()) + 1)

    def solve(self, rows: Indices, C: float, tolerance: float, *, sparse: bool = False) -> Array:
        """Weights, one row per class, learnt from `rows` alone.

        `sparse` gives up the acceleration, so that only support vectors have weights in a Gram
        problem.
        """
        width = self.matrix.shape[1]
        pull = 0.0 if sparse else C / 2
        first = 1 if self.n_classes == 2 else 0
        states = np.zeros((self.n_classes, 3, 2 * width if self.is_gram else width), np.float32)
        duals = np.zeros((self.n_classes, len(self.matrix)), np.float32)
        _descend(
            self.matrix, self.is_gram, self.squared_norms, self.codes, rows.copy(),
            first, C, pull, tolerance, states, duals,
        )  # fmt: skip
        weights = duals if sparse and self.is_gram else states[:, 0, -width:].copy()
        if first:
            weights[0] = -weights[1]
        return weights


@summing_kernel
def _descend(
    matrix: Array,
    is_gram: bool,
    squared_norms: Array,
    codes: Indices,
    rows: Indices,
    first: int,
    C: float,
    pull: float,
    tolerance: float,
    states: Array,
    duals: Array,
) -> None:
    """Fill each class's state: w, or for a Gram matrix the decision values and then the weights."""
    width = matrix.shape[1]
    ridge, share = np.float32(0.5 / C), np.float32(1 / (1 + pull))
    seed = np.uint64(1)
    for target in range(first, len(states)):
        state, dual = states[target, 0], duals[target]
        live, last_error = len(rows), np.inf
        for _ in range(_MAX_PASSES):
            saw_all = live == len(rows)
            squares, moved, place = 0.0, 0, 0
            while place < live:
                # Shuffling as we go, with a generator of our own: no state shared between threads.
                seed = seed * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                pick = place + ((np.int64(seed >> np.uint64(33)) * (live - place)) >> 31)
                row = rows[pick]
                rows[pick], rows[place] = rows[place], row
                sign = np.float32(1 if codes[row] == target else -1)
                value = state[row] if is_gram else _dot(matrix, row, state)
                if dual[row] == 0 and sign * value > _FAR:
                    live -= 1
                    rows[place], rows[live] = rows[live], row
                    continue
                place += 1
                curvature = squared_norms[row] * share + ridge
                step = (sign - value - ridge * dual[row]) / curvature
                if sign * (dual[row] + step) < 0:
                    step = -dual[row]
                if step != 0:
                    dual[row] += step
                    squares += (step * curvature) ** 2
                    moved += 1
                    step *= share
                    for column in range(width):
                        state[column] += step * matrix[row, column]
                    if is_gram:
                        state[width + row] += step
            error = squares / max(moved, 1)
            if error < tolerance**2:
                if saw_all:
                    break
                live = len(rows)
            _move_anchor(states[target], 1 - share, _MOMENTUM if error < last_error else 0.0)
            last_error = error


@summing_kernel
def _dot(matrix: Array, row: int, vector: Array) -> np.float32:
    total = np.float32(0)
    for column in range(matrix.shape[1]):
        total += matrix[row, column] * vector[column]
    return total


@summing_kernel
def _move_anchor(states: Array, anchor_share: float, momentum: float) -> None:
    state, previous, anchor = states[0], states[1], states[2]
    for i in range(len(state)):
        ahead = state[i] + np.float32(momentum) * (state[i] - previous[i])
        previous[i] = state[i]
        state[i] += np.float32(anchor_share) * (ahead - anchor[i])
        anchor[i] = ahead
