"""The base of the tabs whose plot follows the project while it is in sight."""

from collections.abc import Callable

from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QWidget

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.progress import Progress
from napari_cellpheno.project import Model, Project
from napari_cellpheno.project.exploring.explorer import ScreenState
from napari_cellpheno.project.exploring.groups import PHENOTYPE
from napari_cellpheno.project.exploring.plots import CellPlot
from napari_cellpheno.results.gating import Condition
from napari_cellpheno.widgets.common.qt import JobBar, column
from napari_cellpheno.widgets.explore.plot_view import PlotView
from napari_cellpheno.widgets.explore.selection import SelectionBar
from napari_cellpheno.widgets.explore.split_picker import SplitPicker
from napari_cellpheno.widgets.workbench import Workbench

Plotting = Callable[[Project, Model | None, Progress], CellPlot]


class FollowingTab(QWidget):
    """A tab with a plot, which is made again when anything that it depends on has changed."""

    def __init__(self, bench: Workbench, selected: SelectionBar, name: str, unsplit: str) -> None:
        super().__init__()
        self.bench = bench
        self.session = session = bench.session
        self.selected = selected
        self.queue = session.new_queue(self)
        self.view = PlotView(session, name)
        self.split = SplitPicker(unsplit)
        self.job = JobBar(self.queue, compact=True)
        self.plot: CellPlot | None = None
        self._asked: object = None
        self._inputs: object = None
        # Over the plot, which would be drawn twice if the bar took its room and gave it back.
        over = column(self.job)
        over.insertStretch(0)
        self.view.setLayout(over)
        self._checking = session.new_queue(self)
        self.view.dragged.connect(self._select)
        self.view.clicked.connect(self._select_nearest)
        self.view.cleared.connect(selected.clear)
        self.view.ready.connect(lambda: selected.rings.prepare(session.view))
        self.split.changed.connect(self.refresh)
        selected.changed.connect(self._mark)
        session.project_changed.connect(self._forget)
        session.fields_changed.connect(self.refresh)
        session.editing.busy_changed.connect(self.refresh)
        bench.learning.models_changed.connect(self.refresh)

    def request(self) -> tuple[object, Plotting]:
        """The tab's own choices, and the function that makes its plot from them."""
        raise NotImplementedError

    def offer(self, features: list[str]) -> None:
        """List the project's features, if the tab has a use for them."""

    def show_plot(self, plot: CellPlot | None, reason: str = "") -> None:
        """Show a plot, or why there is none."""
        self.plot = plot
        self.view.show_plot(plot)
        self.split.follow(plot)
        if plot is None:
            self.view.caption.setText(reason)

    def showEvent(self, event: QShowEvent | None) -> None:
        self.refresh()

    def _forget(self) -> None:
        self._asked = self._inputs = None
        self.show_plot(None)

    def refresh(self) -> None:
        """Look at the project in the background, and then plot it if it or a choice has changed."""
        project = self.session.project
        if not self.isVisible() or self.session.editing.busy:
            return
        if project is None or not self.session.has_cells:
            self._inputs = None
            self.show_plot(None, "Open a plate, and segment and measure it, first.")
            return
        explorer = project.explore
        self._checking.submit(lambda _: explorer.state(), self._replot, supersede=True)

    def _replot(self, state: ScreenState) -> None:
        project = self.session.project
        assert project
        self.offer(state.features)
        self.split.show_splits(state.splits)
        choices, make = self.request()
        model = self.bench.learning.shown if self.split.by == PHENOTYPE else None
        asked = choices, self.split.by, self.split.groups
        inputs = asked, state, model and (model.digest, model.phenotypes)
        if inputs == self._inputs:
            return
        if asked != self._asked:
            self.view.show_plot(None)  # the last plot must not pass for this one
        self._asked, self._inputs = asked, inputs

        def work(progress: Progress) -> tuple[CellPlot | None, str]:
            try:
                return make(project, model, progress), ""
            except CellphenoError as error:
                return None, str(error)

        self.queue.cancel()
        self.queue.submit(work, lambda made: self.show_plot(*made))

    def _select(self, plot: CellPlot, conditions: tuple[Condition, ...]) -> None:
        self.selected.select(lambda: plot.select(*conditions))

    def _select_nearest(self, plot: CellPlot, at: tuple[float, float]) -> None:
        self.selected.select(lambda: plot.nearest(at))

    def _mark(self) -> None:
        selection = self.selected.selection
        self.view.mark(() if selection is None else selection.conditions)
