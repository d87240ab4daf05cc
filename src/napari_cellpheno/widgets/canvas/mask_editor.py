"""Correcting a field's masks by hand: with gestures, or napari's own brush, fill and eraser."""

from contextlib import suppress
from dataclasses import dataclass, field

import napari
import numpy as np
from app_model.types import KeyCode, KeyMod
from napari.layers import Labels
from numpy.typing import NDArray
from qtpy.QtCore import QObject, Signal

from napari_cellpheno.project import FieldRecord, Project
from napari_cellpheno.project.storage.field_files import Mask, Masks
from napari_cellpheno.segmentation import Corrections
from napari_cellpheno.widgets.canvas.channels import OWN
from napari_cellpheno.widgets.canvas.gestures import Action, Gestures
from napari_cellpheno.widgets.canvas.layers import OUTLINES, PHENOTYPES, Canvas
from napari_cellpheno.widgets.state.session import Session
from napari_cellpheno.wording import counted


@dataclass
class _Editing:
    """The field that is being corrected. Only the session's queue of edits uses `corrections`."""

    record: FieldRecord
    corrections: Corrections
    gestures: Gestures
    layers: dict[str, Labels] = field(default_factory=dict)
    known: dict[str, Mask] = field(default_factory=dict)
    """The layers' pixels, without the strokes that `corrections` has not been told of."""


class MaskEditor(QObject):
    """Editable copies of a field's masks, as layers.

    They are saved on request, and also on leaving the field or closing the window.
    """

    changed = Signal()

    def __init__(self, viewer: napari.Viewer, session: Session, canvas: Canvas) -> None:
        super().__init__()
        self._viewer = viewer
        self._session = session
        self._canvas = canvas
        self._editing: _Editing | None = None
        self._is_saving = False
        session.view_changed.connect(self._save_on_leaving)
        session.about_to_leave.connect(self.save)
        session.project_changed.connect(self.discard)  # they were saved on leaving the last one
        session.correction_undone.connect(self._undo)
        session.editing.busy_changed.connect(self._after_edits)

    def begin(self) -> None:
        """Add the masks of the field in view as layers, and let the mouse correct them."""
        view = self._session.view
        if view is None or view.cells is None:
            self._session.show_error("Segment and measure this field first, then correct it.")
            return

        def show(corrections: Corrections) -> None:
            if self._session.field_id == view.field.id and not self._editing:
                self._show(view.field, corrections)

        self._session.edit(lambda project: project.corrections(view.field), show)

    def _show(self, record: FieldRecord, corrections: Corrections) -> None:
        masks = corrections.masks
        gestures = Gestures(self._viewer, self._canvas, masks["Cells"].ndim, self._act)
        editing = self._editing = _Editing(record, corrections, gestures)
        for name in sorted(masks):
            options = {"name": f"{name} (correcting)", "metadata": {OWN: True}, "opacity": 0.25}
            layer = Labels(masks[name].copy(), **options, **self._canvas.placement)
            layer.selected_label = int(masks["Cells"].max()) + 1
            layer.events.paint.connect(self._take_strokes)
            layer.bind_key(KeyMod.CtrlCmd | KeyCode.KeyZ, lambda _: self._undo(True))
            layer.bind_key(
                KeyMod.CtrlCmd | KeyMod.Shift | KeyCode.KeyZ, lambda _: self._undo(False)
            )
            editing.known[name] = masks[name].copy()
            editing.layers[name] = self._viewer.add_layer(layer)
        self._set_correcting(True)
        self._session.show_info(
            "Use the gestures listed on the image, then save. napari's brush and eraser work too, "
            "on either layer: the other follows when you save."
        )

    def _act(self, action: Action) -> None:
        """Carry out an action in the background, after those before it, and show its result."""
        editing = self._editing
        if not editing or self._is_saving:
            return

        def work(_: object) -> tuple[str, Masks]:
            corrections = editing.corrections
            said = action(corrections)
            return f"{said} Now {counted(corrections.count(), 'cell')}.", corrections.masks

        def done(result: tuple[str, Masks]) -> None:
            message, masks = result
            for name, layer in editing.layers.items():
                # Only what has changed, since the user may be in the middle of a stroke.
                np.copyto(layer.data, masks[name], where=masks[name] != editing.known[name])
                editing.known[name][...] = masks[name]
                layer.refresh(extent=False)
            self._session.show_info(message)

        self._take_strokes()
        self._session.editing.submit(work, done)

    def _take_strokes(self) -> None:
        """Tell the corrections of whatever was painted since they were last told."""
        if not (editing := self._editing):
            return
        for name, layer in editing.layers.items():
            if len(pixels := np.flatnonzero(layer.data != editing.known[name])):
                numbers = np.take(layer.data, pixels)
                editing.known[name].put(pixels, numbers)
                self._paint(editing, name, pixels, numbers)

    def _paint(self, editing: _Editing, name: str, pixels: NDArray[np.intp], numbers: Mask) -> None:
        def redo_if_overdrawn(_: None) -> None:  # by the result of an earlier action
            if not np.array_equal(editing.known[name].take(pixels), numbers):
                for mask in (editing.known[name], editing.layers[name].data):
                    mask.put(pixels, numbers)
                editing.layers[name].refresh(extent=False)

        paint = editing.corrections.paint
        self._session.editing.submit(lambda _: paint(name, pixels, numbers), redo_if_overdrawn)

    def _undo(self, undoing: bool) -> None:
        def move(corrections: Corrections) -> str:
            step = corrections.undo() if undoing else corrections.redo()
            return (
                f"{'Undid' if undoing else 'Redid'}: {step}." if step else "There is no such step."
            )

        self._act(move)

    def save(self) -> None:
        """Store the masks if they were changed, remove their layers and measure the field again."""
        editing = self._editing
        if not editing or self._is_saving:
            return
        corrections = editing.corrections

        def store(project: Project) -> str:
            if not corrections.is_changed:
                return ""
            project.correct_masks(editing.record, corrections)
            lacking = corrections.without_nucleus()
            note = f", {lacking:,} of them with no nucleus" if lacking else ""
            return f"Saved {editing.record}: {counted(corrections.count(), 'cell')}{note}."

        def measure(message: str) -> None:
            self.discard()  # only now, so that a full disk loses nothing
            if message:
                self._session.start(
                    lambda project, _: project.refresh(editing.record.id),
                    lambda _: self._session.show_info(message),
                )

        self._take_strokes()
        self._is_saving = True
        self._session.edit(store, measure)

    def _after_edits(self, busy: bool) -> None:
        self._is_saving &= busy

    def discard(self) -> None:
        """Remove the layers without storing them."""
        self._clear_viewer()
        self._set_correcting(False)

    def close(self) -> None:
        """Take the layers, the gestures and their hint from the viewer, if it is still there."""
        with suppress(Exception):  # napari's callbacks raise once its window is destroyed
            self._clear_viewer()

    def _clear_viewer(self) -> None:
        editing, self._editing = self._editing, None
        if editing:
            editing.gestures.close()
            for layer in editing.layers.values():
                if layer in self._viewer.layers:
                    self._viewer.layers.remove(layer)

    def _save_on_leaving(self) -> None:
        view = self._session.view
        if self._editing and view and view.field.id != self._editing.record.id:
            self.save()

    def _set_correcting(self, correcting: bool) -> None:
        self._session.correcting = correcting
        self._session.mode_changed.emit()
        for name in (OUTLINES, PHENOTYPES):
            if name in self._canvas.layers:
                self._canvas.layers[name].visible = not correcting
        self.changed.emit()
