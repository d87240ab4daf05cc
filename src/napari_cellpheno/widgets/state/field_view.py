"""The images, outlines and cells of one field, prepared for display off the UI thread."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.project import Cells, FieldRecord, Gate, Place, Project, Recipe
from napari_cellpheno.project.storage.field_files import Mask, Masks, projected
from napari_cellpheno.results.figures.composites import edges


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
    outlines: Mask | None = None
    """Each cell's number on its own edge and on that of its nucleus."""
    cells: Cells | None = None
    rims: Mask | None = None
    """Each cell's number on a line around it, which lies outside it where there is room."""
    widths: NDArray[np.float64] | None = None
    """The width of each cell's nucleus in pixels, were it round."""
    problem: str = ""
    """Why the field cannot be shown in full, if it cannot."""
    images_moved: bool = False
    """Whether that is because its images are not where they were."""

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
            moved = not images and field.plate_id in {each.id for each in project.missing_plates()}
            return cls(field, scale, images, problem=str(error), images_moved=moved)
        drawn = _rims(masks["Cells"]), _widths(masks, cells)
        return cls(field, scale, images, masks, _outlines(masks), cells, *drawn)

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

    def in_gates(self, gates: Iterable[Gate]) -> dict[str, NDArray[np.bool_]]:
        """Which cells are in each gate, by its name. One whose feature is gone is passed over."""
        inside = {}
        for gate in gates:
            if self.cells is not None:
                with suppress(CellphenoError):
                    inside[gate.name] = gate.contains(self.cells)
        return inside

    def row_at(self, x: float, y: float, z: float | None = None) -> int | None:
        """The row in `cells` of the cell at a point."""
        if self.cells is None or self.masks is None:
            return None
        number = Place(self.field.id, x, y, z).cell_in(self.masks["Cells"])
        rows = np.flatnonzero(self.cells.numbers == number)
        return int(rows[0]) if len(rows) else None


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


def _outlines(masks: Masks) -> Mask:
    cells = masks["Cells"]
    on_edge = _edges(cells, _line_width(cells))
    if "Nuclei" in masks:
        on_edge |= _edges(masks["Nuclei"], _line_width(cells))
    return cells * on_edge


def _rims(mask: Mask) -> Mask:
    width = _line_width(mask) + 1
    square = np.ones((2 * width + 1,) * 2, np.uint8)
    planes = mask.reshape(-1, *mask.shape[-2:])
    kind = np.uint16 if mask.max(initial=0) < 1 << 16 else np.float64
    grown = np.reshape([cv2.dilate(plane.astype(kind), square) for plane in planes], mask.shape)
    grown = np.where(mask > 0, mask, grown.astype(np.int32))
    return grown * _edges(grown, width)


def _widths(masks: Masks, cells: Cells) -> NDArray[np.float64]:
    nuclei = projected(masks.get("Nuclei", masks["Cells"]))
    rows = np.searchsorted(cells.numbers, nuclei[nuclei > 0])
    return 2 * np.sqrt(np.bincount(rows, minlength=len(cells))[: len(cells)] / np.pi)
