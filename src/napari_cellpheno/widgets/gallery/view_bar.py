"""How the gallery shows its cells: in which order, how large, and with which channels."""

from collections.abc import Mapping

from qtpy.QtCore import QEvent, QObject, Qt, Signal
from qtpy.QtGui import QWheelEvent
from qtpy.QtWidgets import QCheckBox, QSlider, QWidget

from napari_cellpheno.project.outputs.gallery.arranging import SortKey
from napari_cellpheno.widgets.common.feature_picker import FeaturePicker
from napari_cellpheno.widgets.common.qt import row, text
from napari_cellpheno.widgets.state.session import Session

_ZOOM_STEPS = (-3, 8)
_STEPS_TO_DOUBLE = 4
_WHEEL_NOTCH = 120


class ViewBar(QWidget):
    """The controls for sorting, channels and zoom. As an event filter, it zooms on Ctrl+wheel."""

    sorting_changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.sort_by = FeaturePicker(session, "as fetched")
        self.descending = QCheckBox("Highest first")
        self.channels = QCheckBox("Channels")
        self.channels.setToolTip("Show each channel in grey, beside the cell in colour (C).")
        self.zoom = QSlider(Qt.Orientation.Horizontal)
        self.zoom.setRange(*_ZOOM_STEPS)
        self.zoom.setPageStep(2)
        self.zoom.setFixedWidth(70)
        self.zoom.setToolTip("Or press + and -.")
        self.for_cells = QWidget()
        sorting = text("Sort by", wrap=False), self.sort_by, self.descending
        self.for_cells.setLayout(row(*sorting, self.channels, stretch=1))
        self.setLayout(row(self.for_cells, text("Zoom", wrap=False), self.zoom, stretch=0))
        self._keys: Mapping[str, SortKey] = {}
        self._wheeled = 0
        self.sort_by.chosen.connect(self.sorting_changed)
        self.descending.toggled.connect(self.sorting_changed)

    def offer(self, keys: Mapping[str, SortKey]) -> None:
        """List what the cells can be sorted by."""
        self._keys = keys
        self.sort_by.show_features(list(keys))

    @property
    def sort_key(self) -> SortKey | None:
        return self._keys.get(self.sort_by.feature or "")

    @property
    def magnification(self) -> float:
        return float(2 ** (self.zoom.value() / _STEPS_TO_DOUBLE))

    def zoom_by(self, steps: int) -> None:
        self.zoom.setValue(self.zoom.value() + steps)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if not (
            isinstance(event, QWheelEvent)
            and event.modifiers() & Qt.KeyboardModifier.ControlModifier
        ):
            return False
        self._wheeled += event.angleDelta().y()  # a touchpad sends parts of a notch
        steps = int(self._wheeled / _WHEEL_NOTCH)
        self._wheeled -= steps * _WHEEL_NOTCH
        self.zoom_by(steps)
        return True
