"""The gallery's grid of thumbnails."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from qtpy.QtCore import QItemSelectionModel, QModelIndex, QRect, QSize, Qt, Signal
from qtpy.QtGui import QColor, QEnterEvent, QFocusEvent, QImage, QKeyEvent, QPainter, QPen
from qtpy.QtWidgets import (
    QAbstractItemView,
    QListWidget,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from napari_cellpheno.project import Phenotype, Place
from napari_cellpheno.project.outputs.pictures.crops import Crop
from napari_cellpheno.results.figures.composites import DisplaySettings, Picture, channel_strip
from napari_cellpheno.widgets.common.charts import CENTRED, faded, legible_on, set_text_size
from napari_cellpheno.widgets.common.qt import take_keys, tooltip

SIDE = 88
_CAPTION = 15
_LEAST_LIGHTNESS = 0.68


@dataclass(eq=False)
class Tile:
    """One cell of the gallery. Its crop and picture arrive after it is laid out."""

    place: Place
    crop: Crop | None = None
    picture: QImage | None = None
    label: Phenotype | None = None
    predicted: Phenotype | None = None
    confidence: float = 0.0
    rank: int = 0
    value: str = ""
    """What it is sorted by, as text."""

    @property
    def description(self) -> str:
        """Its field, prediction and value, a line for each."""
        guess = f"{self.predicted.name} {self.confidence:.0%}" if self.predicted else ""
        return "\n".join(
            filter(None, [str(self.crop.field) if self.crop else "", guess, self.value])
        )


@dataclass
class TileStyle:
    """How all of a gallery's tiles are drawn: a picture's side, and the channels beside it."""

    side: int = SIDE
    channels: tuple[str, ...] = ()
    names: tuple[str, ...] = ()

    @property
    def size(self) -> QSize:
        """Of a tile, with its caption and its margin."""
        return QSize(self.side * (1 + len(self.channels)) + 6, self.side + _CAPTION + 6)


def as_image(picture: Picture) -> QImage:
    height, width, _ = picture.shape
    return QImage(picture.tobytes(), width, height, 3 * width, QImage.Format.Format_RGB888).copy()


def picture_of(crop: Crop, display: Mapping[str, DisplaySettings], style: TileStyle) -> QImage:
    """The channels blended as in the viewer, and then the style's one by one, all outlined."""
    return as_image(channel_strip(crop.images, crop.inside, display, style.side, style.channels))


def draw_tag(painter: QPainter, box: QRect, words: str) -> None:
    """Write in the top left corner of a picture, legibly whatever it shows."""
    metrics = painter.fontMetrics()
    fitted = metrics.elidedText(words, Qt.TextElideMode.ElideRight, box.width() - 4)
    tag = QRect(box.left(), box.top(), metrics.horizontalAdvance(fitted) + 4, metrics.height())
    painter.fillRect(tag, faded(QColor("black"), 0.6))
    painter.setPen(QColor("white"))
    painter.drawText(tag, CENTRED, fitted)


def _legible_on_black(colour: QColor) -> QColor:
    lightness = max(colour.lightnessF(), _LEAST_LIGHTNESS)
    return QColor.fromHslF(colour.hslHueF(), colour.hslSaturationF(), lightness)


class _TilePainter(QStyledItemDelegate):
    """Paints a tile. A label is a solid band of colour; a prediction is only coloured text."""

    def __init__(self, grid: "TileGrid") -> None:
        super().__init__(grid)
        self._grid = grid

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex) -> QSize:
        return self._grid.tile_style.size

    def paint(
        self, painter: QPainter | None, option: QStyleOptionViewItem, index: QModelIndex
    ) -> None:
        assert painter
        tile = self._grid.tiles[index.row()]
        box = option.rect.adjusted(3, 3, -3, -3)
        side = self._grid.tile_style.side
        band = QRect(box.left(), box.top() + side, box.width(), _CAPTION)
        painter.save()
        painter.setClipRect(option.rect, Qt.ClipOperation.IntersectClip)
        painter.fillRect(box, QColor("black"))
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        if picture := tile.picture:  # after a zoom it is stretched, until it is drawn again
            width = min(side * picture.width() // picture.height(), box.width())
            part = QRect(0, 0, width * picture.height() // side, picture.height())
            painter.drawImage(QRect(box.left(), box.top(), width, side), picture, part)
        set_text_size(painter, 10)
        for position, words in enumerate((tile.value, *self._grid.tile_style.names)):
            if words:
                draw_tag(painter, QRect(box.left() + position * side, box.top(), side, side), words)
        if phenotype := tile.label or tile.predicted:
            colour = QColor(phenotype.colour)
            painter.fillRect(band, colour if tile.label else QColor("black"))
            painter.setPen(legible_on(colour) if tile.label else _legible_on_black(colour))
            words = phenotype.name if tile.label else f"{tile.confidence:.0%} {phenotype.name}?"
            fitted = painter.fontMetrics().elidedText(
                words, Qt.TextElideMode.ElideRight, box.width()
            )
            painter.drawText(band, CENTRED, fitted)
        if option.state & QStyle.StateFlag.State_Selected:
            # Not a hue, which would be some phenotype's. Faint while the keys go elsewhere.
            ink = faded(option.palette.text().color(), 1 if self._grid.hasFocus() else 0.4)
            painter.setPen(QPen(ink, 3))
            painter.drawRect(option.rect.adjusted(1, 1, -2, -2))
        painter.restore()


class TileGrid(QListWidget):
    """A wrapping list of tiles.

    `on_key` returns whether it used a key; the rest move and select as in any list.
    """

    focused = Signal(object)

    def __init__(self, style: TileStyle, on_key: Callable[[QKeyEvent], bool]) -> None:
        super().__init__()
        self._style = style
        self.tiles: list[Tile] = []
        self._on_key = on_key
        self.setFlow(QListWidget.Flow.LeftToRight)
        self.setWrapping(True)
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.setItemDelegate(_TilePainter(self))
        self.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setMinimumHeight(SIDE + _CAPTION + 14)
        self.restyle()

    def sizeHint(self) -> QSize:
        return QSize(400, self.minimumHeight())

    @property
    def tile_style(self) -> TileStyle:
        return self._style

    def show_tiles(self, tiles: list[Tile]) -> None:
        self.clear()
        self.tiles = tiles
        self.addItems([""] * len(tiles))
        self.setCurrentRow(0)

    def rearrange(self, tiles: list[Tile]) -> None:
        """Show tiles in a new order, or with some gone, keeping the selection and scrolling."""
        if tiles != self.tiles:
            selected, row = set(self.selected), self.currentRow()
            bar = self.verticalScrollBar()
            assert bar is not None
            scrolled = bar.value()
            self.clear()
            self.tiles = tiles
            self.addItems([""] * len(tiles))
            rows = [n for n, tile in enumerate(tiles) if tile in selected]
            for each in rows or [min(row, len(tiles) - 1)] * bool(selected):
                self.setCurrentRow(each, QItemSelectionModel.SelectionFlag.Select)
            self.executeDelayedItemsLayout()
            bar.setValue(scrolled)
        for row, tile in enumerate(tiles):
            if item := self.item(row):
                item.setToolTip(tooltip(tile.description) if tile.crop else "")
        self.repaint_tiles()

    def restyle(self) -> None:
        """Follow a change of the tiles' size."""
        self.setGridSize(self.tile_style.size)

    @property
    def selected(self) -> list[Tile]:
        return [self.tiles[row] for row in sorted(index.row() for index in self.selectedIndexes())]

    def advance(self) -> None:
        """Select just the tile after the selection."""
        if rows := [index.row() for index in self.selectedIndexes()]:
            self.clearSelection()
            self.setCurrentRow(min(max(rows) + 1, self.count() - 1))
            if item := self.currentItem():
                item.setSelected(True)

    def repaint_tiles(self) -> None:
        if viewport := self.viewport():
            viewport.update()

    def focusInEvent(self, event: QFocusEvent | None) -> None:
        super().focusInEvent(event)
        self.focused.emit(self)

    def enterEvent(self, event: QEnterEvent | None) -> None:
        take_keys(self)

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        assert event
        if not self._on_key(event):
            super().keyPressEvent(event)
        event.accept()
