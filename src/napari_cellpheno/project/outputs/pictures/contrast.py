"""One contrast for a whole screen, so that its fields can be compared by eye."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.sampling import SAMPLED_PIXELS, scattered
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.field_files import projected
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.results.figures.composites import RGB, contrast_limits

Limits: TypeAlias = dict[str, tuple[float, float]]

_FIELDS = 8


def screen_limits(catalog: Catalog, fields: Sequence[FieldRecord]) -> Limits:
    """Contrast limits by channel, from a few fields, preferring those with cells.

    It is empty if none of the sampled fields can be read.
    """
    samples = []
    pixels = 0
    for field in scattered([field for field in fields if field.cells] or fields)[:_FIELDS]:
        with suppress(CellphenoError):  # reported when the field itself is shown
            images = catalog.images(field)
            samples.append(
                {name: projected(each)[::3, ::3].copy() for name, each in images.items()}
            )
            pixels += sum(image.size for image in images.values())
            if pixels > SAMPLED_PIXELS:
                break
    return limits_of(samples)


def limits_of(samples: Sequence[Mapping[str, NDArray[Any]]]) -> Limits:
    """Contrast limits by channel, from fields' images. A colour image's channels share theirs."""
    channels = list(samples[0]) if samples else []
    limits = {}
    for channel in channels:
        sharing = channels if set(channels) == RGB.keys() else [channel]
        pixels = [sample[each].ravel() for sample in samples for each in sharing]
        limits[channel] = contrast_limits(np.concatenate(pixels))
    return limits
