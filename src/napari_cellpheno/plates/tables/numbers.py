"""Numbers as they are written in different countries."""

import re
from collections.abc import Iterable

from napari_cellpheno.errors import CellphenoError

_GAP = "[ '’\u00a0\u202f]"
# Only true units may follow a number: 2,4 DNP is a compound.
_UNIT = r"(?:\s?(?:[kmµμunpf]?(?:mol|[MmgLl]|I?U)(?:/[mµμuk]?[Llg])?|Gy|%|h|min|s))?"
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_COMMA = re.compile(rf"[-+]?(?:\d*|[1-9]\d{{0,2}}(?:(?:\.|{_GAP})\d{{3}})+),\d+{_EXPONENT}{_UNIT}")
_POINT = re.compile(rf"[-+]?(?:\d*|[1-9]\d{{0,2}}(?:(?:,|{_GAP})\d{{3}})+)\.\d+{_EXPONENT}{_UNIT}")
_THOUSANDS = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:(?:{re.escape(mark)}|{_GAP})\d{{3}})+{_UNIT}")
    for mark in ",."
}
_INNER_GAP = re.compile(rf"(?<=\d){_GAP}(?=\d)")


def decimal_mark(values: Iterable[str]) -> str:
    """The mark that the values prove to be decimal: ",", "." or, if they cannot tell, ""."""
    marks = set()
    for value in set(values):
        for mark, decimal in ((",", _COMMA), (".", _POINT)):
            if mark in value and decimal.fullmatch(value) and not _THOUSANDS[mark].fullmatch(value):
                marks.add(mark)
    return marks.pop() if len(marks) == 1 else ""


def plain_number(value: str, mark: str, where: str) -> str:
    """A number with a decimal point and no grouping. Other text is returned as it is.

    `mark` settles whether 1,234 is above a thousand; without it such a value is refused. The mark
    ";" stands for a file with semicolons, where a comma is decimal and a point may be too.
    """
    value = "-" + value[1:] if re.match(r"−[\d.,]", value) else value
    if _THOUSANDS[","].fullmatch(value):
        if value.count(",") == 1 and not mark:
            raise CellphenoError(
                f"{where}: {value} could be {value.replace(',', '.')} or "
                f"{value.replace(',', '')}. Write it in one of those ways."
            )
        decimal = value.count(",") == 1 and mark in ",;"
        return _INNER_GAP.sub("", value).replace(",", "." if decimal else "")
    if _COMMA.fullmatch(value) or (mark == "," and _THOUSANDS["."].fullmatch(value)):
        return _INNER_GAP.sub("", value).replace(".", "").replace(",", ".")
    return _INNER_GAP.sub("", value).replace(",", "") if _POINT.fullmatch(value) else value
