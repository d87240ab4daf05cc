"""Answers to "would more labels help?" and "what is the classifier looking at?"."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from napari_cellpheno.classifiers.arrays import Array, Table
from napari_cellpheno.classifiers.evaluation.cross_validation import Validation
from napari_cellpheno.classifiers.svm.linear import LinearSVM

_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)
_WORTHWHILE_GAIN = 0.01


@dataclass(frozen=True, eq=False)
class LearningCurve:
    """Cross-validated scores of the linear SVM as the labels double, up to all of them.

    `intervals` has the 95 % bounds of `balanced_accuracy`, one row for each point.
    """

    labels: Array
    accuracy: Array
    balanced_accuracy: Array
    intervals: Array

    @property
    def gain_per_doubling(self) -> float:
        """The slope of balanced accuracy over the last two doublings."""
        return float(np.polyfit(np.log2(self.labels[-3:]), self.balanced_accuracy[-3:], 1)[0])

    @property
    def expected_gain(self) -> float:
        """The balanced accuracy that twice the labels promise to add, from 0 to 1.

        It is `gain_per_doubling`, but no more than what is still missing to 100 %.
        """
        headroom = 1 - float(self.balanced_accuracy[-1])
        return max(min(self.gain_per_doubling, headroom), 0.0)

    @property
    def more_would_help(self) -> bool:
        """Whether twice the labels promise a percentage point of balanced accuracy or more."""
        return self.expected_gain >= _WORTHWHILE_GAIN


def learning_curve(
    X: Table, y: ArrayLike, *, wells: ArrayLike | None = None, fields: ArrayLike | None = None
) -> LearningCurve | None:
    """Every point is scored on the same held-out cells. None when `cross_validate` gives None."""
    validation = Validation.plan(X, y, wells, fields)
    if validation is None:
        return None
    counts = np.bincount(validation.cells.codes)
    share_for = {int(np.ceil(share * counts).sum()): share for share in _SHARES}
    results = [validation.score(LinearSVM(), share) for share in share_for.values()]
    return LearningCurve(
        labels=np.array(list(share_for)),
        accuracy=np.array([result.accuracy for result in results]),
        balanced_accuracy=np.array([result.balanced_accuracy for result in results]),
        intervals=np.array([result.balanced_accuracy_interval for result in results]),
    )


class Driver(NamedTuple):
    """A feature's name (else its column number) and how far its range moves a decision value.

    The weight is positive where high values speak for the phenotype.
    """

    feature: str | int
    weight: float


def driving_features(linear_model: LinearSVM, n: int) -> dict[Any, list[Driver]]:
    """For each class, the `n` features that move its decision value most, strongest first."""
    check_is_fitted(linear_model)
    names = getattr(linear_model, "feature_names_in_", range(linear_model.n_features_in_))
    per_range = linear_model.coef_ * linear_model.scaling_.weight
    return {
        phenotype: [
            Driver(names[column], float(weights[column]))
            for column in np.argsort(-abs(weights), kind="stable")[: max(n, 0)].tolist()
            if weights[column]
        ]
        for phenotype, weights in zip(linear_model.classes_.tolist(), per_range, strict=True)
    }
