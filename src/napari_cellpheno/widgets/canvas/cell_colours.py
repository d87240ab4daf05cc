"""The colours of a Labels layer whose pixels are cell numbers.

Moving the threshold swaps a small table of colours, and leaves the pixels as they are.
"""

from collections.abc import Set
from typing import Any

import numpy as np
from matplotlib.colors import to_rgba_array
from napari.layers import Labels
from napari.utils import CyclicLabelColormap, DirectLabelColormap
from numpy.typing import NDArray

from napari_cellpheno.widgets.state.live_model import Overlay

UNCLASSIFIED = (1, 0.85, 0.2, 0.8)
"""The outline of a cell before there is a model. Images are often grey, so this is not."""

UNCOLOURED = (1, 1, 1, 0.2)
"""The rim of a cell that is unsure or hidden."""

_CLEAR = (0, 0, 0, 0)
_FILL_OPACITY = (0.02, 0.15)  # a tint: the nucleus under it is what the user judges
_RIM_OPACITY = (0.3, 1.0)


def fills_and_rims(
    overlay: Overlay, *, threshold: float, hidden: Set[int], filled: bool
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each cell's RGBA inside and on its rim. Opacity rises from a pure guess to certainty.

    The rim of a cell that is unlike anything labelled is white.
    """
    calls, phenotypes = overlay.calls, overlay.model.phenotypes
    is_hidden = np.array([each.id in hidden for each in phenotypes])[calls.best]
    is_shown = overlay.classified & (calls.at(threshold) == calls.best) & ~is_hidden
    scale = (1 / len(phenotypes), 1)
    fills = to_rgba_array([each.colour for each in phenotypes])[calls.best]
    rims = fills.copy()
    fills[:, 3] = np.interp(calls.confidence, scale, _FILL_OPACITY) * is_shown * filled
    rims[:, 3] = np.interp(calls.confidence, scale, _RIM_OPACITY)
    rims[~is_shown] = UNCOLOURED
    if calls.unfamiliar is not None:
        rims[calls.unfamiliar & overlay.classified & ~is_hidden] = 1
    return fills, rims


def narrowest(mask: NDArray[Any]) -> type[np.integer]:
    """The type of a layer for a mask. napari recolours 16 bits by table, without a redraw."""
    return np.uint16 if mask.max(initial=0) < np.iinfo(np.uint16).max else np.int32


def colormap_of(numbers: NDArray[Any], colours: NDArray[Any]) -> Any:
    """A colormap that gives each of some cell numbers its RGBA colour."""
    if narrowest(numbers) is not np.uint16:
        by_number = dict(zip(numbers.tolist(), colours, strict=True))
        return DirectLabelColormap(color_dict={None: _CLEAR, 0: _CLEAR, **by_number})
    table = np.zeros((numbers.max(initial=1) + 1, 4), np.float32)
    table[numbers] = colours
    return CyclicLabelColormap(colors=table)


class CellColours:
    """Sets a layer's colours, and keeps them from napari's shuffle button."""

    def __init__(self, layer: Labels) -> None:
        self._layer = layer
        self._colormap: Any = None
        self._shown: tuple[bytes, bytes] | None = None
        layer.events.colormap.connect(self._undo_shuffle)

    def show(self, numbers: NDArray[Any], colours: NDArray[Any]) -> None:
        """Give each of some cells its RGBA colour."""
        if (shown := (numbers.tobytes(), colours.tobytes())) != self._shown:
            self._shown = shown
            self._colormap = colormap_of(numbers, colours)
            if self._layer.data.dtype == np.uint16:
                # The pixels need not be sent again, nor the unused drawing tools recoloured.
                events = self._layer.events
                with events.set_data.blocker(), events.selected_label.blocker():
                    self._layer.colormap = self._colormap
            else:
                self._layer.colormap = self._colormap

    def show_alike(self, colour: tuple[float, ...] = _CLEAR) -> None:
        """Give every cell one colour: a table of one is repeated for all numbers."""
        self.show(np.array([1]), np.array([colour], float))

    def _undo_shuffle(self) -> None:
        if self._colormap is not None and self._layer.colormap is not self._colormap:
            self._layer.colormap = self._colormap
