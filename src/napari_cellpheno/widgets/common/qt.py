"""Small pieces that every dock is made of."""

import html
from collections.abc import Callable, Iterable
from typing import TypeVar

from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QApplication,
    QBoxLayout,
    QComboBox,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QMenu,
    QProgressBar,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from napari_cellpheno.widgets.state.session import Session
from napari_cellpheno.widgets.state.tasks import Lane

_Box = TypeVar("_Box", bound=QBoxLayout)

_ERROR_STYLE = "background: #8a2b1d; color: white; padding: 4px; border-radius: 3px"


def text(content: str = "", *, wrap: bool = True) -> QLabel:
    """A label that never reads users' text as HTML."""
    label = QLabel(content)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(wrap)
    if wrap:  # a long path must not widen the dock
        policy = label.sizePolicy()
        policy.setHorizontalPolicy(QSizePolicy.Policy.Ignored)
        label.setSizePolicy(policy)
    return label


def tooltip(content: str) -> str:
    """Qt reads a tooltip as HTML if it looks like HTML."""
    return "<qt>" + html.escape(content).replace("\n", "<br>")


def button(title: str, action: Callable[[], object], help: str = "") -> QPushButton:
    made = QPushButton(title)
    made.setToolTip(tooltip(help) if help else "")
    made.clicked.connect(lambda: action())
    return made


def add_action(menu: QMenu, title: str, action: Callable[[], object]) -> None:
    added = menu.addAction(title.replace("&", "&&"))
    assert added
    added.triggered.connect(lambda: action())


def menu_button(title: str, fill: Callable[[QMenu], object]) -> QPushButton:
    """A button whose menu is filled afresh each time that it opens."""
    made = QPushButton(title)
    menu = QMenu(made)
    menu.aboutToShow.connect(menu.clear)
    menu.aboutToShow.connect(lambda: fill(menu))
    made.setMenu(menu)
    return made


def take_keys(widget: QWidget) -> None:
    """Keys follow the mouse, except in the middle of typing."""
    focused = QApplication.focusWidget()
    if not (isinstance(focused, QLineEdit) and focused.text()):
        widget.setFocus()


def chooser() -> QComboBox:
    """A combo box that long items do not widen."""
    box = QComboBox()
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(3)
    return box


def set_choices(box: QComboBox, choices: Iterable[tuple[str, object]], default: int = 0) -> None:
    """Replace titles and values, keeping the chosen title if it is still there."""
    chosen = box.currentText()
    box.clear()
    for title, value in choices:
        box.addItem(title, value)
    kept = box.findText(chosen)
    box.setCurrentIndex(kept if kept >= 0 else min(default, box.count() - 1))


def row(*parts: QWidget | QLayout, stretch: int | None = None) -> QHBoxLayout:
    return _filled(QHBoxLayout(), parts, stretch)


def column(*parts: QWidget | QLayout, stretch: int | None = None) -> QVBoxLayout:
    return _filled(QVBoxLayout(), parts, stretch)


def _filled(layout: _Box, parts: Iterable[QWidget | QLayout], stretch: int | None) -> _Box:
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for index, part in enumerate(parts):
        if isinstance(part, QWidget):
            layout.addWidget(part, int(index == stretch))
        else:
            layout.addLayout(part, int(index == stretch))
    return layout


class JobBar(QWidget):
    """A lane's progress and its Cancel button, there only while it works."""

    def __init__(self, lane: Lane, *, compact: bool = False) -> None:
        super().__init__()
        self.step, self.bar = text(wrap=not compact), QProgressBar()
        self.cancel = button("Cancel", lane.cancel)
        self.setLayout(
            (row if compact else column)(self.step, row(self.bar, self.cancel, stretch=0))
        )
        self._show_busy(lane.busy)
        lane.busy_changed.connect(self._show_busy)
        lane.progressed.connect(self._show_progress)

    def _show_busy(self, busy: bool) -> None:
        self._show_progress("Working", 0, 0)
        self.setVisible(busy)

    def _show_progress(self, step: str, done: int, total: int) -> None:
        self.step.setText(f"{step}: {done:,} of {total:,}" if total else f"{step}…")
        self.bar.setRange(0, total)
        self.bar.setValue(done)


class Status(QWidget):
    """The session's last message, and its long job."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.message, self.job = text(), JobBar(session.long_job)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setLayout(column(self.job, self.message))
        self._show("", False)
        session.said.connect(self._show)

    def _show(self, message: str, is_error: bool) -> None:
        self.message.setText(message)
        self.message.setStyleSheet(_ERROR_STYLE if is_error else "")
        self.message.setVisible(bool(message))
