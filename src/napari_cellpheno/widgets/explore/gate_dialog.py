"""The dialog in which a gate is named, and its thresholds are typed."""

from collections.abc import Sequence

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDialog, QDialogButtonBox, QLineEdit, QWidget

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.project import Project
from napari_cellpheno.project.labels.gates import Gate
from napari_cellpheno.results.gating import Condition, Threshold
from napari_cellpheno.widgets.common.feature_picker import FeaturePicker
from napari_cellpheno.widgets.common.qt import button, column, row, text
from napari_cellpheno.widgets.state.session import Session


class ThresholdRow(QWidget):
    """A feature and its two limits. With neither limit, it is no condition."""

    def __init__(self, session: Session, features: Sequence[str], given: Threshold | None) -> None:
        super().__init__()
        self._given = (given.low, given.high) if given else (None, None)
        self.feature = FeaturePicker(session)
        # A feature that is no longer measured must not turn into another unnoticed.
        self.feature.show_features(
            list(dict.fromkeys([*features, *(given.features if given else ())]))
        )
        self.feature.choose(given.feature if given else None)
        self.low, self.high = (QLineEdit(_written(limit)) for limit in self._given)
        for box in (self.low, self.high):
            box.setPlaceholderText("any")
            box.setFixedWidth(90)
        low, high = text("at least", wrap=False), text("and below", wrap=False)
        self.setLayout(row(self.feature, low, self.low, high, self.high, stretch=0))

    def conditions(self) -> list[Threshold]:
        """Its threshold, if it has any."""
        low, high = map(_limit, (self.low.text(), self.high.text()), self._given)
        feature = self.feature.feature
        return [Threshold(feature, low, high)] if feature and (low, high) != (None, None) else []


def _written(limit: float | None) -> str:
    return "" if limit is None else f"{limit:g}"


def _limit(typed: str, given: float | None) -> float | None:
    """The number in a box. One that was left as it is keeps the digits that are not shown."""
    if typed == _written(given):
        return given
    try:
        return float(typed) if typed.strip() else None
    except ValueError:
        raise CellphenoError(f'"{typed}" is not a number. Write it like 1500 or 0.25.') from None


class GateDialog(QDialog):
    """Saves a new gate, or changes one. It stays open, with the reason, if that is refused."""

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        conditions: Sequence[Condition] = (),
        gate: Gate | None = None,
    ) -> None:
        super().__init__(parent)
        assert session.project
        self._session = session
        self._gate = gate
        self._features = session.project.explore.features()
        self._regions = [each for each in conditions if not isinstance(each, Threshold)]
        self.setWindowTitle("Change a gate" if gate else "A new gate")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.name = QLineEdit(gate.name if gate else "")
        self.name.setPlaceholderText("Its name, such as pH3 positive")
        self.problem = text()
        self.rows: list[ThresholdRow] = []
        self._conditions = column(*(text(f"Inside {region}.") for region in self._regions))
        for each in conditions:
            if isinstance(each, Threshold):
                self._add_row(each)
        if not conditions:
            self._add_row()
        self.more = button("Add a threshold", self._add_row)
        self.more.setAutoDefault(False)
        kinds = QDialogButtonBox.StandardButton
        self.buttons = QDialogButtonBox(kinds.Ok | kinds.Cancel)
        self.buttons.accepted.connect(self._save)
        self.buttons.rejected.connect(self.reject)
        session.project_changed.connect(self.reject)
        heading = text("A cell is in the gate if it meets all of these.")
        layout = column(
            self.name, heading, self._conditions, self.problem, row(self.more, self.buttons)
        )
        layout.setContentsMargins(12, 12, 12, 12)
        self.setLayout(layout)
        self.setMinimumWidth(760)
        self.open()
        self.name.setFocus()

    def _add_row(self, given: Threshold | None = None) -> None:
        self.rows.append(ThresholdRow(self._session, self._features, given))
        self._conditions.addWidget(self.rows[-1])

    def _save(self) -> None:
        name, gate = self.name.text(), self._gate
        try:
            conditions: list[Condition] = [c for each in self.rows for c in each.conditions()]
            conditions += self._regions
            if not conditions:
                raise CellphenoError("Type a limit for one feature at least.")
        except CellphenoError as error:
            self.problem.setText(str(error))
            return

        def store(project: Project) -> Gate | CellphenoError:
            try:
                if gate:
                    return project.gates.change(gate, *conditions, name=name)
                return project.gates.add(name, *conditions)
            except CellphenoError as error:
                return error

        self.setEnabled(False)  # it must still be there for the answer
        self._session.edit(store, self._finish)

    def _finish(self, saved: Gate | CellphenoError) -> None:
        self.setEnabled(True)
        if isinstance(saved, CellphenoError):
            self.problem.setText(str(saved))
        else:
            self._session.show_info(f'Saved the gate "{saved.name}". Results now count its cells.')
            self.accept()
