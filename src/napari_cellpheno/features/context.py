"""What a feature family is told: the request, and the field that it is measured in."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.features.parameters import FamilyParameters
from napari_cellpheno.features.regions.objects import Correction, Objects
from napari_cellpheno.features.regions.run_length import Floats, Runs
from napari_cellpheno.spacing import Spacing, pixel_size, voxel_size

REFERENCE_PIXEL = 0.23
"""In µm: that of the images for which the subcellular location features were defined."""


@dataclass(frozen=True)
class FeatureRequest:
    """Everything that decides the columns of a table of features. It holds no pixels."""

    channels: tuple[str, ...]
    masks: tuple[str, ...]
    ndim: int
    dna: str | None
    families: tuple[str, ...]
    parameters: FamilyParameters

    @property
    def pattern_channels(self) -> tuple[str, ...]:
        """The names of the channels in which location features are measured."""
        numbers = sorted(set(self.parameters.pattern_channels))
        return tuple(self.channels[number - 1] for number in numbers) or self.channels


@dataclass(frozen=True)
class FieldContext:
    """The images and masks of one field, with what is to be measured in them."""

    request: FeatureRequest
    images: Mapping[str, NDArray[Any]]
    masks: Mapping[str, NDArray[Any]]
    runs: Mapping[str, Runs]
    """Each mask, run-length encoded."""
    labels: NDArray[np.integer]
    """The label of each row of the table, in ascending order."""
    spacing: Floats
    """In µm along each axis."""
    corrections: Mapping[str, Correction]
    """By channel. They apply to pixels as those are gathered, so that no image is copied."""

    def objects(self, runs: Runs) -> Objects:
        """Some objects of this field, with their corrected pixels."""
        names = list(self.images)
        corrections = {names.index(name): each for name, each in self.corrections.items()}
        return Objects(runs, list(self.images.values()), self.spacing, corrections)

    @cached_property
    def backgrounds(self) -> dict[str, float]:
        """The background level of each pattern channel, and of the DNA channel."""
        wanted = {*self.request.pattern_channels, self.request.dna}
        return {name: _background(self._whole(name)) for name in self.images if name in wanted}

    def _whole(self, channel: str) -> NDArray[Any]:
        """All pixels of a channel, corrected."""
        image = self.images[channel]
        if channel not in self.corrections:
            return image
        runs = Runs.of(np.ones(image.shape, bool))
        [values] = runs.gathered([image])
        self.corrections[channel](values, runs.row, runs.column, runs.start)
        return np.asarray(values)


def checked_spacing(spacing: Spacing, ndim: int) -> Floats:
    """The size of a pixel or voxel in µm along each axis, or a refusal."""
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
