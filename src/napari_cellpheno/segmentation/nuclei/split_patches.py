"""A coarse picture of two fragments, the same however they are turned, lit or enlarged."""

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.kernel import kernel
from napari_cellpheno.segmentation.filters2d import Image, LabelImage

SIDE = 12
_EVEN = np.linspace(-1, 1, SIDE)
_STEPS = _EVEN * (1 + np.abs(_EVEN)) / 2  # closest together in the middle


def sample_patches(
    signal: Image,
    labels: LabelImage,
    owner: LabelImage,
    pairs: LabelImage,
    centres: NDArray[np.complex128],
    axes: NDArray[np.complex128],
    brightness: NDArray[np.float64],
) -> NDArray[np.float32]:
    """For each pair of owners, samples of the signal and then of which of the two is there.

    Places are x + iy. The square of samples reaches from its centre to the tip of its axis.
    """
    seen = _sampled(signal, labels, owner, pairs, centres, axes, _STEPS)
    light = seen[:, 0]
    light /= brightness.astype(np.float32)[:, None, None]
    np.arcsinh(light, out=light)
    mirrored = light[:, : SIDE // 2].sum(axis=(1, 2)) < light[:, SIDE // 2 :].sum(axis=(1, 2))
    seen[mirrored] = seen[mirrored, :, ::-1]
    return seen.reshape(len(seen), 2 * SIDE * SIDE)


@kernel
def _sampled(
    signal: Image,
    labels: LabelImage,
    owner: LabelImage,
    pairs: LabelImage,
    centres: NDArray[np.complex128],
    axes: NDArray[np.complex128],
    steps: NDArray[np.float64],
) -> NDArray[np.float32]:
    seen = np.empty((len(centres), 2, SIDE, SIDE), np.float32)
    height, width = signal.shape
    for i in range(len(centres)):
        first, second = pairs[0, i], pairs[1, i]
        for across in range(SIDE):
            for along in range(SIDE):
                place = centres[i] + axes[i] * complex(steps[along], steps[across])
                x = np.uint32(min(max(place.real + 0.5, 0), width - 1))
                y = np.uint32(min(max(place.imag + 0.5, 0), height - 1))
                here = owner[labels[y, x]]
                seen[i, 0, across, along] = signal[y, x]
                seen[i, 1, across, along] = np.float32(here == first) - np.float32(here == second)
    return seen
