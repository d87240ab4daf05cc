"""The settings that decide the results, once cells are classified."""

from typing import TypedDict

from napari_cellpheno.settings import Settings, setting


class ResultSettings(Settings):
    """How cells are counted and hits are called. A project stores one set of these.

    Parameters
    ----------
    min_confidence : float, default 0
        Cells whose most probable phenotype is less probable than this are counted as unsure.
    border_cells : bool, default False
        Whether to count cells that the edge of the field cuts.
    false_discovery_rate : float, default 0.05
        The expected fraction of false positives among the hits, at most 0.5.
    treatment, dose : str, optional
        The plate map's columns of treatments and concentrations. None recognises them by name.

    Examples
    --------
    >>> ResultSettings(min_confidence=0.8).changed(border_cells=True).min_confidence
    0.8
    """

    min_confidence: float = setting(
        0.0, "Confidence threshold", "Count cells below this confidence as unsure.", ge=0, le=1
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


class ResultOverrides(TypedDict, total=False):
    """The fields of `ResultSettings`, as keywords that replace the stored values."""

    min_confidence: float
    border_cells: bool
    false_discovery_rate: float
    treatment: str | None
    dose: str | None
