"""Segmenting nuclei: estimating their size and polarity, then outlining them."""

import math
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_cellpheno.segmentation import filters2d, filters3d
from napari_cellpheno.segmentation.filters2d import Image, LabelImage
from napari_cellpheno.segmentation.masks import enlarge, renumbered, typical_diameter
from napari_cellpheno.segmentation.nuclei.debris import is_nucleus
from napari_cellpheno.segmentation.nuclei.declump import split_clumps
from napari_cellpheno.segmentation.nuclei.fragments import (
    AREA,
    CUT,
    RIM,
    Fragments,
    SumTable,
    ellipse_residual,
)
from napari_cellpheno.segmentation.nuclei.scale import darkness, find_blobs
from napari_cellpheno.segmentation.nuclei.split_classifier import log_odds, trained
from napari_cellpheno.segmentation.nuclei.split_features import boundary_features
from napari_cellpheno.segmentation.nuclei.threshold import Foreground, find_foreground
from napari_cellpheno.segmentation.nuclei.volume import find_volume_nuclei
from napari_cellpheno.segmentation.settings import NucleiSettings
from napari_cellpheno.spacing import Spacing

WORKING_DIAMETER = 24  # larger nuclei are found on a shrunken image
SIZE_TOLERANCE = 1.25  # nuclei further than this from the guessed size are found again
MAYBE_DARK, SURELY_DARK = 0.6, 4  # between these values of `darkness`, both polarities are tried


class NucleiResult(NamedTuple):
    """The nuclei of a field, with the size and polarity that were found for them."""

    labels: LabelImage
    diameter: float
    """As measured on the outlines; NaN where there are none."""
    dark: bool
    oval_area: float
    """The area of the outlines, less for those that are no free-standing ellipse. 2D only."""


def segment_nuclei(
    dna: ArrayLike,
    *,
    spacing: Spacing = None,
    diameter: float | None = None,
    polarity: Literal["auto", "bright", "dark"] = "auto",
    sensitivity: float = 1.0,
    splitting: float = 1.0,
    min_diameter: float | None = None,
    max_diameter: float | None = None,
) -> LabelImage:
    """Outline the nuclei in one field.

    Nuclei are thresholded at the brightness of the edges near them, touching ones are split, and
    debris is dropped.

    Parameters
    ----------
    dna
        A (y, x) or (y, x, RGB) image, or a (z, y, x) stack, of any type and scale.
    spacing
        The (z, y, x) size of a stack's voxels in µm, which it needs. A 2D image needs none.
    diameter
        The width of a typical nucleus, in pixels of the x axis. It is estimated unless given.
    polarity
        "bright" for nuclei on a dark background, "dark" for the reverse, or "auto" to find out.
        In a stack, "auto" means "bright".
    sensitivity
        From 0.1 to 10. Raise it if faint nuclei are missed; lower it if debris is outlined.
    splitting
        From 0, which never splits, to 10. Raise it if touching nuclei share an outline; lower it
        if single ones are cut up.
    min_diameter
        Outlines with less area than a circle of so many pixels across are dropped. In a stack, a
        nucleus's largest cross-section counts.
    max_diameter
        Outlines with more area than such a circle are dropped.

    Returns
    -------
    numpy.ndarray
        A (y, x) or (z, y, x) int32 label image numbered from 1; all 0 for a blank field.

    Raises
    ------
    CellphenoError
        If the image or a setting cannot be used.

    See Also
    --------
    calibrate : Estimate `diameter` and `polarity` once for a whole plate.

    Examples
    --------
    >>> import numpy as np
    >>> y, x = np.mgrid[:64, :96]
    >>> dna = (np.hypot(y - 32, x - 24) < 10) | (np.hypot(y - 32, x - 70) < 10)
    >>> np.unique(segment_nuclei(dna)).tolist()
    [0, 1, 2]
    """
    settings = NucleiSettings.checked(
        diameter=diameter,
        polarity=polarity,
        sensitivity=sensitivity,
        splitting=splitting,
        min_diameter=min_diameter,
        max_diameter=max_diameter,
    )
    return within_limits(find_nuclei(dna, settings, spacing).labels, settings, spacing)


def within_limits(labels: LabelImage, settings: NucleiSettings, spacing: Spacing) -> LabelImage:
    """The nuclei that are neither too small nor too large."""
    if not (settings.min_diameter or settings.max_diameter) or not labels.any():
        return labels
    if labels.ndim == 2:
        areas = np.bincount(labels.ravel())
    else:
        areas = np.r_[0, filters3d.widest_sections(labels, filters3d.checked_steps(spacing))]
    widths = 2 * np.sqrt(areas / np.pi)
    least, most = settings.min_diameter or 0, settings.max_diameter or np.inf
    return renumbered(labels, (least <= widths) & (widths <= most))


def find_nuclei(dna: ArrayLike, settings: NucleiSettings, spacing: Spacing = None) -> NucleiResult:
    """`segment_nuclei` for checked settings, with the size and polarity that it found."""
    if filters3d.is_stack(dna, spacing):
        return _in_stack(dna, filters3d.checked_steps(spacing), settings)
    image = filters2d.checked_image(dna)
    polarities = [settings.polarity == "dark"]
    guesses: list[float | None] = [settings.diameter] * 2
    grey = None
    if settings.polarity == "auto" or settings.diameter is None:
        grey = filters2d.as_grey(image)
        blobs = find_blobs(grey[0])
        guesses = [settings.diameter or spots.typical_diameter() for spots in blobs]
        if settings.polarity == "auto":
            dark_ratio = darkness(*blobs)
            if dark_ratio > SURELY_DARK:
                polarities = [True]
            elif dark_ratio > MAYBE_DARK:
                polarities = [False, True]
    tries = []
    for dark in polarities:
        if grey is None or image.ndim == 3:
            grey = filters2d.as_grey(_stained_plane(image, dark))
        tries.append(_at_own_size(*grey, guesses[dark], dark, settings))
    return max(tries, key=lambda found: found.oval_area)


def _in_stack(dna: ArrayLike, steps: filters3d.Steps, settings: NucleiSettings) -> NucleiResult:
    labels = find_volume_nuclei(dna, steps, settings)
    diameter = (
        typical_diameter(filters3d.widest_sections(labels, steps)) if labels.any() else np.nan
    )
    return NucleiResult(labels, diameter, settings.polarity == "dark", np.nan)


def _stained_plane(image: NDArray[Any], dark: bool) -> NDArray[Any]:
    """The colour plane of an RGB image that shows the nuclei.

    Stains absorb green, and in a fluorescence composite DNA is blue; unless these are empty.
    """
    if image.ndim == 2:
        return image
    spread = [np.nan_to_num(filters2d.sample(image[..., i])).std(dtype=float) for i in range(3)]
    usual = 1 if dark else 2
    return image[..., usual if spread[usual] > 0.25 * max(spread) else np.argmax(spread)]


def _at_own_size(
    grey: Image, step: float, guess: float | None, dark: bool, settings: NucleiSettings
) -> NucleiResult:
    """The nuclei at a guessed diameter, or at their measured one if that is far from it."""
    if guess is None or min(grey.shape) < 5:
        return NucleiResult(np.zeros(grey.shape, np.int32), np.nan, dark, 0)
    found = _outline(grey, step, guess, dark, settings)
    if settings.diameter is None and abs(np.log(found.diameter / guess)) > np.log(SIZE_TOLERANCE):
        return _outline(grey, step, found.diameter, dark, settings)
    return found


def _outline(
    grey: Image, step: float, diameter: float, dark: bool, settings: NucleiSettings
) -> NucleiResult:
    """The nuclei at one diameter and polarity."""
    factor = max(1, diameter / WORKING_DIAMETER)
    diameter /= factor
    small = filters2d.shrink(grey, factor)
    found = find_foreground(
        1 - small if dark else small, step, diameter, settings.sensitivity, hollow=dark
    )
    fragments = split_clumps(
        found, diameter, partial(_score_boundaries, found, diameter, settings.splitting)
    )
    # JPEG blocks and a camera's banding stay below this.
    least = max(2.5 * step, 0.7 * filters2d.pixel_noise(grey))
    table = fragments.table[1:]
    wanted = is_nucleus(table, found.noise, least, diameter, settings.sensitivity)
    if not wanted.any():
        return NucleiResult(np.zeros(grey.shape, np.int32), np.nan, dark, 0)
    number = np.r_[0, np.cumsum(wanted) * wanted].astype(np.int32)
    labels = number[fragments.owner].take(fragments.labels)
    if labels.shape != grey.shape:
        labels = enlarge(labels, found.signal - found.level, grey.shape)
    diameter = typical_diameter(table[wanted, AREA]) * factor
    return NucleiResult(labels, diameter, dark, _oval_area(table[wanted]) * factor**2)


def _oval_area(table: SumTable) -> float:
    """The area of the outlines that are free-standing ellipses, which decides the polarity.

    Background can be cut into ovals too, but those end on each other or on the field's border.
    """
    edged = np.minimum(table[:, RIM] / (4 * np.sqrt(table[:, AREA])), 1) ** 2
    whole = np.where(table[:, CUT] > 0, 0.1, 1)
    return float(table[:, AREA] @ (edged * whole * np.exp(-ellipse_residual(table) / 0.03)))


def _score_boundaries(
    found: Foreground,
    diameter: float,
    splitting: float,
    fragments: Fragments,
    pairs: LabelImage,
    boundaries: SumTable,
) -> NDArray[np.float32]:
    """The log odds that each boundary parts two nuclei, shifted by the `splitting` setting."""
    odds = log_odds(trained(), boundary_features(found, diameter, fragments, pairs, boundaries))
    return odds + (3 * math.log(splitting) if splitting else -math.inf)
