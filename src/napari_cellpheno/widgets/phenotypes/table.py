"""The list of phenotypes, which is also the overlay's legend and the per-class readout."""

from functools import partial
from math import isnan

import numpy as np
from qtpy.QtCore import QPoint, Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import (
    QAbstractItemView,
    QColorDialog,
    QHeaderView,
    QInputDialog,
    QMenu,
    QTableWidget,
    QTableWidgetItem,
)

from napari_cellpheno.project import Phenotype
from napari_cellpheno.widgets.canvas.bindings import key_of
from napari_cellpheno.widgets.common.charts import CENTRED, legible_on
from napari_cellpheno.widgets.common.qt import add_action, tooltip
from napari_cellpheno.widgets.state.live_model import Learning
from napari_cellpheno.widgets.state.session import Session

_COLUMNS = {
    "": "Show or hide its predictions",
    "Key": "Press this key, then click cells",
    "Phenotype": "Right-click one to rename, recolour, merge or delete it",
    "Labels": "Cells that you labelled",
    "In field": "Cells of this field predicted as it, at or above the threshold",
    "Recall": "Of the cells you gave this label, the fraction that cross-validation finds",
    "Precision": "Of the cells that cross-validation calls this, the fraction that are",
}
SHOWN, KEY, NAME = range(3)
_PRECISION = len(_COLUMNS) - 1
_ROW_HEIGHT = 21
_ROWS_IN_SIGHT = (2, 8)


class PhenotypeTable(QTableWidget):
    """A row for each phenotype: its key, colour, counts, recall and precision."""

    def __init__(self, session: Session, learning: Learning) -> None:
        super().__init__(0, len(_COLUMNS))
        self._session = session
        self._learning = learning
        self._set_up_columns()
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # with focus it would swallow the digit keys
        self.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.customContextMenuRequested.connect(self._show_menu)
        self.cellClicked.connect(self._clicked)
        self.cellDoubleClicked.connect(self._double_clicked)
        for changed in (
            session.labels_changed,
            session.active_changed,
            learning.models_changed,
            learning.overlay_changed,
            learning.style_changed,
        ):
            changed.connect(self._fill)
        self._fill()

    def _set_up_columns(self) -> None:
        across, down = self.horizontalHeader(), self.verticalHeader()
        assert across is not None and down is not None
        down.hide()
        down.setMinimumSectionSize(_ROW_HEIGHT)
        down.setDefaultSectionSize(_ROW_HEIGHT)
        across.setMinimumSectionSize(20)
        for index, (title, help) in enumerate(_COLUMNS.items()):
            item = QTableWidgetItem(title)
            item.setToolTip(help)
            self.setHorizontalHeaderItem(index, item)
            across.resizeSection(index, {SHOWN: 22, KEY: 32, _PRECISION: 64}.get(index, 49))
        across.setSectionResizeMode(NAME, QHeaderView.ResizeMode.Stretch)
        self._header_height = across.sizeHint().height()

    def _fill(self) -> None:
        session = self._session
        here = self._counts_here()
        scores = self._scores()
        least, most = _ROWS_IN_SIGHT
        rows = min(max(len(session.phenotypes), least), most)
        self.setFixedHeight(self._header_height + rows * _ROW_HEIGHT + 8)
        self.setRowCount(len(session.phenotypes))
        for row, phenotype in enumerate(session.phenotypes):
            recall, precision = scores.get(phenotype.id, ("", ""))
            shown = "○" if phenotype.id in self._learning.hidden else "●"
            counts = f"{session.counts[phenotype.id]:,}", here.get(phenotype.id, "")
            values = shown, key_of(row), phenotype.name, *counts, recall, precision
            for column, value in enumerate(values):
                item = QTableWidgetItem(str(value))
                if column == NAME:
                    item.setToolTip(tooltip(phenotype.name))
                else:
                    item.setTextAlignment(CENTRED)
                if column == KEY or (column == NAME and phenotype == session.active):
                    item.setBackground(QColor(phenotype.colour))
                    item.setForeground(legible_on(QColor(phenotype.colour)))
                self.setItem(row, column, item)

    def _counts_here(self) -> dict[int, int]:
        """By phenotype id, the cells in view that are called as it at the threshold."""
        overlay = self._learning.overlay
        if overlay is None:
            return {}
        phenotypes = overlay.model.phenotypes
        called = overlay.calls.at(self._learning.threshold)[overlay.classified]
        counts = np.bincount(called, minlength=len(phenotypes)).tolist()
        return {phenotype.id: counts[position] for position, phenotype in enumerate(phenotypes)}

    def _scores(self) -> dict[int, tuple[str, ...]]:
        """By phenotype id, its recall and precision as text."""
        model = self._learning.shown
        if model is None or model.validation is None:
            return {}
        scores = zip(model.validation.recall, model.validation.precision, strict=True)
        return {
            phenotype.id: tuple("" if isnan(fraction) else f"{fraction:.0%}" for fraction in pair)
            for phenotype, pair in zip(model.phenotypes, scores, strict=True)
        }

    def _clicked(self, row: int, column: int) -> None:
        if column == SHOWN:
            toggled = self._learning.hidden ^ {self._session.phenotypes[row].id}
            self._learning.restyle(hidden=toggled)
        else:
            self._session.activate(row)
            self._session.set_labelling(True)

    def _double_clicked(self, row: int, column: int) -> None:
        if column == KEY:
            self._recolour(self._session.phenotypes[row])
        elif column == NAME:
            self._rename(self._session.phenotypes[row])

    def _show_menu(self, at: QPoint) -> None:
        if (row := self.rowAt(at.y())) >= 0 and (viewport := self.viewport()):
            menu = QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            self.fill_menu(menu, self._session.phenotypes[row])
            menu.popup(viewport.mapToGlobal(at))

    def fill_menu(self, menu: QMenu, phenotype: Phenotype) -> None:
        """Add a phenotype's actions. None asks for confirmation, since all can be undone."""
        session = self._session
        name = phenotype.name
        add_action(menu, f"Rename {name}…", lambda: self._rename(phenotype))
        add_action(menu, f"Recolour {name}…", lambda: self._recolour(phenotype))
        if others := [other for other in session.phenotypes if other != phenotype]:
            merges = menu.addMenu(f"Merge {name} into".replace("&", "&&"))
            assert merges
            for other in others:
                add_action(merges, other.name, partial(self._merge, phenotype, other))
        add_action(
            menu, f"Delete {name}", lambda: session.edit(lambda p: p.phenotypes.delete(phenotype))
        )
        if session.view:
            field = session.view.field
            what = f"well {field.well}" if field.well else "this field"
            add_action(
                menu, f"Label all of {what} as {name}", lambda: session.label_well(phenotype)
            )
            if session.labels_in_view().whole:
                add_action(menu, f"Remove the label of {what}", lambda: session.label_well(None))

    def _merge(self, phenotype: Phenotype, into: Phenotype) -> None:
        self._session.edit(lambda project: project.phenotypes.merge(phenotype, into))

    def _rename(self, phenotype: Phenotype) -> None:
        name, accepted = QInputDialog.getText(self, "Rename", "New name", text=phenotype.name)
        if accepted:
            self._session.edit(lambda project: project.phenotypes.rename(phenotype, name))

    def _recolour(self, phenotype: Phenotype) -> None:
        colour = QColorDialog.getColor(QColor(phenotype.colour), self)
        if colour.isValid():
            self._session.edit(
                lambda project: project.phenotypes.recolour(phenotype, colour.name())
            )
