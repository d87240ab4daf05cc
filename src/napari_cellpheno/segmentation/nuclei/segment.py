"""Finding nuclei."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_cellpheno.segmentation import filters2d as pixels
from napari_cellpheno.segmentation import filters3d as voxels
from napari_cellpheno.segmentation.filters2d import Image, Labels
from napari_cellpheno.segmentation.masks import enlarge, typical_diameter
from napari_cellpheno.segmentation.nuclei.debris import credible
from napari_cellpheno.segmentation.nuclei.declump import split_clumps
from napari_cellpheno.segmentation.nuclei.fragments import (
    AREA,
    CUT,
    RIM,
    Pieces,
    Table,
    misfit,
)
from napari_cellpheno.segmentation.nuclei.scale import darkness, find_blobs
from napari_cellpheno.segmentation.nuclei.split_classifier import log_odds, trained
from napari_cellpheno.segmentation.nuclei.split_features import seam_evidence
from napari_cellpheno.segmentation.nuclei.threshold import Foreground, find_foreground
from napari_cellpheno.segmentation.nuclei.volume import find_volume_nuclei
from napari_cellpheno.segmentation.settings import NucleiSettings
from napari_cellpheno.spacing import Spacing

WORKING_DIAMETER = 24  # larger nuclei are found on a shrunken image
SIZE_TOLERANCE = 1.25  # nuclei further than this from the guessed size are found again
DOUBT, CERTAINTY = 0.6, 4  # between these values of `darkness`, both polarities are tried


class Nuclei(NamedTuple):
    """Outlines, and what was learned on the way."""

    labels: Labels
    diameter: float
    """As measured on the outlines; NaN where there are none."""
    dark: bool
    oval_area: float
    """The area of the outlines, less for those that are no free-standing ellipse. 2D only."""


def segment_nuclei(dna: ArrayLike, *, spacing: Spacing = None, **settings: Any) -> Labels:
    """Outline the nuclei in one field.

    Parameters
    ----------
    dna
        A (y, x) or (y, x, RGB) image, or a (z, y, x) stack, of any type and scale.
    spacing
        The (z, y, x) size of a stack's voxels, which it needs. A 2D image needs none.
    **settings
        Those of `NucleiSettings`: `diameter`, `polarity`, `sensitivity` and `splitting`.

    Returns
    -------
    An int32 label image numbered from 1; all 0 for a blank field.
    """
    return find_nuclei(dna, NucleiSettings.checked(**settings), spacing).labels


def find_nuclei(dna: ArrayLike, settings: NucleiSettings, spacing: Spacing = None) -> Nuclei:
    if voxels.is_stack(dna, spacing):
        return _in_stack(dna, voxels.checked_steps(spacing), settings)
    image = pixels.checked_image(dna)
    polarities = [settings.polarity == "dark"]
    guesses: list[float | None] = [settings.diameter] * 2
    grey = None
    if settings.polarity == "auto" or settings.diameter is None:
        grey = pixels.as_grey(image)
        blobs = find_blobs(grey[0])
        guesses = [settings.diameter or spots.typical_diameter() for spots in blobs]
        if settings.polarity == "auto" and (shade := darkness(*blobs)) > DOUBT:
            polarities = [True] if shade > CERTAINTY else [False, True]
    tries = []
    for dark in polarities:
        if grey is None or image.ndim == 3:
            grey = pixels.as_grey(_stained_plane(image, dark))
        tries.append(_at_own_size(*grey, guesses[dark], dark, settings))
    return max(tries, key=lambda found: found.oval_area)


def _in_stack(dna: ArrayLike, steps: voxels.Steps, settings: NucleiSettings) -> Nuclei:
    labels = find_volume_nuclei(dna, steps, settings)
    diameter = typical_diameter(voxels.widest_sections(labels, steps)) if labels.any() else np.nan
    return Nuclei(labels, diameter, settings.polarity == "dark", np.nan)


def _stained_plane(image: NDArray[Any], dark: bool) -> NDArray[Any]:
    """Stains absorb green, and in a fluorescence composite DNA is blue; unless these are empty."""
    if image.ndim == 2:
        return image
    spread = [np.nan_to_num(pixels.sample(image[..., i])).std(dtype=float) for i in range(3)]
    usual = 1 if dark else 2
    return image[..., usual if spread[usual] > 0.25 * max(spread) else np.argmax(spread)]


def _at_own_size(
    grey: Image, step: float, guess: float | None, dark: bool, settings: NucleiSettings
) -> Nuclei:
    if guess is None or min(grey.shape) < 5:
        return Nuclei(np.zeros(grey.shape, np.int32), np.nan, dark, 0)
    found = _outline(grey, step, guess, dark, settings)
    if settings.diameter is None and abs(np.log(found.diameter / guess)) > np.log(SIZE_TOLERANCE):
        return _outline(grey, step, found.diameter, dark, settings)
    return found


def _outline(
    grey: Image, step: float, diameter: float, dark: bool, settings: NucleiSettings
) -> Nuclei:
    factor = max(1, diameter / WORKING_DIAMETER)
    diameter /= factor
    small = pixels.shrink(grey, factor)
    found = find_foreground(
        1 - small if dark else small, step, diameter, settings.sensitivity, hollow=dark
    )
    pieces = split_clumps(found, diameter, partial(_support, found, diameter, settings.splitting))
    # JPEG blocks and a camera's banding stay below this.
    least = max(2.5 * step, 0.7 * pixels.pixel_noise(grey))
    table = pieces.table[1:]
    wanted = credible(table, found.noise, least, diameter, settings.sensitivity)
    if not wanted.any():
        return Nuclei(np.zeros(grey.shape, np.int32), np.nan, dark, 0)
    number = np.r_[0, np.cumsum(wanted) * wanted].astype(np.int32)
    labels = number[pieces.owner].take(pieces.labels)
    if labels.shape != grey.shape:
        labels = enlarge(labels, found.signal - found.level, grey.shape)
    diameter = typical_diameter(table[wanted, AREA]) * factor
    return Nuclei(labels, diameter, dark, _oval_area(table[wanted]) * factor**2)


def _oval_area(table: Table) -> float:
    """Ground can be cut into ovals too, but those end on each other or on the field's border."""
    edged = np.minimum(table[:, RIM] / (4 * np.sqrt(table[:, AREA])), 1) ** 2
    whole = np.where(table[:, CUT] > 0, 0.1, 1)
    return float(table[:, AREA] @ (edged * whole * np.exp(-misfit(table) / 0.03)))


def _support(
    found: Foreground,
    diameter: float,
    splitting: float,
    pieces: Pieces,
    pairs: Labels,
    seams: Table,
) -> NDArray[np.float32]:
    odds = log_odds(trained(), seam_evidence(found, diameter, pieces, pairs, seams))
    return odds + (3 * math.log(splitting) if splitting else -math.inf)
