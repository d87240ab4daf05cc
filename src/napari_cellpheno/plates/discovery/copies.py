"""Processed copies and projections, which would count one acquisition twice."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from napari_cellpheno.plates.formats.base import Source
from napari_cellpheno.plates.paths import evenly_spaced, file_stem
from napari_cellpheno.plates.plate import Skipped

# These may as well describe the sample, as in gene-corrected cells or aligned fibres.
_DOUBTFUL = r"corr(?:ected)?|(?:pre)?proc(?:essed)?|aligned|enhanced|filtered|adjusted"
_PROCESSING = (
    r"(?:z|max(?:imum)?|mean|average|avg|sum|orthogonal)?[ _-]?(?:int(?:ensity)?[ _-]?)?"
    r"proj(?:ect(?:ed|ions?))?|mips?|z?max(?:ip|z)?|avg|edo?f"
    r"|(?:illum(?:ination)?|flat[ _-]?field|shading|bg|background)[ _-]?"
    r"(?:corr(?:ect(?:ed|ion))?|sub(?:tracted)?)"
    rf"|{_DOUBTFUL}|decon(?:v(?:olved|olution)?)?|[ls]vcc|denoised|smoothed|registered"
    r"|flatfield(?:ed)?|ffc"
    r"|normali[sz]ed|rescaled|resized|downsampled|cropped|stitched|montage|8[ _-]?bit"
)
# ImageJ's Z Project puts its method in capitals before the name.
_MARK = re.compile(
    rf"(?<![^\W_])(?:{_PROCESSING})(?![^\W_])|(?<![^/])(?-i:MIN|SUM|STD|MED)(?=_)", re.IGNORECASE
)
_DOUBTFUL_MARK = re.compile(_DOUBTFUL, re.IGNORECASE)
_ORIGINAL = re.compile(
    r"(?<![^\W_])(?:raw|originals?|(?:z[ _-]?)?stacks?|images?|tiffs?|data)(?![^\W_])"
    r"|(?<![a-z])(?:zstep|slice|plane|z)[ _-]?[0-9]+",
    re.IGNORECASE,
)
_MOSAIC = re.compile(r"stitched|montage", re.IGNORECASE)
_SITE = re.compile(r"(?<![^\W_])(?:site|field|fld|fov|tile|pos|s|f)[ _-]?[0-9]+", re.IGNORECASE)
_FORMAT = re.compile(r"(?<![^\W_])(?:tiff?|png|jpe?g|bmp)s?(?![^\W_])", re.IGNORECASE)
_PICTURES = ("png", "jpg", "jpeg", "bmp")
_WORD = re.compile(r"[^\W_]+")
_LETTERS_ONLY = bytes(byte if bytes([byte]).isalpha() else ord(" ") for byte in range(256))
_SAMPLED_PAIRS = 3


def processed_copies(root: Path, paths: Sequence[str]) -> list[Skipped]:
    """The paths that differ from another only by a word such as MAX, or by being its picture.

    The word may be in a folder's name, and the original may have a file for each plane, or for
    each tile of a mosaic.
    """
    if not _may_hold_copies(paths):
        return []
    marks = {path: _MARK.findall(path) for path in paths}
    if len({(len(marks[path]), _is_picture(path)) for path in paths}) == 1:
        return []
    acquisitions = defaultdict(list)
    for path in paths:
        acquisitions[_acquisition(path)].append(path)
    tiles = {_acquisition(_SITE.sub(" ", path)): path for path in paths if _SITE.search(path)}
    by_words = defaultdict(list)
    for alike in acquisitions.values():
        original = min(alike, key=lambda path: (len(marks[path]), _is_picture(path)))
        if _MOSAIC.search(original) and not _SITE.search(original):
            original = tiles.get(_acquisition(original), original)
        for path in alike:
            if len(marks[path]) > len(marks[original]):
                by_words[frozenset(marks[path]) - set(marks[original])].append((original, path))
            elif _is_picture(path) and not _is_picture(original):
                by_words[frozenset()].append((original, path))
    return [
        Skipped(path, f"a projection or processed copy of {original}")
        for words, pairs in by_words.items()
        if _are_copies(root, words, pairs)
        for original, path in pairs
    ]


def _may_hold_copies(paths: Sequence[str]) -> bool:
    """A quick test on the words of all the paths, each of which is looked at once."""
    text = "\n".join(paths)
    words = set(text.encode(errors="replace").translate(_LETTERS_ONLY).decode().split())
    lower = {word.lower() for word in words}
    marks = (word for word in words if _MARK.match(f"{word}_"))
    return (
        any(re.search(rf"{word}(?![^\W_])(?<![^\W_]{word})", text) for word in marks)  # not 4EDF
        or not lower.isdisjoint(("bit", "sub", "subtracted", "correct", "correction"))
        or not (lower.isdisjoint(("tif", "tiff")) or lower.isdisjoint(_PICTURES))
    )


def _is_picture(path: str) -> bool:
    return path.lower().endswith(_PICTURES)


def _acquisition(path: str) -> tuple[str, ...]:
    """The words of a path that an original and its copies have in common."""
    bare = _FORMAT.sub(" ", _ORIGINAL.sub(" ", _MARK.sub(" ", file_stem(path) or path)))
    return tuple(_WORD.findall(bare.lower()))


def _are_copies(root: Path, words: frozenset[str], pairs: Sequence[tuple[str, str]]) -> bool:
    """Whether files that add some words to their originals' names are copies of those.

    Pixels may disprove a doubtful word. With no word at all, they must prove it.
    """
    if not all(map(_DOUBTFUL_MARK.fullmatch, words)):
        return True
    from napari_cellpheno.plates.formats.registration import show_same_cells  # loads SciPy

    verdicts = {
        show_same_cells(root, *(Source("", (path,), index=0) for path in pair))
        for pair in evenly_spaced(pairs, _SAMPLED_PAIRS)
    }
    return True in verdicts or (bool(words) and False not in verdicts)
