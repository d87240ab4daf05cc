"""Mouse and keys on the canvas, and the text in its corner."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import napari
import numpy as np
from app_model.types import KeyCode, KeyMod
from napari.components.overlays import TextOverlay
from qtpy.QtCore import QObject, Signal

from napari_cellpheno.widgets.canvas.caption import Caption
from napari_cellpheno.widgets.canvas.layers import Canvas
from napari_cellpheno.widgets.state.live_model import Learning
from napari_cellpheno.widgets.state.session import Session

DIGITS = "1234567890"
"""The keys of the first ten phenotypes."""

PAGE_UP, PAGE_DOWN = ("Fn+↑", "Fn+↓") if sys.platform == "darwin" else ("Page Up", "Page Down")
"""The keys that change field, as hints name them. A Mac's keyboard has no page keys."""

CLICK_TRAVEL = 5  # canvas pixels; a hand moves a little even when it only clicks
LEFT, RIGHT = 1, 2
_POSTERIORS_SHOWN = 3
PANNING = "pan_zoom"
MODE_OVERLAY = "cellpheno_mode"
_HELP = "click labels a cell, right click removes its label, digits pick a phenotype"


def key_of(position: int) -> str:
    """The key of the phenotype at a position in the list; empty after the tenth."""
    return DIGITS[position : position + 1]


class Bindings(QObject):
    """The canvas's mouse and key bindings, and the caption in its corner.

    Digits and Esc are taken only while labelling, and the other keys while a dock is in view.
    """

    pointer_moved = Signal()

    def __init__(
        self, viewer: napari.Viewer, session: Session, learning: Learning, canvas: Canvas
    ) -> None:
        super().__init__()
        self._viewer = viewer
        self._session = session
        self._learning = learning
        self._canvas = canvas
        self._caption = Caption(viewer, session)
        self._hovered: int | None = None
        self._bound: list[Any] = []
        self._is_attended = False
        self._labelling_keys: dict[str | int, Callable[[], None]] = {
            **{digit: partial(session.activate, n) for n, digit in enumerate(DIGITS)},
            "Escape": partial(session.set_labelling, False),
        }
        self._keys: dict[str | int, Callable[[], None]] = {
            KeyMod.CtrlCmd | KeyCode.KeyZ: session.undo,
            KeyMod.CtrlCmd | KeyMod.Shift | KeyCode.KeyZ: session.redo,
            "PageDown": partial(session.step, 1),
            "PageUp": partial(session.step, -1),
        }
        self._bind(viewer)
        # A layer's own keys come before the viewer's: "2" would start painting on a Labels layer.
        canvas.layer_claimed.connect(self._bind)
        viewer.mouse_drag_callbacks.append(self._press)
        viewer.mouse_move_callbacks.append(self._move)
        viewer.events.mouse_over_canvas.connect(self._forget_hover)
        if MODE_OVERLAY not in viewer.canvas.overlays:
            viewer.canvas.overlays[MODE_OVERLAY] = TextOverlay(
                position="bottom_left", color="black", box_color="gold"
            )
        session.mode_changed.connect(self._rebind)
        for changed in (session.mode_changed, session.active_changed, session.labels_changed):
            changed.connect(self._show_mode)
        session.view_changed.connect(self._forget_hover)
        learning.models_changed.connect(self._write)
        learning.overlay_changed.connect(self._write)

    def close(self) -> None:
        """Remove every binding from the viewer and its layers."""
        self._caption.close()
        self._viewer.mouse_drag_callbacks.remove(self._press)
        self._viewer.mouse_move_callbacks.remove(self._move)
        self._viewer.events.mouse_over_canvas.disconnect(self._forget_hover)
        self._session.mode_changed.disconnect(self._rebind)
        for owner in self._bound:
            self._set_keys(owner, ours=False)
            if owner is not self._viewer:
                owner.events.mode.disconnect(self._follow_mode)

    def set_attended(self, is_attended: bool) -> None:
        """Say whether any dock is in view."""
        if is_attended != self._is_attended:
            self._is_attended = is_attended
            self._rebind()

    def _rebind(self) -> None:
        for owner in self._bound:
            self._set_keys(owner, ours=getattr(owner, "mode", PANNING) == PANNING)

    def _show_mode(self) -> None:
        """Say on the image that a click labels, and as what."""
        session = self._session
        name = f" as {session.active.name}" if session.active else ""
        banner = {"text": f"Labelling{name} · Esc stops", "visible": session.labelling}
        self._viewer.canvas.overlays[MODE_OVERLAY].update(banner)
        layer = self._viewer.layers.selection.active
        self._viewer.help = _HELP if session.labelling else getattr(layer, "help", "")

    def _bind(self, owner: Any) -> None:
        """Bind the keys on the viewer or a layer, and forget layers that were removed."""
        kept = (each for each in self._bound if each is self._viewer or each in self._viewer.layers)
        self._bound = [*kept, owner]
        self._set_keys(owner, ours=getattr(owner, "mode", PANNING) == PANNING)
        if owner is not self._viewer:
            owner.events.mode.connect(self._follow_mode)

    def _follow_mode(self, event: Any) -> None:
        """Leave undo and the digits to napari while the user paints on a mask of their own."""
        self._set_keys(event.source, ours=event.source.mode == PANNING)

    def _set_keys(self, owner: Any, *, ours: bool) -> None:
        for keys, wanted in (
            (self._keys, ours and self._is_attended),
            (self._labelling_keys, ours and self._session.labelling),
        ):
            for key, action in keys.items():
                owner.bind_key(key, _ignoring_owner(action) if wanted else None, overwrite=True)

    def _press(self, viewer: napari.Viewer, event: Any) -> Iterator[None]:
        """Label the cell under a click. napari resumes this for each event of a drag."""
        layer = viewer.layers.selection.active
        if (
            not self._is_attended
            or self._session.correcting
            or (layer is not None and layer.mode != PANNING)
        ):
            return
        start = np.array(event.pos)
        button = event.button
        pixel = self._canvas.pixel_at(event)
        travel = 0.0
        yield
        while event.type == "mouse_move":
            travel = max(travel, np.hypot(*(event.pos - start)))
            yield
        travel = max(travel, np.hypot(*(event.pos - start)))
        if pixel and travel <= CLICK_TRAVEL and button in (LEFT, RIGHT):
            self._session.click(*pixel, remove=button == RIGHT)

    def _move(self, viewer: napari.Viewer, event: Any) -> None:
        self.pointer_moved.emit()
        view = self._session.view
        pixel = self._canvas.pixel_at(event)
        hovered = view.row_at(*pixel) if view and pixel else None
        if hovered != self._hovered:
            self._hovered = hovered
            self._write()

    def _forget_hover(self) -> None:
        """The mouse has left the image, or the field has changed."""
        self._hovered = None
        self._write()

    def _write(self) -> None:
        """Write the caption: the field, the model, and the hovered cell's posteriors."""
        view = self._session.view
        overlay = self._learning.overlay
        if view is None:
            return
        lines = [" · ".join(filter(None, [str(view.field), self._learning.caption]))]
        row = self._hovered
        if overlay and overlay.view is view and row is not None and overlay.classified[row]:
            assert view.cells is not None
            posteriors = overlay.posteriors[row]
            likeliest = np.argsort(-posteriors)[:_POSTERIORS_SHOWN]
            names = [phenotype.name for phenotype in overlay.model.phenotypes]
            chances = ", ".join(f"{names[k]} {posteriors[k]:.0%}" for k in likeliest)
            lines.append(f"This cell ({view.cells.numbers[row]}) may be: {chances}")
            if overlay.calls.unfamiliar is not None and overlay.calls.unfamiliar[row]:
                lines.append("White rim: unlike anything labelled")
        if row is not None:
            gated = view.in_gates(self._session.gates).items()
            lines += [f"This cell is in the gate {name}" for name, inside in gated if inside[row]]
        self._caption.show("\n".join(lines))


def _ignoring_owner(action: Callable[[], None]) -> Callable[[object], None]:
    return lambda owner: action()
