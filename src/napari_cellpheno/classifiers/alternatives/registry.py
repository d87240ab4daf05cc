"""Every classifier by name. Importing this loads nothing heavy, so `--help` can list them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from napari_cellpheno import classifiers
from napari_cellpheno.classifiers import alternatives as more
from napari_cellpheno.errors import CellphenoError

STEPWISE = "sda+"
"""Before any name: on the features that stepwise discriminant analysis keeps."""


@dataclass(frozen=True)
class Entry:
    """`title` reads well after "the", and `make` gives a new, unfitted estimator."""

    title: str
    make: Callable[[], Any]


_KERNELS = {"linear": "linear", "rbf": "RBF", "exprbf": "exponential-RBF", "poly": "polynomial"}
_SCHEMES = {"maxwin": "max-win", "pairwise": "pairwise", "dag": "DAG"}
_VOTERS = (
    *("lda", "linear-whitened", "rbf-pairwise", "exprbf-pairwise", "poly-pairwise"),
    *("gentle", "network", "adaboost", "bagging", "experts", "forest"),
)


def _svm(kernel: Any, scheme: Any) -> Entry:
    title = f"{_SCHEMES[scheme]} {_KERNELS[kernel]} SVM"
    return Entry(title, lambda: more.KernelSVM(kernel, scheme))


def _stepwise(plain: Entry) -> Entry:
    return Entry(f"{plain.title} on selected features", lambda: more.Stepwise(plain.make()))


REGISTRY: dict[str, Entry] = {
    "linear": Entry("linear SVM", lambda: classifiers.LinearSVM()),
    "rbf": Entry("RBF SVM", lambda: classifiers.RbfSVM()),
    "lda": Entry("LDA", lambda: more.LinearDiscriminant()),
    **{f"{kernel}-{scheme}": _svm(kernel, scheme) for kernel in _KERNELS for scheme in _SCHEMES},
    "linear-whitened": Entry(
        "whitened pairwise linear SVM", lambda: more.KernelSVM("linear", scaling="whitened")
    ),
    "gentle": Entry("gentle boosting", lambda: more.GentleBoosting()),
    "joint-50": Entry("joint boosting (50 stumps)", lambda: more.GentleBoosting(50, joint=True)),
    "joint-200": Entry("joint boosting (200 stumps)", lambda: more.GentleBoosting(200, joint=True)),
    "forest": Entry("random forest", lambda: more.Forest()),
    "network": Entry("neural network", lambda: more.Networks()),
    "adaboost": Entry("AdaBoost of networks", lambda: more.Networks("adaboost")),
    "bagging": Entry("bagging of networks", lambda: more.Networks("bagging")),
    "experts": Entry("mixture of experts", lambda: more.MixtureOfExperts()),
    "vote": Entry(
        "majority vote", lambda: more.MajorityVote([REGISTRY[n].make() for n in _VOTERS])
    ),
    "abbas-linear": Entry(
        "linear SVM of Abbas", lambda: more.KernelSVM("linear", "maxwin", "unit", "abbas")
    ),
    "abbas-rbf": Entry(
        "RBF SVM of Abbas", lambda: more.KernelSVM("rbf", "pairwise", "unit", "abbas")
    ),
    "abbas-lda": Entry("LDA of Abbas", lambda: more.LinearDiscriminant("unit", shrink=False)),
}
"""Simplest first. Names are kept in model files, so they never change."""

REGISTRY |= {STEPWISE + name: _stepwise(REGISTRY[name]) for name in ("rbf", "rbf-pairwise", "vote")}


def entry(name: str) -> Entry:
    """A classifier of the registry, with or without "sda+" before its name."""
    plain = name.removeprefix(STEPWISE)
    if plain not in REGISTRY or plain.startswith(STEPWISE):
        raise CellphenoError(
            f"There is no classifier called {name!r}. Choose from {', '.join(REGISTRY)}. "
            f"To select features first, put {STEPWISE} before any of them."
        )
    return REGISTRY[name] if plain == name else _stepwise(REGISTRY[plain])
