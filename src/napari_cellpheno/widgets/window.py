"""Opening napari, and the plugin's docks in it."""

from typing import Any

import napari

from napari_cellpheno.project import Project
from napari_cellpheno.widgets.workbench import Workbench

PLUGIN = "napari-cellpheno"

_WINDOW_SIZE = (1440, 900)


def show_dock(viewer: napari.Viewer, name: str) -> Any:
    """Open one of the plugin's docks if it is not open, raise it, and return its widget."""
    area = "bottom" if name == "Gallery" else "right"
    dock, widget = viewer.window.add_plugin_dock_widget(PLUGIN, name, area == "right", area)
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
