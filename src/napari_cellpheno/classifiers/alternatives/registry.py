"""The registry of every classifier by name.

Estimators are imported only when one is made, so that `--help` can list them quickly.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from napari_cellpheno.errors import CellphenoError

STEPWISE = "sda+"
"""The prefix that puts any classifier on the features that stepwise discriminant analysis keeps."""


@dataclass(frozen=True)
class Entry:
    """A classifier in the registry.

    Attributes
    ----------
    title : str
        Its name in prose, which reads well after "the".
    make : callable
        Takes nothing, and returns a new, unfitted estimator.
    """

    title: str
    make: Callable[[], Any]


_KERNELS = {"linear": "linear", "rbf": "RBF", "exprbf": "exponential-RBF", "poly": "polynomial"}
_SCHEMES = {"maxwin": "max-win", "pairwise": "pairwise", "dag": "DAG"}
_VOTERS = (
    "lda",
    "linear-whitened",
    "rbf-pairwise",
    "exprbf-pairwise",
    "poly-pairwise",
    "gentle",
    "network",
    "adaboost",
    "bagging",
    "experts",
    "forest",
)


def _linear_svm() -> Any:
    from napari_cellpheno.classifiers.svm.linear import LinearSVM

    return LinearSVM()


def _rbf_svm() -> Any:
    from napari_cellpheno.classifiers.svm.rbf import RbfSVM

    return RbfSVM()


def _kernel_svm(*parameters: Any) -> Any:
    from napari_cellpheno.classifiers.alternatives.kernel_svm import KernelSVM

    return KernelSVM(*parameters)


def _lda(**parameters: Any) -> Any:
    from napari_cellpheno.classifiers.alternatives.standard import LinearDiscriminant

    return LinearDiscriminant(**parameters)


def _boosting(**parameters: Any) -> Any:
    from napari_cellpheno.classifiers.alternatives.boosting import GentleBoosting

    return GentleBoosting(**parameters)


def _forest() -> Any:
    from napari_cellpheno.classifiers.alternatives.standard import Forest

    return Forest()


def _networks(**parameters: Any) -> Any:
    from napari_cellpheno.classifiers.alternatives.standard import Networks

    return Networks(**parameters)


def _experts() -> Any:
    from napari_cellpheno.classifiers.alternatives.experts import MixtureOfExperts

    return MixtureOfExperts()


def _vote() -> Any:
    from napari_cellpheno.classifiers.alternatives.voting import MajorityVote

    return MajorityVote([REGISTRY[name].make() for name in _VOTERS])


def _on_selected_features(plain: Entry) -> Any:
    from napari_cellpheno.classifiers.alternatives.selection import Stepwise

    return Stepwise(plain.make())


def _stepwise(plain: Entry) -> Entry:
    return Entry(f"{plain.title} on selected features", partial(_on_selected_features, plain))


REGISTRY: dict[str, Entry] = {
    "linear": Entry("linear SVM", _linear_svm),
    "rbf": Entry("RBF SVM", _rbf_svm),
    "lda": Entry("LDA", _lda),
    **{
        f"{kernel}-{scheme}": Entry(
            f"{scheme_title} {kernel_title} SVM", partial(_kernel_svm, kernel, scheme)
        )
        for kernel, kernel_title in _KERNELS.items()
        for scheme, scheme_title in _SCHEMES.items()
    },
    "linear-whitened": Entry(
        "whitened pairwise linear SVM", partial(_kernel_svm, "linear", "pairwise", "whitened")
    ),
    "gentle": Entry("gentle boosting", _boosting),
    "joint-50": Entry("joint boosting (50 stumps)", partial(_boosting, stumps=50, joint=True)),
    "joint-200": Entry("joint boosting (200 stumps)", partial(_boosting, stumps=200, joint=True)),
    "forest": Entry("random forest", _forest),
    "network": Entry("neural network", _networks),
    "adaboost": Entry("AdaBoost of networks", partial(_networks, ensemble="adaboost")),
    "bagging": Entry("bagging of networks", partial(_networks, ensemble="bagging")),
    "experts": Entry("mixture of experts", _experts),
    "vote": Entry("majority vote", _vote),
    "abbas-linear": Entry(
        "linear SVM of Abbas", partial(_kernel_svm, "linear", "maxwin", "unit", "abbas")
    ),
    "abbas-rbf": Entry(
        "RBF SVM of Abbas", partial(_kernel_svm, "rbf", "pairwise", "unit", "abbas")
    ),
    "abbas-lda": Entry("LDA of Abbas", partial(_lda, scaling="unit", shrink=False)),
}
"""The classifiers by name, simplest first. Names are kept in model files, so they never change."""

REGISTRY |= {STEPWISE + name: _stepwise(REGISTRY[name]) for name in ("rbf", "rbf-pairwise", "vote")}


def entry(name: str) -> Entry:
    """Look up a classifier by name.

    Parameters
    ----------
    name : str
        A key of `REGISTRY`, with or without "sda+" before it.

    Returns
    -------
    Entry

    Examples
    --------
    >>> entry("sda+forest").title
    'random forest on selected features'
    >>> entry("joint-200").make()
    GentleBoosting(joint=True, stumps=200)
    """
    plain = name.removeprefix(STEPWISE)
    if plain not in REGISTRY or plain.startswith(STEPWISE):
        raise CellphenoError(
            f"There is no classifier called {name!r}. Choose from {', '.join(REGISTRY)}. "
            f"To select features first, put {STEPWISE} before any of them."
        )
    return REGISTRY[name] if plain == name else _stepwise(REGISTRY[plain])
