"""Checking the size of a pixel or voxel, which segmentation and features both take."""

import math
from collections.abc import Sequence

import numpy as np

from napari_cellpheno.errors import CellphenoError

Spacing = float | Sequence[float] | None
"""The size of a pixel in µm, as one number or (y, x), or of a voxel, as (z, y, x)."""

_MAX_ANISOTROPY = 1000  # beyond it, the units are surely mixed


def voxel_size(spacing: Spacing) -> tuple[float, ...]:
    """The (z, y, x) spacing of a stack in µm. Anything else raises `CellphenoError`."""
    if spacing is None:
        raise CellphenoError(
            "Cannot analyse a 3D stack without knowing its z step. Give spacing=(z, y, x) in µm, "
            "or project the stack to 2D."
        )
    sizes = _positive_sizes(spacing)
    if len(sizes) != 3 or max(sizes) > _MAX_ANISOTROPY * min(sizes):
        raise CellphenoError(
            f"Cannot use spacing={spacing!r} for a 3D stack. "
            "Give three positive numbers (z, y, x), all in µm."
        )
    return sizes


def pixel_size(spacing: Spacing) -> float:
    """The side of a square pixel, from one number or (y, x). Else raises `CellphenoError`."""
    sizes = _positive_sizes(spacing)
    if len(sizes) not in (1, 2) or not math.isclose(sizes[0], sizes[-1], rel_tol=0.02):
        raise CellphenoError(
            f"Cannot use spacing={spacing!r} for a 2D image. "
            "Give the side of its square pixels, as one positive number of µm."
        )
    return sizes[-1]


def _positive_sizes(spacing: Spacing) -> tuple[float, ...]:
    """The spacing as a tuple, which is empty unless all its items are positive numbers."""
    sizes = np.ravel(np.asarray(spacing))
    usable = sizes.dtype.kind in "iuf" and ((sizes > 0) & np.isfinite(sizes)).all()
    return tuple(map(float, sizes)) if usable else ()
