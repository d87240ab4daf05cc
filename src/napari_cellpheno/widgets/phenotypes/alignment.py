"""The dialog that asks how plates without controls are to be aligned."""

from collections.abc import Callable, Sequence

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDialog, QDialogButtonBox, QRadioButton, QWidget

from napari_cellpheno.project.models.alignment.aligner import AlignBy
from napari_cellpheno.project.models.shifts import Shift, finding
from napari_cellpheno.widgets.common.qt import column, text
from napari_cellpheno.widgets.state.session import Session

_ANSWERS: dict[AlignBy, str] = {
    "cells": "Staining differs, and most cells should be alike: align by all cells",
    "none": "The difference is real: leave these plates as they were measured",
    "controls": "The controls should be alike all the same: align by them",
}
_NO_SHIFT = (
    "Plates with negative controls are aligned by them. No other plate awaits an answer, but you "
    "can choose for all of those without controls."
)
_BETTER = "Better still, cancel and mark matching negative controls, in a plate map or in Results."


class AlignmentDialog(QDialog):
    """Asks whether shifted plates differ by staining or by biology, and stores the answer.

    With no `shifts`, it asks the same for every plate without controls.
    """

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        shifts: Sequence[Shift],
        then: Callable[[], object] = lambda: None,
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Align plates")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.about = text(finding(shifts) if shifts else _NO_SHIFT)
        self.answers = {by: QRadioButton(words) for by, words in _ANSWERS.items()}
        kinds = QDialogButtonBox.StandardButton
        self.buttons = QDialogButtonBox(kinds.Ok | kinds.Cancel)
        ok = self.buttons.button(kinds.Ok)
        assert ok
        ok.setEnabled(False)  # neither answer is a safe default
        for answer in self.answers.values():
            answer.toggled.connect(lambda: ok.setEnabled(True))

        def store() -> None:
            by = next(by for by, answer in self.answers.items() if answer.isChecked())
            plates = [shift.plate for shift in shifts]
            session.edit(lambda project: project.models.align(by, plates), lambda _: then())

        self.accepted.connect(store)
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        session.project_changed.connect(self.reject)
        layout = column(self.about, *self.answers.values(), text(_BETTER), self.buttons)
        layout.setContentsMargins(12, 12, 12, 12)
        self.setLayout(layout)
        self.answers["controls"].setVisible(any(shift.mismatch for shift in shifts))
        self.open()
