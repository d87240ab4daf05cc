"""The gradient of a U-Net's loss, by backpropagation in NumPy.

Every convolution is a matrix product, which is about as quick on one core as a training framework,
and needs none to be installed. Images here are (crop, y, x, plane).
"""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit

from napari_cellpheno.segmentation.filters2d import Image
from napari_cellpheno.segmentation.network.unet import levels_of

FLOW_WEIGHT, TOUCHING_WEIGHT = 1.5, 2.0

Backward = Callable[[Image], Image]
"""From the gradient of a layer's output to that of its input."""


def loss_and_gradients(
    weights: Mapping[str, Image], inputs: Image, targets: Image, known: Image
) -> tuple[float, dict[str, Image]]:
    """The loss of `UNet(weights)` on a batch of crops, and its gradient for each of the weights.

    `known` is 1 at the pixels that count, and 0 at the others.
    """
    gradients: dict[str, Image] = {}
    backward: dict[str, Backward] = {}

    def layer(name: str, x: Image) -> Image:
        x, backward[name] = _layer(name, x, weights, gradients)
        return x

    levels = levels_of(weights)
    x, skips = inputs, []
    for level in range(levels):
        x = layer(f"encode{level}", layer(f"down{level}", x))
        skips.append(x)
    for level in reversed(range(levels - 1)):
        doubled = layer(f"up{level}", x).repeat(2, axis=2).repeat(2, axis=1)
        x = layer(f"decode{level}", doubled + skips[level])
    loss, slope = _loss(layer("head", x), _as_blocks(targets), _as_blocks(known[..., None]))

    slope, skipped = backward["head"](slope), []
    for level in range(levels - 1):
        slope = backward[f"decode{level}"](slope)
        skipped.append(slope)
        rows = slope[:, ::2] + slope[:, 1::2]
        slope = backward[f"up{level}"](rows[:, :, ::2] + rows[:, :, 1::2])
    for level in reversed(range(levels)):
        slope = backward[f"down{level}"](backward[f"encode{level}"](slope))
        if level:
            slope += skipped[level - 1]
    return loss, gradients


def _as_blocks(planes: Image) -> Image:
    """(plane, crop, y, x, corner): the blocks of 2 × 2 pixels that the head predicts."""
    corners = [planes[:, y::2, x::2] for y, x in np.ndindex(2, 2)]
    return np.stack([np.moveaxis(corner, -1, 0) for corner in corners], axis=-1)


def _loss(head: Image, targets: Image, known: Image) -> tuple[float, Image]:
    """Cross-entropy of foreground and touching, plus the flow's squared error; and its gradient."""
    predicted = np.moveaxis(head.reshape(*head.shape[:3], 4, 4), 3, 0).copy()
    slope, loss = np.empty_like(predicted), 0.0
    for plane, weight in ((0, 1.0), (3, TOUCHING_WEIGHT)):
        odds, share = predicted[plane], known[0] * (weight / known.size)
        probability = expit(odds.clip(-20, 20))  # beyond, tiny gradients would slow every product
        slope[plane] = share * (probability - targets[plane])
        entropy = np.maximum(odds, 0) - np.log(np.maximum(probability, 1 - probability))
        loss += float(np.vdot(share, entropy - odds * targets[plane]))
    error = predicted[1:3] - targets[1:3]
    share = known * (targets[1:3] != 0).any(axis=0) * (FLOW_WEIGHT / known.size)
    slope[1:3] = 2 * share * error
    loss += float(np.vdot(slope[1:3], error)) / 2
    return loss, np.moveaxis(slope, 0, 3).reshape(head.shape)


def _layer(
    name: str, x: Image, weights: Mapping[str, Image], gradients: dict[str, Image]
) -> tuple[Image, Backward]:
    """A layer's output, and its backward step, which also notes its own weights' gradients."""
    weight = weights[f"{name}.weight"]
    outputs, planes, size, _ = weight.shape
    stride = 2 if name.startswith("down") else 1
    matrix = weight.transpose(2, 3, 1, 0).reshape(-1, outputs)
    windows = _windows(x, size, stride)
    y = np.empty((*windows.shape[:3], outputs), x.dtype)
    for crop, out in zip(windows, y, strict=True):  # one crop's patches fit the processor's cache
        np.matmul(crop.reshape(-1, len(matrix)), matrix, out=out.reshape(-1, outputs))
    y += weights[f"{name}.bias"]
    if is_rectified := not name.startswith(("up", "head")):
        np.maximum(y, 0, out=y)

    def backward(slope: Image) -> Image:
        if is_rectified:
            slope = slope * (y > 0)
        rows = slope.reshape(-1, outputs)
        gradients[f"{name}.bias"] = np.ones(len(rows), rows.dtype) @ rows
        if stride == 1:
            gradients[f"{name}.weight"], before = _through_filter(x, weight, slope)
            return before
        gradient = rows.T @ windows.reshape(len(rows), -1)
        gradients[f"{name}.weight"] = np.moveaxis(gradient.reshape(-1, size, size, planes), 3, 1)
        return x if name == "down0" else _through_stride(weight, slope)  # the image needs none

    return y, backward


def _windows(x: Image, size: int, stride: int) -> Image:
    """A view of the patch around each place: (crop, y, x, down, across, plane)."""
    count, height, width, planes = x.shape
    margin = (size - 1) // 2
    padded = np.zeros((count, height + 2 * margin, width + 2 * margin, planes), x.dtype)
    padded[:, margin : margin + height, margin : margin + width] = x
    windows = sliding_window_view(padded, (size, size), axis=(1, 2))
    return np.asarray(windows[:, ::stride, ::stride].transpose(0, 1, 2, 4, 5, 3))


def _through_filter(x: Image, weight: Image, slope: Image) -> tuple[Image, Image]:
    """The gradients of a convolution's weight and input. The slope's patches give both."""
    outputs, planes, size, _ = weight.shape
    flipped = weight[:, :, ::-1, ::-1].transpose(2, 3, 0, 1).reshape(-1, planes)
    gradient, before = np.zeros_like(flipped), np.empty(x.shape, x.dtype)
    for crop, own, out in zip(_windows(slope, size, 1), x, before, strict=True):
        patches = crop.reshape(-1, len(flipped))
        np.matmul(patches, flipped, out=out.reshape(-1, planes))
        gradient += patches.T @ own.reshape(-1, planes)
    return gradient.reshape(size, size, outputs, planes)[::-1, ::-1].transpose(2, 3, 0, 1), before


def _through_stride(weight: Image, slope: Image) -> Image:
    """The gradient of the input of a convolution that halves the image."""
    count, height, width, outputs = slope.shape
    before = np.zeros((count, 2 * height + 2, 2 * width + 2, weight.shape[1]), slope.dtype)
    for y, x in np.ndindex(weight.shape[2:]):
        part = slope.reshape(-1, outputs) @ np.ascontiguousarray(weight[:, :, y, x])
        before[:, y : y + 2 * height : 2, x : x + 2 * width : 2] += part.reshape(
            count, height, width, -1
        )
    return before[:, 1:-1, 1:-1]
