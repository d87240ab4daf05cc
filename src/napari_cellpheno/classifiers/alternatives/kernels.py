"""SVMs with each kernel and multiclass scheme of Huang and Murphy, and the grids of Abbas."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Literal, TypeAlias

import numpy as np
from sklearn.svm import SVC

from napari_cellpheno.classifiers.alternatives.scalings import ScalingName
from napari_cellpheno.classifiers.alternatives.tuned import Machine, Refits, Tuned, put_first
from napari_cellpheno.classifiers.arrays import Array, Indices
from napari_cellpheno.classifiers.distances import Targets
from napari_cellpheno.classifiers.folds import thin
from napari_cellpheno.classifiers.solver import FINE, Problem
from napari_cellpheno.classifiers.tuning import Axis
from napari_cellpheno.errors import CellphenoError

Kernel: TypeAlias = Literal["linear", "rbf", "exprbf", "poly"]
Scheme: TypeAlias = Literal["maxwin", "pairwise", "dag"]

MOST_CELLS = 6000  # LIBSVM's kernel between this many takes 288 MB
MOST_PAIRED = 100

_C = Axis([2.0**power for power in range(-3, 10, 2)], default=2.0**3)
_GAMMA = Axis([2.0**power for power in range(-7, 6, 2)], default=0.5)
_ABBAS_LINEAR = [2.0 ** np.arange(-5, 7)]
_ABBAS_KERNEL = [2.0 ** np.arange(-1, 7), 2.0 ** np.arange(-5, 2)]


class KernelSVM(Tuned):
    """An SVM that tunes and calibrates itself. Above 6,000 labels it learns from a sample.

    Parameters
    ----------
    kernel
        u·v, exp(−γ‖u − v‖²), exp(−γ‖u − v‖) or (γ u·v + 1)².
    scheme
        "maxwin" trains each class against the rest, with LIBLINEAR's squared hinge. "pairwise" and
        "dag" train LIBSVM on every two classes. The machines then vote, or the first class left
        meets the last until one remains.
    grid
        "abbas" tries every point of that paper's grid, and takes the most accurate.
    """

    def __init__(
        self,
        kernel: Kernel = "rbf",
        scheme: Scheme = "pairwise",
        scaling: ScalingName = "normal",
        grid: Literal["walk", "abbas"] = "walk",
    ) -> None:
        self.kernel, self.scheme, self.scaling, self.grid = kernel, scheme, scaling, grid

    def _axes(self, trials: Refits) -> Sequence[Axis]:
        if self.grid == "walk":
            return [_C] if self.kernel == "linear" else [_C, _GAMMA]
        grid = _ABBAS_LINEAR if self.kernel == "linear" else _ABBAS_KERNEL
        return [Axis([value], value) for value in max(product(*grid), key=trials.correct)]

    def _train(self, scaled: Array, codes: Indices, *settings: float) -> Machine:
        if self.scheme != "maxwin" and codes.max() >= MOST_PAIRED:
            raise CellphenoError(
                f"Machines for every two phenotypes are limited to {MOST_PAIRED} phenotypes. "
                "Use a max-win SVM."
            )
        C, gamma = settings[0], float(settings[-1])
        some = thin(codes, MOST_CELLS)
        scaled, codes = scaled[some], codes[some]
        gram = kernel_values(self.kernel, gamma, scaled, scaled)
        if self.scheme == "maxwin":
            weights = Problem.of_kernel(gram, codes).solve(np.arange(len(codes)), C, FINE)
            return _Machines(
                self.kernel, gamma, self.scheme, scaled, weights.T, weights.sum(axis=1)
            )
        svc = SVC(C=C, kernel="precomputed", random_state=0).fit(gram, codes)
        vectors = scaled[svc.support_]
        return _Machines(self.kernel, gamma, self.scheme, vectors, *_by_pair(svc))


def kernel_values(kernel: Kernel, gamma: float, cells: Array, points: Array) -> Array:
    """A row for each cell."""
    if kernel == "rbf":
        return Targets(points).rbf_kernel(cells, gamma)
    if kernel == "exprbf":
        squared = Targets(points).squared_distances(cells).clip(0)
        return np.asarray(np.exp(-gamma * np.sqrt(squared)))
    products = cells @ points.T
    return np.asarray(products if kernel == "linear" else (gamma * products + 1) ** 2)


@dataclass(frozen=True)
class _Machines:
    kernel: Kernel
    gamma: float
    scheme: Scheme
    vectors: Array
    weights: Array
    intercepts: Array

    def __call__(self, scaled: Array) -> Array:
        values = kernel_values(self.kernel, self.gamma, scaled, self.vectors)
        decided: Array = values @ self.weights + self.intercepts
        return decided if self.scheme == "maxwin" else duel_scores(decided, self.scheme)


def _by_pair(svc: SVC) -> tuple[Array, Array]:
    """Weights and intercepts with a column for each pair, positive for the earlier class."""
    owner = np.repeat(np.arange(len(svc.classes_)), svc.n_support_)
    weights = [
        svc.dual_coef_[second - 1] * (owner == first) + svc.dual_coef_[first] * (owner == second)
        for first, second in combinations(range(len(svc.classes_)), 2)
    ]
    sign = -1 if len(weights) == 1 else 1  # scikit-learn turns a lone machine round
    return sign * np.transpose(weights), sign * svc.intercept_


def duel_scores(decided: Array, scheme: Scheme) -> Array:
    """Each class's margin in its worst duel, with the winner under the scheme put first."""
    count = int(np.sqrt(2 * decided.shape[1])) + 1
    earlier, later = np.triu_indices(count, 1)
    margins = np.full((len(decided), count, count), np.inf)
    margins[:, earlier, later], margins[:, later, earlier] = decided, -decided
    if scheme == "pairwise":
        winners = (margins > 0).sum(axis=2).argmax(axis=1)
    else:
        winners, last = np.zeros(len(decided), np.intp), np.full(len(decided), count - 1)
        for _ in range(count - 1):
            stays = margins[np.arange(len(decided)), winners, last] > 0
            winners, last = winners + ~stays, last - stays
    return put_first(margins.min(axis=2), winners)
