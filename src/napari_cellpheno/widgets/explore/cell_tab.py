"""The tab with one cell's measurements, and what in them speaks for its phenotype."""

import math
from typing import Any

import napari
from qtpy.QtCore import Qt, QTimer
from qtpy.QtGui import QHideEvent, QImage, QPixmap, QShowEvent
from qtpy.QtWidgets import QLabel, QLineEdit, QListWidget, QWidget

from napari_cellpheno.progress import Progress
from napari_cellpheno.project import Place
from napari_cellpheno.project.exploring.inspection import Inspection
from napari_cellpheno.results.feature_names import search_features
from napari_cellpheno.widgets.common.qt import column, row, text
from napari_cellpheno.widgets.explore.selection import SelectionBar
from napari_cellpheno.widgets.explore.thumbnails import strip_maker
from napari_cellpheno.widgets.workbench import Workbench

_HINT = "Rest the pointer on a cell in the image, or click one in a plot."
_REST_MS = 400  # longer than crossing a cell takes, on the way to this panel
_SIDE = 88
_LEAST_EVIDENCE = 0.005


class CellTab(QWidget):
    """Inspects the cell on which the pointer rests, or the one that was clicked in a plot."""

    def __init__(self, bench: Workbench, selected: SelectionBar) -> None:
        super().__init__()
        self._bench = bench
        self._session = session = bench.session
        self._selected = selected
        self._queue = session.new_queue(self)
        self._place: Place | None = None
        self._hovered: Place | None = None
        self.inspection: Inspection | None = None
        self.picture = QLabel()
        self.picture.setFixedSize(_SIDE, _SIDE)
        self.picture.setScaledContents(True)
        self.summary = text(_HINT)
        self.search = QLineEdit()
        self.search.setPlaceholderText("Search: size, brightness, texture, a channel…")
        self.list = QListWidget()
        self.list.setUniformItemSizes(True)
        self.list.setSpacing(3)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        heading = row(self.picture, self.summary, stretch=1)
        self.setLayout(column(heading, self.search, self.list, stretch=2))
        self._resting = QTimer(self)
        self._resting.setSingleShot(True)
        self._resting.setInterval(_REST_MS)
        self._resting.timeout.connect(lambda: self.inspect(self._hovered))
        self.search.textChanged.connect(self._fill)
        selected.changed.connect(self._follow_selection)
        session.project_changed.connect(self._forget)
        session.fields_changed.connect(self._forget)
        session.channels_renamed.connect(self._refresh)
        bench.learning.models_changed.connect(self._refresh)

    def showEvent(self, event: QShowEvent | None) -> None:
        if self._hover not in self._bench.viewer.mouse_move_callbacks:
            self._bench.viewer.mouse_move_callbacks.append(self._hover)
        self._refresh()

    def hideEvent(self, event: QHideEvent | None) -> None:
        if self._hover in self._bench.viewer.mouse_move_callbacks:
            self._bench.viewer.mouse_move_callbacks.remove(self._hover)

    def _hover(self, viewer: napari.Viewer, event: Any) -> None:
        view = self._session.view
        pixel = self._bench.canvas.pixel_at(event)
        at = view.row_at(*pixel) if view and pixel else None
        if view and view.cells and at is not None:
            [self._hovered] = view.cells.places(view.field.id, [at])
            self._resting.start()
        else:
            self._resting.stop()

    def enterEvent(self, event: object) -> None:
        self._resting.stop()  # the last cell on the way here was only crossed

    def _follow_selection(self) -> None:
        if len(self._selected.places) == 1:
            self.inspect(self._selected.places[0])

    def _forget(self) -> None:
        self._place = self._hovered = None
        self._queue.cancel()
        self._show((None, QImage()))

    def inspect(self, place: Place | None) -> None:
        """Show the cell at a place, now or when the tab is next in sight."""
        if place != self._place:
            self._place = place
            self._refresh()

    def _refresh(self) -> None:
        project, place, model = self._session.project, self._place, self._bench.learning.shown
        if project and place and self.isVisible():
            strip = strip_maker(self._bench, round(_SIDE * self.devicePixelRatioF()))

            def work(_: Progress) -> tuple[Inspection, QImage]:
                return project.explore.inspect(place, model=model), strip([place])

            self._queue.submit(work, self._show, supersede=True)

    def _show(self, found: tuple[Inspection | None, QImage]) -> None:
        self.inspection, picture = found
        self.picture.setPixmap(QPixmap.fromImage(picture))
        self.summary.setText(self.inspection.summary() if self.inspection else _HINT)
        self._fill()

    def _fill(self) -> None:
        self.list.clear()
        if self.inspection:
            table, words = self.inspection.table.set_index("Feature"), self.search.text().strip()
            channels = self._session.channel_names
            wanted = search_features(table.index, words, channels) if words else list(table.index)
            names = [phenotype.name for phenotype, _ in self.inspection.likeliest]
            rows = table.loc[wanted, ["Name", "Value", "Percentile", "Evidence"]].to_numpy()
            self.list.addItems(
                f"{name}\n    {_reading(names, *numbers)}" for name, *numbers in rows
            )


def _reading(phenotypes: list[str], value: float, percentile: float, evidence: float) -> str:
    """A feature's value, its place among the screen's, and which of two phenotypes it favours."""
    words = "no value" if math.isnan(value) else f"{value:.4g}, above {percentile:.0f}% of cells"
    if abs(evidence) >= _LEAST_EVIDENCE:
        words += f" · for {phenotypes[evidence < 0]}: {abs(evidence):.2f}"
    return words
