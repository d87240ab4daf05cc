"""Plates and fields as the project's database knows them."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from napari_cellpheno.plates import Plate

PlateMap: TypeAlias = dict[str, dict[str, str]]
"""Variable -> well -> value."""


@dataclass(frozen=True)
class PlateRecord:
    """One plate of a project.

    Attributes
    ----------
    id
        Its permanent number.
    source
        Its name, folder and channels. It lists no fields: those are `FieldRecord`s.
    plate_map
        What is in its wells, by variable and then by well.
    removed
        Whether it is left out of training and results.
    """

    id: int
    source: Plate
    plate_map: PlateMap
    removed: bool = False

    @property
    def name(self) -> str:
        return self.source.name

    def described(self, well: str) -> list[str]:
        """What the plate map says of a well, as "variable: value"."""
        return [
            f"{name}: {wells[well]}" for name, wells in self.plate_map.items() if wells.get(well)
        ]


class FieldRecord(NamedTuple):
    """One field of a project.

    Attributes
    ----------
    id, plate_id
        The permanent numbers of the field and of its plate.
    plate, name, well, site, time
        Where and when it was imaged. The time is in its plate's `time_unit`.
    state
        "measured" or "failed" under the present recipe, and otherwise "pending".
    imported_masks, corrected, imported_cells
        The digests of the masks and the table that the user supplied, if any.
    files
        The digest of its image files' sizes and times, when it was measured.
    masks, features, predictions
        The digests of its results.
    cells, error
        How many cells it has, or why it failed.
    """

    id: int
    plate_id: int
    plate: str
    name: str
    well: str
    site: int
    time: int | float
    state: Literal["pending", "measured", "failed"]
    imported_masks: str | None
    corrected: str | None
    imported_cells: str | None
    files: str | None
    masks: str | None
    features: str | None
    predictions: str | None
    cells: int | None
    error: str | None

    @property
    def measured(self) -> bool:
        return self.state == "measured"

    def __str__(self) -> str:
        return f"{self.plate} {self.name}"


class Outcome(NamedTuple):
    """What measuring a field came to: the digests of `FieldRecord` and its cells, or an error."""

    files: str | None = None
    masks: str | None = None
    features: str | None = None
    cells: int | None = None
    quality: str | None = None
    """JSON: the focus score and the fraction of saturated pixels."""
    error: str | None = None
