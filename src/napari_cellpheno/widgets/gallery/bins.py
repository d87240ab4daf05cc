"""The gallery's bins: one for each phenotype's labels, and one for cells with none."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from qtpy.QtCore import QPoint, Qt, Signal
from qtpy.QtGui import QColor, QKeyEvent, QMouseEvent, QResizeEvent
from qtpy.QtWidgets import QApplication, QFrame, QScrollArea, QWidget

from napari_cellpheno.project import Phenotype
from napari_cellpheno.widgets.canvas.bindings import DIGITS
from napari_cellpheno.widgets.common.charts import legible_on
from napari_cellpheno.widgets.common.qt import column, row, text
from napari_cellpheno.widgets.gallery.tiles import Tile, TileGrid, TileStyle

_SCROLL_BAR = 26
_MOST_SHRINKING = 0.2


class Bin(TileGrid):
    """The tiles of one phenotype, or with None the unlabelled ones. They can be dragged out."""

    dragged = Signal(QPoint)
    dropped = Signal(QPoint)

    def __init__(
        self, phenotype: Phenotype | None, style: TileStyle, on_key: Callable[[QKeyEvent], bool]
    ) -> None:
        super().__init__(style, on_key)
        self.phenotype = phenotype
        self.heading = text()
        self.heading.setWordWrap(False)
        colour = QColor(phenotype.colour if phenotype else "#777777")
        self.heading.setStyleSheet(
            f"background: {colour.name()}; color: {legible_on(colour).name()}; padding: 2px"
        )
        self._pressed: QPoint | None = None
        self._is_dragging = False
        self._holds_selection = False

    @property
    def tile_style(self) -> TileStyle:
        """The gallery's, or a little smaller if one more column of tiles then fits."""
        style = super().tile_style
        room, width = self.width() - _SCROLL_BAR, style.size.width()
        spare = room // (room // width + 1) - width
        if room < width or -spare > _MOST_SHRINKING * width:
            return style
        return replace(style, side=style.side + spare // (1 + len(style.channels)))

    def restyle(self) -> None:
        self.setMinimumWidth(super().tile_style.size.width() + _SCROLL_BAR)
        super().restyle()

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        self.restyle()
        super().resizeEvent(event)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        assert event
        at = event.position().toPoint()
        item = self.itemAt(at)
        is_plain = event.button() == Qt.MouseButton.LeftButton and not event.modifiers()
        self._pressed = at if item and is_plain else None
        # A press on the selection may start to drag it all, so it selects only on release.
        self._holds_selection = bool(item and is_plain and item.isSelected())
        if not self._holds_selection:
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        assert event
        if self._pressed is None:
            super().mouseMoveEvent(event)
            return
        travel = (event.position().toPoint() - self._pressed).manhattanLength()
        if self._is_dragging or travel >= QApplication.startDragDistance():
            self._is_dragging = True
            self.setCursor(Qt.CursorShape.DragMoveCursor)
            self.dragged.emit(event.globalPosition().toPoint())

    def mouseReleaseEvent(self, event: QMouseEvent | None) -> None:
        assert event
        was_dragging, self._is_dragging, self._pressed = self._is_dragging, False, None
        if was_dragging:
            self.unsetCursor()
            self.dropped.emit(event.globalPosition().toPoint())
            return
        if self._holds_selection:
            super().mousePressEvent(event)
        super().mouseReleaseEvent(event)


class Bins(QScrollArea):
    """The bins, side by side. Tiles that are dragged to another are to take its label."""

    moved = Signal(list, object)
    """Tiles, and the phenotype of the bin that they were dropped in, or None."""
    bin_added = Signal(object)

    def __init__(self, style: TileStyle, on_key: Callable[[QKeyEvent], bool]) -> None:
        super().__init__()
        self._style = style
        self._on_key = on_key
        self.bins: list[Bin] = []
        self._current = 0
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)

    @property
    def current(self) -> Bin | None:
        """The bin that the keys last went to."""
        return self.bins[min(self._current, len(self.bins) - 1)] if self.bins else None

    def show_tiles(
        self, tiles: Sequence[Tile], phenotypes: Sequence[Phenotype], counts: Mapping[int, int]
    ) -> None:
        """Put each tile in its label's bin. `counts` are of all labels, by phenotype id."""
        if [each.phenotype for each in self.bins] != [None, *phenotypes]:
            self._lay_out(phenotypes)
        for key, each in zip([" ", *DIGITS.ljust(len(phenotypes))], self.bins, strict=False):
            wanted = each.phenotype and each.phenotype.id
            each.rearrange([t for t in tiles if t.crop and (t.label and t.label.id) == wanted])
            title = f"Unlabelled: {each.count():,}"
            if each.phenotype:
                total = max(counts.get(each.phenotype.id, 0), each.count())
                title = f"{key} {each.phenotype.name}: {each.count():,} of {total:,}"
            each.heading.setText(title.strip())

    def _lay_out(self, phenotypes: Sequence[Phenotype]) -> None:
        self.bins = [Bin(each, self._style, self._on_key) for each in (None, *phenotypes)]
        inner = QWidget()
        inner.setLayout(row(*(column(each.heading, each, stretch=1) for each in self.bins)))
        if old := self.takeWidget():
            old.deleteLater()
        self.setWidget(inner)
        for each in self.bins:
            each.focused.connect(self._enter)
            each.dragged.connect(self._point_at)
            each.dropped.connect(self._drop)
            self.bin_added.emit(each)

    def _enter(self, entered: Bin) -> None:
        if entered in self.bins:
            self._current = self.bins.index(entered)

    def _target(self, at: QPoint) -> Bin | None:
        """The bin in sight at a point of the screen, other than the one being dragged from."""
        for each in self.bins:
            is_under = each.visibleRegion().boundingRect().contains(each.mapFromGlobal(at))
            if is_under and each is not self.sender():
                return each
        return None

    def _point_at(self, at: QPoint) -> None:
        if inner := self.widget():
            inside = inner.mapFromGlobal(at)
            self.ensureVisible(inside.x(), inside.y(), 30, 0)
        self._frame(self._target(at))

    def _frame(self, target: Bin | None) -> None:
        for each in self.bins:
            colour = each.phenotype.colour if each.phenotype else "#777777"
            frame = f"QListWidget {{ border: 3px solid {colour} }}" if each is target else ""
            if frame != each.styleSheet():
                each.setStyleSheet(frame)

    def _drop(self, at: QPoint) -> None:
        source, target = self.sender(), self._target(at)
        self._frame(None)
        if target is not None and isinstance(source, Bin):
            self.moved.emit(source.selected, target.phenotype)
