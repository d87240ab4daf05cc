"""The Plate dock's dialogs."""

from collections.abc import Callable
from pathlib import Path

import napari
from magicgui import widgets
from napari.layers import Image, Labels
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDialog, QDialogButtonBox, QLayout, QLineEdit, QPlainTextEdit, QWidget

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import match_pattern
from napari_cellpheno.plates.formats.tiffs.notation import parse_axes
from napari_cellpheno.project import Backup, list_backups
from napari_cellpheno.project.object_kinds import imported_kind
from napari_cellpheno.widgets.canvas.channels import OWN
from napari_cellpheno.widgets.canvas.user_layers import UserLayers
from napari_cellpheno.widgets.common.qt import column, combo_box, set_choices, text
from napari_cellpheno.widgets.state.session import Session


class ValidatingDialog(QDialog):
    """A dialog with OK and Cancel that stays open, saying why, if its entries are refused."""

    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.problem = text()

    def ask(self, content: list[QWidget | QLayout], accept: Callable[[], object]) -> None:
        """Show the content. OK calls `accept`, which refuses by raising a CellphenoError."""

        def try_to_accept() -> None:
            try:
                accept()
            except CellphenoError as error:
                self.problem.setText(str(error))
            else:
                self.accept()

        kinds = QDialogButtonBox.StandardButton
        self.buttons = QDialogButtonBox(kinds.Ok | kinds.Cancel)
        self.buttons.accepted.connect(try_to_accept)
        self.buttons.rejected.connect(self.reject)
        layout = column(*content, self.problem, self.buttons)
        layout.setContentsMargins(12, 12, 12, 12)
        self.setLayout(layout)
        self.setMinimumWidth(460)
        self.open()


class ObjectNameDialog(ValidatingDialog):
    """Asks what imported masks outline."""

    def __init__(self, parent: QWidget, use: Callable[[str], object]) -> None:
        super().__init__(parent, "Objects within cells")
        self.name = QLineEdit()
        question = text("What do these masks outline? Give one word, such as Bacteria.")
        self.ask([question, self.name], lambda: use(imported_kind(self.name.text().strip()).name))


class RemovePlateDialog(ValidatingDialog):
    """Confirms the removal of a plate. `work` is what the user has put into it, in words."""

    def __init__(
        self, parent: QWidget, plate: str, work: str, remove: Callable[[], object]
    ) -> None:
        super().__init__(parent, "Remove plate")
        at_stake = f"It has {work}. These are set aside with it.\n\n" if work else ""
        self.about = text(
            f"Leave {plate} out of training and results?\n\n{at_stake}"
            "Nothing is deleted: More ▸ Restore brings it all back."
        )
        self.ask([self.about], remove)


class ConfirmDialog(ValidatingDialog):
    """Asks a question, and calls `act` if the answer is OK."""

    def __init__(
        self, parent: QWidget, title: str, question: str, act: Callable[[], object]
    ) -> None:
        super().__init__(parent, title)
        self.about = text(question)
        self.ask([self.about], act)


class RestoreDialog(ValidatingDialog):
    """Asks which backup of a project to go back to. None stands for a repair."""

    def __init__(
        self, parent: QWidget, folder: Path, restore: Callable[[Backup | None], object]
    ) -> None:
        super().__init__(parent, "Restore")
        self.backups = combo_box()
        choices = [(f"The backup of {backup}", backup) for backup in list_backups(folder)]
        set_choices(self.backups, [("Repair it, or else go back one backup", None), *choices])
        about = text(f"Restore {folder.name}? Its present state is kept among its backups.")
        self.ask([about, self.backups], lambda: restore(self.backups.currentData()))


class LayersDialog(ValidatingDialog):
    """Asks which of the viewer's layers are the channels, and which the masks."""

    def __init__(
        self, parent: QWidget, viewer: napari.Viewer, use: Callable[[UserLayers], object]
    ) -> None:
        super().__init__(parent, "Use layers")
        theirs = [layer for layer in viewer.layers if not layer.metadata.get(OWN)]
        images = {layer.name: layer for layer in theirs if isinstance(layer, Image)}
        masks = {layer.name: layer for layer in theirs if isinstance(layer, Labels)}
        self.channels = widgets.Select(label="Channels", choices=list(images), value=list(images))
        options = [("(find them for me)", None), *((name, name) for name in masks)]
        # Of two masks, the nuclei are the one with that in its name.
        by_name = sorted(masks, key=lambda name: "nuc" in name.lower())
        cells, nuclei = [*by_name, None, None][:2]
        self.cells = widgets.ComboBox(label="Cells", choices=options, value=cells)
        options[0] = ("(none)", None)
        self.nuclei = widgets.ComboBox(label="Nuclei", choices=options, value=nuclei)
        self._form = widgets.Container(widgets=[self.channels, self.cells, self.nuclei])

        def accept() -> None:
            chosen = {"Nuclei": self.nuclei.value, "Cells": self.cells.value}
            given = {kind: masks[name] for kind, name in chosen.items() if name is not None}
            use(
                UserLayers(
                    [layer for n, layer in images.items() if n in self.channels.value], given
                )
            )

        about = "They are copied into a project, so that your labels are still there next time."
        self.ask([text(about), self._form.native], accept)


class AxesDialog(ValidatingDialog):
    """Asks what the pages of TIFF files are. `note` says what they are taken for at present."""

    def __init__(self, parent: QWidget, note: str, use: Callable[[str], object]) -> None:
        super().__init__(parent, "What the pages are")
        self.kind = combo_box()
        kinds = [("Planes of a z-stack", "z"), ("Channels", "c"), ("Time points", "t")]
        set_choices(self.kind, [*kinds, ("Several of these", "")])
        self.several = QLineEdit("zc2")
        notation = text(
            "Write c, z and t, the slowest first, with the number of each but one. In zc2, two "
            "channels alternate through the planes; in c2z, all planes of one channel come first."
        )

        def show_notation() -> None:
            for widget in (self.several, notation):
                widget.setVisible(not self.kind.currentData())
            self.resize(self.width(), self.heightForWidth(self.width()))

        def accept() -> None:
            axes = self.kind.currentData() or self.several.text()
            parse_axes(axes)
            use(axes)

        self.kind.currentIndexChanged.connect(show_notation)
        now = note.partition(". ")[0]
        about = text(f"{now[:1].upper()}{now[1:]}. In every file, they are really:")
        effect = text(
            "Fields whose images change must be measured again. Their labels are set aside, and "
            "return if you change this back."
        )
        self.ask([about, self.kind, self.several, notation, effect], accept)
        show_notation()


class PatternDialog(ValidatingDialog):
    """Asks how a folder's files are named, and shows the matches as the user types."""

    def __init__(
        self, parent: QWidget, session: Session, folder: Path, use: Callable[[str], object]
    ) -> None:
        super().__init__(parent, "Name pattern")
        self._queue = session.new_queue(self)
        self._folder = folder
        self.pattern = QLineEdit()
        self.matches = QPlainTextEdit()
        self.matches.setReadOnly(True)
        self.matches.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.pattern.textChanged.connect(self._try)
        self.pattern.setText("{well}_s{site}_{channel}")
        about = (
            "Write a file's name with {well} (or {row} and {column}), {site}, {channel}, {z}, "
            "{time} and {plate} where those stand, and * for anything else."
        )
        self.ask([text(about), self.pattern, self.matches], lambda: use(self.pattern.text()))

    def _try(self, pattern: str) -> None:
        self._queue.submit(
            lambda _: _matches(self._folder, pattern), self.matches.setPlainText, supersede=True
        )


def _matches(folder: Path, pattern: str) -> str:
    """What a pattern reads from the names of a folder's first images, a line for each."""
    try:
        found = match_pattern(folder, pattern)
    except CellphenoError as error:
        return str(error)
    lines = [f"{sum(bool(match.values) for match in found)} of the first {len(found)} images match"]
    for match in found:
        values = ", ".join(f"{name} {value}" for name, value in match.values.items())
        lines.append(f"{match.path}  →  {values or 'no match'}")
    return "\n".join(lines)
