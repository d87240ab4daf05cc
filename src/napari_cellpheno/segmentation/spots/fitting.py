"""Taking the spots out of an image one by one, which lays bare their dimmer neighbours."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.spatial import KDTree

from napari_cellpheno.segmentation import filters2d, filters3d
from napari_cellpheno.segmentation.filters2d import Image, Mask
from napari_cellpheno.segmentation.spots import peaks
from napari_cellpheno.segmentation.spots.noise import Curve, Values, probe
from napari_cellpheno.segmentation.spots.peaks import HEIGHT, LEVEL, WIDTH, Rows

FULL_WIDTH = 2.355  # of a Gaussian at half its height, in standard deviations
ROUNDS = 4
SETTLED = 0.03  # of the spots; a round that adds fewer is the last
SHOULDER = 0.15  # of a spot's height; less than this beside it is its own departure from a Gaussian
BESIDE = 2.5  # widths
TRUSTED = 2.5  # thresholds; a spot this strong tells its own width as well as its fellows do
NEAR = 0.06  # of its height; a spot reaches this far
SAME = 0.9  # widths; spots closer than this are one


class Scale(NamedTuple):
    """The standard deviations of a usual spot: in pixels, and in planes along z."""

    sigma: float
    depth: float

    @property
    def blur(self) -> float:
        """The smoothing. A little less than the spot's own width costs little, and parts pairs."""
        return max(0.8 * self.sigma, 0.8)

    @property
    def width(self) -> float:
        """A usual spot's standard deviation once it is smoothed."""
        return math.hypot(self.sigma, self.blur)

    @property
    def smoothed_height(self) -> float:
        """What smoothing within planes leaves of a usual spot's height."""
        return (self.sigma / self.width) ** 2

    @property
    def axial_blur(self) -> float:
        """The smoothing along z."""
        return 0.6 * self.depth

    @property
    def axial_width(self) -> float:
        """`width`, along z."""
        return math.hypot(self.depth, self.axial_blur)


def checked_stack(image: ArrayLike) -> Image:
    """A (z, y, x) copy of an image or stack in its own units, without hot pixels; or a refusal."""
    shape = np.shape(image)
    if filters3d.is_stack(image, None):
        filters3d.check_stack(shape)
        grey = filters2d.finite_grey(np.reshape(image, (-1, shape[2]))).reshape(shape)
    else:
        grey = filters2d.finite_grey(image)[None]
    stack = np.array(grey, np.float32, order="C")
    peaks.remove_hot_pixels(stack)
    return stack


def smoothed(stack: Image, blur: float, axial_blur: float = 0) -> Image:
    """A copy of the stack under a Gaussian blur."""
    smooth = np.empty_like(stack)
    side = 2 * math.ceil(3.5 * blur) + 1
    for plane, out in zip(stack, smooth, strict=True):
        cv2.GaussianBlur(plane, (side, side), blur, out, borderType=cv2.BORDER_REFLECT)
    if len(stack) > 1 and axial_blur:
        ndimage.gaussian_filter1d(smooth, axial_blur, 0, output=smooth, mode="constant", truncate=3)
    return smooth


def curvatures(smooth: Image) -> Image:
    """`peaks.curvature` of every voxel."""
    response = np.empty_like(smooth)
    for plane, out in zip(smooth, response, strict=True):
        cv2.Laplacian(plane, cv2.CV_32F, out, scale=-1, borderType=cv2.BORDER_REPLICATE)
    return response


def peaks_above(smooth: Image, response: Image, width: float, threshold: Curve) -> Rows:
    """The peaks that may reach a threshold. `response` is the stack's `curvatures`."""
    unit = 0.85 * peaks.unit_curvature(width)  # a peak between pixels is higher than they are
    places = peaks.local_maxima(response, unit * threshold.heights.min())
    most = response[*places.T] / unit
    return peaks.describe(smooth, places[most > threshold.at(smooth[*places.T] - most)], width)


class Fit:
    """A smoothed stack, parted into Gaussian `spots` and a `residual`."""

    def __init__(self, stack: Image, scale: Scale) -> None:
        self.scale = scale
        self.residual = smoothed(stack, scale.blur, scale.axial_blur)
        self.spots: Rows = np.empty((0, peaks.COLUMNS))

    def take(self, threshold: Curve, rounds: int = ROUNDS) -> None:
        """Move the peaks above the threshold from the residual to the spots."""
        for _ in range(rounds):
            found = self.peaks_left(threshold, 1)
            if not len(found):
                break
            width, depth = self.scale.width, self.scale.axial_width
            peaks.add_spots(self.residual, found, depth, -1.0)
            self.spots = np.concatenate([self.spots, found])
            trust = 1 - 1 / (1 + (self.strengths(self.spots, threshold) / TRUSTED) ** 2)
            for _ in range(2):
                peaks.refit(self.residual, self.spots, trust, width, depth)
            self.keep(self._distinct() & (self.strengths(self.spots, threshold) > 0.8))
            if len(found) < SETTLED * len(self.spots):
                break

    def keep(self, wanted: Mask) -> None:
        """Return all other spots to the residual."""
        peaks.add_spots(self.residual, self.spots[~wanted], self.scale.axial_width, 1.0)
        self.spots = self.spots[wanted]

    def peaks_left(self, threshold: Curve, least: float) -> Rows:
        """The peaks of the residual that are at least this strong, and no spot's shoulder."""
        width = self.scale.width
        found = peaks_above(self.residual, curvatures(self.residual), width, threshold.times(least))
        found = found[self.strengths(found, threshold) >= least]
        if not len(found) or not len(self.spots):
            return found
        near = self._tree(found).sparse_distance_matrix(
            self._tree(self.spots), 2 * BESIDE, output_type="ndarray"
        )
        near = near[near["v"] < BESIDE * self.spots[near["j"], WIDTH] / width]
        # Both sides of a pair rise above the one spot that stood for it. The higher is taken first.
        best = np.zeros(len(self.spots))
        np.maximum.at(best, near["j"], found[near["i"], HEIGHT])
        needed = np.maximum(best, SHOULDER * self.spots[:, HEIGHT])
        return np.delete(found, near["i"][found[near["i"], HEIGHT] < needed[near["j"]]], axis=0)

    def heights(self, found: Rows) -> Values:
        """The height of the usual spot that would curve as much as each of these."""
        heights = found[:, HEIGHT] * np.expm1(-0.5 / found[:, WIDTH] ** 2)
        heights /= math.expm1(-0.5 / self.scale.width**2)
        # Smoothing averages fewer pixels at the border, so noise is higher there.
        places = found[:, peaks.Y : peaks.X + 1] + 0.5
        inside = np.minimum(places, self.residual.shape[1:] - places) / self.scale.blur
        near = inside.min(axis=1) < 3
        heights[near] /= np.sqrt(1 + np.exp(-(inside[near] ** 2) / 2)).prod(axis=1)
        return np.asarray(heights)

    def strengths(self, found: Rows, threshold: Curve) -> Values:
        """Each peak's height, as a multiple of the threshold on its background."""
        return self.heights(found) / threshold.at(found[:, LEVEL])

    def random_heights(self) -> Values:
        """The residual's `probe`, away from the spots: their own shapes are no noise."""
        unit = self.spots.copy()
        unit[:, HEIGHT] = 1
        near = np.zeros_like(self.residual)
        peaks.add_spots(near, unit, self.scale.axial_width, 1.0)
        return probe(self.residual, self.scale.width, near < NEAR)

    def _distinct(self) -> Mask:
        """Which spots have not come to lie on a higher one."""
        pairs = self._tree(self.spots).query_pairs(SAME, output_type="ndarray")
        lower = pairs[np.arange(len(pairs)), self.spots[pairs, HEIGHT].argmin(axis=1)]
        return ~np.isin(np.arange(len(self.spots)), lower)

    def _tree(self, found: Rows) -> KDTree:
        unit = [self.scale.axial_width, self.scale.width, self.scale.width]
        return KDTree(found[:, :3] / unit, balanced_tree=False)
