"""What is measured."""

from typing import Annotated, Literal, get_args

import pydantic

from napari_cellpheno.declaration import Settings, setting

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
]


class FeatureSettings(Settings):
    """The keywords of `measure_cells`."""

    families: tuple[Family, ...] = setting(
        # Granulometry takes as long as all the others together, and adds little to them.
        tuple(family for family in get_args(Family) if family != "granulometry"),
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
