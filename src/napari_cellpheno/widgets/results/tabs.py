"""The Results dock's tabs for hits, dose responses and groups of wells."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import pandas as pd
from qtpy.QtCore import QModelIndex, Signal
from qtpy.QtWidgets import QWidget

from napari_cellpheno.project import Phenotype
from napari_cellpheno.results.figures.screen import dose_curves
from napari_cellpheno.results.report import tables as readable
from napari_cellpheno.results.stats.assay import Assay
from napari_cellpheno.results.stats.dose_series import dose_table
from napari_cellpheno.widgets.common.figure_view import FigureView
from napari_cellpheno.widgets.common.qt import chooser, column, row, set_choices, text
from napari_cellpheno.widgets.common.table_view import TableView
from napari_cellpheno.widgets.state.session import Session

_T = TypeVar("_T")


class Tab(QWidget):
    """Shows one aspect of an assay, worked out off the UI thread."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.assay: Assay | None = None
        self.phenotypes: tuple[Phenotype, ...] = ()
        self.table, self.caption = TableView(), text()
        self._lane = session.new_lane()
        self.destroyed.connect(self._lane.cancel)

    def show_assay(self, assay: Assay | None, phenotypes: tuple[Phenotype, ...]) -> None:
        self.assay, self.phenotypes = assay, phenotypes
        self._lane.cancel()
        self.empty()
        if assay:
            self.fill(assay)

    def empty(self) -> None:
        self.table.show_table(None)
        self.caption.clear()

    def fill(self, assay: Assay) -> None:
        raise NotImplementedError

    def refill(self) -> None:
        self.show_assay(self.assay, self.phenotypes)

    def work_out(self, work: Callable[[], _T], done: Callable[[_T], object]) -> None:
        self._lane.submit(lambda _: work(), done)


class HitsTab(Tab):
    chosen = Signal(int, object)
    """A well, by its row in the table of wells, and a phenotype."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._hits = pd.DataFrame()
        self.phenotype, self.unit = chooser(), chooser()
        self.setLayout(column(row(self.phenotype, self.unit), self.caption, self.table, stretch=2))
        self.phenotype.activated.connect(self.refill)
        self.unit.activated.connect(self.refill)
        self.table.clicked.connect(self._open)
        self.table.activated.connect(self._open)

    def fill(self, assay: Assay) -> None:
        names, variables = assay.tally.phenotypes, assay.layout.columns
        set_choices(self.phenotype, [("Every phenotype", None), *zip(names, names, strict=True)])
        set_choices(self.unit, [("Wells", False), *[("Treatments", True)] * assay.has_replicates])
        wanted, by = self.phenotype.currentData(), variables if self.unit.currentData() else []

        def work() -> tuple[pd.DataFrame, pd.DataFrame]:
            hits = assay.hits(by, wanted)
            shown = readable.hits(hits, variables, with_plate=assay.tally.many_plates)
            return hits, shown if wanted is None else shown.drop(columns="Phenotype")

        self.work_out(work, partial(self._show, assay.settings.false_discovery_rate))

    def _show(self, rate: float, tables: tuple[pd.DataFrame, pd.DataFrame]) -> None:
        self._hits, shown = tables
        self.table.show_table(shown)
        self.caption.setText(
            f"{len(shown):,} hits against the negative controls, at a false discovery rate of "
            f"{100 * rate:g}%." + " Click one to see its cells." * bool(len(shown))
        )

    def _open(self, index: QModelIndex) -> None:
        hit = self._hits.iloc[index.row()]
        [phenotype] = (each for each in self.phenotypes if each.name == hit["Phenotype"])
        self.chosen.emit(int(hit["Row"]), phenotype)


class DosesTab(Tab):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.treatment, self.figure = chooser(), FigureView(session)
        self.setLayout(column(self.treatment, self.figure, self.caption, self.table, stretch=3))
        self.treatment.currentIndexChanged.connect(self._draw)

    def empty(self) -> None:
        super().empty()
        self.figure.show_figure(None)
        self.treatment.hide()

    def fill(self, assay: Assay) -> None:
        self.work_out(lambda: dict.fromkeys(each.treatment for each in assay.series), self._list)

    def _list(self, names: dict[str, None]) -> None:
        self.treatment.setVisible(bool(names))
        set_choices(self.treatment, ((name, name) for name in names))
        self._draw()
        if not names:
            self.caption.setText("Curves need a plate map with four doses of a treatment.")

    def _draw(self) -> None:
        if self.assay and not self.treatment.isHidden() and (name := self.treatment.currentData()):
            series = [each for each in self.assay.series if each.treatment == name]
            colours = {each.name: each.colour for each in self.phenotypes}
            self.figure.show_figure(partial(dose_curves, series, colours))
            self.table.show_table(readable.dose_responses(dose_table(series)).iloc[:, 1:])


class GroupsTab(Tab):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.by = chooser()
        top = row(text("Group wells by", wrap=False), self.by, stretch=1)
        self.setLayout(column(top, self.caption, self.table, stretch=2))
        self.by.activated.connect(self.refill)

    def fill(self, assay: Assay) -> None:
        tally = assay.tally
        ways = [assay.layout.columns, *([name] for name in (*tally.variables, "Plate"))]
        named: dict[str, list[str]] = {" and ".join(way): way for way in ways if way} | {"Well": []}
        set_choices(self.by, named.items(), default=0 if tally.variables else len(named) - 1)
        by = list(self.by.currentData() or ())

        def work() -> pd.DataFrame:
            if by:
                return readable.groups(tally.groups(by), by, tally.phenotypes)
            return readable.wells(tally.wells(), tally.phenotypes, with_plate=tally.many_plates)

        basis = "take wells as the replicates" if by else "allow for counting error only"
        self.caption.setText(f"Shares of cells. The 95% intervals {basis}.")
        self.work_out(work, self.table.show_table)
