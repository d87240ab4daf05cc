"""The Results dock's tabs for hits, dose responses, time courses and groups of wells."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from qtpy.QtCore import QModelIndex, Signal
from qtpy.QtWidgets import QWidget

from napari_cellpheno.project import Phenotype
from napari_cellpheno.results.figures.screen import DOSE_CAPTION, dose_curves, time_courses
from napari_cellpheno.results.readouts import Readout
from napari_cellpheno.results.report import tables
from napari_cellpheno.results.report.ordering import reading_key
from napari_cellpheno.results.stats.curves.dose_series import DoseSeries, by_figure, dose_table
from napari_cellpheno.results.stats.metadata import TIME, time_columns, time_names, variables_of
from napari_cellpheno.results.stats.screen_assay import ScreenAssay
from napari_cellpheno.widgets.common.figure_view import FigureView
from napari_cellpheno.widgets.common.qt import column, combo_box, row, set_choices, text
from napari_cellpheno.widgets.common.side_by_side import SideBySide
from napari_cellpheno.widgets.common.table_view import TableView
from napari_cellpheno.widgets.state.session import Session

_T = TypeVar("_T")


class AssayTab(QWidget):
    """A tab that shows one aspect of an assay, computed off the UI thread.

    A tab lays out `readout` and `time` if it shows one at a time. They hide if there is no choice.
    """

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.assay: ScreenAssay | None = None
        self.phenotypes: tuple[Phenotype, ...] = ()
        self.table = TableView()
        self.caption = text()
        self.readout, self.time = combo_box(), combo_box()
        for box in (self.readout, self.time):
            box.setParent(self)
            box.hide()
            box.activated.connect(self.refill)
        self._queue = session.new_queue(self)

    def show_assay(self, assay: ScreenAssay | None, phenotypes: tuple[Phenotype, ...]) -> None:
        self.assay = assay
        self.phenotypes = phenotypes
        self._queue.cancel()
        self.clear()
        if assay:
            self.fill(assay)

    def clear(self) -> None:
        self.table.show_table(None)
        self.caption.clear()

    def fill(self, assay: ScreenAssay) -> None:
        """Start to compute and show this tab's part of the assay."""
        raise NotImplementedError

    def refill(self) -> None:
        self.show_assay(self.assay, self.phenotypes)

    def chosen_readout(self, assay: ScreenAssay) -> Readout:
        """List the assay's readouts, and return the one that is selected."""
        set_choices(self.readout, ((each.title, None) for each in assay.readouts))
        self.readout.setVisible(len(assay.readouts) > 1)
        return assay.readouts[self.readout.currentIndex()]

    def chosen_readout_name(self, assay: ScreenAssay) -> str | None:
        """List the assay's readouts, and return the selected one's name, or None for them all."""
        readouts = ((each.title, each.name) for each in assay.readouts)
        set_choices(self.readout, [("Every readout", None), *readouts])
        self.readout.setVisible(len(assay.readouts) > 1)
        name: str | None = self.readout.currentData()
        return name

    def chosen_time(self, assay: ScreenAssay) -> NDArray[np.bool_]:
        """List the assay's time points, and return which wells are at the selected one."""
        columns = time_columns(assay.wells)
        self.time.setVisible(bool(columns))
        if not columns:
            return np.ones(len(assay.wells), bool)
        times = assay.wells[columns].drop_duplicates(TIME).sort_values(TIME)
        set_choices(self.time, ((name, None) for name in time_names(times)), len(times) - 1)
        return np.asarray(assay.wells[TIME] == times[TIME].iloc[self.time.currentIndex()], bool)

    def compute(self, work: Callable[[], _T], done: Callable[[_T], object]) -> None:
        """Run `work` in the background, and give its result to `done` on the UI thread."""
        self._queue.submit(lambda _: work(), done)


class HitsTab(AssayTab):
    """The hits, as wells, treatments or genes. A click on one emits `chosen`."""

    chosen = Signal(int, str)
    """A well, by its row in the table of wells, and the readout's phenotype or None."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._hits = pd.DataFrame()
        self.unit = combo_box()
        self.setLayout(column(row(self.readout, self.unit), self.caption, self.table, stretch=2))
        self.unit.activated.connect(self.refill)
        self.table.clicked.connect(self._open)
        self.table.activated.connect(self._open)

    def fill(self, assay: ScreenAssay) -> None:
        wanted = self.chosen_readout_name(assay)
        set_choices(self.unit, assay.groupings().items())
        by = list(self.unit.currentData() or ())

        def work() -> tuple[pd.DataFrame, pd.DataFrame, str]:
            hits = assay.hits(by, readout=wanted)
            shown = tables.format_hits(hits, assay, by)
            if wanted or len(assay.readouts) == 1:
                shown = shown.drop(columns=tables.READOUT_COLUMNS, errors="ignore")
            return hits, shown, tables.hits_caption(assay, hits)

        self.compute(work, self._show)

    def _show(self, found: tuple[pd.DataFrame, pd.DataFrame, str]) -> None:
        self._hits, shown, caption = found
        self.table.show_table(shown)
        self.caption.setText(f"{caption} Click one to see its cells." if len(shown) else caption)

    def _open(self, index: QModelIndex) -> None:
        hit = self._hits.iloc[self.table.given_row(index)]
        self.chosen.emit(int(hit["Row"]), str(hit["Phenotype"]))


def _plot_and_table(tab: AssayTab, figure: FigureView) -> SideBySide:
    plot = column(figure, QWidget(), stretch=1)
    return SideBySide(plot, column(tab.caption, tab.table, stretch=1))


class DosesTab(AssayTab):
    """One treatment's dose-response curves and EC50s."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._figures: dict[str, list[DoseSeries]] = {}
        self.treatment = combo_box()
        self.figure = FigureView(session)
        self.setLayout(
            column(row(self.treatment, self.readout), _plot_and_table(self, self.figure), stretch=1)
        )
        self.treatment.activated.connect(self._draw)

    def clear(self) -> None:
        super().clear()
        self.figure.show_figure(None)
        self.treatment.hide()

    def fill(self, assay: ScreenAssay) -> None:
        chosen = self.chosen_readout_name(assay)
        self.compute(
            lambda: by_figure([s for s in assay.series if chosen in (None, s.readout.name)]),
            self._list,
        )

    def _list(self, figures: dict[str, list[DoseSeries]]) -> None:
        self._figures = figures
        self.treatment.setVisible(bool(figures))
        set_choices(self.treatment, ((title, title) for title in sorted(figures, key=reading_key)))
        if figures:
            self._draw()
        else:
            self.caption.setText(
                "Curves need four doses of a treatment. Give them under Plate map."
            )

    def _draw(self) -> None:
        series = self._figures[self.treatment.currentData()]
        colours = {each.name: each.colour for each in self.phenotypes}
        self.figure.show_figure(partial(dose_curves, series, colours), "dose-response")
        self.caption.setText(DOSE_CAPTION)
        shown = tables.format_dose_responses(dose_table(series))
        self.table.show_table(shown.drop(columns=["Treatment", "Time", "Readout"], errors="ignore"))


class TimeTab(AssayTab):
    """One readout's time course."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.figure = FigureView(session)
        self.setLayout(column(self.readout, _plot_and_table(self, self.figure), stretch=1))

    def clear(self) -> None:
        super().clear()
        self.figure.show_figure(None)

    def fill(self, assay: ScreenAssay) -> None:
        readout = self.chosen_readout(assay)

        def work() -> tuple[pd.DataFrame, pd.DataFrame]:
            course = assay.time_course(readout)
            return course, tables.format_time_course(course, readout)

        if time_columns(assay.wells):
            self.compute(work, partial(self._show, readout))

    def _show(self, readout: Readout, found: tuple[pd.DataFrame, pd.DataFrame]) -> None:
        course, shown = found
        figure = partial(time_courses, course, readout) if len(course) else None
        self.figure.show_figure(figure, "time-course")
        self.caption.setText(tables.TIME_COURSE)
        self.table.show_table(shown)


class GroupsTab(AssayTab):
    """The readouts by well, or by columns of the plate map."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.by = combo_box()
        top = row(text("Group wells by", wrap=False), self.by, stretch=1)
        self.setLayout(column(top, self.caption, self.table, stretch=2))
        self.by.activated.connect(self.refill)

    def fill(self, assay: ScreenAssay) -> None:
        tally = assay.tally
        variables = variables_of(assay.wells)
        groupings = [assay.treatment_columns, *([name] for name in (*variables, "Plate"))]
        choices: dict[str, list[str]] = {" and ".join(each): each for each in groupings if each}
        choices["Well"] = []
        set_choices(self.by, choices.items(), default=0 if variables else len(choices) - 1)
        by = list(self.by.currentData() or ())

        def work() -> pd.DataFrame:
            if by:
                return tables.format_groups(assay.groups(by), tally)
            return tables.format_wells(tally.wells(), tally)

        basis = "take wells as the replicates" if by else "allow for counting error only"
        self.caption.setText(f"The 95% intervals {basis}.")
        self.compute(work, self.table.show_table)
