"""Keeping Python's collections of garbage too short to stall the window."""

import gc
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import napari


@contextmanager
def short_collections(viewer: napari.Viewer) -> Iterator[None]:
    """Leave all that exists now out of collections, which otherwise take 0.3 s to scan the modules.

    That ends if a layer that is already in the viewer is deleted, so that its memory is freed.
    """
    if gc.get_freeze_count():  # whoever did this will undo it
        yield
        return
    earlier = weakref.WeakSet(viewer.layers)

    def free_if_earlier(event: Any) -> None:
        if event.value in earlier:
            gc.unfreeze()

    gc.freeze()
    viewer.layers.events.removed.connect(free_if_earlier)
    try:
        yield
    finally:
        viewer.layers.events.removed.disconnect(free_if_earlier)
        gc.unfreeze()
