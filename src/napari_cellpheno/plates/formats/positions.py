"""The wells and sites that stage positions are named after."""

import dataclasses
import re
from collections.abc import Sequence

from napari_cellpheno.plates.formats.base import SeriesHeader
from napari_cellpheno.plates.wells import as_well

_WELL = re.compile(
    r"(?:^|/|(?P<word>well)[ _-]?)(?P<row>[a-z]{1,2})[/-]?(?P<column>[0-9]{1,2})(?![0-9a-z.])"
    r"(?:[ _-]+site[ _-]?(?P<site>[0-9]+))?",
    re.IGNORECASE,
)
# P1, P2 and P3 are positions; others count fields, regions, scenes or tiles.
_COUNTERS = set("PFRST")


def with_wells(images: Sequence[SeriesHeader]) -> list[SeriesHeader]:
    """The images of a file, with the wells in names such as "B2", "B2-Site_0" or "B/2/R1"."""
    matches = [_well_in(image.name) for image in images]
    wells = {_well(match) for match in matches if match}
    if not all(matches) or len(wells) < 2:  # "E2 treated" starts like a well by chance
        matches = [m if m and (_is_marked(m) or _is_only_a_well(m)) else None for m in matches]
    if all(_may_be_counter(match) for match in matches if match):
        return list(images)
    return [
        dataclasses.replace(
            image, well=_well(match), site=int(match["site"]) if match["site"] else None
        )
        if match and not image.well
        else image
        for image, match in zip(images, matches, strict=True)
    ]


def _well_in(name: str) -> re.Match[str] | None:
    return next((match for match in _WELL.finditer(name) if _well(match)), None)


def _well(match: re.Match[str]) -> str:
    return as_well(match["row"].upper() + match["column"])


def _is_marked(match: re.Match[str]) -> bool:
    return bool(match["word"] or match["site"] or "/" in match[0][1:])


def _is_only_a_well(match: re.Match[str]) -> bool:
    """Whether nothing follows the well but a number."""
    return not match.string[match.end() :].strip(" _-#0123456789")


def _may_be_counter(match: re.Match[str]) -> bool:
    return match["row"].upper() in _COUNTERS and not _is_marked(match)
