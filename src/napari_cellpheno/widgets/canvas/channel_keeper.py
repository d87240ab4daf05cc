"""Storing in the project what the user does to the channels' layers."""

from contextlib import suppress
from functools import partial
from typing import Any

from qtpy.QtCore import QObject, QTimer, Signal

from napari_cellpheno.files import WriteError
from napari_cellpheno.progress import Progress
from napari_cellpheno.project import Project
from napari_cellpheno.widgets.canvas.channels import Channel
from napari_cellpheno.widgets.state.session import Session

_EVENTS = "name", "colormap", "contrast_limits", "gamma", "opacity", "visible"
_STORE_AFTER_MS = 500


class ChannelKeeper(QObject):
    """Stores a layer's name, colours and contrast once they have stopped changing.

    Only what the user has changed is stored, so that the rest still suits the images.
    """

    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._watched: dict[str, tuple[Project, Channel, dict[str, Any]]] = {}
        self._soon = QTimer(self)
        self._soon.setSingleShot(True)
        self._soon.setInterval(_STORE_AFTER_MS)
        self._soon.timeout.connect(self._store_changes)
        session.settling.connect(self.store)

    def watch(self, name: str, channel: Channel, *, store_now: bool = False) -> None:
        """Follow the layer of one of the project's channels. `store_now` takes its whole look."""
        assert self._session.project
        if channel.colour is None:  # the three of a colour image have no look of their own
            known = {"name": channel.layer.name} if store_now else channel.look()
            self._watched[name] = self._session.project, channel, known
            self._soon.start()
        for event in _EVENTS:
            getattr(channel.layer.events, event).connect(self._note)

    def forget(self) -> None:
        """Store what is pending, and let go of the layers."""
        self.store()
        self._watched = {}

    def _note(self) -> None:
        self._soon.start()
        self.changed.emit()

    def store(self) -> None:
        """Store, in the background, whatever has changed."""
        if self._soon.isActive():
            self._soon.stop()
            self._store_changes()

    def _store_changes(self) -> None:
        for name, (project, channel, before) in self._watched.items():
            now = channel.look()
            if changes := {key: value for key, value in now.items() if value != before.get(key)}:
                before.update(now)
                self._session.editing.submit(partial(_store, project, name, changes))


def _store(project: Project, channel: str, changes: dict[str, Any], _: Progress) -> None:
    with suppress(WriteError):  # a project that cannot be written can still be looked at
        project.set_channel(channel, **changes)
