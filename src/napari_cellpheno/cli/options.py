"""Arguments that commands share, and the options that come from the declared settings."""

import functools
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import typer

from napari_cellpheno.settings import Declared, Settings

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

_ALIASES = {"whole_stacks": ["--3d"]}

_Command: TypeAlias = Callable[..., None]


def _option(declared: Declared, panel: str) -> inspect.Parameter:
    """The keyword parameter from which typer makes a setting's option. It is None unless given."""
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
    annotation: Any = Annotated[(bool if is_flag else str) | None, option]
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
                if (typed := options.pop(name)) is not None:
                    options[name] = setting.from_text(str(typed))
            command(**options)

        signature = inspect.signature(command)
        *own, _ = signature.parameters.values()
        added = (_option(setting, panel) for setting, panel in declared.values())
        with_given_settings.__signature__ = signature.replace(parameters=[*own, *added])  # type: ignore[attr-defined]
        return with_given_settings

    return decorate
