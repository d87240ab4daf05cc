"""Sorting text as people read it: by the numbers in it, and doses by their amount."""

import re
from collections.abc import Iterable
from typing import Any, TypeAlias

import pandas as pd

from napari_cellpheno.results.stats.plate_design import conversion

ReadingKey: TypeAlias = list[tuple[str, float]]

_NUMBER = re.compile(
    # A hyphen inside a name, as in "GSK-3", is no minus.
    r"(?P<number>(?:(?<![^\s(])-)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?(?:[eE][+-]\d+)?)"
    r"(?:(?: \([^()]* to [^()]*\))?\s?(?P<unit>[fpnuµμm]?(?:M|g/m?[lL]))\b)?"
)
_NO_VALUE = ("", "–", "not determined")


def reading_key(value: Any) -> ReadingKey:
    """A key by which 2 comes before 10, 0.25 before 0.3, and 30 nM before 1 µM.

    >>> sorted(["taxol 1 µM", "taxol 300 nM", "taxol 30 nM", "DMSO"], key=reading_key)
    ['DMSO', 'taxol 30 nM', 'taxol 300 nM', 'taxol 1 µM']
    """
    if not isinstance(value, str):
        return [("", float(value))]
    key = []
    end = 0
    for match in _NUMBER.finditer(value):
        amount = float(match["number"].replace(",", ""))
        if unit := match["unit"]:
            amount *= conversion(unit, "M" if unit.endswith("M") else "g/" + unit.split("/")[1])
        key.append((value[end : match.start()].casefold(), amount))
        end = match.end()
    return [*key, (value[end:].casefold(), float("-inf"))]


def reading_order(values: Iterable[Any], *, descending: bool = False) -> list[int]:
    """The positions of values when sorted. Missing ones come last either way."""
    listed = list(values)
    is_missing = [bool(pd.isna(value)) or value in _NO_VALUE for value in listed]
    known = [row for row, missing in enumerate(is_missing) if not missing]
    keys = {value: reading_key(value) for value in {listed[row] for row in known}}
    known.sort(key=lambda row: keys[listed[row]], reverse=descending)
    return known + [row for row, missing in enumerate(is_missing) if missing]
