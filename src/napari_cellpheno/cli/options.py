"""Arguments that commands share, and the options that come from the declared settings."""

import functools
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import typer

from napari_cellpheno.settings import AUTO, Declared, Settings

ProjectFolder = Annotated[Path, typer.Argument(metavar="PROJECT", help="The project's folder.")]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Fields to work on at once. Default: one for each core.")
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Work on this dask.distributed cluster, not here."),
]
Pattern = Annotated[
    str | None,
    typer.Option(help="How files are named, if not recognised: '{well}_s{site}_{channel}'."),
]
Axes = Annotated[
    str | None,
    typer.Option(
        help="What TIFF pages are, if the files do not say: c, z, t, or several, as in zc2."
    ),
]

REPEATED = {
    "readouts": "--readout",
    "left_out_phenotypes": "--leave-out-phenotype",
    "left_out_plates": "--leave-out-plate",
    "left_out_fields": "--leave-out-field",
    "kept_plates": "--keep-plate",
}
"""Lists of users' names, which may hold commas and spaces: their option is given once for each."""

_ALIASES = {"whole_stacks": ["--3d"]}

_Command: TypeAlias = Callable[..., None]


def _option(declared: Declared, panel: str) -> inspect.Parameter:
    """The keyword parameter from which typer makes a setting's option. It is None unless given."""
    if declared.name in REPEATED:
        help = f"{declared.help} Repeatable; {AUTO} drops the stored ones."
        repeated = typer.Option(
            REPEATED[declared.name], help=help, metavar="NAME", rich_help_panel=panel
        )
        return _keyword(declared, Annotated[list[str] | None, repeated])
    name = declared.name.replace("_", "-")
    default = declared.to_text(declared.default) or "none"
    is_flag = declared.kind == "boolean"
    choices = f" From: {', '.join(declared.choices)}." if declared.choices else ""
    one = declared.unit.replace("µ", "u").upper() or ("NAME" if declared.kind == "string" else "N")
    option = typer.Option(
        *([f"--{name}/--no-{name}", *_ALIASES.get(declared.name, ())] if is_flag else ()),
        help=f"{declared.help}{choices} Default: {default}.",
        metavar=f"{one},..." if declared.many else one,
        rich_help_panel=panel,
    )
    return _keyword(declared, Annotated[(bool if is_flag else str) | None, option])


def _keyword(declared: Declared, annotation: Any) -> inspect.Parameter:
    return inspect.Parameter(
        declared.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def with_options(panels: Mapping[str, type[Settings]]) -> Callable[[_Command], _Command]:
    """Give a command an option for each setting. Those that the user gave fill its `**settings`."""
    declared = {
        each.name: (each, panel) for panel, kind in panels.items() for each in kind.declared()
    }

    def decorate(command: _Command) -> _Command:
        @functools.wraps(command)
        def with_given_settings(**options: Any) -> None:
            for name, (setting, _) in declared.items():
                typed = options.pop(name)
                if name in REPEATED:
                    if typed:
                        options[name] = tuple(each for each in typed if each != AUTO)
                elif typed is not None:
                    options[name] = setting.from_text(str(typed))
            command(**options)

        signature = inspect.signature(command)
        *own, _ = signature.parameters.values()
        added = (_option(setting, panel) for setting, panel in declared.values())
        with_given_settings.__signature__ = signature.replace(parameters=[*own, *added])  # type: ignore[attr-defined]
        return with_given_settings

    return decorate
