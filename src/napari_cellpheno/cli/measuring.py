"""`inspect` and `run`: from images to measured cells."""

import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from napari_cellpheno import plates
from napari_cellpheno.cli.options import (
    Axes,
    Pattern,
    Scheduler,
    Workers,
    with_options,
)
from napari_cellpheno.cli.terminal import progress_bars, say, warn
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.memory import share_memory
from napari_cellpheno.project.object_kinds import PerChannel
from napari_cellpheno.project.recipe import GROUPS, NO_CHANNEL
from napari_cellpheno.segmentation.registry import SEGMENTERS
from napari_cellpheno.wording import counted

if TYPE_CHECKING:
    from napari_cellpheno.project import ImportNotes, Project
    from napari_cellpheno.project.pipeline.runner import RunReport
    from napari_cellpheno.project.storage.records import PlateRecord

_WITHIN = "Objects within cells, which the project remembers"


def inspect(
    plate: Annotated[Path, typer.Argument(help="A plate's folder, or a folder of plates.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print a list of plates.")] = False,
    pattern: Pattern = None,
    axes: Axes = None,
) -> None:
    """Show what is recognised in a folder, and what is skipped."""
    found = plates.open_plates(plate, pattern=pattern, axes=axes)
    if as_json:
        print(json.dumps([_described(each) for each in found], indent=2))
        return
    for each in found:
        _say_plate(each)
        say(f"  Channels: {', '.join(f'{n} ({c})' for n, c in enumerate(each.channels, 1))}")
        if each.pixel_size_um:
            say(f"  Pixel size: {each.pixel_size_um:.4g} µm")


def _described(plate: "plates.Plate") -> dict[str, object]:
    return {
        "name": plate.name,
        "layout": plate.layout,
        "wells": plate.wells,
        "fields": len(plate.fields),
        "channels": plate.channels,
        "pixel_size_um": plate.pixel_size_um,
        "skipped": [asdict(skipped) for skipped in plate.skipped],
        "notes": plate.notes,
    }


def _say_plate(plate: "plates.Plate") -> None:
    wells = f" in {counted(len(plate.wells), 'well')}" if plate.wells else ""
    say(f"{plate.name} ({plate.layout}): {counted(len(plate.fields), 'field')}{wells}")
    for note in plate.notes:
        say(f"  {note}")
    examples = {skipped.reason: skipped.path for skipped in reversed(plate.skipped)}
    for reason, count in Counter(skipped.reason for skipped in plate.skipped).items():
        more = f" and {count - 1:,} more" if count > 1 else ""
        say(f"  Skipped {examples[reason]}{more}: {reason}")


def _say_import(notes: "ImportNotes") -> None:
    say(notes.summary)
    for note in notes:
        warn(note)


def _within(metavar: str, help: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        metavar=metavar, help=f"{help} Repeatable.", rich_help_panel=_WITHIN
    )
    return option


def _per_channel(typed: list[str] | None) -> PerChannel:
    """One value for all channels, or one for each that is named."""
    if not typed:
        return None
    if len(typed) == 1 and "=" not in typed[0]:
        return typed[0]
    if not all("=" in each for each in typed):
        raise CellphenoError(
            f"Cannot use {' and '.join(typed)}. Give one value, or each as CH=VALUE."
        )
    return {channel: value for channel, _, value in (each.rpartition("=") for each in typed)}


def _import_objects(project: "Project", typed: str, added: "list[PlateRecord]") -> None:
    name, _, folder = typed.partition("=")
    if not folder:
        raise CellphenoError(
            f'Cannot use --objects "{typed}". Give NAME=FOLDER, as Bacteria=masks.'
        )
    if folder.lower() == NO_CHANNEL:
        project.drop_objects(name)
        return
    with progress_bars() as progress:
        notes = project.use_objects(name, folder, added, progress=progress)
    _say_import(notes)


@with_options(
    {f"{name.title()} settings, which the project remembers": kind for name, kind in GROUPS.items()}
)
def run(
    sources: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PLATE", help="Plates' folders, or folders of plates."),
    ] = None,
    *,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="PROJECT", help="The project's folder.")
    ],
    nuclei: Annotated[
        str | None,
        typer.Option(metavar="CH", help="The DNA channel: a name, a number from 1, or 'none'."),
    ] = None,
    cells: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CH", help="The cell body channel, or 'none' to grow by distance. Repeatable."
        ),
    ] = None,
    membrane: Annotated[
        str | None, typer.Option(metavar="CH", help="A channel that shows cell borders, or 'none'.")
    ] = None,
    spots: Annotated[
        list[str] | None, _within("CH", "Count spots or foci in this channel, or 'none'.")
    ] = None,
    spot_size: Annotated[
        list[str] | None, _within("[CH=]PX", "Their width at half height. Default: auto.")
    ] = None,
    spot_sensitivity: Annotated[
        list[str] | None, _within("[CH=]N", "From 0.1 to 3; more finds fainter spots. Default: 1.")
    ] = None,
    micronuclei: Annotated[
        bool | None,
        typer.Option(help="Count micronuclei, and take none for a cell.", rich_help_panel=_WITHIN),
    ] = None,
    objects: Annotated[
        list[str] | None,
        _within("NAME=FOLDER", "Another program's masks of other objects. NAME=none drops them."),
    ] = None,
    plate_map: Annotated[
        Path | None, typer.Option(metavar="FILE", help="What is in each well of these plates.")
    ] = None,
    replace_map: Annotated[
        bool,
        typer.Option("--replace-map", help="Drop earlier maps, in place of adding to them."),
    ] = False,
    like: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Use the settings that this model needs.")
    ] = None,
    segmenter: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help=f"What outlines the cells: {', '.join(SEGMENTERS)}, cellpose or cellpose:MODEL.",
        ),
    ] = None,
    masks: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help="Another program's masks, in place of the built-in ones."
        ),
    ] = None,
    table: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH", help="CellProfiler's or another table, in place of measuring features."
        ),
    ] = None,
    our_own: Annotated[
        bool, typer.Option("--our-own", help="Go back to the built-in segmentation and features.")
    ] = False,
    outline_again: Annotated[
        bool,
        typer.Option(
            "--outline-again", help="Replace an earlier release's outlines. Labels are kept."
        ),
    ] = False,
    keep_labels: Annotated[
        bool,
        typer.Option(
            "--keep-labels",
            help="Replaced images show the same cells in the same places, so keep their labels.",
        ),
    ] = False,
    classes: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Single-cell images, with a subfolder for each class."),
    ] = None,
    pattern: Pattern = None,
    axes: Axes = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    **settings: Any,
) -> None:
    """Segment and measure plates. Run it again to resume, or to add wells or plates."""
    share_memory()
    from napari_cellpheno.project import Project, load_model
    from napari_cellpheno.project.inputs.axes import as_remembered

    if replace_map and not plate_map:
        raise CellphenoError("--replace-map needs the new map. Add --plate-map FILE.")
    sources = sources or []
    found = [
        plate
        for source in sources
        for plate in plates.open_plates(source, pattern=pattern, axes=axes)
    ]
    model = load_model(like) if like else None
    with Project.open(output, create=bool(found or table or classes)) as project:
        for plate in found:
            _say_plate(plate if axes else as_remembered(project.catalog, plate))
        if axes and not found:
            project.set_axes(axes)
        added = [project.add_plate(plate, nuclei=nuclei) for plate in found]
        for name in (plate.name for plate in added if plate.removed):
            warn(f"{name} was removed, and is left out. See `cellpheno plates PROJECT --restore`.")
        project.protect(*filter(Path.is_file, sources))
        if keep_labels:
            say(f"Labels are back on {counted(len(project.keep_labels()), 'field')}.")
        if our_own:
            project.use_our_own()
        if classes:
            with progress_bars() as progress:
                problems = project.add_collection(classes, progress=progress)
            for problem in problems:
                warn(problem)
        if table:
            with progress_bars() as progress:
                notes = project.use_table(table, progress=progress)
            _say_import(notes)
        if masks:
            with progress_bars() as progress:
                notes = project.use_masks(masks, added, progress=progress)
            _say_import(notes)
        for each in objects or ():
            _import_objects(project, each, added)
        if plate_map:
            _say_import(project.set_plate_map(plate_map, added, replace=replace_map))
        recipe = project.recipe_with(
            nuclei=nuclei,
            cells=[*cells] if cells else None,
            membrane=membrane,
            segmenter=segmenter,
            spots=spots,
            spot_size=_per_channel(spot_size),
            spot_sensitivity=_per_channel(spot_sensitivity),
            micronuclei=micronuclei,
            like=model,
            **settings,
        )
        if not (recipe.given or recipe.table):
            nuclei = (
                f"Nuclei from {recipe.nuclei_channel}" if recipe.nuclei_channel else "No nuclei"
            )
            say(f"{nuclei} (change with --nuclei)")
            say(f"Cells from {recipe.cell_stains or 'distance'} (change with --cells)")
        with progress_bars() as progress:
            report = project.run(
                recipe,
                outline_again=outline_again,
                workers=workers,
                scheduler=scheduler,
                progress=progress,
            )
        for kind in project.catalog.recipe.subcellular:
            say(f"Measured {kind}")
    say_run(report)


def say_run(report: "RunReport") -> None:
    """Print what a run measured and what failed. It is an error if nothing was measured."""
    say(report)
    for field in report.failed:
        warn(f"Failed: {field}: {field.error}")
    if not report.measured:
        raise CellphenoError("No field could be measured. The reasons are listed above.")
