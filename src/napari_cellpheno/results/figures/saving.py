"""Saving any figure for a paper, with its data beside it."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path

from matplotlib.figure import Figure

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.files import replacing
from napari_cellpheno.results.figures.style import FigureFormat, FigureWithData, rendered
from napari_cellpheno.table_files import write_frame

FORMATS: dict[str, FigureFormat] = {".svg": "svg", ".pdf": "pdf", ".png": "png"}

_DPI = 300


def figure_format(file: str | PathLike[str]) -> FigureFormat:
    """The format that a file's name asks for, or a refusal."""
    if kind := FORMATS.get(Path(file).suffix.lower()):
        return kind
    raise CellphenoError(f"Cannot save a figure as {file}. End its name in .svg, .pdf or .png.")


def save_figure(
    figure: Figure, file: str | PathLike[str], checked: Callable[[Path], Path] = Path.expanduser
) -> list[Path]:
    """Write a figure on white, and the table that it was drawn from as NAME-data.csv.

    Parameters
    ----------
    figure : Figure
        A picture that has no table is written alone.
    file : path
        An .svg, .pdf or .png file. Text stays text in the first two.
    checked : callable, optional
        Turns each path into the one to write, or refuses it, as `Project.export_path` does.

    Returns
    -------
    list of Path
        The files that were written.
    """
    kind = figure_format(file)
    paths = [checked(Path(file))]
    picture = rendered(figure, kind, dpi=_DPI)
    if isinstance(figure, FigureWithData) and figure.data is not None:
        paths.append(checked(paths[0].with_name(f"{paths[0].stem}-data.csv")))
        write_frame(paths[1], figure.data() if callable(figure.data) else figure.data)
    with replacing(paths[0]) as partial:
        partial.write_bytes(picture)
    return paths
