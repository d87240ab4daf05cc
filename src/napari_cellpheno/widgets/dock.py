"""What our docks have in common."""

from collections.abc import Callable
from pathlib import Path

import napari
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtGui import QKeyEvent
from qtpy.QtWidgets import (
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QFileDialog,
    QFrame,
    QLayout,
    QScrollArea,
    QSlider,
    QWidget,
)

from napari_cellpheno.widgets.common.qt import Status, column, take_keys
from napari_cellpheno.widgets.workbench import Workbench

TABLES = "Tables (*.csv *.tsv *.txt *.xlsx *.parquet *.xml);;All files (*)"


class _WheelGuard(QObject):
    """Scrolling a panel must not change the settings that pass under the mouse."""

    def eventFilter(self, control: QObject | None, event: QEvent | None) -> bool:
        passing = isinstance(control, QWidget) and not control.hasFocus()
        if passing and event is not None and event.type() == QEvent.Type.Wheel:
            event.ignore()
            return True
        return False


class _Panel(QScrollArea):
    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        """Page Down is for the next field."""
        assert event
        event.ignore()


class Dock(QWidget):
    """Docks can be opened and closed in any order: each starts from the session as it is."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.bench = Workbench.of(napari_viewer)
        self.bench.attach(self)
        self.session, self.learning = self.bench.session, self.bench.learning
        self.bench.controls.pointer_moved.connect(self._pass_keys_on)

    def _pass_keys_on(self) -> None:
        """With the mouse on the image, a digit picks a phenotype and must not label a thumbnail."""
        if self.isAncestorOf(QApplication.focusWidget()):
            take_keys(self)  # it uses no key, so napari gets them all

    def lay_out_as_panel(self, content: QLayout, *footer: QWidget | QLayout) -> None:
        """The content scrolls on a small screen. Messages and the footer stay in sight below it."""
        inner, scroll = QWidget(), _Panel()
        inner.setLayout(content)
        scroll.setWidget(inner)
        scroll.setWidgetResizable(True)
        scroll.setFrameShape(QFrame.Shape.NoFrame)
        guard = _WheelGuard(self)
        for control in inner.findChildren(QWidget):
            if isinstance(control, QComboBox | QAbstractSpinBox | QSlider):
                control.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
                control.installEventFilter(guard)
        self.status = Status(self.session)
        layout = column(scroll, self.status, *footer, stretch=0)
        layout.setContentsMargins(6, 4, 6, 4)
        self.setLayout(layout)
        self.setMinimumWidth(400)

    def with_folder(self, title: str, use: Callable[[Path], object]) -> None:
        if chosen := QFileDialog.getExistingDirectory(self, title):
            use(Path(chosen))

    def with_file(self, title: str, kinds: str, use: Callable[[Path], object]) -> None:
        if chosen := QFileDialog.getOpenFileName(self, title, "", kinds)[0]:
            use(Path(chosen))

    def with_cell_table(self, use: Callable[[Path], object]) -> None:
        kinds = "Tables and databases (*.csv *.tsv *.parquet *.sqlite *.db);;All files (*)"
        self.with_file("CellProfiler's Image.csv or database, or a table of cells", kinds, use)

    def with_new_file(self, title: str, name: str, use: Callable[[Path], object]) -> None:
        """`name` is suggested, and its extension is added if the user types none."""
        if chosen := QFileDialog.getSaveFileName(self, title, name)[0]:
            path = Path(chosen)
            use(path if path.suffix else path.with_suffix(Path(name).suffix))
