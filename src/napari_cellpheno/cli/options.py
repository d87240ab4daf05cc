"""Arguments that commands share, and the options that come from the declared settings."""

import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from napari_cellpheno.declaration import Declared
from napari_cellpheno.project.recipe import GROUPS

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

_Command = TypeVar("_Command", bound=Callable[..., None])


def _settings() -> Iterator[tuple[str, Declared]]:
    for group, kind in GROUPS.items():
        yield from ((group, declared) for declared in kind.declared())


def with_setting_options(command: _Command) -> _Command:
    """Replace a command's `**settings` with an option for each setting of the recipe."""
    signature = inspect.signature(command)
    parameters = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
    for group, declared in _settings():
        choices = f" From: {', '.join(declared.choices)}." if declared.choices else ""
        default = declared.to_text(declared.default) or "none"
        is_flag, name = declared.kind == "boolean", declared.name.replace("_", "-")
        option = typer.Option(
            *([f"--{name}/--no-{name}", *_ALIASES.get(declared.name, ())] if is_flag else ()),
            help=f"{declared.help}{choices} Default: {default}.",
            metavar=declared.unit.replace("µ", "u").upper()
            or ("A,B,..." if declared.many else "VALUE"),
            rich_help_panel=f"{group.title()} settings, which the project remembers",
        )
        parameters.append(
            inspect.Parameter(
                declared.name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=Annotated[(bool if is_flag else str) | None, option],
            )
        )
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return command


def given_settings(options: dict[str, str | None]) -> dict[str, Any]:
    """The values of those of the options that the user gave."""
    return {
        declared.name: declared.from_text(str(text))
        for _, declared in _settings()
        if (text := options.get(declared.name)) is not None
    }
