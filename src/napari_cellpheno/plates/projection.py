"""From a stack of any shape to one 2D image."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.errors import CellphenoError

Image: TypeAlias = NDArray[Any]


def flatten(stack: Image, axes: str, taken: Sequence[range]) -> Image:
    """Take part of each axis, then the maximum along all but Y and X."""
    part = stack[tuple(slice(span.start, span.stop) for span in taken)]
    planes = np.moveaxis(part, (axes.index("Y"), axes.index("X")), (-2, -1))
    return brightest(planes[index] for index in np.ndindex(planes.shape[:-2]))


def brightest(planes: Iterable[Image]) -> Image:
    """The maximum projection, holding two planes at a time."""
    remaining = iter(planes)
    result = next(remaining)
    for plane in remaining:
        if plane.shape != result.shape:
            raise CellphenoError("the planes of its z-stack differ in size")
        result = np.maximum(result, plane)
    return result
