"""The mouse gestures that correct outlines, and the hint and the line that show them."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import napari
import numpy as np
from napari.components.overlays import TextOverlay
from napari.layers import Vectors

from napari_cellpheno.segmentation import Corrections
from napari_cellpheno.widgets.canvas.bindings import CLICK_TRAVEL, LEFT, PANNING, RIGHT
from napari_cellpheno.widgets.canvas.channels import OWN
from napari_cellpheno.widgets.canvas.layers import Canvas

Action = Callable[[Corrections], str]
"""It changes the corrections, and returns what to tell the user."""

HINT_OVERLAY, LINE = "cellpheno_hint", "Line (correcting)"
_CONTROL = "Cmd" if sys.platform == "darwin" else "Ctrl"
HINT = f"""Delete: right click
Add: Shift+click a nucleus, or Shift+drag round it
Split: Shift+drag across
Merge: {_CONTROL}+drag from one cell to another
Undo: {_CONTROL}+Z"""

_CLOSED = 0.3  # a line is an outline if its ends are this near, as a fraction of its length
_LINE_WIDTH = 2  # canvas pixels


class Gestures:
    """Turns clicks and drags into actions, from its making until `close`."""

    def __init__(
        self, viewer: napari.Viewer, canvas: Canvas, ndim: int, act: Callable[[Action], None]
    ) -> None:
        self._viewer = viewer
        self._canvas = canvas
        self._act = act
        options = {"name": LINE, "metadata": {OWN: True}, "edge_color": "yellow", "opacity": 1}
        self._line = Vectors(ndim=ndim, vector_style="line", **options, **canvas.placement)
        viewer.add_layer(self._line)
        viewer.mouse_drag_callbacks.append(self._press)
        if HINT_OVERLAY not in viewer.canvas.overlays:
            viewer.canvas.overlays[HINT_OVERLAY] = TextOverlay(text=HINT, position="bottom_left")
        viewer.canvas.overlays[HINT_OVERLAY].visible = True

    def close(self) -> None:
        """Give the mouse back, and take the hint and the line away."""
        self._viewer.mouse_drag_callbacks.remove(self._press)
        self._viewer.canvas.overlays[HINT_OVERLAY].visible = False
        if self._line in self._viewer.layers:
            self._viewer.layers.remove(self._line)

    def _press(self, viewer: napari.Viewer, event: Any) -> Iterator[None]:
        """Follow a gesture to its end. napari resumes this for each event of a drag."""
        layer = viewer.layers.selection.active
        held = {key.name for key in event.modifiers}
        button, start = event.button, np.array(event.pos)
        if (layer is not None and layer.mode != PANNING) or "Alt" in held:
            return  # napari's own tools
        is_drawing = button == LEFT and bool(held)
        points = [self._canvas.pixel_at(event)]
        travel = 0.0
        while event.type != "mouse_release":
            yield
            travel = max(travel, np.hypot(*(event.pos - start)))
            points.append(self._canvas.pixel_at(event))
            if is_drawing and viewer.dims.ndisplay == 2:
                self._draw(points if event.type == "mouse_move" else [])
        is_click = travel <= CLICK_TRAVEL
        if is_drawing or (is_click and button in (LEFT, RIGHT)):
            path = np.array([each for each in (points[:1] if is_click else points) if each])
            if not len(path) or (viewer.dims.ndisplay == 3 and not is_click):
                self._act(lambda _: "Nothing was changed. Show one plane from above to correct it.")
            else:
                self._act(_action(path, held, is_right=button == RIGHT))

    def _draw(self, points: list[Any]) -> None:
        path = np.reshape([each[::-1] for each in points if each], (-1, self._line.ndim))
        self._line.data = np.stack([path[:-1], np.diff(path, axis=0)], axis=1)
        width = _LINE_WIDTH / (self._viewer.scene.camera.zoom * self._line.scale[-1])
        if width != self._line.edge_width:
            self._line.edge_width = width


def _action(path: Any, held: set[str], *, is_right: bool) -> Action:
    """What a gesture asks for."""
    length = np.linalg.norm(np.diff(path, axis=0), axis=1).sum()
    is_closed = np.linalg.norm(path[-1] - path[0]) <= _CLOSED * length

    def act(corrections: Corrections) -> str:
        if is_right:
            corrections.delete(path[0])
            return "Deleted a cell."
        if not held:
            return "To label cells, save the corrections first."
        if "Shift" not in held:
            corrections.merge(path)
            return "Merged cells."
        if is_closed:
            corrections.add(path)
            return "Outlined a cell."
        corrections.split(path)
        return "Split a cell."

    return act
