"""magicgui forms made from the declared settings."""

from collections.abc import Callable
from typing import Any

from magicgui import widgets
from qtpy.QtWidgets import QFormLayout, QListWidget, QWidget

from napari_cellpheno.features import family_costs
from napari_cellpheno.project import Project, Recipe
from napari_cellpheno.project.recipe import GROUPS, NO_CHANNEL
from napari_cellpheno.segmentation.registry import segmenter_named, segmenter_names
from napari_cellpheno.settings import Declared
from napari_cellpheno.widgets.common.objects_form import ObjectsForm
from napari_cellpheno.widgets.common.qt import fold, tooltip


def input_for(declared: Declared) -> Any:
    """The magicgui widget that edits a declared setting."""
    options: dict[str, Any] = {
        "name": declared.name,
        "label": declared.title + (f" ({declared.unit})" if declared.unit else ""),
        "tooltip": tooltip(declared.help),
    }
    if declared.choices and declared.many:
        return _several(choices=declared.choices, **options)
    if declared.choices:
        return widgets.ComboBox(choices=declared.choices, **options)
    if declared.kind == "boolean":
        return widgets.CheckBox(text=options.pop("label"), **options)
    if declared.many or declared.optional:
        return widgets.LineEdit(**options)
    bounds: dict[str, Any] = {
        "min": declared.least,
        "max": declared.most,
        "value": declared.default,
    }
    if declared.kind == "integer":
        return widgets.SpinBox(**bounds, **options)
    return widgets.FloatSpinBox(step=0.1, **bounds, **options)


def _several(**options: Any) -> Any:
    """A list in which any number of items can be chosen."""
    several = widgets.Select(**options)
    several.native.setSelectionMode(QListWidget.SelectionMode.MultiSelection)  # no Ctrl needed
    return several


class RecipeForm:
    """The form for a recipe: the two channels in plain sight, and the rest behind one fold."""

    def __init__(self) -> None:
        self.nuclei = widgets.ComboBox(
            label="DNA channel",
            tooltip="Nuclei are found in this. With none, cells are found alone.",
        )
        self.cells = widgets.ComboBox(
            label="Cell body channel", tooltip="Cells are grown on this; with none, by distance."
        )
        self.more_cells = _several(
            label="More body channels", tooltip="Cells are grown on these as well."
        )
        self.more_cells.native.setMaximumHeight(4 * self.more_cells.native.fontMetrics().height())
        self.membrane = widgets.ComboBox(
            label="Membrane channel", tooltip="Neighbours meet on this stain's bright lines."
        )
        self.segmenter = widgets.ComboBox(
            label="Segmenter", tooltip="Cellpose is offered where it is installed."
        )
        self.segmenter.native.setMinimumWidth(1)  # or a long description would widen the panel
        self.objects = ObjectsForm()
        self._declared = [each for kind in GROUPS.values() for each in kind.declared()]
        self.inputs = {declared.name: input_for(declared) for declared in self._declared}
        self.inputs["whole_stacks"].changed.connect(self._offer_families)
        self.more = fold("More settings")
        self.more.addWidget(
            form([self.more_cells, self.membrane, self.segmenter, *self.inputs.values()])
        )
        self._offer_families()  # last, as magicgui resets choices when a widget gets its parent
        self.channels = form([self.nuclei, self.cells])
        choices = (self.nuclei, self.cells, self.more_cells, self.membrane, self.segmenter)
        self._entries = (*choices, *self.inputs.values())
        self._shown: list[object] = []

    @property
    def is_untouched(self) -> bool:
        """Whether every entry is as `show_recipe` left it."""
        return self._shown == self._outlining()

    def _outlining(self) -> list[object]:
        """The entries that can change outlines."""
        return [*(entry.value for entry in self._entries), self.objects.micronuclei.isChecked()]

    def on_change(self, call: Callable[[], object]) -> None:
        """Have a function called whenever an entry changes."""
        for entry in self._entries:
            entry.changed.connect(lambda: call())
        self.objects.changed.connect(call)

    def _offer_families(self) -> None:
        """List the feature families that apply, each with its time relative to the defaults'."""
        costs = family_costs(3 if self.inputs["whole_stacks"].value else 2)
        families = self.inputs["families"]
        chosen = [family for family in families.value if family in costs]
        families.choices = [
            (f"{family} (time {cost:.2g}×)", family) for family, cost in costs.items()
        ]
        families.value = chosen

    def show_recipe(self, recipe: Recipe, channels: tuple[str, ...]) -> None:
        """Fill the form from a recipe, offering the project's channels."""
        self.nuclei.choices = (*channels, NO_CHANNEL)
        self.cells.choices = (*channels, NO_CHANNEL)
        self.nuclei.value = recipe.nuclei_channel or NO_CHANNEL
        self.cells.value = recipe.cells_channel or NO_CHANNEL
        self.more_cells.choices = channels
        self.more_cells.value = list(recipe.more_cells_channels)
        self.membrane.choices = self.cells.choices
        self.membrane.value = recipe.membrane_channel or NO_CHANNEL
        present = recipe.segmenter
        self.segmenter.choices = [
            (str(present), present.name),
            *((segmenter_named(n).description, n) for n in segmenter_names() if n != present.name),
        ]
        self.segmenter.value = present.name
        self.segmenter.enabled = not recipe.given
        values = dict(recipe.flattened())
        self.inputs["whole_stacks"].value = recipe.stack.whole_stacks
        values["families"] = [f for f in values["families"] if f in self.inputs["families"].choices]
        show_values(self._declared, self.inputs, values)
        self.objects.show_recipe(recipe, channels)
        self._shown = self._outlining()

    def recipe(self, project: Project) -> Recipe:
        """The recipe that the form describes. Raises CellphenoError if an entry is invalid."""
        values = entered_values(self._declared, self.inputs) | self.objects.values()
        if self.segmenter.value != project.catalog.recipe.segmenter.name:
            values["segmenter"] = self.segmenter.value
        if self.nuclei.value == self.cells.value == NO_CHANNEL and len(self.cells.choices) == 2:
            self.cells.value = self.cells.choices[0]  # the plate's only channel
        cells = [self.cells.value, *self.more_cells.value]
        return project.recipe_with(
            nuclei=self.nuclei.value, cells=cells, membrane=self.membrane.value, **values
        )


def show_values(settings: list[Declared], inputs: dict[str, Any], values: dict[str, Any]) -> None:
    """Put each setting's value in its input."""
    for declared in settings:
        field, value = inputs[declared.name], values[declared.name]
        field.value = declared.to_text(value) if isinstance(field, widgets.LineEdit) else value


def entered_values(settings: list[Declared], inputs: dict[str, Any]) -> dict[str, Any]:
    """Each setting's value, read from its input."""
    values = {}
    for declared in settings:
        field = inputs[declared.name]
        typed = isinstance(field, widgets.LineEdit)
        values[declared.name] = declared.from_text(field.value) if typed else field.value
    return values


def form(inputs: list[Any]) -> QWidget:
    """A widget that shows magicgui inputs beside their labels."""
    # Not a magicgui Container, which would reset the channels whenever napari's layers change.
    holder = QWidget()
    layout = QFormLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    for field in inputs:
        if isinstance(field, widgets.CheckBox):
            layout.addRow(field.native)
        else:
            layout.addRow(field.label, field.native)
    holder.setLayout(layout)
    return holder
