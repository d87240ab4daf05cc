"""`controls`, `hits`, `audit` and `report`: from classified cells to the screen's answer."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from napari_cellpheno.cli.classifying import warn_of_caveats
from napari_cellpheno.cli.options import REPEATED, ProjectFolder, with_options
from napari_cellpheno.cli.terminal import progress_bars, say, say_table, warn
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.results.settings import ResultOverrides, ResultSettings
from napari_cellpheno.results.stats.plate_design import ROLES
from napari_cellpheno.wording import counted, first_few

if TYPE_CHECKING:
    import pandas as pd

    from napari_cellpheno.project import Project
    from napari_cellpheno.results.stats.assay import Assay

with_result_options = with_options(
    {"Results (settings stored in the project replace these defaults)": ResultSettings}
)


def _wells(help: str) -> Any:
    return typer.Option(metavar="WELLS", help=help)


By = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="Group wells by this column of the plate map. Repeatable."),
]


def stored_options(project: "Project", overridden: Collection[str] = ()) -> list[str]:
    """The stored settings that are in use and are not the defaults, as options."""
    stored = project.results.settings.model_dump(exclude_defaults=True, exclude=set(overridden))
    options = []
    for name, value in stored.items():
        option = "--" + name.replace("_", "-")
        if name in REPEATED:
            options += [f"{REPEATED[name]} {each}" for each in value]
        else:
            options.append(option if value is True else f"{option} {value}")
    return options


def say_stored_settings(project: "Project", overridden: Collection[str]) -> None:
    """Name the `stored_options`, if there are any."""
    options = stored_options(project, overridden)
    if options:
        say(f"Using settings stored in the project: {first_few(options, 12)}")


def controls(
    folder: ProjectFolder,
    negative: Annotated[str, _wells("Negative controls, such as A01,B01.")] = "",
    positive: Annotated[str, _wells("Positive controls.")] = "",
    sample: Annotated[str, _wells("Wells that are no controls.")] = "",
    empty: Annotated[str, _wells("Wells to leave out of hits and curves.")] = "",
    plate: Annotated[str | None, typer.Option(help="Default: every plate.")] = None,
) -> None:
    """Show the control wells, or mark some in place of what the plate map says."""
    from napari_cellpheno.project import Project

    given = zip(ROLES, (negative, positive, sample, empty), strict=True)
    marks = {role: wells.replace(",", " ").split() for role, wells in given if wells}
    with Project.open(folder) as project:
        results = project.results
        plates = project.catalog.plates() if plate is None else [project.catalog.plate_named(plate)]
        results.mark_roles([each.id for each in plates], marks)
        for each in plates:
            roles = results.roles(each.id)
            for role in ("negative", "positive", "empty"):
                found = " ".join(well for well in roles if roles[well] == role)
                say(f"{each.name}, {role}: {found or 'none'}")


@with_result_options
def hits(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="PROJECT_OR_TABLE", help="A project's folder, or a table with a row per well."
        ),
    ],
    top: Annotated[int, typer.Option(min=1, help="How many hits to show.")] = 20,
    by: By = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write every score, the hits first."),
    ] = None,
    **settings: Any,
) -> None:
    """Show Z′, the EC50s and the strongest hits."""
    if source.is_file() or source.suffix.lower() in (".csv", ".tsv", ".xlsx", ".parquet"):
        from napari_cellpheno.results.well_table import assay_of_table

        if output and output.exists() and output.samefile(source):
            raise CellphenoError(f"{output} is the table of wells. Write to another name.")
        notes: list[str] = []
        _show_hits(assay_of_table(source, notes=notes, **settings), by or (), top, output)
        for note in notes:
            warn(note)
        return
    from napari_cellpheno.project import Project

    with Project.open(source) as project:
        say_stored_settings(project, settings)
        file = project.export_path(output) if output else None
        with progress_bars() as progress:
            assay = project.results.assay(progress=progress, **settings)
        _show_hits(assay, by or (), top, file)
        warn_of_caveats(project)


def _show_hits(assay: "Assay", by: Sequence[str], top: int, file: Path | None) -> None:
    """Print an assay's results, and write its scores if there is a `file`."""
    from napari_cellpheno.results.report import tables
    from napari_cellpheno.table_files import write_frame

    if file:
        count = write_frame(file, assay.ranked(by).drop(columns="Row"))
        say(f"Wrote {counted(count, 'row')} of scores to {file}")
    _show(tables.format_quality(assay.quality()))
    _show(tables.format_dose_responses(assay.dose_responses()))
    found = assay.hits(by)
    say(tables.hits_caption(assay, found))
    _show(tables.format_hits(found[:top], assay, by))
    for note in assay.notes():
        warn(note)


def audit(
    folder: ProjectFolder,
    draw: Annotated[int | None, typer.Option(metavar="N", help="Add N random cells.")] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FOLDER", help="Write the cells to answer there."),
    ] = None,
    answers: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Read that folder's filled-in sheet.")
    ] = None,
    discard: Annotated[bool, typer.Option("--discard", help="First drop the audit.")] = False,
    min_confidence: Annotated[
        float | None,
        typer.Option(metavar="P", help="Count cells below this as unsure. Default: the project's."),
    ] = None,
) -> None:
    """Measure precision and recall on the whole screen, from a blind random sample."""
    from napari_cellpheno.project import Project
    from napari_cellpheno.project.outputs.audit_sheet import SHEET
    from napari_cellpheno.results.report.tables import format_audit

    settings: ResultOverrides = {} if min_confidence is None else {"min_confidence": min_confidence}
    with Project.open(folder) as project:
        say_stored_settings(project, settings)
        results = project.results
        messages = []
        with progress_bars() as progress:
            if discard:
                results.audit.discard()
            if answers:
                messages.append(f"Read {counted(results.read_audit_sheet(answers), 'answer')}.")
            if draw is not None:
                count = results.draw_audit(draw, progress=progress)
                messages.append(f"Drew {counted(count, 'cell')}.")
            if output:
                count = results.write_audit_sheet(output, progress=progress)
                messages.append(
                    f"Wrote {counted(count, 'picture')}. Fill in {output / SHEET} from the top "
                    'with a phenotype, "other" or "?", and give it to --answers.'
                )
            result = results.audit_result(progress=progress, **settings)
    if result:
        say(" ".join([*messages, result.summary]))
        _show(format_audit(result.table))
    elif messages:
        say(" ".join(messages))
    else:
        say("The audit has no answers. Answer it in napari, or start with --draw 300 -o FOLDER.")


@with_result_options
def report(
    folder: ProjectFolder,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.html")],
    **settings: Any,
) -> None:
    """Write the screen's results as one web page."""
    from napari_cellpheno.project import Project

    with Project.open(folder) as project:
        say_stored_settings(project, settings)
        with progress_bars() as progress:
            project.results.report(output, progress=progress, **settings)
        say(f"Wrote the report to {output}")
        warn_of_caveats(project)


def _show(table: "pd.DataFrame") -> None:
    """Print a formatted table, unless it is empty."""
    from napari_cellpheno.results.report.tables import (
        rows_of,
    )

    if len(table):
        say_table(list(table.columns), rows_of(table))
        say("")
