"""What the docks of one napari window share."""

from contextlib import ExitStack, suppress
from typing import ClassVar, Self

import napari
from qtpy.QtWidgets import QApplication, QWidget

from napari_cellpheno.demo.warm_up import compile_ahead
from napari_cellpheno.kernel import announcing_compilation
from napari_cellpheno.widgets.canvas.bindings import Bindings
from napari_cellpheno.widgets.canvas.garbage import ShortCollections
from napari_cellpheno.widgets.canvas.layers import Canvas
from napari_cellpheno.widgets.canvas.mask_editor import MaskEditor
from napari_cellpheno.widgets.state.live_model import Learning
from napari_cellpheno.widgets.state.session import Session


class Workbench:
    """The session, models and layers behind all the docks of one viewer.

    It lives from the first dock's opening until the last one's, or napari's, closing.
    """

    _open: ClassVar[dict[int, Self]] = {}

    def __init__(self, viewer: napari.Viewer) -> None:
        compile_ahead()  # while the user chooses a plate
        self.viewer = viewer
        self.session = Session()
        self.learning = Learning(self.session)
        self._collections = ShortCollections(viewer, self.session, self.learning)
        self.canvas = Canvas(viewer, self.session, self.learning)
        self.bindings = Bindings(viewer, self.session, self.learning, self.canvas)
        self.mask_editor = MaskEditor(viewer, self.session, self.canvas)
        self._docks = 0
        self._by_kind: dict[type, QWidget] = {}
        self._in_view: set[type] = set()
        self._stack = ExitStack()
        self._stack.enter_context(announcing_compilation(self.session.explain_wait))
        if application := QApplication.instance():
            application.aboutToQuit.connect(self.close)

    @classmethod
    def of(cls, viewer: napari.Viewer) -> Self:
        """The viewer's workbench, which is made on first use."""
        viewer = getattr(viewer, "__wrapped__", viewer)  # each dock is handed its own proxy
        if id(viewer) not in cls._open:
            cls._open[id(viewer)] = cls(viewer)
        return cls._open[id(viewer)]

    def attach(self, dock: QWidget) -> None:
        """Count a dock as open until it is destroyed. It takes the place of any of its kind."""
        self._docks += 1
        with suppress(LookupError):  # there is none, or it was closed
            self.viewer.window.remove_dock_widget(self._by_kind[type(dock)])
        self._by_kind[type(dock)] = dock
        dock.destroyed.connect(lambda: self._detach())

    def note_in_view(self, dock: QWidget, is_in_view: bool) -> None:
        """Take undo and the page keys only while some dock can show what they did."""
        if self._by_kind.get(type(dock)) is dock:
            (self._in_view.add if is_in_view else self._in_view.discard)(type(dock))
            if self._open.get(id(self.viewer)) is self:
                self.bindings.set_attended(bool(self._in_view))

    def _detach(self) -> None:
        self._docks -= 1
        if not self._docks:
            self.close()

    def close(self) -> None:
        """Close the session, and give the viewer's mouse and keys back to napari."""
        if self._open.get(id(self.viewer)) is self:
            del self._open[id(self.viewer)]
            self.session.close()
            self.bindings.close()
            self.mask_editor.close()
            self.canvas.close()
            self._collections.close()
            self._stack.close()
