"""The Options menu of the Results dock. Its choices are stored in the project."""

from collections.abc import Callable, Mapping
from functools import partial

from qtpy.QtWidgets import QMenu

from napari_cellpheno.project.outputs.results import Results
from napari_cellpheno.results.settings import ResultSettings
from napari_cellpheno.widgets.common.qt import add_action
from napari_cellpheno.widgets.dock import Dock

_RATES = (0.01, 0.05, 0.1, 0.2)


def fill_options(menu: QMenu, dock: Dock) -> None:
    """Add a submenu for each result setting that has no control, with the stored value ticked."""
    project = dock.session.project
    settings = dock.learning.result_settings
    plates = project.catalog.plates() if project else []
    columns = {"Recognise it": None} | {name: name for plate in plates for name in plate.plate_map}
    choices: dict[str, Mapping[str, object]] = {
        "border_cells": {"No": False, "Yes": True},
        "false_discovery_rate": {f"{rate:.0%}": rate for rate in _RATES},
        "treatment": columns,
        "dose": columns,
    }
    for name, values in choices.items():
        entries = QMenu(ResultSettings.model_fields[name].title or name, menu)
        menu.addMenu(entries)
        for title, value in values.items():
            choose = partial(dock.learning.choose_for_results, name, value)
            _add_tick(entries, title, choose, ticked=getattr(settings, name) == value)
    entries = QMenu("Leave out of the denominator", menu)
    menu.addMenu(entries)
    entries.setEnabled(bool(dock.session.phenotypes))
    for phenotype in dock.session.phenotypes:
        left_out = phenotype.name in settings.left_out_phenotypes
        change = partial(
            Results.put_back if left_out else Results.leave_out, phenotypes=[phenotype.name]
        )
        choose = partial(dock.learning.change_results, change)
        _add_tick(entries, phenotype.name, choose, ticked=left_out)


def _add_tick(menu: QMenu, title: str, choose: Callable[[], object], *, ticked: bool) -> None:
    add_action(menu, title, choose)
    menu.actions()[-1].setCheckable(True)
    menu.actions()[-1].setChecked(ticked)
