"""Gabor texture: the mean and spread of the response at five scales in six directions."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from napari_cellpheno.features.location.align import AlignedPatterns
from napari_cellpheno.features.regions.run_length import Floats

FREQUENCIES = 0.05 * 8 ** (np.arange(5) / 4)  # cycles per pixel
ANGLES = range(0, 180, 30)
REACH = 10
NAMES = [
    f"Gabor_{statistic}_{scale}_{angle}"
    for statistic in ("Mean", "Std")
    for scale in range(1, len(FREQUENCIES) + 1)
    for angle in ANGLES
]


@cache
def bank() -> NDArray[np.complex64]:
    """(30, 21, 21) kernels, coarsest first, each blind to uniform brightness."""
    y, x = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1]
    kernels = []
    for frequency in FREQUENCIES:
        gain, sigma = FREQUENCIES[-1] / frequency, 0.6 / frequency
        envelope = gain / (2 * np.pi * sigma**2) * np.exp(-(x * x + y * y) / (2 * sigma**2))
        for angle in np.radians(ANGLES):
            along = x * np.cos(angle) + y * np.sin(angle)
            wave = envelope * np.exp(2j * np.pi * frequency * along)
            kernels.append(wave - wave.real.mean())
    return np.array(kernels, np.complex64)


def describe(aligned: AlignedPatterns) -> Floats:
    """The (tiles, 60) Gabor features, taken over the cell so that the frame does not matter."""
    count, height, width = aligned.image.shape
    # What wraps round falls on the first rows and columns, which are cut off.
    shape = [fft.next_fast_len(max(side, REACH + 1) + REACH, real=True) for side in (height, width)]
    spectrum = fft.fft2(aligned.image.astype(np.complex64), shape)
    weight = np.zeros(spectrum.shape, np.float32)
    weight[:, REACH : REACH + height, REACH : REACH + width] = aligned.cell
    weight = weight.reshape(count, -1)
    weight /= weight.sum(axis=1, keepdims=True)
    out = np.empty((2, len(bank()), count))
    for index, kernel in enumerate(bank()):
        response = fft.ifft2(spectrum * fft.fft2(kernel, shape), overwrite_x=True)
        size = np.abs(response).reshape(count, -1)
        out[0, index] = mean = np.vecdot(size, weight)
        size -= mean[:, None]
        out[1, index] = np.sqrt(np.vecdot(size * size, weight))
    return out.reshape(len(NAMES), count).T
