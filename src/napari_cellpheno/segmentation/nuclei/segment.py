"""Segmenting nuclei: estimating their size and polarity, then outlining them."""

from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_cellpheno.segmentation import filters2d, filters3d
from napari_cellpheno.segmentation.filters2d import Image, LabelImage
from napari_cellpheno.segmentation.masks import renumbered, typical_diameter
from napari_cellpheno.segmentation.network.outlines import (
    Outlines,
    at_own_size,
    busiest_window,
    shipped_network,
)
from napari_cellpheno.segmentation.nuclei.outline import outline_nuclei
from napari_cellpheno.segmentation.nuclei.scale import darkness, find_blobs
from napari_cellpheno.segmentation.nuclei.volume import find_volume_nuclei
from napari_cellpheno.segmentation.settings import NucleiSettings
from napari_cellpheno.spacing import Spacing

CLUMP_DIAMETER = 30  # px
FINER = 3.5
WINDOW = 7  # guessed diameters; the side of the part of a field in which a finer size is tried
DOUBTFUL = 0.6
WITHIN_CELLS = 0.5  # the certainty that dark nuclei need, beside far larger dark objects
MAYBE_DARK, SURELY_DARK = 0.6, 4  # between these values of `darkness`, both polarities are tried


class NucleiResult(NamedTuple):
    """The nuclei of a field, with the size and polarity that were found for them."""

    labels: LabelImage
    diameter: float
    """As measured on the outlines; NaN where there are none."""
    dark: bool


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

    A small network that comes with the package outlines flat images. Stacks are thresholded, and
    touching nuclei in them are parted by a watershed.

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
    """The objects that are neither too small nor too large."""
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
    """`segment_nuclei` before its limits on size, with the size and polarity that it found."""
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
    tries = {}
    for dark in polarities:
        if grey is None or image.ndim == 3:
            grey = filters2d.as_grey(stained_plane(image, dark))
        if (guess := guesses[dark]) is not None and min(image.shape[:2]) >= 5:
            tries[dark] = _outlined(*grey, guess, dark, settings)
    if not tries:
        return NucleiResult(np.zeros(image.shape[:2], np.int32), np.nan, polarities[0])
    dark, best = max(tries.items(), key=lambda one: one[1].evidence)
    return NucleiResult(best.at_full_size(image.shape[:2]), best.diameter, dark)


def _in_stack(dna: ArrayLike, steps: filters3d.Steps, settings: NucleiSettings) -> NucleiResult:
    labels = find_volume_nuclei(dna, steps, settings)
    diameter = (
        typical_diameter(filters3d.widest_sections(labels, steps)) if labels.any() else np.nan
    )
    return NucleiResult(labels, diameter, settings.polarity == "dark")


def stained_plane(image: NDArray[Any], dark: bool) -> NDArray[Any]:
    """The colour plane of an RGB image that shows the nuclei.

    Stains absorb green, and in a fluorescence composite DNA is blue; unless these are empty.
    """
    if image.ndim == 2:
        return image
    spread = [np.nan_to_num(filters2d.sample(image[..., i])).std(dtype=float) for i in range(3)]
    usual = 1 if dark else 2
    return image[..., usual if spread[usual] > 0.25 * max(spread) else np.argmax(spread)]


def _outlined(
    grey: Image, step: float, guess: float, dark: bool, settings: NucleiSettings
) -> Outlines:
    """The nuclei of one polarity, starting from a guess of their diameter unless it is given."""
    settings = settings.changed(polarity="dark" if dark else "bright")
    network = shipped_network("nuclei")
    outline = partial(outline_nuclei, network, grey, step, settings=settings)
    found = outline(guess)
    if settings.diameter is not None:
        return found
    found = at_own_size(outline, guess, found)
    if guess <= CLUMP_DIAMETER or not (dark or found.certainty < DOUBTFUL):
        return found
    # The guess may be of clumps, or of whole cells in a stained smear.
    window = busiest_window(grey, round(WINDOW * guess))
    in_window = partial(outline_nuclei, network, window, step, settings=settings)
    finer = at_own_size(in_window, guess / FINER, in_window(guess / FINER))
    is_stained_cell = dark and finer.diameter < found.diameter / FINER
    if finer.certainty <= min(found.certainty, WITHIN_CELLS if is_stained_cell else 1):
        return found
    return finer if window is grey else outline(finer.diameter)
