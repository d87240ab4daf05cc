"""Huang and Murphy's majority vote, with its members chosen on training cells alone."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.special import softmax
from sklearn.base import clone

from napari_cellpheno.classifiers.alternatives.combined import Combined
from napari_cellpheno.classifiers.alternatives.tuned import Tuned, put_first
from napari_cellpheno.classifiers.arrays import Array, Indices
from napari_cellpheno.classifiers.training_data import Labelled

_SLIP = 0.001  # so that one wrong label cannot decide


class MajorityVote(Combined):
    """One vote for each of the subset of `candidates` that does best on held-out training cells.

    A tie goes to the class with the highest mean posterior. Posteriors are the members' mean,
    levelled where the vote names another class.

    Attributes
    ----------
    members_ : list of fitted estimators
    """

    def __init__(self, candidates: Sequence[Tuned]) -> None:
        self.candidates = candidates

    def _learn(self, cells: Labelled) -> None:
        fitted, held_out = [clone(candidate) for candidate in self.candidates], []
        for model in fitted:
            ordered, trials = model._fit(cells.X, cells.codes, cells.groups)
            scores = trials.held_out_scores(model.settings_)[np.argsort(ordered.rows)]
            held_out.append(softmax(model.sharpness_ * scores, axis=1))
        self.members_ = [fitted[number] for number in best_subset(np.array(held_out), cells.codes)]

    def _posteriors(self, X: Array) -> Array:
        opinions = np.array([member.predict_proba(X) for member in self.members_])
        mean = put_first(opinions.mean(axis=0), _ballots(opinions).sum(axis=0).argmax(axis=1))
        return np.asarray(mean / mean.sum(axis=1, keepdims=True))


def best_subset(opinions: Array, codes: Indices) -> tuple[int, ...]:
    """Of (candidates, cells, classes) posteriors, those whose mean has the least log loss.

    Among thousands of subsets, a count of right answers would mostly find the luckiest.
    """
    own, everyone = opinions[:, np.arange(len(codes)), codes] + _SLIP, range(len(opinions))
    return max(
        (subset for size in everyone for subset in combinations(everyone, size + 1)),
        key=lambda subset: np.log(own[list(subset)].mean(axis=0)).sum(),
    )


def _ballots(opinions: Array) -> Array:
    """A whole vote for the most probable class, and posteriors too small to outweigh one."""
    chosen = opinions.argmax(axis=2)[..., None] == np.arange(opinions.shape[2])
    return np.asarray(chosen + opinions / 1000)
