"""The notation in which users say what a file's unnamed pages are."""

import re

from napari_cellpheno.errors import CellphenoError

_AXIS = re.compile(r"([CZT])([1-9][0-9]{0,5})?")
_WORDS = {"CHANNELS": "C", "CHANNEL": "C", "PLANES": "Z", "TIME": "T"}


def parse_axes(text: str) -> dict[str, int]:
    """The length of each axis in a text such as "zc2", slowest first; 0 where none is given."""
    letters = re.sub(r"[\s,=]", "", text.upper())
    letters = _WORDS.get(letters, letters).removesuffix("YX")
    found = _AXIS.findall(letters)
    sizes = {axis: int(size or 0) for axis, size in found}
    if not found or _AXIS.sub("", letters) or len(sizes) < len(found):
        raise CellphenoError(
            f"{text!r} does not say what the pages are. Write c for channels, z for planes or t "
            "for time points, or several with their lengths, slowest first, as in zc2."
        )
    return sizes
