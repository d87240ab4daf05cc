"""What a study compares, and how."""

from typing import Any, Literal, NamedTuple, get_args

import pydantic

from napari_cellpheno.classifiers.alternatives.registry import REGISTRY, STEPWISE, entry
from napari_cellpheno.settings import Settings, setting

Analysis = Literal["sizes", "misclassified", "merging", "features"]

ALL = "all"


class StudyProtocol(NamedTuple):
    """A protocol's number of folds, whether they keep wells whole, and its classifiers."""

    folds: int
    grouped: bool
    classifiers: tuple[str, ...]


_HUANG_MURPHY = (
    "network",
    "linear-dag",
    "rbf-dag",
    "exprbf-dag",
    "poly-dag",
    "adaboost",
    "bagging",
    "experts",
    "vote",
)
PROTOCOLS = {
    "grouped": StudyProtocol(5, True, ("linear", "rbf", "lda", "sda+rbf", "gentle", "forest")),
    "abbas": StudyProtocol(
        20, False, ("abbas-linear", "abbas-rbf", "abbas-lda", "gentle", "joint-50", "joint-200")
    ),
    "huang-murphy": StudyProtocol(10, False, tuple(STEPWISE + name for name in _HUANG_MURPHY)),
}


class StudySettings(Settings):
    """The settings of a study.

    Parameters
    ----------
    protocol : {"grouped", "abbas", "huang-murphy"}
        The folds and default classifiers. "grouped" holds out whole wells, else fields.
    classifiers : sequence of str
        Names from the registry, or "all". By default, the protocol's.
    folds : int, optional
        Folds of cross-validation. By default, the protocol's.
    analyses : sequence of {"sizes", "misclassified", "merging", "features"}
        The analyses that need more fits, or "all" or "none". By default, the first two.
    follow : sequence of str
        The classifiers to make those analyses of, or "all". By default, the protocol's first two.
    repeats : int
        Runs of cross-validation that find misclassified cells.
    max_cells : int
        With more labelled cells than this, a sample is studied.

    Examples
    --------
    >>> StudySettings(classifiers=["rbf", "forest"], follow=["lda"]).compared
    ('rbf', 'forest', 'lda')
    """

    protocol: Literal["grouped", "abbas", "huang-murphy"] = setting(
        "grouped",
        "Protocol",
        "grouped holds out whole wells, else fields. The others are the papers' own classifiers "
        "and stratified folds of cells, which flatter accuracy when cells share wells.",
    )
    classifiers: tuple[str, ...] = setting(
        (),
        "Classifiers",
        f"Those to compare, if not the protocol's: {ALL}, or some of {', '.join(REGISTRY)}. "
        f"{STEPWISE} before any name selects features first.",
    )
    folds: int | None = setting(
        None, "Folds", "Folds of cross-validation, if not the protocol's 5, 20 or 10.", ge=2, le=100
    )
    analyses: tuple[Analysis, ...] = setting(
        ("sizes", "misclassified"),
        "Further analyses",
        "Those that need more fits: accuracy with fewer labels, cells that are misclassified "
        "again and again, accuracy as phenotypes are merged, and with fewer features.",
    )
    follow: tuple[str, ...] = setting(
        (),
        "Classifiers to analyse",
        f"Those to make the further analyses of, or {ALL}. By default, the protocol's first two.",
    )
    repeats: int = setting(
        5, "Repeats", "Runs of cross-validation that find misclassified cells.", ge=1, le=100
    )
    max_cells: int = setting(
        5000,
        "Maximum cells",
        "With more labelled cells than this, a sample is studied. Rare phenotypes are spared.",
        ge=100,
        le=60_000,
    )

    @pydantic.field_validator("classifiers", "follow")
    @classmethod
    def _known(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        names = tuple(name.lower() for name in names)
        for name in set(names) - {ALL}:
            entry(name)
        return names

    @pydantic.field_validator("analyses", mode="before")
    @classmethod
    def _all_or_none(cls, names: Any) -> Any:
        words = {(ALL,): get_args(Analysis), ("none",): ()}
        return words.get(tuple(names), names)

    @property
    def compared(self) -> tuple[str, ...]:
        """The names of the classifiers to compare, with those to follow."""
        named = self.classifiers or PROTOCOLS[self.protocol].classifiers
        expanded = [each for name in named for each in (REGISTRY if name == ALL else [name])]
        return tuple(dict.fromkeys([*expanded, *(name for name in self.follow if name != ALL)]))

    @property
    def followed(self) -> tuple[str, ...]:
        """The names of the classifiers to make the further analyses of."""
        if ALL in self.follow:
            return self.compared
        if self.follow:
            return tuple(dict.fromkeys(self.follow))
        usual = [name for name in PROTOCOLS[self.protocol].classifiers if name in self.compared]
        return tuple(dict.fromkeys([*usual, *self.compared]))[:2]
