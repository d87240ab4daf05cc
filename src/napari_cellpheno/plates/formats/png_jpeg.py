"""PNG, JPEG and BMP files."""

from pathlib import Path

import numpy as np
import PIL.Image

from napari_cellpheno.plates.formats.base import SeriesHeader, Source, axis_ranges, check_size
from napari_cellpheno.plates.formats.planes import PixelArray, combine, planes_of

_FORMATS = ("PNG", "JPEG", "BMP", "TIFF")


def read_header(path: Path) -> list[SeriesHeader]:
    """One image, in grey or in colour."""
    with PIL.Image.open(path, formats=_FORMATS) as picture:
        return [SeriesHeader(colour=picture.mode == "P" or len(picture.getbands()) >= 3)]


def read_pixels(path: Path, source: Source, stack: bool) -> PixelArray:
    """One colour of the image, or the brightest of its colours at each pixel."""
    with PIL.Image.open(path, formats=_FORMATS) as picture:
        check_size(*picture.size)
        if picture.format == "PNG" and picture.mode in ("RGB", "RGBA", "P"):
            import imagecodecs  # Pillow would cut 16-bit colour to 8 bits

            pixels = imagecodecs.png_decode(path.read_bytes())
        else:
            pixels = np.array(picture.convert("RGB") if picture.mode in ("P", "CMYK") else picture)
    axes = "YXS"[: pixels.ndim]
    taken = axis_ranges(axes, pixels.shape, source)
    return combine(planes_of(pixels, axes, taken), axes, taken, stack)


def palette_indices(path: Path) -> PixelArray | None:
    """The object numbers of a mask that is stored with a palette; None for any other image."""
    with PIL.Image.open(path, formats=_FORMATS) as picture:
        if picture.mode != "P":
            return None
        check_size(*picture.size)
        indices = np.array(picture)
        colours = np.reshape(picture.getpalette() or [], (-1, 3))
    # Programs that shrink a PNG make a palette in any order, and there black is the background.
    commonest = np.bincount(indices.ravel()).argmax()
    is_black = colours.sum(axis=1) == 0
    shrunk = is_black[commonest] and not is_black[0] and 2 * np.mean(indices == commonest) > 1
    return None if shrunk else indices
