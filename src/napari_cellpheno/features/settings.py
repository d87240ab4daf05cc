"""The settings that decide which features are measured."""

from typing import TYPE_CHECKING, Literal

from napari_cellpheno.features.parameters import FamilyParameters
from napari_cellpheno.features.registry import FAMILIES, applicable, default_families
from napari_cellpheno.settings import Settings, setting

FEATURE_VERSION = 1
"""Raised whenever a column's definition changes, which makes stored features stale."""

DEFAULT_FAMILIES = default_families()
PATTERN_FAMILIES = ("slf", "gabor", "wavelet")
"""The families that `pattern_channels` applies to."""

if TYPE_CHECKING:
    FamilyName = str  # a type checker cannot read choices that come from the registry
else:
    FamilyName = Literal[*FAMILIES]


class _FamilyChoice(Settings):
    """A base class of its own, so that `families` is the first of the settings."""

    families: tuple[FamilyName, ...] = setting(
        DEFAULT_FAMILIES,
        "Feature families",
        "The kinds of feature to measure, for each object and channel.",
        min_length=1,
    )


class FeatureSettings(FamilyParameters, _FamilyChoice):
    """Which feature families are measured, and their parameters.

    The fields are the keywords of `measure_cells` from `families` on, which describes them.

    Examples
    --------
    >>> settings = FeatureSettings.checked(families=["shape", "zernike"], zernike_degree=12)
    >>> settings.families
    ('shape', 'zernike')
    """


def unchanged_families(now: FeatureSettings, before: FeatureSettings, ndim: int) -> list[str]:
    """The families that both settings measure, and with the same parameters."""
    return [
        name
        for name in applicable(now.families, ndim)
        if name in before.families
        and all(getattr(now, each) == getattr(before, each) for each in FAMILIES[name].parameters)
    ]
