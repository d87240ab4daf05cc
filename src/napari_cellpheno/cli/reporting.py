"""`controls`, `hits`, `audit` and `report`: from classified cells to the screen's answer."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from napari_cellpheno import project as projects
from napari_cellpheno.cli.classifying import warn_of_caveats
from napari_cellpheno.cli.options import ProjectFolder, with_options
from napari_cellpheno.cli.terminal import progress_bars, say, say_table, warn
from napari_cellpheno.results.settings import ResultSettings
from napari_cellpheno.results.stats.plate_design import ROLES

if TYPE_CHECKING:
    import pandas as pd

with_result_options = with_options({"Results": ResultSettings})


def _wells(help: str) -> Any:
    return typer.Option(metavar="WELLS", help=help)


By = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="Group wells by this column of the plate map. Repeatable."),
]


def controls(
    folder: ProjectFolder,
    negative: Annotated[str, _wells("Negative controls, such as A01,B01.")] = "",
    positive: Annotated[str, _wells("Positive controls.")] = "",
    sample: Annotated[str, _wells("Wells that are no controls.")] = "",
    empty: Annotated[str, _wells("Wells to leave out of hits and curves.")] = "",
    plate: Annotated[str | None, typer.Option(help="Default: every plate.")] = None,
) -> None:
    """Show the control wells, or mark some in place of what the plate map says."""
    with projects.Project.open(folder) as project:
        results, catalog = project.results, project.catalog
        plates = catalog.plates() if plate is None else [catalog.plate_named(plate)]
        with project.catalog.transaction():
            for each in plates:
                for role, wells in zip(ROLES, (negative, positive, sample, empty), strict=True):
                    if wells:
                        results.mark_controls(each.id, wells.replace(",", " ").split(), role)
        for each in plates:
            roles = results.roles(each.id)
            for role in ("negative", "positive", "empty"):
                found = " ".join(well for well in roles if roles[well] == role)
                say(f"{each.name}, {role}: {found or 'none'}")


@with_result_options
def hits(
    folder: ProjectFolder,
    top: Annotated[int, typer.Option(min=1, help="How many hits to show.")] = 20,
    by: By = None,
    **settings: Any,
) -> None:
    """Show Z′, the EC50s and the strongest hits."""
    from napari_cellpheno.results.report.tables import (
        format_dose_responses,
        format_hits,
        format_quality,
    )

    with projects.Project.open(folder) as project:
        with progress_bars() as progress:
            assay = project.results.assay(progress=progress, **settings)
        _show(format_quality(assay.quality()))
        _show(format_dose_responses(assay.dose_responses()))
        found, rate = assay.hits(by or ()), assay.settings.false_discovery_rate
        say(f"{len(found):,} hits at a false discovery rate of {rate:g}.")
        variables = [assay.tally.variable(name) for name in by] if by else assay.design.columns
        _show(format_hits(found[:top], variables, with_plate=assay.tally.many_plates))
        for note in assay.notes():
            warn(note)
        warn_of_caveats(project)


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
        float, typer.Option(metavar="P", help="Count cells below this as unsure.")
    ] = 0.0,
) -> None:
    """Measure precision and recall on the whole screen, from a blind random sample."""
    from napari_cellpheno.project.outputs import audit_sheet as audit_files
    from napari_cellpheno.results.report.tables import (
        format_audit,
    )

    with projects.Project.open(folder) as project:
        results, said = project.results, []
        with progress_bars() as progress:
            if discard:
                results.audit.discard()
            if answers:
                said.append(f"Read {audit_files.read_answers(results.audit, answers):,} answers.")
                project.protect(answers)
            if draw is not None:
                said.append(f"Drew {results.draw_audit(draw, progress=progress):,} cells.")
            if output:
                count = audit_files.write_questions(results.audit, results.within(output), progress)
                said.append(
                    f"Wrote {count:,} pictures. Fill in {output / audit_files.SHEET} from the top "
                    'with a phenotype, "other" or "?", and give it to --answers.'
                )
            result = results.audit_result(min_confidence=min_confidence, progress=progress)
        nothing = (
            "The audit has no answers. Answer it in napari, or start with --draw 300 -o FOLDER."
        )
        say(" ".join([*said, result.summary] if result else said or [nothing]))
        if result:
            _show(format_audit(result.table))


@with_result_options
def report(
    folder: ProjectFolder,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.html")],
    **settings: Any,
) -> None:
    """Write the screen's results as one web page."""
    with projects.Project.open(folder) as project:
        with progress_bars() as progress:
            project.results.report(output, progress=progress, **settings)
        say(f"Wrote the report to {output}")
        warn_of_caveats(project)


def _show(table: "pd.DataFrame") -> None:
    from napari_cellpheno.results.report.tables import (
        rows_of,
    )

    if len(table):
        say_table(list(table.columns), rows_of(table))
        say("")
