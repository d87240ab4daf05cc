"""A mixture of experts (Jacobs et al. 1991) whose experts are small neural networks."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from napari_cellpheno.classifiers.alternatives.scalers import ScalingName
from napari_cellpheno.classifiers.alternatives.tuned import DecisionFunction, TunedClassifier
from napari_cellpheno.classifiers.arrays import Array, Indices

_DECAY = 1.0
_STEPS = 80


class MixtureOfExperts(TunedClassifier):
    """One-hidden-layer networks, and a softmax gate that weights them for each cell, as in [1]_.

    Gate and experts are trained together on the log-likelihood, with weight decay.

    Parameters
    ----------
    experts : int
        The number of networks.
    hidden : int
        Tanh units in each.
    scaling : {"robust", "normal", "whitened", "unit", "raw"}
        How features are made comparable; see `scalers.learn_scaling`.

    References
    ----------
    .. [1] Huang and Murphy (2004). BMC Bioinformatics 5:78.

    Examples
    --------
    >>> X = [[area] for area in [*range(10, 20), *range(50, 60)]]
    >>> model = MixtureOfExperts().fit(X, ["small"] * 10 + ["large"] * 10)
    >>> model.predict([[12], [57]]).tolist()
    ['small', 'large']
    """

    def __init__(self, experts: int = 3, hidden: int = 12, scaling: ScalingName = "robust") -> None:
        self.experts = experts
        self.hidden = hidden
        self.scaling = scaling

    def _train(self, scaled: Array, codes: Indices, *settings: float) -> DecisionFunction:
        start = Mixture.random(scaled.shape[1], self.experts, self.hidden, int(codes.max()) + 1)
        inputs = Mixture.inputs(scaled)
        best = minimize(
            lambda weights: replace(start, weights=weights).loss_and_gradient(inputs, codes),
            start.weights,
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": _STEPS},
        )
        return replace(start, weights=best.x)


@dataclass(frozen=True)
class Mixture:
    """The gate and experts, as one vector of weights for the optimiser.

    `weights` holds those into the gate and the hidden units, out of the units, and biases.
    """

    experts: int
    hidden: int
    classes: int
    weights: Array

    @classmethod
    def random(cls, features: int, experts: int, hidden: int, classes: int) -> "Mixture":
        size = (features + 1 + classes) * experts * (hidden + 1)
        weights = np.random.default_rng(0).normal(0, 0.5 / np.sqrt(features + hidden), size)
        return cls(experts, hidden, classes, weights)

    @staticmethod
    def inputs(scaled: Array) -> Array:
        """The networks' inputs: features with variances of 1, and a column of ones."""
        return np.column_stack([scaled * np.sqrt(scaled.shape[1]), np.ones(len(scaled))])

    def __call__(self, scaled: Array) -> Array:
        gate, _, posteriors = self._forward(self.inputs(scaled))
        return np.asarray(np.log((gate * posteriors).sum(axis=0).T + 1e-12))

    def loss_and_gradient(self, inputs: Array, codes: Indices) -> tuple[float, Array]:
        """The penalised negative log-likelihood, and its gradient by `weights`."""
        gate, units, posteriors = self._forward(inputs)
        cells = np.arange(len(codes))
        joint = gate * posteriors[:, codes, cells][:, None] + 1e-300
        likelihood = joint.sum(axis=0)
        responsibility = joint / likelihood
        posteriors[:, codes, cells] -= 1
        errors = responsibility * posteriors
        back = self._layers()[1].transpose(0, 2, 1) @ errors * (1 - units**2)
        back[:, :1] = gate - responsibility
        slopes = back @ inputs, errors @ units.transpose(0, 2, 1)
        gradient = np.concatenate([slope.ravel() for slope in slopes]) + _DECAY * self.weights
        return _DECAY / 2 * self.weights @ self.weights - np.log(likelihood).sum(), gradient

    def _layers(self) -> tuple[Array, Array]:
        """The weights into and out of the hidden units.

        An expert's first unit feeds the gate, and its first outgoing weight is a bias.
        """
        outgoing = self.experts * self.classes * (self.hidden + 1)
        return (
            self.weights[:-outgoing].reshape(self.experts, self.hidden + 1, -1),
            self.weights[-outgoing:].reshape(self.experts, self.classes, -1),
        )

    def _forward(self, inputs: Array) -> tuple[Array, Array, Array]:
        """The gate, the units and each expert's posteriors: experts first and cells last."""
        into, out = self._layers()
        sums = into @ inputs.T
        units = np.tanh(sums)
        units[:, 0] = 1
        return softmax(sums[:, :1], axis=0), units, softmax(out @ units, axis=1)
