"""The small network that judges seams. `scripts/train_seams.py` makes its weights."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

WEIGHTS = Path(__file__).with_name("seams.npz")

Evidence = NDArray[np.float32]
"""A row for each seam."""
Layers = Sequence[NDArray[np.float32]]
"""Dense, with ReLU between them. The last row of each is its bias."""


@cache
def trained() -> Layers:
    with np.load(WEIGHTS) as stored:
        return list(stored.values())


def log_odds(layers: Layers, evidence: Evidence) -> NDArray[np.float32]:
    """That each seam parts two nuclei."""
    *hidden, last = layers
    for layer in hidden:
        evidence = np.maximum(evidence @ layer[:-1] + layer[-1], 0)
    odds: NDArray[np.float32] = evidence @ last[:-1, 0] + last[-1, 0]
    return odds
