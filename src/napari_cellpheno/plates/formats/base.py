"""What an image file says about itself, and the rules shared by every format."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.plate import Source

MAX_PIXELS = 500_000_000
COLOURS = ("Red", "Green", "Blue")

_MICROMETRES = {
    **dict.fromkeys(("µm", "μm", "um", "\\u00b5m", "micron", "microns", "micrometer"), 1.0),
    **dict.fromkeys(("nm", "nanometer"), 1e-3),
    **dict.fromkeys(("mm", "millimeter"), 1e3),
    **dict.fromkeys(("m", "meter"), 1e6),
}


@dataclass(frozen=True)
class Series:
    """One image of a file. A channel without a name is ""."""

    channels: tuple[str, ...] = ("",)
    planes: int = 1
    frames: int = 1
    colour: bool = False
    pixel_size_um: float | None = None
    well: str = ""
    number: int = 0
    guessed: bool = False
    """Whether the channels are pages that the file does not name, and may be planes."""
    z_step_um: float | None = None
    z_um: float | None = None
    """The height at which a single plane was taken."""


def micrometres(value: str | float | None, unit: str = "um") -> float | None:
    """A pixel size in µm, or None if the value or its unit says nothing."""
    size = height(value, unit)
    return size if size and size > 0 else None


def height(value: str | float | None, unit: str = "um") -> float | None:
    """A position in µm, which unlike a size may be zero or less."""
    try:
        position = float(str(value).replace(",", ".")) * _MICROMETRES[unit.lower()]
    except (ValueError, KeyError):
        return None
    return position if math.isfinite(position) else None


def channel_names(names: Sequence[str], count: int) -> tuple[str, ...]:
    """The file's names if it has one for each channel."""
    return tuple(name.strip() for name in names) if len(names) == count else ("",) * count


def check_size(*shape: int) -> None:
    """Refuse a plane before any memory is set aside for it."""
    if min(shape) < 1 or math.prod(shape) > MAX_PIXELS:
        raise CellphenoError(
            f"its header claims {' × '.join(map(str, shape))} pixels, "
            f"and the limit is {MAX_PIXELS:,}"
        )


def selection(axes: str, shape: Sequence[int], source: Source) -> list[range]:
    """What to take along each axis for `source`. What is left but Y and X is depth.

    C is channels, S is the samples of a colour (perhaps with transparency), and T is time.
    """
    sizes = dict(zip(axes, shape, strict=True))
    taken = {"T": range(source.frame, source.frame + 1), "S": range(1)}
    if sizes.get("S", 1) >= 3:
        taken["S"] = range(3)  # the brightest sample is the value of a grey or tinted pixel
    along = "C" if "C" in sizes else "S"
    count = sizes.get("C", len(taken["S"]))
    if source.index is None:
        if along == "C" and count > 1:
            raise CellphenoError(f"it holds {count} channels where the other files hold one")
    elif count > 1 or source.channel not in COLOURS:  # grey is equally red, green and blue
        if source.index >= count:
            raise CellphenoError(f"it has no channel {source.index + 1}")
        taken[along] = range(source.index, source.index + 1)
    if source.frame >= sizes.get("T", 1):
        raise CellphenoError(f"it has no time point {source.frame + 1}")
    return [taken.get(axis, range(size)) for axis, size in zip(axes, shape, strict=True)]
