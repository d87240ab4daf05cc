"""What one napari window has open: the project, the field in view and the active phenotype."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from qtpy.QtCore import QObject, QTimer, Signal

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.progress import Progress
from napari_cellpheno.project import (
    FieldRecord,
    Gate,
    OutdatedOutlines,
    Phenotype,
    Place,
    Project,
    Recipe,
)
from napari_cellpheno.project.home import remember
from napari_cellpheno.project.labels.matching import FieldLabels
from napari_cellpheno.project.outputs.pictures.contrast import Limits, screen_limits
from napari_cellpheno.project.pipeline.runner import RunReport
from napari_cellpheno.widgets.state.field_view import FieldView
from napari_cellpheno.widgets.state.tasks import TaskQueue, call_after
from napari_cellpheno.wording import first_few

_T = TypeVar("_T")

_CHECK_WAIT_EVERY_MS = 300


class _Opened(NamedTuple):
    """A project, with what is read of it before its first field is shown."""

    project: Project
    fields: list[FieldRecord]
    limits: Limits


class Session(QObject):
    """The open project of one window, and the task queues that work on it.

    Docks and layers show this state, and change it only through these methods. The session closes
    each project that it opens.
    """

    about_to_leave = Signal()
    """The project is about to be closed, or to give way to another."""
    settling = Signal()
    """Settings that are stored after a pause must be stored now."""
    project_changed = Signal()
    fields_changed = Signal()
    outlines_outdated = Signal(object)
    """A run with this recipe was refused, as it would mix two releases' outlines."""
    view_changed = Signal()
    view_drawn = Signal()
    correction_undone = Signal(bool)
    """Undo, or if False redo, was asked for while outlines are being corrected."""
    labels_changed = Signal()
    """Phenotypes, gates, labels, or the cells that labels are on have changed."""
    clicks_changed = Signal()
    """Labels that were clicked, and are shown while they are being saved."""
    active_changed = Signal()
    mode_changed = Signal()
    """Labelling has started or stopped."""
    history_moved = Signal()
    channels_renamed = Signal()
    message_changed = Signal(str, bool)
    """A message for the user, and whether it is an error."""
    _wait_explained = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self._queues: list[TaskQueue] = []
        self._open_projects: list[Project] = []
        self.long_job = self.new_queue(self)
        self.editing = self.new_queue(self)
        self._viewing = self.new_queue(self)
        self._listing = self.new_queue(self)
        self.about_to_leave.connect(self.settling)
        self.long_job.busy_changed.connect(self._after_long_job)
        self.long_job.progressed.connect(self._show_if_measured)
        self.editing.busy_changed.connect(self._after_edits)
        self.editing.busy_changed.connect(self._follow_channel_names)
        self._explaining = QTimer(self)
        self._explaining.setInterval(_CHECK_WAIT_EVERY_MS)
        self._explaining.timeout.connect(self._end_explanation)
        self.message_changed.connect(self._explaining.stop)
        self._wait_explained.connect(self._start_explanation)
        self.project: Project | None = None
        self.drawing = False
        self.drawing_timers: list[QTimer] = []
        """Each is active while some part of the canvas is yet to be brought up to date."""
        self.prepare_view: Callable[[FieldView], object] = lambda view: None
        """Called in the background with each field that is about to be shown."""
        self._reset()

    def _reset(self) -> None:
        self.fields: list[FieldRecord] = []
        self.limits: Limits = {}
        self.channel_names: dict[str, str] = {}
        self.view: FieldView | None = None
        self.field_id: int | None = None
        self.phenotypes: list[Phenotype] = []
        self.gates: list[Gate] = []
        self.counts: Counter[int] = Counter()
        self.active: Phenotype | None = None
        self.last_place: Place | None = None
        self.correcting = False
        self._wants_to_label = False
        self._unsaved: dict[Place, int | None] = {}

    def new_queue(self, owner: QObject) -> TaskQueue:
        """A task queue that reports its errors here, and closes with its owner or the session."""
        queue = TaskQueue()
        queue.failed.connect(self.show_error)
        owner.destroyed.connect(queue.close)
        # A closed queue is remembered while it runs, since its job may be using the project.
        self._queues = [each for each in self._queues if each.unfinished or not each.closed]
        self._queues.append(queue)
        return queue

    @property
    def busy(self) -> bool:
        """Whether any job is running, or a field is being drawn."""
        return self.canvas_busy or any(queue.busy for queue in self._queues)

    @property
    def canvas_busy(self) -> bool:
        """Whether the layers, their tables or the caption are yet to show the field in view."""
        return self.drawing or any(timer.isActive() for timer in self.drawing_timers)

    @property
    def labelling(self) -> bool:
        """Whether a click on a cell labels it, and digits pick a phenotype."""
        return self._wants_to_label and not self.correcting

    def set_labelling(self, wanted: bool) -> None:
        """Start or stop labelling."""
        if wanted != self._wants_to_label:
            self._wants_to_label = wanted
            self.mode_changed.emit()

    @property
    def has_cells(self) -> bool:
        """Whether any field has been measured."""
        return any(field.measured for field in self.fields) or bool(self.view and self.view.cells)

    def close(self) -> None:
        """Save pending edits, stop all other work, and close the project once that has ended."""
        self.about_to_leave.emit()
        self.editing.finish_and_close()
        for queue in self._queues:
            queue.close()
        self.project = None
        # The list itself is passed, since a job that is opening a project may still add to it.
        call_after(self._unfinished_jobs(), partial(_close_all, self._open_projects))

    def _close_unused_projects(self) -> None:
        """Close those that were replaced or never shown, once no job can be using them."""
        unused = [each for each in self._open_projects if each is not self.project]
        if unused:
            self._open_projects = [each for each in self._open_projects if each is self.project]
            call_after(self._unfinished_jobs(), partial(_close_all, unused))

    def _unfinished_jobs(self) -> list[Future[None]]:
        return [job for queue in self._queues for job in queue.unfinished]

    def show_info(self, message: object) -> None:
        """Show a message at the foot of every panel. An empty one clears the last."""
        self.message_changed.emit(str(message), False)

    def explain_wait(self, message: str) -> None:
        """Show a message, from any thread, until no job is running."""
        self._wait_explained.emit(message)

    def _start_explanation(self, message: str) -> None:
        self.show_info(message)
        self._explaining.start()

    def _end_explanation(self) -> None:
        if not self.busy:
            self.show_info("")

    def show_error(self, message: object) -> None:
        """Show an error at the foot of every panel."""
        self.message_changed.emit(str(message), True)

    def open(
        self, opener: Callable[[Progress], Project], then: Callable[[], object] = lambda: None
    ) -> None:
        """Show the project that `opener` returns, and then call `then`.

        The present project stays if the new one cannot be opened.
        """
        self.about_to_leave.emit()
        edits = self.editing.unfinished

        def work(progress: Progress) -> _Opened:
            progress("Opening", 0, 0)
            wait(edits)  # the same folder may be opened again
            project = opener(progress)
            self._open_projects.append(project)
            project.catalog.recipe  # noqa: B018  (refuses a project with no plate)
            project.history.load()
            remember(project.folder)
            fields = project.catalog.fields()
            return _Opened(project, fields, screen_limits(project.catalog, fields))

        def done(opened: _Opened) -> None:
            self._adopt(opened)
            then()

        self.long_job.cancel()
        self.show_info("")
        self.long_job.submit(work, done)

    def _adopt(self, opened: _Opened) -> None:
        for queue in self._queues:
            if queue not in (self.editing, self.long_job):
                queue.cancel()
        self._reset()
        self.project, self.fields, self.limits = opened
        self.channel_names = opened.project.catalog.channel_names
        self.channels_renamed.emit()
        self.project_changed.emit()
        self.mode_changed.emit()
        self.fields_changed.emit()
        self._read_labels()
        with_cells = (field for field in self.fields if field.cells)
        self.show_field(next(with_cells, self.fields[0]).id)

    def start(
        self,
        work: Callable[[Project, Progress], _T],
        done: Callable[[_T], object] = lambda result: None,
    ) -> None:
        """Run a long job on the project, with a progress bar and a way to cancel."""
        if project := self._needed_project():
            self.show_info("")
            self.long_job.submit(lambda progress: work(project, progress), done)

    def edit(
        self, change: Callable[[Project], _T], done: Callable[[_T], object] = lambda result: None
    ) -> None:
        """Change labels or phenotypes. Edits are saved in the order in which they were made."""

        def finish(result: _T) -> None:
            if self.project is project:
                self.show_info("")
                self._read_labels()
                done(result)

        if project := self._needed_project():
            self.settling.emit()  # so that the history has the order in which things were done
            self.editing.submit(lambda _: change(project), finish)

    def _needed_project(self) -> Project | None:
        if self.project is None:
            self.show_error("Open a plate, or use the layers in the viewer, first.")
        return self.project

    def _read_labels(self) -> None:
        assert self.project
        self.phenotypes = self.project.phenotypes.all()
        self.gates = self.project.gates.all()
        self.counts = self.project.labels.counts()
        kept = [each for each in self.phenotypes if self.active and each.id == self.active.id]
        self.active = next(iter(kept or self.phenotypes), None)
        self.labels_changed.emit()

    def show_field(self, field_id: int) -> None:
        """Load a field in the background, and make it the one in view."""
        if project := self.project:
            self.field_id = field_id

            def show(view: FieldView) -> None:
                if self.field_id == field_id != view.field.id:  # its images were replaced
                    self.field_id = view.field.id
                    self.reload_fields()
                self.show_view(view)

            def load(_: Progress) -> FieldView:
                view = FieldView.load(project, field_id)
                self.prepare_view(view)
                return view

            self._viewing.submit(load, show, supersede=True)

    def show_well(self, plate_id: int, well: str) -> None:
        """Show a well's first field at the time point in view, or at the nearest."""
        time = self.view.field.time if self.view else 0
        in_well = (each for each in self.fields if (each.plate_id, each.well) == (plate_id, well))
        self.show_field(min(in_well, key=lambda field: abs(field.time - time)).id)

    def locate(self, folder: Path) -> None:
        """Follow images that have moved to a folder, and show them."""

        def work(project: Project, progress: Progress) -> tuple[Limits, str]:
            found = first_few([plate.name for plate in project.locate(folder, progress=progress)])
            missing = first_few([plate.name for plate in project.missing_plates()])
            said = f"Found the images of {found}." + (missing and f" Still missing: {missing}.")
            return screen_limits(project.catalog, project.catalog.fields()), said

        def done(outcome: tuple[Limits, str]) -> None:
            self.limits, said = outcome
            self.view = self.view and replace(self.view, problem="")  # so that the message stays
            self.reload_fields()
            self.show_info(said)

        self.start(work, done)

    def step(self, by: int) -> None:
        """Show the next or the previous field."""
        ids = [field.id for field in self.fields]
        if self.field_id in ids:
            self.show_field(ids[(ids.index(self.field_id) + by) % len(ids)])

    def show_view(self, view: FieldView) -> None:
        """Show a field as it was loaded or previewed, unless the user has left it."""
        if view.field.id == self.field_id:
            had_problem = self.view is not None and self.view.problem
            self.view = view
            if view.problem or had_problem:
                self.message_changed.emit(view.problem, bool(view.problem))
            self.view_changed.emit()

    def labels_in_view(self) -> FieldLabels:
        """The labels of the field in view, with the clicks that are still being saved."""
        if not (self.project and self.view and self.view.cells is not None and self.view.masks):
            return FieldLabels()
        mask = self.view.masks["Cells"]
        field_id = self.view.field.id
        stored = self.project.labels.stored(field_id)
        saved = FieldLabels.match(stored, lambda place: place.cell_in(mask))
        unsaved = {
            place.cell_in(mask): phenotype_id
            for place, phenotype_id in self._unsaved.items()
            if place.field_id == field_id
        }
        return replace(saved, own=saved.own | unsaved)

    def run(self, recipe: Recipe, *, outline_again: bool = False) -> None:
        """Segment and measure every field, starting with the one in view."""
        first = self.view.field if self.view else None

        def work(project: Project, progress: Progress) -> RunReport | None:
            try:
                return project.run(
                    recipe, outline_again=outline_again, first=first, progress=progress
                )
            except OutdatedOutlines:
                return None

        def done(report: RunReport | None) -> None:
            if report is None:
                self.outlines_outdated.emit(recipe)
            else:
                self.message_changed.emit(str(report), bool(report.failed or report.set_aside))

        self.start(work, done)

    def drop_corrections(self, field: FieldRecord) -> None:
        """Give a field the segmenter's masks again, and measure it."""
        self.edit(
            lambda project: project.correct_masks(field, {}),
            lambda _: self.start(lambda project, _: project.refresh(field.id)),
        )

    def _show_if_measured(self) -> None:
        """Reload the field in view once a run has measured it, so that labelling can start."""
        if self.project and self.view and not self._viewing.busy:
            now = self.project.catalog.field(self.view.field.id)
            was = self.view.field
            is_preview = self.view.masks is not None and self.view.cells is None
            if (now.state, now.features) != (was.state, was.features) or (
                is_preview and now.measured
            ):
                self.show_field(now.id)

    def _after_long_job(self, busy: bool) -> None:
        """Catch up with a job: even one that failed may have changed fields or opened a project."""
        if not busy:
            self._close_unused_projects()
            self.reload_fields(only_if_changed=True)

    def reload_fields(self, *, only_if_changed: bool = False) -> None:
        """Read the list of fields again, and then the labels and the field in view."""

        def adopt(fields: list[FieldRecord]) -> None:
            if fields != self.fields or not only_if_changed:
                self.fields = fields
                self.fields_changed.emit()
                self._read_labels()
                shown = (field for field in fields if field.id == self.field_id)
                self.show_field(next(shown, fields[0]).id)

        if project := self.project:
            self._listing.submit(lambda _: project.catalog.fields(), adopt)

    def activate(self, position: int) -> None:
        """Choose the phenotype that clicks assign, by its position in the list."""
        if position < len(self.phenotypes):
            self.active = self.phenotypes[position]
            self.active_changed.emit()

    def add_phenotype(self, name: str) -> None:
        """Add a phenotype and make it the active one."""
        self.edit(
            lambda project: project.phenotypes.add(name),
            lambda added: self.activate(self.phenotypes.index(added)),
        )

    def click(self, *pixel: float, remove: bool) -> None:
        """Give the cell at x, y and in a stack z the active phenotype, or take its label away."""
        if not self.labelling:
            self._point_at(pixel)
            return
        try:
            place = self._clicked_place(pixel, remove)
        except CellphenoError as error:
            self.show_error(error)
            return
        if place:
            self.last_place = place
            phenotype = None if remove else self.active
            self._unsaved[place] = phenotype.id if phenotype else None
            self.clicks_changed.emit()
            self.edit(lambda project: project.labels.set([place], phenotype))

    def _point_at(self, pixel: tuple[float, ...]) -> None:
        """Note a cell that was clicked outside labelling, for finding ones like it."""
        view = self.view
        if view and view.cells is not None and (row := view.row_at(*pixel)) is not None:
            [self.last_place] = view.cells.places(view.field.id, [row])
            self.clicks_changed.emit()
            self.show_info('To label cells, press "Start labelling" in the Phenotypes panel.')

    def _after_edits(self, busy: bool) -> None:
        """Stop showing unsaved clicks, so that a label that could not be saved disappears."""
        if self._unsaved and not busy:
            self._unsaved = {}
            self.clicks_changed.emit()

    def _follow_channel_names(self, busy: bool) -> None:
        if self.project and not busy:
            before, self.channel_names = self.channel_names, self.project.catalog.channel_names
            if self.channel_names != before:
                self.channels_renamed.emit()

    def _clicked_place(self, pixel: tuple[float, ...], remove: bool) -> Place | None:
        """The place that a label of the clicked cell belongs to, or None if no cell is there."""
        if self.view is None or self.view.problem:
            return None
        if self.view.cells is None:
            raise CellphenoError('To label cells, first press "Segment and measure".')
        if (row := self.view.row_at(*pixel)) is None:
            return None
        if self.active is None and not remove:
            raise CellphenoError("Add a phenotype first: type its name in the Phenotypes panel.")
        return self.view.cells.places(self.view.field.id, [row])[0]

    def label_well(self, phenotype: Phenotype | None) -> None:
        """Label every cell of the well in view, or of the field where there are no wells."""
        if self.view:
            shown = self.view.field
            well = [f for f in self.fields if (f.plate_id, f.well) == (shown.plate_id, shown.well)]
            self.edit(lambda p: p.labels.set_whole(well if shown.well else [shown], phenotype))

    def undo(self) -> None:
        self._move_in_history(undoing=True)

    def redo(self) -> None:
        self._move_in_history(undoing=False)

    def _move_in_history(self, *, undoing: bool) -> None:
        if self.correcting:
            self.correction_undone.emit(undoing)
            return
        is_running = self.long_job.busy

        def move(project: Project) -> tuple[str | None, bool]:
            history = project.history
            reach = history.reach(undoing=undoing)
            if reach == "project":
                raise CellphenoError(f'"{history.next_undo}" started this project, and stays.')
            if reach == "inputs" and is_running:
                raise CellphenoError("That step changes what the job uses. Wait for it, or cancel.")
            if reach == "labels":
                return history.undo() if undoing else history.redo(), False
            measured = {field.id for field in project.catalog.fields() if field.measured}
            step = history.undo() if undoing else history.redo()
            lost = [f for f in project.catalog.fields() if f.id in measured and not f.measured]
            if len(lost) == 1:  # a correction; more would take too long to do unasked
                project.refresh(lost[0].id)
            elif lost:
                step = f'{step}. Press "Segment and measure" to bring {len(lost):,} fields in line.'
            return step, True

        def done(moved: tuple[str | None, bool]) -> None:
            step, changed_inputs = moved
            if changed_inputs:
                self.history_moved.emit()
                self.reload_fields()
            verb = "Undid" if undoing else "Redid"
            self.show_info(
                f"{verb}: {step}"
                if step
                else f"There is nothing to {'undo' if undoing else 'redo'}."
            )

        self.edit(move, done)


def _close_all(projects: list[Project]) -> None:
    for project in projects:
        project.close()
