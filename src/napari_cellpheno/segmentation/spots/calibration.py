"""Estimating the size of spots and their threshold, once for all the images of a screen."""

from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.segmentation.filters2d import Image
from napari_cellpheno.segmentation.spots.fitting import FULL_WIDTH, Fit, Scale, checked_stack
from napari_cellpheno.segmentation.spots.noise import Curve, Values, noise_curve
from napari_cellpheno.segmentation.spots.settings import SpotCalibration, SpotSettings
from napari_cellpheno.segmentation.spots.size import size_votes, usual_size

SAMPLE_VOXELS = 2**18  # of each image; larger ones are cropped
LARGEST_SIZE = 15.0  # px; larger blobs are taken for nuclei or cells unless their size is given

# In standard deviations of the noise:
FAINT = 2.5  # peaks above this may be spots, and are kept out of the estimate of noise
CROWDED = 1.3  # the same on bright backgrounds at first, where the spots may pass for noise
LOWEST, ALONE, HIGHEST = 3.5, 4.9, 20.0  # the threshold: its bounds, and with no spots to go by

CHANCE = 0.3  # the standard error of a smoothed count, over its square root
_STEP = 0.05  # between the bins of a histogram of log heights


def calibrate_spots(
    samples: Iterable[ArrayLike], *, size: float | None = None, largest: float = LARGEST_SIZE
) -> SpotCalibration:
    """Estimate the size of spots and their threshold once for many images.

    Counts can be compared between images only if they share one threshold.

    Parameters
    ----------
    samples
        Some images or stacks of one channel, as `find_spots` takes them. Include some that
        have spots.
    size
        The width of a typical spot at half its height, in pixels. It is estimated unless given.
    largest
        The most that the estimate of `size` may be.

    Returns
    -------
    SpotCalibration
        To pass to `find_spots`.

    Examples
    --------
    >>> import numpy as np
    >>> y, x = np.mgrid[:64, :64]
    >>> light = 100 + 400 * np.exp(-((y - 20) ** 2 + (x - 30) ** 2) / 8)
    >>> round(calibrate_spots([np.random.default_rng(0).poisson(light)]).size)
    5
    """
    size = SpotSettings.checked(size=size).size
    stacks = [busiest_part(checked_stack(sample)) for sample in samples]
    if not stacks:
        raise CellphenoError("Cannot estimate the size of spots from no images. Give at least one.")
    return calibrated(stacks, size, largest)


def calibrated(stacks: Sequence[Image], size: float | None, largest: float) -> SpotCalibration:
    """`calibrate_spots` for stacks from `busiest_part`."""
    least = max(map(_least_noise, stacks))
    given = size and size / FULL_WIDTH
    votes = [size_votes(stack, least, given, largest / FULL_WIDTH) for stack in stacks]
    sigma, depth = usual_size(np.concatenate(votes))
    scale = Scale(given or sigma, depth)
    fits = [Fit(stack, scale) for stack in stacks]
    noise = _noise(fits, least)
    strengths = [
        fit.strengths(np.concatenate([fit.spots, fit.peaks_left(noise, FAINT)]), noise)
        for fit in fits
    ]
    threshold = noise.times(_first_valley(np.concatenate(strengths)) / scale.smoothed_height)
    return SpotCalibration(
        size=scale.sigma * FULL_WIDTH,
        depth=depth * FULL_WIDTH,
        backgrounds=tuple(threshold.levels),
        thresholds=tuple(threshold.heights),
    )


def busiest_part(stack: Image) -> Image:
    """The stack or, if it is large, the tile of it that varies most."""
    if stack.size <= SAMPLE_VOXELS:
        return stack
    side = max(int((SAMPLE_VOXELS / len(stack)) ** 0.5), 160)
    starts = (np.linspace(0, max(n - side, 0), -(-n // side), dtype=int) for n in stack.shape[1:])
    tiles = (stack[:, y : y + side, x : x + side] for y, x in product(*starts))
    return max(tiles, key=lambda tile: np.abs(np.diff(tile[:, ::8])).mean()).copy()


def _least_noise(stack: Image) -> float:
    """The heights that rounding alone gives, so that an image without noise has a threshold too."""
    values = np.unique(stack.ravel()[:: stack.size // 5000 + 1])
    step = float(np.diff(values).min()) if len(values) > 2 else 0.0
    return max(0.3 * step, 1e-3 * float(np.ptp(stack)), 1e-5 * float(np.abs(values).max()), 1e-30)


def _noise(fits: Sequence[Fit], least: float) -> Curve:
    """The noise between the spots, which are taken out of the fits.

    Crowded spots look like noise. So each turn takes out the clearest, and measures again.
    """

    def measured() -> Curve:
        return noise_curve(np.concatenate([fit.random_heights() for fit in fits]), least)

    noise = measured()
    bright = noise.in_proportion().times(CROWDED)
    threshold = bright._replace(heights=np.maximum(bright.heights, 1.2 * FAINT * noise.heights[0]))
    for _ in range(4):
        for fit in fits:
            fit.take(threshold, rounds=1)
        before, noise = noise, measured()
        if (noise.heights > 0.75 * before.at(noise.levels)).all():
            break
        threshold = noise.in_proportion().times(FAINT)
    for fit in fits:  # what was texture goes back, and counts as noise again
        fit.keep(fit.strengths(fit.spots, noise) > FAINT)
    return measured()


def _first_valley(strengths: Values) -> float:
    """The threshold between the peaks of noise and those of spots, in deviations of the noise.

    Peaks of noise and texture grow rarer with height. Spots make them more common again.
    """
    bins = np.log(np.maximum(strengths, FAINT) / FAINT) / _STEP
    counts = np.bincount(bins.astype(int), minlength=60).astype(float)
    heights = FAINT * np.exp(_STEP * (np.arange(len(counts)) + 0.5))
    # The weight makes a valley of a mere shoulder, and errs on the side of faint spots.
    density = ndimage.gaussian_filter1d(counts, 3, mode="nearest") * np.sqrt(heights / FAINT)
    fewest = max(np.count_nonzero(strengths > LOWEST) / 20, 5)
    allowed = np.flatnonzero((heights >= LOWEST) & (heights <= HIGHEST))
    rising = allowed[density[allowed + 1] >= density[allowed] - 0.02]
    if not len(rising) or counts[heights > 1.5 * heights[rising[0]]].sum() <= fewest:
        return ALONE
    # The floor of a valley is uneven by chance. Its near end counts.
    floor = density[rising[0]]
    return float(heights[allowed[density[allowed] <= floor + CHANCE * np.sqrt(floor)][0]])
