"""The gallery's montage of a well or a plate."""

from collections.abc import Callable, Mapping
from functools import partial

from qtpy.QtCore import QPointF, QRectF, Qt, Signal
from qtpy.QtGui import (
    QColor,
    QEnterEvent,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPen,
    QResizeEvent,
)
from qtpy.QtWidgets import QFrame, QScrollArea

from napari_cellpheno.progress import Progress
from napari_cellpheno.project.outputs.gallery.montage import Montage, MontageOf, MontageTile
from napari_cellpheno.results.figures.composites import DisplaySettings
from napari_cellpheno.widgets.common.charts import CENTRED, Chart
from napari_cellpheno.widgets.common.qt import take_keys, tooltip
from napari_cellpheno.widgets.common.saving import SaveButton
from napari_cellpheno.widgets.gallery.tiles import as_image, draw_tag
from napari_cellpheno.widgets.state.session import Session
from napari_cellpheno.widgets.state.tasks import TaskQueue


class _Sheet(Chart):
    """Paints a montage's tiles, each as wide as `side`."""

    opened = Signal(int)

    def __init__(self, session: Session) -> None:
        super().__init__(0)
        self._session = session
        self.montage: Montage | None = None
        self.pictures: dict[MontageTile, QImage] = {}
        self.side = 100.0

    @property
    def aspect(self) -> float:
        """A tile's height over its width."""
        first = next(iter(self.pictures.values()), None)
        return first.height() / first.width() if first else 1

    def box(self, tile: MontageTile) -> QRectF:
        height = self.side * self.aspect
        return QRectF(tile.column * self.side, tile.row * height, self.side - 2, height - 2)

    def draw(self, painter: QPainter) -> None:
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        in_sight = QRectF(self.visibleRegion().boundingRect())
        for tile in self.montage.tiles if self.montage else ():
            if not in_sight.intersects(box := self.box(tile)):
                continue
            painter.fillRect(box, QColor("black"))
            if picture := self.pictures.get(tile):
                size = picture.size().scaled(
                    box.size().toSize(), Qt.AspectRatioMode.KeepAspectRatio
                )
                painter.drawImage(
                    QRectF(box.left(), box.top(), size.width(), size.height()), picture
                )
            elif tile.problem:
                painter.setPen(QColor("white"))
                painter.drawText(box, CENTRED, "unreadable")
            if box.height() > 28:
                draw_tag(painter, box.toRect(), tile.caption)
            if tile.field.id == self._session.field_id:
                painter.setPen(QPen(self.ink, 2))
                painter.drawRect(box)

    def _tile_at(self, at: QPointF) -> MontageTile | None:
        tiles = self.montage.tiles if self.montage else ()
        return next((tile for tile in tiles if self.box(tile).contains(at)), None)

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        assert event
        lines = []
        if (tile := self._tile_at(event.position())) and (project := self._session.project):
            described = project.catalog.plate(tile.field.plate_id).described(tile.field.well)
            lines = [str(tile.field), *described, *filter(None, [tile.problem])]
        self.setToolTip(tooltip("\n".join(lines)) if lines else "")

    def mouseDoubleClickEvent(self, event: QMouseEvent | None) -> None:
        if event and (tile := self._tile_at(event.position())):
            self.opened.emit(tile.field.id)


class MontageView(QScrollArea):
    """The montage around the field in view. At a `zoom` of 1 it just fits."""

    def __init__(
        self, session: Session, reading: TaskQueue, on_key: Callable[[QKeyEvent], bool]
    ) -> None:
        super().__init__()
        self._session = session
        self._reading = reading
        self._on_key = on_key
        self._drawing = session.new_queue(self)
        self._display: Mapping[str, DisplaySettings] = {}
        self._zoom = 1.0
        self.sheet = _Sheet(session)
        self.save_button = SaveButton(session)
        self.setWidget(self.sheet)
        self.setAlignment(CENTRED)
        self.setFrameShape(QFrame.Shape.NoFrame)
        reading.progressed.connect(lambda *_: self._draw(again=False))

    def clear(self) -> None:
        self._reading.cancel()
        self._drawing.cancel()
        self.sheet.montage, self.sheet.pictures = None, {}
        self.save_button.offer(None)
        self.sheet.update()

    def show_montage(self, of: MontageOf, display: Mapping[str, DisplaySettings]) -> str:
        """Show the well or plate that is in view, unless it is on show, and return its title."""
        project, view = self._session.project, self._session.view
        if not (project and view):
            return "Open a plate first."
        montage = Montage.around(view.field, self._session.fields, of)
        shown = self.sheet.montage
        if shown and (shown.title, _ids(shown)) == (montage.title, _ids(montage)):
            self.sheet.update()
        else:
            self.clear()
            self.sheet.montage = montage
            self._display = display
            self._fit()
            read = partial(montage.read, project.catalog)
            self._reading.submit(read, lambda _: self._offer(again=False))
        return f"{montage.title}. Double-click a field to open it."

    def redraw(self, display: Mapping[str, DisplaySettings]) -> None:
        self._display = display
        self._offer(again=True)

    def _offer(self, *, again: bool) -> None:
        """Draw the tiles and, once all are read, let the montage be saved."""
        self._draw(again=again)
        project, montage = self._session.project, self.sheet.montage
        if project and montage and all(tile.images or tile.problem for tile in montage.tiles):
            figure = partial(montage.figure, project.catalog, self._display)
            self.save_button.offer(figure, "montage")

    def _draw(self, *, again: bool) -> None:
        montage, display = self.sheet.montage, self._display
        if montage is None:
            return
        if again:
            self._drawing.cancel()
        drawn = set() if again else set(self.sheet.pictures)

        def draw(progress: Progress) -> dict[MontageTile, QImage]:
            pictures = {}
            for tile in montage.tiles:
                progress("Drawing", 0, 0)
                if tile not in drawn and (picture := montage.picture(tile, display)) is not None:
                    pictures[tile] = as_image(picture)
            return pictures

        def show(pictures: dict[MontageTile, QImage]) -> None:
            self.sheet.pictures |= pictures
            self._fit()

        self._drawing.submit(draw, show)

    def set_zoom(self, zoom: float) -> None:
        """Zoom about the middle of what is in sight."""
        bars = [
            bar for bar in (self.horizontalScrollBar(), self.verticalScrollBar()) if bar is not None
        ]
        middles = [(b.value() + b.pageStep() / 2) / (b.maximum() + b.pageStep() or 1) for b in bars]
        self._zoom = zoom
        self._fit()
        for bar, middle in zip(bars, middles, strict=True):
            bar.setValue(round(middle * (bar.maximum() + bar.pageStep()) - bar.pageStep() / 2))

    def _fit(self) -> None:
        sheet = self.sheet
        if sheet.montage:
            rows, columns = sheet.montage.shape
            room = self.maximumViewportSize()
            fitting = min(room.width() / columns, room.height() / rows / sheet.aspect)
            sheet.side = self._zoom * fitting
            sheet.resize(int(columns * sheet.side), int(rows * sheet.side * sheet.aspect))
            sheet.update()

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        self._fit()

    def enterEvent(self, event: QEnterEvent | None) -> None:
        take_keys(self)

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        assert event
        if not self._on_key(event):
            super().keyPressEvent(event)


def _ids(montage: Montage) -> list[int]:
    return [tile.field.id for tile in montage.tiles]
