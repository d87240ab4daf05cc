"""`restore`: repairing a project, or going back to one of its backups."""

from typing import Annotated

import typer

from napari_cellpheno.cli.options import ProjectFolder
from napari_cellpheno.cli.terminal import say, say_table
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.wording import counted


def restore(
    folder: ProjectFolder,
    show: Annotated[bool, typer.Option("--list", help="Only list the backups.")] = False,
    number: Annotated[
        int | None,
        typer.Option("--backup", metavar="N", min=1, help="The backup to go back to, from --list."),
    ] = None,
) -> None:
    """Repair a damaged project, or go back to an earlier state of its labels and corrections."""
    from napari_cellpheno.project import list_backups, restore_backup

    backups = list_backups(folder)
    if show:
        rows = ((n, f"{b.time:%Y-%m-%d %H:%M:%S}", b.labels) for n, b in enumerate(backups, 1))
        say_table(("Backup", "Made", "Labels"), rows)
    elif number and number > len(backups):
        raise CellphenoError(f"{folder} has {counted(len(backups), 'backup')}. See --list.")
    else:
        say(restore_backup(folder, backups[number - 1] if number else None))
