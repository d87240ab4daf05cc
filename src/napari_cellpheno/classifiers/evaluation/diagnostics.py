"""Diagnostics of the linear SVM: its learning curve, and the features that drive it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from napari_cellpheno.classifiers.arrays import Array, FeatureTable
from napari_cellpheno.classifiers.evaluation.cross_validation import ValidationPlan
from napari_cellpheno.classifiers.evaluation.groupings import Groupings
from napari_cellpheno.classifiers.svm.linear import LinearSVM

_FRACTIONS = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)
_WORTHWHILE_GAIN = 0.01


@dataclass(frozen=True, eq=False)
class LearningCurve:
    """Cross-validated scores of the linear SVM as the labels double, up to all of them.

    Attributes
    ----------
    labels : (points,) array of int
        The number of labels at each point, rising.
    accuracy, balanced_accuracy : (points,) array
        From 0 to 1.
    intervals : (points, 2) array
        The 95 % bounds of `balanced_accuracy`.

    Examples
    --------
    A curve that still rises, but has almost nothing left to gain:

    >>> scores = np.array([0.96, 0.98, 0.998])
    >>> curve = LearningCurve(np.array([50, 100, 200]), scores, scores, np.c_[scores, scores])
    >>> round(curve.gain_per_doubling, 3), round(curve.expected_gain, 3), curve.more_would_help
    (0.019, 0.002, False)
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
    X: FeatureTable,
    y: ArrayLike,
    *,
    wells: ArrayLike | None = None,
    fields: ArrayLike | None = None,
    plates: ArrayLike | None = None,
    times: ArrayLike | None = None,
) -> LearningCurve | None:
    """Cross-validate the linear SVM with 1/16, 1/8, 1/4, 1/2 and all of each class's labels.

    Every point is scored on the same held-out cells.

    Parameters
    ----------
    X : (cells, features) array or DataFrame
        Raw features. NaN and infinities count as missing.
    y : (cells,) array of str or int
        Each cell's phenotype.
    wells, fields : (cells,) array, optional
        Each cell's well and field, named uniquely across plates. The time points of a site are
        one field.
    plates, times : (cells,) array, optional
        Each cell's plate and time point.

    Returns
    -------
    LearningCurve or None
        None where `cross_validate` gives no score. A curve has three to five points.

    Examples
    --------
    >>> X = [[1.0], [2.0], [3.0], [11.0], [12.0], [13.0]]
    >>> y = ["small"] * 3 + ["large"] * 3
    >>> learning_curve(X, y).labels.tolist()
    [2, 4, 6]
    """
    plan = ValidationPlan.of(X, y, Groupings.of(y, plates, wells, fields, times))
    if plan is None:
        return None
    counts = np.bincount(plan.cells.codes)
    fraction_for = {int(np.ceil(fraction * counts).sum()): fraction for fraction in _FRACTIONS}
    results = [plan.score(LinearSVM(), fraction) for fraction in fraction_for.values()]
    return LearningCurve(
        labels=np.array(list(fraction_for)),
        accuracy=np.array([result.accuracy for result in results]),
        balanced_accuracy=np.array([result.balanced_accuracy for result in results]),
        intervals=np.array([result.balanced_accuracy_interval for result in results]),
    )


class Driver(NamedTuple):
    """A feature that moves a class's decision value.

    Attributes
    ----------
    feature : str or int
        Its name, else its column number.
    weight : float
        How far its range moves the value. Positive where high values speak for the class.
    """

    feature: str | int
    weight: float


def driving_features(linear_model: LinearSVM, n: int) -> dict[Any, list[Driver]]:
    """The features that move each class's decision value most.

    Parameters
    ----------
    linear_model : LinearSVM
        A fitted model.
    n : int
        The most features to list for a class.

    Returns
    -------
    dict
        From each class to a list of `Driver`, strongest first.

    Examples
    --------
    >>> model = LinearSVM().fit([[5.0, 1.0], [5.0, 9.0]], ["small", "large"])
    >>> [(each.feature, each.weight > 0) for each in driving_features(model, 2)["large"]]
    [(1, True)]
    """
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
