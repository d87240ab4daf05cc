"""The gallery's grid of thumbnails."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from qtpy.QtCore import QModelIndex, QRect, QSize, Qt
from qtpy.QtGui import QColor, QEnterEvent, QImage, QKeyEvent, QPainter, QPen
from qtpy.QtWidgets import (
    QAbstractItemView,
    QListWidget,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from napari_cellpheno.project import Phenotype, Place
from napari_cellpheno.project.outputs.crops import Crop
from napari_cellpheno.results.figures.composites import DisplaySettings, thumbnail
from napari_cellpheno.widgets.common.charts import CENTRED, faded, legible_on, set_text_size
from napari_cellpheno.widgets.common.qt import take_keys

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


def picture_of(crop: Crop, display: Mapping[str, DisplaySettings]) -> QImage:
    """The channels blended as in the viewer, with the cell outlined."""
    pixels = thumbnail(crop.images, crop.inside, display, SIDE).tobytes()
    return QImage(pixels, SIDE, SIDE, 3 * SIDE, QImage.Format.Format_RGB888).copy()


def _legible_on_black(colour: QColor) -> QColor:
    lightness = max(colour.lightnessF(), _LEAST_LIGHTNESS)
    return QColor.fromHslF(colour.hslHueF(), colour.hslSaturationF(), lightness)


class _TilePainter(QStyledItemDelegate):
    """Paints a tile. A label is a solid band of colour; a prediction is only coloured text."""

    def __init__(self, grid: "TileGrid") -> None:
        super().__init__(grid)
        self._grid = grid

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex) -> QSize:
        return QSize(SIDE + 6, SIDE + _CAPTION + 6)

    def paint(
        self, painter: QPainter | None, option: QStyleOptionViewItem, index: QModelIndex
    ) -> None:
        assert painter
        tile = self._grid.tiles[index.row()]
        box = option.rect.adjusted(3, 3, -3, -3)
        band = QRect(box.left(), box.top() + SIDE, SIDE, _CAPTION)
        painter.save()
        painter.fillRect(box, QColor("black"))
        if tile.picture:
            painter.drawImage(box.topLeft(), tile.picture)
        set_text_size(painter, 10)
        if phenotype := tile.label or tile.predicted:
            colour = QColor(phenotype.colour)
            painter.fillRect(band, colour if tile.label else QColor("black"))
            painter.setPen(legible_on(colour) if tile.label else _legible_on_black(colour))
            words = phenotype.name if tile.label else f"{tile.confidence:.0%} {phenotype.name}?"
            fitted = painter.fontMetrics().elidedText(words, Qt.TextElideMode.ElideRight, SIDE)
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

    def __init__(self, on_key: Callable[[QKeyEvent], bool]) -> None:
        super().__init__()
        self.tiles: list[Tile] = []
        self._on_key = on_key
        self.setFlow(QListWidget.Flow.LeftToRight)
        self.setWrapping(True)
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setUniformItemSizes(True)
        self.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.setItemDelegate(_TilePainter(self))
        self.setMinimumHeight(SIDE + _CAPTION + 14)

    def sizeHint(self) -> QSize:
        return QSize(400, self.minimumHeight())

    def show_tiles(self, tiles: list[Tile]) -> None:
        self.clear()
        self.tiles = tiles
        self.addItems([""] * len(tiles))
        self.setCurrentRow(0)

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

    def enterEvent(self, event: QEnterEvent | None) -> None:
        take_keys(self)

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        assert event
        if not self._on_key(event):
            super().keyPressEvent(event)
        event.accept()
