"""The settings of a study."""

from magicgui import widgets
from qtpy.QtWidgets import QWidget
from superqt import QCollapsible

from napari_cellpheno.classifiers.alternatives.registry import REGISTRY, entry
from napari_cellpheno.study.settings import ALL, PROTOCOLS, StudySettings
from napari_cellpheno.widgets.common.qt import chooser, column, set_choices
from napari_cellpheno.widgets.common.settings_form import (
    entered_values,
    form,
    input_for,
    show_values,
)

PRESETS = {
    "A quick comparison": StudySettings(),
    "Every classifier (slow)": StudySettings(classifiers=(ALL,)),
    "As in Abbas 2014 (slow)": StudySettings(protocol="abbas", analyses=("misclassified",)),
    "As in Huang and Murphy 2004": StudySettings(protocol="huang-murphy"),
}

_LIST_HEIGHTS = {"classifiers": 170, "analyses": 96}


def capitalised(title: str) -> str:
    return title[0].upper() + title[1:]


class StudyForm(QWidget):
    """A preset in plain sight, which fills in the settings behind one fold."""

    def __init__(self) -> None:
        super().__init__()
        self._declared = StudySettings.declared()
        self.inputs = {declared.name: input_for(declared) for declared in self._declared}
        typed = self.inputs["classifiers"]
        names = dict.fromkeys([*REGISTRY, *(n for p in PROTOCOLS.values() for n in p.classifiers)])
        self.inputs["classifiers"] = widgets.Select(
            choices=[(capitalised(entry(name).title), name) for name in names], label=typed.label
        )
        for name, height in _LIST_HEIGHTS.items():
            self.inputs[name].native.setFixedHeight(height)
            self.inputs[name].native.setMinimumWidth(150)
        self.preset, self.more = chooser(), QCollapsible("More settings")
        self.more.addWidget(form(list(self.inputs.values())))
        self.setLayout(column(self.preset, self.more))
        self.preset.currentTextChanged.connect(self._show_preset)
        set_choices(self.preset, ((title, None) for title in PRESETS))

    def _show_preset(self, title: str) -> None:
        values = dict(PRESETS[title]) | {"classifiers": PRESETS[title].compared}
        show_values(self._declared, self.inputs, values)

    def settings(self) -> StudySettings:
        """Raises CellphenoError if what was typed will not do."""
        return StudySettings.checked(**entered_values(self._declared, self.inputs))
