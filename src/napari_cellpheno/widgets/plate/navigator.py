"""Moving between plates, wells and fields."""

import time
from functools import partial

from matplotlib.figure import Figure
from qtpy.QtWidgets import QWidget

from napari_cellpheno.progress import Progress
from napari_cellpheno.project import FieldRecord, Gate, PlateRecord
from napari_cellpheno.project.labels.gates import gates_of
from napari_cellpheno.project.outputs.counting import choices_of
from napari_cellpheno.project.outputs.heatmap_values import HeatmapQuantity
from napari_cellpheno.results.readouts import Readout
from napari_cellpheno.widgets.canvas.bindings import PAGE_DOWN, PAGE_UP
from napari_cellpheno.widgets.common.feature_picker import FeaturePicker
from napari_cellpheno.widgets.common.heatmap import Heatmap
from napari_cellpheno.widgets.common.qt import (
    SteadyText,
    button,
    column,
    combo_box,
    row,
    set_choices,
    text,
)
from napari_cellpheno.widgets.common.saving import SaveButton
from napari_cellpheno.widgets.state.live_model import Learning
from napari_cellpheno.widgets.state.session import Session
from napari_cellpheno.wording import counted

_SHOW_EVERY_S = 0.3


class Navigator(QWidget):
    """The plate's heatmap, and the controls that choose the field in view."""

    def __init__(self, session: Session, learning: Learning) -> None:
        super().__init__()
        self._session = session
        self._learning = learning
        self._gates: list[Gate] = []
        self._colouring = session.new_queue(self)
        self._checking = session.new_queue(self)
        self._flags: dict[int, tuple[str, ...]] = {}
        self._plate: PlateRecord | None = None
        self._fields: list[FieldRecord] = []
        self._well: str | None = None
        self._settings = learning.result_settings
        self._time: float | None = None
        self._features: tuple[str, ...] = ()
        self._offered: dict[str, HeatmapQuantity] = {}
        self.plates = combo_box()
        self.sites = combo_box()
        self.quantities = FeaturePicker(session)
        self.heatmap = Heatmap()
        self.save_button = SaveButton(session)
        self.description = SteadyText(2)
        self.previous = button("◀", lambda: session.step(-1), f"Previous field ({PAGE_UP})")
        self.next = button("▶", lambda: session.step(1), f"Next field ({PAGE_DOWN})")
        self._colour_by = text("Colour wells by", wrap=False)
        self.setLayout(
            column(
                self.plates,
                row(self._colour_by, self.quantities, self.save_button, stretch=1),
                self.heatmap,
                row(self.previous, self.sites, self.next, stretch=1),
                self.description,
            )
        )
        self.plates.activated.connect(self._open_plate)
        self.sites.activated.connect(lambda: session.show_field(self.sites.currentData()))
        self.quantities.chosen.connect(self._colour_anew)
        self.heatmap.well_clicked.connect(self._open_well)
        session.fields_changed.connect(self._list_plates)
        session.view_changed.connect(self._follow_view)
        learning.models_changed.connect(self._list_quantities)
        learning.style_changed.connect(self._follow_settings)
        self._list_plates()

    def _list_plates(self) -> None:
        plates = {field.plate: field.plate_id for field in self._session.fields}
        set_choices(self.plates, plates.items())
        self.plates.setVisible(len(plates) > 1)
        self._plate = None
        self._follow_view()

    def _open_plate(self) -> None:
        plate_id = self.plates.currentData()
        self._session.show_field(next(f.id for f in self._session.fields if f.plate_id == plate_id))

    def _open_well(self, well: str) -> None:
        assert self._plate
        self._session.show_well(self._plate.id, well)

    def _follow_view(self) -> None:
        """Show the plate, well and site of the field in view."""
        project = self._session.project
        view = self._session.view
        if project is None or view is None:
            return
        field = view.field
        features = self._features if view.cells is None else view.cells.columns
        outdated = (self._time, self._features) != (field.time, features)
        self._time, self._features = field.time, features
        if self._plate is None or self._plate.id != field.plate_id:
            self._plate = project.catalog.plate(field.plate_id)
            self._well = None
            self._fields = [
                each for each in self._session.fields if each.plate_id == field.plate_id
            ]
            self.plates.setCurrentIndex(self.plates.findData(field.plate_id))
            self.heatmap.show_plate(self._plate, self._fields)
            self.heatmap.show_values({})
            for part in (self._colour_by, self.quantities):
                part.setVisible(not self.heatmap.isHidden())
            self._list_quantities()
            self._checking.submit(
                lambda _: project.catalog.quality_flags(field.plate_id),
                self._show_flags,
                supersede=True,
            )
        elif outdated:
            self.heatmap.show_values({})
            self._list_quantities()
        if self._well != field.well:
            self._well = self.heatmap.current = field.well
            in_well = (each for each in self._fields if each.well == field.well)
            set_choices(self.sites, ((each.name, each.id) for each in in_well))
            self.heatmap.update()
        self.sites.setCurrentIndex(self.sites.findData(field.id))
        if field.measured:
            state = counted(field.cells or 0, "cell")
        else:
            state = field.state.replace("pending", "not measured")
        self.description.setText(
            " · ".join([state, *self._flags.get(field.id, ()), *self._plate.described(field.well)])
        )

    def _show_flags(self, flags: dict[int, tuple[str, ...]]) -> None:
        self._flags = flags
        self.heatmap.flags = {}
        for field in self._fields:
            for flag in flags.get(field.id, ()):
                self.heatmap.flags.setdefault(field.well, []).append(f"{field.name} is {flag}")
        self.heatmap.update()
        self._follow_view()

    def _list_quantities(self) -> None:
        """Offer what the wells can be coloured by, and recolour them if the choice is affected."""
        model = self._learning.shown
        offered = {
            "Cells per field": HeatmapQuantity("cells"),
            "Labelled cells": HeatmapQuantity("labels"),
        }
        project = self._session.project
        before, self._gates = self._gates, gates_of(project.catalog) if project else []
        choices = choices_of(self._features, model, self._learning.result_settings, self._gates)
        for readout in choices.common():
            offered[readout.title] = HeatmapQuantity("readout", readout)
        for feature in choices.features:
            offered[feature] = HeatmapQuantity("readout", Readout("Mean", feature))
        changed = list(offered.items()) != list(self._offered.items())
        if changed:
            self._offered = offered
            self.quantities.show_features(list(offered))
        if changed or before != self._gates or not self.heatmap.values or self._follows_labels:
            self._colour_wells()

    @property
    def _chosen(self) -> HeatmapQuantity:
        return list(self._offered.values())[self.quantities.currentIndex()]

    @property
    def _follows_labels(self) -> bool:
        chosen = self._chosen
        left_out = self._learning.result_settings.left_out_phenotypes
        by_model = chosen.kind == "readout" and bool(chosen.readout.phenotype or left_out)
        return chosen.kind == "labels" or by_model

    def _follow_settings(self) -> None:
        """Recolour the wells if a setting has changed, other than the threshold."""
        settings = self._learning.result_settings.changed(min_confidence=0)
        if self._offered and settings != self._settings:
            self._list_quantities()
            self._colour_wells()
        self._settings = settings

    def _colour_anew(self) -> None:
        self.heatmap.show_values({})
        self._colour_wells()

    def _colour_wells(self) -> None:
        """Colour the wells as their values come, since a large plate takes seconds to read."""
        project = self._session.project
        if not (project and self._plate and self._session.view):
            return
        well_values = partial(
            project.results.well_values,
            self._plate.id,
            self._chosen._replace(time=self._time),
            model=self._learning.shown,
            **dict(self._learning.result_settings),
        )
        queue = self._colouring
        before = self.heatmap.values
        self.heatmap.is_percent = self._chosen.readout.kind == "Fraction"

        def work(progress: Progress) -> dict[str, float]:
            values = {}
            due = time.monotonic() + _SHOW_EVERY_S
            for well, value in well_values():
                values[well] = value
                progress("Reading wells", 0, 0)
                if time.monotonic() > due:
                    queue.post(partial(self.heatmap.show_values, before | values))
                    due = time.monotonic() + _SHOW_EVERY_S
            return values

        plate, title = self._plate.name, self.quantities.itemText(self.quantities.currentIndex())

        def show(values: dict[str, float]) -> None:
            self.heatmap.show_values(values)
            figure = partial(_heatmap_figure, plate, values, title) if values else None
            self.save_button.offer(figure, "plate")

        self.save_button.offer(None)
        queue.cancel()
        queue.submit(work, show, supersede=True)


def _heatmap_figure(plate: str, values: dict[str, float], title: str) -> Figure:
    # The statistics that this imports would delay the window's opening.
    from napari_cellpheno.results.figures.screen import heatmap_of_values

    return heatmap_of_values(plate, values, title)
