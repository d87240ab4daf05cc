"""`label`, `train` and `classify`: from measured cells to phenotypes."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from napari_cellpheno.cli.options import ProjectFolder, Scheduler, Workers
from napari_cellpheno.cli.terminal import progress_bars, say, say_table, warn

if TYPE_CHECKING:
    from napari_cellpheno.project import Model, Project


def label(
    folder: ProjectFolder,
    labels: Annotated[
        Path, typer.Argument(help="Rows of field, x, y and phenotype, or of well and phenotype.")
    ],
    table: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="CellProfiler's output, if the labels are a CellProfiler Analyst training set.",
        ),
    ] = None,
) -> None:
    """Add labels from a table."""
    from napari_cellpheno.project import Project

    with Project.open(folder) as project:
        say(project.import_labels(labels, table))
        counts = project.labels.counts()
        rows = ((each.name, counts[each.id]) for each in project.phenotypes.all())
        say_table(("Phenotype", "Labelled cells"), rows)


def train(
    folder: ProjectFolder,
    final: Annotated[bool, typer.Option("--final", help="Fit the RBF SVM as well.")] = False,
    classifier: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Fit one of `compare`'s classifiers as the final one."),
    ] = None,
) -> None:
    """Fit the linear SVM to the labels and show its cross-validation."""
    from napari_cellpheno.project import Project

    final_name = classifier or ("rbf" if final else None)
    with Project.open(folder) as project:
        for cause in project.models.left_out():
            warn(cause)
        for name in dict.fromkeys([None, final_name]):
            with progress_bars() as progress:
                model = project.train(classifier=name, progress=progress)
            say_validation(model)
        say(f"Saved as {project.models.path(final=model.final)}")


def say_validation(model: "Model") -> None:
    """Print a model's cross-validation, with its confusion matrix."""
    say(f"The {model.title}. {model.summary}")
    if scores := model.validation:
        names = [f"{n} {phenotype.name}" for n, phenotype in enumerate(model.phenotypes, 1)]
        rows = zip(names, scores.recall, scores.precision, scores.confusion, strict=True)
        say_table(
            ("Labelled", "Recall", "Precision", *(f"as {n + 1}" for n in range(len(names)))),
            ((name, _percent(r), _percent(p), *counts) for name, r, p, counts in rows),
        )


def _percent(fraction: float) -> str:
    return "-" if math.isnan(fraction) else f"{fraction:.0%}"


def classify(
    folder: ProjectFolder,
    model: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Another project, or its model file. It becomes the final model."
        ),
    ] = None,
    same_segmenter: Annotated[
        bool,
        typer.Option(
            "--same-segmenter",
            help="Vouch that one program, with the same settings, made the masks that were "
            "imported here and those that the model learnt from.",
        ),
    ] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Give every cell a phenotype and a confidence."""
    from napari_cellpheno.project import Project

    with Project.open(folder) as project:
        with progress_bars() as progress:
            predictions = project.classify(
                model,
                same_segmenter=same_segmenter,
                workers=workers,
                scheduler=scheduler,
                progress=progress,
            )
        cells = sum(field.cells or 0 for field in project.measured_fields())
        say(f"Classified {cells:,} cells with the {predictions.model.title}.")
        if alignment := predictions.model.alignment:
            say(alignment)
        warn_of_caveats(project)


def warn_of_caveats(project: "Project") -> None:
    """Print what a reader of the project's results must know."""
    for caveat in project.caveats():
        warn(caveat)
