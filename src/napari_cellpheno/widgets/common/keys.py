"""Keys that mean the same in every panel."""

from qtpy.QtCore import Qt
from qtpy.QtGui import QKeyEvent

from napari_cellpheno.widgets.state.session import Session


def use_history_key(event: QKeyEvent, session: Session) -> bool:
    """Undo on Ctrl+Z and redo on Ctrl+Shift+Z, and return whether the key was one of those."""
    held = event.modifiers()  # to Qt, Control is also Cmd on macOS
    if not (event.key() == Qt.Key.Key_Z and held & Qt.KeyboardModifier.ControlModifier):
        return False
    step = session.redo if held & Qt.KeyboardModifier.ShiftModifier else session.undo
    step()
    return True
