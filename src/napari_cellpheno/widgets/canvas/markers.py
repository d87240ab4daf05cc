"""The user's own labels as points on a field."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.colors import to_rgba_array
from napari.layers import Points

from napari_cellpheno.project import Phenotype
from napari_cellpheno.project.labels.matching import FieldLabels
from napari_cellpheno.widgets.state.field_view import FieldView


class Marker(NamedTuple):
    """`point` is in napari's order of axes."""

    point: tuple[float, ...]
    colour: str
    symbol: str


def markers_of(
    view: FieldView, labels: FieldLabels, phenotypes: Sequence[Phenotype], ndim: int
) -> list[Marker]:
    """A disc marks a clicked cell, a square a cell of a labelled well, a cross a stray."""
    marks: list[tuple[tuple[float, ...], int | None, str]] = []
    if (cells := view.cells) is not None:
        rows = np.flatnonzero(np.isin(cells.numbers, list(labels.own)) | bool(labels.whole))
        numbers, points = cells.numbers[rows].tolist(), cells.points[rows].tolist()
        for point, number, phenotype_id in zip(points, numbers, labels.of(numbers), strict=True):
            symbol = "disc" if number in labels.own else "square"
            marks += [(at, phenotype_id, symbol) for at in _through(view, point, number)]
    for label in (stray.label for stray in labels.strays):
        if at := label.place:
            marks.append(((at.z or 0, at.y, at.x)[-ndim:], label.phenotype_id, "x"))
    colours = {phenotype.id: phenotype.colour for phenotype in phenotypes}
    return [Marker(at, colours[said], symbol) for at, said, symbol in marks if said in colours]


def _through(view: FieldView, point: list[int], cell: int) -> list[tuple[float, ...]]:
    """In a stack, a cell is marked in each of its planes."""
    x, y, *z = point
    if not (z and view.masks):
        return [(y, x)]
    planes = np.flatnonzero(view.masks["Cells"][:, y, x] == cell).tolist()
    return [(plane, y, x) for plane in planes]


def marker_layer(shape: tuple[int, ...], **options: Any) -> Points:
    return Points(
        ndim=len(shape),
        size=max(shape) / 55,
        border_color="white",
        border_width=0.12,
        canvas_size_limits=(3, 20),
        blending="translucent_no_depth",
        **options,
    )


def draw_markers(layer: Points, markers: Sequence[Marker]) -> None:
    # Told of each change, napari would redo the sliders, the points and the thumbnail for each.
    with layer.events.blocker_all():
        layer.data = np.array([each.point for each in markers], float).reshape(-1, layer.ndim)
        if markers:
            layer.face_color = to_rgba_array([each.colour for each in markers])
            layer.symbol = [each.symbol for each in markers]
    layer.refresh(extent=False)
    layer.editable = False
