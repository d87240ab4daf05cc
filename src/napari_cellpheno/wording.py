"""Phrases that many messages share."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as "1 field" or "1,200 fields".

    >>> counted(1, "field"), counted(1200, "field")
    ('1 field', '1,200 fields')
    """
    ending = "" if count == 1 else "s"
    return f"{count:,} {noun}{ending}"


def first_few(items: Sequence[object], limit: int = 5) -> str:
    """A list cut short, such as "B02, B03 and 5 more".

    >>> first_few(["B02", "B03", "B04"], limit=2)
    'B02, B03 and 1 more'
    """
    shown = ", ".join(map(str, items[:limit]))
    if len(items) <= limit:
        return shown
    return f"{shown} and {len(items) - limit:,} more"
