"""A model's cross-validation in words: the figure, what limits it, and why it has dropped."""

from collections.abc import Iterator, Sequence

from napari_cellpheno import classifiers
from napari_cellpheno.wording import first_few

_SMALLEST_FIRST = ("cells", "fields", "wells")
_NOTICEABLE = 0.01


def describe(scores: "classifiers.CrossValidation", names: Sequence[str]) -> str:
    """The scores and their limits, in a few sentences. `names` are those of the classes."""
    low, high = scores.accuracy_interval
    balanced_low, balanced_high = scores.balanced_accuracy_interval
    figures = (
        f"Accuracy {scores.accuracy:.1%} (95% interval {low:.0%} to {high:.0%}), balanced "
        f"{scores.balanced_accuracy:.1%} ({balanced_low:.0%} to {balanced_high:.0%}), "
        f"on {scores.scored.sum():,} labelled cells with {scores.held_out} held out."
    )
    return " ".join([figures, *_limits(scores, names)])


def _limits(scores: "classifiers.CrossValidation", names: Sequence[str]) -> Iterator[str]:
    if by_plate := scores.across_plates:
        yield (
            f"With whole plates held out: {by_plate.accuracy:.1%}, balanced "
            f"{by_plate.balanced_accuracy:.1%}."
        )
    if scores.held_out == "cells":
        yield "That holds within one field. Label in other wells to see whether it holds there."
    scored = scores.confusion.sum(axis=1)
    if unscored := [name for name, count in zip(names, scored, strict=True) if not count]:
        yield f"Not scored until labelled in more places: {first_few(unscored)}."


def explain_drop(
    before: "classifiers.CrossValidation | None", after: "classifiers.CrossValidation | None"
) -> str:
    """Why accuracy is lower, if it is and another unit is held out; otherwise nothing."""
    if not (before and after) or before.held_out == after.held_out:
        return ""
    if after.accuracy > before.accuracy - _NOTICEABLE:
        return ""
    drop = f"It was {before.accuracy:.0%} with {before.held_out} held out."
    if _SMALLEST_FIRST.index(after.held_out) < _SMALLEST_FIRST.index(before.held_out):
        return f"{drop} The labels that are left do not allow that, so other cells are scored."
    return (
        f"{drop} The classifier is no worse: the test is harder, and more like the screen, since "
        f"whole {after.held_out} can be held out. Label in more {after.held_out} to raise it."
    )
