"""The Save button that every plot has."""

from collections.abc import Callable
from pathlib import Path

from matplotlib.figure import Figure
from qtpy.QtWidgets import QFileDialog, QPushButton, QWidget

from napari_cellpheno.results.figures.saving import FORMATS, save_figure
from napari_cellpheno.widgets.state.session import Session

_KINDS = {
    "SVG, to edit (*.svg)": ".svg",
    "PDF (*.pdf)": ".pdf",
    "PNG at 300 dpi (*.png)": ".png",
}


def ask_figure_file(parent: QWidget | None, name: str) -> str:
    """Ask where to save a figure, and in which format. It is empty if the user cancels."""
    chosen, kind = QFileDialog.getSaveFileName(parent, "Save the figure", name, ";;".join(_KINDS))
    if chosen and Path(chosen).suffix.lower() not in FORMATS:
        chosen += _KINDS.get(kind, ".svg")
    return chosen


class SaveButton(QPushButton):
    """Saves a plot as SVG, PDF or PNG, with its data.

    Give it a function that builds the figure with `offer`. That is called off the UI thread.
    """

    def __init__(self, session: Session, title: str = "Save…") -> None:
        super().__init__(title)
        self._session = session
        self._queue = session.new_queue(self)
        self._make: Callable[[], Figure] | None = None
        self._name = ""
        self.setToolTip("Save this plot as SVG, PDF or PNG, with its data beside it.")
        self.setEnabled(False)
        self.clicked.connect(self._ask)

    def offer(self, make: Callable[[], Figure] | None, name: str = "plot") -> None:
        """Say what is saved, and under which name by default. With None, nothing is."""
        self._make, self._name = make, name
        self.setEnabled(make is not None)

    def _ask(self) -> None:
        make = self._make  # the plot may change while the dialog is open
        chosen = ask_figure_file(self.window(), self._name)
        if not (chosen and make):
            return
        project = self._session.project
        checked = project.export_path if project else Path.expanduser
        self._queue.submit(lambda _: save_figure(make(), chosen, checked), self._report)

    def _report(self, files: list[Path]) -> None:
        self._session.show_info(f"Wrote {' and '.join(map(str, files))}.")
