"""The layers of spots and other objects, which follow the settings as they change."""

from typing import Any

import napari
import numpy as np
from napari.layers import Labels, Points
from napari.utils import CyclicLabelColormap
from qtpy.QtCore import QObject, QTimer

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.project import Project, Recipe
from napari_cellpheno.project.pipeline.objects import FieldObjects
from napari_cellpheno.widgets.canvas.channels import OWN
from napari_cellpheno.widgets.canvas.layers import Canvas
from napari_cellpheno.widgets.common.settings_form import RecipeForm
from napari_cellpheno.widgets.state.field_view import FieldView
from napari_cellpheno.widgets.state.session import Session

_PAUSE_MS = 150
_COLOURS = ((1, 0.85, 0, 1), (0, 1, 1, 1), (1, 0.3, 1, 1), (1, 0.5, 0.2, 1))
_RING = 2.0  # a spot's ring is this many times as wide as the spot, so that it hides nothing


class ObjectLayers(QObject):
    """A Points layer for each channel with spots, and a Labels layer for each other kind."""

    def __init__(
        self,
        parent: QObject,
        viewer: napari.Viewer,
        canvas: Canvas,
        session: Session,
        form: RecipeForm,
    ) -> None:
        super().__init__(parent)
        self._viewer, self._canvas, self._session, self._form = viewer, canvas, session, form
        self._queue = session.new_queue(self)
        self._layers: dict[str, Any] = {}
        self._objects = FieldObjects()
        self._view: FieldView | None = None
        self._asked: object = None
        """The kinds that are shown or on their way for that view, whatever their sensitivity."""
        self._pause = QTimer(self)
        self._pause.setSingleShot(True)
        self._pause.setInterval(_PAUSE_MS)
        self._pause.timeout.connect(self._follow)
        form.on_change(self._pause.start)
        form.objects.on_sensitivity(self._choose_spots)
        canvas.cleared.connect(self._forget_layers)
        session.view_drawn.connect(self._follow)

    def _forget_layers(self) -> None:
        self._layers, self._objects = {}, FieldObjects()

    def _follow(self) -> None:
        project, view = self._session.project, self._session.view
        if not (project and view) or self._session.drawing:
            return
        try:
            recipe = self._form.recipe(project)
        except CellphenoError:  # the preview of outlines says what is wrong
            return
        if view.images and recipe.stack.whole_stacks != (
            next(iter(view.images.values())).ndim == 3
        ):
            return  # that preview is on its way
        asked = [(kind.name, kind.spots.size) for kind in recipe.subcellular if view.images]
        if view is self._view and asked == self._asked:
            return
        if self._view and view.field.id != self._view.field.id:
            for layer in self._layers.values():  # they must not lie over another field
                layer.data = (
                    layer.data[:0] if isinstance(layer, Points) else np.zeros_like(layer.data)
                )
        self._view, self._asked, self._objects = view, asked, FieldObjects()
        self._queue.cancel()
        if asked:
            self._queue.submit(
                lambda _: _objects_of(project, view, recipe), self._show, supersede=True
            )
        else:
            self._show(FieldObjects())

    def _show(self, objects: FieldObjects) -> None:
        if self._view is not self._session.view:
            return
        self._objects = objects
        names = [*objects.spots, *objects.outlines]
        for name, layer in list(self._layers.items()):
            if name not in names:  # one that the user deleted is kept, so that it stays deleted
                del self._layers[name]
                if layer in self._viewer.layers:
                    self._viewer.layers.remove(layer)
        for name, spots in objects.spots.items():
            self._layer(name, names.index(name), 3 if "z" in spots else 2, Points)
        for name, labels in objects.outlines.items():
            layer = self._layer(name, names.index(name), labels.ndim, Labels)
            layer.data, layer.editable = labels, False
        self._choose_spots()

    def _layer(self, name: str, index: int, ndim: int, kind: type) -> Any:
        if name not in self._layers:
            colour = _COLOURS[index % len(_COLOURS)]
            title = name.replace("_", " in ", 1)
            options = {"name": title, "metadata": {OWN: True}, **self._canvas.placement}
            if kind is Points:
                layer: Any = Points(ndim=ndim, border_width=0.08, **options)
                layer.current_face_color, layer.current_border_color = "transparent", colour
            else:
                colours = CyclicLabelColormap(colors=np.array([(0, 0, 0, 0), colour]))
                layer = Labels(np.zeros((1,) * ndim, np.int32), colormap=colours, **options)
                layer.contour = 1
            active = self._viewer.layers.selection.active
            self._layers[name] = self._viewer.add_layer(layer)
            self._viewer.layers.selection.active = active
            self._canvas.layer_claimed.emit(layer)
        return self._layers[name]

    def _choose_spots(self) -> None:
        """Show the spots that the sliders let through. Nothing is searched for again."""
        counts = {}
        for channel, sensitivity in self._form.objects.sensitivities().items():
            if (spots := self._objects.spots.get(f"Spots_{channel}")) is not None:
                chosen = spots[spots["strength"] >= 1 / sensitivity]
                layer = self._layers[f"Spots_{channel}"]
                layer.data = chosen.filter(["z", "y", "x"]).to_numpy()
                layer.size = _RING * chosen["size"].to_numpy()
                layer.selected_data, layer.editable = set(), False
                counts[channel] = len(chosen)
        self._form.objects.show_counts(counts)


def _objects_of(project: Project, view: FieldView, recipe: Recipe) -> FieldObjects:
    """A field's objects. Outlines that the project has stored are not made again."""
    stored = project.catalog.objects(view.field) if view.cells is not None else {}
    kept = [kind.name for kind in recipe.subcellular if not kind.channel and kind.name in stored]
    new = recipe.changed(subcellular=tuple(k for k in recipe.subcellular if k.name not in kept))
    spots, outlines = project.preview_objects(view.field, new, view.images, view.masks or {})
    shape = next(iter(view.images.values())).shape
    return FieldObjects(spots, {**{name: stored[name].labels(shape) for name in kept}, **outlines})
