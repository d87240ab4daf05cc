"""The Export menu."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QMenu

from napari_cellpheno.progress import Progress
from napari_cellpheno.project import Project
from napari_cellpheno.widgets.dock import Dock
from napari_cellpheno.widgets.parts import add_action

Export = Callable[[Project, Path, float, Progress], str]
"""Writes a file, honouring a confidence threshold, and says what it wrote."""


def _cells(
    project: Project, file: Path, threshold: float, progress: Progress, *, features: bool
) -> str:
    count = project.export_cells(
        file, features=features, min_confidence=threshold, progress=progress
    )
    unsure = [f"Those below {threshold:.0%} are marked as unsure."] if threshold else []
    return " ".join([f"Wrote {count:,} cells to {file}.", *unsure, *project.caveats()])


def _labels(project: Project, file: Path, threshold: float, progress: Progress) -> str:
    return f"Wrote {project.export_labels(file):,} labels to {file}."


def _model(project: Project, file: Path, threshold: float, progress: Progress) -> str:
    project.export_model(file)
    return f"Wrote the model to {file}."


EXPORTS: dict[str, tuple[str, Export]] = {
    "Cells": ("cells.csv", partial(_cells, features=False)),
    "Cells with every feature": ("cells.parquet", partial(_cells, features=True)),
    "My labels": ("labels.csv", _labels),
    "Model": ("model.npz", _model),
}


def fill_export_menu(menu: QMenu, dock: Dock) -> None:
    def write(export: Export, file: Path) -> None:
        threshold, session = dock.learning.threshold, dock.session
        session.start(
            lambda project, progress: export(project, file, threshold, progress), session.say
        )

    for title, (name, export) in EXPORTS.items():
        add_action(
            menu, f"{title}…", partial(dock.with_new_file, title, name, partial(write, export))
        )
