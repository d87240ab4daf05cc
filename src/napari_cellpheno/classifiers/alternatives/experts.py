"""A mixture of experts (Jacobs et al. 1991) whose experts are small neural networks."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from napari_cellpheno.classifiers.alternatives.scalings import ScalingName
from napari_cellpheno.classifiers.alternatives.tuned import Machine, Tuned
from napari_cellpheno.classifiers.arrays import Array, Indices

_DECAY = 1.0
_STEPS = 80


class MixtureOfExperts(Tuned):
    """One-hidden-layer networks, and a softmax gate that shares each cell among them.

    Gate and experts are trained together on the log-likelihood, with weight decay.
    """

    def __init__(self, experts: int = 3, hidden: int = 12, scaling: ScalingName = "robust") -> None:
        self.experts, self.hidden, self.scaling = experts, hidden, scaling

    def _train(self, scaled: Array, codes: Indices, *settings: float) -> Machine:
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
    """`weights` holds those into the gate and the hidden units, out of the units, and biases."""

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
        """Variances of 1, and a column of ones."""
        return np.column_stack([scaled * np.sqrt(scaled.shape[1]), np.ones(len(scaled))])

    def __call__(self, scaled: Array) -> Array:
        gate, _, opinions = self._forward(self.inputs(scaled))
        return np.asarray(np.log((gate * opinions).sum(axis=0).T + 1e-12))

    def loss_and_gradient(self, inputs: Array, codes: Indices) -> tuple[float, Array]:
        gate, units, opinions = self._forward(inputs)
        cells = np.arange(len(codes))
        joint = gate * opinions[:, codes, cells][:, None] + 1e-300
        likelihood = joint.sum(axis=0)
        responsibility = joint / likelihood
        opinions[:, codes, cells] -= 1
        errors = responsibility * opinions
        back = self._layers()[1].transpose(0, 2, 1) @ errors * (1 - units**2)
        back[:, :1] = gate - responsibility
        slopes = back @ inputs, errors @ units.transpose(0, 2, 1)
        gradient = np.concatenate([slope.ravel() for slope in slopes]) + _DECAY * self.weights
        return _DECAY / 2 * self.weights @ self.weights - np.log(likelihood).sum(), gradient

    def _layers(self) -> tuple[Array, Array]:
        """An expert's first unit feeds the gate, and its first outgoing weight is a bias."""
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
