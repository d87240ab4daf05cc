"""Fields to learn from: outlined images and drawn ones, as other microscopes would show them."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from skimage.segmentation import expand_labels

from napari_cellpheno.segmentation.filters2d import Image, LabelImage, blur, resize
from napari_cellpheno.segmentation.masks import typical_diameter
from scripts.drawn_fields import cluttered, drawn_field, grain

Outlined = tuple[NDArray[np.uint8], LabelImage]
DRAWN_FRACTION = 0.45
WIDEST = 14  # diameters; so that crowded images do not outweigh the rest


def training_field(rng: Generator, outlined: Sequence[Outlined]) -> tuple[Image, LabelImage, float]:
    """An image, its outlines, and their diameter as a plate's estimate might have it."""
    if rng.random() < DRAWN_FRACTION:
        image, truth, diameter = drawn_field(rng)
        zoom, spoiling = rng.choice([1, rng.uniform(0.4, 1)]), 1.0
    else:
        image, truth, diameter = _varied(rng, *outlined[rng.integers(len(outlined))])
        zoom, spoiling = np.clip(diameter * rng.lognormal(0, 0.25), 9, 24) / diameter, 0.4
    if rng.random() < spoiling:
        image = cluttered(rng, image, truth, diameter)
    shape = tuple(round(side * zoom) for side in truth.shape)
    truth = cv2.resize(truth, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    image = resize(image, shape)
    if rng.random() < spoiling:
        image = _photographed(rng, image, diameter * zoom)
    return image, truth, diameter * zoom * rng.lognormal(0, 0.13)


def _varied(
    rng: Generator, pixels: NDArray[np.uint8], truth: LabelImage
) -> tuple[Image, LabelImage, float]:
    """Cropped, turned and sheared, with a usual nucleus at 1 and at times some far dimmer."""
    areas = np.bincount(truth.ravel())[1:]
    diameter = typical_diameter(areas[areas > 0])
    background = np.median(pixels[truth == 0])
    image = ((pixels - background) / max(np.median(pixels[truth > 0]) - background, 1)).astype(
        np.float32
    )
    side = int(WIDEST * diameter)
    corner = [rng.integers(max(whole - side, 0) + 1) for whole in truth.shape]
    box, turns = tuple(slice(start, start + side) for start in corner), rng.integers(4)
    image, truth = (np.rot90(x[box], turns).copy() for x in (image, truth.astype(np.int32)))
    if rng.random() < 0.6:
        middle = truth.shape[1] / 2, truth.shape[0] / 2
        matrix = cv2.getRotationMatrix2D(middle, rng.uniform(0, 90), 1)
        matrix[0] *= rng.lognormal(0, 0.15)
        size, border = truth.shape[::-1], cv2.BORDER_REFLECT
        image = cv2.warpAffine(image, matrix, size, flags=cv2.INTER_CUBIC, borderMode=border)
        inside = cv2.warpAffine(np.ones_like(image), matrix, size, flags=cv2.INTER_NEAREST) > 0
        truth = cv2.warpAffine(truth, matrix, size, flags=cv2.INTER_NEAREST, borderMode=border)
        truth[~inside & (truth > 0)] = -1  # mirrored nuclei are neither one nor two
    if rng.random() < 0.25:
        gains = rng.lognormal(0, 0.6, truth.max() + 2).astype(np.float32)
        image *= blur(gains[expand_labels(np.maximum(truth, 0), diameter)], 0.06 * diameter)
    return image, truth, diameter


def _photographed(rng: Generator, image: Image, diameter: float) -> Image:
    """The image with a microscope's blur, scattered light, saturation and noise."""
    if rng.random() < 0.25:
        image = blur(image, max(0.3, diameter * rng.uniform(0.03, 0.13)))
    image = image + rng.uniform(0, 0.4) * blur(image, 0.4 * diameter)  # scattered light
    if rng.random() < 0.2:
        image = np.minimum(image, rng.uniform(1, 2.5))
    noise = 10 ** rng.uniform(-2.3, -0.5) * grain(rng, image.shape, rng.choice([0, 0, 0.6, 1]))
    image = image + noise * np.sqrt(0.5 + np.maximum(image, 0) * rng.random())
    return image + 10 ** rng.uniform(-3, -1.3) * grain(rng, image.shape, 0.6 * diameter)
