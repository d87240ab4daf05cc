"""The user's own labels as frames around the nuclei of a field."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba_array
from napari.layers import Points

from napari_cellpheno.project import Phenotype
from napari_cellpheno.project.labels.matching import FieldLabels
from napari_cellpheno.widgets.canvas.features import MY_LABEL
from napari_cellpheno.widgets.state.field_view import FieldView

_FRAME = 1.7  # of the nucleus's width, so that the frame clears one that is not round
_SMALLEST = 10  # pixels


class Marker(NamedTuple):
    """A point that shows a label, in napari's order of axes. `row` is its cell's, or -1."""

    point: tuple[float, ...]
    phenotype: Phenotype
    symbol: str
    size: float = _SMALLEST
    row: int = -1


def markers_of(
    view: FieldView, labels: FieldLabels, phenotypes: Sequence[Phenotype], ndim: int
) -> list[Marker]:
    """The markers of a field's labels.

    A square is a clicked cell, a circle a cell of a labelled well, and a cross a label to review.
    """
    by_id = {phenotype.id: phenotype for phenotype in phenotypes}
    markers = []
    cells = view.cells
    if cells is not None and view.widths is not None:
        rows = np.flatnonzero(np.isin(cells.numbers, list(labels.own)) | bool(labels.whole))
        numbers, points = cells.numbers[rows].tolist(), cells.points[rows].tolist()
        for row, point, number, phenotype_id in zip(
            rows.tolist(), points, numbers, labels.of(numbers), strict=True
        ):
            if phenotype_id in by_id:
                symbol = "square" if number in labels.own else "disc"
                size = max(_FRAME * float(view.widths[row]), _SMALLEST)
                for position in _positions(view, point, number):
                    markers.append(Marker(position, by_id[phenotype_id], symbol, size, row))
    for stray in labels.strays:
        label, place = stray.label, stray.label.place
        if place and label.phenotype_id in by_id:
            position = (place.z or 0, place.y, place.x)[-ndim:]
            markers.append(Marker(position, by_id[label.phenotype_id], "x"))
    return markers


def _positions(view: FieldView, point: list[int], cell: int) -> list[tuple[float, ...]]:
    """Where a cell is marked: at its point, and in a stack in each of its planes."""
    x, y, *z = point
    if not (z and view.masks):
        return [(y, x)]
    planes = np.flatnonzero(view.masks["Cells"][:, y, x] == cell).tolist()
    return [(plane, y, x) for plane in planes]


def markers_table(markers: Sequence[Marker], calls: pd.DataFrame) -> pd.DataFrame:
    """A row of a `calls_table` for each marker. Its phenotype is the user's, not the model's."""
    table = calls.reindex([each.row for each in markers]).drop(columns=["index", MY_LABEL])
    table = table.rename(columns={"Phenotype": "Predicted"})
    table.insert(1, "Phenotype", np.array([each.phenotype.name for each in markers], str))
    return table


def marker_layer(shape: tuple[int, ...], **options: Any) -> Points:
    """An empty Points layer whose markers are hollow."""
    return Points(
        ndim=len(shape),
        face_color="transparent",
        border_width=0.12,
        canvas_size_limits=(8, 10_000),
        blending="translucent_no_depth",
        **options,
    )


def draw_markers(layer: Points, markers: Sequence[Marker]) -> None:
    """Replace the layer's points, redrawing it once."""
    # Told of each change, napari would redo the sliders, the points and the thumbnail for each.
    with layer.events.blocker_all():
        layer.features = {}  # or each of its columns would be extended
        layer.data = np.array([each.point for each in markers], float).reshape(-1, layer.ndim)
        if markers:
            layer.border_color = to_rgba_array([each.phenotype.colour for each in markers])
            layer.symbol = [each.symbol for each in markers]
            layer.size = [each.size for each in markers]
    layer.refresh(extent=False)
    layer.editable = False
