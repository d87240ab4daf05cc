"""`project` and `channels`: a project's name and place, and how its channels look."""

from pathlib import Path
from typing import Annotated

import typer

from napari_cellpheno.cli.options import ProjectFolder
from napari_cellpheno.cli.terminal import progress_bars, say, say_table, warn
from napari_cellpheno.errors import CellphenoError


def project(
    folder: Annotated[
        Path | None, typer.Argument(metavar="PROJECT", help="Its folder, or a packed project.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="The name that heads its report.")] = None,
    locate: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Where its images have moved to.")
    ] = None,
    save_as: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Copy it there.")] = None,
    pack: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write it as one file, for a colleague.")
    ] = None,
    images: Annotated[bool, typer.Option("--images", help="Pack its images too.")] = False,
) -> None:
    """Name, copy, pack or unpack a project, or find its images. Alone, list recent projects."""
    from napari_cellpheno.project import Project, open_anything
    from napari_cellpheno.project.copies import PACKED

    if images and not pack:
        raise CellphenoError("--images goes with --pack FILE.")
    if folder is None:
        if name or locate or save_as or pack:
            raise CellphenoError("Say which project: `cellpheno project PROJECT ...`.")
        say_table(("Project", "Folder"), ((n, str(f)) for f, n in Project.recent().items()))
        return
    is_packed = folder.name.lower().endswith(PACKED)
    with open_anything(folder) if is_packed else Project.open(folder) as opened:
        if name is not None:
            opened.rename(name)
        say(f"{opened.name} is in {opened.folder}")
        with progress_bars() as progress:
            found = opened.locate(locate, progress=progress) if locate else []
            if save_as:
                opened.save_as(save_as, progress=progress).close()
            packed = pack and opened.pack(pack, images=images, progress=progress)
        for plate in found:
            say(f"Found the images of {plate.name} in {plate.source.root}")
        for verb, written in (("Copied", save_as), ("Packed", packed)):
            if written:
                say(f"{verb} it to {written}")
        for plate in opened.missing_plates():
            warn(f"The images of {plate.name} are not in {plate.source.root}. Use --locate FOLDER.")


def channels(
    folder: ProjectFolder,
    channel: Annotated[
        str | None, typer.Argument(metavar="CH", help="The channel to change, by name or number.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="What pictures and the report call it.")] = None,
    colour: Annotated[str | None, typer.Option(help="Such as cyan, or #ff8800.")] = None,
    limits: Annotated[
        tuple[float, float] | None, typer.Option(metavar="LOW HIGH", help="Its contrast.")
    ] = None,
    show: Annotated[bool | None, typer.Option("--show/--hide", help="Draw it, or not.")] = None,
) -> None:
    """List the channels' names, colours and contrast, or change those of one."""
    from napari_cellpheno.project import Project

    with Project.open(folder) as opened:
        if channel is not None:
            opened.set_channel(channel, name=name, colour=colour, limits=limits, visible=show)
        elif (name, colour, limits, show) != (None,) * 4:
            raise CellphenoError("Say which channel: `cellpheno channels PROJECT CH ...`.")
        rows = [
            (
                original,
                look.name,
                look.colour if look.visible else "hidden",
                " to ".join(f"{limit:g}" for limit in look.limits or ()),
            )
            for original, look in opened.channels().items()
        ]
    say_table(("Channel", "Name", "Colour", "Contrast"), rows)
