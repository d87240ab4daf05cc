"""`export`: results as files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from napari_cellpheno.cli.classifying import warn_of_caveats
from napari_cellpheno.cli.options import ProjectFolder
from napari_cellpheno.cli.reporting import By, say_stored_settings, with_result_options
from napari_cellpheno.cli.terminal import progress_bars, say, warn
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.results.settings import ResultSettings
from napari_cellpheno.wording import counted

if TYPE_CHECKING:
    from napari_cellpheno.project import Project
    from napari_cellpheno.project.outputs.result_tables import TableName
    from napari_cellpheno.project.outputs.results import PictureKind


def _destination(metavar: str, panel: str, help: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        metavar=metavar, help=help, rich_help_panel=panel
    )
    return option


def _table(help: str) -> typer.models.OptionInfo:
    return _destination("FILE", "Tables (.csv or .parquet)", help)


def _folder(help: str) -> typer.models.OptionInfo:
    return _destination("FOLDER", "Pictures", help)


@with_result_options
def export(
    folder: ProjectFolder,
    cells: Annotated[Path | None, _table("A row for each cell. Or .h5ad, for AnnData.")] = None,
    features: Annotated[
        bool, typer.Option("--features", help="Add every feature to the cells.")
    ] = False,
    objects: Annotated[Path | None, _table("A row for each spot or other object.")] = None,
    wells: Annotated[Path | None, _table("Each well's counts, fractions and readouts.")] = None,
    fields: Annotated[Path | None, _table("The same for each field.")] = None,
    groups: Annotated[Path | None, _table("The same for each treatment, or as --by says.")] = None,
    scores: Annotated[Path | None, _table("Every z-score and p-value, the hits first.")] = None,
    quality: Annotated[Path | None, _table("Z′ of each plate and readout.")] = None,
    plates: Annotated[Path | None, _table("What was done to each plate, and any failure.")] = None,
    doses: Annotated[Path | None, _table("EC50 of each treatment and readout.")] = None,
    time_course: Annotated[Path | None, _table("Each treatment's mean at each time.")] = None,
    audit: Annotated[Path | None, _table("The audit's estimates.")] = None,
    labels: Annotated[Path | None, _table("Your labels, as `cellpheno label` reads them.")] = None,
    model: Annotated[Path | None, _destination("FILE", "Options", "The model, as .npz.")] = None,
    label_images: Annotated[Path | None, _folder("A TIFF of phenotypes for each field.")] = None,
    overlays: Annotated[Path | None, _folder("Each field with its cells coloured.")] = None,
    thumbnails: Annotated[Path | None, _folder("Typical cells of each phenotype.")] = None,
    figure: Annotated[
        Path | None,
        _destination("FILE", "Pictures", "One field with its overlay, legend and scale bar."),
    ] = None,
    field: Annotated[
        str | None, _destination("NAME", "Pictures", "The field of --figure, such as B02_s1.")
    ] = None,
    by: By = None,
    **settings: Any,
) -> None:
    """Write results to files."""
    from napari_cellpheno.project import Project
    from napari_cellpheno.project.labels.files import not_exported

    tables: dict[TableName, Path | None] = {
        "wells": wells,
        "fields": fields,
        "groups": groups,
        "scores": scores,
        "quality": quality,
        "plates": plates,
        "doses": doses,
        "time course": time_course,
        "audit": audit,
    }
    pictures: dict[PictureKind, Path | None] = {
        "label images": label_images,
        "overlays": overlays,
        "thumbnails": thumbnails,
    }
    ResultSettings.checked(**settings)  # before anything is written
    if bool(figure) != bool(field):
        raise CellphenoError("--figure and --field go together: --figure f.pdf --field B02_s1.")
    files = [file for file in (cells, objects, *tables.values(), labels, model, figure) if file]
    has_results = any([cells, figure, *tables.values(), *pictures.values()])
    with Project.open(folder) as project, progress_bars() as progress:
        _check(project, files, any(pictures.values()))
        if has_results:
            say_stored_settings(project, settings)
        results = project.results
        written = []
        if figure and field:
            paths = results.export_field(figure, field, **settings)
            written.append(" and ".join(map(str, paths)))
        if labels:
            written.append(f"{counted(project.export_labels(labels), 'label')} to {labels}")
            if note := not_exported(project.labels):
                warn(note)
        if objects:
            count = project.export_objects(objects, progress=progress)
            written.append(f"{counted(count, 'object')} to {objects}")
        if model:
            project.export_model(model)
            written.append(f"the model to {model}")
        for name, file in tables.items():
            if file:
                count = results.export_table(file, name, by or (), progress=progress, **settings)
                written.append(f"{counted(count, 'row')} of {name} to {file}")
        if cells:
            count = results.export_cells(cells, features=features, progress=progress, **settings)
            written.append(f"{counted(count, 'cell')} to {cells}")
        for kind, into in pictures.items():
            if into:
                count = results.export_pictures(into, kind, progress=progress, **settings)
                written.append(f"{count:,} {kind} to {into}")
        if has_results:
            warn_of_caveats(project)
    for line in written:
        say(f"Wrote {line}")


def _check(project: "Project", files: list[Path], has_pictures: bool) -> None:
    """Refuse, before anything is written, an export of nothing or of two things to one file."""
    if not (files or has_pictures):
        raise CellphenoError("Say what to export, such as --wells wells.csv.")
    paths = list(map(project.export_path, files))
    if twice := [path for path in paths if paths.count(path) > 1]:
        raise CellphenoError(f"Two exports would both be {twice[0]}. Give each its own name.")
