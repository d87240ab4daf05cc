"""`plates`: what a project holds, and taking a plate out of it."""

from typing import Annotated

import typer

from napari_cellpheno.cli.options import ProjectFolder
from napari_cellpheno.cli.terminal import say_table


def plates(
    folder: ProjectFolder,
    remove: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Leave this plate out of training and results."),
    ] = None,
    restore: Annotated[
        str | None, typer.Option(metavar="NAME", help="Bring a removed plate back, as it was.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Remove it even if it has labels. They are kept.")
    ] = False,
) -> None:
    """List a project's plates, or remove or restore one. Nothing is deleted."""
    from napari_cellpheno.project import Project
    from napari_cellpheno.project.inputs.removal import work_on

    with Project.open(folder) as project:
        if restore is not None:
            project.restore_plate(restore)
        if remove is not None:
            project.remove_plate(remove, force=force)
        catalog = project.catalog
        rows = []
        for plate in catalog.plates() + catalog.plates(removed=True):
            fields = catalog.fields(plate.id)
            cells = sum(field.cells or 0 for field in fields if field.measured)
            state = "removed" if plate.removed else "in use"
            work = work_on(catalog, plate)
            rows.append((plate.name, state, f"{len(fields):,}", f"{cells:,}", work or "-"))
    say_table(("Plate", "State", "Fields", "Cells", "Your work"), rows)
