"""CellProfiler Analyst's training sets, as labels."""

import re
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.importers.cell_tables import IMAGE, read_cells
from napari_cellpheno.plates.importers.cellprofiler import NUMBER
from napari_cellpheno.plates.importers.labels import LabelRow, label_frame
from napari_cellpheno.plates.tables.columns import (
    cell_at,
    column_key,
    find_roles,
    find_table,
    integer_text,
    is_unlabelled,
    left_out,
)
from napari_cellpheno.plates.tables.rows import Row, read_sheets, reading_table, text_encoding, tidy

# What follows the class on a line, by how many numbers do: [table] image object [x y]
_IMAGE_POSITION = {2: 0, 3: 1, 4: 0, 5: 1}
_CLASSIFIED = re.compile(
    rf"^\s*(?:object_id\s*=\s*(\S+){NUMBER}|cell_x_loc\s*=\s*(\S+?)_(?:Location|AreaShape)_)",
    re.MULTILINE,
)


class _TrainingRow(NamedTuple):
    """One labelled object of a training set."""

    phenotype: str
    numbers: list[str]
    """Image and object, then x and y if the file has them."""
    line: int
    counted: str = ""
    """The object whose number it gives, such as "Cells", if the file says."""


def read_training_set(path: str | PathLike[str], cell_table: pd.DataFrame) -> pd.DataFrame:
    r"""Read a training set of CellProfiler Analyst as labels.

    Parameters
    ----------
    path : str or path-like
        The training set, as .txt or .csv.
    cell_table : DataFrame
        From `read_cell_table`, for the CellProfiler run on which the set was made. Positions in
        the set are used if it has them, as they stay true when objects are numbered anew.
        Otherwise its numbers are looked up among the objects that it names, such as Cells.

    Returns
    -------
    DataFrame
        A row for each labelled cell, with the columns that `read_labels` returns.

    Raises
    ------
    CellphenoError
        If the set is empty, or names an image or object that `cell_table` lacks, or its
        numbers could be those of either of two kinds of object.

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
    source = cell_table.attrs.get("source")
    places = cell_table.reindex(columns=[*IMAGE, "cell", "x", "y"], fill_value="")
    numbers = pd.DataFrame(index=places.index)
    if source:
        table = read_cells(Path(source), [])
        own = table.numbers.join(table.places[[*IMAGE, "cell"]]).drop_duplicates([*IMAGE, "cell"])
        numbers = places.merge(own, "left")[table.numbers.columns].set_axis(places.index)
    return place_training_set(Path(path), places, numbers, Path(source or path), [])


def place_training_set(
    path: Path, places: pd.DataFrame, numbers: pd.DataFrame, source: Path, notes: list[str]
) -> pd.DataFrame:
    """`read_training_set`, from those parts of the `CellTable` that was read from `source`."""
    examples = list(_from_table(path)) or list(_from_lines(path))
    missing = [(each.line, each.phenotype) for each in examples if is_unlabelled(each.phenotype)]
    notes += left_out(missing, "row", "whose class is marked as missing")
    examples = [each for each in examples if not is_unlabelled(each.phenotype)]
    if not examples:
        raise CellphenoError(f"{path} labels nothing. Choose a CellProfiler Analyst training set.")
    labelled = places[places["image_number"].isin({int(each.numbers[0]) for each in examples})]
    numbers = numbers.loc[labelled.index]
    if counted := _counted_object(path, examples, labelled, numbers, source):
        notes.append(f"Looked up the set's numbers among the objects of {counted}.")
        labelled = labelled.assign(cell=numbers[counted])
    images = dict(list(labelled.groupby("image_number")))
    return label_frame(_label(path, example, images) for example in examples)


def _counted_object(
    path: Path,
    examples: list[_TrainingRow],
    places: pd.DataFrame,
    numbers: pd.DataFrame,
    source: Path,
) -> str:
    """The kind of object whose numbers a set gives; "" where that makes no difference."""
    keys = {tuple(map(int, each.numbers)) for each in examples if len(each.numbers) == 2}
    if not keys or numbers.columns.empty:
        return ""
    if stated := examples[0].counted:
        if kind := next((n for n in numbers.columns if column_key(n) == column_key(stated)), ""):
            return kind
        raise CellphenoError(
            f"{path} labels objects of {stated}, but the cells of {source} are made of "
            f"{', '.join(numbers.columns)}. Choose the output that has {stated}, one to a cell."
        )
    rows_meant = {}
    for kind in numbers.columns:
        pairs = zip(places["image_number"], numbers[kind], strict=True)
        rows = {pair: row for row, pair in enumerate(pairs) if pair in keys}
        if len(rows) == len(keys):
            rows_meant[kind] = frozenset(rows.items())
    if len(set(rows_meant.values())) < 2:
        return next(iter(rows_meant), "")
    classified = _classified_objects(path, source) & rows_meant.keys()
    if len(classified) == 1:
        return classified.pop()
    first, *others = rows_meant
    raise CellphenoError(
        f"{path} does not say whether it counts {first} or {' or '.join(others)}, whose numbers "
        f"differ. Put Analyst's .properties file beside it, or head its numbers {first}{NUMBER} "
        "or the like."
    )


def _classified_objects(*files: Path) -> set[str]:
    """The objects that the .properties files of Analyst beside these files are about."""
    folders = {file if file.is_dir() else file.parent for file in files}
    objects = set()
    for file in (file for folder in folders for file in folder.glob("*.properties")):
        with reading_table(file):
            found = _CLASSIFIED.findall(file.read_text(encoding=text_encoding(file)))
        objects |= {key for key, _ in found if key} or {placed for _, placed in found}
    return objects


def _label(path: Path, example: _TrainingRow, images: Mapping[Any, pd.DataFrame]) -> LabelRow:
    """The label for one object, placed by the cells of its image."""
    image, number, *position = map(int, example.numbers)
    cells = images.get(image)
    if cells is not None and len(cells[IMAGE].drop_duplicates()) > 1:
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
    return LabelRow(*place, x, y, example.phenotype, example.line, time=cell["time"])


def _from_table(path: Path) -> Iterator[_TrainingRow]:
    """The objects of a training set that was saved as a table, if it was."""

    def is_header(cells: list[str]) -> bool:
        return {"image_number", "phenotype"} <= find_roles(cells).keys()

    if path.suffix.lower() == ".txt":
        return
    for rows in read_sheets(path).values():
        if table := find_table(path, rows, is_header):
            named = (
                i for i, name in enumerate(table.header) if name.lower().endswith(NUMBER.lower())
            )
            position = table.roles.get("cell", next(named, None))
            heading = cell_at(Row(0, table.header), position)
            counted = heading[: -len(NUMBER)] if heading.lower().endswith(NUMBER.lower()) else ""
            for row in table.rows:
                numbers = [table.cell(row, "image_number"), cell_at(row, position)]
                example = _example(path, table.cell(row, "phenotype"), numbers, row.line)
                yield example._replace(counted=counted)


def _from_lines(path: Path) -> Iterator[_TrainingRow]:
    """The objects of a training set that was saved as text."""
    with reading_table(path):
        lines = path.read_text(encoding=text_encoding(path)).lstrip("\ufeff").splitlines()
    for line, text in enumerate(lines, 1):
        words = tidy(text).split()
        # The last comment is a pickled cache, which is never opened.
        if words and words[0] != "label" and not words[0].startswith("#"):
            start = _IMAGE_POSITION.get(len(words) - 1, len(words))
            yield _example(path, words[0], words[1 + start :], line)


def _example(path: Path, phenotype: str, numbers: list[str], line: int) -> _TrainingRow:
    numbers = [integer_text(number) for number in numbers]
    if not (numbers and all(number.isdecimal() for number in numbers)):
        raise CellphenoError(
            f"{path}, line {line} is not a class followed by an image and an object number. "
            "Save the training set again from CellProfiler Analyst."
        )
    return _TrainingRow(phenotype, numbers, line)
