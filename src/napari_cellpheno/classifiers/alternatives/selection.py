"""Feature selection by stepwise discriminant analysis (Jennrich 1977), as in Huang and Murphy."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import fdtrc
from sklearn.base import clone

from napari_cellpheno.classifiers.alternatives.meta import MetaClassifier
from napari_cellpheno.classifiers.arrays import Array, Indices
from napari_cellpheno.classifiers.base import fit
from napari_cellpheno.classifiers.folds import encode
from napari_cellpheno.classifiers.scaling import Scaling
from napari_cellpheno.classifiers.training_data import TrainingData

_P_TO_KEEP = 1e-4
_P_TO_ENTER = 0.15  # and to stay
# Added to both scatters, so that a combination of the members gains nothing, and a feature that is
# constant within classes divides nothing by zero.
_RIDGE = 1e-8
_MAX_STEPS = 200


class SelectedFeature(NamedTuple):
    """A column, with its F statistic, that one's p-value and Wilks' lambda as it entered."""

    column: int
    F: float
    p: float
    wilks_lambda: float


class _Scatter:
    """A scatter matrix, of which only the members' rows are ever computed."""

    def __init__(self, deviations: Array) -> None:
        self._ridge = _RIDGE * len(deviations)
        self._diagonal: Array = (deviations**2).sum(axis=0) + self._ridge
        self._deviations = deviations
        self._rows: dict[int, Array] = {}

    def residuals(self, members: list[int]) -> Array:
        """The scatter of each column that the members other than itself do not explain."""
        if not members:
            return self._diagonal
        for column in set(members) - set(self._rows):
            self._rows[column] = self._deviations[:, column] @ self._deviations
        rows = np.array([self._rows[column] for column in members])
        inverse = np.linalg.inv(rows[:, members] + self._ridge * np.eye(len(members)))
        left: Array = self._diagonal - (rows * (inverse @ rows)).sum(axis=0)
        left[members] = 1 / inverse.diagonal()
        return left.clip(self._ridge)


def stepwise_discriminants(X: Array, codes: Indices) -> list[SelectedFeature]:
    """Select features by stepwise discriminant analysis, as [1]_ did.

    Each step adds the feature that lowers Wilks' lambda most, if p ≤ 0.15, or drops one that no
    longer meets that level.

    Parameters
    ----------
    X : (cells, features) array
        Finite values.
    codes : (cells,) array of int
        Each cell's class, from 0.

    Returns
    -------
    list of SelectedFeature
        The `column`, `F`, `p` and `wilks_lambda` of each feature that remains, in order of entry.

    References
    ----------
    .. [1] Huang and Murphy (2004). BMC Bioinformatics 5:78.

    Examples
    --------
    >>> X = np.array([[1, 1.0], [2, 2.0], [1, 3.0], [1, 11.0], [2, 12.0], [1, 13.0]])
    >>> [each.column for each in stepwise_discriminants(X, np.array([0, 0, 0, 1, 1, 1]))]
    [1]
    """
    centred = X - X.mean(axis=0, dtype=float)
    centred /= np.where(np.ptp(X, axis=0) > 0, centred.std(axis=0), np.inf)
    means = np.array([centred[codes == code].mean(axis=0) for code in range(codes.max() + 1)])
    within, total = _Scatter(centred - means[codes]), _Scatter(centred)
    members: dict[int, SelectedFeature] = {}
    wilks = 1.0
    between = len(means) - 1
    for _ in range(_MAX_STEPS):
        inside = list(members)
        degrees_of_freedom = len(X) - len(means) - len(members)
        gain = total.residuals(inside) / within.residuals(inside)
        if inside:
            weakest = min(inside, key=gain.__getitem__)
            _, p = _f_test(gain[weakest], between, degrees_of_freedom + 1)
            if p > _P_TO_ENTER:
                wilks *= gain[weakest]
                del members[weakest]
                continue
        gain[inside] = 1
        strongest = int(gain.argmax())
        F, p = _f_test(gain[strongest], between, degrees_of_freedom)
        if p > _P_TO_ENTER:
            break
        wilks /= gain[strongest]
        members[strongest] = SelectedFeature(strongest, F, p, float(wilks))
    return list(members.values())


def _f_test(gain: float, between: int, degrees_of_freedom: int) -> tuple[float, float]:
    """F and its p-value, for a feature that divides Wilks' lambda by `gain`."""
    F = max(gain - 1, 0) * degrees_of_freedom / between
    p = fdtrc(between, degrees_of_freedom, F) if degrees_of_freedom > 0 else 1.0
    return float(F), float(p)


def ranked_features(X: Array, y: Array) -> tuple[Indices, int]:
    """Every raw column, best first, and how many of them to keep (at least one).

    Those that entered with p < 0.0001 come first and then the other members, each by F at entry.
    Columns that did not enter follow in a seeded random order, as in the paper's Figure 4.
    """
    members = stepwise_discriminants(Scaling.for_distances(X).apply(X), encode(y))
    members.sort(key=lambda member: (member.p >= _P_TO_KEEP, -member.F))
    ranked = np.array([member.column for member in members], np.intp)
    others = np.random.default_rng(0).permutation(np.setdiff1d(np.arange(X.shape[1]), ranked))
    significant = sum(member.p < _P_TO_KEEP for member in members)
    return np.concatenate([ranked, others]), max(significant, 1)


class Stepwise(MetaClassifier):
    """A classifier on the features that stepwise discriminant analysis ranks highest, as in [1]_.

    Parameters
    ----------
    estimator : classifier
        A copy of it is fitted on the selected features.
    count : int, optional
        How many features to keep. By default, those that entered with p < 0.0001.

    Attributes
    ----------
    columns_ : array of int
        The features kept, best first.
    estimator_ : classifier
        The fitted copy.

    References
    ----------
    .. [1] Huang and Murphy (2004). BMC Bioinformatics 5:78.

    Examples
    --------
    >>> from napari_cellpheno.classifiers import LinearSVM
    >>> X = [[area % 2, area] for area in [*range(10, 20), *range(50, 60)]]
    >>> Stepwise(LinearSVM()).fit(X, ["small"] * 10 + ["large"] * 10).columns_.tolist()
    [1]
    """

    columns_: Indices

    def __init__(self, estimator: Any, count: int | None = None) -> None:
        self.estimator = estimator
        self.count = count

    def _learn(self, cells: TrainingData) -> None:
        ranked, significant = ranked_features(cells.X, cells.codes)
        self.columns_ = ranked[: self.count or significant]
        X = cells.X[:, self.columns_]
        self.estimator_ = fit(clone(self.estimator), X, cells.codes, cells.groups)

    def _posteriors(self, X: Array) -> Array:
        posteriors: Array = self.estimator_.predict_proba(X[:, self.columns_])
        return posteriors
