"""Measuring a field: one row of features for each cell."""

from collections.abc import Mapping, Sequence

import pandas as pd
from numpy.typing import ArrayLike

from napari_cellpheno.features.settings import DEFAULT_FAMILIES, FeatureSettings
from napari_cellpheno.features.table import measure_table
from napari_cellpheno.spacing import Spacing


def measure_cells(
    images: Mapping[str, ArrayLike],
    masks: Mapping[str, ArrayLike],
    *,
    spacing: Spacing = None,
    dna: str | None = None,
    families: Sequence[str] = DEFAULT_FAMILIES,
    haralick_distances: Sequence[int] = (3,),
    haralick_levels: int = 16,
    zernike_degree: int = 9,
    filter_scales: int = 3,
    pattern_channels: Sequence[int] = (),
) -> pd.DataFrame:
    """Measure every object of every mask in every channel.

    Parameters
    ----------
    images
        A (y, x) image or (z, y, x) stack for each channel's name. Integers are read as fractions
        of their type's maximum.
    masks
        A label image of the same shape for each kind of object, 0 being background. One number is
        one cell in all of them. Masks named "Nuclei" and "Cells" are also compared with each other.
    spacing
        In µm. A stack needs (z, y, x). In 2D it is the side of a pixel, which only `slf` uses,
        taking 0.23 if there is none.
    dna
        The name of the DNA channel, which `slf` then compares the other channels with.
    families
        The feature families to measure, among those of `families_for`. In a stack, the defaults
        are cut down to those that apply. `slf`, `gabor` and `wavelet` are from [1]_.
    haralick_distances
        How far apart, in pixels, the pairs of pixels are that Haralick texture [2]_ compares.
    haralick_levels
        The number of grey levels, from 2 to 256, that each object's own range of brightness is
        divided into for Haralick texture.
    zernike_degree
        The highest degree of the Zernike moments, up to 15. 9 gives 30 moments and 12 gives 49.
    filter_scales
        How many of the scales 0, 1, 2, 4, 8... pixels the `filters` family uses, up to 8.
    pattern_channels
        The numbers, from 1, of the channels that `slf`, `gabor` and `wavelet` are measured in;
        all channels if empty.

    Returns
    -------
    pandas.DataFrame
        A row for each label in any mask, in ascending order. Columns read
        `Object_Family_Feature[_Channel]` and depend on names and settings alone. Lengths are in
        pixels in 2D and in µm in a stack. A value that is undefined is NaN, as is all that comes
        from a channel with a NaN pixel in that object.

    Raises
    ------
    CellphenoError
        If the arrays do not fit together, or a setting cannot be used with them.

    See Also
    --------
    feature_columns : The columns to classify on.
    declared_columns : The columns' names, without measuring.

    References
    ----------
    .. [1] K. Huang and R. F. Murphy, BMC Bioinformatics 5:78 (2004).
       https://doi.org/10.1186/1471-2105-5-78
    .. [2] R. M. Haralick, K. Shanmugam and I. Dinstein, "Textural features for image
       classification", IEEE Transactions on Systems, Man, and Cybernetics 3:610-621 (1973).
       https://doi.org/10.1109/TSMC.1973.4309314

    Examples
    --------
    >>> import numpy as np
    >>> nuclei = np.array([[0, 7, 7], [0, 7, 7]])
    >>> table = measure_cells({"DNA": nuclei / 14}, {"Nuclei": nuclei}, families=["intensity"])
    >>> table["Nuclei_Intensity_IntegratedIntensity_DNA"].to_dict()
    {7: 2.0}
    """
    settings = FeatureSettings.checked(
        families=families,
        haralick_distances=haralick_distances,
        haralick_levels=haralick_levels,
        zernike_degree=zernike_degree,
        filter_scales=filter_scales,
        pattern_channels=pattern_channels,
    )
    labels, names, values = measure_table(images, masks, settings, spacing, dna, {})
    index = pd.Index(labels, name="label")
    return pd.DataFrame(values, index, pd.Index(names, dtype=object), copy=False)
