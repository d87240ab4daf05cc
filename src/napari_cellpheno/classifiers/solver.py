"""One-vs-rest SVMs with an L2 penalty and the squared hinge, for any kernel.

Each machine minimises ½‖w‖² + C Σ max(0, 1 − y w·x)², as LIBLINEAR does, with the intercept as
the weight of a constant feature. The method is coordinate descent on the dual inside a
proximal-point loop: each pass over the cells works on a better conditioned problem, in which w is
also pulled towards an anchor at its value after the pass before. Plain descent needs passes in
proportion to C; this needs hardly more for the largest C than for the smallest.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_cellpheno.classifiers.arrays import Array, Indices
from napari_cellpheno.kernel import summing_kernel

# Root mean square violations of the margins: good enough to compare settings, and to keep a model.
SEARCH_TOLERANCE = 0.13
FINAL_TOLERANCE = 0.02
_MAX_PASSES = 1000
_DRIFT = 10  # the bound on drift is loose, so it may be this many tolerances
_LONGEST_SKIP = 50  # passes
_ONE = np.float32(1)
_FAR = 1.2  # a cell with a margin this wide is skipped until the others have settled


@dataclass(frozen=True)
class SvmProblem:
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
        """The linear problem on `features`, a filled `feature_matrix`."""
        norms = np.einsum("ij,ij->i", features, features)
        return cls(features, False, norms, codes, int(codes.max()) + 1)

    @classmethod
    def of_kernel(cls, gram: Array, codes: Indices) -> Self:
        """The problem on `gram`, the kernel between every two cells, which is overwritten."""
        gram += 1
        return cls(gram, True, gram.diagonal().copy(), codes, int(codes.max()) + 1)

    def solve(self, rows: Indices, C: float, tolerance: float, *, sparse: bool = False) -> Array:
        """Weights, one row per class, learnt from `rows` alone.

        `sparse` gives up the anchor, so that in a Gram problem only support vectors have weights.
        """
        width = self.matrix.shape[1]
        pull = 0 if sparse else min(C, len(rows) / 100)  # few cells are well conditioned already
        fraction = np.float32(1 / (1 + pull))
        ridge = np.float32(0.5 / C)
        first = 1 if self.n_classes == 2 else 0
        states = np.zeros((self.n_classes, 2, 2 * width if self.is_gram else width), np.float32)
        duals = np.zeros((self.n_classes, len(self.matrix)), np.float32)
        step_sizes = 1 / (self.squared_norms * fraction + ridge)
        queue = np.empty(len(rows), np.uintp)
        _descend(
            self.matrix, self.is_gram, step_sizes, self.codes, rows, queue,
            first, ridge, fraction, tolerance, states, duals,
        )  # fmt: skip
        weights = states[:, 0, -width:].copy()
        if sparse and self.is_gram:
            weights[duals == 0] = 0  # steps there and back leave rounding errors
        if first:
            weights[0] = -weights[1]
        return weights


def feature_matrix(cells: int, features: int) -> Array:
    """A matrix of zeros to fill with features, padded for SIMD, whose last column is ones."""
    matrix = np.zeros((cells, (features // 32 + 1) * 32), np.float32)
    matrix[:, -1] = 1
    return matrix


@summing_kernel
def _descend(
    matrix: Array,
    is_gram: bool,
    step_sizes: Array,
    codes: Indices,
    rows: Indices,
    queue: Array,
    first: int,
    ridge: np.float32,
    fraction: np.float32,
    tolerance: float,
    states: Array,
    duals: Array,
) -> None:
    """Fill each class's state: w, or for a Gram matrix the decision values and then the weights.

    A state is `fraction` of the duals' sum over the cells, and the rest of it is the anchor.
    """
    width = matrix.shape[1]
    seed = np.uint64(1)
    for target in range(first, len(states)):
        state, anchor, dual = states[target, 0], states[target, 1], duals[target]
        waiting = 0
        for number in range(1, _MAX_PASSES):
            sees_all = waiting == 0
            if sees_all:
                waiting = len(rows)
                for place in range(waiting):
                    queue[place] = rows[place]
            seed = _shuffle(queue, waiting, seed)
            squares = np.float32(0)
            moved = kept = 0
            for place in range(waiting):
                row = queue[place]
                sign = np.float32(2 * (codes[row] == target) - 1)
                if is_gram:
                    value = state[row]
                else:
                    value = np.float32(0)
                    for column in range(width):
                        value += matrix[row, column] * state[column]
                queue[np.uintp(kept)] = row
                kept += (dual[row] != 0) | (sign * value < _FAR)
                wanted = (sign - value - ridge * dual[row]) * step_sizes[row]
                step = sign * max(sign * wanted, -sign * dual[row])
                if step != 0:
                    dual[row] += step
                    squares += (step / step_sizes[row]) ** 2
                    moved += 1
                    step *= fraction
                    for column in range(width):
                        state[column] += step * matrix[row, column]
                    if is_gram:
                        state[np.uintp(width) + row] += step
            drift = _move_anchor(state, anchor, width, fraction)
            settled = squares <= tolerance**2 * moved
            if settled and sees_all and drift <= _DRIFT * tolerance:
                break
            waiting = 0 if settled or number % _LONGEST_SKIP == 0 else kept


@summing_kernel
def _move_anchor(state: Array, anchor: Array, width: int, fraction: np.float32) -> float:
    """Move the anchor to w. Return how far w is from the duals' sum, relative to its length.

    Easily separated cells keep their margins long before w has shrunk to the widest one.
    """
    change = np.float32(0)
    length = np.float32(1e-30)
    offset = np.uintp(len(state) - width)
    for i in range(width):
        twin = offset + np.uintp(i)
        change += (state[i] - anchor[i]) * (state[twin] - anchor[twin])
        length += state[i] * state[twin]
    for i in range(len(state)):
        anchor[i], state[i] = state[i], state[i] + (state[i] - anchor[i]) * (_ONE - fraction)
    return float((1 / fraction - 1) * np.sqrt(abs(change / length)))


@summing_kernel
def _shuffle(queue: Array, count: int, seed: np.uint64) -> np.uint64:
    """Shuffle the first `count` of the queue, and return the next seed.

    It has a generator of its own, which is quick and shares no state between threads.
    """
    for place in range(count):
        seed = seed * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((seed >> np.uint64(33)) * np.uint64(place + 1)) >> np.uint64(31)
        queue[other], queue[place] = queue[place], queue[other]
    return seed
