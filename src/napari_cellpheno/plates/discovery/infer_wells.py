"""Inferring wells, sites and channels from file names that follow no instrument's scheme."""

import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from napari_cellpheno.plates.discovery.channel_names import cut_channel, fit_most, whole_channels
from napari_cellpheno.plates.discovery.index import IndexEntry
from napari_cellpheno.plates.discovery.name_patterns import entry_from, number_in
from napari_cellpheno.plates.discovery.name_tokens import (
    MAX_CHANNELS,
    SAMPLED_NAMES,
    SEPARATORS,
    Token,
    WellLocator,
    choose_well,
    is_stain,
    tagged_stem,
    tokens,
)
from napari_cellpheno.plates.discovery.prefixes import plates_of_prefixes
from napari_cellpheno.plates.paths import evenly_spaced
from napari_cellpheno.plates.times import DOUBTFUL_TIME, WRITTEN_TIME
from napari_cellpheno.plates.wells import wells_by_spelling

_TAGGED = ("plate", "site", "channel", "z", "time")
_COUNTER = re.compile(r"[A-Za-z]+[0-9]+|[0-9]+[A-Za-z]+")
_TIME, _DOUBTFUL_TIME = (
    re.compile(rf"(?<![^\W_])(?:{time})(?![^\W_])", re.IGNORECASE)
    for time in (WRITTEN_TIME, DOUBTFUL_TIME)
)
_TILE = re.compile(r"(?<![^\W_])x([0-9]{1,2})[ _-]*y([0-9]{1,2})(?![^\W_])", re.IGNORECASE)
_DIMENSIONS = {"2D", "3D"}
_JOINED = str.maketrans("", "", SEPARATORS)


@dataclass(slots=True)
class _ParsedName:
    """A name cut at its well. `values` holds what is known so far, by role."""

    path: str
    well: str
    head: str
    tail: str
    values: dict[str, str]

    def site(self, by_plane: bool = True) -> Hashable:
        """What is known so far of the file's position, whatever its channel."""
        get = self.values.get
        return self.well, get("plate"), get("site"), by_plane and get("z"), get("time")

    def key(self) -> Hashable:
        """All that is known so far, which no two files may share in the end."""
        return self.site(), self.values.get("channel")


def entries_with_wells(paths: Sequence[str]) -> list[IndexEntry]:
    """Entries for the files that have a well in their path; none unless most do.

    Tags such as s1 or ch2 speak for themselves. Any other part of a name matters only if it
    tells apart files that would otherwise be duplicates, so treatments and dates do no harm.
    """
    locator = choose_well([tagged_stem(path) for path in evenly_spaced(paths, SAMPLED_NAMES)])
    if locator is None:
        return []
    names = [name for path in paths if (name := _cut(path, locator))]
    wells = wells_by_spelling({name.well for name in names})
    for name in names:
        name.well = wells[name.well]
    names = [name for name in names if name.well]
    has_channels = _find_whole_channels(names)
    for name in names:
        name.values = {**_tags(name.head), **_tags(name.tail), **name.values}
    if not _find_time_points(names, _TIME):
        _find_time_points(names, _DOUBTFUL_TIME)
    _find_tiles(names)
    if not has_channels:
        _find_channel_words(names)
    _find_bare_numbers(names, has_channels)
    if _distinguishes(names, [name.head for name in names]):
        _find_plates(names)
    return [entry_from(name.values, name.path, name.well) for name in names]


def _cut(path: str, locator: WellLocator) -> _ParsedName | None:
    """A name cut at its well, which is as yet spelled as there; None if it has no well."""
    stem = tagged_stem(path)
    if not (match := locator.find(stem)):
        return None
    head, tail = stem[: match.start()], stem[match.end() :]
    if "/" in tail:  # a folder per well, whose files may name it again
        tail = tail.replace(match["well"], "", 1)
    return _ParsedName(path, match["well"], head, tail, {})


@functools.lru_cache(maxsize=16384)
def _tags(text: str) -> dict[str, str]:
    """The tagged numbers of a text, by role."""
    return {token.kind: token.text for token in tokens(text) if token.kind in _TAGGED}


def _find_whole_channels(names: Sequence[_ParsedName]) -> bool:
    """Take out channel names of several words, as a typical well shows them. Returns whether."""
    sizes = Counter(name.well for name in names).most_common()
    well = sizes[len(sizes) // 2][0]
    typical = [name for name in names if name.well == well]
    for side in ("tail", "head"):
        if channels := whole_channels({getattr(name, side) for name in typical}):
            cut = functools.cache(functools.partial(cut_channel, channels))
            found = [cut(getattr(name, side)) for name in names]
            if fit_most([channel for channel, _ in found]):
                for name, (channel, rest) in zip(names, found, strict=True):
                    name.values["channel"] = channel
                    setattr(name, side, rest)
                return True
    return False


def _find_plates(names: Sequence[_ParsedName]) -> None:
    """Tell plates apart by the text before the well, without any treatment that it holds."""
    prefixes = [_head_without_channel(name) for name in names]
    plates = plates_of_prefixes(
        (prefix, name.well, name.values.get("channel", ""))
        for name, prefix in zip(names, prefixes, strict=True)
    )
    for name, prefix in zip(names, prefixes, strict=True):
        name.values["plate"] = plates[prefix]


def _distinguishes(names: Sequence[_ParsedName], parts: Sequence[str]) -> bool:
    """Whether a part differs between any files that nothing else tells apart so far."""
    seen: dict[Hashable, str] = {}
    pairs = zip(names, parts, strict=True)
    return any(seen.setdefault(name.key(), part) != part for name, part in pairs)


def _find_time_points(names: Sequence[_ParsedName], time: re.Pattern[str]) -> bool:
    """Read times such as 24h after the well. Returns whether there were any.

    A lone one is read too, so that its field's name stands when others are added. One that only
    some wells have is part of their treatment, and a doubtful one must tell files apart.
    """
    found = {tail: time.search(tail) for tail in {name.tail for name in names}}
    if not any(found.values()):
        return False
    times = [match[0] if (match := found[name.tail]) else "" for name in names]
    timed, stated = list(itertools.compress(names, times)), list(filter(None, times))
    rests = {tail: time.sub("", tail, count=1) for tail in found}
    untimed = {(name.well, name.head, rests[name.tail].translate(_JOINED)) for name in names}
    are_times = len(untimed) < len({(name.well, name.head, name.tail) for name in names})
    if time is _TIME and not are_times and not _DIMENSIONS.issuperset(stated):
        tagged = any("time" in name.values for name in names)
        are_times = (all(times) and not tagged) or _distinguishes(timed, stated)
    if are_times:
        for name, text in zip(timed, stated, strict=True):
            name.values["time"], name.tail = text, rests[name.tail]
    return are_times


def _find_tiles(names: Sequence[_ParsedName]) -> None:
    """Read a place in a grid, such as x0_y1, as a site, if every name has one and no other site."""
    if all("site" not in name.values and _TILE.search(name.tail) for name in names):
        for name in names:
            before, x, y, after = _TILE.split(name.tail, maxsplit=1)
            name.values |= {"site": str(int(x) + 1), "region": str(int(y) + 1)}
            name.tail = before + after


def _words(text: str) -> list[Token]:
    """Words, stains, and numbers that look like wavelengths."""
    return [
        token
        for token in tokens(text)
        if token.kind in ("word", "stain") or (token.kind == "number" and _is_wavelength(token))
    ]


def _is_wavelength(token: Token) -> bool:
    return len(token.text) == 3 and "340" <= token.text <= "800"


def _find_channel_words(names: Sequence[_ParsedName]) -> None:
    """Name channels by the words that differ within a site: after the well, or else before it."""
    # Some channels may be stacks and others single images.
    by_plane = all("z" in name.values for name in names)
    for side in ("tail", "head"):
        sites = defaultdict(set)
        for name in names:
            sites[name.site(by_plane)].add(getattr(name, side))
        labels = _channel_labels({frozenset(texts) for texts in sites.values()}, side == "head")
        if not labels:
            continue
        pairs = {(name.values.get("channel"), labels[getattr(name, side)]) for name in names}
        tags = {tag for tag, _ in pairs}
        words = {word for _, word in pairs}
        if None not in tags and not (len(pairs) == len(tags) == len(words) and all(words)):
            return  # the tags number the channels, and the words are not their names
        for name in names:
            if tag := name.values.get("channel"):
                name.values["rank"] = str(number_in(tag))
            name.values["channel"] = labels[getattr(name, side)] or tag or ""
        return


def _channel_labels(sites: set[frozenset[str]], needs_stain: bool) -> dict[str, str]:
    """For each text, the stretch of it that names a channel. Each site is a set of texts."""
    words = {text: _words(text) for site in sites for text in site}
    varying: set[str] = set()
    for site in sites:
        sets = [{word.text.lower() for word in words[text]} for text in site]
        differing = set.union(*sets) - set.intersection(*sets)
        if all(map(is_stain, site)):  # then words such as rep2 and Seq0017 count something else
            differing = {
                word for word in differing if is_stain(word) or not _COUNTER.fullmatch(word)
            }
        varying |= differing
    stains = {word.text.lower() for each in words.values() for word in each if word.kind == "stain"}
    if len(varying) > MAX_CHANNELS:  # serial numbers or the like
        varying &= stains
    if needs_stain and not varying & stains:
        varying = set()
    chosen = varying or (stains if len(stains) == 1 else set())
    if not chosen:
        return {}
    labels = {}
    for text, each in words.items():
        kept = [word for word in each if word.text.lower() in chosen]
        if not kept:
            labels[text] = ""
            continue
        between = [token for token in tokens(text) if kept[0].start < token.start < kept[-1].start]
        if any(token not in each for token in between):
            labels[text] = "_".join(word.text for word in kept)
        else:
            labels[text] = text[kept[0].start : kept[-1].end]
    return labels


@functools.lru_cache(maxsize=16384)
def _numbers(tail: str, channel: str) -> tuple[str, ...]:
    """The untagged numbers after a well, such as 3 and rep3."""
    return tuple(
        token.text
        for token in tokens(tail)
        if token.kind == "number" or (token.kind == "word" and _COUNTER.fullmatch(token.text))
        if token.text not in _texts(channel)
    )


def _texts(text: str) -> list[str]:
    return [token.text for token in tokens(text)]


def _find_bare_numbers(names: Sequence[_ParsedName], channels_cut: bool) -> None:
    """Untagged numbers are, from the left, whichever of site, channel and time is still unknown."""
    free = [
        role for role in ("site", "channel", "time") if not any(role in n.values for n in names)
    ]
    numbers = [
        _numbers(name.tail, "" if channels_cut else name.values.get("channel", ""))
        for name in names
    ]
    count = min(map(len, numbers))
    if not count:
        return
    # A dose in some names only shifts the rest, so the numbers may line up from the right.
    keys = [name.key() for name in names]
    ends = [each[:count] for each in numbers], [each[-count:] for each in numbers]
    aligned = max(ends, key=lambda end: len(set(zip(keys, end, strict=True))))
    for column, texts in enumerate(zip(*aligned, strict=True), 1):
        # A lone site keeps its number, so that its name stands when other sites are added.
        lone_site = free[:1] == ["site"] and column == count and _is_site(names, texts)
        if free and (lone_site or _distinguishes(names, texts)):
            role = free.pop(0)
            for name, text in zip(names, texts, strict=True):
                name.values[role] = text


def _is_site(names: Sequence[_ParsedName], texts: Sequence[str]) -> bool:
    """Whether each well has a single short number there, which may be its only site."""
    pairs = {(name.well, text) for name, text in zip(names, texts, strict=True)}
    return len(pairs) == len(dict(pairs)) and all(t.isdecimal() and len(t) < 4 for _, t in pairs)


def _head_without_channel(name: _ParsedName) -> str:
    """The text before the well, without tags and channel: the name of a plate."""
    head = name.head
    for token in reversed(tokens(head)):
        tagged = token.kind in _TAGGED[1:] and name.values.get(token.kind) == token.text
        if (
            tagged
            or token.kind == "channel"
            or token.text in _texts(name.values.get("channel", ""))
        ):
            head = head[: token.start] + head[token.end :]
    return head.strip(SEPARATORS).replace("/", "_")
