"""The layers that show a session: channels, outlines, predictions and the user's own labels."""

from collections.abc import Iterator
from typing import Any

import napari
import numpy as np
from napari.layers import Image, Labels
from napari.utils import CyclicLabelColormap
from numpy.typing import NDArray
from qtpy.QtCore import QObject, QTimer, Signal

from napari_cellpheno.project import Place
from napari_cellpheno.widgets.canvas.channels import (
    OWN,
    Channel,
    channel_layers,
    placement,
    widen_slider,
)
from napari_cellpheno.widgets.canvas.markers import Marker, draw_markers, marker_layer, markers_of
from napari_cellpheno.widgets.canvas.user_layers import UserLayers
from napari_cellpheno.widgets.state.field_view import FieldView
from napari_cellpheno.widgets.state.live_model import Learning
from napari_cellpheno.widgets.state.overlay import colour_table
from napari_cellpheno.widgets.state.session import Session

OUTLINES, PHENOTYPES, MY_LABELS = "Outlines", "Phenotypes", "My labels"

_OUTLINE_COLOURS = np.array([(0, 0, 0, 0), (1, 1, 1, 0.45), (0.6, 0.8, 1, 0.3)])
_CLOSE_UP_PIXELS = 260
_HELP = "click labels a cell, right click removes its label, digits pick a phenotype"


class Canvas(QObject):
    """The napari layers that show one field.

    A layer that the user deletes comes back with the next field.
    """

    display_changed = Signal()
    """The colour, contrast or visibility of a channel has changed."""
    layer_claimed = Signal(object)
    """A layer on which the plugin's keys should work."""

    def __init__(self, viewer: napari.Viewer, session: Session, learning: Learning) -> None:
        super().__init__()
        self._viewer = viewer
        self._session = session
        self._learning = learning
        self.channels: dict[str, Channel] = {}
        self.layers: dict[str, Any] = {}
        self.placement: dict[str, Any] = {}
        self._user_layers: UserLayers | None = None
        self._focus: Place | None = None
        self._shape: tuple[int, ...] = ()
        self._colours: CyclicLabelColormap | None = None
        self._drawn: FieldView | None = None
        self._markers: list[Marker] = []
        self._steps: Iterator[object] = iter(())
        self._next_step = QTimer(self)
        self._next_step.timeout.connect(self._go_on)
        session.project_changed.connect(self._start_afresh)
        session.view_changed.connect(self._show_view)
        session.labels_changed.connect(self._show_labels)
        session.clicks_changed.connect(self._show_labels)
        learning.overlay_changed.connect(self._show_predictions)
        learning.style_changed.connect(self._recolour)
        viewer.dims.events.current_step.connect(self._follow_sliders)

    def close(self) -> None:
        """Stop drawing and following the viewer. The layers stay."""
        self._next_step.stop()
        self._viewer.dims.events.current_step.disconnect(self._follow_sliders)

    def _start_afresh(self) -> None:
        self._steps = iter(())
        self._clear()

    def _clear(self) -> None:
        if own := [layer for layer in self._viewer.layers if layer.metadata.get(OWN)]:
            with self._viewer.layers.batched_update():  # or napari collects garbage after each
                for layer in own:
                    self._viewer.layers.remove(layer)
        self.channels = {}
        self.layers = {}
        self._user_layers = None
        self._shape = ()

    def use_layers(self, user_layers: UserLayers) -> None:
        """Draw over the user's own layers, in place of adding the project's copy of them."""
        assert self._session.project
        names = self._session.project.catalog.optics.channels
        self._user_layers = user_layers
        self.channels = dict(zip(names, user_layers.channels.values(), strict=True))
        self.placement = user_layers.placement()
        for layer in user_layers.masks.values():
            layer.visible = False  # its random colours would hide the overlay
        for layer in user_layers.layers:
            self.layer_claimed.emit(layer)
        for image in user_layers.images:
            self._watch(image)
        self._follow_sliders()

    def _follow_sliders(self) -> None:
        if self._user_layers:
            field = self._session.fields[self._user_layers.plane_in_view(self._viewer)]
            if field.id != self._session.field_id:
                self._session.show_field(field.id)

    def look_at(self, place: Place) -> None:
        """Show a place's field, zoomed in on it."""
        self._focus = place
        self._session.show_field(place.field_id)

    def pixel_at(self, event: Any) -> tuple[float, ...] | None:
        """The field's x, y and in a stack z under the mouse. In 3D, of the nearest cell there."""
        dims = self._viewer.dims
        layer = self.layers.get(OUTLINES)
        view = self._session.view
        if layer is None or view is None:
            return None
        if layer.ndim == 2 and set(dims.displayed) != {dims.ndim - 2, dims.ndim - 1}:
            return None
        if dims.ndisplay == 2:
            return tuple(map(float, layer.world_to_data(event.position)[::-1]))
        near, far = layer.get_ray_intersections(
            event.position, event.view_direction, event.dims_displayed
        )
        if near is None:
            return None
        ray = np.linspace(near, far, 2 + int(2 * np.linalg.norm(far - near)))[:, ::-1].tolist()
        return next((tuple(point) for point in ray if view.row_at(*point) is not None), None)

    def _show_view(self) -> None:
        assert self._session.view
        self._steps = self._drawing(self._session.view)
        self._go_on()

    def _go_on(self) -> None:
        """Take one step of drawing, and schedule the next if there is one."""
        self._session.drawing = next(self._steps, None) is not None
        if self._session.drawing:
            self._next_step.start()
        else:
            self._next_step.stop()

    def _drawing(self, view: FieldView) -> Iterator[object]:
        """Draw a field, yielding each layer added: that is slow, so input is handled between."""
        if self._user_layers:
            self._user_layers.show_plane(self._viewer, view.field.site - 1)
        else:
            if placement(view.scale) != self.placement:  # as between stacks and their projections
                self._clear()
                self.placement = placement(view.scale)
            yield from self._show_channels(view)
        shape = next(
            (image.shape for image in view.images.values()),
            self._shape or (1,) * max(len(view.scale), 2),
        )
        for name in (OUTLINES, PHENOTYPES, MY_LABELS):
            if not self._has(self.layers.get(name)):
                yield self._add_layer(name, shape)
        resized = shape != self._shape
        self._shape = shape
        self._drawn = view
        self._set_codes(OUTLINES, view.outlines)
        self._show_predictions()
        self._show_labels()
        if resized and not self._user_layers:
            self._viewer.reset_view()
        if self._focus and self._focus.field_id == view.field.id:
            self._centre_on(self._focus)
            self._focus = None
        self._session.view_drawn.emit()

    def _centre_on(self, place: Place) -> None:
        camera = self._viewer.scene.camera
        layer = self.layers[OUTLINES]
        self._viewer.reset_view()
        camera.zoom *= max(max(self._shape) / _CLOSE_UP_PIXELS, 1)
        point = layer.data_to_world((place.z or 0, place.y, place.x)[-layer.ndim :])
        camera.center = point
        if layer.ndim == 3:
            self._viewer.dims.set_point(-3, point[0])

    def _show_channels(self, view: FieldView) -> Iterator[Image]:
        """Put a field's images in the channels' layers, yielding each layer that was missing."""
        assert self._session.project
        recipe = self._session.project.catalog.recipe
        shown = {name: each.layer for name, each in self.channels.items() if self._has(each.layer)}
        for name, layer in shown.items():
            layer.data = view.images[name] if name in view.images else np.zeros_like(layer.data)
        missing = view.images.keys() - shown.keys()
        if not missing:
            return
        dna, body = recipe.nuclei_channel, recipe.cells_channel
        described = channel_layers(view.images, dna, body, limits=self._session.limits)
        for index, (image, options, _) in enumerate(described):
            name = options["name"]
            if name in missing:
                layer = Image(image, **options | self.placement)
                widen_slider(layer)
                self._viewer.layers.insert(min(index, len(self._viewer.layers)), layer)
                self.channels[name] = Channel(layer)
                self.layer_claimed.emit(layer)
                self._watch(layer)
                yield layer

    def _watch(self, layer: Image) -> None:
        for name in ("colormap", "contrast_limits", "gamma", "opacity", "visible"):
            getattr(layer.events, name).connect(self._emit_display_changed)

    def _emit_display_changed(self) -> None:
        self.display_changed.emit()

    def _has(self, layer: Any) -> bool:
        return layer is not None and layer in self._viewer.layers

    def _add_layer(self, name: str, shape: tuple[int, ...]) -> Any:
        options = {"name": name, "metadata": {OWN: True}, "opacity": 1, **self.placement}
        layer: Any
        if name == MY_LABELS:
            layer = marker_layer(shape, **options)
            self._markers = []
        else:
            blank = np.zeros(shape, np.uint8 if name == OUTLINES else np.uint16)
            layer = Labels(blank, colormap=CyclicLabelColormap(colors=_OUTLINE_COLOURS), **options)
        if name == PHENOTYPES:
            self._colours = None
            layer.events.colormap.connect(self._undo_shuffle)
        self.layers[name] = self._viewer.add_layer(layer)
        layer.editable = False
        self.layer_claimed.emit(layer)
        return layer

    def _layer(self, name: str) -> Any:
        layer = self.layers.get(name)
        return layer if self._has(layer) else self._add_layer(name, self._shape)

    def _set_codes(self, name: str, codes: NDArray[Any] | None) -> None:
        """Replace the pixels of a Labels layer. None blanks it."""
        layer = self._layer(name)
        if layer.data.shape != self._shape:
            layer.data = np.zeros(self._shape, layer.data.dtype)
            layer.editable = False  # assigning data resets it
        # In place, since for a new array napari works out the extent of every layer again.
        layer.data[...] = 0 if codes is None else codes
        layer.refresh(extent=False)

    def _show_predictions(self) -> None:
        if self._drawn and self._drawn is self._session.view:
            overlay = self._learning.overlay
            self._set_codes(PHENOTYPES, overlay.codes if overlay else None)
            self._recolour()

    def _recolour(self) -> None:
        learning = self._learning
        if not learning.overlay or PHENOTYPES not in self.layers:
            return
        table = colour_table(
            learning.overlay.model.phenotypes,
            threshold=learning.threshold,
            hidden=learning.hidden,
            filled=learning.filled,
        )
        if self._colours is None or not np.array_equal(table, self._colours.colors):
            self._colours = CyclicLabelColormap(colors=table)
            self.layers[PHENOTYPES].colormap = self._colours

    def _undo_shuffle(self) -> None:
        """Restore the overlay's colours after napari's shuffle button has mixed them up."""
        layer = self.layers.get(PHENOTYPES)
        if layer and self._colours and layer.colormap is not self._colours:
            layer.colormap = self._colours

    def _show_labels(self) -> None:
        session = self._session
        if session.view is None or session.view is not self._drawn:
            return
        layer = self._layer(MY_LABELS)
        markers = markers_of(session.view, session.labels_in_view(), session.phenotypes, layer.ndim)
        if markers != self._markers:
            self._markers = markers
            draw_markers(layer, markers)
        layer.help = self._viewer.help = _HELP  # napari's own says that digits pick tools
