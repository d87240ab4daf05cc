"""`export`: results as files."""

from pathlib import Path
from typing import Annotated

import typer

from napari_cellpheno import project as projects
from napari_cellpheno.cli.classifying import warn_of_caveats
from napari_cellpheno.cli.options import ProjectFolder
from napari_cellpheno.cli.terminal import progress_bars, say
from napari_cellpheno.errors import CellphenoError


def _file(help: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar="FILE", help=help)
    return option


def export(
    folder: ProjectFolder,
    cells: Annotated[Path | None, _file("A row for each cell, as .csv or .parquet.")] = None,
    features: Annotated[
        bool, typer.Option("--features", help="Add every feature to the cells.")
    ] = False,
    labels: Annotated[Path | None, _file("Your labels, as `cellpheno label` reads them.")] = None,
    model: Annotated[Path | None, _file("The model, as .npz, for other plates.")] = None,
    min_confidence: Annotated[
        float, typer.Option(metavar="P", min=0, max=1, help="Call cells below this Unsure.")
    ] = 0.0,
) -> None:
    """Write results to files."""
    if not (cells or labels or model):
        raise CellphenoError("Say what to export, such as --cells cells.csv.")
    with projects.Project.open(folder) as project:
        if labels:
            say(f"Wrote {project.export_labels(labels):,} labels to {labels}")
        if model:
            project.export_model(model)
            say(f"Wrote the model to {model}")
        if cells:
            with progress_bars() as progress:
                count = project.export_cells(
                    cells, features=features, min_confidence=min_confidence, progress=progress
                )
            say(f"Wrote {count:,} cells to {cells}")
            warn_of_caveats(project)
