"""Charts that are redrawn at every click. They use QPainter, as matplotlib would be too slow."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from napari_cellpheno.classifiers.evaluation.scores import ConfidenceCurve
from napari_cellpheno.project import Phenotype
from napari_cellpheno.widgets.common.qt import tooltip

CENTRED = Qt.AlignmentFlag.AlignCenter
_NAME_WIDTH = 90
BLUE, _ORANGE, _GREY = QColor("#3D9BE0"), QColor("#E8762C"), QColor("#999999")


def legible_on(background: QColor) -> QColor:
    """Black or white, whichever is easier to read on the background."""
    brightness = 0.3 * background.redF() + 0.6 * background.greenF() + 0.1 * background.blueF()
    return QColor("black" if brightness > 0.5 else "white")


def faded(colour: QColor, opacity: float) -> QColor:
    """The colour at an opacity from 0 to 1."""
    return QColor(colour.red(), colour.green(), colour.blue(), round(255 * opacity))


class Chart(QWidget):
    """A widget that paints itself in `draw`, with the theme's text colour as `ink`."""

    def __init__(self, height: int) -> None:
        super().__init__()
        self.setMinimumHeight(height)
        self.setMouseTracking(True)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self.ink = self.palette().color(self.foregroundRole())
            painter.setPen(self.ink)
            set_text_size(painter, 11)
            self.draw(painter)

    def draw(self, painter: QPainter) -> None:
        raise NotImplementedError


def set_text_size(painter: QPainter, pixels: float) -> None:
    font = painter.font()
    font.setPixelSize(max(round(pixels), 5))
    painter.setFont(font)


class ConfusionMatrix(Chart):
    """A clickable confusion matrix. Rows are labels and columns are held-out predictions."""

    square_clicked = Signal(object, object)

    def __init__(self) -> None:
        super().__init__(140)
        self.phenotypes: Sequence[Phenotype] = ()
        self.counts: NDArray[np.intp] | None = None
        self._keys: Sequence[str] = ()

    def show_counts(
        self, counts: NDArray[np.intp] | None, phenotypes: Sequence[Phenotype], keys: Sequence[str]
    ) -> None:
        """Show a matrix, with the phenotypes' names on its rows and their keys on its columns."""
        self.counts = counts
        self.phenotypes = phenotypes
        self._keys = keys
        self.update()

    def square(self, row: int, column: int) -> QRectF:
        """The rectangle of one count. Row and column -1 hold the headings."""
        edge, names = 14, min(_NAME_WIDTH, int(0.38 * self.width()))
        across = (self.width() - edge - names) / len(self.phenotypes)
        down = (self.height() - 2 * edge) / len(self.phenotypes)
        x, width = (edge + names + column * across, across) if column >= 0 else (edge, names)
        y, height = (2 * edge + row * down, down) if row >= 0 else (edge, edge)
        return QRectF(x, y, width - 1, height - 1)

    def draw(self, painter: QPainter) -> None:
        if self.counts is None:
            return
        first = self.square(0, 0)
        painter.drawText(
            QRectF(first.x(), 0, self.width() - first.x(), 14), CENTRED, "predicted as"
        )
        painter.save()
        painter.rotate(-90)
        painter.drawText(QRectF(-self.height(), 0, self.height() - 28, 14), CENTRED, "labelled as")
        painter.restore()
        set_text_size(painter, min(11, first.width() / 1.8, first.height() / 1.2))
        for index, phenotype in enumerate(self.phenotypes):
            painter.setPen(legible_on(QColor(phenotype.colour)))
            left, top = self.square(index, -1), self.square(-1, index)
            name = painter.fontMetrics().elidedText(
                f" {self._keys[index]} {phenotype.name}",
                Qt.TextElideMode.ElideRight,
                int(left.width()),
            )
            for box in (left, top):
                painter.fillRect(box, QColor(phenotype.colour))
            painter.drawText(left, Qt.AlignmentFlag.AlignVCenter, name)
            painter.drawText(top, CENTRED, self._keys[index])
        painter.setPen(self.ink)
        fractions = self.counts / np.maximum(self.counts.sum(axis=1, keepdims=True), 1)
        for (row, column), count in np.ndenumerate(self.counts):
            box = self.square(row, column)
            colour = BLUE if row == column else _ORANGE
            shade = (
                faded(colour, 0.2 + 0.6 * fractions[row, column])
                if count
                else faded(self.ink, 0.06)
            )
            painter.fillRect(box, shade)
            if count:
                painter.drawText(box, CENTRED, str(count))

    def _at(self, event: QMouseEvent | None) -> tuple[int, int] | None:
        """The row and column under the mouse."""
        if event is None or self.counts is None:
            return None
        for row, column in np.ndindex(len(self.phenotypes), len(self.phenotypes)):
            if self.square(row, column).contains(event.position()):
                return row, column
        return None

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        words = ""
        if (at := self._at(event)) and self.counts is not None:
            truth, called = (self.phenotypes[index].name for index in at)
            words = tooltip(
                f"{self.counts[at]} labelled {truth}, predicted {called}. Click to see."
            )
        self.setToolTip(words)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if at := self._at(event):
            self.square_clicked.emit(*(self.phenotypes[index] for index in at))


class ConfidenceChart(Chart):
    """Accuracy and the fraction of cells kept against the threshold, as in Abbas 2014, figure 5."""

    def __init__(self) -> None:
        super().__init__(140)
        self.curve: ConfidenceCurve | None = None
        self.threshold = 0.0

    def show_curve(self, curve: ConfidenceCurve | None, threshold: float) -> None:
        self.curve = curve
        self.threshold = threshold
        self.update()

    def _point(self, x: float, y: float) -> QPointF:
        return QPointF(26 + x * (self.width() - 36), 20 + (1 - y) * (self.height() - 38))

    def draw(self, painter: QPainter) -> None:
        curve = self.curve
        if curve is None:
            return
        origin, corner = self._point(0, 0), self._point(1, 1)
        painter.fillRect(QRectF(origin, corner), faded(self.ink, 0.06))
        painter.fillRect(QRectF(self._point(curve.vanishes_at, 0), corner), faded(_ORANGE, 0.35))
        for fraction in (0, 0.5, 1):
            left = self._point(0, fraction)
            painter.drawText(QRectF(0, left.y() - 7, 24, 14), CENTRED, f"{fraction * 100:g}")
        for fraction, words in ((0, "0"), (0.5, "confidence"), (1, "100")):
            below = self._point(fraction, 0)
            painter.drawText(QRectF(below.x() - 50, below.y(), 100, 16), CENTRED, words)
        painter.drawLine(self._point(self.threshold, 0), self._point(self.threshold, 1))
        lines = (("accuracy", curve.accuracy, BLUE), ("kept", curve.share_kept, _GREY))
        for index, (name, values, colour) in enumerate(lines):
            painter.setPen(QPen(colour, 2))
            painter.drawText(self._point(index * 0.65, 1) - QPointF(0, 7), name)
            known = ~np.isnan(values)
            points = map(self._point, curve.thresholds[known], values[known])
            painter.drawPolyline(QPolygonF(list(points)))
