"""Outlined fields, and the ways of varying them that nuclei and cells share."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from napari_cellpheno.segmentation.filters2d import Image, LabelImage, resize
from napari_cellpheno.segmentation.network.learning import UNKNOWN


class Outlined(NamedTuple):
    """An image in which the background is 0 and a usual object about 1, with its outlines."""

    image: Image
    truth: LabelImage
    diameter: float


class Example(NamedTuple):
    """A network's input planes, the outlines, and the part of each pixel that they cover."""

    inputs: Image
    truth: LabelImage
    cover: Image


def zoomed(field: Outlined, zoom: float) -> Outlined:
    """The field with its sides multiplied by `zoom`."""
    height, width = field.truth.shape
    shape = round(height * zoom), round(width * zoom)
    truth = cv2.resize(field.truth, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return Outlined(resize(field.image, shape), truth, field.diameter * zoom)


def varied(rng: Generator, field: Outlined, side: int) -> Outlined:
    """Cropped to `side` pixels, and at times turned and stretched."""
    corner = [rng.integers(max(whole - side, 0) + 1) for whole in field.truth.shape]
    box = tuple(slice(start, start + side) for start in corner)
    image, truth = field.image[box].copy(), field.truth[box].copy()
    if rng.random() < 0.5:
        middle = np.array(truth.shape[::-1]) / 2
        matrix = cv2.getRotationMatrix2D(middle, rng.uniform(-45, 45), 1)
        matrix[:, :2] *= np.exp(rng.normal(0, 0.12) * np.array([[1], [-1]]))
        matrix[:, 2] = middle - matrix[:, :2] @ middle
        size, border = truth.shape[::-1], cv2.BORDER_REFLECT
        image = cv2.warpAffine(image, matrix, size, flags=cv2.INTER_LINEAR, borderMode=border)
        inside = cv2.warpAffine(np.ones_like(image), matrix, size, flags=cv2.INTER_NEAREST) > 0
        truth = cv2.warpAffine(truth, matrix, size, flags=cv2.INTER_NEAREST, borderMode=border)
        truth[~inside & (truth > 0)] = UNKNOWN  # mirrored objects are neither one nor two
    return Outlined(image, truth, field.diameter)
