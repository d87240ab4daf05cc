"""A read-only, sortable table of any length, which never shows part of a number."""

from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtCore import QAbstractTableModel, QModelIndex, QSize, Qt
from qtpy.QtWidgets import QAbstractItemView, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from napari_cellpheno.results.report.html import as_text
from napari_cellpheno.results.report.ordering import reading_order
from napari_cellpheno.results.report.tables import FORMATS
from napari_cellpheno.widgets.common.qt import tooltip

_ROW_HEIGHT = 20
_PADDING = 18
_LONGEST_MEASURED = 20


class _Model(QAbstractTableModel):
    """Qt's view of a DataFrame, with values formatted as in the report."""

    def __init__(self) -> None:
        super().__init__()
        self.table = pd.DataFrame()
        self.order: list[int] = []

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.table)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.table.columns)

    def text(self, row: int, column: int) -> str:
        """A value as it is shown, by its position in the unsorted table."""
        return as_text(self.table.iat[row, column], FORMATS.get(self.table.columns[column]))

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole):
            return None
        shown = self.text(self.order[index.row()], index.column())
        return shown if role == Qt.ItemDataRole.DisplayRole else tooltip(shown)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> Any:
        wanted = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        return str(self.table.columns[section]) if wanted else None

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self.beginResetModel()
        if 0 <= column < self.columnCount():
            descending = order == Qt.SortOrder.DescendingOrder
            self.order = reading_order(self.table.iloc[:, column].tolist(), descending=descending)
        else:
            self.order = list(range(len(self.table)))
        self.endResetModel()

    def longest(self, column: int) -> list[str]:
        """The texts of a column that may be its widest, found without formatting every row."""
        values = self.table.iloc[:, column]
        if pd.api.types.is_numeric_dtype(values):
            numbers = values.to_numpy(float, na_value=np.nan)
            rows = np.argsort(numbers)[: np.count_nonzero(~np.isnan(numbers))]
            zero = np.searchsorted(numbers[rows], 0), np.searchsorted(numbers[rows], 0, "right")
            # Both ends, both sides of zero, and some between.
            picks = [*np.linspace(0, len(rows) - 1, _LONGEST_MEASURED), zero[0] - 1, zero[1]]
            rows = rows.take(np.array(picks, int), mode="clip") if len(rows) else rows
        else:
            rows = np.argsort([-len(str(value)) for value in values.tolist()])[:_LONGEST_MEASURED]
        return [self.text(row, column) for row in rows.tolist()]


class _WholeValues(QStyledItemDelegate):
    """Shows an ellipsis for a value that its column or the table's edge would cut."""

    def __init__(self, view: QTableView) -> None:
        super().__init__(view)
        self._view = view

    def initStyleOption(self, option: QStyleOptionViewItem | None, index: QModelIndex) -> None:
        super().initStyleOption(option, index)
        viewport = self._view.viewport()
        assert option and viewport
        room = option.rect.intersected(viewport.rect()).width()
        shown = option.text or ""
        needed = option.fontMetrics.horizontalAdvance(shown) + _PADDING // 2
        if room < needed and room < viewport.width() and any(map(str.isdigit, shown)):
            option.text = "…"


class TableView(QTableView):
    """A read-only view of a DataFrame. A click on a heading sorts by it."""

    def __init__(self) -> None:
        super().__init__()
        self._model = _Model()
        self._sorted_by: tuple[str, Qt.SortOrder] | None = None
        self.setModel(self._model)
        self.setItemDelegate(_WholeValues(self))
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setShowGrid(False)
        self.setWordWrap(False)
        rows, columns = self.verticalHeader(), self.horizontalHeader()
        assert rows is not None and columns is not None
        rows.hide()
        rows.setDefaultSectionSize(_ROW_HEIGHT)
        columns.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        columns.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        columns.setSortIndicatorShown(True)
        columns.setSectionsClickable(True)
        columns.sortIndicatorChanged.connect(self._model.sort)
        columns.sectionClicked.connect(self._remember_sorting)
        self._header = columns

    def sizeHint(self) -> QSize:
        """A small size: the table takes the room that is left, and scrolls by itself."""
        return QSize(200, 4 * _ROW_HEIGHT)

    def sizeHintForColumn(self, column: int) -> int:
        widths = map(self.fontMetrics().horizontalAdvance, self._model.longest(column))
        return max(widths, default=0) + _PADDING

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        super().scrollContentsBy(dx, dy)
        if dx and (viewport := self.viewport()):
            viewport.update()  # other values are now at the edge

    @property
    def table(self) -> pd.DataFrame:
        """The table, in the order in which it is shown."""
        return self._model.table.iloc[self._model.order]

    def given_row(self, index: QModelIndex) -> int:
        """The position that a shown row has in the table as it was given."""
        return self._model.order[index.row()]

    def _remember_sorting(self, column: int) -> None:
        self._sorted_by = str(self._model.table.columns[column]), self._header.sortIndicatorOrder()

    def show_table(self, table: pd.DataFrame | None) -> None:
        """Show a table, sorted by the heading last clicked if it has that. None empties it."""
        self._model.beginResetModel()
        self._model.table = pd.DataFrame() if table is None else table
        self._model.order = list(range(len(self._model.table)))
        self._model.endResetModel()
        name, order = self._sorted_by or (None, Qt.SortOrder.AscendingOrder)
        names = list(map(str, self._model.table.columns))
        column = names.index(name) if name in names else -1
        self._header.blockSignals(True)
        self._header.setSortIndicator(column, order)
        self._header.blockSignals(False)
        self._model.sort(column, order)
        self.resizeColumnsToContents()
