"""All that is shown of one field, prepared off the UI thread."""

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
    """A field that is only previewed has masks but no cells; one that is unreadable, no images.

    `pixel_rows` holds 2 × (1 + the row of the pixel's cell), plus 1 on its rim; 0 outside.
    """

    field: FieldRecord
    scale: tuple[float, ...]
    """A pixel's size in µm along each axis; empty if that is unknown."""
    images: dict[str, NDArray[Any]]
    masks: Masks | None = None
    outlines: NDArray[np.uint8] | None = None
    cells: Cells | None = None
    pixel_rows: NDArray[np.int32] | None = None
    problem: str = ""

    @classmethod
    def load(cls, project: Project, field_id: int) -> Self:
        catalog = project.catalog
        field, images = catalog.field(field_id), {}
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
        images, masks, calibrated = project.preview(field, recipe)
        scale = scale_of(project, field, recipe)
        return cls(field, scale, dict(images), masks, _outlines(masks)), calibrated

    def row_at(self, x: float, y: float, z: float | None = None) -> int | None:
        """The row in `cells` of the cell at a point."""
        if self.pixel_rows is None:
            return None
        code = Place(self.field.id, x, y, z).cell_in(self.pixel_rows)
        return code // 2 - 1 if code else None


def scale_of(project: Project, field: FieldRecord, recipe: Recipe) -> tuple[float, ...]:
    spacing = recipe.stack.spacing(project.catalog.source(field.plate_id))
    return spacing if isinstance(spacing, tuple) else (spacing,) * 2 if spacing else ()


def _edges(mask: Mask, width: int) -> NDArray[np.bool_]:
    """Within each plane."""
    return (
        np.stack([edges(plane, width) for plane in mask]) if mask.ndim == 3 else edges(mask, width)
    )


def _line_width(mask: Mask) -> int:
    """Lines thinner than a screen pixel break up when a whole large field is in view."""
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
