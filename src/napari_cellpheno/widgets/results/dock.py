"""The Results dock: the readout, its hits, controls, plates and curves, the audit and exports."""

from functools import partial
from itertools import compress
from typing import NamedTuple

import napari
from qtpy.QtCore import QTimer
from qtpy.QtGui import QKeyEvent, QShowEvent
from qtpy.QtWidgets import QSpinBox, QTabWidget, QWidget

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.progress import Progress
from napari_cellpheno.project import FieldRecord, Model, Phenotype, Project
from napari_cellpheno.project.models.alignment.aligner import choices_of
from napari_cellpheno.project.models.queries import Fetch, Request
from napari_cellpheno.results.stats.audit import AuditResult
from napari_cellpheno.results.stats.metadata import time_columns
from napari_cellpheno.results.stats.screen_assay import ScreenAssay
from napari_cellpheno.widgets.common.enlarging import FillButton
from napari_cellpheno.widgets.common.keys import use_history_key
from napari_cellpheno.widgets.common.qt import JobBar, button, column, menu_button, row, text
from napari_cellpheno.widgets.dock import Dock
from napari_cellpheno.widgets.exports import ask_and_export, fill_export_menu
from napari_cellpheno.widgets.results.audit_tab import AuditTab
from napari_cellpheno.widgets.results.controls_tab import ControlsTab
from napari_cellpheno.widgets.results.options import fill_options
from napari_cellpheno.widgets.results.plate_map_tab import PlateMapTab
from napari_cellpheno.widgets.results.plates_tab import PlatesTab
from napari_cellpheno.widgets.results.readout_picker import ReadoutPicker
from napari_cellpheno.widgets.results.tabs import DosesTab, GroupsTab, HitsTab, TimeTab
from napari_cellpheno.widgets.window import show_dock

_DELAY_MS = 250
_NO_MODEL = "Fractions of phenotypes come once you have labelled cells of two."


class _ScreenResults(NamedTuple):
    """What the tabs show, and the phenotypes and fields that it comes from."""

    phenotypes: tuple[Phenotype, ...]
    fields: list[FieldRecord]
    assay: ScreenAssay
    audit: AuditResult | None
    notes: list[str]


class ResultsDock(Dock):
    """The dock of a screen's results, with a tab for each kind.

    It fills the window while it is in front. It follows the project while it is in sight, and
    catches up when it is shown again.
    """

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        session = self.session
        self._queue = session.new_queue(self)
        self.outcome: _ScreenResults | None = None
        self._inputs: object = None
        self._fetch_at: int | None = None
        self.notes = text()
        self.threshold = QSpinBox()
        self.tabs = QTabWidget()
        self.threshold.setRange(0, 100)
        self.threshold.setSuffix("%")
        self.options = menu_button("Options", lambda menu: fill_options(menu, self))
        self.picker = ReadoutPicker(self.learning)
        self.hits = HitsTab(session)
        self.controls = ControlsTab(session)
        self.plates = PlatesTab(session, self.learning)
        self.doses = DosesTab(session)
        self.time = TimeTab(session)
        self.groups = GroupsTab(session)
        self.audit = AuditTab(self.bench)
        self._assay_tabs = self.hits, self.controls, self.plates, self.doses, self.time, self.groups
        titles = "Hits", "Controls", "Plates", "Doses", "Time", "Wells", "Audit"
        for tab, title in zip((*self._assay_tabs, self.audit), titles, strict=True):
            self.tabs.addTab(tab, title)
        self.plate_map = PlateMapTab(session)
        self.tabs.insertTab(self.tabs.indexOf(self.controls), self.plate_map, "Plate map")
        self.tabs.setTabVisible(self.tabs.indexOf(self.time), False)
        self.fill_button = FillButton(self, wanted=True)
        self.report = button("Report…", lambda: ask_and_export(self, "Report"))
        self.export = menu_button("Export", lambda menu: fill_export_menu(menu, self))
        settings = row(
            text("Unsure below", wrap=False), self.threshold, QWidget(), self.options, stretch=2
        )
        parts = self.picker, settings, self.notes, self.tabs
        self.lay_out_as_panel(
            column(*parts, stretch=3),
            JobBar(self._queue, compact=True),
            row(self.report, self.export, self.fill_button),
        )
        self._refresh_timer = QTimer(self)
        self._refresh_timer.setSingleShot(True)
        self._refresh_timer.setInterval(_DELAY_MS)
        self._connect()
        self._follow_settings()

    def _connect(self) -> None:
        self._refresh_timer.timeout.connect(self.refresh)
        self.threshold.valueChanged.connect(self._set_threshold)
        self.hits.chosen.connect(self._open_hit)
        for changed in (self.audit.changed, self.session.fields_changed):
            changed.connect(self._invalidate)
        self.session.project_changed.connect(self._forget)
        self.session.view_changed.connect(self._fetch_if_arrived)
        self.learning.style_changed.connect(self._follow_settings)
        self.learning.models_changed.connect(self._refresh_timer.start)

    @property
    def settled(self) -> bool:
        """Whether no refresh is due or running."""
        return not (self._refresh_timer.isActive() or self._queue.busy)

    def showEvent(self, event: QShowEvent | None) -> None:
        self._refresh_timer.start()

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        assert event
        event.setAccepted(use_history_key(event, self.session))

    def _set_threshold(self, percent: int) -> None:
        if percent != round(100 * self.learning.threshold):
            self.learning.restyle(threshold=percent / 100)

    def _follow_settings(self) -> None:
        self.threshold.setValue(round(100 * self.learning.threshold))
        self._refresh_timer.start()

    def _forget(self) -> None:
        self._show(None)
        self._follow_settings()

    def _invalidate(self) -> None:
        self._inputs = None
        self._refresh_timer.start()

    def refresh(self) -> None:
        """Compute the results again, if anything that they depend on has changed."""
        if not self.isVisible() or self.audit.questions.isVisible():
            return
        project = self.session.project
        if project is None:
            self._show_no_results("Open a plate first.")
            return
        if any(field.state == "pending" for field in self.session.fields):
            self._show_no_results("Segment and measure every field first.")
            return
        try:
            model = project.models.best()
        except CellphenoError as error:
            self._show_no_results(str(error))
            return
        if self._awaits_live_model(model):
            self._show_no_results("")
            self._refresh_timer.start()
        else:
            self._compute(project, model)

    def _awaits_live_model(self, best: Model | None) -> bool:
        """Whether the window is still fitting or saving a model that may become the best."""
        if not self.session.busy:
            return False
        state = self.learning.model_state
        if state is None:
            return True
        if state.live is None or (best and best.final):
            return False
        return best is None or best.digest != state.live.digest

    def _compute(self, project: Project, model: Model | None) -> None:
        results = project.results
        settings = self.learning.result_settings
        state = self.learning.model_state
        labels = state and state.examples.digest
        phenotypes = model.phenotypes if model else ()
        inputs = (
            project,
            model and model.digest,
            phenotypes,
            labels,
            settings,
            results.audit.cells(),
            choices_of(project.catalog),
            project.gates.all(),
        )
        if inputs == self._inputs:
            return

        def work(progress: Progress) -> _ScreenResults:
            assay = results.assay(model=model, progress=progress, **dict(settings))
            audit = None
            if model:
                audit = results.audit_result(model=model, progress=progress, **dict(settings))
            source = f"From the {model.title}." if model else _NO_MODEL
            notes = [source, *project.models.caveats(), *assay.notes()]
            return _ScreenResults(phenotypes, project.catalog.fields(), assay, audit, notes)

        self._show_no_results("")  # numbers for other settings must not pass for these
        self._inputs = inputs
        # Apart from the results, so that a stored readout that fails can be changed.
        self._queue.submit(lambda _: results.readouts(model=model), self.picker.show_choices)
        self._queue.submit(work, self._show)

    def _show_no_results(self, reason: str) -> None:
        self._inputs = None
        self._queue.cancel()
        self._show(None)
        self.notes.setText(reason)

    def _show(self, outcome: _ScreenResults | None) -> None:
        self.outcome = outcome
        # The tabs must not jump under the mouse while results are computed again.
        self.notes.setMinimumHeight(0 if outcome or not self.isVisible() else self.notes.height())
        self.notes.setText(" ".join(outcome.notes) if outcome else "")
        for tab in self._assay_tabs:
            tab.show_assay(outcome and outcome.assay, outcome.phenotypes if outcome else ())
        if outcome:
            has_times = bool(time_columns(outcome.assay.wells))
            self.tabs.setTabVisible(self.tabs.indexOf(self.time), has_times)
        self.audit.show_result(outcome and outcome.audit)

    def _open_hit(self, well: int, name: str) -> None:
        """Show the well's field with most of a phenotype or gate, and its cells in the gallery."""
        project = self.session.project
        assert self.outcome and project
        phenotype = next((each for each in self.outcome.phenotypes if each.name == name), None)
        position, count = self.outcome.assay.tally.richest_field(well, name)
        field = self.outcome.fields[position]
        self.fill_button.fill(False)
        gallery = show_dock(self.bench.viewer, "Gallery")
        if count and (gate := project.gates.find(name)):
            rows = self.outcome.assay.tally.well_of == well
            request = Request(
                Fetch.RANDOM, fields=list(compress(self.outcome.fields, rows)), gate=gate
            )
            self.session.show_field(field.id)
            show = partial(gallery.show_places, title=f"In the gate {gate.name}")
            self._queue.submit(lambda _: project.models.fetch(request, None), show)
            return
        gallery.bar.where.setCurrentText("this well" if field.well else "this field")
        if phenotype and count:
            gallery.bar.choose(Fetch.PREDICTED, phenotype)
        else:
            gallery.bar.choose(Fetch.RANDOM)
        self._fetch_at = field.id
        self.session.show_field(field.id)

    def _fetch_if_arrived(self) -> None:
        """Fill the gallery once the hit's field has loaded: "this well" is the one in view."""
        if self.session.view and self.session.view.field.id == self._fetch_at:
            self._fetch_at = None
            show_dock(self.bench.viewer, "Gallery").fetch()
