"""The text in the top left corner of the canvas."""

import napari
from qtpy.QtCore import QObject, QTimer

from napari_cellpheno.widgets.state.session import Session

_NEW_LETTERS = 4  # for each redraw
_PAUSE_MS = 20


class Caption(QObject):
    """Text whose new letters appear a few at a time.

    napari takes over 10 ms to draw a letter for the first time, so a whole line would stall it.
    """

    def __init__(self, viewer: napari.Viewer, session: Session) -> None:
        super().__init__()
        self._overlay = viewer.canvas.overlays.text
        self._session = session
        self._text = ""
        self._drawn_letters: set[str] = set()
        self._more = QTimer(self)
        self._more.setInterval(_PAUSE_MS)
        self._more.timeout.connect(self._add_letters)
        session.drawing_timers.append(self._more)

    def close(self) -> None:
        """Stop writing."""
        self._more.stop()

    def show(self, text: str) -> None:
        """Replace the text."""
        self._text = text
        if self._drawn_letters.issuperset(text):
            self._write(text)
        elif not self._more.isActive():
            self._more.start()

    def _add_letters(self) -> None:
        if self._session.drawing:  # new layers are slow enough
            return
        new = [letter for letter in dict.fromkeys(self._text) if letter not in self._drawn_letters]
        self._drawn_letters.update(new[:_NEW_LETTERS])
        if later := new[_NEW_LETTERS:]:
            self._write(self._text.partition(later[0])[0])
            self._more.start()  # afresh, so that the redraw comes first
        else:
            self._write(self._text)
            self._more.stop()

    def _write(self, text: str) -> None:
        self._overlay.update({"text": text, "visible": True, "position": "top_left"})
