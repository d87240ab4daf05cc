"""`features`, `plot`, `map` and `gate`: single cells across the screen."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from napari_cellpheno.cli.options import ProjectFolder
from napari_cellpheno.cli.terminal import progress_bars, say, say_table, warn
from napari_cellpheno.errors import CellphenoError

if TYPE_CHECKING:
    from napari_cellpheno.project import Gate, Project
    from napari_cellpheno.results import Region

_Figure = Annotated[
    Path, typer.Option("--output", "-o", metavar="FILE", help="An .svg, .pdf or .png file.")
]
_By = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Split by phenotype, treatment, plate or a map's column."),
]
_Groups = Annotated[
    list[str] | None,
    typer.Option("--group", metavar="NAME", help="Show this treatment or plate. Repeatable."),
]
_Within = Annotated[str | None, typer.Option(metavar="GATE", help="Only the cells of this gate.")]


def features(
    folder: ProjectFolder,
    words: Annotated[
        list[str] | None, typer.Argument(help="Everyday words, such as: nucleus size.")
    ] = None,
) -> None:
    """List a project's features with their everyday names, or search them."""
    from napari_cellpheno.project import Project
    from napari_cellpheno.results.feature_names import everyday_name

    with Project.open(folder) as project:
        found = project.explore.features(" ".join(words or ()))
        channels = project.catalog.channel_names
    if not found:
        raise CellphenoError(f"No measured feature of {folder} fits. Try fewer or other words.")
    say_table(("Name", "Column"), ((everyday_name(each, channels), each) for each in found))


def plot(
    folder: ProjectFolder,
    x: Annotated[str, typer.Argument(help='A feature, such as "nuclear area".')],
    output: _Figure,
    y: Annotated[str | None, typer.Argument(help="Another, for a scatter plot.")] = None,
    by: _By = None,
    groups: _Groups = None,
    within: _Within = None,
    log_x: Annotated[bool, typer.Option("--log-x", help="A logarithmic X axis.")] = False,
    log_y: Annotated[bool, typer.Option("--log-y", help="A logarithmic Y axis.")] = False,
    sample: Annotated[bool, typer.Option("--sample", help="About 60,000 cells, not all.")] = False,
) -> None:
    """Save a histogram or a scatter plot of single cells, with its data beside it."""
    from napari_cellpheno.project import Project
    from napari_cellpheno.results.figures.saving import figure_format

    figure_format(output)
    with Project.open(folder) as project, progress_bars() as progress:
        found = project.explore.plot(
            x,
            y,
            by=by,
            groups=groups or (),
            within=within,
            log_x=log_x,
            log_y=log_y,
            sample=sample,
            progress=progress,
        )
        picture, data = found.save(output)
    say(f"{found.caption()} Wrote {picture} and {data}.")


def map_cells(
    folder: ProjectFolder,
    output: _Figure,
    clusters: Annotated[int, typer.Option(help="How many to divide the map into.")] = 12,
    by: _By = None,
    groups: _Groups = None,
) -> None:
    """Save a 2D map on which similar cells lie together, and list its clusters."""
    from napari_cellpheno.project import Project
    from napari_cellpheno.results.figures.saving import figure_format

    figure_format(output)
    with Project.open(folder) as project, progress_bars() as progress:
        found = project.explore.map(clusters, by=by, groups=groups or (), progress=progress)
        picture, data = found.save(output)
    rows = ((each.number, len(each.members), ", ".join(each.traits)) for each in found.clusters)
    say_table(("Cluster", "Cells", "What sets it apart"), rows)
    say(f"{found.caption()} Wrote {picture} and {data}.")


def gate(
    folder: ProjectFolder,
    name: Annotated[str | None, typer.Argument(help="The gate to set or change.")] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="CONDITION", help='Such as "nuclear area > 300". Repeatable.'),
    ] = None,
    region: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A polygon: a table of corners, headed by two features."),
    ] = None,
    within: _Within = None,
    restrict: Annotated[
        bool | None, typer.Option(help="Classify and count only its cells, or all again.")
    ] = None,
    rename: Annotated[str | None, typer.Option(metavar="NAME", help="Its new name.")] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Remove it.")] = False,
) -> None:
    """List gates, or set one: a population defined by features, and counted like a phenotype."""
    from napari_cellpheno.project import Project

    changes = where or region or within or rename is not None or restrict is not None
    if name is None and (changes or delete):
        raise CellphenoError('Name the gate: `cellpheno gate PROJECT NAME --where "…"`.')
    if delete and changes:
        raise CellphenoError("Give --delete alone.")
    if within and not (where or region):
        raise CellphenoError("--within needs a condition too: add --where or --region.")
    with Project.open(folder) as project:
        gates = project.gates
        if name is not None:
            outer = gates.named(within).conditions if within else ()
            conditions = [*outer, *(where or ()), *([_region(region)] if region else ())]
            if conditions and not gates.find(name):
                gates.add(name, *conditions)
                conditions = []
            chosen = gates.change(gates.named(name), *conditions, name=rename)
            if restrict is not None and restrict != chosen.restricts:
                gates.restrict_to(chosen if restrict else None)
            if delete:
                gates.delete(chosen)
        rows = [_described(project, each) for each in gates.all()]
    if rows:
        say_table(("Gate", "Cells", "Conditions"), rows)
    else:
        say("There are no gates.")


def _region(file: Path) -> "Region":
    from napari_cellpheno.plates.tables.dataframe import read_table
    from napari_cellpheno.results import Region

    table = read_table(file)
    if table.shape[1] != 2 or any(kind.kind not in "iuf" for kind in table.dtypes):
        raise CellphenoError(
            f"{file} is no region. Give two columns of numbers, headed by their features."
        )
    x, y = map(str, table.columns)
    return Region(x, y, tuple(table.itertuples(index=False, name=None)))


def _described(project: "Project", gate: "Gate") -> tuple[str, str, str]:
    """A gate's row, with a warning if it holds no cell or every cell, as with a wrong unit."""
    name = f"{gate.name} (only these are classified)" if gate.restricts else gate.name
    try:
        share, doubt = project.explore.share_in(gate)
    except CellphenoError as error:
        warn(error)
        return name, "?", gate.description
    if doubt:
        warn(doubt)
    return name, f"{share:.1%}", gate.description
