"""What a channel's name says about what is stained: nuclei, whole cells or nothing."""

import re
from collections.abc import Sequence

# Each kind of stain is a series of patterns for the words of a name, the most telling first.
NUCLEAR = (
    r"dapi|hoechst|hoe\b|\bdna\b|draq|\bnuc(lei|leus|blue|red)?\b",
    r"h2b|\bnuc(?!leol)|histone",
)
CELL_BODY = (
    r"cell ?mask|whole ?cell|\bbody\b|\bcyto(plasm|sol)?\b|\bcells?\b",
    r"actin|phalloidin|\bagp\b",
    "tubulin",
)
UNSTAINED = (r"bright|phase|transm|\b(bf|dic|dpc|tl|trans)\b",)

_WORD_BOUNDARY = re.compile(r"[_\W]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z]{2})(?=\d)")


def names_stain(kind: Sequence[str], name: str) -> bool:
    """Whether a name has a word for this kind of stain, as "OrigDNA" has for `NUCLEAR`."""
    return any(_has_word(pattern, name) for pattern in kind)


def best_named(kind: Sequence[str], names: Sequence[str]) -> list[str]:
    """The names that fit the most telling pattern of this kind that any of them fits."""
    for pattern in kind:
        fitting = [name for name in names if _has_word(pattern, name)]
        if fitting:
            return fitting
    return []


def _has_word(pattern: str, name: str) -> bool:
    words = _WORD_BOUNDARY.sub(" ", name)
    return any(re.search(pattern, text, re.IGNORECASE) for text in (name, words))
