"""The Results dock's tab for marking control wells and reading Z′."""

import pandas as pd
from qtpy.QtCore import QRectF, Qt, Signal
from qtpy.QtGui import QColor, QMouseEvent, QPainter

from napari_cellpheno.results.report.tables import READOUT_COLUMNS, format_quality
from napari_cellpheno.results.stats.metadata import PLATE, WELL
from napari_cellpheno.results.stats.plate_design import Role
from napari_cellpheno.results.stats.screen_assay import ScreenAssay
from napari_cellpheno.widgets.common.charts import CENTRED, set_text_size
from napari_cellpheno.widgets.common.heatmap import Heatmap
from napari_cellpheno.widgets.common.qt import column, combo_box, row, set_choices, text
from napari_cellpheno.widgets.results.tabs import AssayTab
from napari_cellpheno.widgets.state.session import Session

_SIGNS = {"negative": "−", "positive": "+", "empty": "×"}
_MARKS: dict[str, Role | None] = {
    "− negative controls": "negative",
    "+ positive controls": "positive",
    "samples": "sample",
    "× left out": "empty",
    "what the plate map says": None,
}


class RoleMap(Heatmap):
    """A plate heatmap with a sign on each control. Click a well, or drag across a block."""

    wells_chosen = Signal(list)

    def __init__(self) -> None:
        super().__init__()
        self.setMinimumHeight(220)
        self.roles: dict[str, Role] = {}
        self._dragged: QRectF | None = None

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
            self.wells_chosen.emit(
                [well for well in self.roles if self.box(well).intersects(block)]
            )
            self.update()


class ControlsTab(AssayTab):
    """A plate's control wells and its Z′. Wells can be marked before there is any model."""

    marked = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.plates = combo_box()
        self.mark = combo_box()
        self.plate = RoleMap()
        set_choices(self.mark, _MARKS.items())
        marking = row(text("Click or drag to mark", wrap=False), self.mark, stretch=1)
        top = row(self.plates, self.readout, self.time)
        self.setLayout(column(top, self.plate, marking, self.caption, self.table, stretch=4))
        self.plates.activated.connect(self._show_plate)
        self.plate.wells_chosen.connect(self._mark)
        self.marked.connect(self._show_plate)
        session.fields_changed.connect(self._list_plates)
        self._list_plates()

    def _list_plates(self) -> None:
        plates = {field.plate: field.plate_id for field in self._session.fields}
        set_choices(self.plates, plates.items())
        self.plates.setVisible(len(plates) > 1)
        self._show_plate()

    def _show_plate(self) -> None:
        project = self._session.project
        plate_id = self.plates.currentData()
        if project and plate_id:
            fields = [field for field in self._session.fields if field.plate_id == plate_id]
            self.plate.roles = project.results.roles(plate_id)
            self.plate.show_plate(project.catalog.plate(plate_id), fields)
            self.refill()

    def _mark(self, wells: list[str]) -> None:
        plate_id = self.plates.currentData()
        role = self.mark.currentData()
        if wells:
            self._session.edit(
                lambda project: project.results.mark_controls(plate_id, wells, role),
                lambda _: self.marked.emit(),
            )

    def clear(self) -> None:
        super().clear()
        self.plate.show_values({})

    def fill(self, assay: ScreenAssay) -> None:
        plate = self.plates.currentText()
        readout = self.chosen_readout(assay)
        at_time = self.chosen_time(assay)

        def values() -> dict[str, float]:
            wells = assay.wells.assign(Value=assay.tally.values_of(readout))
            shown = wells[(wells[PLATE] == plate) & at_time].dropna(subset="Value")
            return dict(zip(shown[WELL], shown["Value"], strict=True))

        def quality() -> pd.DataFrame:
            table = assay.quality()
            hidden = ["Plate", *(READOUT_COLUMNS if len(assay.readouts) == 1 else ())]
            return format_quality(table[table[PLATE] == plate]).drop(
                columns=hidden, errors="ignore"
            )

        self.compute(values, self.plate.show_values)
        self.compute(quality, self.table.show_table)
        caption = "Z′ above 0.5 is an excellent assay."
        if assay.held_out:
            caption += " Controls that hold labels are scored by models that never saw them."
        self.caption.setText(caption)
