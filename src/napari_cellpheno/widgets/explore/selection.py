"""The cells that are selected in a plot: in the gallery, on the image, and what to do with them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QInputDialog, QMenu, QWidget

from napari_cellpheno.progress import Progress
from napari_cellpheno.project import Phenotype, Place
from napari_cellpheno.project.exploring.plots import Selection
from napari_cellpheno.widgets.canvas.rings import Rings
from napari_cellpheno.widgets.common.qt import (
    add_action,
    button,
    column,
    menu_button,
    row,
    text,
    tooltip,
)
from napari_cellpheno.widgets.explore.gate_dialog import GateDialog
from napari_cellpheno.widgets.window import show_dock
from napari_cellpheno.widgets.workbench import Workbench

SHOWN = 50

_HINT = "Drag in a plot to select cells, or click one."
_GATING = (
    "Make a range or region of the Plot tab a counted population. The map holds only a sample, "
    "so label a part of it as a phenotype instead."
)


class _Selected(NamedTuple):
    """A selection, the cells of it that the gallery shows, and what is said of it."""

    selection: Selection
    places: list[Place]
    summary: str
    by_group: str


class SelectionBar(QWidget):
    """Shows a selection in the gallery and on the image, and offers to label or to gate it."""

    changed = Signal()

    def __init__(self, bench: Workbench) -> None:
        super().__init__()
        self._bench = bench
        self._session = session = bench.session
        self._queue = session.new_queue(self)
        self._ringing = session.new_queue(self)
        self.selection: Selection | None = None
        self.places: list[Place] = []
        self.rings = Rings(bench.viewer, bench.canvas)
        self.summary = text(wrap=False)
        self.summary.setMinimumWidth(1)
        self.label_button = menu_button("Label", self.fill_label_menu)
        self.gate_button = button("Save as gate…", self._save, _GATING)
        self.clear_button = button("Clear", self.clear)
        buttons = row(self.label_button, self.gate_button, self.clear_button)
        self.setLayout(column(self.summary, buttons))
        session.project_changed.connect(self.clear)
        session.fields_changed.connect(self.clear)
        session.view_drawn.connect(self._ring)
        self._adopt(None)

    def select(self, choose: Callable[[], Selection]) -> None:
        """Show the selection that a function makes in the background."""

        def work(_: Progress) -> _Selected:
            chosen = choose()
            shares = (f"{name}: {share:.1%}" for name, share in chosen.fractions().items())
            return _Selected(chosen, chosen.places(SHOWN), chosen.summary(), "\n".join(shares))

        self._queue.submit(work, self._show, supersede=True)

    def clear(self) -> None:
        """Select nothing. The gallery keeps its cells."""
        self._queue.cancel()
        self._ringing.cancel()
        self.rings.clear()
        self._adopt(None)

    def _adopt(self, selected: _Selected | None) -> None:
        self.selection = selected.selection if selected else None
        self.places = selected.places if selected else []
        self.summary.setText(selected.summary if selected else _HINT)
        self.summary.setToolTip(tooltip(selected.by_group) if selected else "")
        self.label_button.setText(f"Label {len(self.places)} as" if self.places else "Label as")
        self.label_button.setEnabled(bool(self.places))
        self.gate_button.setEnabled(
            self.selection is not None and bool(self.selection.gate_conditions)
        )
        self.clear_button.setEnabled(selected is not None)
        self.changed.emit()

    def _show(self, selected: _Selected) -> None:
        gallery = show_dock(self._bench.viewer, "Gallery")  # before any thread competes with it
        self._adopt(selected)
        gallery.show_places(self.places, "Selected in Explore")
        self.rings.allow()
        if len(selected.selection) == 1:
            self.rings.clear()
            self._bench.canvas.look_at(self.places[0])
        else:
            self._ring(may_move=True)

    def _ring(self, *, may_move: bool = False) -> None:
        """Ring the selected cells in view or, with none there, perhaps go to a field with some."""
        selection, view = self.selection, self._session.view
        if not may_move:  # a new selection's rings replace the last in one redraw
            self.rings.clear()
        if selection is None or view is None:
            return

        def show(rows: list[int]) -> None:
            if may_move and self.places and not rows:
                self._session.show_field(self.places[0].field_id)
            elif view is self._session.view:
                self.rings.show(view, rows)

        def find(_: Progress) -> list[int]:
            return selection.rows_in(view.field).tolist() if view.cells else []

        self._ringing.submit(find, show, supersede=True)

    def fill_label_menu(self, menu: QMenu) -> None:
        """Offer each phenotype, and a new one, for the cells that were sent to the gallery."""
        for phenotype in self._session.phenotypes:
            add_action(menu, phenotype.name, partial(self._label, self.places, phenotype))
        add_action(menu, "A new phenotype…", self._label_as_new)

    def _label(self, places: list[Place], phenotype: Phenotype) -> None:
        self._session.edit(lambda project: project.labels.set(places, phenotype))

    def _label_as_new(self) -> None:
        places = self.places
        name, accepted = QInputDialog.getText(self, "A new phenotype", "Its name")
        if accepted:
            self._session.edit(lambda p: p.phenotypes.add(name), partial(self._label, places))

    def _save(self) -> None:
        assert self.selection is not None
        GateDialog(self, self._session, self.selection.gate_conditions)
