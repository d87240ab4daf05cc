"""The form for a study's settings."""

from magicgui import widgets
from qtpy.QtWidgets import QWidget

from napari_cellpheno.classifiers.alternatives.registry import REGISTRY, entry
from napari_cellpheno.study.settings import ALL, PROTOCOLS, StudySettings
from napari_cellpheno.widgets.common.qt import column, combo_box, fold, set_choices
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
    """A title with a capital first letter. The rest, such as "SVM", stays as it is."""
    return title[0].upper() + title[1:]


class StudyForm(QWidget):
    """A choice of presets, which fill in the collapsible form of a study's settings."""

    def __init__(self) -> None:
        super().__init__()
        self._declared = StudySettings.declared()
        self.inputs = {declared.name: input_for(declared) for declared in self._declared}
        label = self.inputs["classifiers"].label
        of_protocols = [name for each in PROTOCOLS.values() for name in each.classifiers]
        names = dict.fromkeys([*REGISTRY, *of_protocols])
        self.inputs["classifiers"] = widgets.Select(
            choices=[(capitalised(entry(name).title), name) for name in names], label=label
        )
        for name, height in _LIST_HEIGHTS.items():
            self.inputs[name].native.setFixedHeight(height)
            self.inputs[name].native.setMinimumWidth(150)
        self.preset = combo_box()
        self.more = fold("More settings")
        self.more.addWidget(form(list(self.inputs.values())))
        self.setLayout(column(self.preset, self.more))
        self.preset.currentTextChanged.connect(self._show_preset)
        set_choices(self.preset, ((title, None) for title in PRESETS))

    def _show_preset(self, title: str) -> None:
        values = dict(PRESETS[title]) | {"classifiers": PRESETS[title].compared}
        show_values(self._declared, self.inputs, values)

    def settings(self) -> StudySettings:
        """The settings as entered. Raises CellphenoError if one is not valid."""
        return StudySettings.checked(**entered_values(self._declared, self.inputs))
