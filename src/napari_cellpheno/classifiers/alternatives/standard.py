"""The classifiers that scikit-learn has, given the same scaling and calibration as the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from sklearn.covariance import empirical_covariance, shrunk_covariance
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, RandomForestClassifier
from sklearn.neural_network import MLPClassifier

from napari_cellpheno.classifiers.alternatives.scalers import (
    MAX_COMPONENTS,
    ScalingName,
    leading_axes,
)
from napari_cellpheno.classifiers.alternatives.tuned import (
    DecisionFunction,
    RefitSearch,
    TunedClassifier,
)
from napari_cellpheno.classifiers.arrays import Array, Indices
from napari_cellpheno.classifiers.tuning import GridAxis

_SHRINKAGE = GridAxis([0.003, 0.03, 0.1, 0.3, 0.7], default=0.1)
_RIDGE = 1e-10
_SMOOTHING = 0.01  # added to a fraction of votes, so that a class with none is not ruled out


@dataclass(frozen=True)
class _LogOdds:
    """The logarithms of a fitted model's posteriors, as decision values."""

    model: Any
    gain: float = 1.0

    def __call__(self, scaled: Array) -> Array:
        return np.asarray(np.log(self.model.predict_proba(self.gain * scaled) + _SMOOTHING))


class LinearDiscriminant(TunedClassifier):
    """Linear discriminant analysis that copes with dependent features, and with few cells.

    Parameters
    ----------
    scaling : {"robust", "normal", "whitened", "unit", "raw"}
        How features are made comparable; see `scalers.learn_scaling`.
    shrink : bool
        Whether the covariance is drawn towards a sphere by a tuned amount. More than 256 features
        then give way to their leading principal components. Without it, dependent features have
        the effect that they have under the pseudo-inverse of [1]_: none.

    References
    ----------
    .. [1] Abbas, Dijkstra and Heskes (2014). A comparative study of cell classifiers for
       image-based high-throughput screening. BMC Bioinformatics 15:342.

    Examples
    --------
    >>> X = [[area] for area in [*range(10, 20), *range(50, 60)]]
    >>> model = LinearDiscriminant().fit(X, ["small"] * 10 + ["large"] * 10)
    >>> model.predict([[12], [57]]).tolist()
    ['small', 'large']
    """

    def __init__(self, scaling: ScalingName = "normal", shrink: bool = True) -> None:
        self.scaling = scaling
        self.shrink = shrink

    def _axes(self, search: RefitSearch) -> Sequence[GridAxis]:
        return [_SHRINKAGE if self.shrink else GridAxis([0.0], 0.0)]

    def _train(self, scaled: Array, codes: Indices, *settings: float) -> DecisionFunction:
        # Twice over, as scikit-learn takes no class of one cell. Means and covariance are the same.
        X, y = np.tile(scaled.astype(float), (2, 1)), np.tile(codes, 2)
        lda = LinearDiscriminantAnalysis("lsqr", covariance_estimator=_Covariance(settings[0]))
        if self.shrink and X.shape[1] > MAX_COMPONENTS:
            axes = leading_axes(scaled - scaled.mean(axis=0))[1]
            lda.fit(X @ axes.T, y)
            return _Hyperplanes(lda.coef_ @ axes, lda.intercept_)
        lda.fit(X, y)
        return _Hyperplanes(lda.coef_, lda.intercept_)


@dataclass
class _Covariance:
    """A shrunk covariance estimator, for scikit-learn's LDA."""

    shrinkage: float

    def fit(self, X: Array) -> None:
        """The tiny ridge lets a feature that is constant within classes tell them apart."""
        shrunk = shrunk_covariance(empirical_covariance(X), self.shrinkage)
        self.covariance_ = shrunk + _RIDGE * np.eye(len(shrunk))


@dataclass(frozen=True)
class _Hyperplanes:
    """Linear decision values. With two classes there is one plane, and the first scores 0."""

    weights: Array
    intercepts: Array

    def __call__(self, scaled: Array) -> Array:
        decisions = scaled @ self.weights.T + self.intercepts
        return np.asarray(decisions * [0, 1] if len(self.weights) == 1 else decisions)


class Forest(TunedClassifier):
    """A random forest with calibrated posteriors, on features in their own units.

    Parameters
    ----------
    trees : int
        The number of trees.

    Examples
    --------
    >>> X = [[area] for area in [*range(10, 20), *range(50, 60)]]
    >>> model = Forest(10).fit(X, ["small"] * 10 + ["large"] * 10)
    >>> model.predict([[12], [57]]).tolist()
    ['small', 'large']
    """

    scaling = "raw"

    def __init__(self, trees: int = 100) -> None:
        self.trees = trees

    def _train(self, scaled: Array, codes: Indices, *settings: float) -> DecisionFunction:
        return _LogOdds(RandomForestClassifier(self.trees, random_state=0).fit(scaled, codes))


class Networks(TunedClassifier):
    """A neural network with one hidden layer, or an ensemble of them, as in [1]_.

    Weight decay takes the place of that paper's stop set, which rare phenotypes cannot spare
    cells for.

    Parameters
    ----------
    ensemble : {"adaboost", "bagging"}, optional
        How several networks are combined. By default there is one.
    members : int
        The number of networks in an ensemble.
    hidden : int
        Tanh units in each network.
    scaling : {"robust", "normal", "whitened", "unit", "raw"}
        How features are made comparable; see `scalers.learn_scaling`.

    References
    ----------
    .. [1] Huang and Murphy (2004). BMC Bioinformatics 5:78.

    Examples
    --------
    >>> X = [[area] for area in [*range(10, 20), *range(50, 60)]]
    >>> model = Networks().fit(X, ["small"] * 10 + ["large"] * 10)
    >>> model.predict([[12], [57]]).tolist()
    ['small', 'large']
    """

    def __init__(
        self,
        ensemble: Literal["adaboost", "bagging"] | None = None,
        members: int = 8,
        hidden: int = 20,
        scaling: ScalingName = "robust",
    ) -> None:
        self.ensemble = ensemble
        self.members = members
        self.hidden = hidden
        self.scaling = scaling

    def _train(self, scaled: Array, codes: Indices, *settings: float) -> DecisionFunction:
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
    """A multilayer perceptron that takes the sample weights of an ensemble."""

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
    """The logarithms of AdaBoost's weighted votes, as decision values."""

    boosted: Any
    gain: float

    def __call__(self, scaled: Array) -> Array:
        fractions = np.zeros((len(scaled), self.boosted.n_classes_))
        weights = self.boosted.estimator_weights_
        for member, weight in zip(self.boosted.estimators_, weights / weights.sum(), strict=False):
            fractions[np.arange(len(scaled)), member.predict(self.gain * scaled)] += weight
        return np.log(fractions + _SMOOTHING)
