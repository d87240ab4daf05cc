"""Outlining cells without their nuclei, by a network: in transmitted light, or a body stain."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.segmentation import filters2d, filters3d
from napari_cellpheno.segmentation.filters2d import Image, LabelImage
from napari_cellpheno.segmentation.network.inputs import (
    about_ground,
    contrast_planes,
    usual_contrast,
)
from napari_cellpheno.segmentation.network.outlines import (
    Candidates,
    Outlines,
    at_own_size,
    busiest_window,
    shipped_network,
)
from napari_cellpheno.segmentation.network.unet import UNet
from napari_cellpheno.segmentation.settings import NucleiSettings
from napari_cellpheno.spacing import Spacing

WORKING_DIAMETER = 22  # px; cells are shrunk or enlarged to this,
MOST_ZOOM = 2.5  # but enlarged no more than this many times
GUESSES = (14, 20, 28, 40, 56, 80, 112, 160)  # px; the diameters that are tried
WINDOW = 1024  # px; the side of the part of a field in which they are tried
SMALLEST = 0.1  # area, in squared diameters
CONFIDENCE = 0.85  # the mean probability of foreground that a cell needs
TOUCHING_BIAS = 4.0  # log odds; borders between cells are fainter than those between nuclei
LARGEST_CUT = 0.4  # of the field; more than this, up to its border, is uneven light
LIKE_NOISE, SURE = (
    0.09,
    0.45,
)  # where cells are as uncertain as grains of noise, only sure ones stay
FAINTEST = 1.0  # of the noise or of a grey level; what a cell must differ from the ground by


def find_cells(
    image: ArrayLike, settings: NucleiSettings, spacing: Spacing = None
) -> tuple[LabelImage, float]:
    """The cells of a flat image, and their diameter; NaN where there are none.

    Of the settings, `diameter`, `sensitivity` and `splitting` apply, here to cells.
    """
    if filters3d.is_stack(image, spacing):
        raise CellphenoError(
            "Cells in a stack can only be grown from nuclei. Give its nuclei, or project it."
        )
    grey, step = filters2d.as_grey(image)
    outline = partial(outline_cells, shipped_network("cells"), step=step, settings=settings)
    if settings.diameter:
        found = outline(grey, diameter=settings.diameter)
    else:
        window = busiest_window(grey, WINDOW)
        tries = {guess: outline(window, diameter=guess) for guess in GUESSES}
        guess = max(tries, key=lambda guess: _merit(tries[guess], guess))
        found = tries[guess] if window.size == grey.size else outline(grey, diameter=guess)
        found = at_own_size(lambda size: outline(grey, diameter=size), guess, found)
    return found.at_full_size(grey.shape), found.diameter


def cells_zoom(diameter: float) -> float:
    """By how much a field is enlarged for the network."""
    return min(WORKING_DIAMETER / diameter, MOST_ZOOM)


def outline_cells(
    network: UNet, grey: Image, step: float, diameter: float, settings: NucleiSettings
) -> Outlines:
    """The cells in an image from `as_grey`, whose grey levels are `step` apart."""
    zoom = cells_zoom(diameter)
    signal = about_ground(filters2d.shrink(grey, 1 / zoom))
    planes = contrast_planes(signal, usual_contrast(signal) / settings.sensitivity)
    predicted = network(planes)
    predicted[3] += TOUCHING_BIAS
    found = Candidates(predicted, diameter * zoom, settings.splitting)
    least = FAINTEST * max(step, filters2d.pixel_noise(grey) * min(zoom, 1))
    wanted = (
        (found.area > SMALLEST * (diameter * zoom) ** 2)
        & (found.mean(np.abs(found.pixels(signal))) * settings.sensitivity > least)
        & (found.confidence > 1 - (1 - CONFIDENCE) * settings.sensitivity**0.5)
    )
    cut = filters2d.border_pixels(found.labels)
    wanted[cut] &= found.area[cut] < LARGEST_CUT * signal.size
    certainty = (found.confidence * found.flow()) ** 4
    if found.area @ (wanted * (certainty * settings.sensitivity - LIKE_NOISE)) < 0:
        wanted &= certainty > SURE
    return found.outlines(wanted, certainty, zoom)


def _merit(found: Outlines, guess: float) -> float:
    """How well a guessed diameter did: many sure cells, of about that size."""
    if not found.evidence:
        return 0
    misfit = np.log(found.diameter / guess)
    return float(found.evidence**0.5 * found.certainty * np.exp(-2 * misfit**2))
