"""Where labelled cells lie, and which of them can be scored without flattering a classifier."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from napari_cellpheno.classifiers.arrays import Array, Indices
from napari_cellpheno.classifiers.folds import (
    MIN_EXAMPLES,
    HeldOut,
    can_hold_out,
    choose_groups,
    class_counts,
    encode,
    groups_per_class,
    one_per_cell,
)

TOO_FEW = "Its accuracy is unknown until two phenotypes have three labels each."
_OWN_PLATES = (
    "There is no accuracy yet: each phenotype is labelled on a plate of its own, so the classifier "
    "may only be telling plates apart. Label two phenotypes on one plate, each in two wells."
)
_OWN_UNITS = (
    "There is no accuracy yet: the labels do not separate phenotypes from {unit}s, so the "
    "classifier may only be telling {unit}s apart. Label two phenotypes in two {unit}s each."
)
_ONE_MOVIE = (
    "There is no accuracy yet: the time points of a site show the same cells, so they cannot test "
    "each other. Label two phenotypes in two wells or sites each."
)


@dataclass(frozen=True, eq=False)
class Groupings:
    """Each labelled cell's class and, where known, its plate, well, field and time, as numbers.

    A field here is a site with all of its time points.
    """

    codes: Indices
    plates: Indices | None
    wells: Indices | None
    fields: Indices | None
    times: Indices | None

    @classmethod
    def of(
        cls,
        y: ArrayLike,
        plates: ArrayLike | None,
        wells: ArrayLike | None,
        fields: ArrayLike | None,
        times: ArrayLike | None,
    ) -> Self:
        """Check and number the values."""
        codes = encode(y)
        given = {"plates": plates, "wells": wells, "fields": fields, "times": times}
        numbered = {
            name: None if values is None else encode(one_per_cell(values, codes, name))
            for name, values in given.items()
        }
        return cls(codes, **numbered)

    def held_out(self, rows: Indices | slice = slice(None)) -> tuple[HeldOut, Array | None]:
        """`choose_groups`, for some of the cells or for all."""
        wells, fields = (None if each is None else each[rows] for each in (self.wells, self.fields))
        return choose_groups(self.codes[rows], wells, fields)

    def scorable(self) -> Array:
        """A mask of the cells that an honest score can be taken on. It may be empty.

        Where wells cannot be held out, a cell's well gives its class away. Only the cells of one
        well are then scored, which that cannot tell apart; and likewise for fields.
        """
        nothing = np.zeros(len(self.codes), bool)
        if not _has_two_classes(self.codes) or self._plates_give_classes_away():
            return nothing
        held_out, groups = self.held_out()
        if held_out == "wells":
            return ~nothing
        candidates = ~nothing
        units = _combined(self.codes, self.wells)
        if groups is not None:
            candidates = groups_per_class(self.codes, groups)[self.codes] > 1
        else:
            units = _combined(self.codes, self.wells, self.fields)
            if self.times is not None:
                candidates = groups_per_class(units, self.times)[units] == 1
        if not _has_two_classes(self.codes[candidates]):
            return nothing
        # The best unit is the one whose second commonest class has most cells.
        second = np.sort(class_counts(self.codes[candidates], units[candidates]))[:, -2]
        chosen: Array = candidates & (units == second.argmax())
        return chosen if second.max() >= MIN_EXAMPLES else nothing

    def obstacle(self) -> str | None:
        """Why no cell can be scored and what to label, in words; None if some can."""
        if self.scorable().any():
            return None
        if not _has_two_classes(self.codes):
            return TOO_FEW
        if self._plates_give_classes_away():
            return _OWN_PLATES
        for unit, groups in {"well": self.wells, "field": self.fields}.items():
            if groups is not None and groups.any():
                return _OWN_UNITS.format(unit=unit)
        return _ONE_MOVIE

    def can_hold_out_plates(self) -> bool:
        """Whether two classes are each labelled on several plates."""
        return self.plates is not None and can_hold_out(self.codes, self.plates)

    def _plates_give_classes_away(self) -> bool:
        # Without wells, a "plate" is only a folder of images, which may well be named for a class.
        if self.plates is None or self.wells is None or self.can_hold_out_plates():
            return False
        return bool(groups_per_class(self.plates, self.codes).max() == 1)


def _has_two_classes(codes: Indices) -> bool:
    """Whether two classes have enough examples each."""
    return bool(np.count_nonzero(np.bincount(codes) >= MIN_EXAMPLES) >= 2)


def _combined(codes: Indices, *groupings: Indices | None) -> Indices:
    """A number for each cell, equal where all the known groupings agree."""
    units = np.zeros_like(codes)
    for groups in groupings:
        if groups is not None:
            units = encode(units * (groups.max() + 1) + groups)
    return units
