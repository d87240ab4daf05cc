"""What a form needs to offer the families: which apply, and what each costs. It loads no numpy."""

from collections.abc import Sequence

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.features.settings import DEFAULT_FAMILIES, Family

# From the table of costs that `python -m benchmarks.patterns` prints.
_COSTS: dict[int, dict[Family, float]] = {
    2: {
        "shape": 0.28,
        "intensity": 0.29,
        "correlation": 0.1,
        "haralick": 0.23,
        "zernike": 0.17,
        "convexity": 0.26,
        "filters": 0.41,
        "radial": 0.24,
        "granulometry": 2.1,
        "neighbours": 0.1,
        "slf": 3.7,
        "gabor": 8.3,
        "wavelet": 2.2,
    },
    3: {"shape": 0.23, "intensity": 0.51, "correlation": 0.16, "haralick": 0.62, "slf": 2.4},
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
