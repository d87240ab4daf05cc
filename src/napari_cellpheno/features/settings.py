"""What is measured."""

from typing import Annotated, Literal, get_args

import pydantic

from napari_cellpheno.settings import Settings, setting

FEATURE_VERSION = 1
"""Raised whenever a column's definition changes, which makes stored features stale."""

Family = Literal[
    "shape",
    "intensity",
    "correlation",
    "haralick",
    "zernike",
    "convexity",
    "filters",
    "radial",
    "granulometry",
    "neighbours",
    "slf",
    "gabor",
    "wavelet",
]
PATTERN_FAMILIES: tuple[Family, ...] = ("slf", "gabor", "wavelet")
# Neighbours give away a cell's well. Each of the others takes longer than all the defaults.
_OPTIONAL = ("neighbours", "granulometry", *PATTERN_FAMILIES)
DEFAULT_FAMILIES: tuple[Family, ...] = tuple(f for f in get_args(Family) if f not in _OPTIONAL)


class FeatureSettings(Settings):
    """The keywords of `measure_cells`."""

    families: tuple[Family, ...] = setting(
        DEFAULT_FAMILIES,
        "Feature families",
        "The kinds of feature to measure, for each object and channel.",
        min_length=1,
    )
    haralick_distances: tuple[Annotated[int, pydantic.Field(ge=1, le=1000)], ...] = setting(
        (3,),
        "Texture distances",
        "How far apart the pixels are that Haralick texture compares.",
        unit="px",
        min_length=1,
    )
    haralick_levels: int = setting(
        16,
        "Texture grey levels",
        "Haralick texture divides each object's own range of brightness into this many levels.",
        ge=2,
        le=256,
    )
    zernike_degree: int = setting(
        9,
        "Zernike degree",
        "Higher degrees describe finer detail: 9 gives 30 moments and 12 gives 49.",
        ge=0,
        le=15,
    )
    filter_scales: int = setting(
        3,
        "Filter scales",
        "How many scales edges, spots and holes are measured at: 0, 1, 2, 4, 8... pixels.",
        ge=1,
        le=8,
    )
    pattern_channels: tuple[Annotated[int, pydantic.Field(ge=1, le=1000)], ...] = setting(
        (),
        "Pattern channels",
        "The numbers, from 1, of the channels that slf, gabor and wavelet are measured in. "
        "Leave it empty for all of them.",
    )
