"""A read-only table of any length."""

from typing import Any

import pandas as pd
from qtpy.QtCore import QAbstractTableModel, QModelIndex, QSize, Qt
from qtpy.QtWidgets import QAbstractItemView, QTableView

from napari_cellpheno.results.report.html import as_text
from napari_cellpheno.results.report.tables import FORMATS

_ROW_HEIGHT = 20
_ROWS_MEASURED = 50


class _Model(QAbstractTableModel):
    """Qt's view of a DataFrame, with values formatted as in the report."""

    def __init__(self) -> None:
        super().__init__()
        self.table = pd.DataFrame()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.table)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.table.columns)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        value = self.table.iat[index.row(), index.column()]
        return as_text(value, FORMATS.get(self.table.columns[index.column()]))

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> Any:
        wanted = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        return str(self.table.columns[section]) if wanted else None


class TableView(QTableView):
    """A read-only view of a DataFrame, in which one row can be selected."""

    def __init__(self) -> None:
        super().__init__()
        self._model = _Model()
        self.setModel(self._model)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setShowGrid(False)
        self.setWordWrap(False)
        rows, columns = self.verticalHeader(), self.horizontalHeader()
        assert rows is not None and columns is not None
        rows.hide()
        rows.setDefaultSectionSize(_ROW_HEIGHT)
        columns.setResizeContentsPrecision(_ROWS_MEASURED)
        columns.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        columns.setMaximumSectionSize(220)

    def sizeHint(self) -> QSize:
        """A small size: the table takes the room that is left, and scrolls by itself."""
        return QSize(200, 4 * _ROW_HEIGHT)

    @property
    def table(self) -> pd.DataFrame:
        return self._model.table

    def show_table(self, table: pd.DataFrame | None) -> None:
        """Show a table. None empties the view."""
        self._model.beginResetModel()
        self._model.table = pd.DataFrame() if table is None else table
        self._model.endResetModel()
        self.resizeColumnsToContents()
