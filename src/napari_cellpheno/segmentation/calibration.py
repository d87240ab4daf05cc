"""Settings that are steadier when estimated once for a whole plate."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from napari_cellpheno.segmentation.blobs import find_blobs
from napari_cellpheno.segmentation.nuclei import segment_nuclei
from napari_cellpheno.segmentation.pixels import as_grey
from napari_cellpheno.segmentation.settings import NucleiSettings


def calibrate(samples: Sequence[ArrayLike], settings: NucleiSettings) -> NucleiSettings:
    """Fill in diameter and polarity from a handful of DNA images. Blank ones have no say."""
    blobs = [
        find_blobs(as_grey(s)[0]) for s in samples if segment_nuclei(s, **dict(settings)).any()
    ]
    if not blobs:
        return settings
    dark = settings.polarity == "dark"
    if settings.polarity == "auto":
        dark = bool(np.mean([d.evidence() > 1.5 * b.evidence() for b, d in blobs]) > 0.5)
    diameter = settings.diameter or np.median(
        [pair[dark].typical_diameter() or 10 for pair in blobs]
    )
    return settings.changed(
        diameter=round(float(diameter), 1), polarity="dark" if dark else "bright"
    )
