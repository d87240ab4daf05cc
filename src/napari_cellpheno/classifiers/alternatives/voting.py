"""Huang and Murphy's majority vote, with its members chosen on training cells alone."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.special import softmax
from sklearn.base import clone

from napari_cellpheno.classifiers.alternatives.meta import MetaClassifier
from napari_cellpheno.classifiers.alternatives.tuned import TunedClassifier, put_first
from napari_cellpheno.classifiers.arrays import Array, Indices
from napari_cellpheno.classifiers.training_data import TrainingData

_LABEL_NOISE = 0.001  # so that one wrong label cannot decide


class MajorityVote(MetaClassifier):
    """A majority vote [1]_ among the subset of classifiers that does best on held-out cells.

    A tie goes to the class with the highest mean posterior. Posteriors are the members' mean,
    levelled where the vote names another class.

    Parameters
    ----------
    candidates : sequence of classifiers
        Unfitted `KernelSVM`, `LinearDiscriminant`, `GentleBoosting`, `Forest`, `Networks` or
        `MixtureOfExperts` instances. Every subset is tried.

    Attributes
    ----------
    members_ : list of classifiers
        The fitted members of the vote.

    References
    ----------
    .. [1] Huang and Murphy (2004). BMC Bioinformatics 5:78.

    Examples
    --------
    >>> from napari_cellpheno.classifiers.alternatives import GentleBoosting, LinearDiscriminant
    >>> X = [[area] for area in [*range(10, 20), *range(50, 60)]]
    >>> vote = MajorityVote([GentleBoosting(), LinearDiscriminant()])
    >>> model = vote.fit(X, ["small"] * 10 + ["large"] * 10)
    >>> model.predict([[12], [57]]).tolist()
    ['small', 'large']
    """

    def __init__(self, candidates: Sequence[TunedClassifier]) -> None:
        self.candidates = candidates

    def _learn(self, cells: TrainingData) -> None:
        fitted = [clone(candidate) for candidate in self.candidates]
        held_out = []
        for model in fitted:
            ordered, search = model._fit(cells.X, cells.codes, cells.groups)
            scores = search.held_out_scores(model.settings_)[np.argsort(ordered.rows)]
            held_out.append(softmax(model.inverse_temperature_ * scores, axis=1))
        self.members_ = [fitted[number] for number in best_subset(np.array(held_out), cells.codes)]

    def _posteriors(self, X: Array) -> Array:
        posteriors = np.array([member.predict_proba(X) for member in self.members_])
        winners = _ballots(posteriors).sum(axis=0).argmax(axis=1)
        mean = put_first(posteriors.mean(axis=0), winners)
        return np.asarray(mean / mean.sum(axis=1, keepdims=True))


def best_subset(posteriors: Array, codes: Indices) -> tuple[int, ...]:
    """Of (candidates, cells, classes) posteriors, those whose mean has the least log loss.

    Among thousands of subsets, a count of right answers would mostly find the luckiest.
    """
    likelihoods = posteriors[:, np.arange(len(codes)), codes] + _LABEL_NOISE
    candidates = range(len(posteriors))
    subsets = (subset for size in candidates for subset in combinations(candidates, size + 1))
    return max(subsets, key=lambda subset: np.log(likelihoods[list(subset)].mean(axis=0)).sum())


def _ballots(posteriors: Array) -> Array:
    """A whole vote for the most probable class, and posteriors too small to outweigh one."""
    chosen = posteriors.argmax(axis=2)[..., None] == np.arange(posteriors.shape[2])
    return np.asarray(chosen + posteriors / 1000)
