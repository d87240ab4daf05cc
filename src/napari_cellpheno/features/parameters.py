"""The settings that tune single feature families."""

from typing import Annotated

import pydantic

from napari_cellpheno.settings import Settings, setting


class FamilyParameters(Settings):
    """The part of `FeatureSettings` that the families read while measuring."""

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
