"""A plot of cells to zoom into and select in."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from qtpy.QtCore import QPointF, QRectF, Qt, Signal
from qtpy.QtGui import (
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QPolygonF,
    QWheelEvent,
)
from qtpy.QtWidgets import QWidget

from napari_cellpheno.progress import Progress
from napari_cellpheno.project.exploring.plots import CellPlot
from napari_cellpheno.results.figures.style import rendered
from napari_cellpheno.results.gating import Condition
from napari_cellpheno.widgets.common.charts import BLUE, faded
from napari_cellpheno.widgets.common.qt import row, text
from napari_cellpheno.widgets.common.saving import SaveButton
from napari_cellpheno.widgets.state.session import Session

_DPI = 88
_CLICK_TRAVEL = 5  # pixels; a hand moves a little even when it only clicks
_ZOOM_PER_NOTCH = 0.8
_NOTCH = 120


class _Drawn(NamedTuple):
    """A plot as a picture, and where its axes lie, in fractions of that from the top left."""

    plot: CellPlot
    picture: QImage
    box: QRectF
    caption: str


class PlotView(QWidget):
    """A `CellPlot`, drawn off the UI thread. The wheel zooms, and a right click undoes that.

    A drag selects a range of a histogram or a region of a scatter plot; with Shift, a rectangle.
    """

    dragged = Signal(object, object)
    """The plot as it was shown, and the conditions that were drawn on it."""
    clicked = Signal(object, object)
    """The plot as it was shown, and a point in fractions of its axes."""
    cleared = Signal()
    ready = Signal()
    """A plot has been drawn."""

    def __init__(self, session: Session, name: str) -> None:
        super().__init__()
        self.drawn: _Drawn | None = None
        self.caption = text()
        # Or each new caption would resize the plot, and have it drawn again.
        self.caption.setMinimumHeight(3 * self.caption.fontMetrics().lineSpacing() + 4)
        self.caption.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.save_button = SaveButton(session)
        self.footer = row(self.caption, self.save_button, stretch=0)
        self.footer.setAlignment(self.save_button, Qt.AlignmentFlag.AlignTop)
        self._name = name
        self._queue = session.new_queue(self)
        self._whole: CellPlot | None = None
        self._plot: CellPlot | None = None
        self._marked: Sequence[Condition] = ()
        self._asked: object = None
        self._path: list[QPointF] = []
        self._is_rectangle = False
        self.setMinimumHeight(190)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)

    def show_plot(self, plot: CellPlot | None) -> None:
        """Show a plot, zoomed as before if its axes are the same. None empties the view."""
        before, zoomed = self._whole, self._plot
        self._whole = self._plot = plot
        if plot and before and zoomed and plot.axes == before.axes:
            self._plot = plot.with_axes(zoomed.axes)
        if plot is None:
            self._queue.cancel()
            self._asked = self.drawn = None
            self.caption.clear()
            self.save_button.offer(None)
        self._redraw()

    def mark(self, conditions: Sequence[Condition]) -> None:
        """Outline a selection."""
        self._marked = conditions
        self._redraw()

    def _redraw(self) -> None:
        self._draw_if_changed()
        self.update()

    def _draw_if_changed(self) -> None:
        plot, marked = self._plot, self._marked
        inches = self.width() / _DPI, self.height() / _DPI
        dpi = _DPI * self.devicePixelRatioF()
        ink = self.palette().color(self.foregroundRole()).name()
        asked = plot, marked, inches, dpi, ink
        if plot is None or not self.isVisible() or asked == self._asked:
            return
        self._asked = asked

        def draw(_: Progress) -> _Drawn:
            figure = plot.figure(marked)
            figure.set_size_inches(*inches)
            picture = QImage.fromData(rendered(figure, dpi=dpi, ink=ink))
            box = figure.axes[0].get_position()
            placed = QRectF(box.x0, 1 - box.y1, box.width, box.height)
            return _Drawn(plot, picture, placed, plot.caption())

        def show(drawn: _Drawn) -> None:
            self.drawn = drawn
            self.caption.setText(drawn.caption)
            self.save_button.offer(partial(plot.figure, marked), self._name)
            self.update()
            self.ready.emit()

        self._queue.submit(draw, show, supersede=True)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        self._draw_if_changed()
        if self.drawn is None:
            return
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.drawImage(QRectF(self.rect()), self.drawn.picture)
            if len(self._path) < 2:
                return
            painter.setPen(QPen(self.palette().color(self.foregroundRole()), 1))
            painter.setBrush(faded(BLUE, 0.2))
            box = QRectF(self._path[0], self._path[-1]).normalized()
            if len(self.drawn.plot.axes) == 1:
                box.setTop(self.point(0, 1).y())
                box.setBottom(self.point(0, 0).y())
            if self._is_rectangle:
                painter.drawRect(box)
            else:
                painter.drawPolygon(QPolygonF(self._path))

    def point(self, across: float, up: float) -> QPointF:
        """Where fractions of the axes are in the widget."""
        assert self.drawn
        box = self.drawn.box
        x, y = box.left() + across * box.width(), box.bottom() - up * box.height()
        return QPointF(x * self.width(), y * self.height())

    def _fractions(self, point: QPointF) -> tuple[float, float]:
        """The inverse of `point`."""
        origin = self.point(0, 0)
        span, at = self.point(1, 1) - origin, point - origin
        return at.x() / span.x(), at.y() / span.y()

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        assert event
        if self.drawn and event.button() == Qt.MouseButton.LeftButton:
            shifted = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
            self._is_rectangle = shifted or len(self.drawn.plot.axes) == 1
            self._path = [event.position()]
        elif event.button() == Qt.MouseButton.RightButton:
            self._plot = self._whole
            self._redraw()

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        assert event
        if self._path and (event.position() - self._path[-1]).manhattanLength() > _CLICK_TRAVEL:
            self._path.append(event.position())
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent | None) -> None:
        assert event
        path, self._path = self._path, []
        self.update()
        if not (path and self.drawn):
            return
        plot = self.drawn.plot
        points = list(map(self._fractions, [*path, event.position()]))
        if len(path) == 1:
            self.clicked.emit(plot, points[0])
        elif conditions := plot.drawn(points, rectangle=self._is_rectangle):
            self.dragged.emit(plot, conditions)

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        assert event
        if self._plot and self.drawn:
            factor = _ZOOM_PER_NOTCH ** (event.angleDelta().y() / _NOTCH)
            self._plot = self._plot.zoomed(self._fractions(event.position()), factor)
            self._redraw()

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        assert event
        if event.key() == Qt.Key.Key_Escape:
            self.cleared.emit()
        else:
            event.ignore()
