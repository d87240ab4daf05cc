"""The choice of what a plot's cells are split by, and of which groups are shown."""

from collections.abc import Sequence

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QDialog, QDialogButtonBox, QLineEdit, QListWidget, QWidget

from napari_cellpheno.project.exploring.groups import COLOURS
from napari_cellpheno.project.exploring.plots import CellPlot
from napari_cellpheno.widgets.common.qt import button, column, combo_box, row, set_choices, text


class SplitPicker(QWidget):
    """Offers a project's splits, after one titled `nothing`."""

    changed = Signal()

    def __init__(self, nothing: str) -> None:
        super().__init__()
        self._nothing = nothing
        self._plot: CellPlot | None = None
        self.groups: tuple[str, ...] = ()
        self.box = combo_box()
        self.choose = button("Which…", self._ask, "Choose the groups that are shown.")
        self.choose.setEnabled(False)
        self.setLayout(row(self.box, self.choose, stretch=0))
        self.box.activated.connect(lambda: self._set_groups(()))
        self.show_splits([])

    @property
    def by(self) -> str | None:
        return self.box.currentData() or None

    def show_splits(self, splits: Sequence[str]) -> None:
        """Offer these, keeping the chosen one if it is among them."""
        before = self.by
        if list(splits) != [self.box.itemData(n) for n in range(1, self.box.count())] or not splits:
            set_choices(self.box, [(self._nothing, ""), *((name, name) for name in splits)])
        if self.by != before:
            self.groups = ()

    def follow(self, plot: CellPlot | None) -> None:
        """Offer a plot's groups. Without a plot the choice is dropped, as it may be the cause."""
        self._plot = plot
        self.groups = self.groups if plot else ()
        self.choose.setEnabled(plot is not None and len(plot.all_groups) > 1)

    def _set_groups(self, groups: Sequence[str]) -> None:
        self.groups = tuple(groups)
        self.changed.emit()

    def _ask(self) -> None:
        assert self._plot
        shown = [group.name for group in self._plot.grouping.groups]
        dialog = GroupsDialog(self, self._plot.all_groups, shown)
        dialog.accepted.connect(lambda: self._set_groups(dialog.ticked()))


class GroupsDialog(QDialog):
    """A list of groups to tick, with a box that searches it."""

    def __init__(self, parent: QWidget, names: Sequence[str], shown: Sequence[str]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Groups to show")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.search = QLineEdit()
        self.search.setPlaceholderText("Search")
        self.list = QListWidget()
        self.list.setUniformItemSizes(True)
        self.list.addItems(sorted(names, key=lambda name: name not in shown))
        self._items = [item for n in range(len(names)) if (item := self.list.item(n))]
        for item in self._items:
            is_shown = item.text() in shown
            item.setCheckState(Qt.CheckState.Checked if is_shown else Qt.CheckState.Unchecked)
        kinds = QDialogButtonBox.StandardButton
        self.buttons = QDialogButtonBox(kinds.Ok | kinds.Cancel)
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        self.search.textChanged.connect(self._filter)
        self.list.itemChanged.connect(self._check_count)
        limit = text(f"Tick up to {len(COLOURS)}.")
        layout = column(self.search, self.list, limit, self.buttons, stretch=1)
        layout.setContentsMargins(12, 12, 12, 12)
        self.setLayout(layout)
        self.resize(340, 460)
        self.open()

    def ticked(self) -> list[str]:
        return [item.text() for item in self._items if item.checkState() == Qt.CheckState.Checked]

    def _filter(self, words: str) -> None:
        for item in self._items:
            item.setHidden(words.casefold() not in item.text().casefold())

    def _check_count(self) -> None:
        if ok := self.buttons.button(QDialogButtonBox.StandardButton.Ok):
            ok.setEnabled(1 <= len(self.ticked()) <= len(COLOURS))
