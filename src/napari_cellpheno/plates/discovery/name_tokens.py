"""The words of file names that follow no instrument's scheme."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from napari_cellpheno.plates.paths import file_stem
from napari_cellpheno.plates.wells import as_well

SAMPLED_NAMES = 300
"""How many names are looked at to choose a reading for all."""
MAX_CHANNELS = 60
SEPARATORS = "_-. /"

_STAIN = (
    r"(?:alexa(?:[ _-]?fluor)?|af|atto|hoechst|cy|draq)[ _-]?(?:[0-9]{3,5}|[2-7](?![0-9]))"
    r"|texas[ _-]?red|tx[ _-]?red|far[ _-]?red|bright[ _-]?field|phase(?:[ _-]?contrast)?"
    r"|dapi|hoechst|dna|nuc(?:lei|leus|lear)?|h2b|[em]?[gryc]fp|m?cherry|fitc|tritc|actin"
    r"|phalloidin|tubulin|mito|cyto(?:plasm)?|membrane|cellmask|bf|dic|trans|red|green|blue"
    r"|(?:3[5-9]|[4-7][0-9])[0-9] ?nm"
)
_TAGS = {
    "plate": "plate[ _-]?",
    "site": "(?:site|field|fld|fov|position|pos|point|tile|scene|roi|s)[ _-]?|image|img|xy|f",
    "channel": "(?:channel|chan|ch|wavelength|wave|wv)[ _-]?|[wc](?![0-9]{3})",
    "z": "(?:zstep|zslice|slice|plane|z)[ _-]?",
    "time": "(?:timepoint|time|frame|tp|t)[ _-]?",
}
_ANY_TAG = "|".join(_TAGS.values())
_TAGGED = "|".join(rf"(?P<{role}>(?:{tags})[0-9]{{1,9}})" for role, tags in _TAGS.items())
# A word ends at a separator, or after a number where a tag or a stain is glued on.
_GLUED = rf"(?<=[0-9])(?=(?:{_ANY_TAG})[0-9]|(?:{_STAIN})(?![a-z]))"
_END = rf"(?:(?![^\W_])|{_GLUED})"
_TOKEN = re.compile(
    r"(?:channel(?=[a-z]{2}))?"
    rf"(?:{_TAGGED}|(?P<stain>{_STAIN})|(?P<number>[0-9]+)|(?P<word>[^\W_]+?)){_END}",
    re.IGNORECASE,
)
_WELL = re.compile(
    r"(?:(?P<explicit>(?i:well)[ _-]?)|(?<![A-Za-z0-9]))"
    r"(?P<well>(?i:(?:r(?:ow)?[0-9]{1,2}[_-]?c(?:ol)?|row[a-z]{1,2}[_-]col)[0-9]{1,2})"
    r"|(?P<row>A?[A-Z](?=(?: - |[-_/ ])?[0-9])|a?[a-z](?=[0-9]))(?: - |[-_/ ])?"
    r"(?P<column>0?[0-9]{1,2}))"
    rf"(?=[^A-Za-z0-9]|$|(?i:{_ANY_TAG})[0-9])"
)
_WORD = re.compile(r"[^\W_]+")
_TAG_LETTERS = frozenset("cfpstwz")
_MICRO_MANAGER = re.compile(r"img_([0-9]{9})_([^/]*)_([0-9]{3})$")


class Token(NamedTuple):
    kind: str
    """plate, site, channel, z or time for a tagged number; otherwise stain, number or word."""
    text: str
    start: int
    end: int


def tagged_stem(path: str) -> str:
    """A path without its extension, and with tags for Micro-Manager's bare time and plane."""
    stem = file_stem(path)
    return _MICRO_MANAGER.sub(lambda m: f"img_t{int(m[1]) + 1}_{m[2]}_z{m[3]}", stem)


def is_stain(text: str) -> bool:
    return any(token.kind == "stain" for token in tokens(text))


@functools.lru_cache(maxsize=16384)
def tokens(text: str) -> tuple[Token, ...]:
    """Split "s1_Texas Red" into the site "s1" and the stain "Texas Red".

    A tag counts once: in "s1_S6" the second part is a protein.
    """
    found: list[Token] = []
    for match in _TOKEN.finditer(text):
        kind = str(match.lastgroup)
        repeated = kind in _TAGS and any(
            token.kind == kind and token.text != match[kind] for token in found
        )
        found.append(Token("word" if repeated else kind, match[kind], *match.span(kind)))
    return tuple(found)


def well_candidates(text: str) -> list[re.Match[str]]:
    """Whatever could be a well; the group "well" of each is its text. R1_C2 holds C2 as well."""
    found, start = [], 0
    while match := _WELL.search(text, start):
        found.append(match)
        start = match.end() if match["row"] else match.start("well") + 1
    return [match for match in found if as_well(match["well"])]


class WellLocator(NamedTuple):
    """Where the names of a plate have their well: by its word, or else by its candidate's slot."""

    word: int
    slot: int
    lettered: bool
    """As B02 is, and r02c02 is not."""
    capitals: bool

    def find(self, stem: str) -> re.Match[str] | None:
        candidates = well_candidates(stem)
        placed = [match for match in candidates if self.word in _word_numbers(match)]
        alike = (m for m in placed + candidates[self.slot :] if bool(m["row"]) == self.lettered)
        match = next(alike, None)
        # Among wells in capitals, the s1 of blank_s1 is a site.
        return None if match and self.capitals and match["row"] in _TAG_LETTERS else match


def choose_well(stems: Sequence[str]) -> WellLocator | None:
    """Which of the candidates in each name is the well, if most names hold one.

    In P1_B02_F01 all three parts could be, and so could the p53 that only some names have. A well
    keeps its distance from one end of the name, and its letter varies between files; failing that,
    it is not a letter that usually tags a plate, a site or a channel.
    """
    by_word = defaultdict(list)
    for stem in stems:
        for slot, match in enumerate(well_candidates(stem)):
            for word in _word_numbers(match):
                by_word[word, bool(match["row"])].append((slot, match))
    ranked = []
    for (word, lettered), found in by_word.items():
        slots, matches = zip(*found, strict=True)
        [(slot, _)] = Counter(slots).most_common(1)
        locator = WellLocator(word, slot, lettered, all(m["well"].isupper() for m in matches))
        if (
            4 * len(matches) >= len(stems)
            and any((evidence := _evidence(slot, matches))[:3])
            and 2 * sum(locator.find(stem) is not None for stem in stems) > len(stems)
            and not _are_channels(matches, stems)
        ):
            ranked.append((evidence, len(matches), -slot, locator))
    return max(ranked)[-1] if ranked else None


def _word_numbers(match: re.Match[str]) -> tuple[int, int]:
    """Which word of its name a match is: from the start, and from the end as -1, -2, ..."""
    before = _WORD.findall(match.string, 0, match.start())
    return len(before), -1 - len(_WORD.findall(match.string, match.end()))


def _are_channels(matches: Sequence[re.Match[str]], stems: Sequence[str]) -> bool:
    """Whether the candidates stand where other names have a stain: img1_H3 beside img1_DNA."""
    heads = {match.string[: match.start()] for match in matches} - {""}
    return any(
        token.kind == "stain" and stem[: token.start] in heads
        for stem in set(stems) - {match.string for match in matches}
        for token in tokens(stem)
    )


def _evidence(slot: int, matches: Sequence[re.Match[str]]) -> tuple[int, ...]:
    first = matches[0]
    rows = {match["row"] or "" for match in matches}
    padded = all(len(match["column"] or "") > 1 for match in matches)
    row = first["row"] or ""
    if row == "C" and not padded and first.string[first.end() :].startswith("-"):
        likely = 0  # ImageJ names the channels that it splits C1-, C2-
    elif row in ("F", "P") and len(first["column"]) > 2:
        likely = 0
    elif row.islower():
        leading = padded and row <= "p" and first.string[: first.start()][-1:] in ("", "/")
        likely = int(leading or row not in "cdfmnprstvwxyz")
    elif row in "STWXYZ" or (row > "O" and not padded):
        before_site = any(token.kind == "site" for token in tokens(first.string[first.end() :]))
        likely = int(padded and before_site and len(rows) > 1)
    else:
        likely = 1 if row > "O" else 2 if row in "CF" and slot else 3
    varies = len({row.lower() for row in rows} - set("stwxyz")) > 1
    differs = len({match["well"] for match in matches}) > 1
    return bool(first["explicit"]) or not row, varies * len(matches), likely, differs, padded
