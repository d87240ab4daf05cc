"""The tab with the map of cells, its clusters and their typical cells."""

from functools import partial
from typing import Any

from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon, QImage, QPixmap
from qtpy.QtWidgets import QListWidget, QListWidgetItem, QSpinBox

from napari_cellpheno.progress import Progress, reported
from napari_cellpheno.project.exploring.maps import CLUSTERS, MAX_CLUSTERS, CellMap
from napari_cellpheno.project.exploring.plots import CellPlot
from napari_cellpheno.widgets.common.qt import column, row, text
from napari_cellpheno.widgets.explore.following import FollowingTab, Plotting
from napari_cellpheno.widgets.explore.selection import SelectionBar
from napari_cellpheno.widgets.explore.thumbnails import strip_maker
from napari_cellpheno.widgets.workbench import Workbench

_TYPICAL = 3
_SIDE = 52
_LIST_HEIGHT = 230


class MapTab(FollowingTab):
    """Similar cells lie together. Choosing a cluster selects its cells, the most typical first."""

    def __init__(self, bench: Workbench, selected: SelectionBar) -> None:
        super().__init__(bench, selected, "map", "Cluster")
        self._drawing = self.session.new_queue(self)
        self._listed: object = None
        self.count = QSpinBox()
        self.count.setRange(2, MAX_CLUSTERS)
        self.count.setValue(CLUSTERS)
        self.count.setKeyboardTracking(False)
        self.count.setMinimumWidth(90)
        self.clusters = QListWidget()
        self.clusters.setIconSize(QSize(_TYPICAL * _SIDE, _SIDE))
        self.clusters.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.clusters.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.clusters.setWordWrap(True)
        self.clusters.setSpacing(2)
        self.clusters.setFixedHeight(_LIST_HEIGHT)
        choices = row(text("Colour by", wrap=False), self.split, stretch=1)
        count = row(text("Clusters and their typical cells"), self.count, stretch=0)
        self.setLayout(
            column(choices, self.view, self.view.footer, count, self.clusters, stretch=1)
        )
        self.count.valueChanged.connect(self.refresh)
        self.clusters.currentRowChanged.connect(self._select_cluster)
        self.clusters.itemClicked.connect(lambda: self._select_cluster(self.clusters.currentRow()))

    def request(self) -> tuple[object, Plotting]:
        count = self.count.value()
        split: dict[str, Any] = {"by": self.split.by, "groups": self.split.groups}
        return count, lambda project, model, progress: project.explore.map(
            count, **split, model=model, progress=progress
        )

    def show_plot(self, plot: CellPlot | None, reason: str = "") -> None:
        super().show_plot(plot, reason)
        listed = (plot.cells, len(plot.clusters)) if isinstance(plot, CellMap) else None
        if listed == self._listed:
            return
        self._listed = listed
        self._drawing.cancel()
        self.clusters.clear()
        if isinstance(plot, CellMap):
            self._list_clusters(plot)

    def _list_clusters(self, found: CellMap) -> None:
        blank = QPixmap(self.clusters.iconSize())  # so that no row moves as its cells arrive
        blank.fill(Qt.GlobalColor.black)
        for each in found.clusters:
            share = len(each.members) / len(found.cells)
            lines = [f"Cluster {each.number}: {share:.1%}", "; ".join(each.traits)]
            item = QListWidgetItem("\n".join(lines))
            item.setIcon(QIcon(blank))
            self.clusters.addItem(item)
        strip = strip_maker(self.bench, round(_SIDE * self.devicePixelRatioF()))

        def draw(progress: Progress) -> None:
            for each in reported(found.clusters, "Cutting out cells", progress):
                picture = strip(found.select_cluster(each.number).places(_TYPICAL))
                self._drawing.post(partial(self._show_typical, each.number - 1, picture))

        self._drawing.submit(draw)

    def _show_typical(self, position: int, picture: QImage) -> None:
        if item := self.clusters.item(position):
            icon = QIcon(QPixmap.fromImage(picture))
            icon.addPixmap(QPixmap.fromImage(picture), QIcon.Mode.Selected)  # or Qt would tint it
            item.setIcon(icon)

    def _select_cluster(self, position: int) -> None:
        if isinstance(self.plot, CellMap) and position >= 0:
            self.selected.select(partial(self.plot.select_cluster, position + 1))
