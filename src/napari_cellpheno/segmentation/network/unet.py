"""A small U-Net, built from plain arrays and run by OpenCV."""

import threading
from collections.abc import Iterator, Mapping
from itertools import product

import cv2
import numpy as np

from napari_cellpheno.segmentation.filters2d import Image
from napari_cellpheno.segmentation.network.onnx import Graph

TILE = 768  # px; bounds the memory that a large field takes
MARGIN = 64  # px; what a tile sees of its neighbours. Pixels further off have next to no effect.


class UNet:
    """A network from `input_planes` to `target_planes`, the first and last of those as log odds.

    Each level halves the image (`down`) and filters it (`encode`). On the way back, the coarser
    level is narrowed (`up`), doubled, added and filtered (`decode`). The `head` predicts blocks of
    2 × 2 pixels, so that nothing is computed at full size.

    Parameters
    ----------
    weights
        `NAME.weight` and `NAME.bias` of each convolution, as PyTorch shapes them. The names are
        `head`, and the four above with their level: `down0`, `encode0` and so on.
    """

    def __init__(self, weights: Mapping[str, Image]) -> None:
        self.weights = dict(weights)
        self._levels = levels_of(weights)
        self._per_thread = threading.local()  # OpenCV's networks hold their own working memory

    def __call__(self, planes: Image, tile: int = TILE) -> Image:
        """The four predicted planes for (plane, y, x) inputs of any size."""
        height, width = planes.shape[1:]
        predicted = np.empty((4, height, width), np.float32)
        tiles = list(product(_tiles(height, tile), _tiles(width, tile)))
        for down, across in tiles:
            seen, kept, place = ((slice(None), *box) for box in zip(down, across, strict=True))
            predicted[place] = self._predict(planes[seen])[kept]
        if len(tiles) > 1:  # a large field needs that memory, and building again takes only 2 ms
            del self._per_thread.network
        return predicted

    def _predict(self, planes: Image) -> Image:
        """One tile's prediction, which is filled up to sides that every level can halve."""
        if not hasattr(self._per_thread, "network"):
            self._per_thread.network = self._built()
        network = self._per_thread.network
        padding = [(0, 0), *((1, 1 + -side % 2**self._levels) for side in planes.shape[1:])]
        network.setInput(_in_blocks(np.pad(planes, padding)[None]))
        [blocks] = network.forward()
        rows, columns = blocks.shape[1:]
        predicted = np.empty((4, 2 * rows, 2 * columns), np.float32)
        for corner, (y, x) in enumerate(np.ndindex(2, 2)):
            predicted[:, y::2, x::2] = blocks[corner::4]
        return predicted

    def _built(self) -> cv2.dnn.Net:
        graph = Graph()
        weights = self.weights | {"down0.weight": _in_blocks(self.weights["down0.weight"])}

        def convolved(name: str, x: str, stride: int = 1) -> str:
            weight, bias = (weights[f"{name}.{kind}"] for kind in ("weight", "bias"))
            size = weight.shape[-1]
            return graph.apply(
                "Conv",
                *(x, graph.constant(weight), graph.constant(bias)),
                kernel_shape=[size] * 2,
                strides=[stride] * 2,
                pads=[(size - 1) // 2] * 4,
            )

        def layer(name: str, x: str, stride: int = 1) -> str:
            return graph.apply("Relu", convolved(name, x, stride))

        def doubled(x: str) -> str:
            region, scales = (graph.constant(np.array(v, np.float32)) for v in ([], [1, 1, 2, 2]))
            rule = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            return graph.apply("Resize", x, region, scales, mode="nearest", **rule)

        x, skips = graph.INPUT, []
        for level in range(self._levels):
            x = layer(f"encode{level}", layer(f"down{level}", x, stride=2 if level else 1))
            skips.append(x)
        for level in reversed(range(self._levels - 1)):
            x = graph.apply("Add", doubled(convolved(f"up{level}", x)), skips[level])
            x = layer(f"decode{level}", x)
        planes, side = weights["down0.weight"].shape[1], 2**self._levels + 1
        return cv2.dnn.readNetFromONNX(graph.model(planes, side, convolved("head", x)))


def _in_blocks(planes: Image) -> Image:
    """(any, plane, y, x) values at half size, with a plane for each corner of a 2 × 2 block.

    Rearranged so, the image and the first filters give the same result with no stride. OpenCV
    works on eight planes at a time, and computes that several times as fast.
    """
    return np.concatenate([planes[..., y::2, x::2] for y, x in np.ndindex(2, 2)], axis=1)


def levels_of(weights: Mapping[str, Image]) -> int:
    """How many times a network with these weights halves the image."""
    return sum(name.startswith("down") for name in weights) // 2


def _tiles(length: int, tile: int) -> Iterator[tuple[slice, slice, slice]]:
    """Along one axis: what each tile sees, the part of that which is kept, and where it belongs."""
    step = length if length <= tile + 2 * MARGIN else tile
    for start in range(0, length, step):
        first, stop = max(start - MARGIN, 0), min(start + step, length)
        yield slice(first, stop + MARGIN), slice(start - first, stop - first), slice(start, stop)
