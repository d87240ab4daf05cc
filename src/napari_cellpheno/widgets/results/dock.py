"""The Results dock: hits, controls, dose responses, groups of wells, the audit and the report."""

from typing import NamedTuple

import napari
import numpy as np
from qtpy.QtCore import QTimer
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QSpinBox, QTabWidget

from napari_cellpheno.progress import Progress
from napari_cellpheno.project import FieldRecord, Model, Phenotype
from napari_cellpheno.project.models.queries import Fetch
from napari_cellpheno.results.stats.assay import Assay
from napari_cellpheno.results.stats.audit import AuditResult
from napari_cellpheno.widgets.common.qt import JobBar, button, column, menu_button, row, text
from napari_cellpheno.widgets.dock import Dock
from napari_cellpheno.widgets.exports import ask_and_export, fill_export_menu
from napari_cellpheno.widgets.results.audit_tab import AuditTab
from napari_cellpheno.widgets.results.controls_tab import ControlsTab
from napari_cellpheno.widgets.results.options import fill_options
from napari_cellpheno.widgets.results.tabs import DosesTab, GroupsTab, HitsTab
from napari_cellpheno.widgets.window import show_dock

_DELAY_MS = 250


class _Outcome(NamedTuple):
    model: Model
    fields: list[FieldRecord]
    assay: Assay
    audit: AuditResult | None
    notes: list[str]


class ResultsDock(Dock):
    """It follows the project while it is in sight, and catches up when it is shown again."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        session, self._lane = self.session, self.session.new_lane()
        self.destroyed.connect(self._lane.cancel)
        self.outcome: _Outcome | None = None
        self._asked: object = None
        self._fetch_at: int | None = None
        self.notes, self.threshold, self.tabs = text(), QSpinBox(), QTabWidget()
        self.threshold.setRange(0, 100)
        self.threshold.setSuffix("%")
        self.options = menu_button("Options", lambda menu: fill_options(menu, self))
        self.hits, self.controls = HitsTab(session), ControlsTab(session)
        self.doses, self.groups = DosesTab(session), GroupsTab(session)
        self.audit = AuditTab(self.bench)
        self._assay_tabs = self.hits, self.controls, self.doses, self.groups
        titles = "Hits", "Controls", "Doses", "Shares", "Audit"
        for tab, title in zip((*self._assay_tabs, self.audit), titles, strict=True):
            self.tabs.addTab(tab, title)
        self.report = button("Report…", lambda: ask_and_export(self, "Report"))
        self.export = menu_button("Export", lambda menu: fill_export_menu(menu, self))
        settings = row(text("Unsure below", wrap=False), self.threshold, self.options, stretch=1)
        parts = settings, self.notes, JobBar(self._lane), self.tabs
        self.lay_out_as_panel(column(*parts, stretch=3), row(self.report, self.export))
        self._soon = QTimer(self)
        self._soon.setSingleShot(True)
        self._soon.setInterval(_DELAY_MS)
        self._connect()
        self._follow_settings()

    def _connect(self) -> None:
        self._soon.timeout.connect(self.refresh)
        self.threshold.valueChanged.connect(self._set_threshold)
        self.hits.chosen.connect(self._open_hit)
        for changed in (self.controls.marked, self.audit.changed, self.session.fields_changed):
            changed.connect(self._start_again)
        self.session.project_changed.connect(self._forget)
        self.session.view_changed.connect(self._fetch_if_arrived)
        self.learning.style_changed.connect(self._follow_settings)
        self.learning.models_changed.connect(self._soon.start)

    @property
    def settled(self) -> bool:
        return not (self._soon.isActive() or self._lane.busy)

    def showEvent(self, event: QShowEvent | None) -> None:
        self._soon.start()

    def _set_threshold(self, percent: int) -> None:
        if percent != round(100 * self.learning.threshold):
            self.learning.restyle(threshold=percent / 100)

    def _follow_settings(self) -> None:
        self.threshold.setValue(round(100 * self.learning.threshold))
        self._soon.start()

    def _forget(self) -> None:
        self._show(None)
        self._follow_settings()

    def _start_again(self) -> None:
        self._asked = None
        self._soon.start()

    def refresh(self) -> None:
        """Work the results out again, if anything that they depend on has changed."""
        project, learnt = self.session.project, self.learning.learnt
        settings = self.learning.result_settings
        if not self.isVisible() or self.audit.questions.isVisible():
            return
        model = learnt and (learnt.final or learnt.live)
        pending = any(field.state == "pending" for field in self.session.fields)
        if not (project and learnt and model) or pending:
            self._asked = None
            self._lane.cancel()
            self._show(None)
            first = (
                "Segment and measure every field" if pending else "Label cells of two phenotypes"
            )
            self.notes.setText(f"{first if project else 'Open a plate'} first.")
            return
        results = project.results
        digests = model.digest, model.phenotypes, learnt.examples.digest
        if self._asked == (asked := (project, digests, settings, results.audit.cells())):
            return
        self._asked = asked

        def work(progress: Progress) -> _Outcome:
            options = {"model": model, "progress": progress, **dict(settings)}
            assay, audit = results.assay(**options), results.audit_result(**options)
            notes = [f"From the {model.title}.", *project.caveats(), *assay.notes()]
            return _Outcome(model, project.catalog.fields(), assay, audit, notes)

        self._lane.cancel()
        self._show(None)  # numbers for other settings must not pass for these
        self._lane.submit(work, self._show)

    def _show(self, outcome: _Outcome | None) -> None:
        self.outcome = outcome
        self.notes.setText(" ".join(outcome.notes) if outcome else "")
        for tab in self._assay_tabs:
            tab.show_assay(outcome and outcome.assay, outcome.model.phenotypes if outcome else ())
        self.audit.show_result(outcome and outcome.audit)

    def _open_hit(self, well: int, phenotype: Phenotype) -> None:
        """Show the well's field with most of the phenotype, and its cells in the gallery."""
        assert self.outcome
        tally = self.outcome.assay.tally
        rows = np.flatnonzero((tally.well_of == well) & (tally.field_metadata["Fields"] > 0))
        counts = tally.counts[rows, self.outcome.model.phenotypes.index(phenotype)]
        field, gallery = (
            self.outcome.fields[rows[counts.argmax()]],
            show_dock(self.bench.viewer, "Gallery"),
        )
        gallery.bar.where.setCurrentText("this well" if field.well else "this field")
        gallery.bar.choose(Fetch.PREDICTED if counts.any() else Fetch.RANDOM, phenotype)
        self._fetch_at = field.id
        self.session.show_field(field.id)

    def _fetch_if_arrived(self) -> None:
        """The gallery's "this well" is the one in view, so it must wait for the field to load."""
        if self.session.view and self.session.view.field.id == self._fetch_at:
            self._fetch_at = None
            show_dock(self.bench.viewer, "Gallery").fetch()
