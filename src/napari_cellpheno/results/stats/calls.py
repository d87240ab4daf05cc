"""Which phenotype a cell is counted as. Every table, picture and heatmap decides it here."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray


class Calls(NamedTuple):
    """The most probable of `phenotypes` phenotypes for each cell, and its probability.

    `unfamiliar` marks the cells that are unlike anything labelled, if the model can tell.
    `outside` marks those that a gate keeps from being classified.
    """

    best: NDArray[np.uint8]
    confidence: NDArray[np.float32]
    phenotypes: int
    unfamiliar: NDArray[np.bool_] | None = None
    outside: NDArray[np.bool_] | None = None

    @classmethod
    def of(cls, posteriors: NDArray[np.float32]) -> Self:
        """From a (cells, phenotypes) array of probabilities."""
        best = posteriors.argmax(axis=1).astype(np.uint8)
        return cls(best, posteriors.max(axis=1), posteriors.shape[1])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The calls of several sets of cells in turn. A set that lacks a mark has no such cell."""
        best, confidence, phenotypes, unfamiliar, outside = zip(*parts, strict=True)

        def marked(marks: Sequence[NDArray[np.bool_] | None]) -> NDArray[np.bool_] | None:
            if all(each is None for each in marks):
                return None
            pairs = zip(marks, best, strict=True)
            return np.concatenate([np.zeros(len(b), bool) if m is None else m for m, b in pairs])

        joined = np.concatenate(best), np.concatenate(confidence)
        return cls(*joined, phenotypes[0], marked(unfamiliar), marked(outside))

    def sure(self, min_confidence: float) -> NDArray[np.bool_]:
        """Which cells reach the threshold."""
        return self.confidence >= np.float64(min_confidence)

    def at(self, min_confidence: float) -> NDArray[np.intp]:
        """Each cell's position among the phenotypes, followed by unsure and then outside."""
        called = np.where(self.sure(min_confidence), self.best, np.intp(self.phenotypes))
        if self.outside is not None:
            called[self.outside] = self.phenotypes + 1
        return called

    def counts(self, min_confidence: float, counted: NDArray[np.bool_]) -> NDArray[np.intp]:
        """How many of the `counted` cells have each phenotype and, last, are unsure."""
        return np.bincount(self.at(min_confidence)[counted], minlength=self.phenotypes + 2)[:-1]


def unsure_name(phenotypes: Iterable[str]) -> str:
    """The name for cells below the threshold, which is never that of a phenotype."""
    return _unlike_any(phenotypes, "Unsure", " (below threshold)")


def unfamiliar_name(phenotypes: Iterable[str]) -> str:
    """The name for cells unlike anything labelled, which is never that of a phenotype."""
    return _unlike_any(phenotypes, "Unfamiliar", " (unlike the labels)")


def _unlike_any(phenotypes: Iterable[str], name: str, suffix: str) -> str:
    taken = {each.casefold() for each in phenotypes}
    while name.casefold() in taken:
        name += suffix
    return name
