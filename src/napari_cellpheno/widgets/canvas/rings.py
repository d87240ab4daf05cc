"""Rings around the cells that are selected in a plot."""

from collections.abc import Sequence
from typing import Any

import napari
import numpy as np
from napari.layers import Points
from numpy.typing import ArrayLike, NDArray

from napari_cellpheno.widgets.canvas.channels import OWN
from napari_cellpheno.widgets.canvas.layers import Canvas
from napari_cellpheno.widgets.state.field_view import FieldView

SELECTED = "Selected cells"

_RING = 2.0  # of the nucleus's width: outside the frame of a label
_SMALLEST = 12  # pixels


class Rings:
    """A Points layer that is added when a plot is first shown.

    If the user deletes it, it stays away until `allow` is called for a new selection.
    """

    def __init__(self, viewer: napari.Viewer, canvas: Canvas) -> None:
        self._viewer = viewer
        self._canvas = canvas
        self.layer: Points | None = None

    def allow(self) -> None:
        """Let the layer come back."""
        if self.layer not in self._viewer.layers:
            self.layer = None

    def prepare(self, view: FieldView | None) -> None:
        """Add the layer now, if there has been none, so that a selection need not wait for it."""
        if self.layer is None and view and view.cells:
            self.layer = self._added(view.cells.points.shape[1])

    def clear(self) -> None:
        if self.layer is not None and len(self.layer.data):
            _replace_points(self.layer, np.empty((0, self.layer.ndim)), 1)

    def show(self, view: FieldView, rows: Sequence[int]) -> None:
        """Ring some rows of a view's cells, and no others."""
        if not (len(rows) and view.cells and view.widths is not None):
            self.clear()
            return
        points = view.cells.points[list(rows), ::-1]
        size = np.maximum(_RING * view.widths[list(rows)], _SMALLEST)
        if self.layer is None:
            self.layer = self._added(points.shape[1])
        if self.layer in self._viewer.layers:
            _replace_points(self.layer, points, size)

    def _added(self, ndim: int) -> Points:
        layer = Points(
            ndim=ndim,
            name=SELECTED,
            metadata={OWN: True},
            face_color="transparent",
            border_color="magenta",
            border_width=0.08,
            blending="translucent_no_depth",
            **self._canvas.placement,
        )
        active = self._viewer.layers.selection.active
        self._viewer.add_layer(layer)
        if active is not None:  # the mouse and the keys go on doing what they did
            self._viewer.layers.selection.active = active
        self._canvas.layer_claimed.emit(layer)
        return layer


def _replace_points(layer: Points, points: NDArray[Any], size: ArrayLike) -> None:
    with layer.events.blocker_all():  # told of each change, napari would redo its sliders
        layer.data = points
        layer.size = size
    layer.refresh(extent=False)
    layer.editable = False  # assigning data resets it
