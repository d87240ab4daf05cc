"""Wavelet texture: the energy in each detail band of ten levels of Daubechies' 8-tap wavelet."""

import numpy as np
import pywt

from napari_cellpheno.features.location.align import AlignedPatterns
from napari_cellpheno.features.regions.run_length import Floats

LEVELS = 10
NAMES = [
    f"Wavelet_{band}_{level}"
    for level in range(LEVELS, 0, -1)
    for band in ("Horizontal", "Vertical", "Diagonal")
]


def describe(aligned: AlignedPatterns) -> Floats:
    """(tiles, 30), as if each cell were at the centre of a dark frame 2,048 pixels wide.

    Only the part that is not dark is transformed, kept in step with that frame's grid.
    """
    coarse, corner = aligned.image, -aligned.origin
    energies = []
    for _ in range(LEVELS):
        coarse = np.pad(coarse, [(0, 0), *((odd, 0) for odd in corner % 2)])
        coarse, details = pywt.dwt2(coarse, "db4", mode="zero")
        corner = corner // 2
        energies.append([np.square(band).sum(axis=(1, 2), dtype=float) for band in details])
    return np.sqrt(np.concatenate(energies[::-1]).T)
