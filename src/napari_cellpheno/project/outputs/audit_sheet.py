"""Answering the audit away from napari: numbered pictures, and a sheet to fill in."""

from pathlib import Path

import pyarrow as pa

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.tables.columns import cell_at, find_table
from napari_cellpheno.plates.tables.rows import read_sheets
from napari_cellpheno.progress import Progress, silent
from napari_cellpheno.project.outputs.audit import Answer, Audit
from napari_cellpheno.project.outputs.pictures.crops import crop_cells
from napari_cellpheno.project.outputs.pictures.images import (
    PathInFolder,
    screen_display,
    write_picture,
)
from napari_cellpheno.results.figures.composites import thumbnail
from napari_cellpheno.table_files import write_table

SHEET = "answers.csv"

_SIDE = 224
_COLUMNS = ("Number", "Answer")
_WORDS: dict[str, Answer] = {"other": "other", "?": "unclear", "unclear": "unclear"}


def write_questions(audit: Audit, path_of: PathInFolder, progress: Progress = silent) -> int:
    """Write the waiting cells and a blank sheet, and count them. No prediction or well shows."""
    if path_of(SHEET).exists():
        raise CellphenoError(f"{path_of(SHEET)} exists, and may hold answers. Name another folder.")
    catalog = audit.labels.catalog
    numbers = {cell.place: cell.id for cell in audit.waiting()}
    if not numbers:
        raise CellphenoError("No cell of the audit is waiting for an answer. Draw some.")
    display = screen_display(catalog, [field for field in catalog.fields() if field.measured])
    done = 0
    for crops in crop_cells(catalog, list(numbers)):
        for crop in crops:
            picture = thumbnail(crop.images, crop.inside, display, _SIDE)
            write_picture(path_of(f"{numbers[crop.place]:05}.png"), picture)
        done += len(crops)
        progress("Cutting out cells", done, len(numbers))
    columns = [list(numbers.values()), pa.nulls(len(numbers), pa.string())]
    return write_table(path_of(SHEET), [pa.table(columns, names=_COLUMNS)])


def read_answers(audit: Audit, file: Path) -> int:
    """Take all of a sheet's answers or none, and count them. Rows left blank stay waiting."""
    rows = next(iter(read_sheets(file).values()), ())
    table = find_table(file, rows, lambda cells: set(_COLUMNS) <= set(cells))
    if table is None:
        raise CellphenoError(f"{file} has no columns Number and Answer. Give the audit's {SHEET}.")
    cells = {str(cell.id): cell for cell in audit.cells()}
    answers = []
    for row in table.rows:
        number, written = (cell_at(row, table.header.index(name)) for name in _COLUMNS)
        if not written:
            continue
        if number not in cells:
            raise CellphenoError(
                f"{table.where(row)}: the audit has no cell {number}. Give the sheet of this audit."
            )
        answer = audit.labels.phenotypes.find(written) or _WORDS.get(written.casefold())
        if not answer:
            known = ", ".join(each.name for each in audit.labels.phenotypes.all())
            raise CellphenoError(
                f'{table.where(row)}: "{written}" is no phenotype. Write one of {known}; '
                '"other" for none of them; or "?" if you cannot tell.'
            )
        answers.append((cells[number], answer))
    audit.answer(answers)
    return len(answers)
