"""Finding micronuclei with a small network."""

from functools import cache
from importlib import resources
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_cellpheno.segmentation import filters2d
from napari_cellpheno.segmentation.enlarging import enlarge
from napari_cellpheno.segmentation.filters2d import SQUARE, Image, LabelImage, Mask
from napari_cellpheno.segmentation.masks import checked_labels, renumbered
from napari_cellpheno.segmentation.micronuclei.dead_cells import are_fragments
from napari_cellpheno.segmentation.micronuclei.parents import (
    flat,
    nucleus_diameter,
    parent_nuclei,
    without_micronuclei,
)
from napari_cellpheno.segmentation.network.grouping import group_pixels
from napari_cellpheno.segmentation.network.inputs import (
    above_background,
    input_planes,
    usual_brightness,
)
from napari_cellpheno.segmentation.network.unet import UNet

WORKING_DIAMETER = 30  # px; of a usual nucleus as the network sees it
MOST_ZOOM = 3
FOREGROUND = 0.45  # the probability at a micronucleus's outline
CONFIDENCE = 0.5  # the probability that it must reach somewhere
CERTAINTY = 0.9  # the same, where the mask of nuclei has it as a nucleus or a part of one


class Candidates(NamedTuple):
    """What looks like a micronucleus, wherever it lies."""

    labels: LabelImage
    certain: Mask
    """At each one's number, whether the network is sure of it."""
    light: Image
    """The flat image, in which the background is 0 and a usual nucleus 1."""

    def among(self, nuclei: LabelImage) -> LabelImage:
        """Those that lie near a nucleus but not within it, and in no dead cell; numbered from 1."""
        labels = self.labels
        whole = without_micronuclei(nuclei, labels * self.certain[labels])
        solid = whole > 0
        planes = solid.reshape(-1, *solid.shape[-2:]).view(np.uint8)
        core = np.reshape([cv2.erode(plane, SQUARE) for plane in planes], solid.shape) > 0
        places = np.flatnonzero(labels)
        area, covered, deep = (
            np.bincount(labels.take(places), weights, len(self.certain))
            for weights in (None, solid.take(places), core.take(places))
        )
        # A segmenter's outline may run round one that touches its nucleus.
        apart = renumbered(labels, (covered < area / 2) | (self.certain & (deep < area)))
        wanted = parent_nuclei(apart, nuclei) > 0
        dead = are_fragments(flat(apart), flat(whole), self.light, nucleus_diameter(nuclei))
        return renumbered(apart, wanted & ~dead)


def find_micronuclei(dna: ArrayLike, nuclei: ArrayLike) -> LabelImage:
    """Outline the micronuclei in one field.

    The fragments of dead cells, dust, and whatever lies far from every nucleus do not count.

    Parameters
    ----------
    dna
        A (y, x) image or (z, y, x) stack of fluorescent DNA. A stack is searched in projection.
    nuclei
        A label image of its nuclei. It may outline some micronuclei as if they were nuclei.

    Returns
    -------
    numpy.ndarray
        An int32 label image in which each micronucleus has a number of its own, from 1.

    Raises
    ------
    CellphenoError
        If the image or the mask cannot be used.

    See Also
    --------
    parent_nuclei : The nucleus that each belongs to.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.ndimage import gaussian_filter
    >>> y, x = np.mgrid[:64, :96]
    >>> nuclei = np.hypot(y - 32, x - 40) < 15
    >>> dna = gaussian_filter(1.0 * (nuclei | (np.hypot(y - 32, x - 62) < 3)), 1)
    >>> int(find_micronuclei(dna, nuclei)[32, 62])
    1
    """
    is_stack = np.ndim(nuclei) == 3
    image = np.asarray(dna) if is_stack else filters2d.checked_image(dna)
    mask = checked_labels(nuclei, image.shape if is_stack else image.shape[:2])
    if not mask.any():
        return np.zeros_like(mask)
    return micronucleus_candidates(image, nucleus_diameter(mask), is_stack=is_stack).among(mask)


def micronucleus_candidates(dna: NDArray[Any], diameter: float, *, is_stack: bool) -> Candidates:
    """The candidates in an image whose nuclei are so many pixels wide."""
    grey, _ = filters2d.as_grey(np.fmax.reduce(dna) if is_stack else dna)
    signal = above_background(
        filters2d.shrink(grey, max(diameter / WORKING_DIAMETER, 1 / MOST_ZOOM))
    )
    signal /= _nuclear_brightness(signal)
    predicted = _network()(input_planes(signal, 1))
    probability = 0.5 + 0.5 * np.tanh(predicted[0] / 2)
    labels = group_pixels(predicted, probability > FOREGROUND, 1)
    likely, certain = (
        np.bincount(labels[probability > least], minlength=labels.max() + 1) > 0
        for least in (CONFIDENCE, CERTAINTY)
    )
    labels = enlarge(labels * likely[labels], probability - np.float32(FOREGROUND), grey.shape)
    return Candidates(
        _in_depth(labels, dna) if is_stack else labels,
        certain,
        filters2d.resize(signal, grey.shape),
    )


@cache
def _network() -> UNet:
    """The network that `scripts/train_network.py micronuclei` trained."""
    with (resources.files(__package__) / "weights.npz").open("rb") as file:
        return UNet(np.load(file))


def _nuclear_brightness(signal: Image) -> float:
    """The median of the pixels that nuclei cover."""
    peaks = usual_brightness(signal)
    return filters2d.median(signal[signal > 0.35 * peaks]) or peaks


def _in_depth(labels: LabelImage, stack: NDArray[Any]) -> LabelImage:
    """Flat outlines, carried through the planes in which each object has half its brightness."""
    y, x = np.nonzero(labels)
    owner = labels[y, x]
    along = np.array([np.bincount(owner, np.nan_to_num(plane[y, x]), 1) for plane in stack])
    lit = along >= (along.min(axis=0) + along.max(axis=0)) / 2
    volume = np.zeros(stack.shape, np.int32)
    volume[:, y, x] = owner * lit[:, owner]
    return volume
