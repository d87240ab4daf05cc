"""CellProfiler Analyst's training sets, as labels."""

from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.importers.labels import LabelRow, label_frame
from napari_cellpheno.plates.tables.columns import (
    cell_at,
    column_key,
    find_roles,
    find_table,
    integer_text,
)
from napari_cellpheno.plates.tables.rows import read_sheets, reading_table, text_encoding

# What follows the class on a line, by how many numbers do: [table] image object [x y]
_IMAGE_POSITION = {2: 0, 3: 1, 4: 0, 5: 1}


class _TrainingRow(NamedTuple):
    """One labelled object of a training set."""

    phenotype: str
    numbers: list[str]
    """Image and object, then x and y if the file has them."""
    line: int


def read_training_set(path: str | PathLike[str], cell_table: pd.DataFrame) -> pd.DataFrame:
    r"""Read a training set of CellProfiler Analyst as labels.

    Parameters
    ----------
    path : str or path-like
        The training set, as .txt or .csv.
    cell_table : DataFrame
        From `read_cell_table`, for the CellProfiler run on which the set was made. Positions in
        the set are used if it has them, as they stay true when objects are numbered anew.

    Returns
    -------
    DataFrame
        A row for each labelled cell, with the columns that `read_labels` returns.

    Raises
    ------
    CellphenoError
        If the set is empty, or names an image or object that `cell_table` lacks.

    Examples
    --------
    >>> from napari_cellpheno.plates import read_cell_table
    >>> import tempfile
    >>> from pathlib import Path
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     cells, training = Path(folder, "cells.csv"), Path(folder, "training.txt")
    ...     header = "ImageNumber,ObjectNumber,Well,x,y,Area"
    ...     _ = cells.write_text(f"{header}\n1,7,B02,40,25,310\n", encoding="utf-8")
    ...     _ = training.write_text("mitotic 1 7\n", encoding="utf-8")
    ...     labels = read_training_set(training, read_cell_table(cells))
    >>> labels[["well", "x", "y", "phenotype"]].to_numpy().tolist()
    [['B02', 40.0, 25.0, 'mitotic']]
    """
    file = Path(path)
    examples = list(_from_table(file)) or list(_from_lines(file))
    if not examples:
        raise CellphenoError(f"{file} labels nothing. Choose a CellProfiler Analyst training set.")
    places = cell_table[["image_number", "cell", "plate", "well", "site", "field", "x", "y"]]
    labelled = places[places["image_number"].isin(_images(examples))]
    images = dict(list(labelled.groupby("image_number")))
    return label_frame(_label(file, example, images) for example in examples)


def _images(examples: list[_TrainingRow]) -> set[int]:
    return {int(example.numbers[0]) for example in examples}


def _label(path: Path, example: _TrainingRow, images: Mapping[Any, pd.DataFrame]) -> LabelRow:
    """The label for one object, placed by the cells of its image."""
    image, number, *position = map(int, example.numbers)
    cells = images.get(image)
    if cells is not None and len(cells[["plate", "well", "site", "field"]].drop_duplicates()) > 1:
        raise CellphenoError(
            f"{path}, line {example.line}: several runs have an image {image}. "
            "Choose the one run on which the training set was made."
        )
    if cells is not None and not position:
        cells = cells[cells["cell"] == number]
    if cells is None or cells.empty:
        raise CellphenoError(
            f"{path}, line {example.line}: the table of cells has no object {number} in image "
            f"{image}. Choose the CellProfiler output on which the training set was made."
        )
    cell = cells.iloc[0]
    x, y = position or (cell["x"], cell["y"])
    place = cell["plate"], cell["well"], cell["site"], cell["field"]
    return LabelRow(*place, x, y, example.phenotype, example.line)


def _from_table(path: Path) -> Iterator[_TrainingRow]:
    """The objects of a training set that was saved as a table, if it was."""

    def is_header(cells: list[str]) -> bool:
        return {"image_number", "phenotype"} <= find_roles(cells).keys()

    if path.suffix.lower() == ".txt":
        return
    for rows in read_sheets(path).values():
        if table := find_table(path, rows, is_header):
            keys = map(column_key, table.header)
            numbered = (i for i, key in enumerate(keys) if key.endswith("numberobjectnumber"))
            position = table.roles.get("cell", next(numbered, None))
            for row in table.rows:
                numbers = [table.cell(row, "image_number"), cell_at(row, position)]
                yield _example(path, table.cell(row, "phenotype"), numbers, row.line)


def _from_lines(path: Path) -> Iterator[_TrainingRow]:
    """The objects of a training set that was saved as text."""
    with reading_table(path):
        lines = path.read_text(encoding=text_encoding(path)).lstrip("\ufeff").splitlines()
    for line, text in enumerate(lines, 1):
        words = text.split()
        # The last comment is a pickled cache, which is never opened.
        if words and words[0] != "label" and not words[0].startswith("#"):
            start = _IMAGE_POSITION.get(len(words) - 1, len(words))
            yield _example(path, words[0], words[1 + start :], line)


def _example(path: Path, phenotype: str, numbers: list[str], line: int) -> _TrainingRow:
    numbers = [integer_text(number) for number in numbers]
    if not (phenotype and numbers and all(number.isdecimal() for number in numbers)):
        raise CellphenoError(
            f"{path}, line {line} is not a class followed by an image and an object number. "
            "Save the training set again from CellProfiler Analyst."
        )
    return _TrainingRow(phenotype, numbers, line)
