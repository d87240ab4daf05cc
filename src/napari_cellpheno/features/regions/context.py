"""What is known about a field beyond its pixels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.features.regions.run_length import Floats
from napari_cellpheno.spacing import Spacing, pixel_size, voxel_size

REFERENCE_PIXEL = 0.23
"""In µm: that of the images for which the subcellular location features were defined."""


@dataclass(frozen=True)
class Scene:
    """`spacing` is in µm along each axis. `dna` and `patterned` are places in `images`."""

    images: Sequence[NDArray[Any]]
    spacing: Floats
    dna: int | None
    patterned: Sequence[int]

    @classmethod
    def checked(
        cls,
        images: Mapping[str, NDArray[Any]],
        ndim: int,
        spacing: Spacing,
        dna: str | None,
        pattern_channels: Sequence[int],
    ) -> Self:
        names = list(images)
        known = ", ".join(f"{number} ({name})" for number, name in enumerate(names, 1))
        if dna is not None and dna not in names:
            raise CellphenoError(f"There is no DNA channel named {dna!r}. Name one of: {known}.")
        if max(pattern_channels, default=0) > len(names):
            raise CellphenoError(
                f"There is no channel {max(pattern_channels)} to measure patterns in. "
                f"Choose among: {known}."
            )
        return cls(
            list(images.values()),
            _checked_spacing(spacing, ndim),
            None if dna is None else names.index(dna),
            sorted({number - 1 for number in pattern_channels}) or range(len(names)),
        )

    @cached_property
    def backgrounds(self) -> dict[int, float]:
        wanted = {*self.patterned, self.dna}
        return {c: _background(image) for c, image in enumerate(self.images) if c in wanted}


def _checked_spacing(spacing: Spacing, ndim: int) -> Floats:
    if ndim == 3:
        return np.array(voxel_size(spacing))
    return np.full(2, REFERENCE_PIXEL if spacing is None else pixel_size(spacing))


def _background(image: NDArray[Any]) -> float:
    """The most frequent value. Only the dimmer part competes, so saturation cannot win."""
    with np.errstate(over="ignore"):
        values = image.astype(np.float32).ravel()
    values = values[np.isfinite(values)]
    if not len(values):
        return 0.0
    values = values[values <= max(values.mean(dtype=float), values.min())]
    low, width = values.min(), (float(values.max()) - float(values.min())) / 255
    if image.dtype.kind != "f":
        width = np.ceil(width)  # or some bins would hold more whole numbers than others
    bins = ((values - low) / (width or 1)).astype(np.uint8)
    return float(values[bins == np.bincount(bins).argmax()].mean(dtype=float))
