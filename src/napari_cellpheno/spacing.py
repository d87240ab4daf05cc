"""Checking the size of a pixel or voxel, which segmentation and features both take."""

import math
from collections.abc import Sequence

import numpy as np

from napari_cellpheno.errors import CellphenoError

Spacing = float | Sequence[float] | None

_MOST_ANISOTROPY = 1000  # beyond it, the units are surely mixed


def voxel_size(spacing: Spacing) -> tuple[float, ...]:
    """The (z, y, x) spacing of a stack, or a clear refusal."""
    if spacing is None:
        raise CellphenoError(
            "Cannot analyse a 3D stack without knowing its z step. Give spacing=(z, y, x) in µm, "
            "or project the stack to 2D."
        )
    sizes = _positive(spacing)
    if len(sizes) != 3 or max(sizes) > _MOST_ANISOTROPY * min(sizes):
        raise CellphenoError(
            f"Cannot use spacing={spacing!r} for a 3D stack. "
            "Give three positive numbers (z, y, x), all in µm."
        )
    return sizes


def pixel_size(spacing: Spacing) -> float:
    """The side of a square pixel, from one number or (y, x), or a clear refusal."""
    sizes = _positive(spacing)
    if len(sizes) not in (1, 2) or not math.isclose(sizes[0], sizes[-1], rel_tol=0.02):
        raise CellphenoError(
            f"Cannot use spacing={spacing!r} for a 2D image. "
            "Give the side of its square pixels, as one positive number of µm."
        )
    return sizes[-1]


def _positive(spacing: Spacing) -> tuple[float, ...]:
    """Empty unless all are positive numbers."""
    sizes = np.ravel(np.asarray(spacing))
    usable = sizes.dtype.kind in "iuf" and ((sizes > 0) & np.isfinite(sizes)).all()
    return tuple(map(float, sizes)) if usable else ()
