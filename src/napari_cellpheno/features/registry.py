"""The registry of feature families, from which settings, forms and measuring all derive.

To add a family, write a module in `families/` with an `ObjectMeasurement`, and register it below.
Entries import their module only when it is needed, so that settings load no numpy or numba.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from napari_cellpheno.errors import CellphenoError

if TYPE_CHECKING:
    from napari_cellpheno.features.measurement import Measurement

_Loader = Callable[[], "list[Measurement]"]


@dataclass(frozen=True)
class Family:
    """A group of features that users choose by one name."""

    name: str
    costs: Mapping[int, float]
    """Its relative time in each number of dimensions that it supports; see `family_costs`."""
    prefixes: Sequence[str]
    """The words that follow the object's name in its columns."""
    default: bool
    parameters: Sequence[str]
    """The `FamilyParameters` that it reads. Its stored values hold while those stay the same."""
    load: _Loader
    """Imports its columns and measuring functions. One that families share is run once."""


FAMILIES: dict[str, Family] = {}
"""By name, in the order in which they are offered and measured."""


def _register(
    name: str,
    *,
    costs: Mapping[int, float],
    prefixes: Sequence[str],
    default: bool = False,
    parameters: Sequence[str] = (),
) -> Callable[[_Loader], _Loader]:
    """A decorator that adds a family. `python -m benchmarks.patterns costs` prints the costs."""

    def add(load: _Loader) -> _Loader:
        FAMILIES[name] = Family(name, costs, prefixes, default, parameters, load)
        return load

    return add


@_register(
    "shape",
    costs={2: 0.23, 3: 0.19},
    prefixes=["AreaShape", "Shape3D", "Compartments"],
    default=True,
)
def _shape() -> "list[Measurement]":
    from napari_cellpheno.features.families import compartments, shape, shape3d

    return [shape.MEASUREMENT, shape3d.MEASUREMENT, compartments.SHAPES]


@_register(
    "intensity", costs={2: 0.34, 3: 0.48}, prefixes=["Intensity", "Compartments"], default=True
)
def _intensity() -> "list[Measurement]":
    from napari_cellpheno.features.families import compartments, intensity

    return [intensity.MEASUREMENT, compartments.INTENSITIES]


@_register("correlation", costs={2: 0.1, 3: 0.13}, prefixes=["Correlation"], default=True)
def _correlation() -> "list[Measurement]":
    from napari_cellpheno.features.families import correlation

    return [correlation.MEASUREMENT]


@_register(
    "haralick",
    costs={2: 0.29, 3: 0.62},
    prefixes=["Haralick"],
    default=True,
    parameters=["haralick_distances", "haralick_levels"],
)
def _haralick() -> "list[Measurement]":
    from napari_cellpheno.features.families import haralick

    return [haralick.MEASUREMENT]


@_register(
    "zernike",
    costs={2: 0.18},
    prefixes=["AreaShape", "RadialDistribution"],
    default=True,
    parameters=["zernike_degree"],
)
def _zernike() -> "list[Measurement]":
    from napari_cellpheno.features.families import zernike

    return [zernike.MEASUREMENT]


@_register("convexity", costs={2: 0.23}, prefixes=["Convexity"], default=True)
def _convexity() -> "list[Measurement]":
    from napari_cellpheno.features.families import convexity

    return [convexity.MEASUREMENT]


@_register(
    "filters", costs={2: 0.22}, prefixes=["Filter"], default=True, parameters=["filter_scales"]
)
def _filters() -> "list[Measurement]":
    from napari_cellpheno.features.families import filters

    return [filters.MEASUREMENT]


@_register("radial", costs={2: 0.19}, prefixes=["Radial"], default=True)
def _radial() -> "list[Measurement]":
    from napari_cellpheno.features.families import radial

    return [radial.MEASUREMENT]


@_register("granulometry", costs={2: 3.0}, prefixes=["Granulometry"])
def _granulometry() -> "list[Measurement]":
    from napari_cellpheno.features.families import granulometry

    return [granulometry.MEASUREMENT]


# Cheap, but no default: crowding gives away a cell's well.
@_register("neighbours", costs={2: 0.12}, prefixes=["Neighbours"])
def _neighbours() -> "list[Measurement]":
    from napari_cellpheno.features.families import neighbours

    return [neighbours.MEASUREMENT]


@_register("colocalisation", costs={2: 0.76, 3: 0.75}, prefixes=["Colocalisation"])
def _colocalisation() -> "list[Measurement]":
    from napari_cellpheno.features.families import colocalisation

    return [colocalisation.MEASUREMENT]


@_register("multinucleation", costs={2: 0.12, 3: 0.18}, prefixes=["Multinucleation"])
def _multinucleation() -> "list[Measurement]":
    from napari_cellpheno.features.families import compartments

    return [compartments.COUNT]


@_register("slf", costs={2: 4.9, 3: 2.4}, prefixes=["SLF", "SLF9"], parameters=["pattern_channels"])
def _slf() -> "list[Measurement]":
    from napari_cellpheno.features.location import measure

    return [measure.MEASUREMENT]


@_register("gabor", costs={2: 12}, prefixes=["Gabor"], parameters=["pattern_channels"])
def _gabor() -> "list[Measurement]":
    from napari_cellpheno.features.location import measure

    return [measure.MEASUREMENT]


@_register("wavelet", costs={2: 2.8}, prefixes=["Wavelet"], parameters=["pattern_channels"])
def _wavelet() -> "list[Measurement]":
    from napari_cellpheno.features.location import measure

    return [measure.MEASUREMENT]


def default_families() -> tuple[str, ...]:
    """The names of the families that are measured unless the user chooses others."""
    return tuple(name for name, family in FAMILIES.items() if family.default)


def families_for(ndim: int) -> tuple[str, ...]:
    """List the feature families that can be measured in images or in stacks.

    Parameters
    ----------
    ndim
        2 for (y, x) images, or 3 for (z, y, x) stacks.

    Returns
    -------
    tuple of str
        Names that `measure_cells` takes as `families`.

    Examples
    --------
    >>> families_for(3)
    ('shape', 'intensity', 'correlation', 'haralick', 'colocalisation', 'multinucleation', 'slf')
    """
    return tuple(family_costs(ndim))


def family_costs(ndim: int = 2) -> dict[str, float]:
    """Give the relative time that each feature family takes.

    Parameters
    ----------
    ndim
        2 for (y, x) images, or 3 for (z, y, x) stacks.

    Returns
    -------
    dict
        Each family's time per cell when measured alone, where the default families together
        take 1. Families that do not apply are left out.

    Examples
    --------
    >>> costs = family_costs()
    >>> max(costs, key=costs.get)
    'gabor'
    """
    return {name: family.costs[ndim] for name, family in FAMILIES.items() if ndim in family.costs}


def applicable(families: Sequence[str], ndim: int) -> list[str]:
    """The chosen families in the registry's order, or a refusal if one does not apply.

    The default choice is never refused: it is cut down to the families that apply.
    """
    possible = families_for(ndim)
    impossible = [family for family in families if family not in possible]
    if impossible and set(families) != set(default_families()):
        raise CellphenoError(
            f"Cannot measure {', '.join(impossible)} in a 3D stack: only 2D images have such "
            f"features. Choose among {', '.join(possible)}, or project the stack."
        )
    return [family for family in possible if family in families]
