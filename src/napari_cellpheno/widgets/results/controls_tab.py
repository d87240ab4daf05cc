"""The Results dock's tab for marking control wells and reading Z′."""

from functools import partial

import pandas as pd
from qtpy.QtCore import QRectF, Qt, Signal
from qtpy.QtGui import QColor, QMouseEvent, QPainter, QPen
from qtpy.QtWidgets import QWidget

from napari_cellpheno.project import Project
from napari_cellpheno.results.figures.screen import plate_heatmap
from napari_cellpheno.results.report.tables import READOUT_COLUMNS, format_quality
from napari_cellpheno.results.stats.metadata import PLATE, WELL
from napari_cellpheno.results.stats.plate_design import Role
from napari_cellpheno.results.stats.screen_assay import ScreenAssay
from napari_cellpheno.widgets.common.charts import CENTRED, set_text_size
from napari_cellpheno.widgets.common.heatmap import Heatmap
from napari_cellpheno.widgets.common.qt import (
    button,
    column,
    combo_box,
    row,
    set_choices,
    shortcut_text,
    text,
)
from napari_cellpheno.widgets.common.saving import SaveButton
from napari_cellpheno.widgets.common.side_by_side import SideBySide
from napari_cellpheno.widgets.results.tabs import AssayTab
from napari_cellpheno.widgets.state.session import Session
from napari_cellpheno.wording import counted

_SIGNS = {"negative": "−", "positive": "+", "empty": "×"}
_MARKS: dict[str, Role | None] = {
    "− Negative": "negative",
    "+ Positive": "positive",
    "Sample": "sample",
    "× Empty": "empty",
    "As in the plate map": None,
}
_ADDING = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier


class RoleMap(Heatmap):
    """A plate heatmap with a sign on each control. A click or a drag only selects wells."""

    selection_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setMinimumHeight(220)
        self.roles: dict[str, Role] = {}
        self.selected: list[str] = []
        self._dragged: QRectF | None = None
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)

    def select(self, wells: list[str]) -> None:
        self.selected = wells
        self.selection_changed.emit()
        self.update()

    def draw(self, painter: QPainter) -> None:
        super().draw(painter)
        for well, role in self.roles.items():
            if role in _SIGNS:
                box = self.box(well)
                inset = box.width() / 5
                painter.fillRect(box.adjusted(inset, inset, -inset, -inset), QColor("white"))
                painter.setPen(QColor("black"))
                set_text_size(painter, 0.6 * box.width())
                painter.drawText(box, CENTRED, _SIGNS[role])
        painter.setPen(QPen(self.ink, 3))
        for well in self.selected:
            painter.drawRect(self.box(well))
        if self._dragged is not None:
            painter.setPen(self.ink)
            painter.drawRect(self._dragged)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if event and event.button() == Qt.MouseButton.LeftButton:
            self._dragged = QRectF(event.position(), event.position())

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        super().mouseMoveEvent(event)
        if event and self._dragged is not None:
            self._dragged.setBottomRight(event.position())
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent | None) -> None:
        if event and self._dragged is not None:
            block = QRectF(self._dragged.topLeft(), event.position()).normalized()
            block.adjust(0, 0, 0.01, 0.01)  # a click has no area, and would intersect nothing
            self._dragged = None
            kept = self.selected if event.modifiers() & _ADDING else []
            self.select([w for w in self.roles if w in kept or self.box(w).intersects(block)])


class ControlsTab(AssayTab):
    """A plate's control wells and its Z′. Wells can be marked before there is any model."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.plates = combo_box()
        self.plate = RoleMap()
        self.save_button = SaveButton(session, "Save figure…")
        self.prompt = text()
        self.marks = {
            role: button(title, partial(self._mark, role)) for title, role in _MARKS.items()
        }
        *roles, as_mapped = self.marks.values()
        marking = row(self.prompt, as_mapped, stretch=0)
        saving = row(QWidget(), self.save_button, stretch=0)
        plate = column(self.plate, saving, marking, row(*roles), stretch=0)
        sides = SideBySide(plate, column(self.caption, self.table, stretch=1))
        self.setLayout(column(row(self.plates, self.readout, self.time), sides, stretch=1))
        self.plates.activated.connect(self._show_plate)
        self.plate.selection_changed.connect(self._offer_marks)
        session.fields_changed.connect(self._list_plates)
        self._list_plates()

    def _list_plates(self) -> None:
        plates = {field.plate: field.plate_id for field in self._session.fields}
        set_choices(self.plates, plates.items())
        self.plates.setVisible(len(plates) > 1)
        self._show_plate()

    def _offer_marks(self) -> None:
        count = len(self.plate.selected)
        self.prompt.setText(
            f"Mark {counted(count, 'well')} as:" if count else "Select wells to mark."
        )
        for each in self.marks.values():
            each.setEnabled(count > 0)

    def _show_plate(self) -> None:
        self.plate.select([])
        project = self._session.project
        plate_id = self.plates.currentData()
        if project and plate_id:
            fields = [field for field in self._session.fields if field.plate_id == plate_id]
            self.plate.roles = project.results.roles(plate_id)
            self.plate.show_plate(project.catalog.plate(plate_id), fields)
            self.refill()

    def _mark(self, role: Role | None) -> None:
        session = self._session
        plate_id, wells = self.plates.currentData(), self.plate.selected
        self.plate.setFocus()  # the button is about to be disabled

        def mark(project: Project) -> str:
            before = project.results.roles(plate_id), project.history.next_undo
            project.results.mark_controls(plate_id, wells, role)
            if before == (project.results.roles(plate_id), project.history.next_undo):
                return "Those wells already had that role."
            return f"Done: {project.history.next_undo}. {shortcut_text('Ctrl+Z')} undoes it."

        def done(message: str) -> None:
            session.show_info(message)
            session.fields_changed.emit()

        session.edit(mark, done)

    def clear(self) -> None:
        super().clear()
        self.plate.show_values({})
        self.save_button.offer(None)

    def fill(self, assay: ScreenAssay) -> None:
        plate = self.plates.currentText()
        readout = self.chosen_readout(assay)
        at_time = self.chosen_time(assay)

        def wells() -> pd.DataFrame:
            every = assay.wells.assign(**{readout.name: assay.tally.values_of(readout)})
            return every[(every[PLATE] == plate) & at_time]

        def show(wells: pd.DataFrame) -> None:
            known = wells.dropna(subset=readout.name)
            self.plate.is_percent = percent = readout.kind == "Fraction"
            self.plate.show_values(dict(zip(known[WELL], known[readout.name], strict=True)))
            figure = partial(
                plate_heatmap, wells, readout.name, percent=percent, title=readout.title
            )
            self.save_button.offer(figure, "plate")

        def quality() -> pd.DataFrame:
            table = assay.quality()
            hidden = ["Plate", *(READOUT_COLUMNS if len(assay.readouts) == 1 else ())]
            return format_quality(table[table[PLATE] == plate]).drop(
                columns=hidden, errors="ignore"
            )

        self.compute(wells, show)
        self.compute(quality, self.table.show_table)
        caption = "Z′ above 0.5 is an excellent assay."
        if assay.held_out:
            caption += " Controls that hold labels are scored by models that never saw them."
        self.caption.setText(caption)
