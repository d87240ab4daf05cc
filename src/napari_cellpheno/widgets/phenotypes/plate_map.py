"""The small map of the plate that stays in view while cells are labelled."""

from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QWidget

from napari_cellpheno.project import FieldRecord
from napari_cellpheno.project.outputs.heatmap_values import HeatmapQuantity
from napari_cellpheno.widgets.canvas.bindings import PAGE_DOWN, PAGE_UP
from napari_cellpheno.widgets.common.heatmap import Heatmap
from napari_cellpheno.widgets.common.qt import SteadyText, button, column, row, text
from napari_cellpheno.widgets.state.session import Session

_SIZE = (210, 130)
_RECOUNT_AFTER_MS = 400  # so that counting never competes with learning from a click


class SmallPlateMap(QWidget):
    """The wells coloured by how many labels they hold, beside what the one in view contains."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._counting = session.new_queue(self)
        self._fields: list[FieldRecord] = []
        self._soon = QTimer(self)
        self._soon.setSingleShot(True)
        self._soon.setInterval(_RECOUNT_AFTER_MS)
        self._soon.timeout.connect(self._count)
        self.heatmap = Heatmap()
        self.heatmap.setFixedSize(*_SIZE)
        self.about = SteadyText(4)
        self.previous = button("◀", lambda: session.step(-1), f"Previous field ({PAGE_UP})")
        self.next = button("▶", lambda: session.step(1), f"Next field ({PAGE_DOWN})")
        self._key = text("Colour: labels in a well")
        beside = column(row(self.previous, self.next), self.about, self._key)
        self.setLayout(row(self.heatmap, beside, stretch=1))
        self.heatmap.well_clicked.connect(self._open_well)
        session.fields_changed.connect(self._start_afresh)
        session.view_changed.connect(self._follow_view)
        session.labels_changed.connect(self._soon.start)
        self._follow_view()

    def _start_afresh(self) -> None:
        self._fields = []
        self._follow_view()

    def _follow_view(self) -> None:
        session = self._session
        if not (session.project and session.view):
            return
        field = session.view.field
        if not self._fields or self._fields[0].plate_id != field.plate_id:
            self._plate = session.project.catalog.plate(field.plate_id)
            self._fields = [each for each in session.fields if each.plate_id == field.plate_id]
            self.heatmap.show_plate(self._plate, self._fields)
            self.heatmap.show_values({})
            self._key.setVisible(not self.heatmap.isHidden())
            self._soon.start()
        self.heatmap.current = field.well
        self.heatmap.update()
        self.about.setText("\n".join([field.name, *self._plate.described(field.well)]))

    def _count(self) -> None:
        if (project := self._session.project) and self._fields:
            plate_id = self._fields[0].plate_id

            def count(_: object) -> dict[str, float]:
                values = project.results.well_values(plate_id, HeatmapQuantity("labels"))
                return {well: labels for well, labels in values if labels}

            self._counting.submit(count, self.heatmap.show_values, supersede=True)

    def _open_well(self, well: str) -> None:
        self._session.show_well(self._fields[0].plate_id, well)
