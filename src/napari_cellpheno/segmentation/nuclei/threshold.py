"""Adaptive thresholding of nuclei, at the brightness of the edges nearby."""

from typing import NamedTuple

import numpy as np

from napari_cellpheno.segmentation import filters2d
from napari_cellpheno.segmentation.filters2d import Image, Mask
from napari_cellpheno.segmentation.masks import holes
from napari_cellpheno.segmentation.nuclei.fragments import (
    AREA,
    LEVEL,
    SIGNAL,
    describe,
    ellipse_residual,
)

# Lengths are in nucleus diameters.
BACKGROUND_WIDTH = 3
EDGE_SIGMA = 0.16
MOST_BLUR = 0.12
LEAST_BLUR, LEAST_EDGE_SIGMA = 0.7, 1.85  # pixels
EDGE_LEVEL = 0.97  # people draw outlines slightly outside the steepest point
FAINTEST = 0.04  # of a typical nucleus's edge level
NOISE_FLOOR = 4.0
CLEAN = 25.0  # edge level over slope noise, below which more blur pays


class Foreground(NamedTuple):
    """The pixels above the threshold, with the images that it was found from."""

    mask: Mask
    signal: Image
    """The smoothed image less its background."""
    level: Image
    """The threshold on `signal`."""
    slope: Image
    noise: float
    """The slope that noise alone causes."""
    typical: float
    """The signal on a usual edge."""


def find_foreground(
    grey: Image, step: float, diameter: float, sensitivity: float, *, hollow: bool
) -> Foreground:
    """Threshold each place at the brightness of the edges around it.

    That is halfway up a nucleus's flank, whether it is dim or bright, or sits on a glow. `hollow`
    objects, such as red blood cells, may be rings with a spot in the middle.
    """
    sigma = LEAST_BLUR
    signal, slope, noise = _smoothed(grey, step, sigma, diameter)
    typical = _typical_level(signal, slope, noise)
    wider = min(sigma * (CLEAN * noise / typical) ** 0.5, MOST_BLUR * diameter)
    if wider > 1.1 * sigma:
        sigma = wider
        signal, slope, noise = _smoothed(grey, step, sigma, diameter)
        typical = _typical_level(signal, slope, noise)
    level = _edge_level(signal, slope, typical, max(EDGE_SIGMA * diameter, LEAST_EDGE_SIGMA))
    np.maximum(level, max(FAINTEST * typical, NOISE_FLOOR * noise * sigma) / sensitivity, out=level)
    found = Foreground(filters2d.majority(signal > level), signal, level, slope, noise, typical)
    _fill_holes(found, diameter, hollow)
    return found


def _smoothed(
    grey: Image, step: float, sigma: float, diameter: float
) -> tuple[Image, Image, float]:
    """Signal, slope and noise, as in `Foreground`."""
    signal = filters2d.blur(grey, sigma)
    slope = filters2d.slope(signal)
    signal -= filters2d.background(signal, BACKGROUND_WIDTH * diameter)
    noise = filters2d.slope_noise(grey, slope, sigma, step)
    values, slopes = filters2d.sample(signal), filters2d.sample(slope)
    top = filters2d.quantile(values, 0.97)
    if min(grey.shape) > 8 * diameter and top > 0.3 * np.ptp(filters2d.sample(grey)):
        # A packed field has no flat background, but its nuclei have flat tops. Noise has neither.
        noise = min(noise, 1.2 * filters2d.slope_noise(grey, slopes[values >= top], sigma, step))
    return signal, slope, noise


def _typical_level(signal: Image, slope: Image, noise: float) -> float:
    """The signal on a usual edge. A little very bright debris can raise it only so far."""
    signal, slope = filters2d.sample(signal), filters2d.sample(slope)
    edges = slope[slope > 8 * noise]
    steep = filters2d.quantile(edges, 0.75) if len(edges) else np.inf
    plain = filters2d.weighted_quantile(signal, slope**2, 0.5)
    wary = filters2d.weighted_quantile(signal, np.minimum(slope, steep) ** 2, 0.5)
    return max(min(plain, 4 * wary), noise)


def _edge_level(signal: Image, slope: Image, typical: float, sigma: float) -> Image:
    """The local mean of the signal, weighted by slope³ ÷ signal^1.5 so that dim edges count."""
    weight = np.abs(signal)
    weight += 0.4 * typical
    np.divide(slope, np.sqrt(weight, out=weight), out=weight)
    weight += 1e-6
    weight *= weight * weight
    total = filters2d.coarse_blur(weight, sigma)
    weight *= signal
    level = np.maximum(filters2d.coarse_blur(weight, sigma) / total, 0) * EDGE_LEVEL
    # Condensed chromatin is far brighter than usual, and has a dimmer nucleus around it.
    return filters2d.resize(np.minimum(level, np.sqrt(level * typical)), signal.shape)


def _fill_holes(found: Foreground, diameter: float, hollow: bool) -> None:
    """Fill the holes in `found.mask` that lie inside nuclei.

    Nucleoli and pale centres are round or still lit; gaps between nuclei are neither.
    """
    labels, count = holes(found.mask, (1.5 if hollow else 0.5) * diameter**2, with_islands=hollow)
    if not count:
        return
    table = describe(labels, count, found.signal, found.level, found.slope, found.slope)[1:]
    lit = table[:, SIGNAL] / table[:, LEVEL]
    tiny = table[:, AREA] < 0.025 * diameter**2  # blur alone lights and rounds these
    fill = np.where(tiny, lit > 0.7, (lit > 0.3) | (ellipse_residual(table) < 0.1))
    inside = np.flatnonzero((labels > 0) & ~found.mask)
    found.mask.put(inside, fill[labels.take(inside) - 1])
