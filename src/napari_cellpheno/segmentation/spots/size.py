"""The size of the usual spot in some images."""

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.segmentation import filters2d
from napari_cellpheno.segmentation.filters2d import Image, weighted_quantile
from napari_cellpheno.segmentation.spots import peaks
from napari_cellpheno.segmentation.spots.fitting import curvatures, peaks_above, smoothed
from napari_cellpheno.segmentation.spots.noise import Values, noise_curve, probe

USUAL_SIGMA, USUAL_DEPTH = 1.5, 1.0  # where the images show no spots
BLURS = (1.0, 2.0, 4.0)  # px; each looks for spots of about its own size
CLEAR = 4.2  # standard deviations of noise; peaks above this have a say in the size
LEAST_WEIGHT = 2.0  # of all votes; noise alone earns less
_PIXEL = 0.2  # px²; what differences between pixels add to a blur


def size_votes(stack: Image, least_noise: float, given: float | None, largest: float) -> Values:
    """Rows of a standard deviation in pixels, one in planes, and a weight, for clear spots."""
    flat = stack.max(axis=0)
    votes = [np.empty((0, 3))]
    for blur in [given] if given else [blur for blur in BLURS if blur <= max(1.6 * largest, 1)]:
        # Large spots are as plain in fewer pixels.
        step = max(int(blur / 2 + 0.01), 1)
        small = filters2d.shrink(flat, step)[None]
        places, sigma, clearness = _clear_spots(small, blur / step, least_noise / blur**0.5)
        places, sigma = places * step, sigma * step
        fits = sigma > (blur / 1.6 if blur > 1 else 0.5)
        fits &= sigma < min(1.6 * blur, 2 * given if given else largest)
        depth = _depths(stack, places[fits], blur)
        votes.append(np.column_stack([sigma[fits], depth, np.log1p(clearness[fits])]))
    return np.concatenate(votes)


def _clear_spots(
    flat: Image, blur: float, least_noise: float
) -> tuple[NDArray[np.intp], Values, Values]:
    """The places of the peaks that are clear under this blur, their sizes, and how clear."""
    width = blur * 2**0.5
    smooth = smoothed(flat, blur)
    response = curvatures(smooth)
    noise = noise_curve(probe(smooth, width, np.ones(flat.shape, bool)), least_noise)
    found = peaks_above(smooth, response, width, noise.times(CLEAR))
    clearness = found[:, peaks.HEIGHT] / noise.at(found[:, peaks.LEVEL]) - CLEAR
    places = np.rint(found[clearness > 0, :3]).astype(np.intp)
    if not len(places):
        return places, np.empty(0), np.empty(0)
    places = places.clip((0, 1, 1), np.subtract(flat.shape, (1, 2, 2)))
    finer = curvatures(smoothed(flat, blur * 0.7))[*places.T] / response[*places.T]
    sigma = _sigma(finer, (0.7 * blur) ** 2 + _PIXEL, blur**2 + _PIXEL)
    if blur > 1:  # the tip of a small nucleus is a peak too, but no round one
        shape = peaks.widths(smooth, places) / np.hypot(sigma, blur)[:, None]
        sigma[(shape[:, 0] < 0.8) | (shape[:, 1] > 1.25)] = np.nan
    return places, sigma, clearness[clearness > 0]


def _sigma(ratio: Values, fine: float, coarse: float) -> Values:
    """The size of a Gaussian whose curvature changes by this ratio between two squared blurs.

    A disc with a flat top, as a nucleus is, curves less under the finer blur: it comes out huge.
    """
    root = np.sqrt(np.maximum(ratio, 1 + 1e-6))
    return np.asarray(np.sqrt(np.maximum((coarse - root * fine) / (root - 1), 0)))


def _depths(stack: Image, places: NDArray[np.intp], blur: float) -> Values:
    """Each spot's standard deviation along z, from the planes in which it has half its height."""
    if len(stack) == 1 or not len(places):
        return np.full(len(places), USUAL_DEPTH)
    _, y, x = places.T
    along = np.array([curvatures(smoothed(plane[None], blur))[0, y, x] for plane in stack])
    along /= np.maximum(along.max(axis=0), 1e-30)
    return np.asarray(np.clip(5 * (along - 0.4), 0, 1).sum(axis=0) / 2.355)


def usual_size(votes: Values) -> tuple[float, float]:
    """The standard deviations, in pixels and in planes, that most of the votes are for."""
    if votes[:, 2].sum() < LEAST_WEIGHT:
        return USUAL_SIGMA, USUAL_DEPTH
    sigma, depth, weight = votes.T
    return weighted_quantile(sigma, weight, 0.5), max(weighted_quantile(depth, weight, 0.5), 0.5)
