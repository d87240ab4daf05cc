"""Settings that are steadier when estimated once for a whole plate."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from napari_cellpheno.segmentation.cells.label_free import find_cells
from napari_cellpheno.segmentation.filters2d import weighted_quantile
from napari_cellpheno.segmentation.nuclei.segment import find_nuclei
from napari_cellpheno.segmentation.settings import LARGEST_DIAMETER, NucleiSettings
from napari_cellpheno.spacing import Spacing


def calibrate_cells(samples: Iterable[ArrayLike], settings: NucleiSettings) -> NucleiSettings:
    """`calibrate` for cells that are found without nuclei: it fills in their diameter."""
    if settings.diameter is not None:
        return settings
    fields = (find_cells(sample, settings) for sample in samples)
    estimates = [(diameter, np.sqrt(cells.max())) for cells, diameter in fields if cells.any()]
    if not estimates:
        return settings
    diameters, votes = np.array(estimates).T
    diameter = weighted_quantile(diameters, votes, 0.5)
    return settings.changed(diameter=min(round(diameter, 1), LARGEST_DIAMETER))


def calibrate(
    samples: Iterable[ArrayLike], settings: NucleiSettings, *, spacing: Spacing = None
) -> NucleiSettings:
    """Estimate the diameter and polarity of nuclei once for a whole plate.

    Fields with few nuclei count for little, and blank ones for nothing.

    Parameters
    ----------
    samples
        A handful of DNA images or stacks, as `segment_nuclei` takes them.
    settings
        The user's settings. A diameter or polarity that they give is kept.
    spacing
        The (z, y, x) size of a voxel in µm, which stacks need.

    Returns
    -------
    NucleiSettings
        With `diameter` (in pixels) and `polarity` filled in; unchanged if all samples are blank.

    Examples
    --------
    >>> import numpy as np
    >>> y, x = np.mgrid[:64, :96]
    >>> dna = (np.hypot(y - 32, x - 24) < 10) | (np.hypot(y - 32, x - 70) < 10)
    >>> settings = calibrate([dna], NucleiSettings())
    >>> settings.polarity, round(settings.diameter)
    ('bright', 20)
    """
    if settings.diameter is not None and settings.polarity != "auto":
        return settings
    fields = (find_nuclei(sample, settings, spacing) for sample in samples)
    estimates = [(f.diameter, f.dark, np.sqrt(f.labels.max())) for f in fields if f.labels.any()]
    if not estimates:
        return settings
    diameters, darks, votes = np.array(estimates).T
    dark = votes @ darks > votes.sum() / 2
    diameter = weighted_quantile(diameters, votes * (darks == dark), 0.5)
    return settings.changed(
        diameter=settings.diameter or min(round(diameter, 1), LARGEST_DIAMETER),
        polarity="dark" if dark else "bright",
    )
