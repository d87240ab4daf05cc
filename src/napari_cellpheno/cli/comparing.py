"""`compare`: which classifier to trust on these cells."""

from pathlib import Path
from typing import Annotated, Any

import typer

from napari_cellpheno.cli.options import with_options
from napari_cellpheno.cli.terminal import progress_bars, say, say_table, warn
from napari_cellpheno.study.settings import StudySettings


@with_options({"Study": StudySettings})
def compare(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="PROJECT_OR_TABLE", help="A project, or a table with a Phenotype column."
        ),
    ],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="FOLDER", help="For the page, figures and tables."),
    ],
    workers: Annotated[
        int | None,
        typer.Option(min=1, help="Folds to work on at once. Default: one for each core."),
    ] = None,
    **given: Any,
) -> None:
    """Compare classifiers on labelled cells, and say which to use."""
    settings = StudySettings.checked(**given)

    from napari_cellpheno.project.comparing import study_cells
    from napari_cellpheno.results.study_folder import check_study_folder, write_study
    from napari_cellpheno.study import run_study

    cells = study_cells(source)
    check_study_folder(output, source)
    with progress_bars() as progress:
        study = run_study(cells, settings, workers=workers, progress=progress)
        page = write_study(study, output, progress)
    say_table(
        ("Classifier", "Accuracy", "95% interval", "Training", "A million cells"),
        (
            (
                row.classifier,
                f"{row.accuracy:.1%}",
                f"{row.accuracy_low:.1%} to {row.accuracy_high:.1%}",
                f"{row.train_seconds:.2f} s",
                f"{row.predict_seconds_per_million:,.0f} s",
            )
            for row in study.tables["classifiers"].itertuples()
        ),
    )
    for warning in study.warnings:
        warn(warning)
    say(study.verdict)
    if source.is_dir():
        say(f"To use it: cellpheno train PROJECT --final --classifier {study.recommended}")
    say(f"Wrote {page}")
