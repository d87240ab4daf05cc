"""Outlining the nuclei of a flat image with the network, at a known size and polarity."""

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.segmentation import filters2d
from napari_cellpheno.segmentation.filters2d import Image, Mask
from napari_cellpheno.segmentation.network.inputs import (
    above_background,
    input_planes,
    usual_brightness,
)
from napari_cellpheno.segmentation.network.outlines import Candidates, Outlines
from napari_cellpheno.segmentation.network.unet import TILE, UNet
from napari_cellpheno.segmentation.settings import NucleiSettings

WORKING_DIAMETER = 16  # px; larger nuclei are shrunk to this
LEAST_DIAMETER = 13  # px; smaller ones are enlarged to this,
MOST_ZOOM = 2  # but no more than this many times
SMALLEST = 0.03  # area, in squared diameters
MICRONUCLEUS = 0.2  # an area below which an object close to a nucleus is part of that cell
CLOSE = 0.5  # diameters
EMPTY = 0.02  # of a usual nucleus's brightness; ground that stays below this holds nothing
BAND = 16  # px; the network's coarsest step, so that leaving out a band shifts nothing
NOISY = 7  # fields whose nuclei are fewer deviations of noise bright than this are smoothed
RIM = 3  # px; the border is continued so far, so that the slivers that it cuts off can be seen
EDGE_BLUR = 1.0  # px
CERTAINTY = 0.9  # a confidence that noise does not earn
LARGE_FIELD, SMALL_TILE = 4e6, 384  # px; such a field's own images leave the network less memory
SURE_FRACTION = 0.2  # with fewer sure nuclei than this, the field may be blank
CONFIDENCE = 0.8  # the mean probability of foreground that a nucleus needs
TOUCHING_BIAS = -0.3  # log odds; lobed nuclei are phenotypes, and rare in the training fields


def nuclei_zoom(diameter: float) -> float:
    """By how much a field is enlarged for the network."""
    return min(float(np.clip(diameter, LEAST_DIAMETER, WORKING_DIAMETER)) / diameter, MOST_ZOOM)


def outline_nuclei(
    network: UNet, grey: Image, step: float, diameter: float, settings: NucleiSettings
) -> Outlines:
    """The nuclei in an image from `as_grey`, whose grey levels are `step` apart."""
    zoom = nuclei_zoom(diameter)
    small = filters2d.shrink(grey, 1 / zoom)
    small = 1 - small if settings.polarity == "dark" else small
    signal = above_background(small)
    brightness = usual_brightness(signal)
    if brightness < NOISY * (noise := filters2d.pixel_noise(signal)):
        signal = above_background(filters2d.blur(small, 0.7))
        brightness = usual_brightness(signal, noise)
    brightness /= settings.sensitivity
    tile = SMALL_TILE if grey.size > LARGE_FIELD else TILE
    predicted = _predicted(network, np.pad(signal, RIM, mode="edge"), brightness, tile)
    predicted = predicted[:, RIM:-RIM, RIM:-RIM].copy()
    predicted[3] += TOUCHING_BIAS
    found = Candidates(predicted, diameter * zoom, settings.splitting)
    # JPEG blocks and a camera's banding stay below this.
    least = max(2.5 * step, 0.7 * filters2d.pixel_noise(grey))
    likely = (
        _is_large_enough(found, diameter * zoom)
        & (found.mean(found.pixels(signal)) * settings.sensitivity > least)
        & (found.confidence > 1 - (1 - CONFIDENCE) * settings.sensitivity**0.5)
    )
    wanted = _unless_noise(found, likely, _edges(found, small, step), settings.sensitivity)
    return found.outlines(wanted, found.confidence**8, zoom)._replace(guide=grey)


def _predicted(network: UNet, signal: Image, brightness: float, tile: int) -> Image:
    """The network's planes. It is spared the bands of rows and columns that are empty."""
    smooth = filters2d.blur(signal, 1)
    lit = smooth > filters2d.quantile(filters2d.sample(smooth), 0.2) + EMPTY * brightness
    rows, columns = (_bands_near(np.asarray(lit.any(axis=axis))) for axis in (1, 0))
    if rows.all() and columns.all():
        return network(input_planes(signal, brightness), tile)
    predicted = np.full((4, *signal.shape), -20, np.float32)
    if rows.any():
        y, x = np.ix_(rows, columns)
        predicted[:, y, x] = network(input_planes(signal[y, x], brightness), tile)
    return predicted


def _bands_near(lit: Mask) -> Mask:
    """Along one axis, the bands that have a lit place or lie next to one that has."""
    bands = np.logical_or.reduceat(lit, np.arange(0, len(lit), BAND))
    near: Mask = np.convolve(bands, np.ones(3, bool))[1:-1]
    return near.repeat(BAND)[: len(lit)]


def _is_large_enough(found: Candidates, diameter: float) -> Mask:
    """Which candidates are neither specks nor micronuclei, each of which would become a cell."""
    is_whole = found.area > MICRONUCLEUS * diameter**2
    away = filters2d.distance(~is_whole.take(found.labels))
    is_apart = found.mean(found.pixels(away)) > CLOSE * diameter
    is_apart[filters2d.border_pixels(found.labels)] = True  # the border may have cut it
    return is_whole | is_apart & (found.area > SMALLEST * diameter**2)


def _edges(found: Candidates, image: Image, step: float) -> NDArray[np.float64]:
    """The slope of each candidate's edge, over the slope that noise alone gives."""
    slope = filters2d.slope(filters2d.blur(image, EDGE_BLUR))
    slopes = found.pixels(slope)
    return found.mean(slopes, slopes) / filters2d.slope_noise(image, slope, EDGE_BLUR, step)


def _unless_noise(
    found: Candidates, likely: Mask, edge: NDArray[np.float64], sensitivity: float
) -> Mask:
    """The likely nuclei or, in a field that may be blank, only those that stand clear of noise.

    The network sees a blank field's noise at full contrast. In a packed field no nucleus seems to
    stand clear either, but there the network has no doubt.
    """
    luck = 1.8 + 5.5 / np.maximum(found.area, 1) ** 0.25  # the edge that noise can give
    clear = likely & (edge * sensitivity > luck)
    sure = clear | likely & (found.confidence > CERTAINTY) & (edge > 1.2)
    return likely if sure.sum() > SURE_FRACTION * likely.sum() else clear
