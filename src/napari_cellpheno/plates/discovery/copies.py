"""Processed copies and projections, which would count one acquisition twice."""

import re
from collections import defaultdict
from collections.abc import Sequence

from napari_cellpheno.plates.paths import file_stem
from napari_cellpheno.plates.plate import Skipped

_PROCESSING = (
    r"mips?|max|(?:z|max(?:imum)?|mean|sum)?[ _-]?(?:intensity[ _-]?)?proj(?:ect(?:ed|ions?))?"
    r"|(?:illum(?:ination)?|flat[ _-]?field|shading|bg|background)[ _-]?(?:corr(?:ected)?|sub)"
    r"|corr(?:ected)?|(?:pre)?processed|decon(?:v(?:olved)?)?|denoised|registered|aligned"
    r"|normali[sz]ed|enhanced|rescaled|stitched|montage|8[ _-]?bit"
)
# ImageJ's Z Project puts its method in capitals before the name.
_MARK = re.compile(
    rf"(?<![^\W_])(?:{_PROCESSING})(?![^\W_])|(?<![^/])(?-i:AVG|MIN|SUM|STD|MED)(?=_)",
    re.IGNORECASE,
)
# A quick first test: any path with a mark holds one of these, in lower case.
_HINTS = (
    *("mip", "max", "proj", "corr", "sub", "processed", "decon", "denoised", "registered"),
    *("aligned", "normali", "enhanced", "rescaled", "stitched", "montage", "bit"),
    *("avg_", "min_", "sum_", "std_", "med_"),
)
_ORIGINAL = re.compile(
    r"(?<![^\W_])(?:raw|originals?|(?:z[ _-]?)?stacks?|images?|tiffs?|data)(?![^\W_])"
    r"|(?<![a-z])(?:zstep|slice|plane|z)[ _-]?[0-9]+",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W_]+")


def processed_copies(paths: Sequence[str]) -> list[Skipped]:
    """The paths that differ from another only by a word such as MAX or corrected.

    The word may be in a folder's name, and the original may have a file for each plane.
    """
    everything = "\n".join(paths).lower()

    if not any(hint in everything for hint in _HINTS):
        return []
    marks = {path: len(_MARK.findall(path)) for path in paths}
    if len(set(marks.values())) == 1:
        return []
    acquisitions = defaultdict(list)
    for path in paths:
        acquisitions[_acquisition(path)].append(path)
    copies = []
    for alike in acquisitions.values():
        original = min(alike, key=marks.__getitem__)
        reason = f"a projection or processed copy of {original}"
        copies += [Skipped(path, reason) for path in alike if marks[path] > marks[original]]
    return copies


def _acquisition(path: str) -> tuple[str, ...]:
    """The words of a path that an original and its copies have in common."""
    bare = _ORIGINAL.sub(" ", _MARK.sub(" ", file_stem(path) or path))
    return tuple(_WORD.findall(bare.lower()))
