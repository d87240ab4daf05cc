"""The values of a plate map, and which plate each belongs to."""

import re
from collections import Counter
from typing import NamedTuple

_PLATE_TITLE = re.compile(r"plate(?:[ _#:-]*[a-z]{0,4}[0-9][\w-]*|[ _-][a-z]):?", re.IGNORECASE)


class MapEntry(NamedTuple):
    """One value of one variable in one well."""

    plate: str
    well: str
    variable: str
    value: str
    line: int


def variable_name(heading: str) -> str:
    """A heading without the prefix Metadata_, which exports add themselves."""
    if heading.lower().startswith("metadata_"):
        heading = heading[len("metadata_") :]
    return " ".join(heading.split())


def is_plate_title(text: str) -> bool:
    """Whether a title is like "Plate 2" or "Plate B", and not like "Plate map"."""
    return _PLATE_TITLE.fullmatch(text) is not None


def as_plates(parts: dict[str, list[MapEntry]]) -> list[MapEntry]:
    """Join sheets or grids. They are plates if their titles say so, or if they repeat wells."""
    counts = Counter(
        key
        for part in parts.values()
        for key in {(entry.plate, entry.well, entry.variable) for entry in part}
    )
    titled = sum(is_plate_title(title) for title, part in parts.items() if part) > 1
    apart = titled or any(count > 1 for count in counts.values())
    return [
        entry._replace(plate=entry.plate or title.rstrip(":")) if apart else entry
        for title, part in parts.items()
        for entry in part
    ]
