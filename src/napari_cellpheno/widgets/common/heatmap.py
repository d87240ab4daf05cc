"""A plate of 6 to 3456 wells, coloured by one number, to click on."""

from collections.abc import Sequence

from matplotlib import colormaps
from qtpy.QtCore import QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QColor, QMouseEvent, QPainter, QPainterPath, QPen

from napari_cellpheno.plates import parse_well, plate_shape, well_name
from napari_cellpheno.project import FieldRecord, PlateRecord
from napari_cellpheno.widgets.common.charts import CENTRED, Chart, faded, set_text_size
from napari_cellpheno.widgets.common.qt import tooltip

_MARGIN = 17
_KEY_HEIGHT = 22
_FAILED = QColor("#FF4B3E")
_VIRIDIS = [QColor.fromRgbF(*colour) for colour in colormaps["viridis"](range(256))]


def _colour(fraction: float) -> QColor:
    return _VIRIDIS[round(fraction * (len(_VIRIDIS) - 1))]


def _draw_corner(painter: QPainter, box: QRectF) -> None:
    corner = box.topRight()
    side = box.width() / 2
    path = QPainterPath(corner)
    path.lineTo(corner - QPointF(side, 0))
    path.lineTo(corner + QPointF(0, side))
    painter.fillPath(path, _FAILED)


class Heatmap(Chart):
    """A clickable plate whose wells are coloured by their values.

    A well that was not imaged is a dot, one with no value is grey, and one with a failed field is
    crossed. A red corner marks a well with `flags`, such as a field that is out of focus.
    """

    well_clicked = Signal(str)

    def __init__(self) -> None:
        super().__init__(270)
        self.values: dict[str, float] = {}
        self.is_percent = False
        self.current = ""
        self.flags: dict[str, list[str]] = {}
        self._plate: PlateRecord | None = None
        self._failures: dict[str, int] = {}
        self._shape = (8, 12)

    def show_plate(self, plate: PlateRecord, fields: Sequence[FieldRecord]) -> None:
        """Lay out the wells of these fields. The widget hides if they are in no well."""
        self._plate = plate
        self._failures = dict.fromkeys((field.well for field in fields if field.well), 0)
        for field in fields:
            if field.well and field.state == "failed":
                self._failures[field.well] += 1
        self._shape = plate_shape(self._failures)
        self.setVisible(bool(self._failures))
        self.update()

    def show_values(self, values: dict[str, float]) -> None:
        """Colour the wells by their values, from the lowest to the highest."""
        self.values = values
        self.update()

    @property
    def _side(self) -> float:
        rows, columns = self._shape
        across, down = self.width() - _MARGIN, self.height() - _MARGIN - _KEY_HEIGHT
        return min(across / columns, down / rows)

    def box(self, well: str) -> QRectF:
        """The rectangle of a well."""
        row, column = parse_well(well)
        side = self._side
        return QRectF(_MARGIN + (column - 1) * side, _MARGIN + (row - 1) * side, side, side)

    def draw(self, painter: QPainter) -> None:
        low, high = min(self.values.values(), default=0), max(self.values.values(), default=0)
        self._draw_names(painter)
        self._draw_key(painter, low, high)
        gap = min(self._side / 14, 1.5)
        for row in range(1, self._shape[0] + 1):
            for column in range(1, self._shape[1] + 1):
                well = well_name(row, column)
                box = self.box(well).adjusted(gap, gap, -gap, -gap)
                if well in self.values:
                    painter.fillRect(box, _colour((self.values[well] - low) / (high - low or 1)))
                elif well in self._failures:
                    painter.fillRect(box, faded(self.ink, 0.3))
                else:
                    dot = QRectF(box.center() - QPointF(1, 1), box.center() + QPointF(1, 1))
                    painter.fillRect(dot, faded(self.ink, 0.3))
                if well in self.flags:
                    _draw_corner(painter, box)
                if self._failures.get(well):
                    painter.setPen(QPen(_FAILED, 1.5))
                    painter.drawLine(box.topLeft(), box.bottomRight())
                    painter.drawLine(box.bottomLeft(), box.topRight())
        if self.current:
            painter.setPen(QPen(self.ink, 2.5))
            painter.drawRect(self.box(self.current))

    def _draw_names(self, painter: QPainter) -> None:
        set_text_size(painter, 10)
        every = 1 + int(13 / self._side)
        for row in range(1, self._shape[0] + 1, every):
            y = self.box(well_name(row, 1)).center().y()
            painter.drawText(QRectF(0, y - 7, _MARGIN, 14), CENTRED, well_name(row, 1)[:-2])
        for column in range(1, self._shape[1] + 1, every):
            x = self.box(well_name(1, column)).center().x()
            painter.drawText(QRectF(x - 10, 0, 20, _MARGIN), CENTRED, str(column))

    def _draw_key(self, painter: QPainter, low: float, high: float) -> None:
        if not self.values:
            return
        top = _MARGIN + self._shape[0] * self._side + 6
        middle = self.width() / 2
        for step in range(60):
            painter.fillRect(QRectF(middle - 60 + 2 * step, top + 2, 3, 10), _colour(step / 59))
        painter.drawText(
            QRectF(middle - 145, top, 80, 14), Qt.AlignmentFlag.AlignRight, self._written(low)
        )
        painter.drawText(
            QRectF(middle + 66, top, 80, 14), Qt.AlignmentFlag.AlignLeft, self._written(high)
        )

    def _written(self, value: float) -> str:
        return f"{100 * value:.3g}%" if self.is_percent else f"{value:.4g}"

    def _well_at(self, event: QMouseEvent | None) -> str:
        assert event
        at = event.position()
        row, column = (int((along - _MARGIN) // self._side) + 1 for along in (at.y(), at.x()))
        inside = 1 <= row <= self._shape[0] and 1 <= column <= self._shape[1]
        return well_name(row, column) if inside else ""

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        well = self._well_at(event)
        lines = [f"{well}: {self._written(self.values[well])}" if well in self.values else well]
        if well not in self._failures:
            lines.append("not imaged")
        elif failures := self._failures[well]:
            lines.append(f"failed fields: {failures}")
        lines += self.flags.get(well, [])
        lines += self._plate.described(well) if self._plate else []
        self.setToolTip(tooltip("\n".join(lines)) if well else "")

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        well = self._well_at(event)
        if well in self._failures:
            self.well_clicked.emit(well)
