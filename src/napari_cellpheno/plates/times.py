"""Time points as people and instruments write them: t3, 24h, day3, 01d06h00m, or a date."""

import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

DATE = "date"
"""The unit of a time point that is a date and a time of day, written as 202403011200."""

_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86_400}
_UNITS = {"s": "s", "m": "min", "h": "h", "d": "d"}
_DATE = r"\d{4}y\d\dm\d\dd_?\d\dh\d\dm"  # Incucyte's
_DAY = r"20\d\d-[01]\d-[0-3]\d"
_AMOUNT = r"\d{1,6}(?:[.,]\d{1,3})?"
_UNIT = r"sec(?:onds?|s)?|min(?:utes?|s)?|h(?:rs?|ours?|p[if])?|d(?:ays?|p[if])?"

WRITTEN_TIME = (
    rf"{_DATE}|day[ _-]?\d{{1,4}}"
    rf"|(?:t|time)?{_AMOUNT}(?:[ _](?!(?-i:[dDH])(?![a-z])))?(?:{_UNIT})(?:_?\d\d?(?:min|[hm]))*"
)
"""The regular expression, in any case, of a time point that has a unit."""
DOUBTFUL_TIME = rf"{_DAY}|{_AMOUNT}s"
"""Likewise for one that is as likely to be the day of the experiment, or an exposure."""

_WRITTEN_TIME = re.compile(f"{WRITTEN_TIME}|{DOUBTFUL_TIME}", re.IGNORECASE)
_TERM = re.compile(rf"({_AMOUNT})[ _]?([a-z])")


class TimePoint(NamedTuple):
    """A time that has a unit."""

    value: float
    unit: str
    """One of "s", "min", "h", "d" and `DATE`."""
    name: str
    """How it ends the name of a field."""


@functools.lru_cache(maxsize=4096)
def written_time(text: str) -> TimePoint | None:
    """The time that a text such as "24h" states, or None if it has no unit.

    One of several terms, such as "01d06h30m", is given in hours.
    """
    text = text.lower()
    if not _WRITTEN_TIME.fullmatch(text):
        return None
    digits = re.sub(r"\D", "", text)
    if re.fullmatch(f"{_DATE}|{_DAY}", text):
        return TimePoint(int(digits.ljust(12, "0")), DATE, text)
    found = [(digits, "d")] if text.startswith("day") else _TERM.findall(text)
    terms = [(float(amount.replace(",", ".")), _UNITS[letter]) for amount, letter in found]
    unit = terms[0][1] if len(terms) == 1 else "h"
    value = in_unit(sum(amount * _SECONDS[its_unit] for amount, its_unit in terms), "s", unit)
    return TimePoint(value, unit, f"{value}{unit}" if len(terms) == 1 else text)


def shortest_unit(units: Iterable[str]) -> str:
    """The shortest of some units of duration, or "" if there is none."""
    return min(_SECONDS.keys() & set(units), key=_SECONDS.__getitem__, default="")


def in_unit(value: float, unit: str, wanted: str) -> float:
    """A duration in another unit, as an int if it is whole. An index or a date stays as it is."""
    if unit not in _SECONDS or wanted not in _SECONDS:
        return value
    converted = round(value * _SECONDS[unit] / _SECONDS[wanted], 6)
    return int(converted) if converted.is_integer() else converted
