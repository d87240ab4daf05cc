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

# The spellings by which a stain is cut out of a file name. What it stains is for `stains` to say.
_STAIN = (
    r"(?:alexa(?:[ _-]?fluor)?|af|atto|hoechst|cy|draq)[ _-]?(?:[0-9]{3,5}|[2-7](?![0-9]))"
    r"|texas[ _-]?red|tx[ _-]?red|far[ _-]?red|bright[ _-]?field|phase(?:[ _-]?contrast)?"
    r"|dapi|hoechst|dna|nuc(?:lei|leus|lear)?|h2b|[em]?[gryc]fp|m?cherry|fitc|tritc|actin"
    r"|phalloidin|tubulin|mito|cyto(?:plasm)?|membrane|cellmask|bf|dic|trans|red|green|blue"
    r"|(?:3[5-9]|[4-7][0-9])[0-9][ _]?nm"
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
    r"(?P<well>(?i:(?:r(?:ow)?[0-9]{1,2}[_-]?c(?:ol(?:umn)?)?|row[a-z]{1,2}[_-]col(?:umn)?)"
    r"[0-9]{1,2})"
    r"|(?P<row>A?[A-Z](?=(?: - |[-_/ ])?[0-9])|a?[a-z](?=[0-9]))(?: - |[-_/ ])?"
    r"(?P<column>0?[0-9]{1,2}))"
    rf"(?=[^A-Za-z0-9]|$|(?i:{_ANY_TAG})[0-9])"
)
_FROM_ZERO = re.compile(r"r(?:ow)?(?:0+[_-]?c|[0-9]+[_-]?c[a-z]*0+$)", re.IGNORECASE)
_WORD = re.compile(r"[^\W_]+")
_TAG_LETTERS = frozenset("cfpstwz")
_MICRO_MANAGER = re.compile(r"img_([0-9]{9})_([^/]*)_([0-9]{3})$")


class Token(NamedTuple):
    """One word of a name, and where it stands in that name."""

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
    """Whether any word of a text is the name of a stain or a filter, of whatever kind."""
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
    found = []
    start = 0
    while match := _WELL.search(text, start):
        found.append(match)
        start = match.end() if match["row"] else match.start("well") + 1
    return [match for match in found if as_well(match["well"]) or _FROM_ZERO.match(match["well"])]


class WellLocator(NamedTuple):
    """Where the names of a plate have their well: by its word, or else by its candidate's slot."""

    word: int
    """Which word of a name it is; negative if counted from the end."""
    slot: int
    """Which of a name's `well_candidates` it usually is."""
    lettered: bool
    """As B02 is, and r02c02 is not."""
    capitals: bool
    several_rows: bool = False

    def find(self, stem: str) -> re.Match[str] | None:
        """The well in one name, if it has one."""
        candidates = well_candidates(stem)
        placed = candidates
        if len(candidates) > 1 or self.slot:  # a lone candidate is the well wherever it stands
            placed = [match for match in candidates if self.word in _word_numbers(match)]
        alike = (m for m in placed + candidates[self.slot :] if bool(m["row"]) == self.lettered)
        match = next(alike, None) or (self._in_column_0(stem) if self.several_rows else None)
        # Among wells in capitals, the s1 of blank_s1 is a site.
        return None if match and self.capitals and match["row"] in _TAG_LETTERS else match

    def _in_column_0(self, stem: str) -> re.Match[str] | None:
        """Such as A00. As that is more often a tag, it counts only in the well's place."""
        placed = (m for m in _WELL.finditer(stem) if self.word in _word_numbers(m))
        return next((m for m in placed if m["row"] and int(m["column"]) == 0), None)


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
        if 4 * len(matches) < len(stems):
            continue
        # Wells are written in one case, so p53 in the place of some B02 is no second row.
        upper = [match for match in matches if match["well"].isupper()]
        alike = upper if 2 * len(upper) >= len(matches) else matches
        evidence = _evidence(slot, alike)
        locator = locator._replace(several_rows=bool(evidence.varying_rows))
        if (
            (evidence.explicit or evidence.varying_rows or evidence.row_plausibility)
            and 2 * sum(locator.find(stem) is not None for stem in stems) > len(stems)
            and not _are_channels(matches, stems)
        ):
            ranked.append((evidence, len(alike), -slot, locator))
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


class _WellEvidence(NamedTuple):
    """Why a part of the names may be the well. Compared as a tuple: the strongest comes first."""

    explicit: bool
    """It is spelled as only a well is: WellB02 or r02c02."""
    varying_rows: int
    """How many names have it, if its letter varies between them; otherwise 0."""
    row_plausibility: int
    """From 0 for a letter that usually tags something else, to 3 for an ordinary row."""
    varying_wells: bool
    padded: bool
    """Its number always has two digits or more."""


def _evidence(slot: int, matches: Sequence[re.Match[str]]) -> _WellEvidence:
    first = matches[0]
    rows = {match["row"] or "" for match in matches}
    padded = all(len(match["column"] or "") > 1 for match in matches)
    rows_vary = len({row.lower() for row in rows} - set("stwxyz")) > 1
    return _WellEvidence(
        explicit=bool(first["explicit"]) or not first["row"],
        varying_rows=len(matches) if rows_vary else 0,
        row_plausibility=_row_plausibility(first, slot, padded, several_rows=len(rows) > 1),
        varying_wells=len({match["well"] for match in matches}) > 1,
        padded=padded,
    )


def _row_plausibility(match: re.Match[str], slot: int, padded: bool, several_rows: bool) -> int:
    """How much a candidate's letter looks like a row and not like a tag, from 0 to 3."""
    row = match["row"] or ""
    before, after = match.string[: match.start()], match.string[match.end() :]
    if row == "C" and not padded and after.startswith("-"):
        return 0  # ImageJ names the channels that it splits C1-, C2-
    if row in ("F", "P") and len(match["column"]) > 2:
        return 0
    if row.islower():
        leading = padded and row <= "p" and before[-1:] in ("", "/")
        return int(leading or row not in "cdfmnprstvwxyz")
    if row in "STWXYZ" or (row > "O" and not padded):
        before_site = any(token.kind == "site" for token in tokens(after))
        return int(padded and before_site and several_rows)
    if row > "O":
        return 1
    return 2 if row in "CF" and slot else 3
