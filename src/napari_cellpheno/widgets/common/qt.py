"""Small Qt widgets and layout helpers that every dock uses."""

import html
from collections.abc import Callable, Iterable
from typing import TypeVar

from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon, QKeySequence
from qtpy.QtWidgets import (
    QApplication,
    QBoxLayout,
    QComboBox,
    QCompleter,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QMenu,
    QPlainTextEdit,
    QProgressBar,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

from napari_cellpheno.widgets.state.session import Session
from napari_cellpheno.widgets.state.tasks import TaskQueue

_Box = TypeVar("_Box", bound=QBoxLayout)

_LONG_MESSAGE = 400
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


def heading(title: str) -> QLabel:
    """The title of a step of the job."""
    label = text(title, wrap=False)
    label.setStyleSheet("font-weight: bold; margin-top: 4px")
    return label


class SteadyText(QLabel):
    """Plain text in a fixed number of lines, so that nothing below it moves as it changes.

    What does not fit is in its tooltip.
    """

    def __init__(self, lines: int) -> None:
        super().__init__()
        self._lines = lines
        self.setIndent(0)  # under a style sheet Qt would push the text down
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(True)
        self.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def setText(self, content: str | None) -> None:
        super().setText(content)
        self.setToolTip(tooltip(content) if content else "")

    def hasHeightForWidth(self) -> bool:
        return False

    def sizeHint(self) -> QSize:
        margins = self.contentsMargins()
        height = self._lines * self.fontMetrics().lineSpacing() + margins.top() + margins.bottom()
        return QSize(0, height + 3)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()


def tooltip(content: str) -> str:
    """Plain text escaped for a tooltip, which Qt reads as HTML if it looks like HTML."""
    return "<qt>" + html.escape(content).replace("\n", "<br>")


def shortcut_text(keys: str) -> str:
    """A shortcut as this system writes it: "Ctrl+Z" is "⌘Z" on macOS."""
    return QKeySequence(keys).toString(QKeySequence.SequenceFormat.NativeText)


def button(title: str, action: Callable[[], object], help: str = "") -> QPushButton:
    """A button that calls `action` with no argument, and has `help` as its tooltip."""
    made = QPushButton(title)
    made.setToolTip(tooltip(help) if help else "")
    made.clicked.connect(lambda: action())
    return made


def add_action(menu: QMenu, title: str, action: Callable[[], object]) -> None:
    """Add a menu entry that shows its title as typed and calls `action` with no argument."""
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


def fold(title: str) -> QCollapsible:
    """A section that opens on a click. Its arrow is text, so that it follows the theme."""
    made = QCollapsible(f"▸ {title}", expandedIcon=QIcon(), collapsedIcon=QIcon())
    made.toggled.connect(lambda is_open: made.setText(f"{'▾' if is_open else '▸'} {title}"))
    if layout := made.layout():
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
    return made


def take_keys(widget: QWidget) -> None:
    """Give a widget the keyboard focus, unless the user is in the middle of typing."""
    focused = QApplication.focusWidget()
    if not (isinstance(focused, QLineEdit) and focused.text()):
        widget.setFocus()


def combo_box() -> QComboBox:
    """A combo box that long items do not widen."""
    box = QComboBox()
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(3)
    return box


def searchable(box: QComboBox) -> QComboBox:
    """Make a combo box find an item by any part of its text."""
    box.setEditable(True)
    box.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
    completer = box.completer()
    assert completer
    completer.setFilterMode(Qt.MatchFlag.MatchContains)
    completer.setCompletionMode(QCompleter.CompletionMode.PopupCompletion)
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
    """A horizontal layout in which the part at index `stretch` takes the spare room."""
    return _filled(QHBoxLayout(), parts, stretch)


def column(*parts: QWidget | QLayout, stretch: int | None = None) -> QVBoxLayout:
    """A vertical layout in which the part at index `stretch` takes the spare room."""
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
    """A task queue's progress bar and Cancel button, shown only while it works."""

    def __init__(self, queue: TaskQueue, *, compact: bool = False) -> None:
        super().__init__()
        self.step = text(wrap=not compact)
        self.bar = QProgressBar()
        self.cancel = button("Cancel", queue.cancel)
        arrange = row if compact else column
        self.setLayout(arrange(self.step, row(self.bar, self.cancel, stretch=0)))
        self._show_busy(queue.busy)
        queue.busy_changed.connect(self._show_busy)
        queue.progressed.connect(self._show_progress)

    def _show_busy(self, busy: bool) -> None:
        self._show_progress("Working", 0, 0)
        self.setVisible(busy)

    def _show_progress(self, step: str, done: int, total: int) -> None:
        self.step.setText(f"{step}: {done:,} of {total:,}" if total else f"{step}…")
        self.bar.setUpdatesEnabled(False)  # or Qt would stop to draw the whole window at once
        self.bar.setRange(0, total)
        self.bar.setValue(done)
        self.bar.setUpdatesEnabled(True)


class Status(QWidget):
    """The session's last message, and its long job. `locate` is offered if images have moved."""

    def __init__(self, session: Session, locate: Callable[[], object]) -> None:
        super().__init__()
        self._session = session
        self.locate = button("Locate…", locate, "Show where the images are now.")
        self.message = text()
        self.job = JobBar(session.long_job)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.long_message = QPlainTextEdit()
        self.long_message.setReadOnly(True)
        self.long_message.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # keys stay with the image
        self.long_message.setFixedHeight(9 * self.fontMetrics().lineSpacing())
        self.setLayout(column(self.job, self.message, self.long_message, self.locate))
        self._show("", False)
        session.message_changed.connect(self._show)

    def _show(self, message: str, is_error: bool) -> None:
        is_long = len(message) > _LONG_MESSAGE  # it scrolls, or it would crowd out the panel
        view = self._session.view
        self.locate.setVisible(is_error and view is not None and view.images_moved)
        self.message.setText(message)
        self.long_message.setPlainText(message)
        for box, is_shown in ((self.message, not is_long), (self.long_message, is_long)):
            box.setStyleSheet(_ERROR_STYLE if is_error else "")
            box.setVisible(is_shown and bool(message))
