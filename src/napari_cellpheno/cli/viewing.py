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
    gui: Annotated[bool, typer.Option(help="Show the job and its result in napari.")] = True,
) -> None:
    """Run the whole job on a synthetic plate, in napari."""
    from napari_cellpheno.demo.warm_up import compile_ahead

    compile_ahead()  # first, so that it goes on while the rest is loaded
    from napari_cellpheno.demo.job import demo_folder, finish_demo, start_demo

    folder = folder or demo_folder()
    obstacle = _obstacle_to_a_window() if gui else None
    if gui and not obstacle:
        from napari_cellpheno.widgets.window import run_demo

        say(f"The demo's project is in {folder}")
        run_demo(folder)
        return
    with progress_bars() as progress, start_demo(folder, progress) as project:
        outcome = finish_demo(project, progress)
        model = project.models.required()
    say_validation(model)
    say(outcome)
    if obstacle:
        raise CellphenoError(obstacle)


def open_in_napari(
    path: Annotated[
        Path | None, typer.Argument(metavar="PROJECT_OR_PLATE", help="A folder to open.")
    ] = None,
    pattern: Pattern = None,
    axes: Axes = None,
) -> None:
    """Start napari with the widgets docked."""
    from napari_cellpheno.project import open_anything

    if obstacle := _obstacle_to_a_window():
        raise CellphenoError(obstacle)
    project = open_anything(path, pattern, axes) if path else None
    from napari_cellpheno.widgets.window import run_napari

    run_napari(project)


def _obstacle_to_a_window() -> str | None:
    """Why napari cannot be opened, with the remedy; None if it can."""
    if not any(map(importlib.util.find_spec, ("PyQt6", "PySide6"))):
        return 'napari needs Qt to open a window: pip install "napari[pyqt6]".'
    has_screen = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")))
    if sys.platform == "linux" and not has_screen:
        return (
            "There is no display to open napari on. Run this on a desktop, or connect with ssh -X."
        )
    return None
