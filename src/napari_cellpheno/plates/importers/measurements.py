"""Which columns of another program's table are measurements of its cells.

A classifier that is given a dose, a position or an earlier prediction learns that in place of the
cells, and scores perfectly. Such columns are known by their names and by how their values behave.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_cellpheno.plates.tables.columns import find_roles
from napari_cellpheno.plates.tables.dataframe import mostly_numbers
from napari_cellpheno.wording import counted, first_few

# This decides what is imported. Which of those columns a model learns from is a narrower choice,
# made by `feature_columns`: an orientation, say, is kept for export but never classified on.
_BOOKKEEPING = re.compile(
    r"(?:^|_)(?:Metadata|Location|Parent|Number_Object|FileName|PathName)_"
    r"|(?:Image|Object|Table)Number|_Center_[XYZ]$|BoundingBox(?:Min|Max)|^(?:bbox|centroid)\b"
    r"|^Unnamed: \d+$|TrackObjects_(?:Label|Parent|Lifetime|FinalAge|LinkType)",
    re.IGNORECASE,
)
# Objects and channels have free names, such as Dose or Track, so a family outranks their words.
_FAMILY = re.compile(
    r"(?:^|_)(?:AreaShape|Intensity|Texture|Granularity|RadialDistribution|Correlation|Neighbors"
    r"|Children)_"
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-zµμ]+|\d+")
_BRACKETED = re.compile(r"\[.*?\]|\(.*?\)")

_OBJECT = "nuclei|nucleus|nuclear|nuc|cells?|cytoplasm|cyto|objects?|obj|roi|selected|of|the|in"
_UNIT = r"px|pixels?|[uµμnm]m|microns?|s|sec|seconds|min|minutes|h|hrs?|hours?|\d+"
_COUNTED = f"{_OBJECT}|track|image|frame|row|label|parent|lineage|well|plate|site|field|time|slice"
_COUNTED += "|particle|event|sample|series|scene|tile|run|group|class|cluster|acquisition"
_PLACE = "position|pos|location|loc|coord(?:inate)?s?|cent(?:er|re|roid)|stage|offset|mass|weighted"
_EDGE = "min(?:imum)?|max(?:imum)?|start|end|global|local|abs(?:olute)?|world|field|well|image"


def _only(words: str, *also: str) -> str:
    """A pattern for names that have one of some words, and none but those and the others."""
    return rf"^(?=(?:.* )?(?:{words}) )(?:(?:{'|'.join((words, *also, _OBJECT, _UNIT))}) )+$"


def _any(words: str) -> str:
    """A pattern for names that have one of some words."""
    return rf"(?:^| )(?:{words}) "


_NAMED = {
    "identifiers": (
        _any("ids?|oid|u?uid|barcode|(?:track|cell|object|lineage|parent)id"),
        _any(f"(?:{_COUNTED}) (?:no|nr|num|number|index|idx|label)(?! of)"),
        _only(
            "no|nr|number|index|idx|label|track(?:let)?|particle|lineage|parent|slice|ch|series",
            "level|original",
        ),
    ),
    "positions": (
        _only("[xyz]|[xyz]m|[bc][xyz]|[xyz](?:min|max|pos|start)|left|top", _PLACE, _EDGE, "feret"),
        _only(_PLACE.removesuffix("|mass|weighted"), "mass|weighted|row|col(?:umn)?", _EDGE),
        _any("(?:bounding box|bbox) (?:min|max|minimum|maximum|[xyz]|left|top|\\d+)"),
        _any("(?:centroid|position|coordinate) [xyzt]|[xyz] (?:centroid|position|coordinate)"),
    ),
    "times": (
        _only("t|time(?:point|step|stamp)?|frame|days?|date|hours?|elapsed", "point|step|stamp"),
        _any("timepoint|timestamp|(?:acquisition|incubation|treatment|elapsed) time"),
    ),
    "treatments": (_any("dose|dosage|conc|concentration|replicate|batch|passage|moi|treatment"),),
    "earlier predictions": (
        _any(
            "probabilit(?:y|ies)|proba?|pred|predicted|predictions?|posterior|logit|confidence"
            "|class|classify|classifier|classification|phenotype|svm|ground truth"
        ),
        _only("cluster|leiden|louvain|kmeans|target|truth|gate", "y|true"),
    ),
}
_NAME_PATTERNS = {kind: re.compile("|".join(patterns)) for kind, patterns in _NAMED.items()}
_TEXTURE = re.compile(_any("glcm|haralick|texture|max(?:imum)? probability"))
_MEASURED = re.compile(_any("area|size|intensity|volume|count|length|perimeter|mean"))

_FEWEST_REPEATS = 4
_FEWEST_CELLS = 20
_SAMPLED_CELLS = 20_000
_SAME_AS_POSITION = 0.995

Groups = NDArray[np.intp]
"""A number from 0 for each cell, which those of one well or image share."""


def measurements(
    path: Path,
    table: pd.DataFrame,
    groupings: Mapping[str, Groups],
    positions: pd.DataFrame,
    notes: list[str],
    known: Sequence[str] = (),
) -> pd.DataFrame:
    """The columns that measure the cells, as numbers. `notes` gains what became of the others.

    `groupings` go from coarse to fine, by names such as "wells". With `known`, the columns of an
    earlier table, exactly those are taken as far as this table has them.
    """
    taken: dict[str, pd.Series] = {}
    left = defaultdict(list)
    doubtful, unreadable = [], []
    behaviour = _Behaviour(groupings, positions)
    for name, column in zip(map(str, table.columns), (c for _, c in table.items()), strict=True):
        reason = _named_as(name)
        texts: list[str] = []
        numbers: pd.Series | None = column
        if column.dtype.kind not in "iufb":
            is_wanted = name in known or not reason
            numbers, texts = (is_wanted and mostly_numbers(column, path)) or (None, [])
        if numbers is None:
            left[reason or "text"].append(name)
            continue
        reason = reason or behaviour.of(name, numbers)
        if name in known or not (known or reason):
            taken[name] = numbers
            unreadable += [f"{text!r} in {name}" for text in texts[:1]]
            doubtful += [name] if reason and reason != "the same in every cell" else []
        else:
            left[reason or "not in the project's earlier table"].append(name)
    notes += [f"Not features, being {why}: {first_few(names, 8)}." for why, names in left.items()]
    if unreadable:
        columns = counted(len(unreadable), "column")
        notes.append(f"Read text as a missing value in {columns}: {first_few(unreadable)}.")
    if doubtful:
        notes.append(
            f"Kept as features like the earlier table's, but they seem to be no measurements and "
            f"may inflate the accuracy: {first_few(doubtful, 8)}. To drop them, go back to the "
            "built-in features (--our-own) and import the table again."
        )
    return pd.DataFrame(taken, table.index)


def _words(name: str) -> str:
    """A name's words in lower case, each followed by a space, without any unit in brackets."""
    return "".join(f"{word.lower()} " for word in _WORD.findall(_BRACKETED.sub(" ", name)))


def _named_as(name: str) -> str:
    """What a column's name says that it holds, such as "positions"; "" for a measurement."""
    words = _words(name)
    is_bookkeeping = _BOOKKEEPING.search(name) or find_roles([name])
    if not is_bookkeeping and (_FAMILY.search(name) or _TEXTURE.search(words)):
        return "earlier predictions" if re.search("(?:^|_)Classify_", name) else ""
    named = (kind for kind, pattern in _NAME_PATTERNS.items() if pattern.search(words))
    kept_for = "positions" if re.search("Location|Center|BoundingBox", name) else "identifiers"
    return next(named, kept_for if is_bookkeeping else "")


class _Behaviour:
    """Tells from a column's values that it is no measurement, whatever its name."""

    def __init__(self, groupings: Mapping[str, Groups], positions: pd.DataFrame) -> None:
        self._groupings = groupings
        self._sample = slice(None, None, 1 + len(positions) // _SAMPLED_CELLS)
        self._positions = positions.to_numpy(float, na_value=np.nan)[self._sample].T

    def of(self, name: str, column: pd.Series) -> str:
        """Why the column is no measurement, or ""."""
        values = column.to_numpy(float, na_value=np.nan)
        has_family = bool(_FAMILY.search(name))
        given = ~np.isnan(values)
        if not given.any() or np.ptp(values[given].clip(-1e300, 1e300)) == 0:
            # CellProfiler's are kept, so that its runs agree in their columns.
            is_shown = given.sum() > _FEWEST_REPEATS or (len(values) and not given.any())
            return "the same in every cell" if is_shown and not has_family else ""
        for title, groups in self._groupings.items():
            if is_constant_within(groups, values):
                return f"constant within {title}"
        if has_family or _MEASURED.search(_words(name)):
            return ""
        if column.dtype.kind in "iu" and self._counts_cells(values):
            return "identifiers"
        return "positions" if self._follows_position(values[self._sample]) else ""

    def _counts_cells(self, values: NDArray[np.float64]) -> bool:
        """Whether whole numbers run from 0 or 1, with no repeat in an image and few gaps."""
        if len(values) < _FEWEST_CELLS or np.nanmin(values) not in (0, 1):
            return False
        for groups in self._groupings.values():
            by_group = pd.Series(values).groupby(groups).agg(["size", "nunique", "min", "max"])
            span = (by_group["max"] - by_group["min"] + 1).sum()
            is_unique = by_group["nunique"].sum() == len(values) > 2 * len(by_group)
            if is_unique and span <= 2 * len(values):
                return True
        return False

    def _follows_position(self, values: NDArray[np.float64]) -> bool:
        for axis in self._positions:
            both = np.isfinite(values) & np.isfinite(axis)
            if both.sum() >= _FEWEST_CELLS and np.ptp(axis[both]) and np.ptp(values[both]):
                with np.errstate(all="ignore"):
                    if abs(np.corrcoef(values[both], axis[both])[0, 1]) > _SAME_AS_POSITION:
                        return True
        return False


def is_constant_within(groups: Groups, values: NDArray[np.float64]) -> bool:
    """Whether each group has one value, and enough cells share a group for that to tell."""
    given = ~np.isnan(values)
    groups, values = groups[given], values[given]
    last = np.full(groups.max(initial=0) + 1, np.nan)
    last[groups] = values
    repeats = len(values) - np.count_nonzero(~np.isnan(last))
    # A few pairs of cells agree by chance in a count that is mostly zero.
    return bool(repeats >= max(_FEWEST_REPEATS, len(values) / 4) and (last[groups] == values).all())
