"""A matplotlib figure in a dock."""

from collections.abc import Callable

from matplotlib.figure import Figure
from qtpy.QtCore import QRectF
from qtpy.QtGui import QImage, QPainter, QPaintEvent
from qtpy.QtWidgets import QWidget

from napari_cellpheno.progress import Progress
from napari_cellpheno.results.figures.style import rendered
from napari_cellpheno.widgets.common.qt import column, row
from napari_cellpheno.widgets.common.saving import SaveButton
from napari_cellpheno.widgets.state.session import Session

_DPI = 96
_SCALES = (0.7, 1.25)
_WIDEST = 1.3  # times a figure's own width


class FigureView(QWidget):
    """A matplotlib figure, rendered off the UI thread, with a button to save it.

    It is drawn when first seen, and again when the theme or the width changes.
    """

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.picture: QImage | None = None
        self._queue = session.new_queue(self)
        self._make: Callable[[], Figure] | None = None
        self._asked: object = None
        self.save_button = SaveButton(session)
        below = column(row(QWidget(), self.save_button, stretch=0))
        below.insertStretch(0)
        self.setLayout(below)
        self.setFixedHeight(0)

    def show_figure(self, make: Callable[[], Figure] | None, name: str = "plot") -> None:
        """Show the figure that `make` builds afresh at each call. None empties the view.

        `name` is suggested for its file.
        """
        self.save_button.offer(make, name)
        self._make = make
        self._asked = None
        if make is None:
            self._queue.cancel()
            self.picture = None
        self.setFixedHeight(max(self.height(), 1) if make else 0)
        self._draw_if_changed()

    def _draw_if_changed(self) -> None:
        make = self._make
        width = self.width()
        ratio = self.devicePixelRatioF()
        ink = self.palette().color(self.foregroundRole()).name()
        if make is None or not self.isVisible() or self._asked == (width, ratio, ink):
            return
        self._asked = width, ratio, ink

        def draw(_: Progress) -> QImage:
            figure = make()
            # Text shrinks a little in a narrow dock; past that, the plot is laid out narrower.
            least, most = _SCALES
            scale = min(max(width / _DPI / figure.get_figwidth(), least), most)
            figure.set_figwidth(min(width / _DPI / scale, _WIDEST * figure.get_figwidth()))
            return QImage.fromData(rendered(figure, dpi=_DPI * scale * ratio, ink=ink))

        self._queue.submit(draw, self._show, supersede=True)

    def _show(self, picture: QImage) -> None:
        self.picture = picture
        height = round(picture.height() / self.devicePixelRatioF())
        self.setFixedHeight(height + self.save_button.sizeHint().height())
        self.update()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        self._draw_if_changed()
        if self.picture:
            ratio = self.devicePixelRatioF()
            with QPainter(self) as painter:
                box = QRectF(0, 0, self.picture.width() / ratio, self.picture.height() / ratio)
                painter.drawImage(box, self.picture)
