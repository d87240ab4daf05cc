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
    """A point that shows a label, in napari's order of axes."""

    point: tuple[float, ...]
    colour: str
    symbol: str


def markers_of(
    view: FieldView, labels: FieldLabels, phenotypes: Sequence[Phenotype], ndim: int
) -> list[Marker]:
    """The markers of a field's labels.

    A disc is a clicked cell, a square a cell of a labelled well, and a cross a label to review.
    """
    colours = {phenotype.id: phenotype.colour for phenotype in phenotypes}
    markers = []
    cells = view.cells
    if cells is not None:
        rows = np.flatnonzero(np.isin(cells.numbers, list(labels.own)) | bool(labels.whole))
        numbers, points = cells.numbers[rows].tolist(), cells.points[rows].tolist()
        for point, number, phenotype_id in zip(points, numbers, labels.of(numbers), strict=True):
            if phenotype_id in colours:
                symbol = "disc" if number in labels.own else "square"
                for position in _positions(view, point, number):
                    markers.append(Marker(position, colours[phenotype_id], symbol))
    for stray in labels.strays:
        label, place = stray.label, stray.label.place
        if place and label.phenotype_id in colours:
            position = (place.z or 0, place.y, place.x)[-ndim:]
            markers.append(Marker(position, colours[label.phenotype_id], "x"))
    return markers


def _positions(view: FieldView, point: list[int], cell: int) -> list[tuple[float, ...]]:
    """Where a cell is marked: at its point, and in a stack in each of its planes."""
    x, y, *z = point
    if not (z and view.masks):
        return [(y, x)]
    planes = np.flatnonzero(view.masks["Cells"][:, y, x] == cell).tolist()
    return [(plane, y, x) for plane in planes]


def marker_layer(shape: tuple[int, ...], **options: Any) -> Points:
    """An empty Points layer with markers sized for a field of that shape."""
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
    """Replace the layer's points, redrawing it once."""
    # Told of each change, napari would redo the sliders, the points and the thumbnail for each.
    with layer.events.blocker_all():
        layer.data = np.array([each.point for each in markers], float).reshape(-1, layer.ndim)
        if markers:
            layer.face_color = to_rgba_array([each.colour for each in markers])
            layer.symbol = [each.symbol for each in markers]
    layer.refresh(extent=False)
    layer.editable = False
