"""Just enough of the ONNX format to hand OpenCV a network that is held as plain arrays.

ONNX is a protocol buffer. The field numbers are those of `onnx.proto`.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.segmentation.filters2d import Image

_FLOAT, _INTEGERS, _TEXT = 1, 7, 3  # a tensor's type, and two types of attribute
_FORMAT_VERSION, _OPERATOR_SET = 7, 11


class Graph:
    """A network under construction. Each step returns the name of its result."""

    INPUT = "input"

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def constant(self, values: Image) -> str:
        """Add an array."""
        name = f"constant{len(self._parts)}"
        shape = b"".join(_field(1, side) for side in values.shape)
        data = _field(2, _FLOAT) + _field(8, name) + _field(9, values.astype("<f4").tobytes())
        self._parts.append(_field(5, shape + data))
        return name

    def apply(self, operator: str, *inputs: str, **attributes: Sequence[int] | str) -> str:
        """Add one of ONNX's operators."""
        name = f"{operator}{len(self._parts)}"
        node = b"".join(_field(1, one) for one in inputs) + _field(2, name) + _field(4, operator)
        for key, value in attributes.items():
            if isinstance(value, str):
                content = _field(4, value) + _field(20, _TEXT)
            else:
                content = b"".join(_field(8, number) for number in value) + _field(20, _INTEGERS)
            node += _field(5, _field(1, key) + content)
        self._parts.append(_field(1, node))
        return name

    def model(self, planes: int, side: int, output: str) -> NDArray[np.uint8]:
        """The bytes of a model that takes one image of so many planes, of any size.

        OpenCV before 5 needs a `side` that suits the graph to check it with, then takes any other.
        """
        sides: list[int | str] = ["height", "width"] if cv2.getVersionMajor() >= 5 else [side] * 2
        ends = _field(11, _tensor(self.INPUT, [1, planes, *sides]))
        ends += _field(12, _tensor(output, [1, "planes", "rows", "columns"]))
        graph = b"".join(self._parts) + _field(2, "network") + ends
        model = _field(1, _FORMAT_VERSION) + _field(7, graph) + _field(8, _field(2, _OPERATOR_SET))
        return np.frombuffer(model, np.uint8)


def _tensor(name: str, shape: Sequence[int | str]) -> bytes:
    """The declaration of an input or output. A side that is a name may have any length."""
    sides = b"".join(_field(1, _field(2 if isinstance(side, str) else 1, side)) for side in shape)
    return _field(1, name) + _field(2, _field(1, _field(1, _FLOAT) + _field(2, sides)))


def _field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    content = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _varint(value: int) -> bytes:
    """A whole number in groups of seven bits, the lowest first."""
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)
