"""The Results dock's tab for what was done to each plate, and for leaving things out."""

from functools import partial
from typing import NamedTuple

import pandas as pd
from qtpy.QtWidgets import QFrame, QScrollArea, QWidget

from napari_cellpheno.results.figures.screen import plate_heatmap, replicate_scatter
from napari_cellpheno.results.figures.style import shortened
from napari_cellpheno.results.readouts import Readout
from napari_cellpheno.results.report import tables
from napari_cellpheno.results.stats.assay import is_corrected
from napari_cellpheno.results.stats.intervals import Floats
from napari_cellpheno.results.stats.metadata import PLATE, WELL
from napari_cellpheno.results.stats.screen_assay import ScreenAssay
from napari_cellpheno.widgets.common.figure_view import FigureView
from napari_cellpheno.widgets.common.qt import button, column, combo_box, row, set_choices, text
from napari_cellpheno.widgets.common.side_by_side import SideBySide
from napari_cellpheno.widgets.results.tabs import AssayTab
from napari_cellpheno.widgets.state.live_model import Learning
from napari_cellpheno.widgets.state.session import Session


class _Plate(NamedTuple):
    """What the tab shows of one plate and readout."""

    readout: Readout
    wells: pd.DataFrame
    plates: pd.DataFrame
    left_out: bool
    pairs: Floats
    agreement: pd.DataFrame
    methods: pd.DataFrame


class PlatesTab(AssayTab):
    """A plate before and after correction, the agreement of replicates, and the methods' names."""

    def __init__(self, session: Session, learning: Learning) -> None:
        super().__init__(session)
        self._session = session
        self._learning = learning
        self._plate_is_out = False
        self.plates = combo_box()
        self.toggle_plate = button("Leave out", self._toggle_plate, "Nothing is deleted.")
        self.leave_out_field = button("Leave out the field in view", self._leave_out_field)
        self.left_out_fields = combo_box()
        self.put_back_field = button("Put back", self._put_back_field)
        self.before, self.after, self.scatter = (FigureView(session) for _ in range(3))
        self.after_caption, self.agreement, self.methods = text(), text(), text()
        self.table.setMinimumHeight(110)
        plots = SideBySide(
            column(self.caption, self.before, self.after_caption, self.after, QWidget(), stretch=4),
            column(self.table, self.agreement, self.scatter, self.methods, stretch=0),
        )
        scroll = QScrollArea()
        scroll.setWidget(plots)
        scroll.setWidgetResizable(True)
        scroll.setFrameShape(QFrame.Shape.NoFrame)
        self.setLayout(
            column(
                row(self.plates, self.toggle_plate, stretch=0),
                row(self.readout, self.time, self.leave_out_field),
                row(self.left_out_fields, self.put_back_field, stretch=0),
                scroll,
                stretch=3,
            )
        )
        session.view_changed.connect(self._name_field)
        self._name_field()
        self.plates.activated.connect(self.refill)
        session.fields_changed.connect(self._list)
        learning.style_changed.connect(self._list)
        self._list()

    def _list(self) -> None:
        """List what can be left out or put back, which must not wait on results."""
        settings = self._learning.result_settings
        names = dict.fromkeys(field.plate for field in self._session.fields)
        set_choices(self.plates, ((name, name) for name in names))
        set_choices(self.left_out_fields, ((name, name) for name in settings.left_out_fields))
        for part in (self.plates, self.toggle_plate):
            part.setVisible(len(names) > 1 or bool(settings.left_out_plates))
        for part in (self.left_out_fields, self.put_back_field):
            part.setVisible(bool(settings.left_out_fields))
        self._offer(self.plates.currentData() in settings.left_out_plates)

    def _name_field(self) -> None:
        """The image may be out of sight, so the button says which field is in view."""
        if view := self._session.view:
            name = shortened(view.field.name).replace("&", "&&")
            self.leave_out_field.setText(f"Leave out the field in view, {name}")

    def _offer(self, left_out: bool) -> None:
        self._plate_is_out = left_out
        self.toggle_plate.setText("Put back" if left_out else "Leave out")

    def _toggle_plate(self) -> None:
        plates = [self.plates.currentData()]
        if self._plate_is_out:
            self._learning.change_results(lambda results: results.put_back(plates=plates))
        else:
            self._learning.change_results(lambda results: results.leave_out(plates=plates))

    def _leave_out_field(self) -> None:
        if view := self._session.view:
            fields = [str(view.field)]
            self._learning.change_results(lambda results: results.leave_out(fields=fields))

    def _put_back_field(self) -> None:
        fields = [self.left_out_fields.currentData()]
        self._learning.change_results(lambda results: results.put_back(fields=fields))

    def clear(self) -> None:
        super().clear()
        self._offer(self.plates.currentData() in self._learning.result_settings.left_out_plates)
        for figure in (self.before, self.after, self.scatter):
            figure.show_figure(None)
        for label in (self.after_caption, self.agreement, self.methods):
            label.clear()

    def fill(self, assay: ScreenAssay) -> None:
        readout = self.chosen_readout(assay)
        plate = self.plates.currentData()
        at_time = self.chosen_time(assay)

        def work() -> _Plate:
            wells = assay.corrected(readout)
            plates, agreement = (
                table[table["Readout"] == readout.name]
                for table in (assay.plates(), assay.agreement())
            )
            return _Plate(
                readout,
                wells[(wells[PLATE] == plate) & at_time & (wells[WELL] != "")],
                tables.format_plates(plates).drop(columns=tables.READOUT_COLUMNS, errors="ignore"),
                plate in assay.failed_plates,
                assay.replicate_pairs(readout),
                agreement,
                assay.methods(),
            )

        self.compute(work, self._show)

    def _show(self, shown: _Plate) -> None:
        self._offer(shown.left_out)
        self.table.show_table(shown.plates)
        wells = shown.wells
        heatmap = partial(
            plate_heatmap,
            wells,
            percent=shown.readout.kind == "Fraction",
            scale_of=("Value", "Corrected"),
            title=shown.readout.title,
        )
        if is_corrected(wells):
            self.caption.setText("As measured:")
            self.after_caption.setText("With position effects removed:")
            self.after.show_figure(partial(heatmap, "Corrected"), "plate-corrected")
        elif len(wells):
            self.caption.setText("As measured. Nothing was corrected on this plate.")
        self.before.show_figure(partial(heatmap, "Value") if len(wells) else None, "plate")
        for correlation in shown.agreement["Correlation"]:
            self.agreement.setText(f"Replicates: r = {correlation:.2f}. {tables.AGREEMENT}")
            self.scatter.show_figure(partial(replicate_scatter, shown.pairs), "replicates")
        names = "; ".join(shown.methods["Method"])
        self.methods.setText(f"Methods, which the report cites: {names}.")
