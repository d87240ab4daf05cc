"""The network that scores boundaries between fragments, trained by `scripts/train_seams.py`."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

WEIGHTS = Path(__file__).with_name("seams.npz")

BoundaryFeatures = NDArray[np.float32]
"""A row for each boundary."""
Layers = Sequence[NDArray[np.float32]]
"""Dense, with ReLU between them. The last row of each is its bias."""


@cache
def trained() -> Layers:
    """The stored weights."""
    with np.load(WEIGHTS) as stored:
        return list(stored.values())


def log_odds(layers: Layers, features: BoundaryFeatures) -> NDArray[np.float32]:
    """The log odds that each boundary parts two nuclei."""
    *hidden, last = layers
    for layer in hidden:
        features = np.maximum(features @ layer[:-1] + layer[-1], 0)
    odds: NDArray[np.float32] = features @ last[:-1, 0] + last[-1, 0]
    return odds
