"""A study as a folder: a page, and each analysis as a table and a figure."""

import tempfile
from pathlib import Path

import pandas as pd
import pyarrow as pa

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.files import WriteError, replacing
from napari_cellpheno.progress import Progress, reported, silent
from napari_cellpheno.results.figures.study import TITLES, study_figures
from napari_cellpheno.results.figures.style import rendered
from napari_cellpheno.results.report.study import study_page
from napari_cellpheno.study.result import Study
from napari_cellpheno.table_files import write_table

PAGE = "study.html"

_OPTIONAL_TABLES = ("merging", "sizes", "features", "misclassified", "overlap", "rules", "failures")
_TABLES = ("classifiers", "pairs", "dendrogram", "confusion", "confidence", "typical", "selected")


def check_study_folder(folder: Path, source: Path | None = None) -> None:
    """Refuse a folder that cannot be written, or where a study would overwrite other files."""
    holds_study = (folder / PAGE).exists()
    for file in _study_files(folder):
        if not file.exists():
            continue
        if not holds_study or (source and file.samefile(source)):
            raise CellphenoError(f"A study would overwrite {file}. Choose an empty or new folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise WriteError.of(folder, error.strerror or error) from error


def _study_files(folder: Path) -> list[Path]:
    """Every file that a study may write."""
    tables = [f"{name}.csv" for name in _TABLES + _OPTIONAL_TABLES]
    return [folder / name for name in (PAGE, *tables, *(f"{name}.png" for name in TITLES))]


def write_study(study: Study, folder: Path, progress: Progress = silent) -> Path:
    """Write a study as a web page, with each analysis as a CSV table and a PNG figure.

    Parameters
    ----------
    study : Study
        What `run_study` returned.
    folder : Path
        It is created if need be. An earlier study in it is replaced whole.
    progress : callable, optional
        Called with the step's name, the figures drawn and their total.

    Returns
    -------
    Path
        The page.
    """
    check_study_folder(folder)
    tables = dict(study.tables)
    if study.failures:
        tables["failures"] = pd.DataFrame(study.failures.items(), columns=["classifier", "error"])

    drawn = {name: make() for name, make in study_figures(study).items()}
    pictures = {name: rendered(drawn[name]) for name in reported(list(drawn), "Drawing", progress)}
    study_page(study, drawn).save(folder / PAGE)  # first, as it marks the folder as a study's
    _remove_earlier(folder)
    for name, table in tables.items():
        write_table(folder / f"{name}.csv", [pa.Table.from_pandas(table, preserve_index=False)])
    for name, picture in pictures.items():
        with replacing(folder / f"{name}.png") as partial:
            partial.write_bytes(picture)
    return folder / PAGE


def _remove_earlier(folder: Path) -> None:
    try:
        for file in set(_study_files(folder)) - {folder / PAGE}:
            file.unlink(missing_ok=True)
    except OSError as error:
        raise WriteError.of(folder, error.strerror or error) from error
