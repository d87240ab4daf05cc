"""What our docks have in common."""

from collections.abc import Callable
from pathlib import Path

import napari
from qtpy.QtWidgets import QFileDialog, QFrame, QLayout, QScrollArea, QWidget

from napari_cellpheno.widgets.parts import Status, column
from napari_cellpheno.widgets.workbench import Workbench

TABLES = "Tables (*.csv *.tsv *.txt *.xlsx *.parquet *.xml);;All files (*)"


class Dock(QWidget):
    """Docks can be opened and closed in any order: each starts from the session as it is."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.bench = Workbench.of(napari_viewer)
        self.bench.attach(self)
        self.session, self.learning = self.bench.session, self.bench.learning

    def lay_out_as_panel(self, content: QLayout) -> None:
        """The content scrolls on a small screen; messages and progress stay in sight below it."""
        inner, scroll = QWidget(), QScrollArea()
        inner.setLayout(content)
        scroll.setWidget(inner)
        scroll.setWidgetResizable(True)
        scroll.setFrameShape(QFrame.Shape.NoFrame)
        self.status = Status(self.session)
        layout = column(scroll, self.status, stretch=0)
        layout.setContentsMargins(6, 4, 6, 4)
        self.setLayout(layout)
        self.setMinimumWidth(400)

    def with_folder(self, title: str, use: Callable[[Path], object]) -> None:
        if chosen := QFileDialog.getExistingDirectory(self, title):
            use(Path(chosen))

    def with_file(self, title: str, kinds: str, use: Callable[[Path], object]) -> None:
        if chosen := QFileDialog.getOpenFileName(self, title, "", kinds)[0]:
            use(Path(chosen))

    def with_cell_table(self, use: Callable[[Path], object]) -> None:
        kinds = "Tables and databases (*.csv *.tsv *.parquet *.sqlite *.db);;All files (*)"
        self.with_file("CellProfiler's Image.csv or database, or a table of cells", kinds, use)

    def with_new_file(self, title: str, name: str, use: Callable[[Path], object]) -> None:
        """`name` is suggested, and its extension is added if the user types none."""
        if chosen := QFileDialog.getSaveFileName(self, title, name)[0]:
            path = Path(chosen)
            use(path if path.suffix else path.with_suffix(Path(name).suffix))
