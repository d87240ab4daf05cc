"""The outlined sets, and which of their fields the networks never learn from."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from skimage import io

HELD_OUT: dict[str, slice | tuple[str, ...]] = {
    "dsb2018": slice(1, None, 2),
    "dsb2018-more": slice(0),
    "dsb2018-more/brightfield": slice(1, None, 3),
    "dsb2018-more/histology": slice(1, None, 3),
    "aitslab": ("MFGTMPcx7_170702000001", "MFGTMPcx7_170731090001"),
    "bbbc039": slice(1, None, 2),
    "mnfinder": ("2022-04-14", "2022-05-26", "2022-10-14"),
    "usiigaci": slice(1, None, 3),
}
"""Whole plates or experiments where file names begin with them, else fields at even steps.

The licence of every set here lets shipped weights learn from it.
"""

LABEL_FREE = ("usiigaci",)

SHARED = {"F13_s7_nuclei.png", "L01_s2_nuclei.png"}
"""Crops of `bbbc039` that are left out: `dsb2018` has the same fields, on the other side."""


def field_paths(data: Path, name: str, *, held_out: bool) -> list[Path]:
    """The images of a set that are scored, or those that are learnt from."""
    ending = "cells" if name in LABEL_FREE else "nuclei"
    paths = sorted((data / "segmentation" / name).glob(f"*_{ending}.png"))
    rule = HELD_OUT[name]
    scored = (
        paths[rule] if isinstance(rule, slice) else [p for p in paths if p.name.startswith(rule)]
    )
    return [path for path in paths if (path in scored) == held_out and path.name not in SHARED]


def read_outlined(path: Path) -> tuple[NDArray[Any], NDArray[Any]]:
    """An image and its true labels."""
    return io.imread(path), io.imread(path.with_stem(f"{path.stem}_truth"))
