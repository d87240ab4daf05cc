"""The classifiers that scikit-learn has, given the same scaling and calibration as the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from sklearn.covariance import empirical_covariance, shrunk_covariance
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, RandomForestClassifier
from sklearn.neural_network import MLPClassifier

from napari_cellpheno.classifiers.alternatives.scalings import MOST_AXES, ScalingName, leading_axes
from napari_cellpheno.classifiers.alternatives.tuned import Machine, Refits, Tuned
from napari_cellpheno.classifiers.arrays import Array, Indices
from napari_cellpheno.classifiers.tuning import Axis

_SHRINKAGE = Axis([0.003, 0.03, 0.1, 0.3, 0.7], default=0.1)
_RIDGE = 1e-10
_UNSEEN = 0.01  # added to a share of votes, so that a class with none is not ruled out


@dataclass(frozen=True)
class _LogOdds:
    model: Any
    gain: float = 1.0

    def __call__(self, scaled: Array) -> Array:
        return np.asarray(np.log(self.model.predict_proba(self.gain * scaled) + _UNSEEN))


class LinearDiscriminant(Tuned):
    """LDA that copes with linearly dependent features, and with more features than cells.

    With `shrink`, the covariance is drawn towards a sphere by a tuned amount, and more than 256
    features give way to their leading principal components. Without, dependent features have the
    effect that they have under the pseudo-inverse of Abbas 2014: none.
    """

    def __init__(self, scaling: ScalingName = "normal", shrink: bool = True) -> None:
        self.scaling, self.shrink = scaling, shrink

    def _axes(self, trials: Refits) -> Sequence[Axis]:
        return [_SHRINKAGE if self.shrink else Axis([0.0], 0.0)]

    def _train(self, scaled: Array, codes: Indices, *settings: float) -> Machine:
        # Twice over, as scikit-learn takes no class of one cell. Means and covariance are the same.
        X, y = np.tile(scaled.astype(float), (2, 1)), np.tile(codes, 2)
        lda = LinearDiscriminantAnalysis("lsqr", covariance_estimator=_Covariance(settings[0]))
        if self.shrink and X.shape[1] > MOST_AXES:
            axes = leading_axes(scaled - scaled.mean(axis=0))[1]
            lda.fit(X @ axes.T, y)
            return _Planes(lda.coef_ @ axes, lda.intercept_)
        lda.fit(X, y)
        return _Planes(lda.coef_, lda.intercept_)


@dataclass
class _Covariance:
    shrinkage: float

    def fit(self, X: Array) -> None:
        """The tiny ridge lets a feature that is constant within classes tell them apart."""
        shrunk = shrunk_covariance(empirical_covariance(X), self.shrinkage)
        self.covariance_ = shrunk + _RIDGE * np.eye(len(shrunk))


@dataclass(frozen=True)
class _Planes:
    weights: Array
    intercepts: Array

    def __call__(self, scaled: Array) -> Array:
        decided = scaled @ self.weights.T + self.intercepts
        return np.asarray(decided * [0, 1] if len(self.weights) == 1 else decided)


class Forest(Tuned):
    """A random forest."""

    scaling = "raw"

    def __init__(self, trees: int = 100) -> None:
        self.trees = trees

    def _train(self, scaled: Array, codes: Indices, *settings: float) -> Machine:
        return _LogOdds(RandomForestClassifier(self.trees, random_state=0).fit(scaled, codes))


class Networks(Tuned):
    """A network with one hidden layer of tanh units, or an ensemble of `members` of them.

    Weight decay takes the place of the stop set of Huang and Murphy, which rare phenotypes
    cannot spare cells for.
    """

    def __init__(
        self,
        ensemble: Literal["adaboost", "bagging"] | None = None,
        members: int = 8,
        hidden: int = 20,
        scaling: ScalingName = "robust",
    ) -> None:
        self.ensemble, self.members = ensemble, members
        self.hidden, self.scaling = hidden, scaling

    def _train(self, scaled: Array, codes: Indices, *settings: float) -> Machine:
        network = _Network(
            (self.hidden,), "tanh", alpha=0.3, learning_rate_init=0.02, tol=3e-3,
            n_iter_no_change=4, max_iter=5000, random_state=0,
        )  # fmt: skip
        gain = float(np.sqrt(scaled.shape[1]))  # to variances of 1
        if self.ensemble == "adaboost":
            boosted = AdaBoostClassifier(network, n_estimators=self.members, random_state=0)
            return _Votes(boosted.fit(gain * scaled, codes), gain)
        if self.ensemble == "bagging":
            network = BaggingClassifier(network, self.members, random_state=0)
        return _LogOdds(network.fit(gain * scaled, codes), gain)


class _Network(MLPClassifier):  # type: ignore[misc]
    def fit(self, X: Array, y: Indices, sample_weight: Array | None = None) -> Self:
        """Weighted cells are resampled, as in AdaBoost.M1; bagging's whole counts are repeated."""
        if sample_weight is not None:
            counts = sample_weight
            if (counts % 1).any():
                counts = np.random.default_rng(self.random_state).multinomial(len(y), counts)
            # One cell of each class stays, so that every member knows them all.
            first = np.unique(y, return_index=True)[1]
            rows = np.concatenate([first, np.repeat(np.arange(len(y)), counts.astype(int))])
            X, y = X[rows], y[rows]
        super().fit(X, y)
        return self


@dataclass(frozen=True)
class _Votes:
    boosted: Any
    gain: float

    def __call__(self, scaled: Array) -> Array:
        shares = np.zeros((len(scaled), self.boosted.n_classes_))
        weights = self.boosted.estimator_weights_
        for member, weight in zip(self.boosted.estimators_, weights / weights.sum(), strict=False):
            shares[np.arange(len(scaled)), member.predict(self.gain * scaled)] += weight
        return np.log(shares + _UNSEEN)
