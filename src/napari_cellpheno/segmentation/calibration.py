"""Settings that are steadier when estimated once for a whole plate."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from napari_cellpheno.segmentation.filters2d import weighted_quantile
from napari_cellpheno.segmentation.nuclei.segment import find_nuclei
from napari_cellpheno.segmentation.settings import LARGEST_DIAMETER, NucleiSettings
from napari_cellpheno.spacing import Spacing


def calibrate(
    samples: Sequence[ArrayLike], settings: NucleiSettings, *, spacing: Spacing = None
) -> NucleiSettings:
    """Fill in diameter and polarity from a handful of DNA images, keeping what the user set.

    Fields with few nuclei have little say and blank ones none. If all are blank nothing changes.
    Stacks need their `spacing`.
    """
    if settings.diameter is not None and settings.polarity != "auto":
        return settings
    fields = (find_nuclei(sample, settings, spacing) for sample in samples)
    seen = [(f.diameter, f.dark, np.sqrt(f.labels.max())) for f in fields if f.labels.any()]
    if not seen:
        return settings
    diameters, darks, votes = np.array(seen).T
    dark = votes @ darks > votes.sum() / 2
    diameter = weighted_quantile(diameters, votes * (darks == dark), 0.5)
    return settings.changed(
        diameter=settings.diameter or min(round(diameter, 1), LARGEST_DIAMETER),
        polarity="dark" if dark else "bright",
    )
