"""Gentle boosting on regression stumps, for each class apart or as CellProfiler Analyst does it."""

from dataclasses import dataclass

import numpy as np
from sklearn.utils.validation import check_is_fitted

from napari_cellpheno.classifiers.alternatives.tuned import TunedClassifier
from napari_cellpheno.classifiers.arrays import Array, Indices
from napari_cellpheno.kernel import summing_kernel

_BINS = 256  # a feature with more distinct values is cut only at its quantiles
_EMPTY = 1e-12  # of a class's weight; less than this on one side is rounding


@dataclass(frozen=True)
class Stumps:
    """A sum of one-feature rules, as (rounds, classes) arrays.

    A class gains `above` if the feature is over the threshold, else `below`.
    """

    feature: Indices
    threshold: Array
    above: Array
    below: Array

    def __call__(self, scaled: Array) -> Array:
        passed = scaled[:, self.feature] > self.threshold
        return np.asarray(np.where(passed, self.above, self.below).sum(axis=1))


class GentleBoosting(TunedClassifier):
    """Gentle boosting of regression stumps, on features in their own units, as compared in [1]_.

    Parameters
    ----------
    stumps : int
        Rounds of boosting.
    joint : bool
        As in CellProfiler Analyst: each round has one feature and threshold for all the classes,
        and the classes weigh the same whatever their sizes.

    References
    ----------
    .. [1] Abbas, Dijkstra and Heskes (2014). A comparative study of cell classifiers for
       image-based high-throughput screening. BMC Bioinformatics 15:342.

    Examples
    --------
    >>> X = [[area] for area in [*range(10, 20), *range(50, 60)]]
    >>> model = GentleBoosting().fit(X, ["small"] * 10 + ["large"] * 10)
    >>> model.predict([[12], [57]]).tolist()
    ['small', 'large']
    """

    scaling = "raw"
    decision_: Stumps

    def __init__(self, stumps: int = 50, joint: bool = False) -> None:
        self.stumps = stumps
        self.joint = joint

    def rules(self) -> list[str]:
        """The whole model in words, with repeated rules added up. The highest total wins."""
        check_is_fitted(self)
        columns = [f"feature {number + 1}" for number in range(self.n_features_in_)]
        names = getattr(self, "feature_names_in_", columns)
        stumps = self.decision_
        classes = np.arange(len(self.classes_))
        sharing_splits = [classes] if self.joint else list(classes[:, None])
        rules = []
        for codes in sharing_splits:
            feature, threshold = stumps.feature[:, codes[0]], stumps.threshold[:, codes[0]]
            for column, cut in dict.fromkeys(zip(feature, threshold, strict=True)):
                rounds = (feature == column) & (threshold == cut)
                above, below = (
                    ", ".join(f"{self.classes_[k]} {side[rounds, k].sum():+.3f}" for k in codes)
                    for side in (stumps.above, stumps.below)
                )
                rules.append(f"If {names[column]} > {cut!s} then {above}; else {below}")
        return rules

    def _train(self, scaled: Array, codes: Indices, *settings: float) -> Stumps:
        return boost(scaled, codes, self.stumps, self.joint)


def boost(X: Array, codes: Indices, rounds: int, joint: bool) -> Stumps:
    """Fit stumps for `rounds`, or until every class has had one that makes no error.

    Such a class no longer counts in a joint choice. In CellProfiler Analyst it does, and its stump
    is then chosen in every round, while the other classes learn nothing.
    """
    cuts = [_cuts(column) for column in X.T]
    bins = np.array([np.searchsorted(*pair) for pair in zip(cuts, X.T, strict=True)], np.uint8)
    counts = np.array([len(each) for each in cuts])
    classes = codes.max() + 1
    signs = np.where(codes[:, None] == np.arange(classes), 1.0, -1.0)
    base = 1 / np.bincount(codes)[codes, None] if joint else 1.0
    scores = np.zeros(signs.shape)
    unsolved = np.ones(classes, bool)
    found = []
    for _ in range(rounds):
        losses = -signs * scores
        weights = base * np.exp(losses - losses.max(axis=0))
        weights /= weights.sum(axis=0)
        feature, cut = np.zeros((2, classes), np.intp)
        active = weights * unsolved if joint else weights
        _best_cuts(bins, counts, np.hstack([active, active * signs]), joint, feature, cut)
        passed = (bins[feature] > cut[:, None]).T
        above, below = (_mean(signs, weights * side) for side in (passed, ~passed))
        step = np.where(passed, above, below)
        scores += step
        threshold = [cuts[column][at] for column, at in zip(feature, cut, strict=True)]
        found.append((feature, threshold, above, below))
        unsolved &= abs(step - signs).max(axis=0) > 1e-9
        if not unsolved.any():
            break
    return Stumps(*map(np.array, zip(*found, strict=True)))


def _cuts(column: Array) -> Array:
    """A feature's candidate thresholds: observed values, ending with the greatest."""
    values = np.unique(column)
    if len(values) <= _BINS:
        return values
    return np.unique(np.sort(column)[np.linspace(0, len(column) - 1, _BINS).round().astype(int)])


def _mean(signs: Array, weights: Array) -> Array:
    return np.asarray((weights * signs).sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-300))


@summing_kernel
def _best_cuts(
    bins: Array, counts: Indices, weights: Array, joint: bool, feature: Indices, cut: Indices
) -> None:
    """Fill `feature` and `cut` with each class's split of least weighted squared error.

    `weights` has a column for each class, and then those columns times the targets.
    """
    width, classes = weights.shape[1], len(feature)
    sums = np.empty((_BINS, width))
    total = weights.sum(axis=0)
    gains = np.empty(classes)
    best = np.full(classes, -1.0)
    for column in range(len(bins)):
        sums[: counts[column]] = 0
        for row in range(len(weights)):
            place = bins[column, row]
            for k in range(width):
                sums[place, k] += weights[row, k]
        for at in range(counts[column] - 1):
            shared = 0.0
            for k in range(classes):
                under, signed = sums[at, k], sums[at, classes + k]
                sums[at + 1, k] += under
                sums[at + 1, classes + k] += signed
                over = max(total[k] - under, 0.0) + _EMPTY
                rest = total[classes + k] - signed
                under += _EMPTY
                gains[k] = (signed * signed * over + rest * rest * under) / (under * over)
                shared += gains[k]
            for k in range(1 if joint else classes):
                gain = shared if joint else gains[k]
                if gain > best[k]:
                    best[k], feature[k], cut[k] = gain, column, at
    if joint:
        feature[:], cut[:] = feature[0], cut[0]
