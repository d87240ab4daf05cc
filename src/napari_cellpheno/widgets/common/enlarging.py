"""Giving one dock the whole of napari's window, and giving it back."""

from qtpy.QtCore import QEvent, QObject, QSize, Qt, QTimer
from qtpy.QtWidgets import QDockWidget, QMainWindow, QPushButton, QWidget

_FILL, _RESTORE = "Fill the window", "Show the image"


class FillButton(QPushButton):
    """Hides the image and the other docks, so that a panel fills the window, and shows them again.

    They also come back when another dock is opened, and while another tab is in front. With
    `wanted`, the panel fills the window from the start.
    """

    def __init__(self, panel: QWidget, *, wanted: bool = False) -> None:
        super().__init__(_FILL)
        self._panel = panel
        self._wanted = wanted
        self._in_front = True
        self._dock: QDockWidget | None = None
        self._window: QMainWindow | None = None
        self._hidden: list[QWidget] = []
        self._sizes: dict[QDockWidget, QSize] = {}
        # Docks tell of their visibility from inside a layout, which must end before it is changed.
        self._soon = QTimer(self)
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self._follow)
        self.clicked.connect(lambda: self.fill(not self.is_filling))
        panel.installEventFilter(self)

    @property
    def is_filling(self) -> bool:
        return self._window is not None

    def fill(self, wanted: bool) -> None:
        """Fill the window, or go back to the panel's own place."""
        self._wanted = wanted
        self._follow()

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        kind = event.type() if event is not None else None
        if watched is self._panel and kind == QEvent.Type.ParentChange:
            self._adopt(self._panel.parentWidget())
        elif kind == QEvent.Type.Close and watched is self._window:
            self.fill(False)  # or napari would remember a window with no layer list
        elif kind == QEvent.Type.ShowToParent and watched in self._hidden:
            self._wanted = False
            self._soon.start()
        elif kind == QEvent.Type.ChildAdded and watched is self._window:
            self._soon.start()
        return False

    def _adopt(self, parent: QWidget | None) -> None:
        self._restore()
        self._dock = parent if isinstance(parent, QDockWidget) else None
        if self._dock:
            self._dock.visibilityChanged.connect(self._set_in_front)
            self._dock.topLevelChanged.connect(self._follow_soon)

    def _set_in_front(self, in_front: bool) -> None:
        self._in_front = in_front
        self._soon.start()

    def _follow_soon(self, _: bool) -> None:
        self._soon.start()

    def _follow(self) -> None:
        dock = self._dock
        window = dock.parentWidget() if dock else None
        if not (dock and isinstance(window, QMainWindow)):
            return
        self.setVisible(not dock.isFloating())
        if self.is_filling and _neighbours(window, dock):
            self._wanted = False
        if not (self._wanted and self._in_front and dock.isVisible() and not dock.isFloating()):
            self._restore()
        elif not self.is_filling:
            self._take(window, dock)

    def _take(self, window: QMainWindow, dock: QDockWidget) -> None:
        others = _neighbours(window, dock)
        self._sizes = {each: each.size() for each in (dock, *others) if _is_in_front(each)}
        self._hidden = [*others, *filter(None, [window.centralWidget()])]
        self._window = window
        for each in self._hidden:
            each.hide()
        for each in (window, *self._hidden):
            each.installEventFilter(self)
        self.setText(_RESTORE)

    def _restore(self) -> None:
        window, hidden = self._window, self._hidden
        if window is None:
            return
        self._window, self._hidden = None, []
        window.removeEventFilter(self)
        present = window.children()  # a hidden dock may have been closed since
        hidden = [each for each in hidden if each in present]
        asked_for = [each for each in hidden if not each.isHidden()]
        for each in hidden:
            each.removeEventFilter(self)
            each.show()
        sizes = {each: size for each, size in self._sizes.items() if each in present}
        for each in (*(each for each in sizes if each is not self._dock), *asked_for):
            each.raise_()
        docks = list(sizes)
        window.resizeDocks(docks, [s.width() for s in sizes.values()], Qt.Orientation.Horizontal)
        window.resizeDocks(docks, [s.height() for s in sizes.values()], Qt.Orientation.Vertical)
        self.setText(_FILL)


def _neighbours(window: QMainWindow, dock: QDockWidget) -> list[QDockWidget]:
    """The docks that take room from one. Those that are tabs beside it take none."""
    tabs = dock, *window.tabifiedDockWidgets(dock)
    docks = (each for each in window.children() if isinstance(each, QDockWidget))
    return [each for each in docks if not (each.isHidden() or each.isFloating() or each in tabs)]


def _is_in_front(dock: QDockWidget) -> bool:
    """Qt keeps the docks of the other tabs visible, but outside the window."""
    return dock.geometry().right() >= 0
