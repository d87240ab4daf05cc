"""Keeping Python's collections of garbage too short to stall the window."""

import gc
import weakref
from typing import Any

import napari
from qtpy.QtCore import QObject

from napari_cellpheno.widgets.canvas.channels import OWN
from napari_cellpheno.widgets.state.live_model import Learning
from napari_cellpheno.widgets.state.session import Session


class ShortCollections(QObject):
    """Leaves what lasts out of collections: scanning the modules and a screen's fields takes 0.4 s.

    Objects are frozen now, and again when a project has loaded. They are thawed, so that they can
    be freed, when that project goes, or a layer of the user's that was frozen.
    """

    def __init__(self, viewer: napari.Viewer, session: Session, learning: Learning) -> None:
        super().__init__()
        self._viewer = viewer
        self._learning = learning
        self._in_charge = not gc.get_freeze_count()  # else whoever froze them will thaw them
        self._holds_project = False
        self._frozen_layers = weakref.WeakSet(viewer.layers)
        self._freeze()
        session.project_changed.connect(self._release_project)
        learning.models_changed.connect(self._hold_project)
        viewer.layers.events.removing.connect(self._release_layer)

    def close(self) -> None:
        """Have everything collected as usual again."""
        self._viewer.layers.events.removing.disconnect(self._release_layer)
        self._thaw()
        self._in_charge = False

    def _freeze(self) -> None:
        if self._in_charge:
            gc.freeze()

    def _thaw(self) -> None:
        if self._in_charge:
            gc.unfreeze()

    def _hold_project(self) -> None:
        if self._learning.model_state and not self._holds_project:
            self._holds_project = True
            self._frozen_layers = weakref.WeakSet(self._viewer.layers)
            self._freeze()

    def _release_project(self) -> None:
        if self._holds_project:
            self._holds_project = False
            self._thaw()

    def _release_layer(self, event: Any) -> None:
        layer = self._viewer.layers[event.index]
        if layer in self._frozen_layers and not layer.metadata.get(OWN):
            self._thaw()
