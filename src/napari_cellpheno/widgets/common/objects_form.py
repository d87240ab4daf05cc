"""The part of the recipe's form that asks for spots and micronuclei."""

from collections.abc import Callable, Mapping
from typing import Any

from qtpy.QtCore import QObject, Qt, Signal
from qtpy.QtWidgets import QCheckBox, QGridLayout, QLabel, QLineEdit, QSlider, QWidget

from napari_cellpheno.project import Recipe
from napari_cellpheno.project.object_kinds import ObjectKind
from napari_cellpheno.segmentation.spots.settings import (
    LEAST_SENSITIVITY,
    MOST_SENSITIVITY,
    SpotSettings,
)
from napari_cellpheno.settings import AUTO
from napari_cellpheno.widgets.common.qt import fold, tooltip
from napari_cellpheno.wording import counted

_STEPS = 20  # of the slider, to a sensitivity of 1
_SIZE, _SENSITIVITY = SpotSettings.declared()


class SpotEntries(QWidget):
    """One channel's entries: whether spots are counted in it and, if so, how."""

    def __init__(self, channel: str, kind: ObjectKind | None) -> None:
        super().__init__()
        settings = kind.spots if kind else SpotSettings()
        self._given = settings.sensitivity
        self.counted = QCheckBox(f"Spots in {channel.replace('&', '&&')}")
        self.count = QLabel()
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setToolTip(tooltip(_SENSITIVITY.help))
        self.slider.setRange(round(LEAST_SENSITIVITY * _STEPS), round(MOST_SENSITIVITY * _STEPS))
        self.slider.setValue(round(self._given * _STEPS))
        self.width_px = QLineEdit(_SIZE.to_text(settings.size))
        self.width_px.setToolTip(tooltip(_SIZE.help))
        self._title = QLabel()
        self._details = (self.count, self._title, self.slider, QLabel("Size (px)"), self.width_px)
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        for place, widget in enumerate((self.counted, *self._details)):
            grid.addWidget(widget, *divmod(place, 2))
        self.counted.setChecked(kind is not None)
        self.counted.toggled.connect(self._refresh)
        self.slider.valueChanged.connect(self._refresh)
        self._refresh()

    @property
    def sensitivity(self) -> float:
        """The slider's value. One that was stored between two of its steps is not rounded."""
        is_moved = self.slider.value() != round(self._given * _STEPS)
        return self.slider.value() / _STEPS if is_moved else self._given

    def _refresh(self) -> None:
        self._title.setText(f"Sensitivity {self.sensitivity:.2f}")
        for widget in self._details:
            widget.setVisible(self.counted.isChecked())


class ObjectsForm(QObject):
    """A fold with `SpotEntries` for each channel, and a box for micronuclei."""

    changed = Signal()
    slid = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.fold = fold("Spots and micronuclei")
        self.micronuclei = QCheckBox("Micronuclei")
        self.micronuclei.setToolTip(tooltip("Count them, and take none of them for a cell."))
        self.micronuclei.toggled.connect(self.changed)
        self.fold.addWidget(self.micronuclei)
        self.spots: dict[str, SpotEntries] = {}

    def on_sensitivity(self, call: Callable[[], object]) -> None:
        """Have a function called whenever a slider moves."""
        self.slid.connect(call)

    def show_recipe(self, recipe: Recipe, channels: tuple[str, ...]) -> None:
        """Fill the entries from a recipe."""
        for entries in self.spots.values():
            self.fold.removeWidget(entries)
            entries.hide()
            entries.deleteLater()
        kinds = {kind.channel: kind for kind in recipe.subcellular}
        self.spots = {channel: SpotEntries(channel, kinds.get(channel)) for channel in channels}
        for entries in self.spots.values():
            self.fold.addWidget(entries)
            entries.counted.toggled.connect(self.changed)
            entries.width_px.textChanged.connect(self.changed)
            entries.slider.valueChanged.connect(self.slid)
        self.micronuclei.setChecked(recipe.has_micronuclei)
        self.changed.emit()
        self.slid.emit()

    def sensitivities(self) -> dict[str, float]:
        """The sensitivity of each channel in which spots are counted."""
        return {
            name: each.sensitivity for name, each in self.spots.items() if each.counted.isChecked()
        }

    def show_counts(self, counts: Mapping[str, int]) -> None:
        """Say how many spots the field in view has in each channel."""
        for name, entries in self.spots.items():
            entries.count.setText(f"{counted(counts[name], 'spot')} here" if name in counts else "")

    def values(self) -> dict[str, Any]:
        """The keywords of `Project.recipe_with`."""
        chosen = self.sensitivities()
        sizes = {name: self.spots[name].width_px.text().strip().lower() or AUTO for name in chosen}
        return {
            "spots": list(chosen),
            "spot_size": sizes or None,
            "spot_sensitivity": chosen or None,
            "micronuclei": self.micronuclei.isChecked(),
        }
