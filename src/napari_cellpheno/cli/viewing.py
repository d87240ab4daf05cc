"""`demo` and `open`: the commands that end in a napari window."""

import importlib.util
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from napari_cellpheno.cli.classifying import say_validation
from napari_cellpheno.cli.options import Axes, Pattern
from napari_cellpheno.cli.terminal import progress_bars, say
from napari_cellpheno.errors import CellphenoError


def demo(
    folder: Annotated[
        Path | None,
        typer.Argument(
            help="Where to put the demo project. Default: under CellPheno in your home folder."
        ),
    ] = None,
    gui: Annotated[bool, typer.Option(help="Open napari on the result.")] = True,
) -> None:
    """Run the whole job on a synthetic plate, then open it in napari."""
    from napari_cellpheno.demo.job import demo_folder, run_demo

    with progress_bars() as progress:
        project = run_demo(folder or demo_folder(), progress)
    with project:
        count = project.results.export_cells(project.folder / "cells.csv")
        say_validation(project.models.required())
    say(f"Classified {count:,} synthetic cells. The project and cells.csv are in {project.folder}")
    if gui:
        open_in_napari(project.folder)


def open_in_napari(
    path: Annotated[
        Path | None, typer.Argument(metavar="PROJECT_OR_PLATE", help="A folder to open.")
    ] = None,
    pattern: Pattern = None,
    axes: Axes = None,
) -> None:
    """Start napari with the widgets docked."""
    from napari_cellpheno.project import open_anything

    if not any(map(importlib.util.find_spec, ("PyQt6", "PySide6"))):
        raise CellphenoError('napari needs Qt to open a window: pip install "napari[pyqt6]".')
    has_screen = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")))
    if sys.platform == "linux" and not has_screen:
        raise CellphenoError(
            "There is no display to open napari on. Run this on a desktop, or connect with ssh -X."
        )
    project = open_anything(path, pattern, axes) if path else None
    from napari_cellpheno.widgets.window import run_napari

    run_napari(project)
