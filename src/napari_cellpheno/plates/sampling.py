"""A few fields that stand for a whole plate: the same ones every time."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.plate import Field, Plate

Sample: TypeAlias = tuple[Field, dict[str, NDArray[Any]]]
"""A field, and its images by channel."""

SAMPLED_PIXELS = 60_000_000
"""Sampling stops once the images read hold more pixels than this."""

_T = TypeVar("_T")
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def scattered(items: Sequence[_T]) -> list[_T]:
    """The items in a fixed order whose first few come from all over the sequence."""
    # Even steps would keep landing in one column of the plate, often the controls.
    order = np.argsort(np.arange(len(items)) * _GOLDEN_RATIO % 1, kind="stable")
    return [items[position] for position in order]


def sample_fields(
    plate: Plate, most: int, *, stack: bool = False, channels: Sequence[str] = ()
) -> Iterator[Sample]:
    """Up to `most` readable fields from all over a plate, and fewer if they are large.

    They have every channel, unless some `channels` are named.
    """
    pixels = 0
    first_error = None
    for field in scattered(plate.fields):
        try:
            if channels:
                images = {name: plate.read(field, name, stack=stack) for name in channels}
            else:
                images = plate.read_field(field, stack=stack)
        except CellphenoError as error:
            first_error = first_error or error
            continue
        most -= 1
        pixels += sum(image.size for image in images.values())
        yield field, images
        if not most or pixels > SAMPLED_PIXELS:
            return
    if not pixels:
        raise CellphenoError(f"No field of {plate.root} can be read. The first: {first_error}")
