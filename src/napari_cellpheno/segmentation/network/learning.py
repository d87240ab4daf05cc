"""Training a U-Net, a batch of crops at a time."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from napari_cellpheno.segmentation.filters2d import Image, LabelImage
from napari_cellpheno.segmentation.network.gradients import loss_and_gradients
from napari_cellpheno.segmentation.network.targets import target_planes

UNKNOWN = -1  # the label of pixels that teach nothing
WIDTHS = (16, 32, 64, 64)
MOMENTUM = 0.92
WEIGHT_DECAY = 0.05


def weight_shapes(widths: Sequence[int]) -> dict[str, tuple[int, ...]]:
    """The shape of each array of a `UNet` with so many planes at each level."""
    shapes = {"down0": (widths[0], 2, 4, 4), "head": (16, widths[0], 3, 3)}
    for level, width in enumerate(widths):
        shapes[f"encode{level}"] = (width, width, 3, 3)
    for level, (fine, coarse) in enumerate(pairwise(widths)):
        shapes[f"down{level + 1}"] = (coarse, fine, 3, 3)
        shapes[f"up{level}"] = (fine, coarse, 1, 1)
        shapes[f"decode{level}"] = (fine, fine, 3, 3)
    arrays: dict[str, tuple[int, ...]] = {}
    for name, shape in shapes.items():
        arrays[f"{name}.weight"], arrays[f"{name}.bias"] = shape, shape[:1]
    return arrays


def random_weights(rng: Generator, widths: Sequence[int] = WIDTHS) -> dict[str, Image]:
    """The weights of an untrained `UNet` with so many planes at each level (He et al. 2015)."""
    weights = {name: np.zeros(shape, np.float32) for name, shape in weight_shapes(widths).items()}
    for name, values in weights.items():
        if values.ndim > 1:
            spread = np.sqrt(2 / values[0].size) * (0.1 if name == "head.weight" else 1)
            values[:] = rng.normal(0, spread, values.shape)
    return weights


def as_crop(inputs: Image, labels: LabelImage, cover: Image, side: int) -> Image:
    """A (y, x, plane) square to learn from: two inputs, four targets, and which pixels count.

    `cover` is the part of each pixel that lies in an object. A smaller image is filled up with
    empty ground, as `UNet` does.
    """
    targets = target_planes(np.maximum(labels, 0))
    targets[0] = cover
    crop = np.zeros((side, side, 7), np.float32)
    crop[..., 6] = 1
    crop[: len(labels), : labels.shape[1]] = np.dstack([*inputs, *targets, labels != UNKNOWN])
    return crop


def mirrored(rng: Generator, crop: Image) -> Image:
    """One of a crop's eight mirror images, with its flow mirrored too."""
    down, across = rng.choice([-1, 1], 2)
    crop = crop[::down, ::across] * np.array([1, 1, 1, down, across, 1, 1], np.float32)
    return crop[..., [0, 1, 2, 4, 3, 5, 6]].swapaxes(0, 1) if rng.random() < 0.5 else crop


def learning_rate(step: int, steps: int) -> float:
    """The fraction of the full rate: it rises quickly, stays, and falls to 0 in the second half."""
    return min((step + 1) / min(200, steps / 20), 1, 2 * (1 - step / steps))


class Learner:
    """Weights that are being trained.

    Filters take orthogonal steps (Muon; Jordan et al. 2024), which needs far fewer of them than
    Adam. Biases and the head take Adam's.
    """

    def __init__(self, weights: Mapping[str, Image]) -> None:
        self.weights = {name: np.array(values, np.float32) for name, values in weights.items()}
        self.steps = 0
        self._means = {name: np.zeros_like(values) for name, values in self.weights.items()}
        self._squares = {name: np.zeros_like(values) for name, values in self.weights.items()}

    def step(self, crops: Sequence[Image], rate: float) -> float:
        """Learn from some results of `as_crop`. Returns the loss that they had."""
        batch = np.stack(crops)
        loss, gradients = loss_and_gradients(
            self.weights, batch[..., :2], batch[..., 2:6], batch[..., 6]
        )
        self.steps += 1
        for name, gradient in gradients.items():
            weight, mean, square = self.weights[name], self._means[name], self._squares[name]
            mean += (1 - MOMENTUM) * (gradient - mean)
            if weight.ndim > 1 and name != "head.weight":
                weight *= 1 - rate * WEIGHT_DECAY
                weight -= rate * _orthogonal(gradient + MOMENTUM * (mean - gradient))
            else:
                square += max(0.01, 1 / self.steps) * (gradient**2 - square)
                weight -= rate * mean / (np.sqrt(square) + 1e-8)
        return loss


def _orthogonal(gradient: Image) -> Image:
    """The filters' gradient with all but its least singular values made equal. Its RMS is 0.2."""
    rows = gradient.reshape(len(gradient), -1)
    rows = rows / (np.linalg.norm(rows) + 1e-20)
    squares, vectors = np.linalg.eigh(rows @ rows.T)
    whitening = vectors / np.sqrt(np.abs(squares) + 4e-6) @ vectors.T
    return np.asarray(0.2 * rows.shape[1] ** 0.5 * whitening @ rows).reshape(gradient.shape)
