"""Compare classifiers: which one to trust on these cells, and why."""

from collections.abc import Callable
from pathlib import Path

import napari
from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTreeWidget, QTreeWidgetItem, QWidget

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.progress import Progress
from napari_cellpheno.project import TrainingSet
from napari_cellpheno.project.comparing import project_cells, table_cells
from napari_cellpheno.results.figures.study import TITLES, study_figures
from napari_cellpheno.results.report.study import EXPLANATIONS
from napari_cellpheno.results.study_folder import write_study
from napari_cellpheno.study import Study, StudyCells, run_study
from napari_cellpheno.widgets.common.figure_view import FigureView
from napari_cellpheno.widgets.common.qt import (
    button,
    column,
    combo_box,
    row,
    set_choices,
    text,
    tooltip,
)
from napari_cellpheno.widgets.dock import TABLES, Dock
from napari_cellpheno.widgets.study.actions import StudyActions
from napari_cellpheno.widgets.study.form import StudyForm, capitalised

_VISIBLE_ROWS = 7


class StudyDock(Dock):
    """The dock that compares classifiers, on the project's labels or on a table of cells."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        self.study: Study | None = None
        self._digest: str | None = None
        self.form = StudyForm()
        self.compare = button("Compare on my labels", self.study_project)
        self.from_table = button(
            "On a table…",
            lambda: self.with_file("A table with a Phenotype column", TABLES, self.study_table),
            "A row for each cell, a column for each feature, and a Phenotype column",
        )
        self.verdict = text()
        self.findings = self._findings()
        start = row(self.compare, self.from_table, stretch=0)
        content = column(self.form, start, self.verdict, self.findings)
        content.addStretch()
        self.lay_out_as_panel(content)
        self.learning.models_changed.connect(self._show_if_stale)
        self.session.project_changed.connect(self._forget)
        self.session.long_job.busy_changed.connect(self._show_busy)
        self._show_busy(self.session.long_job.busy)
        self._forget()

    def _findings(self) -> QWidget:
        """Build the part of the dock that appears once there is a study."""
        self.ranking = _ranking()
        self.use = button(
            "Classify with the selected one",
            self._use_selected,
            "Make it the project's final classifier, and classify the whole screen",
        )
        self.save = button(
            "Save report…",
            lambda: self.with_folder("An empty folder for the report", self.save_to),
            "A web page, and every table and figure",
        )
        self.follow_up = StudyActions(self.bench)
        self.figure = FigureView(self.session)
        self.analysis = combo_box()
        self.explanation = text()
        self.warnings = text()
        self.analysis.activated.connect(self._show_analysis)
        self.stale = text("The labels have changed since. Compare again to bring this up to date.")
        scores = self.stale, self.warnings, self.ranking, row(self.use, self.save, stretch=0)
        findings = QWidget()
        findings.setLayout(
            column(*scores, self.follow_up, self.analysis, self.figure, self.explanation)
        )
        return findings

    def _show_busy(self, busy: bool) -> None:
        for each in (self.compare, self.from_table, self.use, self.save):
            each.setEnabled(not busy)

    def _show_if_stale(self) -> None:
        model_state = self.learning.model_state
        self.stale.setVisible(
            bool(model_state and self._digest not in (None, model_state.examples.digest))
        )

    def _forget(self) -> None:
        self.study = None
        self.findings.hide()
        self.figure.show_figure(None)
        self.verdict.setText("Scores several classifiers on cells that they have not learnt from.")

    def study_project(self) -> None:
        if project := self.session.project:
            self._start(lambda: project_cells(project))
        else:
            self.session.show_error("Open a plate and label some cells first, or choose a table.")

    def study_table(self, file: Path) -> None:
        self._start(lambda: (table_cells(file), None))

    def _start(self, read: Callable[[], tuple[StudyCells, TrainingSet | None]]) -> None:
        """Run a study in the background, on the cells that `read` returns there."""
        try:
            settings = self.form.settings()
        except CellphenoError as error:
            self.session.show_error(error)
            return

        def work(progress: Progress) -> tuple[Study, TrainingSet | None, str]:
            progress("Reading the labelled cells", 0, 0)
            cells, examples = read()
            study = run_study(cells, settings, progress=progress)
            return study, examples, study.verdict

        self.session.show_info("")
        self.session.long_job.submit(work, lambda found: self._show(*found))

    def _show(self, study: Study, examples: TrainingSet | None, verdict: str) -> None:
        self.study = study
        self._digest = examples.digest if examples else None
        self.form.more.collapse(animate=False)
        self.verdict.setText(verdict)
        self.warnings.setText("\n".join(study.warnings))
        self.warnings.setVisible(bool(study.warnings))
        _fill_ranking(self.ranking, study)
        for part in (self.use, self.follow_up):  # a table has no project to act on
            part.setVisible(bool(examples))
        if examples:
            self.follow_up.show_study(study, examples)
        self._show_if_stale()
        set_choices(self.analysis, ((TITLES[name], name) for name in study_figures(study)))
        self.findings.show()
        self._show_analysis()

    def _show_analysis(self) -> None:
        assert self.study
        name = self.analysis.currentData()
        self.figure.show_figure(study_figures(self.study)[name])
        self.explanation.setText(EXPLANATIONS[name])

    def _use_selected(self) -> None:
        assert self.study
        selected = list(self.study.scores)[self.ranking.currentIndex().row()]
        self.learning.classify(classifier=selected)

    def save_to(self, folder: Path) -> None:
        """Write the study into a folder, and open its page in the browser."""

        def saved(page: Path) -> None:
            self.session.show_info(f"Wrote {page}")
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(page)))

        if study := self.study:
            self.session.long_job.submit(
                lambda progress: write_study(study, folder, progress), saved
            )


def _ranking() -> QTreeWidget:
    ranking = QTreeWidget()
    ranking.setHeaderLabels(["Classifier", "Accuracy", "Training"])
    ranking.setRootIsDecorated(False)
    ranking.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
    header = ranking.header()
    assert header
    header.setStretchLastSection(False)
    header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
    header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
    return ranking


def _fill_ranking(ranking: QTreeWidget, study: Study) -> None:
    ranking.clear()
    for each in study.tables["classifiers"].to_dict("records"):
        texts = (
            capitalised(each["title"]),
            f"{each['accuracy']:.1%}",
            f"{each['train_seconds']:.2f} s",
        )
        item = QTreeWidgetItem(ranking, texts)
        item.setToolTip(0, tooltip(f"{texts[0]} ({each['classifier']})"))
        item.setToolTip(1, f"{each['accuracy_low']:.1%} to {each['accuracy_high']:.1%}")
        if each["classifier"] == study.recommended:
            ranking.setCurrentItem(item)
    rows = min(len(study.scores), _VISIBLE_ROWS)
    ranking.setFixedHeight(ranking.sizeHintForRow(0) * rows + 32)
