"""Correcting a field's masks by hand, with napari's own brush, fill and eraser."""

from typing import Any

import napari
import numpy as np
from napari.layers import Labels
from qtpy.QtCore import QObject, Signal

from napari_cellpheno.project import FieldRecord
from napari_cellpheno.widgets.canvas.channels import OWN
from napari_cellpheno.widgets.canvas.layers import OUTLINES, PHENOTYPES, Canvas
from napari_cellpheno.widgets.state.session import Session


class MaskEditor(QObject):
    """Editable copies of a field's masks, as layers.

    Strokes are saved on request, and also on leaving the field or closing the window.
    """

    changed = Signal()

    def __init__(self, viewer: napari.Viewer, session: Session, canvas: Canvas) -> None:
        super().__init__()
        self._viewer = viewer
        self._session = session
        self._canvas = canvas
        self._layers: dict[str, Labels] = {}
        self._before: Any = None
        session.view_changed.connect(self._save_on_leaving)
        session.about_to_leave.connect(self.save)
        session.project_changed.connect(self.discard)  # they were saved on leaving the last one

    def begin(self) -> None:
        """Add the masks of the field in view as layers to paint on."""
        view = self._session.view
        if view is None or view.cells is None or view.masks is None:
            self._session.show_error("Segment and measure this field first, then correct it.")
            return
        self._before = view
        for name, mask in view.masks.items():
            options = {"name": f"{name} (correcting)", "metadata": {OWN: True}, "opacity": 0.4}
            layer = Labels(mask.copy(), **options, **self._canvas.placement)
            self._layers[name] = self._viewer.add_layer(layer)
        self._set_correcting(True)
        self._session.show_info(
            "Paint, fill or erase on the Cells and Nuclei layers; M starts a new cell. Then save."
        )

    def save(self) -> None:
        """Store the masks if they were edited, and remove their layers."""
        if not self._layers:
            return
        field: FieldRecord = self._before.field
        masks = {name: np.array(layer.data) for name, layer in self._layers.items()}
        edited = any(not np.array_equal(masks[name], self._before.masks[name]) for name in masks)
        if edited:
            # The layers stay until the strokes are on disk, so that a full disk loses nothing.
            self._session.correct(field, masks, self.discard)
        else:
            self.discard()

    def discard(self) -> None:
        """Remove the layers without storing them."""
        for layer in self._layers.values():
            if layer in self._viewer.layers:
                self._viewer.layers.remove(layer)
        self._layers = {}
        self._set_correcting(False)

    def _save_on_leaving(self) -> None:
        view = self._session.view
        if self._layers and view and view.field.id != self._before.field.id:
            self.save()

    def _set_correcting(self, correcting: bool) -> None:
        self._session.correcting = correcting
        for name in (OUTLINES, PHENOTYPES):
            if name in self._canvas.layers:
                self._canvas.layers[name].visible = not correcting
        self.changed.emit()
