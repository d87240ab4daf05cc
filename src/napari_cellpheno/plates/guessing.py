"""Places for files whose names follow no instrument's scheme, worked out from all the names."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

from napari_cellpheno.plates.assembly import spread
from napari_cellpheno.plates.claims import Claim
from napari_cellpheno.plates.names import Token, choose_well, tokens, well_candidates
from napari_cellpheno.plates.paths import file_stem
from napari_cellpheno.plates.patterns import claim_from, number_in
from napari_cellpheno.plates.wells import as_well

_SAMPLE = 300
_MOST_CHANNELS = 60
_TAGGED = ("plate", "site", "channel", "z", "time")
_SEPARATORS = "_-. /"


@dataclass(slots=True)
class _Name:
    """A name cut at its well. `values` holds what is known so far, by role."""

    path: str
    well: str
    head: str
    tail: str
    values: dict[str, str]

    def place(self, *without: str) -> Hashable:
        return self.well, *(self.values.get(role) for role in _TAGGED if role not in without)


def claims_with_wells(paths: Sequence[str]) -> list[Claim]:
    """Claims for the files that have a well in their path; none unless most do.

    Tags such as s1 or ch2 speak for themselves. Any other part of a name matters only if it
    tells apart files that would otherwise share a place, so treatments and dates do no harm.
    """
    slot = choose_well([file_stem(path) for path in spread(paths, _SAMPLE)])
    if slot is None:
        return []
    names = [name for path in paths if (name := _cut(path, slot))]
    _find_channel_words(names)
    _find_bare_numbers(names)
    if _tells_apart(names, _head_without_channel):
        for name in names:
            name.values["plate"] = _head_without_channel(name)
    return [claim_from(name.values, name.path, name.well) for name in names]


def _cut(path: str, slot: int) -> _Name | None:
    stem = file_stem(path)
    candidates = well_candidates(stem)
    if slot >= len(candidates):
        return None
    match = candidates[slot]
    head, tail = stem[: match.start()], stem[match.end() :]
    if "/" in tail:  # a folder per well, whose files may name it again
        tail = tail.replace(match["well"], "", 1)
    values = {token.kind: token.text for token in tokens(head) if token.kind in _TAGGED}
    values.update((token.kind, token.text) for token in tokens(tail) if token.kind in _TAGGED)
    return _Name(path, as_well(match["well"]), head, tail, values)


def _tells_apart(names: Iterable[_Name], part: Callable[[_Name], Hashable]) -> bool:
    """Whether `part` differs between any files that so far have the same place."""
    seen: dict[Hashable, Hashable] = {}
    return any(seen.setdefault(name.place(), value := part(name)) != value for name in names)


def _words(text: str) -> list[Token]:
    """Words, stains, and numbers that look like wavelengths."""
    return [
        token
        for token in tokens(text)
        if token.kind in ("word", "stain") or (token.kind == "number" and _is_wavelength(token))
    ]


def _is_wavelength(token: Token) -> bool:
    return len(token.text) == 3 and "340" <= token.text <= "800"


def _find_channel_words(names: Sequence[_Name]) -> None:
    """Name channels by the words that differ within a site: after the well, or else before it."""
    for side in ("tail", "head"):
        sites = defaultdict(set)
        for name in names:
            sites[name.place("channel")].add(getattr(name, side))
        labels = _channel_labels({frozenset(texts) for texts in sites.values()}, side == "head")
        if not labels:
            continue
        pairs = {(name.values.get("channel"), labels[getattr(name, side)]) for name in names}
        tags, words = {tag for tag, _ in pairs}, {word for _, word in pairs}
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
        each = [{word.text.lower() for word in words[text]} for text in site]
        varying |= set.union(*each) - set.intersection(*each)
    stains = {word.text.lower() for each in words.values() for word in each if word.kind == "stain"}
    if len(varying) > _MOST_CHANNELS:  # serial numbers or the like
        varying &= stains
    if needs_stain and not varying & stains:
        varying = set()
    chosen = varying or (stains if len(stains) == 1 else set())
    if not chosen:
        return {}
    labels = {}
    for text, each in words.items():
        kept = [word for word in each if word.text.lower() in chosen]
        between = [t for t in tokens(text) if kept and kept[0].start < t.start < kept[-1].start]
        if any(token not in each for token in between):
            labels[text] = "_".join(word.text for word in kept)
        else:
            labels[text] = text[kept[0].start : kept[-1].end] if kept else ""
    return labels


def _numbers(name: _Name) -> list[str]:
    """Untagged numbers after the well."""
    channel = name.values.get("channel", "")
    return [
        token.text
        for token in tokens(name.tail)
        if token.kind == "number" and token.text not in _texts(channel)
    ]


def _texts(text: str) -> list[str]:
    return [token.text for token in tokens(text)]


def _find_bare_numbers(names: Sequence[_Name]) -> None:
    """Untagged numbers are, from the left, whichever of site, channel and time is still unknown."""
    free = [
        role for role in ("site", "channel", "time") if not any(role in n.values for n in names)
    ]
    numbers = {name.path: _numbers(name) for name in names}
    columns = range(min(map(len, numbers.values())))
    for column in columns:
        texts = {path: each[column] for path, each in numbers.items()}
        # A lone site keeps its number, so that its name stands when other sites are added.
        lone_site = free[:1] == ["site"] and column == columns[-1] and _is_site(names, texts)
        if free and (lone_site or _tells_apart(names, lambda name: texts[name.path])):  # noqa: B023
            role = free.pop(0)
            for name in names:
                name.values[role] = texts[name.path]


def _is_site(names: Sequence[_Name], texts: dict[str, str]) -> bool:
    pairs = {(name.well, texts[name.path]) for name in names}
    return len(pairs) == len({well for well, _ in pairs}) and all(len(t) < 4 for _, t in pairs)


def _head_without_channel(name: _Name) -> str:
    head = name.head
    for token in reversed(tokens(head)):
        tagged = token.kind in _TAGGED[1:] and name.values.get(token.kind) == token.text
        if (
            tagged
            or token.kind == "channel"
            or token.text in _texts(name.values.get("channel", ""))
        ):
            head = head[: token.start] + head[token.end :]
    return head.strip(_SEPARATORS)


def claims_without_wells(paths: Sequence[str]) -> list[Claim]:
    """One field for each file, unless files pair up like img1_dapi.tif and img1_gfp.tif."""
    stems = [file_stem(path) for path in paths]
    depth = max(len(tokens(stem)) for stem in spread(stems, _SAMPLE))
    for position in (-1, 0, *range(-2, -depth, -1), *range(1, depth - 1)):
        if claims := _paired_at(paths, stems, position):
            return claims
    return [Claim(path, field=path) for path in paths]


def _paired_at(paths: Sequence[str], stems: Sequence[str], position: int) -> list[Claim]:
    """Claims that take the channel from one position in the names, if that pairs most files."""

    def token_of(stem: str) -> Token | None:
        found = tokens(stem)
        return found[position] if -len(found) <= position < len(found) else None

    sample = [token for stem in spread(stems, _SAMPLE) if (token := token_of(stem))]
    known = any(token.kind in ("stain", "channel") for token in sample)
    if not (known or (sample and all(t.text in ("405", "488", "561", "640") for t in sample))):
        return []
    claims = [
        _paired_claim(path, stem, token)
        for path, stem in zip(paths, stems, strict=True)
        if (token := token_of(stem))
    ]
    channels = defaultdict(set)
    for claim in claims:
        channels[claim.field].add(claim.channel.lower())
    counts = Counter(channel for each in channels.values() if len(each) > 1 for channel in each)
    paired = [claim for claim in claims if claim.channel.lower() in counts]
    enough = 2 * sum(len(channels[claim.field]) > 1 for claim in claims) > len(paths)
    return paired if enough and len(counts) <= _MOST_CHANNELS else []


def _paired_claim(path: str, stem: str, channel: Token) -> Claim:
    """The field is named by what is left without the channel and the plane."""
    z = None
    for token in reversed(tokens(stem)):
        if token.kind == "z" or token.text == channel.text:
            z = number_in(token.text) if token.kind == "z" else z
            before, after = stem[: token.start], stem[token.end :]
            at_start = before[-1:] in ("", "/")
            stem = before + after.lstrip(_SEPARATORS) if at_start else before.rstrip("_-. ") + after
    return Claim(path, channel=channel.text, z=z, field=stem.strip(_SEPARATORS) or "field")
