"""What decides the results, once cells are classified."""

from napari_cellpheno.settings import Settings, setting


class ResultSettings(Settings):
    min_confidence: float = setting(
        0.0, "Confidence threshold", "Count cells below this confidence as unsure.", ge=0, le=1
    )
    border_cells: bool = setting(
        False, "Count border cells", "Count cells that the edge of the field cuts."
    )
    false_discovery_rate: float = setting(
        0.05,
        "False discovery rate",
        "The share of hits that may be chance.",
        gt=0,
        le=0.5,
    )
    treatment: str | None = setting(
        None, "Treatment column", "The plate map's column of treatments, if not recognised."
    )
    dose: str | None = setting(
        None, "Dose column", "The plate map's column of concentrations, if not recognised."
    )
