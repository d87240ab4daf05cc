"""Plates and fields as the project's database knows them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from napari_cellpheno.plates import Plate

PlateMap: TypeAlias = dict[str, dict[str, str]]
"""Variable -> well -> value."""

Result: TypeAlias = Literal["given", "corrected", "given_cells", "masks", "features", "predictions"]


@dataclass(frozen=True)
class PlateRecord:
    """`source` lists no fields: those are `FieldRecord`s."""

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
    """`given` to `predictions` are digests: of what the user supplied, and of our results.

    A field is "measured" or "failed" only under the present recipe, and otherwise "pending".
    """

    id: int
    plate_id: int
    plate: str
    name: str
    well: str
    site: int
    time: int
    state: Literal["pending", "measured", "failed"]
    given: str | None
    corrected: str | None
    given_cells: str | None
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


def result_path(folder: Path, result: Result, field_id: int, digest: str | None) -> Path:
    """A result is named after what it was made from, so its file never changes once written."""
    suffix = ".tif" if result in ("given", "corrected", "masks") else ".parquet"
    return folder / result / f"{field_id // 1000:03}" / f"{field_id}-{digest}{suffix}"
