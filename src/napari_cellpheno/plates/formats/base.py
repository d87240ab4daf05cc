"""What an image format must provide, and the rules that every format shares."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from napari_cellpheno.errors import CellphenoError

if TYPE_CHECKING:
    from numpy.typing import NDArray

MAX_PIXELS = 500_000_000
COLOURS = ("Red", "Green", "Blue")
PRINTED_PIXEL_UM = 20
"""Larger pixels, as at 1200 to the inch, are a resolution for paper and not a microscope's."""

# Sizes that differ by less are one size, rounded in two ways.
_SIZE_TOLERANCE = 0.02
_MICROMETRES = {
    **dict.fromkeys(("µm", "μm", "um", "\\u00b5m", "micron", "microns", "micrometer"), 1.0),
    **dict.fromkeys(("micrometre", "micrometers", "micrometres"), 1.0),
    **dict.fromkeys(("å", "angstrom"), 1e-4),
    **dict.fromkeys(("nm", "nanometer"), 1e-3),
    **dict.fromkeys(("cm", "centimeter"), 1e4),
    **dict.fromkeys(("mm", "millimeter"), 1e3),
    **dict.fromkeys(("m", "meter"), 1e6),
    **dict.fromkeys(("in", "inch"), 25_400.0),
}

PageList: TypeAlias = tuple[tuple[str, int], ...]
"""For each plane of a z-stack, the path of a TIFF file and the number of a page in it, from 0."""


class UnusableError(CellphenoError):
    """The error for an intact file that cannot be used as it is.

    Its message continues a sentence that starts with the file's name.
    """


@dataclass(frozen=True)
class Source:
    """Where one channel of one field is stored. `Plate.read` gives its pixels.

    Projects store it as JSON, so its attributes are part of their format.

    Attributes
    ----------
    channel : str
        The channel's name.
    files : tuple of str
        POSIX paths from the plate's root. Several files are the planes of a z-stack.
    index : int or None
        The channel's position within the file, from 0; None if the whole file is this channel.
    series : int
        Which image of the file is meant, from 0.
    frame : int
        Which time point of that image is meant, from 0.
    planes : tuple of str
        The z-stack's files, if `files` is the instrument's projection or lacks a plane. A missing
        plane is "".
    pages : tuple of int
        For an image that is spread over TIFF files, the page to take from each of `files`.
    axes : str
        What the pages are that the file does not name, if the user has said: see `open_plate`.
    stated_name : str
        The name by which the file knows the channel. It outranks `index`.
    pixel_size_um : float or None
        The size of the plate's pixels. A file that states another is refused.

    Examples
    --------
    The second channel of a file that holds several:

    >>> Source("Actin", ("B02_s1.ome.tif",), index=1).files
    ('B02_s1.ome.tif',)
    """

    channel: str
    files: tuple[str, ...]
    index: int | None = None
    series: int = 0
    frame: int = 0
    planes: tuple[str, ...] = ()
    pages: tuple[int, ...] = ()
    axes: str = ""
    stated_name: str = ""
    pixel_size_um: float | None = None

    @property
    def is_checked(self) -> bool:
        """Whether its files are compared with their plate as they are read."""
        return bool(self.stated_name or self.pixel_size_um)


@dataclass(frozen=True)
class SeriesHeader:
    """What a file's header says about one of its images."""

    channels: tuple[str, ...] = ("",)
    """A name for each channel; "" where the file gives none."""
    planes: int = 1
    frames: int = 1
    colour: bool = False
    """Whether it is stored as red, green and blue, even if every pixel is grey."""
    pixel_size_um: float | None = None
    well: str = ""
    number: int = 0
    """Its position among the file's images, from 0."""
    guessed: bool = False
    """Whether the channels are pages that the file does not name, and may be planes."""
    z_step_um: float | None = None
    z_um: float | None = None
    """The height at which a single plane was taken."""
    pixel_height_um: float | None = None
    unnamed_pages: bool = False
    """Whether the file leaves open if its pages are channels, planes or time points."""
    captions: bool = False
    """Whether `channels` are ImageJ's slice labels, which may be any text."""
    name: str = ""
    """The name of its scene or stage position."""
    plate: str = ""
    site: int | None = None
    linked: bool = False
    """Whether the file is one of a set that only makes sense as a whole."""
    pages: Mapping[tuple[int, int], PageList] | None = None
    """For an image of such a set, where it lies, by time point and channel."""
    absent: frozenset[tuple[int, int]] = frozenset()
    """The time points and channels that were planned but not taken."""
    problem: str = ""
    """Why it is no field, in words that follow its name."""
    note: str = ""
    """What the user should know about it."""

    @property
    def refusal(self) -> str:
        """Why the image cannot be measured, in words that follow its name; "" if it can."""
        width, height = self.pixel_size_um, self.pixel_height_um
        if not self.problem and sizes_differ(width, height):
            return (
                f"has oblong pixels of {width:.4g} × {height:.4g} µm, which would distort every "
                "shape. Resample it to square pixels, as with Image ▸ Scale in Fiji."
            )
        return self.problem


class FormatReader(Protocol):
    """The two functions of a format's module.

    They may raise anything for a damaged file: their caller names the file and the remedy.
    """

    def read_header(self, path: Path) -> list[SeriesHeader]:
        """A header for each image of the file, read without its pixels."""

    def read_pixels(self, path: Path, source: Source, stack: bool) -> "NDArray[Any]":
        """The part of the file that `source` selects: (z, y, x) if `stack`, else its projection."""


@dataclass(frozen=True)
class ImageFormat:
    """One image format: how to recognise it by name, and what reads it."""

    name: str
    load_reader: Callable[[], FormatReader]
    """Imports the format's module, and with it the libraries that it needs."""
    extensions: tuple[str, ...] = ()
    """In lower case and without the dot."""
    marker_files: tuple[str, ...] = ()
    """For a format whose images are folders, the files of which such a folder holds one."""
    lossy: bool = False
    """Whether its compression changes pixel values."""
    library: str = ""
    """For a microscope maker's own format, the optional package that reads it."""
    last_python: str = ""
    """The latest Python for which that package has wheels, if it needs any."""
    checks_sources: bool = False
    """Whether its `read_pixels` applies `as_stated` itself, to open each file only once."""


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


def sizes_differ(first: float | None, second: float | None) -> bool:
    """Whether two pixel sizes are both known, and are not the same."""
    return bool(first and second and not math.isclose(first, second, rel_tol=_SIZE_TOLERANCE))


def other_size(found: float | None, expected: float | None) -> str:
    """The refusal of an image whose pixels are not the size of its plate's; "" if they are."""
    if not sizes_differ(found, expected):
        return ""
    return (
        f"has pixels of {found:.4g} µm where the plate has {expected:.4g} µm, so its cells cannot "
        "be compared. Give such images a folder and a project of their own."
    )


def unusable_axis(sizes: Mapping[str, int], usable: str, names: Mapping[str, str]) -> str:
    """The refusal of an image that extends along an axis not among `usable`, or else ""."""
    for axis, size in sizes.items():
        if size > 1 and axis not in set(usable):
            return (
                f"has {size} steps of {names.get(axis, f'an axis called {axis}')}, and only "
                "channels, z, time and positions can be measured. Export the steps that you need "
                "as channels."
            )
    return ""


def channel_names(names: Sequence[str], count: int) -> tuple[str, ...]:
    """The file's names if it has one for each channel, or else "" for each."""
    return tuple(name.strip() for name in names) if len(names) == count else ("",) * count


def check_size(*shape: int) -> None:
    """Refuse an empty or oversized plane, before any memory is set aside for it."""
    if min(shape) < 1 or math.prod(shape) > MAX_PIXELS:
        raise CellphenoError(
            f"its header claims {' × '.join(map(str, shape))} pixels, "
            f"and the limit is {MAX_PIXELS:,}"
        )


def axis_ranges(axes: str, shape: Sequence[int], source: Source) -> list[range]:
    """The indices to take along each axis of an image for `source`.

    C is channels, S is the samples of a colour (perhaps with transparency), and T is time. Any
    other axis but Y and X is depth, and is taken whole.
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
