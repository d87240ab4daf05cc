"""Commands that list a project's readouts, and change the result settings that it stores."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from napari_cellpheno.cli.options import ProjectFolder, with_options
from napari_cellpheno.cli.reporting import stored_options
from napari_cellpheno.cli.terminal import say, say_table
from napari_cellpheno.results.settings import ResultSettings

if TYPE_CHECKING:
    from napari_cellpheno.project import Project


def _names(option: str, help: str) -> Any:
    return typer.Option(option, metavar="NAME", help=f"{help} Repeatable.")


Plates = Annotated[list[str] | None, _names("--plate", "A plate.")]
Fields = Annotated[
    list[str] | None,
    _names("--field", 'A field or a well: B02_s1, or "Plate1 B02_s1" among several plates.'),
]
Phenotypes = Annotated[list[str] | None, _names("--phenotype", "A phenotype, such as debris.")]


def readouts(
    folder: ProjectFolder,
    features: Annotated[bool, typer.Option("--features", help="List every feature.")] = False,
) -> None:
    """List what wells can be compared by. Give either name to --readout."""
    from napari_cellpheno.project import Project

    with Project.open(folder) as project:
        choices = project.results.readouts()
    if features:
        say("\n".join(choices.features))
    else:
        say_table(("Usual name", "Readout"), ((each.title, each.name) for each in choices.common()))
    say(
        "Mean_ or Median_ before any feature (see --features) is a readout too. "
        "End it in _in_PHENOTYPE for one phenotype's cells."
    )


@with_options({"Results": ResultSettings})
def configure(folder: ProjectFolder, **settings: Any) -> None:
    """Store result settings in the project, for the window and scripts too, or show them."""
    from napari_cellpheno.project import Project

    with Project.open(folder) as project:
        if settings:
            project.results.configure(**settings)
        _say_settings(project)


def leave_out(
    folder: ProjectFolder,
    plates: Plates = None,
    fields: Fields = None,
    phenotypes: Phenotypes = None,
) -> None:
    """Leave plates, fields or phenotypes out of the results. Nothing is deleted."""
    from napari_cellpheno.project import Project

    with Project.open(folder) as project:
        project.results.leave_out(
            plates=plates or (), fields=fields or (), phenotypes=phenotypes or ()
        )
        _say_settings(project)


def put_back(
    folder: ProjectFolder,
    plates: Plates = None,
    fields: Fields = None,
    phenotypes: Phenotypes = None,
) -> None:
    """Use again what was left out of the results, or a plate that was found to have failed."""
    from napari_cellpheno.project import Project

    with Project.open(folder) as project:
        project.results.put_back(
            plates=plates or (), fields=fields or (), phenotypes=phenotypes or ()
        )
        _say_settings(project)


def _say_settings(project: "Project") -> None:
    options = stored_options(project)
    say("\n  ".join(["Stored in the project:", *options]) if options else "The defaults apply.")
