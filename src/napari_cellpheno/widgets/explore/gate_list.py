"""The project's gates, and the menu that changes them."""

from functools import partial

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QListWidget, QListWidgetItem, QMenu, QWidget

from napari_cellpheno.project.labels.gates import Gate
from napari_cellpheno.widgets.common.qt import add_action, column, menu_button, row, text, tooltip
from napari_cellpheno.widgets.explore.gate_dialog import GateDialog
from napari_cellpheno.widgets.state.session import Session

_ROWS_IN_SIGHT = 3


class GateList(QWidget):
    """Lists the gates with their conditions. A click shows one, and a double click changes it."""

    chosen = Signal(object)
    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.gates: list[Gate] = []
        self.list = QListWidget()
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # Ctrl+Z must still reach the history
        self.list.hide()
        self.title = text("No gates yet", wrap=False)
        self.menu = menu_button("Gates", self.fill_menu)
        self.setLayout(column(row(self.title, self.menu, stretch=0), self.list))
        self.list.itemClicked.connect(lambda: self.chosen.emit(self._current))
        self.list.itemDoubleClicked.connect(lambda: self._edit(self._current))
        session.labels_changed.connect(self._follow)
        self._follow()

    @property
    def _current(self) -> Gate:
        return self.gates[max(self.list.currentRow(), 0)]

    def _follow(self) -> None:
        gates = self._session.gates
        if gates == self.gates:
            return
        new = [at for at, gate in enumerate(gates) if gate not in self.gates]
        self.gates = gates
        self.list.clear()
        for gate in gates:
            item = QListWidgetItem(f"{gate.name}: {gate.description}")
            item.setToolTip(tooltip(item.text()))
            self.list.addItem(item)
        self.list.setCurrentRow(new[-1] if new else 0)
        self.list.setFixedHeight(self.list.sizeHintForRow(0) * min(len(gates), _ROWS_IN_SIGHT) + 6)
        self.list.setVisible(bool(gates))
        only = [f'Only "{gate.name}" is classified' for gate in gates if gate.restricts]
        self.title.setText(
            only[0] if only else "Click a gate to see its cells" if gates else "No gates yet"
        )
        self.changed.emit()

    def fill_menu(self, menu: QMenu) -> None:
        """Offer a new gate, and what can be done to the chosen one."""
        edit = self._session.edit
        if self._session.has_cells:
            add_action(menu, "New gate from thresholds…", partial(GateDialog, self, self._session))
        if not self.gates:
            return
        gate = self._current
        menu.addSeparator()
        add_action(menu, f'Change or rename "{gate.name}"…', partial(self._edit, gate))
        if not gate.restricts:
            title = f'Classify and count only "{gate.name}"'
            add_action(menu, title, lambda: edit(lambda project: project.gates.restrict_to(gate)))
        if any(each.restricts for each in self.gates):
            title = "Classify and count every cell"
            add_action(menu, title, lambda: edit(lambda project: project.gates.restrict_to(None)))
        add_action(menu, f'Delete "{gate.name}"', lambda: edit(lambda p: p.gates.delete(gate)))

    def _edit(self, gate: Gate) -> None:
        GateDialog(self, self._session, gate.conditions, gate)
