"""A layout for panels that are sometimes a narrow dock, and sometimes fill the window."""

from qtpy.QtCore import QSize
from qtpy.QtGui import QResizeEvent
from qtpy.QtWidgets import QBoxLayout, QLayout, QWidget

from napari_cellpheno.widgets.common.qt import column

_WIDE = 800


class SideBySide(QWidget):
    """Two parts: beside each other in a wide window, and else the first above the second."""

    def __init__(self, first: QLayout, second: QLayout | QWidget, *, ratio: int = 1) -> None:
        """Side by side, the second part is `ratio` times as wide as the first."""
        super().__init__()
        self._box = column(first, second, stretch=1)
        self._box.setStretch(1, ratio)
        self._box.setSpacing(12)
        self.setLayout(self._box)

    def minimumSizeHint(self) -> QSize:
        """Narrow enough for a dock, or the parts could never go back above each other."""
        return QSize(300, super().minimumSizeHint().height())

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        is_wide = self.width() >= _WIDE
        directions = QBoxLayout.Direction
        self._box.setDirection(directions.LeftToRight if is_wide else directions.TopToBottom)
        self._box.setStretch(0, int(is_wide))
