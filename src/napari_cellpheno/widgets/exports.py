"""The Export menu."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QMenu

from napari_cellpheno.progress import Progress
from napari_cellpheno.project import Project
from napari_cellpheno.project.labels.files import not_exported
from napari_cellpheno.project.outputs.result_tables import TableName
from napari_cellpheno.project.outputs.results import PictureKind
from napari_cellpheno.results.settings import ResultSettings
from napari_cellpheno.widgets.common.qt import add_action
from napari_cellpheno.widgets.common.saving import ask_figure_file
from napari_cellpheno.widgets.dock import Dock
from napari_cellpheno.wording import counted

Export = Callable[[Project, Path, ResultSettings, Progress], str]
"""Writes a file or fills a folder, and says what it wrote."""


def _with_caveats(message: str, project: Project, settings: ResultSettings) -> str:
    threshold = settings.min_confidence
    unsure = [f"Those below {threshold:.0%} are marked as unsure."] if threshold else []
    return " ".join([message, *unsure, *project.caveats()])


def _cells(
    features: bool, project: Project, file: Path, settings: ResultSettings, progress: Progress
) -> str:
    count = project.results.export_cells(
        file, features=features, min_confidence=settings.min_confidence, progress=progress
    )
    return _with_caveats(f"Wrote {counted(count, 'cell')} to {file}.", project, settings)


def _objects(project: Project, file: Path, settings: ResultSettings, progress: Progress) -> str:
    count = project.export_objects(file, progress=progress)
    return f"Wrote {counted(count, 'object')} to {file}."


def _table(
    name: TableName, project: Project, file: Path, settings: ResultSettings, progress: Progress
) -> str:
    count = project.results.export_table(file, name, progress=progress, **dict(settings))
    return _with_caveats(f"Wrote {counted(count, 'row')} to {file}.", project, settings)


def _pictures(
    kind: PictureKind, project: Project, folder: Path, settings: ResultSettings, progress: Progress
) -> str:
    count = project.results.export_pictures(
        folder, kind, min_confidence=settings.min_confidence, progress=progress
    )
    return _with_caveats(f"Wrote {count:,} {kind} to {folder}.", project, settings)


def _report(project: Project, file: Path, settings: ResultSettings, progress: Progress) -> str:
    project.results.report(file, progress=progress, **dict(settings))
    return f"Wrote the report to {file}. Open it in a web browser."


def _labels(project: Project, file: Path, settings: ResultSettings, progress: Progress) -> str:
    wrote = f"Wrote {counted(project.export_labels(file), 'label')} to {file}."
    return f"{wrote} {not_exported(project.labels)}".strip()


def _model(project: Project, file: Path, settings: ResultSettings, progress: Progress) -> str:
    project.export_model(file)
    return f"Wrote the model to {file}."


EXPORTS: dict[str, tuple[str | None, Export]] = {
    "Report": ("report.html", _report),
    "Wells": ("wells.csv", partial(_table, "wells")),
    "Fields": ("fields.csv", partial(_table, "fields")),
    "Treatments": ("treatments.csv", partial(_table, "groups")),
    "Hits and z-scores": ("scores.csv", partial(_table, "scores")),
    "Z′": ("z-prime.csv", partial(_table, "quality")),
    "Plates": ("plates.csv", partial(_table, "plates")),
    "EC50s": ("ec50.csv", partial(_table, "doses")),
    "Time course": ("time-course.csv", partial(_table, "time course")),
    "Audit": ("audit.csv", partial(_table, "audit")),
    "Cells": ("cells.csv", partial(_cells, False)),
    "Cells with every feature": ("cells.parquet", partial(_cells, True)),
    "Cells as AnnData": ("cells.h5ad", partial(_cells, True)),
    "Spots and other objects": ("objects.csv", _objects),
    "Label images": (None, partial(_pictures, "label images")),
    "Overlays": (None, partial(_pictures, "overlays")),
    "Thumbnails": (None, partial(_pictures, "thumbnails")),
    "My labels": ("labels.csv", _labels),
    "Model": ("model.npz", _model),
}
"""By title: the suggested name of the file, or None for a folder, and the export."""


def ask_and_export(dock: Dock, title: str) -> None:
    """Ask where one of `EXPORTS` should go, and write it there in the background."""
    name, export = EXPORTS[title]

    def write(path: Path) -> None:
        settings = dock.learning.result_settings
        session = dock.session
        session.start(
            lambda project, progress: export(project, path, settings, progress), session.show_info
        )

    if name:
        dock.with_new_file(title, name, write)
    else:
        dock.with_folder(title, write)


def ask_and_export_field(dock: Dock) -> None:
    """Ask where the field in view should go, and save it with the colours that it has now."""
    session, learning = dock.session, dock.learning
    if (view := session.view) is None:
        session.show_error("Open a plate first.")
        return
    channels = dock.bench.canvas.channels
    display = {name: channel.display_settings() for name, channel in channels.items()}
    model, hidden, threshold = learning.shown, learning.hidden, learning.threshold

    def write(project: Project, _: Progress) -> str:
        files = project.results.export_field(
            file, view.field, model=model, display=display, hidden=hidden, min_confidence=threshold
        )
        return f"Wrote {' and '.join(map(str, files))}."

    if file := ask_figure_file(dock, "field"):
        session.start(write, session.show_info)


def fill_export_menu(menu: QMenu, dock: Dock) -> None:
    """Add an entry for each of `EXPORTS`, and one for the field in view."""
    for title in EXPORTS:
        add_action(menu, f"{title}…", partial(ask_and_export, dock, title))
    add_action(menu, "This field as a figure…", partial(ask_and_export_field, dock))
