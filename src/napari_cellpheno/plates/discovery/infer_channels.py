"""Images with no wells: one field each, or paired into channels by their names."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from napari_cellpheno.plates.discovery.channel_names import cut_channel, fit_most, whole_channels
from napari_cellpheno.plates.discovery.index import IndexEntry
from napari_cellpheno.plates.discovery.name_patterns import number_in
from napari_cellpheno.plates.discovery.name_tokens import (
    MAX_CHANNELS,
    SAMPLED_NAMES,
    SEPARATORS,
    Token,
    tagged_stem,
    tokens,
)
from napari_cellpheno.plates.paths import evenly_spaced

_USUAL_CHANNELS = {"405", "488", "561", "568", "640", "647", "r", "g", "b"}


def entries_without_wells(paths: Sequence[str]) -> list[IndexEntry]:
    """One field for each file, unless files pair up like img1_dapi.tif and img1_gfp.tif."""
    if whole := _with_whole_channels(paths):
        return whole
    sample = evenly_spaced(paths, SAMPLED_NAMES)
    depth = max(len(tokens(tagged_stem(path))) for path in sample)
    best: list[IndexEntry] = []
    for part in _parts(depth):
        if len(best) < len(paths) and _names_channels(sample, part):
            entries = filter(None, (_entry(path, part) for path in paths))
            best = max(best, _paired(list(entries)), key=len)
    return best if 2 * len(best) > len(paths) else unpaired(paths)


def _with_whole_channels(paths: Sequence[str]) -> list[IndexEntry]:
    """The entries of files whose channels have names of several words; none if they do not."""
    channels = whole_channels(set(map(tagged_stem, paths[:SAMPLED_NAMES])), min_fields=2)
    found = [cut_channel(channels, tagged_stem(path)) for path in paths] if channels else []
    if not fit_most([channel for channel, _ in found]):
        return []
    return [
        without_plane(IndexEntry(path, channel=channel, field=rest.strip(SEPARATORS)))
        for path, (channel, rest) in zip(paths, found, strict=False)
        if channel
    ]


def unpaired(paths: Sequence[str]) -> list[IndexEntry]:
    """One field for each file, or for each run of planes such as a_z1.tif and a_z2.tif."""
    planes = [without_plane(IndexEntry(path, field=tagged_stem(path))) for path in paths]
    depths = Counter(entry.field for entry in planes if entry.z is not None)
    return [
        plane
        if plane.z is not None and depths[plane.field] > 1
        else IndexEntry(plane.path, field=plane.path)
        for plane in planes
    ]


def without_plane(entry: IndexEntry) -> IndexEntry:
    """Move the number of a plane from the field's name to z."""
    token = next((token for token in tokens(entry.field) if token.kind == "z"), None)
    if token is None:
        return entry
    field = _without(entry.field, token).strip(SEPARATORS) or "field"
    return entry._replace(field=field, z=number_in(token.text))


def _parts(depth: int) -> Iterator[slice]:
    """Where a channel may stand among the words of a name: in one place, or from one onwards."""
    yield slice(-1, None)
    yield from (slice(start, start + 1) for start in (*range(depth), *range(-2, -depth, -1)))
    yield from (slice(start, None) for start in range(depth - 2, 0, -1))
    yield from (slice(start, start + 2) for start in range(depth - 2))  # as in w1DAPI


def _names_channels(paths: Sequence[str], part: slice) -> bool:
    """Whether some of the texts in that part are known as channels, and none of those recurs."""
    found = {
        tuple((token.kind, token.text.lower()) for token in tokens(tagged_stem(path))[part])
        for path in paths
    }
    known = [text for each in found for kind, text in each if kind in ("stain", "channel")]
    usual = all(len(each) == 1 and each[0][1] in _USUAL_CHANNELS for each in found)
    return usual or (0 < len(known) == len(set(known)))


def _paired(entries: Sequence[IndexEntry]) -> list[IndexEntry]:
    """The entries whose channel occurs beside another, if most fields have several channels."""
    channels = defaultdict(set)
    for entry in entries:
        channels[entry.field].add(entry.channel.lower())
    together = [each for each in channels.values() if len(each) > 1]
    paired = set().union(*together)
    if 2 * len(together) < len(channels) or len(paired) > MAX_CHANNELS:
        return []
    known = sum(token.kind != "word" for channel in paired for token in tokens(channel)[:1])
    if len(together) == 1 and 2 * known <= len(paired):
        return []  # nuclei.tif, cells.tif and coins.png are not one field
    return [entry for entry in entries if entry.channel.lower() in paired]


def _entry(path: str, part: slice) -> IndexEntry | None:
    """A file's entry if `part` of its words is its channel.

    The field is named by what is left without the channel and the plane.
    """
    stem = tagged_stem(path)
    z = None
    named = tokens(stem)[part]
    if not named:
        return None
    channel = stem[named[0].start : named[-1].end]
    for token in reversed(tokens(stem)):
        if token.kind == "z" or token in named or token.text == channel:
            if token.kind == "z":
                z = number_in(token.text)
            stem = _without(stem, token)
    return IndexEntry(path, channel=channel, z=z, field=stem.strip(SEPARATORS) or "field")


def _without(stem: str, token: Token) -> str:
    """A name without one of its words and the separator beside it."""
    before, after = stem[: token.start], stem[token.end :]
    at_start = before[-1:] in ("", "/")
    return before + after.lstrip(SEPARATORS) if at_start else before.rstrip("_-. ") + after
