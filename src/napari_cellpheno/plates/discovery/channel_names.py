"""Channel names of several words, such as CD_45 or pH3_S10, which are read whole.

Word by word, their parts would pass for sites, times or wells. They are found as the shortest
stretch of the names that takes the same few values whatever stands around it.
"""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from napari_cellpheno.plates.discovery.name_tokens import MAX_CHANNELS, Token, tokens
from napari_cellpheno.plates.times import written_time

_MOST_NAMES = 0.9
_MAX_WORDS = 24


def whole_channels(texts: Collection[str], min_fields: int = 1) -> re.Pattern[str] | None:
    """What finds the channel in a name, if the channels of `texts` differ in their count of words.

    `texts` are the names, or the same part of the names, of all the files of some fields.
    """
    words = {text: tokens(text) for text in texts}
    lengths = sorted(map(len, words.values()))
    if not lengths or lengths[0] == lengths[-1] or lengths[-1] > _MAX_WORDS:
        return None
    for outside in reversed(range(lengths[len(lengths) // 10])):
        for before in range(outside + 1):
            names = _stretches(words, before, outside - before, min_fields)
            if _are_channels(names):
                if len({len(tokens(name)) for name in names}) == 1:
                    return None
                choices = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
                return re.compile(rf"(?<![^\W_])(?:{choices})(?![^\W_])", re.IGNORECASE)
    return None


def cut_channel(channels: re.Pattern[str], text: str) -> tuple[str, str]:
    """The channel in a text, or "" if it has none, and the text without it."""
    match = max(channels.finditer(text), key=lambda found: len(found[0]), default=None)
    if match is None:
        return "", text
    before, after = text[: match.start()], text[match.end() :]
    return match[0], (before.rstrip("_-. ") + after if before else after.lstrip("_-. /"))


def fit_most(found: Sequence[str]) -> bool:
    """Whether nearly every name has a channel."""
    return sum(map(bool, found)) >= _MOST_NAMES * len(found)


def _stretches(
    words: dict[str, tuple[Token, ...]], before: int, after: int, min_fields: int
) -> list[str]:
    """What most fields have between so many first and last words, if that covers most texts."""
    fields = defaultdict(list)
    for text, each in words.items():
        if inner := each[before : max(len(each) - after, 0)]:
            start, end = inner[0].start, inner[-1].end
            fields[text[:start], text[end:]].append(text[start:end])
    counts = Counter(itertools.chain.from_iterable(fields.values()))
    common = {name: count for name, count in counts.items() if 2 * count > len(fields)}
    enough = len(fields) >= min_fields and sum(common.values()) >= _MOST_NAMES * len(words)
    return list(common) if enough else []


def _are_channels(names: Sequence[str]) -> bool:
    """Whether stretches of names are channels, with no site, plane, time or treatment in them."""
    if not 1 < len(names) <= MAX_CHANNELS:
        return False
    words = [tokens(name) for name in names]
    stains = Counter(word.text.lower() for each in words for word in each if word.kind == "stain")
    if 1 not in stains.values():  # with a treatment in them, every stain would recur
        return False
    if any(word.kind in ("z", "channel") for each in words for word in each):
        return False
    if any(each[0].kind not in ("word", "stain") for each in words):
        return False
    numbered = all(each[-1].kind == "number" for each in words)
    uncounted = {
        tuple(word.text for word in each if not _counts_something(word, numbered)) for each in words
    }
    return len(uncounted) == len(names)


def _counts_something(word: Token, bare_numbers_count: bool) -> bool:
    if word.kind == "number":
        return bare_numbers_count
    return word.kind in ("plate", "site", "time") or written_time(word.text) is not None
