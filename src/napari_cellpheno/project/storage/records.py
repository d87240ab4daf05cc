"""Plates and fields as the project's database knows them."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from napari_cellpheno.plates import Field, Plate
from napari_cellpheno.plates.plate import file_names
from napari_cellpheno.project.digests import digest
from napari_cellpheno.project.recipe import Recipe

PlateMap: TypeAlias = dict[str, dict[str, str]]
"""Variable -> well -> value."""

NO_IMAGES = "Table without images"
"""The layout of a plate whose cells are drawn as dots."""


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
        "measured" or "failed" under the present recipe, and otherwise "pending". It is "retired"
        once its images are replaced or gone, and is then no longer listed.
    imported_masks, corrected, imported_cells
        The digests of the masks and the table that the user supplied, if any.
    files, pixels
        The digests of its image files' sizes and times, and of their pixels, when last read.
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
    state: Literal["pending", "measured", "failed", "retired"]
    imported_masks: str | None
    corrected: str | None
    imported_cells: str | None
    files: str | None
    pixels: str | None
    masks: str | None
    features: str | None
    predictions: str | None
    cells: int | None
    error: str | None

    @property
    def measured(self) -> bool:
        return self.state == "measured"

    @property
    def objects(self) -> str | None:
        """The digest of the objects within its cells, which are stored with its features."""
        return self.features

    def __str__(self) -> str:
        return f"{self.plate} {self.name}"


class FileState(NamedTuple):
    """A field's image files, from its plate's root, and what was last recorded of them."""

    names: list[str]
    files: str | None
    pixels: str | None
    file_changes: str | None
    has_work: bool


class StoredField(NamedTuple):
    """A row of the table of fields, with what is needed to find its images again.

    `has_work` says whether it has labels, audited cells or corrections.
    """

    record: FieldRecord
    source: Field
    file_changes: str | None
    has_work: bool

    @property
    def id(self) -> int:
        return self.record.id

    @property
    def retired(self) -> bool:
        return self.record.state == "retired"

    @property
    def file_state(self) -> FileState:
        digests = self.record.files, self.record.pixels, self.file_changes
        return FileState(file_names(self.source), *digests, self.has_work)


class ImageDigests(NamedTuple):
    """A field's images by `digest_files`, by `digest_file_changes` and by their pixels in 2D."""

    files: str | None = None
    file_changes: str | None = None
    pixels: str | None = None


def masks_digest(field: FieldRecord, images: str, recipe: Recipe) -> str:
    """The digest of a field's masks, from that of its images and the plate's calibrated recipe."""
    sources = images, field.corrected or field.imported_masks, field.imported_cells
    return digest(sources, recipe.for_masks())


class Outcome(NamedTuple):
    """What measuring a field came to: the digests of its images and results, or an error."""

    images: ImageDigests = ImageDigests()
    masks: str | None = None
    features: str | None = None
    cells: int | None = None
    quality: str | None = None
    """JSON: the focus score and the fraction of saturated pixels."""
    result_files: str | None = None
    """The digest of the sizes and times of the files of masks and features."""
    error: str | None = None

    @property
    def objects(self) -> str | None:
        return self.features
