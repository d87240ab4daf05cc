"""Opening napari, and the plugin's docks in it."""

from functools import partial
from pathlib import Path
from typing import Any

import napari
from npe2 import PluginManager

from napari_cellpheno.demo.drawing import CHANNELS
from napari_cellpheno.demo.job import finish_demo, start_demo
from napari_cellpheno.demo.plate import WELLS, DemoFiles
from napari_cellpheno.project import Project
from napari_cellpheno.widgets.canvas.channels import channel_layers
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
    bench = _new_window()
    if project:
        bench.session.open(lambda _: project)
        if project.phenotypes.all():
            show_dock(bench.viewer, "Phenotypes")
    napari.run()


def run_demo(folder: Path) -> None:
    """Run napari on the demo's project. What is still to be done is done in the window."""
    if DemoFiles(folder).cells.exists():
        run_napari(Project.open(folder))
    else:
        show_demo(_new_window(), folder)
        napari.run()


def show_demo(bench: Workbench, folder: Path) -> None:
    """Show the demo's first field at once, and draw, measure and classify its plate behind it."""
    session = bench.session

    def finished(outcome: str) -> None:
        show_dock(bench.viewer, "Phenotypes")
        session.edit(lambda _: None, lambda _: show_final(outcome))  # which reads the new labels

    def show_final(outcome: str) -> None:
        session.show_info(outcome)
        bench.learning.when_settled(partial(bench.learning.show_final, True))

    images, _ = WELLS[0].draw(site=1)
    for image, options, _ in channel_layers(images, *CHANNELS[:2]):
        bench.viewer.add_image(image, **options)
    session.open(partial(start_demo, folder), lambda: session.start(finish_demo, finished))


def _new_window() -> Workbench:
    viewer = napari.Viewer(title="CellPheno")
    viewer.window.resize(*_WINDOW_SIZE)
    return show_docks(viewer)
