"""Opening napari, and the plugin's docks in it."""

from typing import Any

import napari
from npe2 import PluginManager

from napari_cellpheno.project import Project
from napari_cellpheno.widgets.workbench import Workbench

PLUGIN = "napari-cellpheno"

_WINDOW_SIZE = (1440, 900)


def show_dock(viewer: napari.Viewer, name: str) -> Any:
    """Open one of the plugin's docks if it is not open, raise it, and return its widget."""
    # Under the title that the Plugins menu gives it, or that menu would open it a second time.
    manifest = PluginManager.instance().get_manifest(PLUGIN)
    title = f"{name} ({manifest.display_name})"
    window = viewer.window
    if title not in window.dock_widgets:
        made = next(w for w in manifest.contributions.widgets or () if w.display_name == name)
        area = "bottom" if name == "Gallery" else "right"
        widget = made.get_callable()(viewer)
        window.add_dock_widget(widget, name=title, area=area, tabify=area == "right")
    widget = window.dock_widgets[title]
    dock = widget.parent()
    dock.show()
    dock.raise_()
    return widget


def show_docks(viewer: napari.Viewer) -> Workbench:
    """Open the docks that labelling needs, with Plate in front."""
    for name in ("Plate", "Phenotypes", "Plate"):
        show_dock(viewer, name)
    return Workbench.of(viewer)


def run_napari(project: Project | None) -> None:
    """Run napari with the docks open until its window closes, which closes the project too."""
    viewer = napari.Viewer(title="CellPheno")
    viewer.window.resize(*_WINDOW_SIZE)
    bench = show_docks(viewer)
    if project:
        bench.session.open(lambda _: project)
        if project.phenotypes.all():
            show_dock(viewer, "Phenotypes")
    napari.run()
