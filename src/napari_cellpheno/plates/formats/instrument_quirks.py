"""Corrections to pixel values that some instruments store in their own way."""

from napari_cellpheno.plates.formats.planes import PixelArray

SCANR = "ScanR"
_TOP_BIT = 1 << 15


def correct_pixels(image: PixelArray, layout: str) -> None:
    """Undo, in place, what the instrument of a plate's layout adds to its pixel values.

    Nothing in the files marks this, so it goes by the name of the layout, which projects store.
    """
    if layout == SCANR and image.dtype == "uint16" and image.min() >= _TOP_BIT:
        image -= _TOP_BIT  # older ScanR software sets the top bit of every pixel
