"""The scores of a cross-validation: accuracies, their intervals, and the confidence curve."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_cellpheno.classifiers.arrays import Array, Indices
from napari_cellpheno.classifiers.evaluation.proportions import effective_cells, ratio, wilson
from napari_cellpheno.classifiers.folds import HeldOut, encode


@dataclass(frozen=True, eq=False)
class ConfidenceCurve:
    """Accuracy and cells kept as cells below a confidence are dropped, as in Figure 5 of [1]_.

    Attributes
    ----------
    thresholds : (101,) array
        Confidences from 0 to 1.
    accuracy : (101,) array
        Among the cells kept. NaN where there is none.
    share_kept : (101,) array
        The fraction of cells that are kept.
    vanishes_at : float
        The threshold above which no cell is predicted as `first_to_vanish`.
    first_to_vanish : str or int
        The first class to be lost. Classes that are never predicted are not considered.

    References
    ----------
    .. [1] Abbas, Dijkstra and Heskes (2014). A comparative study of cell classifiers for
       image-based high-throughput screening. BMC Bioinformatics 15:342.
    """

    thresholds: Array
    accuracy: Array
    share_kept: Array
    vanishes_at: float
    first_to_vanish: str | int


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """Each labelled cell's posteriors from a model that never saw it, and the scores they give.

    Attributes
    ----------
    held_out : {"plates", "wells", "fields", "cells"}
        What was kept whole in a fold.
    folds : int
        The number of folds.
    classes : (classes,) array
        The sorted labels. Columns and per-class scores are in this order.
    truth : (cells,) array
        The labels, row-aligned with X like the rest.
    probabilities : (cells, classes) array
        The held-out posteriors.
    scored : (cells,) bool array
        False where holding the cell out left no example of its class to learn from, where its
        well or field would give its class away, or where there were so many labels that it was
        not sampled. Such cells count in no score.
    units : (cells,) int array
        Equal for cells that were held out as one.
    across_plates : CrossValidation or None
        The same with whole plates held out, if two classes are each labelled on several.
    """

    held_out: HeldOut
    folds: int
    classes: Array
    truth: Array
    probabilities: Array
    scored: Array
    units: Indices
    across_plates: "CrossValidation | None" = None

    @cached_property
    def predicted(self) -> Array:
        """The most probable class of each cell."""
        predicted: Array = self.classes[self.probabilities.argmax(axis=1)]
        return predicted

    @cached_property
    def confusion(self) -> Indices:
        """Counts, with a row for each true class and a column for each predicted one."""
        counts = np.zeros((len(self.classes),) * 2, np.intp)
        np.add.at(counts, (self._codes, self.probabilities[self.scored].argmax(axis=1)), 1)
        return counts

    @property
    def recall(self) -> Array:
        """For each class, the fraction of its cells that were predicted as it, or NaN."""
        return ratio(self.confusion.diagonal(), self.confusion.sum(axis=1))

    @property
    def precision(self) -> Array:
        """For each class, the fraction of the cells predicted as it that are right, or NaN."""
        return ratio(self.confusion.diagonal(), self.confusion.sum(axis=0))

    @property
    def accuracy(self) -> float:
        """The fraction of the scored cells that were predicted correctly."""
        return float(self._correct.mean())

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that could be scored."""
        return float(np.nanmean(self.recall))

    @property
    def accuracy_interval(self) -> tuple[float, float]:
        """The 95 % interval of `accuracy`, wider if cells of a well or field fail together."""
        return self._interval(self.accuracy, np.ones(len(self._codes)), self.accuracy)

    @property
    def balanced_accuracy_interval(self) -> tuple[float, float]:
        """The 95 % interval of `balanced_accuracy`, made like `accuracy_interval`."""
        weights = 1 / self.confusion.sum(axis=1)[self._codes]
        return self._interval(self.balanced_accuracy, weights, self.recall[self._codes])

    def confidence_curve(self) -> ConfidenceCurve:
        """Accuracy and fraction of cells kept at thresholds from 0 to 1 in steps of 0.01."""
        confidence = self.probabilities[self.scored].max(axis=1)
        called, which = np.unique(self.predicted[self.scored], return_inverse=True)
        highest = np.zeros(len(called))
        np.maximum.at(highest, which, confidence)
        thresholds = np.arange(101) / 100
        kept = confidence >= thresholds[:, None]
        return ConfidenceCurve(
            thresholds,
            accuracy=ratio((kept & self._correct).sum(axis=1), kept.sum(axis=1)),
            share_kept=kept.mean(axis=1),
            vanishes_at=float(highest.min()),
            first_to_vanish=called.tolist()[highest.argmin()],
        )

    def disputed(self) -> Indices:
        """Rows of X predicted as another class, the most confidently contradicted first."""
        rows = np.flatnonzero(self.scored)
        lead = self.probabilities[rows].max(axis=1) - self.probabilities[rows, self._codes]
        wrong = ~self._correct
        return rows[wrong][np.argsort(-lead[wrong], kind="stable")]

    @cached_property
    def _codes(self) -> Indices:
        return np.searchsorted(self.classes, self.truth[self.scored])

    @cached_property
    def _correct(self) -> Array:
        correct: Array = (self.predicted == self.truth)[self.scored]
        return correct

    def _interval(
        self, score: float, weights: Array, expected: Array | float
    ) -> tuple[float, float]:
        """Wilson's interval, at the effective sample size of the held-out units."""
        weights = weights / weights.sum()
        by_unit = np.bincount(encode(self.units[self.scored]), weights * (self._correct - expected))
        variance = (by_unit**2).sum() * len(by_unit) / max(len(by_unit) - 1, 1)
        cells = np.fmin(1 / (weights**2).sum(), effective_cells(score, variance, len(by_unit)))
        low, high = wilson(score, cells)
        return float(low), float(high)
