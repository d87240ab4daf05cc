"""Mouse and keys on the canvas, and the text in its corner."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import napari
import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_cellpheno.widgets.canvas.layers import Canvas
from napari_cellpheno.widgets.state.live_model import Learning
from napari_cellpheno.widgets.state.session import Session

DIGITS = "1234567890"
"""The keys of the first ten phenotypes."""

_CLICK_TRAVEL = 5  # canvas pixels; a hand moves a little even when it only clicks
_LEFT, _RIGHT = 1, 2
_POSTERIORS_SHOWN = 3
_PANNING = "pan_zoom"


def key_of(position: int) -> str:
    return DIGITS[position : position + 1]


class Controls(QObject):
    pointer_moved = Signal()

    def __init__(
        self, viewer: napari.Viewer, session: Session, learning: Learning, canvas: Canvas
    ) -> None:
        super().__init__()
        self._viewer, self._session, self._learning = viewer, session, learning
        self._canvas = canvas
        self._hovered: int | None = None
        self._bound: list[Any] = []
        self._keys: dict[str, Callable[[], None]] = {
            **{digit: partial(session.activate, n) for n, digit in enumerate(DIGITS)},
            "Control-Z": session.undo,
            "Control-Shift-Z": session.redo,
            "PageDown": partial(session.step, 1),
            "PageUp": partial(session.step, -1),
        }
        self._bind(viewer)
        # A layer's own keys come before the viewer's: "2" would start painting on a Labels layer.
        canvas.layer_claimed.connect(self._bind)
        viewer.mouse_drag_callbacks.append(self._press)
        viewer.mouse_move_callbacks.append(self._move)
        session.view_changed.connect(self._forget_hover)
        learning.models_changed.connect(self._write)
        learning.painted_changed.connect(self._write)

    def close(self) -> None:
        self._viewer.mouse_drag_callbacks.remove(self._press)
        self._viewer.mouse_move_callbacks.remove(self._move)
        for owner in self._bound:
            self._set_keys(owner, ours=False)
            if owner is not self._viewer:
                owner.events.mode.disconnect(self._follow_mode)

    def _bind(self, owner: Any) -> None:
        kept = (each for each in self._bound if each is self._viewer or each in self._viewer.layers)
        self._bound = [*kept, owner]
        self._set_keys(owner, ours=getattr(owner, "mode", _PANNING) == _PANNING)
        if owner is not self._viewer:
            owner.events.mode.connect(self._follow_mode)

    def _follow_mode(self, event: Any) -> None:
        """While the user paints on a mask of their own, undo and the digits are napari's."""
        self._set_keys(event.source, ours=event.source.mode == _PANNING)

    def _set_keys(self, owner: Any, *, ours: bool) -> None:
        for key, action in self._keys.items():
            owner.bind_key(key, _ignoring_owner(action) if ours else None, overwrite=True)

    def _press(self, viewer: napari.Viewer, event: Any) -> Iterator[None]:
        layer = viewer.layers.selection.active
        if self._session.correcting or (layer is not None and layer.mode != _PANNING):
            return
        start, button, pixel = (
            np.array(event.pos),
            event.button,
            self._canvas.pixel_at(event),
        )
        travel = 0.0
        yield
        while event.type == "mouse_move":
            travel = max(travel, np.hypot(*(event.pos - start)))
            yield
        travel = max(travel, np.hypot(*(event.pos - start)))
        if pixel and travel <= _CLICK_TRAVEL and button in (_LEFT, _RIGHT):
            self._session.click(*pixel, remove=button == _RIGHT)

    def _move(self, viewer: napari.Viewer, event: Any) -> None:
        self.pointer_moved.emit()
        view, pixel = self._session.view, self._canvas.pixel_at(event)
        hovered = view.row_at(*pixel) if view and pixel else None
        if hovered != self._hovered:
            self._hovered = hovered
            self._write()

    def _forget_hover(self) -> None:
        self._hovered = None
        self._write()

    def _write(self) -> None:
        view, painted = self._session.view, self._learning.painted
        if view is None:
            return
        lines = [" · ".join(filter(None, [str(view.field), self._learning.caption]))]
        if painted and painted.view is view and self._hovered is not None:
            posteriors = painted.posteriors[self._hovered]
            likeliest = np.argsort(-posteriors)[:_POSTERIORS_SHOWN]
            names = [phenotype.name for phenotype in painted.model.phenotypes]
            lines.append("   ".join(f"{names[k]} {posteriors[k]:.0%}" for k in likeliest))
        text = self._viewer.canvas.overlays.text
        text.update({"text": "\n".join(lines), "visible": True, "position": "top_left"})


def _ignoring_owner(action: Callable[[], None]) -> Callable[[object], None]:
    return lambda owner: action()
