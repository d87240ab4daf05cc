"""What the axes of a TIFF series are: as stated, as guessed, or as the user says."""

import math
from typing import NamedTuple

import tifffile

from napari_cellpheno.plates.formats.base import UnusableError
from napari_cellpheno.plates.formats.tiffs.notation import parse_axes

# An axis that the file does not name is channels up to this length, and z beyond it.
_MAX_UNNAMED_CHANNELS = 8
_COLOUR_SPACES = (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR)


class Axes(NamedTuple):
    """The letters of a series' axes, and their lengths."""

    letters: str
    shape: tuple[int, ...]


def guessed_axes(
    stack: tifffile.TiffPageSeries, tiff: tifffile.TiffFile, *, unnamed_channels: bool
) -> str:
    """The stack's axes, with S kept for colour alone and C given to whichever holds channels."""
    page = stack.keyframe
    axes = stack.axes
    if "S" in axes and "C" not in axes:
        coloured = page.photometric in _COLOUR_SPACES or any(page.extrasamples)
        # tifffile marks any array of three or four planes as a colour image.
        array = tiff.is_shaped and (
            axes[-1] != "S" or (stack.shape[-1], page.bitspersample) > (4, 8)
        )
        if not coloured or (array and unnamed_channels):
            return axes.replace("S", "C")
        if array and axes == "SYX":
            return "ZYX"
    if axes.endswith("QYX") and stack.shape[-1] <= _MAX_UNNAMED_CHANNELS < min(stack.shape[-3:-1]):
        return f"{axes[:-3]}YXC"  # an array with its channels last
    if unnamed_channels and "C" not in axes and "S" not in axes:
        unnamed = [i for i, axis in enumerate(axes) if axis in "QI"]
        short = [i for i in reversed(unnamed) if 1 < stack.shape[i] <= _MAX_UNNAMED_CHANNELS]
        if short:
            chosen = min(short, key=lambda i: stack.shape[i])
            return f"{axes[:chosen]}C{axes[chosen + 1 :]}"
    return axes


def open_axes(stack: tifffile.TiffPageSeries, tiff: tifffile.TiffFile) -> range:
    """The positions of the axes that the user may name.

    ImageJ calls the pages of any plain stack slices, so those are among them.
    """
    axes = stack.axes
    if stack.kind == "imagej" and axes in ("ZYX", "ZYXS"):
        return range(1)
    is_array = tiff.is_shaped and axes.endswith("SYX") and "C" not in axes
    unnamed = [i for i, axis in enumerate(axes) if axis in "QI" or (is_array and axis == "S")]
    return range(unnamed[0], unnamed[-1] + 1) if unnamed else range(0)


def given_axes(stated: Axes, unnamed: range, text: str) -> Axes:
    """The axes once the unnamed ones are as `text` says, such as "z" or "zc2"."""
    sizes = parse_axes(text)
    start, stop = unnamed.start, unnamed.stop
    lengths = stated.shape[start:stop]
    if len(sizes) == len(lengths):
        sizes = {axis: sizes[axis] or n for axis, n in zip(sizes, lengths, strict=True)}
    pages = math.prod(lengths)
    rest = pages // math.prod(filter(None, sizes.values()))
    shape = [size or rest for size in sizes.values()]
    letters = stated.letters[:start] + "".join(sizes) + stated.letters[stop:]
    if math.prod(shape) != pages or len(set(letters)) < len(letters):
        raise UnusableError(
            f"has {' × '.join(map(str, lengths))} unnamed pages, which the axes {text} do not "
            "fit. Give each axis once, and the length of all but one, as in zc2."
        )
    return Axes(letters, (*stated.shape[:start], *shape, *stated.shape[stop:]))
