"""`teach`: a segmenter from a project's corrected outlines."""

from typing import Annotated

import typer

from napari_cellpheno.cli.measuring import say_run
from napari_cellpheno.cli.options import ProjectFolder, Workers
from napari_cellpheno.cli.terminal import progress_bars, say, warn


def teach(
    folder: ProjectFolder,
    undo: Annotated[
        bool, typer.Option("--undo", help="Go back to the segmenter before the last teaching.")
    ] = False,
    anyway: Annotated[
        bool, typer.Option("--anyway", help="Use the taught segmenter even if it is no better.")
    ] = False,
    steps: Annotated[
        int | None, typer.Option(min=1, help="How long it learns. The default takes a minute.")
    ] = None,
    workers: Workers = None,
) -> None:
    """Teach a segmenter from the outlines that you corrected, and outline every field with it."""
    from napari_cellpheno.project import Project

    with Project.open(folder) as project:
        if undo:
            recipe = project.recipe_before_teaching()
        else:
            with progress_bars() as progress:
                recipe, scores = project.teach(steps=steps, progress=progress)
            say(scores)
            if scores.after <= scores.before and not anyway:
                warn("That is no better, so nothing was changed. Correct more, or add --anyway.")
                return
        with progress_bars() as progress:
            report = project.run(recipe, workers=workers, progress=progress)
    say_run(report)
