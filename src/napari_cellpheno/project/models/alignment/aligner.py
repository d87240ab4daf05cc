"""How each plate of a project is aligned to the plate that a model takes as its reference."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.classifiers.alignment import Alignment, Profile
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.project.digests import digest_arrays
from napari_cellpheno.project.models.alignment.profiles import (
    Conditions,
    PlateSample,
    Population,
    control_conditions,
)
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.field_files import Cells
from napari_cellpheno.wording import counted

AlignBy: TypeAlias = Literal["controls", "cells", "none"]
"""What a plate is aligned by. With no choice, by its controls if they match the reference's."""

_BY: dict[Population, str] = {"controls": "by negative controls", "cells": "by all cells"}


@dataclass(frozen=True)
class Reference:
    """The plate on whose scale a model has learnt.

    Attributes
    ----------
    plate_id, name
        The plate, in the project that the model was fitted in.
    profiles : mapping of str to Profile
        Of its negative "controls", if it has any, and of all its "cells".
    conditions : dict of str to list of str
        Those of its controls. Like `profiles`, they are filled in when the model is saved, and
        serve other projects.
    """

    plate_id: int
    name: str
    profiles: Mapping[Population, Profile] = field(default_factory=dict)
    conditions: Conditions = field(default_factory=dict)


def choose_reference(catalog: Catalog, labelled: Sequence[int]) -> Reference | None:
    """The first labelled plate that has controls, or else the first. None if none is needed."""
    if not labelled or catalog.recipe.plate.normalise:
        return None
    with_controls = (each for each in labelled if PlateSample.of(catalog, each, "controls"))
    plate_id = next(with_controls, labelled[0]) if len(labelled) > 1 else labelled[0]
    return Reference(plate_id, catalog.plate_table.names()[plate_id])


def choices_of(catalog: Catalog) -> dict[int, AlignBy]:
    """What the user chose to align plates by, by plate id."""
    return {int(plate): by for plate, by in (catalog.setting("align_by") or {}).items()}


def choose(catalog: Catalog, plate_ids: Iterable[int], by: AlignBy) -> None:
    """Store what some plates are aligned by."""
    if by not in get_args(AlignBy):
        raise CellphenoError(f'Cannot align plates by "{by}". Choose controls, cells or none.')
    action = "Leave plates unaligned" if by == "none" else f"Align plates by {by}"
    with catalog.history.choosing(action, "settings", "align_by"):
        catalog.set_setting("align_by", choices_of(catalog) | dict.fromkeys(plate_ids, by))


class Aligner:
    """Aligns the features of a project's plates to a reference.

    A plate's controls and cells are looked up once, so a new aligner is made for each job. With
    `is_own`, the reference is a plate of this project, and controls marked since then count.
    """

    def __init__(
        self,
        catalog: Catalog,
        reference: Reference | None,
        columns: tuple[str, ...],
        *,
        is_own: bool = True,
    ) -> None:
        self.catalog = catalog
        self.reference = reference
        self.is_own = is_own
        self._columns = columns
        self._profiles: dict[tuple[int, Population], Profile | None] = {}
        self._alignments: dict[int, tuple[Alignment | None, str | None]] = {}

    def features(self, cells: Cells) -> NDArray[np.float32]:
        """The aligned features of cells from `catalog.cells`. Another project's stay raw."""
        X = cells.matrix(self._columns)
        if cells.plate is None or cells.plate.project != self.catalog.folder:
            return X
        return aligned(X, self.alignment(cells.plate.id))

    def alignment(self, plate_id: int) -> Alignment | None:
        """What is done to a plate's features; None if nothing is."""
        return self._with_digest(plate_id)[0]

    def digest(self, plate_id: int) -> str | None:
        """The digest of `alignment`; None if nothing is done."""
        return self._with_digest(plate_id)[1]

    def _with_digest(self, plate_id: int) -> tuple[Alignment | None, str | None]:
        if plate_id not in self._alignments:
            population = self.population(plate_id)
            profiles = self.profiles(plate_id, population) if population else None
            alignment = Alignment.between(*profiles) if profiles else None
            digest = digest_arrays(alignment._asdict()) if alignment else None
            self._alignments[plate_id] = alignment, digest
        return self._alignments[plate_id]

    def is_reference(self, plate_id: int) -> bool:
        """Whether a plate is the one that the others are aligned to."""
        return self.is_own and self.reference is not None and self.reference.plate_id == plate_id

    def has_controls(self, plate_id: int) -> bool:
        """Whether a plate and the reference have enough cells in matching negative controls."""
        if self.reference is None:
            return PlateSample.of(self.catalog, plate_id, "controls") is not None
        return bool(self.profiles(plate_id, "controls")) and not self.mismatch(plate_id)

    def mismatch(self, plate_id: int) -> str | None:
        """The plate map's column in which a plate's controls differ from the reference's.

        Aligning one cell line's controls to another's would remove the difference between them.
        """
        if not self.profiles(plate_id, "controls"):
            return None
        ours, theirs = control_conditions(self.catalog, plate_id), self._reference_conditions
        return next((name for name in ours if theirs.get(name, ours[name]) != ours[name]), None)

    def summary(self) -> str:
        """A sentence on the plates that are aligned; empty if none is."""
        counts = Counter(map(self.population, self.catalog.plate_table.ids(removed=False)))
        ways = [
            f"{counted(counts[by], 'plate')} {words}" for by, words in _BY.items() if counts[by]
        ]
        if self.reference is None or not ways:
            return ""
        return (
            "For the classifier, each feature's median and MAD were aligned to those of plate "
            f'"{self.reference.name}": {" and ".join(ways)}.'
        )

    def describe(self, plate_id: int) -> str:
        """How a plate is aligned, in a few words."""
        if self.is_reference(plate_id):
            return "the reference"
        if population := self.population(plate_id):
            return _BY[population]
        if self.reference is None:
            return "not aligned"
        if choices_of(self.catalog).get(plate_id) == "none":
            return "not aligned, by choice"
        if column := self.mismatch(plate_id):
            return f"not aligned: its controls and the reference's differ in {column}"
        return "not aligned: it or the reference has no negative controls"

    def population(self, plate_id: int) -> Population | None:
        """The cells by which a plate is aligned; None if it is not."""
        if self.reference is None or self.is_reference(plate_id):
            return None
        by = choices_of(self.catalog).get(plate_id)
        if by is None:
            return "controls" if self.has_controls(plate_id) else None
        return by if by != "none" and self.profiles(plate_id, by) else None

    def profiles(self, plate_id: int, population: Population) -> tuple[Profile, Profile] | None:
        """A plate's profile and the reference's, if both have such cells."""
        reference = self._of_reference(population)
        profile = reference and self._of_plate(plate_id, population)
        return (profile, reference) if profile and reference else None

    def portable_reference(self) -> Reference | None:
        """The reference with its profiles, as another project needs it."""
        if self.reference is None:
            return None
        profiles = {each: self._of_reference(each) for each in get_args(Population)}
        found = {name: each for name, each in profiles.items() if each}
        return replace(self.reference, profiles=found, conditions=self._reference_conditions)

    @cached_property
    def _reference_conditions(self) -> Conditions:
        assert self.reference
        if self.is_own and self._of_plate(self.reference.plate_id, "controls"):
            return control_conditions(self.catalog, self.reference.plate_id)
        return self.reference.conditions

    def _of_reference(self, population: Population) -> Profile | None:
        if self.reference is None:
            return None
        if self.is_own and (profile := self._of_plate(self.reference.plate_id, population)):
            return profile
        if self.is_own and self._of_plate(self.reference.plate_id, "cells"):
            return None  # it is measured, but has no controls any more
        return self.reference.profiles.get(population)

    def _of_plate(self, plate_id: int, population: Population) -> Profile | None:
        if (plate_id, population) not in self._profiles:
            sample = PlateSample.of(self.catalog, plate_id, population)
            self._profiles[plate_id, population] = sample.profile(self._columns) if sample else None
        return self._profiles[plate_id, population]


def aligned(X: NDArray[np.float32], alignment: Alignment | None) -> NDArray[np.float32]:
    """Rows of features after an alignment, if there is one."""
    return alignment.apply(X) if alignment else X
