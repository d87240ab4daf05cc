"""The Results dock's tab for the audit: one cell at a time, with no hint of its prediction."""

from collections.abc import Callable
from contextlib import closing
from functools import partial

from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QEnterEvent, QImage, QKeyEvent, QPixmap
from qtpy.QtWidgets import QGridLayout, QLabel, QPushButton, QSpinBox, QWidget

from napari_cellpheno.progress import Progress
from napari_cellpheno.project import Place, Project
from napari_cellpheno.project.labels.audit_sample import AuditCell
from napari_cellpheno.project.outputs.audit import MAX_DRAWN, Answer
from napari_cellpheno.project.outputs.pictures.crops import Crop, crop_cells
from napari_cellpheno.project.outputs.result_tables import AUDIT_CELLS
from napari_cellpheno.results.figures.composites import thumbnail
from napari_cellpheno.results.report.tables import format_audit
from napari_cellpheno.results.stats.audit import AuditResult
from napari_cellpheno.widgets.canvas.bindings import DIGITS
from napari_cellpheno.widgets.common.charts import CENTRED
from napari_cellpheno.widgets.common.qt import button, column, row, take_keys, text
from napari_cellpheno.widgets.common.table_view import TableView
from napari_cellpheno.widgets.workbench import Workbench

_SIDE = 260
_CROPS_AHEAD = 4
_INTRODUCTION = (
    "Cross-validation describes the cells that you chose to label. To learn how well the whole "
    "screen is classified, name the cells of a random sample. They are never used for training."
)


class AuditQuestions(QWidget):
    """The audit's next cell, and a button for each answer. It shows no prediction or well."""

    stopped = Signal()

    def __init__(self, bench: Workbench) -> None:
        super().__init__()
        self._bench = bench
        self._session = bench.session
        self._queue = self._session.new_queue(self)
        self._waiting: list[AuditCell] = []
        self._answered: list[AuditCell] = []
        self._crops: dict[Place, Crop] = {}
        self.picture = QLabel()
        self.count = text()
        self._grid = QGridLayout()
        self.picture.setAlignment(CENTRED)
        self.picture.setFixedHeight(_SIDE)
        self.answers: list[QPushButton] = []
        self.other = button("None of these", partial(self.answer, "other"))
        self.unclear = button("Cannot tell", partial(self.answer, "unclear"))
        self.back = button("Back", self.go_back, "Answer the last cell again (Backspace).")
        self.stop = button("Stop", self.stopped.emit, "See the estimates. You can go on later.")
        rest = row(self.other, self.unclear), row(self.back, self.stop), QWidget()
        self.setLayout(column(self.count, self.picture, self._grid, *rest, stretch=5))
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        bench.canvas.display_changed.connect(self._draw)

    @property
    def cell(self) -> AuditCell | None:
        """The cell on show; None until its picture has loaded."""
        return next((cell for cell in self._waiting[:1] if cell.place in self._crops), None)

    def ask(self, waiting: list[AuditCell]) -> None:
        """Start on these cells, with a button for each of the project's phenotypes."""
        self._queue.cancel()
        self._waiting = waiting
        self._answered = []
        self._crops = {}
        for old in self.answers:
            old.hide()
            old.deleteLater()
        self.answers = []
        for index, phenotype in enumerate(self._session.phenotypes):
            title = f"{DIGITS[index : index + 1]}  {phenotype.name[:24]}".replace("&", "&&")
            self.answers.append(button(title, partial(self.answer, phenotype)))
            self._grid.addWidget(self.answers[-1], *divmod(index, 2))
        self._advance()

    def answer(self, answer: Answer) -> None:
        if cell := self.cell:
            self._session.edit(lambda project: project.results.audit.answer([(cell, answer)]))
            self._answered.append(self._waiting.pop(0))
            self._advance()
            if not self._waiting:
                self.stopped.emit()

    def go_back(self) -> None:
        if self._answered:
            self._waiting.insert(0, self._answered.pop())
            self._advance()

    def _advance(self) -> None:
        """Show the first waiting cell, and load the pictures of the next few."""
        near = [cell.place for cell in (*self._waiting[:_CROPS_AHEAD], *self._answered[-1:])]
        self._crops = {place: crop for place, crop in self._crops.items() if place in near}
        self.count.setText(f"What is the outlined cell? {len(self._waiting):,} to go.")
        self.back.setEnabled(bool(self._answered))
        self.setFocus()
        self._draw()
        if project := self._session.project:
            needed = [place for place in near if place not in self._crops]
            self._queue.submit(lambda _: _crop(project, needed), self._keep, supersede=True)

    def _keep(self, crops: dict[Place, Crop]) -> None:
        self._crops |= crops
        self._draw()

    def _draw(self) -> None:
        self.picture.clear()
        if cell := self.cell:
            crop = self._crops[cell.place]
            channels = self._bench.canvas.channels
            display = {name: channel.display_settings() for name, channel in channels.items()}
            pixels = thumbnail(crop.images, crop.inside, display, _SIDE).tobytes()
            image = QImage(pixels, _SIDE, _SIDE, 3 * _SIDE, QImage.Format.Format_RGB888)
            self.picture.setPixmap(QPixmap.fromImage(image.copy()))

    def enterEvent(self, event: QEnterEvent | None) -> None:
        take_keys(self)

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        assert event
        keyed = dict(zip(DIGITS, self.answers, strict=False))
        if event.key() == Qt.Key.Key_Backspace:
            self.go_back()
        elif event.text() in keyed and not event.isAutoRepeat():
            keyed[event.text()].click()


def _crop(project: Project, places: list[Place]) -> dict[Place, Crop]:
    with closing(crop_cells(project.catalog, places)) as fields:
        return {crop.place: crop for crops in fields for crop in crops}


class AuditTab(QWidget):
    """The audit's buttons and estimates, or else its questions.

    Estimates are hidden while the user answers: their changes would give predictions away.
    """

    changed = Signal()

    def __init__(self, bench: Workbench) -> None:
        super().__init__()
        self._session = bench.session
        self.questions = AuditQuestions(bench)
        self.overview = QWidget()
        self.summary = text()
        self.table = TableView()
        self.size_box = QSpinBox()
        self.size_box.setRange(1, MAX_DRAWN)
        self.size_box.setValue(AUDIT_CELLS)
        self.size_box.setSuffix(" cells")
        self.draw = button("Draw a sample", self._draw, "Add this many random cells to the audit.")
        self.resume = button("Answer", self._ask)
        self.discard = button("Discard", self._discard, "Drop the audit. Undo brings it back.")
        buttons = row(self.size_box, self.draw, self.resume, self.discard)
        self.overview.setLayout(
            column(text(_INTRODUCTION), buttons, self.summary, self.table, stretch=3)
        )
        self.setLayout(column(self.overview, self.questions))
        self.questions.hide()
        self.questions.stopped.connect(self._stop)
        self._session.project_changed.connect(self._show_overview)
        self._session.labels_changed.connect(self._count)
        self._count()

    def show_result(self, result: AuditResult | None) -> None:
        self.summary.setText(f"{result.summary} Intervals are 95%." if result else "")
        self.table.show_table(format_audit(result.table) if result else None)

    def _cells(self) -> list[AuditCell]:
        project = self._session.project
        return project.results.audit.cells() if project else []

    def _count(self) -> None:
        cells = self._cells()
        waiting = sum(cell.state == "waiting" for cell in cells)
        self.resume.setText(f"Answer {waiting:,}" if waiting else "Answer")
        self.resume.setEnabled(bool(waiting))
        self.discard.setEnabled(bool(cells))

    def _draw(self) -> None:
        count = self.size_box.value()

        def work(project: Project, progress: Progress) -> int:
            return project.results.draw_audit(count, progress=progress)

        self._session.start(work, lambda _: self._ask())

    def _ask(self) -> None:
        self.overview.hide()
        self.questions.show()
        project = self._session.project
        self.questions.ask(project.results.audit.waiting() if project else [])

    def _discard(self) -> None:
        self._then_update(lambda project: project.results.audit.discard())

    def _stop(self) -> None:
        self._show_overview()
        self._then_update(lambda project: None)

    def _then_update(self, edit: Callable[[Project], None]) -> None:
        """Make an edit, then emit `changed`. Edits run in order, so every answer is saved."""
        self._session.edit(edit, lambda _: self.changed.emit())

    def _show_overview(self) -> None:
        self.questions.ask([])
        self.questions.hide()
        self.overview.show()
