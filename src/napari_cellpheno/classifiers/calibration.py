"""Temperature scaling: posteriors are the softmax of decision values times a fitted factor.

One positive factor for all classes never changes which class wins, and needs few cells to fit.
"""

import numpy as np

from napari_cellpheno.classifiers.arrays import Array, Indices

_PRIOR_WEIGHT = 0.5
_MIN_INVERSE_TEMPERATURE = 0.05
# A label less likely than this is taken for a mistake, and cannot flatten the other posteriors.
_LABEL_NOISE = 0.001


def fit_inverse_temperature(scores: Array, codes: Indices) -> tuple[float, float]:
    """The most probable inverse temperature given held-out `scores`, and its loss in nats.

    The prior keeps a few correct cells from claiming certainty. With no cells at all, it gives
    2/3 to a cell that lies on its own class's margin: Laplace's rule after one success.
    """
    prior = 0.5 * np.log(2 * (scores.shape[1] - 1))
    gaps = np.array(scores.T, np.float32, order="C")
    gaps -= gaps.max(axis=0)
    own = gaps[codes, np.arange(len(codes))]
    inverse_temperature = 2.5
    for _ in range(50):  # Newton's method, with each cell weighted by trust in its label
        odds = np.exp(np.maximum(inverse_temperature * gaps, -50))
        total = odds.sum(axis=0)
        likelihood = np.exp(np.maximum(inverse_temperature * own, -50)) / total
        trust = likelihood / (likelihood + _LABEL_NOISE)
        odds *= gaps
        mean = odds.sum(axis=0) / total
        variance = (odds * gaps).sum(axis=0) / total - mean**2
        slope = trust @ (mean - own) + _PRIOR_WEIGHT * (inverse_temperature - prior)
        curvature = trust @ variance + _PRIOR_WEIGHT
        previous = inverse_temperature
        proposed = float(previous - slope / curvature)
        inverse_temperature = max(proposed, previous / 2, _MIN_INVERSE_TEMPERATURE)
        if abs(inverse_temperature - previous) < 0.005 * previous:
            break
    penalty = _PRIOR_WEIGHT / 2 * (previous - prior) ** 2
    loss = penalty - np.log(likelihood + _LABEL_NOISE).sum(dtype=float)
    return inverse_temperature, float(loss)
