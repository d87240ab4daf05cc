"""The values of a plate map, and which plate each belongs to."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from napari_cellpheno.plates.tables.columns import TextTable, is_missing
from napari_cellpheno.plates.tables.rows import Row
from napari_cellpheno.wording import counted

UNNAMED = "\0"
"""The plate of a table whose column for plates is empty."""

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


def plates_of(table: TextTable, rows: Sequence[Row], notes: list[str]) -> list[str]:
    """The plate of each row.

    A plate named only on its first row is that of the rows below. Other blanks mean every plate.
    """
    names = [table.cell(row, "plate") for row in rows]
    names = ["" if is_missing(name) else name for name in names]
    given = [name for name in names if name]
    if not given:
        return [UNNAMED if "plate" in table.roles else ""] * len(rows)
    if len(given) == len(names):
        return names
    blank = counted(len(names) - len(given), "row")
    if len(set(given)) == len(given) and names[0]:
        notes.append(f"Gave {blank} with no plate to the plate named above.")
        for i in range(1, len(names)):
            names[i] = names[i] or names[i - 1]
        return names
    notes.append(f"Gave {blank} with no plate to every plate.")
    return names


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
        entry._replace(plate=title.rstrip(":")) if apart and entry.plate in ("", UNNAMED) else entry
        for title, part in parts.items()
        for entry in part
    ]
