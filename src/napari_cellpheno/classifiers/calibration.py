"""Decision values -> posteriors: a softmax whose sharpness is fitted on held-out cells.

One positive factor for all classes never changes which class wins, and needs few cells to fit.
"""

import numpy as np

from napari_cellpheno.classifiers.arrays import Array, Indices

_PRIOR_WEIGHT = 0.5
_FLATTEST = 0.05


def fit_sharpness(scores: Array, codes: Indices) -> tuple[float, float]:
    """The most probable sharpness given held-out `scores`, and its total loss in nats.

    The prior keeps a few correct cells from claiming certainty. With no cells at all, it gives
    2/3 to a cell that lies on its own class's margin: Laplace's rule after one success.
    """
    prior = 0.5 * np.log(2 * (scores.shape[1] - 1))
    gaps = np.array(scores.T, np.float64, order="C")
    gaps -= gaps.max(axis=0)
    own = gaps[codes, np.arange(len(codes))].sum()
    sharpness = 3.0
    for _ in range(50):  # Newton's method on a convex loss
        odds = np.exp(sharpness * gaps)
        total = odds.sum(axis=0)
        odds *= gaps
        mean = odds.sum(axis=0) / total
        slope = mean.sum() - own + _PRIOR_WEIGHT * (sharpness - prior)
        curvature = ((odds * gaps).sum(axis=0) / total - mean**2).sum() + _PRIOR_WEIGHT
        loss = np.log(total).sum() - sharpness * own + _PRIOR_WEIGHT / 2 * (sharpness - prior) ** 2
        last, sharpness = sharpness, max(sharpness - slope / curvature, sharpness / 2, _FLATTEST)
        if abs(sharpness - last) < 0.005 * last:
            break
    return float(sharpness), float(loss)
