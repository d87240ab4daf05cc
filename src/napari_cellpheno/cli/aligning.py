"""`align`: how plates are made comparable for the model."""

from enum import StrEnum
from typing import Annotated

import typer

from napari_cellpheno.cli.options import ProjectFolder
from napari_cellpheno.cli.terminal import say_table, warn
from napari_cellpheno.errors import CellphenoError


class By(StrEnum):
    CONTROLS = "controls"
    CELLS = "cells"
    NONE = "none"


def align(
    folder: ProjectFolder,
    by: Annotated[
        By | None,
        typer.Option(
            help="Their negative controls (the default); all their cells, if most should be alike "
            "on all plates; or none, if the plates really differ."
        ),
    ] = None,
    plate: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Repeat for several. By default, every plate without controls."
        ),
    ] = None,
) -> None:
    """Show or choose how plates are aligned to the one that the model learns on."""
    from napari_cellpheno.project import Project

    if plate and by is None:
        raise CellphenoError("Say how to align it: add --by controls, cells or none.")
    with Project.open(folder) as project:
        if by is not None:
            project.models.align(by.value, plate or ())
        say_table(("Plate", "Alignment"), project.models.alignments().items())
        for caveat in project.caveats():
            warn(caveat)
