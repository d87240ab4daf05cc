"""The Results dock's tabs for hits, dose responses and groups of wells."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import pandas as pd
from qtpy.QtCore import QModelIndex, Signal
from qtpy.QtWidgets import QWidget

from napari_cellpheno.project import Phenotype
from napari_cellpheno.results.figures.screen import dose_curves
from napari_cellpheno.results.report.tables import (
    format_dose_responses,
    format_groups,
    format_hits,
    format_wells,
)
from napari_cellpheno.results.stats.assay import Assay
from napari_cellpheno.results.stats.dose_series import dose_table
from napari_cellpheno.widgets.common.figure_view import FigureView
from napari_cellpheno.widgets.common.qt import column, combo_box, row, set_choices, text
from napari_cellpheno.widgets.common.table_view import TableView
from napari_cellpheno.widgets.state.session import Session
from napari_cellpheno.wording import counted

_T = TypeVar("_T")


class AssayTab(QWidget):
    """A tab that shows one aspect of an assay, computed off the UI thread."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.assay: Assay | None = None
        self.phenotypes: tuple[Phenotype, ...] = ()
        self.table = TableView()
        self.caption = text()
        self._queue = session.new_queue(self)

    def show_assay(self, assay: Assay | None, phenotypes: tuple[Phenotype, ...]) -> None:
        self.assay = assay
        self.phenotypes = phenotypes
        self._queue.cancel()
        self.clear()
        if assay:
            self.fill(assay)

    def clear(self) -> None:
        self.table.show_table(None)
        self.caption.clear()

    def fill(self, assay: Assay) -> None:
        """Start to compute and show this tab's part of the assay."""
        raise NotImplementedError

    def refill(self) -> None:
        self.show_assay(self.assay, self.phenotypes)

    def compute(self, work: Callable[[], _T], done: Callable[[_T], object]) -> None:
        """Run `work` in the background, and give its result to `done` on the UI thread."""
        self._queue.submit(lambda _: work(), done)


class HitsTab(AssayTab):
    """The hits, as wells or as treatments. A click on one emits `chosen`."""

    chosen = Signal(int, object)
    """A well, by its row in the table of wells, and a phenotype."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._hits = pd.DataFrame()
        self.phenotype = combo_box()
        self.unit = combo_box()
        self.setLayout(column(row(self.phenotype, self.unit), self.caption, self.table, stretch=2))
        self.phenotype.activated.connect(self.refill)
        self.unit.activated.connect(self.refill)
        self.table.clicked.connect(self._open)
        self.table.activated.connect(self._open)

    def fill(self, assay: Assay) -> None:
        names = assay.tally.phenotypes
        variables = assay.design.columns
        set_choices(self.phenotype, [("Every phenotype", None), *zip(names, names, strict=True)])
        units = {"Wells": False, "Treatments": True} if assay.has_replicates else {"Wells": False}
        set_choices(self.unit, units.items())
        wanted = self.phenotype.currentData()
        by = variables if self.unit.currentData() else []

        def work() -> tuple[pd.DataFrame, pd.DataFrame]:
            hits = assay.hits(by, wanted)
            shown = format_hits(hits, variables, with_plate=assay.tally.many_plates)
            return hits, shown if wanted is None else shown.drop(columns="Phenotype")

        self.compute(work, partial(self._show, assay.settings.false_discovery_rate))

    def _show(self, rate: float, tables: tuple[pd.DataFrame, pd.DataFrame]) -> None:
        self._hits, shown = tables
        self.table.show_table(shown)
        caption = (
            f"{counted(len(shown), 'hit')} against the negative controls, at a false discovery "
            f"rate of {100 * rate:g}%."
        )
        if len(shown):
            caption += " Click one to see its cells."
        self.caption.setText(caption)

    def _open(self, index: QModelIndex) -> None:
        hit = self._hits.iloc[index.row()]
        [phenotype] = (each for each in self.phenotypes if each.name == hit["Phenotype"])
        self.chosen.emit(int(hit["Row"]), phenotype)


class DosesTab(AssayTab):
    """One treatment's dose-response curves and EC50s."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.treatment = combo_box()
        self.figure = FigureView(session)
        self.setLayout(column(self.treatment, self.figure, self.caption, self.table, stretch=3))
        self.treatment.currentIndexChanged.connect(self._draw)

    def clear(self) -> None:
        super().clear()
        self.figure.show_figure(None)
        self.treatment.hide()

    def fill(self, assay: Assay) -> None:
        self.compute(lambda: dict.fromkeys(each.treatment for each in assay.series), self._list)

    def _list(self, names: dict[str, None]) -> None:
        self.treatment.setVisible(bool(names))
        set_choices(self.treatment, ((name, name) for name in names))
        self._draw()
        if not names:
            self.caption.setText("Curves need a plate map with four doses of a treatment.")

    def _draw(self) -> None:
        name = self.treatment.currentData()
        if not (self.assay and name) or self.treatment.isHidden():
            return
        series = [each for each in self.assay.series if each.treatment == name]
        colours = {each.name: each.colour for each in self.phenotypes}
        self.figure.show_figure(partial(dose_curves, series, colours))
        self.table.show_table(format_dose_responses(dose_table(series)).drop(columns="Treatment"))


class GroupsTab(AssayTab):
    """Each phenotype's fraction, by well or by columns of the plate map."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.by = combo_box()
        top = row(text("Group wells by", wrap=False), self.by, stretch=1)
        self.setLayout(column(top, self.caption, self.table, stretch=2))
        self.by.activated.connect(self.refill)

    def fill(self, assay: Assay) -> None:
        tally = assay.tally
        groupings = [assay.design.columns, *([name] for name in (*tally.variables, "Plate"))]
        choices: dict[str, list[str]] = {" and ".join(each): each for each in groupings if each}
        choices["Well"] = []
        set_choices(self.by, choices.items(), default=0 if tally.variables else len(choices) - 1)
        by = list(self.by.currentData() or ())

        def work() -> pd.DataFrame:
            if by:
                return format_groups(tally.groups(by), by, tally.phenotypes)
            return format_wells(tally.wells(), tally.phenotypes, with_plate=tally.many_plates)

        basis = "take wells as the replicates" if by else "allow for counting error only"
        self.caption.setText(f"Fractions of cells. The 95% intervals {basis}.")
        self.compute(work, self.table.show_table)
