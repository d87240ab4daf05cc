"""The images, outlines and cells of one field, prepared for display off the UI thread."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.project import Cells, FieldRecord, Place, Project, Recipe
from napari_cellpheno.project.storage.field_files import Mask, Masks
from napari_cellpheno.results.figures.composites import edges

CELL_EDGE, NUCLEUS_EDGE = 1, 2


@dataclass(frozen=True, eq=False)
class FieldView:
    """All that is shown of one field.

    A field that is only previewed has masks but no cells. One that is unreadable has no images.
    """

    field: FieldRecord
    scale: tuple[float, ...]
    """A pixel's size in µm along each axis; empty if that is unknown."""
    images: dict[str, NDArray[Any]]
    masks: Masks | None = None
    outlines: NDArray[np.uint8] | None = None
    cells: Cells | None = None
    pixel_rows: NDArray[np.int32] | None = None
    """For each pixel, 2 × (1 + the row of its cell), plus 1 on the cell's rim; 0 outside."""
    problem: str = ""
    """Why the field cannot be shown in full, if it cannot."""

    @classmethod
    def load(cls, project: Project, field_id: int) -> Self:
        """Read a field, first measuring it again if its files have changed."""
        catalog = project.catalog
        field = catalog.field(field_id)
        images = {}
        scale = scale_of(project, field, catalog.recipe)
        try:
            images = catalog.images(field)
            if field.measured and catalog.has_changed(field):
                field = project.refresh(field_id)
            if not field.measured:
                return cls(field, scale, images, problem=field.error or "")
            masks, cells = catalog.masks(field), catalog.cells(field)
        except CellphenoError as error:
            return cls(field, scale, images, problem=str(error))
        return cls(
            field, scale, images, masks, _outlines(masks), cells, _pixel_rows(masks["Cells"], cells)
        )

    @classmethod
    def preview(cls, project: Project, field: FieldRecord, recipe: Recipe) -> tuple[Self, Recipe]:
        """Segment a field without storing it. Returns its view and the calibrated recipe."""
        images, masks, calibrated = project.preview(field, recipe)
        scale = scale_of(project, field, recipe)
        return cls(field, scale, dict(images), masks, _outlines(masks)), calibrated

    def count_cells(self) -> int:
        """The number of cells that are outlined."""
        cells = self.masks["Cells"] if self.masks else np.zeros(0, int)
        return len(np.unique(cells[cells > 0]))

    def row_at(self, x: float, y: float, z: float | None = None) -> int | None:
        """The row in `cells` of the cell at a point."""
        if self.pixel_rows is None:
            return None
        code = Place(self.field.id, x, y, z).cell_in(self.pixel_rows)
        return code // 2 - 1 if code else None


def scale_of(project: Project, field: FieldRecord, recipe: Recipe) -> tuple[float, ...]:
    """A pixel's size in µm along each axis; empty if that is unknown."""
    spacing = recipe.stack.spacing(project.catalog.source(field.plate_id))
    if isinstance(spacing, tuple):
        return spacing
    return (spacing, spacing) if spacing else ()


def _edges(mask: Mask, width: int) -> NDArray[np.bool_]:
    """The pixels on objects' outlines, found within each plane of a stack."""
    if mask.ndim == 3:
        return np.stack([edges(plane, width) for plane in mask])
    return edges(mask, width)


def _line_width(mask: Mask) -> int:
    """The width of outlines, in pixels. Thin ones break up when a large field is in view."""
    return min(1 + max(mask.shape) // 1000, 3)


def _outlines(masks: Masks) -> NDArray[np.uint8]:
    outlines = np.zeros(masks["Cells"].shape, np.uint8)
    for name, code in (("Nuclei", NUCLEUS_EDGE), ("Cells", CELL_EDGE)):
        if name in masks:
            outlines[_edges(masks[name], _line_width(masks[name]))] = code
    return outlines


def _pixel_rows(mask: Mask, cells: Cells) -> NDArray[np.int32]:
    rows = np.searchsorted(cells.numbers, mask, side="right").astype(np.int32)
    rows *= 2
    rows += _edges(mask, _line_width(mask) + 1)
    return rows
