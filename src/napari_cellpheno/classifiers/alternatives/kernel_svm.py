"""SVMs with each kernel and multiclass scheme of Huang and Murphy, and the grids of Abbas."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Literal, TypeAlias

import numpy as np
from sklearn.svm import SVC

from napari_cellpheno.classifiers.alternatives.scalers import ScalingName
from napari_cellpheno.classifiers.alternatives.tuned import (
    DecisionFunction,
    RefitSearch,
    TunedClassifier,
    put_first,
)
from napari_cellpheno.classifiers.arrays import Array, Indices
from napari_cellpheno.classifiers.distances import ReferencePoints
from napari_cellpheno.classifiers.folds import stratified_sample
from napari_cellpheno.classifiers.solver import FINAL_TOLERANCE, SvmProblem
from napari_cellpheno.classifiers.tuning import GridAxis
from napari_cellpheno.errors import CellphenoError

KernelName: TypeAlias = Literal["linear", "rbf", "exprbf", "poly"]
Scheme: TypeAlias = Literal["maxwin", "pairwise", "dag"]

MAX_CELLS = 6000  # LIBSVM's kernel between this many takes 288 MB
MAX_PAIRWISE_CLASSES = 100

_C = GridAxis([2.0**power for power in range(-3, 10, 2)], default=2.0**3)
_GAMMA = GridAxis([2.0**power for power in range(-7, 6, 2)], default=0.5)
_ABBAS_LINEAR = [2.0 ** np.arange(-5, 7)]
_ABBAS_KERNEL = [2.0 ** np.arange(-1, 7), 2.0 ** np.arange(-5, 2)]


class KernelSVM(TunedClassifier):
    """An SVM with a choice of kernel and multiclass scheme, those of [1]_.

    It tunes and calibrates itself. Above 6,000 labels it learns from a sample.

    Parameters
    ----------
    kernel : {"linear", "rbf", "exprbf", "poly"}
        u·v, exp(−γ‖u − v‖²), exp(−γ‖u − v‖) or (γ u·v + 1)².
    scheme : {"maxwin", "pairwise", "dag"}
        "maxwin" trains each class against the rest, with LIBLINEAR's squared hinge. "pairwise" and
        "dag" train LIBSVM on every two classes. The machines then vote, or the first class left
        meets the last until one remains.
    scaling : {"robust", "normal", "whitened", "unit", "raw"}
        How features are made comparable; see `scalers.learn_scaling`.
    grid : {"walk", "abbas"}
        "walk" steps from a default C and γ while the held-out loss falls. "abbas" tries every
        point of the grid of [2]_, and takes the most accurate.

    References
    ----------
    .. [1] Huang and Murphy (2004). BMC Bioinformatics 5:78.
    .. [2] Abbas, Dijkstra and Heskes (2014). A comparative study of cell classifiers for
       image-based high-throughput screening. BMC Bioinformatics 15:342.

    Examples
    --------
    >>> X = [[area] for area in [*range(10, 20), *range(50, 60)]]
    >>> model = KernelSVM("poly", "dag").fit(X, ["small"] * 10 + ["large"] * 10)
    >>> model.predict([[12], [57]]).tolist()
    ['small', 'large']
    """

    def __init__(
        self,
        kernel: KernelName = "rbf",
        scheme: Scheme = "pairwise",
        scaling: ScalingName = "normal",
        grid: Literal["walk", "abbas"] = "walk",
    ) -> None:
        self.kernel = kernel
        self.scheme = scheme
        self.scaling = scaling
        self.grid = grid

    def _axes(self, search: RefitSearch) -> Sequence[GridAxis]:
        if self.grid == "walk":
            return [_C] if self.kernel == "linear" else [_C, _GAMMA]
        grid = _ABBAS_LINEAR if self.kernel == "linear" else _ABBAS_KERNEL
        most_accurate = max(product(*grid), key=search.correct)
        return [GridAxis([value], value) for value in most_accurate]

    def _train(self, scaled: Array, codes: Indices, *settings: float) -> DecisionFunction:
        if self.scheme != "maxwin" and codes.max() >= MAX_PAIRWISE_CLASSES:
            raise CellphenoError(
                f"Machines for every two phenotypes are limited to {MAX_PAIRWISE_CLASSES} "
                "phenotypes. Use a max-win SVM."
            )
        C, gamma = settings[0], float(settings[-1])
        sample = stratified_sample(codes, MAX_CELLS)
        scaled, codes = scaled[sample], codes[sample]
        gram = kernel_values(self.kernel, gamma, scaled, scaled)
        if self.scheme == "maxwin":
            problem = SvmProblem.of_kernel(gram, codes)
            weights = problem.solve(np.arange(len(codes)), C, FINAL_TOLERANCE)
            return _KernelExpansion(
                self.kernel, gamma, self.scheme, scaled, weights.T, weights.sum(axis=1)
            )
        svc = SVC(C=C, kernel="precomputed", random_state=0).fit(gram, codes)
        vectors = scaled[svc.support_]
        return _KernelExpansion(self.kernel, gamma, self.scheme, vectors, *_by_pair(svc))


def kernel_values(kernel: KernelName, gamma: float, cells: Array, points: Array) -> Array:
    """(cells, points) values of the kernel."""
    if kernel == "rbf":
        return ReferencePoints(points).rbf_kernel(cells, gamma)
    if kernel == "exprbf":
        squared = ReferencePoints(points).squared_distances(cells).clip(0)
        return np.asarray(np.exp(-gamma * np.sqrt(squared)))
    products = cells @ points.T
    return np.asarray(products if kernel == "linear" else (gamma * products + 1) ** 2)


@dataclass(frozen=True)
class _KernelExpansion:
    """A trained SVM: weighted sums of kernel values, one for each class or pair of classes."""

    kernel: KernelName
    gamma: float
    scheme: Scheme
    vectors: Array
    weights: Array
    intercepts: Array

    def __call__(self, scaled: Array) -> Array:
        values = kernel_values(self.kernel, self.gamma, scaled, self.vectors)
        decisions: Array = values @ self.weights + self.intercepts
        return decisions if self.scheme == "maxwin" else pairwise_scores(decisions, self.scheme)


def _by_pair(svc: SVC) -> tuple[Array, Array]:
    """Weights and intercepts with a column for each pair, positive for the earlier class."""
    owner = np.repeat(np.arange(len(svc.classes_)), svc.n_support_)
    weights = [
        svc.dual_coef_[second - 1] * (owner == first) + svc.dual_coef_[first] * (owner == second)
        for first, second in combinations(range(len(svc.classes_)), 2)
    ]
    sign = -1 if len(weights) == 1 else 1  # scikit-learn turns a lone machine round
    return sign * np.transpose(weights), sign * svc.intercept_


def pairwise_scores(decisions: Array, scheme: Scheme) -> Array:
    """Each class's least margin against another, with the winner under the scheme put first."""
    count = int(np.sqrt(2 * decisions.shape[1])) + 1
    earlier, later = np.triu_indices(count, 1)
    margins = np.full((len(decisions), count, count), np.inf)
    margins[:, earlier, later], margins[:, later, earlier] = decisions, -decisions
    if scheme == "pairwise":
        winners = (margins > 0).sum(axis=2).argmax(axis=1)
    else:
        winners = np.zeros(len(decisions), np.intp)
        last = np.full(len(decisions), count - 1)
        for _ in range(count - 1):
            stays = margins[np.arange(len(decisions)), winners, last] > 0
            winners, last = winners + ~stays, last - stays
    return put_first(margins.min(axis=2), winners)
