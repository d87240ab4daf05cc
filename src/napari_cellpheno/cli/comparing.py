"""`compare`: which classifier to trust on these cells."""

from pathlib import Path
from typing import Annotated, Any

import typer

from napari_cellpheno.cli.terminal import progress_bars, say, say_table, warn
from napari_cellpheno.study.settings import StudySettings

_DECLARED = {declared.name: declared for declared in StudySettings.declared()}


def _option(name: str, metavar: str) -> Any:
    declared = _DECLARED[name]
    choices = ", ".join([*declared.choices, *(("all", "none") if declared.many else ())])
    listed = f" From: {choices}." if declared.choices else ""
    default = f" Default: {declared.to_text(declared.default)}." if declared.default else ""
    return typer.Option(help=declared.help + listed + default, metavar=metavar)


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
    classifiers: Annotated[str | None, _option("classifiers", "NAME,...")] = None,
    folds: Annotated[str | None, _option("folds", "N")] = None,
    protocol: Annotated[str | None, _option("protocol", "NAME")] = None,
    analyses: Annotated[str | None, _option("analyses", "NAME,...")] = None,
    follow: Annotated[str | None, _option("follow", "NAME,...")] = None,
    repeats: Annotated[str | None, _option("repeats", "N")] = None,
    max_cells: Annotated[str | None, _option("max_cells", "N")] = None,
    workers: Annotated[
        int | None,
        typer.Option(min=1, help="Folds to work on at once. Default: one for each core."),
    ] = None,
) -> None:
    """Compare classifiers on labelled cells, and say which to use."""
    given = {name: text for name, text in locals().items() if name in _DECLARED and text}
    settings = StudySettings.checked(**{n: _DECLARED[n].from_text(t) for n, t in given.items()})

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
