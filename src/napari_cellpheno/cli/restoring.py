"""`undo`, `redo` and `restore`: going back to an earlier state of a project, or repairing it."""

from typing import Annotated

import typer

from napari_cellpheno.cli.options import ProjectFolder
from napari_cellpheno.cli.terminal import say, say_table, warn
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.wording import counted


def undo(folder: ProjectFolder) -> None:
    """Take back the last change: to labels, an import, or a setting that affects results."""
    _move_in_history(folder, undoing=True)


def redo(folder: ProjectFolder) -> None:
    """Repeat what was last undone."""
    _move_in_history(folder, undoing=False)


def _move_in_history(folder: ProjectFolder, *, undoing: bool) -> None:
    from napari_cellpheno.project import Project

    with Project.open(folder) as project:
        history = project.history
        step = history.undo() if undoing else history.redo()
        if step is None:
            raise CellphenoError(f"{folder} has nothing to {'undo' if undoing else 'redo'}.")
        say(f"{'Undid' if undoing else 'Redid'}: {step}")
        for verb, following in (("undo", history.next_undo), ("redo", history.next_redo)):
            if following:
                say(f"Next to {verb}: {following}")
        if pending := sum(field.state == "pending" for field in project.catalog.fields()):
            warn(f"To be measured: {counted(pending, 'field')} (`cellpheno run -o PROJECT`).")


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
