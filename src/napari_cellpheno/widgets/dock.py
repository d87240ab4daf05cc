"""The base class of the plugin's docks."""

from collections.abc import Callable
from pathlib import Path

import napari
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtGui import QKeyEvent
from qtpy.QtWidgets import (
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QDockWidget,
    QFileDialog,
    QFrame,
    QLayout,
    QScrollArea,
    QSlider,
    QWidget,
)

from napari_cellpheno.widgets.common.qt import Status, column, take_keys
from napari_cellpheno.widgets.workbench import Workbench

TABLES = "Tables (*.csv *.tsv *.txt *.xlsx *.xls *.ods *.parquet *.xml *.PlateMap);;All files (*)"


class _WheelGuard(QObject):
    """An event filter that keeps scrolling a panel from changing the controls under the mouse."""

    def eventFilter(self, control: QObject | None, event: QEvent | None) -> bool:
        passing = isinstance(control, QWidget) and not control.hasFocus()
        if passing and event is not None and event.type() == QEvent.Type.Wheel:
            event.ignore()
            return True
        return False


class _Panel(QScrollArea):
    """A scroll area that leaves all keys to napari, where Page Down shows the next field."""

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        assert event
        event.ignore()


class Dock(QWidget):
    """A panel that shares its window's `Workbench` with the other panels.

    Docks can be opened and closed in any order: each starts from the session as it is.
    """

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self._closed = False
        self.bench = Workbench.of(napari_viewer)
        self.bench.attach(self)
        self.session = self.bench.session
        self.learning = self.bench.learning
        self.bench.bindings.pointer_moved.connect(self._pass_keys_on)
        self._shared_queues = self.session.long_job, self.session.editing, self.learning.fitting
        for queue in self._shared_queues:
            queue.busy_changed.connect(self._delete_if_closed)

    def changeEvent(self, event: QEvent | None) -> None:
        # napari closes a dock by taking away its parent, which leaves it working out of sight.
        if event is not None and event.type() == QEvent.Type.ParentChange:
            frame = self.parent()
            self._closed = frame is None
            if isinstance(frame, QDockWidget):
                frame.visibilityChanged.connect(self.set_in_view)
            else:
                self.set_in_view(not self._closed)
            self._delete_if_closed()
        super().changeEvent(event)

    def set_in_view(self, is_in_view: bool) -> None:
        """Note that the dock came to the front, or was hidden, closed or put behind another."""
        self.bench.note_in_view(self, is_in_view)

    def locate_images(self) -> None:
        """Ask where the project's images have gone, and follow them."""
        self.with_folder("Where are the images now?", self.session.locate)

    def _delete_if_closed(self) -> None:
        """Delete a closed dock, with its task queues, once no shared job can report back to it."""
        if self._closed and not any(queue.busy for queue in self._shared_queues):
            self.deleteLater()

    def _pass_keys_on(self) -> None:
        """Give up the focus, so that with the mouse on the image a digit labels no thumbnail."""
        if self.isAncestorOf(QApplication.focusWidget()):
            take_keys(self)  # it uses no key, so napari gets them all

    def lay_out_as_panel(self, content: QLayout, *footer: QWidget | QLayout) -> None:
        """Put the content in a scroll area, with messages and the footer always in sight below."""
        inner = QWidget()
        inner.setLayout(content)
        scroll = _Panel()
        scroll.setWidget(inner)
        scroll.setWidgetResizable(True)
        scroll.setFrameShape(QFrame.Shape.NoFrame)
        # One that came and went with the messages would shift every button sideways.
        scroll.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        guard = _WheelGuard(self)
        for control in inner.findChildren(QWidget):
            if isinstance(control, QComboBox | QAbstractSpinBox | QSlider):
                control.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
                control.installEventFilter(guard)
        self.status = Status(self.session, self.locate_images)
        layout = column(scroll, self.status, *footer, stretch=0)
        layout.setContentsMargins(6, 4, 6, 4)
        self.setLayout(layout)
        self.setMinimumWidth(400)

    def with_folder(self, title: str, use: Callable[[Path], object]) -> None:
        """Ask for a folder, and pass it to `use` unless the user cancels."""
        if chosen := QFileDialog.getExistingDirectory(self, title):
            use(Path(chosen))

    def with_file(self, title: str, kinds: str, use: Callable[[Path], object]) -> None:
        """Ask for an existing file, and pass it to `use` unless the user cancels."""
        if chosen := QFileDialog.getOpenFileName(self, title, "", kinds)[0]:
            use(Path(chosen))

    def with_cell_table(self, use: Callable[[Path], object]) -> None:
        """Ask for a table of cells, and pass it to `use` unless the user cancels."""
        kinds = "Tables and databases (*.csv *.tsv *.parquet *.sqlite *.db);;All files (*)"
        self.with_file("CellProfiler's Image.csv or database, or a table of cells", kinds, use)

    def with_new_file(self, title: str, name: str, use: Callable[[Path], object]) -> None:
        """Ask for a file to write, and pass it to `use` unless the user cancels.

        `name` is suggested, and its extension is added if the user types none.
        """
        if chosen := QFileDialog.getSaveFileName(self, title, name)[0]:
            path = Path(chosen)
            use(path if path.suffix else path.with_suffix(Path(name).suffix))
