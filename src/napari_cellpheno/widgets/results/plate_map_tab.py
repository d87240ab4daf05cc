"""The Results dock's tab for typing or pasting treatments and doses on a plate."""

from collections.abc import Callable

from qtpy.QtCore import QAbstractItemModel, QModelIndex, Qt, Signal
from qtpy.QtGui import QKeyEvent, QKeySequence
from qtpy.QtWidgets import (
    QApplication,
    QHeaderView,
    QLineEdit,
    QStyledItemDelegate,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import plate_shape, well_name
from napari_cellpheno.plates.tables.pasted import copied_text, pasted_values
from napari_cellpheno.project.inputs.plate_maps import variables_to_edit
from napari_cellpheno.widgets.common.charts import BLUE, CENTRED, faded
from napari_cellpheno.widgets.common.keys import use_history_key
from napari_cellpheno.widgets.common.qt import (
    button,
    column,
    combo_box,
    row,
    set_choices,
    shortcut_text,
    text,
)
from napari_cellpheno.widgets.state.session import Session

_Key = QKeySequence.StandardKey


class _Typing(QStyledItemDelegate):
    """Hands on what was typed. The grid shows it once the project has stored it."""

    def __init__(self, parent: QWidget, typed: Callable[[str], object]) -> None:
        super().__init__(parent)
        self._typed = typed

    def setModelData(
        self, editor: QWidget | None, model: QAbstractItemModel | None, index: QModelIndex
    ) -> None:
        if isinstance(editor, QLineEdit) and editor.isModified():
            editor.setModified(False)
            self._typed(editor.text())


class WellGrid(QTableWidget):
    """One column of a plate map, laid out as the plate. It is edited like a spreadsheet."""

    edited = Signal(dict)
    """The new text of some wells."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.values: dict[str, str] = {}
        self._editing: list[str] = []
        self.setItemDelegate(_Typing(self, lambda typed: self._set(self._editing, typed)))
        self.setWordWrap(False)
        for header in (self.horizontalHeader(), self.verticalHeader()):
            assert header is not None
            header.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)

    def show_wells(self, imaged: list[str], values: dict[str, str]) -> None:
        """Lay out the plate with its imaged wells tinted. The selection is kept."""
        self.values = values
        rows, columns = plate_shape([*imaged, *values])
        self.setRowCount(rows)
        self.setColumnCount(columns)
        self.setVerticalHeaderLabels(well_name(n + 1, 1)[:-2] for n in range(rows))
        tinted = set(imaged)
        for down in range(rows):
            for across in range(columns):
                well = well_name(down + 1, across + 1)
                if (item := self.item(down, across)) is None:
                    self.setItem(down, across, item := QTableWidgetItem())
                    item.setTextAlignment(CENTRED)
                if item.text() != values.get(well, ""):  # setting it would empty an open editor
                    item.setText(values.get(well, ""))
                if item.background() != (tint := faded(BLUE, 0.18 * (well in tinted))):
                    item.setBackground(tint)
        widest = max(map(self.fontMetrics().horizontalAdvance, {"0000", *values.values()}))
        if header := self.horizontalHeader():
            header.setMinimumSectionSize(widest + 14)

    @property
    def selected(self) -> list[str]:
        return [well_name(each.row() + 1, each.column() + 1) for each in self.selectedIndexes()]

    def edit(  # type: ignore[override]
        self, index: QModelIndex, trigger: QTableWidget.EditTrigger, event: QKeyEvent | None
    ) -> bool:
        # A click elsewhere ends the typing, and by then has selected other wells.
        if self.state() != QTableWidget.State.EditingState:
            self._editing = self.selected or [well_name(index.row() + 1, index.column() + 1)]
        return super().edit(index, trigger, event)

    def _set(self, wells: list[str], value: str) -> None:
        self.edited.emit(dict.fromkeys(wells, value))

    def paste(self) -> None:
        clipboard = QApplication.clipboard()
        assert clipboard
        shape = self.rowCount(), self.columnCount()
        try:
            self.edited.emit(pasted_values(clipboard.text(), self.selected, shape))
        except CellphenoError as error:
            self._session.show_error(error)

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        clipboard = QApplication.clipboard()
        assert event and clipboard
        if event.matches(_Key.Paste):
            self.paste()
        elif event.matches(_Key.Copy) and self.selected:
            clipboard.setText(copied_text(self.values, self.selected))
        elif event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self._set(self.selected, "")
        elif not use_history_key(event, self._session):
            super().keyPressEvent(event)
        event.accept()


class PlateMapTab(QWidget):
    """What is in each well. Every edit is one step of the project's history."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.plates, self.variable = combo_box(), combo_box()
        self.variable.setEditable(True)
        self.variable.setMinimumContentsLength(14)
        self.variable.setToolTip("Type a name, such as Cell line, and press Enter to add a column.")
        self.grid = WellGrid(session)
        self.caption = text(
            "Select wells and type, or paste a block from a spreadsheet. Give doses with their "
            f"unit, as 10 nM. Delete empties wells, and {shortcut_text('Ctrl+Z')} undoes."
        )
        self.paste = button("Paste", self.grid.paste)
        top = row(self.plates, text("Column", wrap=False), self.variable, self.paste, stretch=2)
        self.plates.setMinimumContentsLength(14)
        self.setLayout(column(top, self.caption, self.grid, stretch=2))
        self.plates.activated.connect(self._show)
        self.variable.activated.connect(self._show)
        self.grid.edited.connect(self._store)
        session.fields_changed.connect(self._list_plates)
        self._list_plates()

    def _list_plates(self) -> None:
        plates = {field.plate: field.plate_id for field in self._session.fields if field.well}
        set_choices(self.plates, plates.items())
        self.plates.setVisible(len(plates) > 1)
        self.setEnabled(bool(plates))
        if project := self._session.project:
            set_choices(self.variable, ((n, None) for n in variables_to_edit(project.catalog)))
        self._show()

    def _show(self) -> None:
        project = self._session.project
        plate_id = self.plates.currentData()
        if project and plate_id:
            imaged = [f.well for f in self._session.fields if f.plate_id == plate_id and f.well]
            values = project.catalog.plate(plate_id).plate_map.get(self._column, {})
            self.grid.show_wells(imaged, values)

    @property
    def _column(self) -> str:
        """The column on show, and not a name that is still being typed."""
        return self.variable.itemText(self.variable.currentIndex())

    def _store(self, values: dict[str, str]) -> None:
        plate_id, variable = self.plates.currentData(), self._column
        session = self._session

        def done(notes: object) -> None:
            session.show_info(notes)
            session.fields_changed.emit()

        if values:
            session.edit(
                lambda project: project.results.edit_wells(plate_id, variable, values), done
            )
