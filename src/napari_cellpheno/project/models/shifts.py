"""Plates that differ from a model's own and lack controls to tell staining from biology."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.classifiers.alignment import Alignment
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.progress import Progress, reported, silent
from napari_cellpheno.project.digests import digest_arrays
from napari_cellpheno.project.models.alignment.aligner import choices_of
from napari_cellpheno.project.models.alignment.profiles import PlateSample
from napari_cellpheno.project.models.model import Model
from napari_cellpheno.wording import first_few

# A change in a phenotype's fraction matters from 3 points, or from 1 if that is half of it.
_LARGE, _SMALL = 0.03, 0.01
_FEWEST_CHANGED = 5
# A few wells can hold all the cells near a boundary, so single fields count too.
_LARGE_IN_FIELD, _FEWEST_IN_FIELD = 0.05, 10
_REMEMBERED = 4096

_known_counts: dict[tuple[str, PlateSample, str], NDArray[np.intp]] = {}


@dataclass(frozen=True)
class Shift:
    """A plate whose results depend on whether it is aligned by all of its cells.

    Attributes
    ----------
    plate_id, plate
        The plate's id and name.
    reference : str
        The name of the plate that the model learnt on.
    phenotype : str
        The one whose fraction changes most.
    as_measured, aligned : float
        That fraction in a sample of the plate's cells, without and with alignment.
    in_one_field : bool
        Whether the fractions are of the field that changes most, as the whole plate's hardly do.
    mismatch : str or None
        If it has controls, the plate map's column in which they differ from the reference's.
    """

    plate_id: int
    plate: str
    reference: str
    phenotype: str
    as_measured: float
    aligned: float
    in_one_field: bool
    mismatch: str | None

    def __str__(self) -> str:
        where = " in one field" if self.in_one_field else ""
        controls = f"; the controls differ in {self.mismatch}" if self.mismatch else ""
        return (
            f'"{self.plate}" ({self.phenotype}{where}: {self.as_measured:.0%} as measured, '
            f"{self.aligned:.0%} if aligned{controls})"
        )


class UnexplainedShift(CellphenoError):
    """Results have to wait until the user says whether some plates are to be aligned."""

    def __init__(self, shifts: Sequence[Shift]) -> None:
        super().__init__(question(shifts))
        self.shifts = shifts


def finding(shifts: Sequence[Shift]) -> str:
    """What was found on some plates, in two sentences."""
    return (
        f'Compared with plate "{shifts[0].reference}", features are shifted on '
        f"{first_few(shifts, 3)}. Without matching negative controls, staining cannot be told from "
        "biology."
    )


def question(shifts: Sequence[Shift]) -> str:
    """What was found, and how to answer."""
    unmatched = any(shift.mismatch for shift in shifts)
    anyway = "`--by controls` if the controls should be alike all the same, " if unmatched else ""
    return (
        f"{finding(shifts)} Mark controls on both plates, or choose: `cellpheno align PROJECT --by "
        f"cells` if most cells should be alike on all plates, {anyway}or `--by none` if the "
        "difference is real. In napari, use Edit > Align plates in the Phenotypes panel."
    )


def find_shifts(model: Model, progress: Progress = silent) -> list[Shift]:
    """The shifted plates that are not aligned, and that the user has not decided on."""
    aligner = model.aligner
    if aligner is None or aligner.reference is None:
        return []
    catalog, reference = aligner.catalog, aligner.reference
    names = catalog.plate_table.names()
    decided = {plate for plate, by in choices_of(catalog).items() if by != "controls"}
    others = [n for n in catalog.plate_table.ids(removed=False) if not aligner.is_reference(n)]
    shifts = []
    for plate_id in reported(others, "Aligning plates", progress) if others else ():
        if aligner.population(plate_id) or plate_id in decided:
            continue
        profiles = aligner.profiles(plate_id, "cells")
        if not (profiles and profiles[0].is_shifted_from(profiles[1])):
            continue
        sample, alignment = PlateSample.of(catalog, plate_id, "cells"), Alignment.between(*profiles)
        if sample and alignment and (change := _largest_change(model, sample, alignment)):
            mismatch = aligner.mismatch(plate_id)
            shifts.append(Shift(plate_id, names[plate_id], reference.name, *change, mismatch))
    return shifts


def refuse_shifts(model: Model, progress: Progress = silent) -> None:
    """Raise `UnexplainedShift` while results depend on a choice that the user has not made.

    Labels on a shifted plate are no answer: the model then errs on both plates, by a compromise.
    """
    if shifts := find_shifts(model, progress):
        raise UnexplainedShift(shifts)


def _largest_change(
    model: Model, sample: PlateSample, alignment: Alignment
) -> tuple[str, float, float, bool] | None:
    """From `Shift.phenotype` to `in_one_field`, if an alignment changes any fraction enough."""
    by_field = _counts(model, sample, alignment)
    for in_one_field, counts in enumerate([by_field.sum(axis=1, keepdims=True), by_field]):
        fractions = counts / counts.sum(axis=-1, keepdims=True)
        change, changed = abs(fractions[0] - fractions[1]), abs(counts[0] - counts[1])
        if in_one_field:
            matters = (change > _LARGE_IN_FIELD) & (changed >= _FEWEST_IN_FIELD)
        else:
            least = np.clip(fractions.min(axis=0) / 2, _SMALL, _LARGE)
            matters = (change > least) & (changed >= _FEWEST_CHANGED)
        if matters.any():
            # Of two phenotypes that trade cells, the rarer is the one that is read out.
            weight = matters * change / (fractions.mean(axis=(0, 1)) + _LARGE)
            row, position = np.unravel_index(weight.argmax(), weight.shape)
            as_measured, aligned = fractions[:, row, position].tolist()
            return model.phenotypes[position].name, as_measured, aligned, bool(in_one_field)
    return None


def _counts(model: Model, sample: PlateSample, alignment: Alignment) -> NDArray[np.intp]:
    """A sample's cells as measured and if aligned, with shape (2, fields, phenotypes)."""
    key = model.digest, sample, digest_arrays(alignment._asdict())
    if (counts := _known_counts.get(key)) is None:
        fields = [cells.matrix(model.columns) for cells in sample.cells()]
        X, rows = np.vstack(fields), np.repeat(np.arange(len(fields)), list(map(len, fields)))
        counts = np.zeros((2, len(fields), len(model.phenotypes)), np.intp)
        for counted, features in zip(counts, (X, alignment.apply(X)), strict=True):
            np.add.at(counted, (rows, model.posteriors(features).argmax(axis=1)), 1)
        if len(_known_counts) >= _REMEMBERED:
            _known_counts.clear()
        _known_counts[key] = counts
    return counts
