"""What a form needs to offer the families: which apply, and what each costs. It loads no numpy."""

from collections.abc import Sequence

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.features.settings import DEFAULT_FAMILIES, Family

# From the table of costs that `python -m benchmarks.patterns` prints.
_COSTS: dict[int, dict[Family, float]] = {
    2: {
        "shape": 0.23,
        "intensity": 0.34,
        "correlation": 0.1,
        "haralick": 0.29,
        "zernike": 0.18,
        "convexity": 0.23,
        "filters": 0.22,
        "radial": 0.19,
        "granulometry": 3.0,
        "neighbours": 0.12,
        "slf": 4.9,
        "gabor": 12,
        "wavelet": 2.8,
    },
    3: {"shape": 0.19, "intensity": 0.48, "correlation": 0.13, "haralick": 0.62, "slf": 2.4},
}


def families_for(ndim: int) -> tuple[Family, ...]:
    """The families that can be measured in images (2) or in stacks (3)."""
    return tuple(_COSTS[ndim])


def family_costs(ndim: int = 2) -> dict[Family, float]:
    """Each family's time per cell when measured alone, where the default families take 1."""
    return dict(_COSTS[ndim])


def applicable(families: Sequence[Family], ndim: int) -> list[Family]:
    """Of the defaults, those that apply. Any other choice must apply in full."""
    possible = families_for(ndim)
    flat = [family for family in families if family not in possible]
    if flat and set(families) != set(DEFAULT_FAMILIES):
        raise CellphenoError(
            f"Cannot measure {', '.join(flat)} in a 3D stack: only 2D images have such features. "
            f"Choose among {', '.join(possible)}, or project the stack."
        )
    return [family for family in possible if family in families]
