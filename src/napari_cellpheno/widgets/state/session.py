"""What one napari window has open: the project, the field in view and the phenotype in hand."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from qtpy.QtCore import QObject, Signal

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.progress import Progress
from napari_cellpheno.project import FieldRecord, Phenotype, Place, Project, Recipe
from napari_cellpheno.project.labels.matching import FieldLabels
from napari_cellpheno.project.outputs.contrast import Limits, screen_limits
from napari_cellpheno.project.pipeline.runner import RunReport
from napari_cellpheno.project.storage.field_files import Masks
from napari_cellpheno.widgets.state.field_view import FieldView
from napari_cellpheno.widgets.state.tasks import Lane

_T = TypeVar("_T")


class Session(QObject):
    """Docks and layers show this state, and change it only through these methods."""

    about_to_leave = Signal()
    """The project is about to be closed, or to give way to another."""
    project_changed = Signal()
    fields_changed = Signal()
    view_changed = Signal()
    view_drawn = Signal()
    labels_changed = Signal()
    """Phenotypes, labels, or the cells that labels are on."""
    clicks_changed = Signal()
    """Labels that were clicked, and are shown while they are being saved."""
    active_changed = Signal()
    said = Signal(str, bool)
    """A message for the user, and whether it is an error."""

    def __init__(self) -> None:
        super().__init__()
        self._lanes: list[Lane] = []
        self.long_job, self.editing = self.new_lane(), self.new_lane()
        self._viewing, self._listing = self.new_lane(), self.new_lane()
        self.long_job.busy_changed.connect(self._after_long_job)
        self.long_job.progressed.connect(self._show_if_measured)
        self.editing.busy_changed.connect(self._after_edits)
        self.project: Project | None = None
        self.drawing = False
        self._reset()

    def _reset(self) -> None:
        self.fields: list[FieldRecord] = []
        self.limits: Limits = {}
        self.view: FieldView | None = None
        self.field_id: int | None = None
        self.phenotypes: list[Phenotype] = []
        self.counts: Counter[int] = Counter()
        self.active: Phenotype | None = None
        self.last_place: Place | None = None
        self.correcting = False
        self._unsaved: dict[Place, int | None] = {}

    def new_lane(self) -> Lane:
        lane = Lane()
        lane.failed.connect(self.complain)
        self._lanes.append(lane)
        return lane

    @property
    def busy(self) -> bool:
        return self.drawing or any(lane.busy for lane in self._lanes)

    @property
    def has_cells(self) -> bool:
        return any(field.measured for field in self.fields) or bool(self.view and self.view.cells)

    def close(self) -> None:
        """Labels that were clicked are saved first. Other work stops."""
        self.about_to_leave.emit()
        for lane in self._lanes:
            lane.close(finish=lane is self.editing)

    def say(self, message: object) -> None:
        self.said.emit(str(message), False)

    def complain(self, message: object) -> None:
        self.said.emit(str(message), True)

    def open(
        self, opener: Callable[[Progress], Project], then: Callable[[], object] = lambda: None
    ) -> None:
        def work(progress: Progress) -> tuple[Project, list[FieldRecord], Limits]:
            progress("Opening", 0, 0)
            project = opener(progress)
            project.catalog.recipe  # noqa: B018  (refuses a project with no plate)
            fields = project.catalog.fields()
            return project, fields, screen_limits(project.catalog, fields)

        def done(opened: tuple[Project, list[FieldRecord], Limits]) -> None:
            self._adopt(*opened)
            then()

        self.about_to_leave.emit()
        self.long_job.cancel()
        self.say("")
        self.long_job.submit(work, done)

    def _adopt(self, project: Project, fields: list[FieldRecord], limits: Limits) -> None:
        for lane in self._lanes:
            if lane not in (self.editing, self.long_job):
                lane.cancel()
        self._reset()
        self.project, self.fields, self.limits = project, fields, limits
        self.project_changed.emit()
        self.fields_changed.emit()
        self._read_labels()
        self.show_field(next((field for field in fields if field.cells), fields[0]).id)

    def start(
        self,
        work: Callable[[Project, Progress], _T],
        done: Callable[[_T], object] = lambda result: None,
    ) -> None:
        """Run a long job on the project, with a progress bar and a way to cancel."""
        if project := self._needed_project():
            self.say("")
            self.long_job.submit(lambda progress: work(project, progress), done)

    def edit(
        self, change: Callable[[Project], _T], done: Callable[[_T], object] = lambda result: None
    ) -> None:
        """Change labels or phenotypes. Edits are saved in the order in which they were made."""

        def finish(result: _T) -> None:
            if self.project is project:
                self.say("")
                self._read_labels()
                done(result)

        if project := self._needed_project():
            self.editing.submit(lambda _: change(project), finish)

    def _needed_project(self) -> Project | None:
        if self.project is None:
            self.complain("Open a plate, or use the layers in the viewer, first.")
        return self.project

    def _read_labels(self) -> None:
        assert self.project
        self.phenotypes, self.counts = self.project.phenotypes.all(), self.project.labels.counts()
        kept = [each for each in self.phenotypes if self.active and each.id == self.active.id]
        self.active = next(iter(kept or self.phenotypes), None)
        self.labels_changed.emit()

    def show_field(self, field_id: int) -> None:
        if project := self.project:
            self.field_id = field_id
            self._viewing.submit(
                lambda _: FieldView.load(project, field_id), self._show, supersede=True
            )

    def step(self, by: int) -> None:
        """Show the next or the previous field."""
        ids = [field.id for field in self.fields]
        if self.field_id in ids:
            self.show_field(ids[(ids.index(self.field_id) + by) % len(ids)])

    def _show(self, view: FieldView) -> None:
        if view.field.id == self.field_id:
            had_problem = self.view is not None and self.view.problem
            self.view = view
            if view.problem or had_problem:
                self.said.emit(view.problem, bool(view.problem))
            self.view_changed.emit()

    def labels_in_view(self) -> FieldLabels:
        if not (self.project and self.view and self.view.cells is not None and self.view.masks):
            return FieldLabels()
        mask, field_id = self.view.masks["Cells"], self.view.field.id
        saved = FieldLabels.match(self.project.labels.stored(field_id), lambda at: at.cell_in(mask))
        unsaved = {
            at.cell_in(mask): to for at, to in self._unsaved.items() if at.field_id == field_id
        }
        return replace(saved, own=saved.own | unsaved)

    def preview(self, recipe: Recipe) -> None:
        def done(previewed: tuple[FieldView, Recipe]) -> None:
            view, calibrated = previewed
            self._show(view)
            size = calibrated.nuclei.diameter
            count = view.masks["Cells"].max() if view.masks else 0
            self.say(f"Preview: {count:,} cells" + (f", nuclei {size:g} px wide." if size else "."))

        if view := self.view:
            self.start(lambda project, _: FieldView.preview(project, view.field, recipe), done)

    def run(self, recipe: Recipe) -> None:
        def done(report: RunReport) -> None:
            self.said.emit(str(report), bool(report.failed))

        first = self.view.field if self.view else None
        self.start(
            lambda project, progress: project.run(recipe, first=first, progress=progress), done
        )

    def correct(
        self, field: FieldRecord, masks: Masks, saved: Callable[[], None] = lambda: None
    ) -> None:
        """Keep hand-corrected masks, or with none return to ours, and measure the field again."""

        def measure(_: None) -> None:
            saved()
            self.start(lambda project, _: project.refresh(field.id))

        self.edit(lambda project: project.correct_masks(field, masks), measure)

    def _show_if_measured(self) -> None:
        """The field in view is measured first, and can be labelled while the rest are."""
        if self.project and self.view and not self._viewing.busy:
            now = self.project.catalog.field(self.view.field.id)
            was = self.view.field
            is_preview = self.view.masks is not None and self.view.cells is None
            if (now.state, now.features) != (was.state, was.features) or (
                is_preview and now.measured
            ):
                self.show_field(now.id)

    def _after_long_job(self, busy: bool) -> None:
        """However a job ended, it may have changed fields."""
        if not busy:
            self.reload_fields(only_if_changed=True)

    def reload_fields(self, *, only_if_changed: bool = False) -> None:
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
        if position < len(self.phenotypes):
            self.active = self.phenotypes[position]
            self.active_changed.emit()

    def add_phenotype(self, name: str) -> None:
        self.edit(
            lambda project: project.phenotypes.add(name),
            lambda added: self.activate(self.phenotypes.index(added)),
        )

    def click(self, *pixel: float, remove: bool) -> None:
        """Give the cell at x, y and in a stack z the active phenotype, or take its label away."""
        try:
            place = self._clicked_place(pixel, remove)
        except CellphenoError as error:
            self.complain(error)
            return
        if place:
            self.last_place, phenotype = place, None if remove else self.active
            self._unsaved[place] = phenotype.id if phenotype else None
            self.clicks_changed.emit()
            self.edit(lambda project: project.labels.set([place], phenotype))

    def _after_edits(self, busy: bool) -> None:
        """A label that could not be saved must not stay in sight."""
        if self._unsaved and not busy:
            self._unsaved = {}
            self.clicks_changed.emit()

    def _clicked_place(self, pixel: tuple[float, ...], remove: bool) -> Place | None:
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
        self.edit(
            lambda project: project.history.undo(), lambda step: self._say_step("Undid", step)
        )

    def redo(self) -> None:
        self.edit(
            lambda project: project.history.redo(), lambda step: self._say_step("Redid", step)
        )

    def _say_step(self, verb: str, step: str | None) -> None:
        self.say(f"{verb}: {step}" if step else "There is no such step.")
