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
_FEW_THOUSAND = re.compile(r"[1-9]\.\d{3}")
_INNER_GAP = re.compile(rf"(?<=\d){_GAP}(?=\d)")


def decimal_mark(values: Iterable[str]) -> str:
    """The mark that the values prove to be decimal: ",", "." or, if they cannot tell, ""."""
    marks = set()
    for value in set(values):
        for mark, decimal in ((",", _COMMA), (".", _POINT)):
            if mark in value and decimal.fullmatch(value) and not _THOUSANDS[mark].fullmatch(value):
                marks.add(mark)
    return marks.pop() if len(marks) == 1 else ""


def groups_with_points(values: Iterable[str]) -> bool:
    """Whether any value is written like 1.250,5, so that 1.500 beside it is above a thousand."""
    return any("." in value and _COMMA.fullmatch(value) for value in values)


def refuse_thousands(values: Iterable[str], mark: str, where: str) -> None:
    """Refuse measurements such as 1.202 among 845 and 990, unless `mark` is a decimal comma."""
    values = set(values)
    dotted = sorted(value for value in values if "." in value)
    has_hundreds = any(re.fullmatch(r"\d{3}", value) for value in values)
    if mark != "," and dotted and has_hundreds and all(map(_FEW_THOUSAND.fullmatch, dotted)):
        raise CellphenoError(
            f"{where}: {dotted[0]} could be {dotted[0].replace('.', '')}. Save the numbers "
            "without a separator for thousands."
        )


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
