"""Decision values -> posteriors: a softmax whose sharpness is fitted on held-out cells.

One positive factor for all classes never changes which class wins, and needs few cells to fit.
"""

import numpy as np

from napari_cellpheno.classifiers.arrays import Array, Indices

_PRIOR_WEIGHT = 0.5
_FLATTEST = 0.05
_SLIP = 0.001  # a label less likely than this is taken for a slip, and cannot flatten the rest


def fit_sharpness(scores: Array, codes: Indices) -> tuple[float, float]:
    """The most probable sharpness given held-out `scores`, and its total loss in nats.

    The prior keeps a few correct cells from claiming certainty. With no cells at all, it gives
    2/3 to a cell that lies on its own class's margin: Laplace's rule after one success.
    """
    prior = 0.5 * np.log(2 * (scores.shape[1] - 1))
    gaps = np.array(scores.T, np.float32, order="C")
    gaps -= gaps.max(axis=0)
    own = gaps[codes, np.arange(len(codes))]
    sharpness = 2.5
    for _ in range(50):  # Newton's method, with each cell weighted by trust in its label
        odds = np.exp(np.maximum(sharpness * gaps, -50))
        total = odds.sum(axis=0)
        likelihood = np.exp(np.maximum(sharpness * own, -50)) / total
        trust = likelihood / (likelihood + _SLIP)
        odds *= gaps
        mean = odds.sum(axis=0) / total
        variance = (odds * gaps).sum(axis=0) / total - mean**2
        slope = trust @ (mean - own) + _PRIOR_WEIGHT * (sharpness - prior)
        curvature = trust @ variance + _PRIOR_WEIGHT
        last = sharpness
        sharpness = max(float(sharpness - slope / curvature), sharpness / 2, _FLATTEST)
        if abs(sharpness - last) < 0.005 * last:
            break
    loss = _PRIOR_WEIGHT / 2 * (last - prior) ** 2 - np.log(likelihood + _SLIP).sum(dtype=float)
    return sharpness, float(loss)
