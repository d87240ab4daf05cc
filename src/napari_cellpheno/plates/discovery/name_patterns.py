"""Name patterns, an instrument's or a user's own, and the index entries that they give."""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.discovery.index import IndexEntry
from napari_cellpheno.plates.discovery.scan import scan
from napari_cellpheno.plates.paths import file_stem
from napari_cellpheno.plates.times import WRITTEN_TIME, written_time
from napari_cellpheno.plates.wells import spell_well, wells_by_spelling

_PLACEHOLDERS = {
    "plate": r"[^/]+?",
    "well": r"r\d+c\d+|(?<![a-z])[a-z]{1,2}[ _-]{0,3}\d{1,3}(?!\d)",
    "row": r"[a-z]{1,2}|\d+",
    "column": r"\d+",
    "site": r"\d+",
    "field": r"[^/]+?",
    "channel": r"[^/]+?",
    "z": r"\d+",
    "time": rf"{WRITTEN_TIME}|\d+",
}
_SYNONYMS = {"col": "column", "t": "time", "plane": "z", "fov": "site", "wavelength": "channel"}
_SYNONYMS |= {"channelnumber": "channel", "wellrow": "row", "wellcolumn": "column"}
_MAX_WILDCARDS = 6  # matching time grows as the length of a name to this power
_SITES_PER_REGION = 1000
_FRACTION = re.compile(r"\d{1,9}[.,]\d*[1-9]0*")
_NUMBER = re.compile(r"\d{1,18}")


@dataclass(frozen=True)
class PatternMatch:
    """What a pattern finds in one file's name.

    Attributes
    ----------
    path : str
        The POSIX path of the image from the folder that was searched.
    values : dict of str to str
        The text found for each placeholder; empty if the pattern does not fit.

    Examples
    --------
    >>> PatternMatch("B02_s1.tif", {"well": "B02", "site": "1"}).values["well"]
    'B02'
    """

    path: str
    values: dict[str, str]


def match_pattern(
    folder: str | PathLike[str], pattern: str, limit: int = 200
) -> list[PatternMatch]:
    """Try a pattern on the names of a folder's images, to preview it before opening the plate.

    Parameters
    ----------
    folder : str or path-like
        The folder to search, with all below it. No image is opened.
    pattern : str
        Placeholders, as in ``{well}_s{site}_{channel}``, or a regular expression with groups of
        those names.
    limit : int, default 200
        How many images to try.

    Returns
    -------
    list of PatternMatch
        One for each image tried, whether or not the pattern fits it.

    Raises
    ------
    CellphenoError
        If the pattern is malformed, or the folder cannot be listed.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     Path(folder, "day3_b2_LAMP1.tif").touch()
    ...     [match] = match_pattern(folder, "*_{well}_{channel}")
    >>> match.values
    {'well': 'B02', 'channel': 'LAMP1'}
    """
    regex = compile_pattern(pattern)
    root = Path(folder).expanduser()
    changed = root.stat().st_mtime_ns if root.exists() else 0
    paths = _images(root, changed)[:limit]
    found = [pattern_values(regex, path) for path in paths]
    matches = []
    for path, (_, values), entry in zip(paths, found, user_entries(found), strict=True):
        if entry and entry.well:
            values["well"] = entry.well
        matches.append(PatternMatch(path, values if entry else {}))
    return matches


@functools.lru_cache(maxsize=1)
def _images(root: Path, changed: int) -> list[str]:
    """The images of a folder, listed again when it has changed and not at every keystroke."""
    listing = scan(root)
    listing.set_aside_derived_images()
    return listing.images


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Compile placeholders such as `{well}_s{site}_{channel}`, or a regular expression."""
    if "(?P<" in pattern or "(?<" in pattern:
        source = re.sub(r"\(\?P?<(\w+)>", lambda group: f"(?P<{_role(group[1])}>", pattern)
    else:
        source = _expand(pattern.strip().replace("\\", "/"))
    try:
        regex = re.compile(source, re.IGNORECASE)
    except re.error as error:
        raise CellphenoError(f"The pattern {pattern} is no regular expression: {error}.") from None
    if not regex.groupindex.keys() & _PLACEHOLDERS.keys():
        raise CellphenoError(
            f"The pattern {pattern} names no part of a file's name. "
            "Write one such as {well}_s{site}_{channel}."
        )
    if ("row" in regex.groupindex) != ("column" in regex.groupindex):
        raise CellphenoError(f"The pattern {pattern} needs both a row and a column, or a well.")
    return regex


def _role(name: str) -> str:
    return _SYNONYMS.get(name.lower(), name.lower())


def _expand(pattern: str) -> str:
    """The regular expression for a pattern of placeholders and wildcards."""
    parts = re.split(r"(\{\w*\}|\*+|\?)", pattern)
    if sum(part.startswith("*") for part in parts) > _MAX_WILDCARDS:
        raise CellphenoError(f"Use at most {_MAX_WILDCARDS} * in the pattern {pattern}.")
    source = "^"
    named = set()
    for i, part in enumerate(parts):
        role = _role(part[1:-1])
        if i % 2 == 0:
            source += re.escape(part)
        elif not part.startswith("{"):
            source += "[^/]" if part == "?" else "[^/]*?"
        elif role not in _PLACEHOLDERS:
            known = ", ".join(f"{{{name}}}" for name in _PLACEHOLDERS)
            raise CellphenoError(f"The pattern cannot use {part}. Choose from {known} and *.")
        else:
            source += f"(?P={role})" if role in named else f"(?P<{role}>{_PLACEHOLDERS[role]})"
            named.add(role)
    return source + "$"


def pattern_values(regex: re.Pattern[str], path: str) -> tuple[str, dict[str, str]]:
    """The shortest ending of a path that a user's pattern fits, and its groups there.

    The pattern may leave out the extension.
    """
    parts = path.split("/")
    for start in reversed(range(len(parts))):
        ending = "/".join(parts[start:])
        if match := regex.search(file_stem(ending)) or regex.search(ending):
            return ending, {role: text for role, text in match.groupdict().items() if text}
    return path, {}


def user_entries(found: Sequence[tuple[str, Mapping[str, str]]]) -> list[IndexEntry | None]:
    """The entry that a user's pattern gives to each file, if any, from its `pattern_values`."""
    spellings = [
        values.get("well") or spell_well(values.get("row", ""), values.get("column", ""))
        for _, values in found
    ]
    wells = wells_by_spelling(set(spellings))
    return [
        _user_entry(path, values, wells[spelling])
        for (path, values), spelling in zip(found, spellings, strict=True)
    ]


def _user_entry(path: str, values: Mapping[str, str], well: str) -> IndexEntry | None:
    if not values:
        return None
    if not well and values.keys() & {"well", "row"}:
        return None
    entry = entry_from({"site": values.get("field"), **values}, path, well)
    if well:
        return entry
    name = values.get("field") or (f"s{entry.site}" if "site" in values else "")
    if "field" in values and "site" in values:
        name += f"_s{entry.site}"
    return entry._replace(field=name or _without(path, values.get("channel", "")))


def _without(path: str, channel: str) -> str:
    """A field's name: the path of one of its files without the channel."""
    if not channel:
        return path
    before, _, after = file_stem(path).rpartition(channel)
    return (before.rstrip("_-. ") + after).strip("_-. /") or "field"


def entry_from(
    values: Mapping[str, str | None], path: str, well: str, first_time: int = 1
) -> IndexEntry:
    """A file's entry from the groups of a pattern, whose time points count from `first_time`."""
    get = values.get
    site, channel, plane, order = _numbers(
        get("site"), get("region"), get("channel"), get("z"), get("rank")
    )
    time, unit, name = _time_point(get("time"), first_time)
    plate, step = get("plate") or "", get("step") or ""
    # By position, which is quicker than by keyword: this runs for every file.
    return IndexEntry._make(
        (path, well, site, time, channel, plane, plate, "", order, step, None, unit, name)
    )


@functools.lru_cache(maxsize=16384)
def _numbers(
    site: str | None, region: str | None, channel: str | None, z: str | None, rank: str | None
) -> tuple[int, str, int | None, int]:
    """The `site`, `channel`, `z` and `rank` of an entry."""
    site_number = number_in(site) if site else 1
    if region:
        site_number += _SITES_PER_REGION * (int(region) - 1)
    channel = channel or ""
    if len(channel) < 3 and channel.isdecimal():
        channel = f"ch{channel}"
    return site_number, channel, number_in(z) if z else None, int(rank) if rank else 0


@functools.lru_cache(maxsize=4096)
def _time_point(text: str | None, first_time: int) -> tuple[float, str, str | None]:
    """The `time`, `time_unit` and `time_name` of an entry."""
    if text and (written := written_time(text)):
        return written
    if text and _FRACTION.fullmatch(text):
        return float(text.replace(",", ".")), "", None
    number = number_in(text) if text else first_time
    if first_time == 1:
        return number, "", None
    return number, "", "" if number == first_time else f"t{number + 1 - first_time}"


@functools.lru_cache(maxsize=4096)
def number_in(text: str) -> int:
    """The first number in a text such as "s02", or 1 if it has none."""
    match = _NUMBER.search(text)
    return int(match[0]) if match else 1
