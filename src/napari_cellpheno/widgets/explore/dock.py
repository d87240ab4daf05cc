"""The Explore dock: plots, gates, the map of cells, and one cell's measurements."""

import napari
from qtpy.QtCore import QEvent
from qtpy.QtWidgets import QTabWidget

from napari_cellpheno.widgets.common.qt import column
from napari_cellpheno.widgets.dock import Dock
from napari_cellpheno.widgets.explore.cell_tab import CellTab
from napari_cellpheno.widgets.explore.map_tab import MapTab
from napari_cellpheno.widgets.explore.plot_tab import PlotTab
from napari_cellpheno.widgets.explore.selection import SelectionBar


class ExploreDock(Dock):
    """Three views of single cells, and the selection that they share."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        self.selected = SelectionBar(self.bench)
        self.plot = PlotTab(self.bench, self.selected)
        self.map = MapTab(self.bench, self.selected)
        self.cell = CellTab(self.bench, self.selected)
        self.tabs = QTabWidget()
        for tab, title in ((self.plot, "Plot"), (self.map, "Map"), (self.cell, "One cell")):
            self.tabs.addTab(tab, title)
        self.lay_out_as_panel(column(self.tabs), self.selected)

    def changeEvent(self, event: QEvent | None) -> None:
        if event is not None and event.type() == QEvent.Type.ParentChange and not self.parent():
            self.selected.clear()  # with the dock gone, nothing would move or remove the rings
        super().changeEvent(event)
