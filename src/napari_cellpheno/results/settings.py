"""The settings that decide the results, once cells are measured."""

from typing import Self, TypedDict

import pydantic

from napari_cellpheno.settings import Settings, setting

_LEFT_OUT = ("left_out_phenotypes", "left_out_plates", "left_out_fields")
LISTS = ("readouts", "kept_plates", *_LEFT_OUT)
"""The settings that are lists of names."""


class ResultSettings(Settings):
    """How cells are counted and hits are called. A project stores one set of these.

    Parameters
    ----------
    min_confidence : float, default 0
        Cells whose most probable phenotype is less probable than this are shown and counted as
        unsure. Fractions and statistics keep them under that phenotype.
    border_cells : bool, default False
        Whether to count cells that the edge of the field cuts.
    false_discovery_rate : float, default 0.05
        The expected fraction of false positives among the hits, at most 0.5.
    treatment, dose : str, optional
        The plate map's columns of treatments and concentrations. None recognises them by name.
    readouts : tuple of str
        What wells are compared by, such as "Cells" or "Mean_Nuclei_AreaShape_Area". By default,
        each phenotype's fraction or, with no model, the cell count.
    left_out_phenotypes : tuple of str
        Phenotypes, such as debris, whose cells are in no readout and no denominator.
    left_out_plates, left_out_fields : tuple of str
        What is in no result. A field is named after its plate, as in "Plate1 B02_s1".
    kept_plates : tuple of str
        Plates that are used even if they are found to have failed.

    Examples
    --------
    >>> ResultSettings(min_confidence=0.8).changed(border_cells=True).min_confidence
    0.8
    """

    min_confidence: float = setting(
        0.0, "Confidence threshold", "Mark cells below this confidence as unsure.", ge=0, le=1
    )
    border_cells: bool = setting(
        False, "Count border cells", "Count cells that the edge of the field cuts."
    )
    false_discovery_rate: float = setting(
        0.05,
        "False discovery rate",
        "The fraction of hits that may be false positives.",
        gt=0,
        le=0.5,
    )
    treatment: str | None = setting(
        None, "Treatment column", "The plate map's column of treatments, if not recognised."
    )
    dose: str | None = setting(
        None, "Dose column", "The plate map's column of concentrations, if not recognised."
    )
    readouts: tuple[str, ...] = setting(
        (),
        "Readouts",
        "Compare wells by Cells, Fraction_PHENOTYPE, Mean_FEATURE or Median_FEATURE.",
    )
    left_out_phenotypes: tuple[str, ...] = setting(
        (), "Leave out phenotypes", "Leave a phenotype, such as debris, out of the denominator."
    )
    left_out_plates: tuple[str, ...] = setting(
        (), "Leave out plates", "Leave a plate out of the results."
    )
    left_out_fields: tuple[str, ...] = setting(
        (), "Leave out fields", "Leave a field, or all of a well's, out of the results."
    )
    kept_plates: tuple[str, ...] = setting((), "Keep plates", "Use a plate even if it failed.")

    @pydantic.field_validator(*LISTS, mode="before")
    @classmethod
    def _one_or_many(cls, names: object) -> object:
        return (names,) if isinstance(names, str) else names

    def leaving_out(self, more: Self) -> Self:
        """A copy that also leaves out the plates, fields and phenotypes that `more` does."""
        lists = {name: _joined(getattr(self, name), getattr(more, name)) for name in _LEFT_OUT}
        return self.changed(**lists, kept_plates=_less(self.kept_plates, more.left_out_plates))

    def putting_back(self, some: Self) -> Self:
        """A copy that uses what `some` leaves out, its plates even if they failed."""
        lists = {name: _less(getattr(self, name), getattr(some, name)) for name in _LEFT_OUT}
        return self.changed(**lists, kept_plates=_joined(self.kept_plates, some.left_out_plates))


def _joined(names: tuple[str, ...], more: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names + more))


def _less(names: tuple[str, ...], some: tuple[str, ...]) -> tuple[str, ...]:
    dropped = set(some)
    return tuple(name for name in names if name not in dropped)


class ResultOverrides(TypedDict, total=False):
    """The fields of `ResultSettings`, as keywords that replace the stored values."""

    min_confidence: float
    border_cells: bool
    false_discovery_rate: float
    treatment: str | None
    dose: str | None
    readouts: tuple[str, ...]
    left_out_phenotypes: tuple[str, ...]
    left_out_plates: tuple[str, ...]
    left_out_fields: tuple[str, ...]
    kept_plates: tuple[str, ...]
