"""Features from the user: CellProfiler's output, or any table with a row for each cell."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_cellpheno import features
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.importers.analyst import place_training_set
from napari_cellpheno.plates.importers.cell_tables import IMAGE, CellTable, read_cells
from napari_cellpheno.plates.importers.cellprofiler import image_tables
from napari_cellpheno.progress import Progress, reported
from napari_cellpheno.project.digests import digest, digest_arrays
from napari_cellpheno.project.inputs.dot_plates import add_dot_plates, invent_places
from napari_cellpheno.project.inputs.notes import ImportNotes
from napari_cellpheno.project.labels.finding import FieldFinder, place_of
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.field_files import Cells
from napari_cellpheno.project.storage.records import NO_IMAGES, FieldRecord
from napari_cellpheno.wording import counted, first_few

_LARGEST_POSITION = 30_000


def use_table(catalog: Catalog, source: Path, progress: Progress) -> ImportNotes:
    """Take the project's features from a table, as one step of the history.

    A project with no images gets a dot for each cell in their place.
    """
    progress("Reading the table", 0, 0)
    notes: list[str] = []
    earlier = catalog.setting("table_columns") if catalog.plates() and catalog.recipe.table else ()
    table = _read_placed(catalog, source, notes, earlier)
    columns = _agreed_columns(source, table, earlier)
    lacking = table.lacking_features()
    if lacking.all():
        raise CellphenoError(f"Every cell of {source} lacks most of its features. Export it again.")
    if lacking.any():
        example = place_of(next(table.places[lacking].itertuples()))
        notes.append(
            f"Left out {counted(lacking.sum(), 'cell')} lacking most features, "
            f"the first in {example}."
        )
    catalog.image_check.check_all(progress)  # what it finds is no part of the import
    with catalog.history.importing(f"Import {source.name}"):
        had_cells = {field.id: field.imported_cells for field in catalog.fields()}
        if _has_no_images(catalog):
            add_dot_plates(catalog, pd.concat([table.places, table.failed]), progress)
        matched = _match(catalog, source, table.places[~lacking], notes)
        digests = {
            field.id: _write_cells(catalog, field, _cells(table, rows, columns))
            for field, rows in reported(list(matched.items()), "Importing the table", progress)
        }
        with catalog.transaction():
            for field_id, imported in digests.items():
                catalog.field_table.set_input(field_id, "imported_cells", imported)
            catalog.set_setting("table_columns", columns)
            catalog.set_recipe(catalog.recipe.changed(table=digest(columns)))
    has_cells = {field.id: field.imported_cells for field in catalog.fields()}
    if replaced := sum(old not in (None, has_cells.get(i)) for i, old in had_cells.items()):
        notes.append(
            f"Replaced or dropped an earlier table's cells in {counted(replaced, 'field')}."
        )
    learnt = features.feature_columns(columns)
    if exported := sorted(set(columns) - set(learnt)):
        notes.append(f"Kept for export, but not classified on: {first_few(exported)}.")
    cells = counted(sum(map(len, matched.values())), "cell")
    placed = f" Placed by {first_few(table.placed_by, 12)}." if table.placed_by else ""
    return ImportNotes(
        f"Took {cells} in {counted(len(matched), 'field')} from {source.name}, with "
        f"{counted(len(learnt), 'feature')}: {first_few(learnt, 8)}.{placed}",
        notes,
    )


def read_training_set(catalog: Catalog, file: Path, source: Path, notes: list[str]) -> pd.DataFrame:
    """`plates.read_training_set`, with the cells of `source` where `use_table` puts them."""
    table = _read_placed(catalog, source, [])
    return place_training_set(file, table.places, table.numbers, source, notes)


def _has_no_images(catalog: Catalog) -> bool:
    return all(plate.source.layout == NO_IMAGES for plate in catalog.plates())


def _read_placed(
    catalog: Catalog, source: Path, notes: list[str], known: Sequence[str] = ()
) -> CellTable:
    """A table with every cell at a pixel of its own, in a field that the project can find."""
    table = read_cells(source, notes, known)
    is_placed = (table.places[["x", "y"]].abs() < np.inf).all(axis=1)
    if 0.5 < is_placed.mean() < 1:
        example = place_of(next(table.places[~is_placed].itertuples()))
        cells = counted((~is_placed).sum(), "cell")
        notes.append(f"Left out {cells} with no position, the first in {example}.")
        table = table.only(is_placed)
    elif not is_placed.all():
        notes.append("For want of x and y, cells are drawn on a grid. Label them by well.")
    places, failed = table.places.copy(), table.failed
    if _has_no_images(catalog):
        placed = invent_places(pd.concat([places, failed], ignore_index=True), len(places), source)
        places, failed = placed[: len(places)].copy(), placed[len(places) :]
    elif len(catalog.plates()) == 1 and places["plate"].nunique() == 1:
        places["plate"] = ""  # whatever another program called it, there is only one
    places[["x", "y"]] = places[["x", "y"]].round()
    if not all(places[axis].between(0, _LARGEST_POSITION).all() for axis in "xy"):
        raise CellphenoError(
            f"{source} lacks a position in pixels for some cells, so they cannot be shown on the "
            "images. Add x and y columns, or give the table without a plate."
        )
    pixel = [*IMAGE, "x", "y"]
    while (repeated := places.duplicated(pixel)).any():
        places.loc[repeated, "x"] += places[repeated].groupby(pixel, dropna=False).cumcount() + 1
    return replace(table, places=places, failed=failed)


def _agreed_columns(source: Path, table: CellTable, earlier: Sequence[str]) -> tuple[str, ...]:
    """The table's features, in the order of any earlier table's."""
    if absent := [name for name in earlier if name not in table.features]:
        raise CellphenoError(
            f"{source} and the table already in this project differ in {len(absent)} columns, "
            f"such as {absent[0]}. Give it the same ones, or drop the other table (--our-own)."
        )
    return tuple(earlier or table.features.columns)


def _match(
    catalog: Catalog, source: Path, places: pd.DataFrame, notes: list[str]
) -> dict[FieldRecord, pd.Index]:
    """The rows of each field."""
    finder = FieldFinder(catalog, source, places, notes)
    unmatched = []
    matched: dict[FieldRecord, pd.Index] = {}
    for _, rows in places.groupby(IMAGE, dropna=False, sort=False):
        first: Any = next(rows[:1].assign(line=rows.index[0] + 2).itertuples())
        if not (found := finder.find(first, single=True)):
            unmatched.append(place_of(first) or f"image {first.image_number}")
        elif found[0] in matched:
            raise CellphenoError(
                f"Two images of {source} both mean {found[0]}. Add a site or file name column, "
                "or keep the rows of one time."
            )
        else:
            matched[found[0]] = rows.index
    if not matched:
        raise CellphenoError(
            f"No image of {source}, such as {unmatched[0]}, is in the project. Give the plate "
            "that it was measured on, or the table without a plate."
        )
    if unmatched:
        notes.append(
            f"{len(unmatched)} images of {source.name} are not in the project, such as "
            f"{unmatched[0]}."
        )
    return matched


def _cells(table: CellTable, index: pd.Index, columns: tuple[str, ...]) -> Cells:
    rows = table.places.loc[index].sort_values("cell", kind="stable")
    usable = rows["cell"].is_unique and rows["cell"].between(1, 2**31 - 1).all()
    numbers = rows["cell"].to_numpy(np.int64) if usable else np.arange(1, len(rows) + 1)
    x, y = (rows[axis].to_numpy(np.int32) for axis in "xy")
    values = table.features.loc[rows.index][list(columns)].to_numpy(np.float32)
    return Cells(numbers, x, y, np.zeros(len(rows), bool), columns, values)


def _write_cells(catalog: Catalog, field: FieldRecord, cells: Cells) -> str:
    """Put a field's cells in their file, and return their digest."""
    arrays = digest_arrays(
        {"cell": cells.numbers, "x": cells.x, "y": cells.y, "values": cells.values}
    )
    imported = digest(arrays, cells.columns)
    cells.write(catalog.path(field._replace(imported_cells=imported), "imported_cells"))
    return imported


def files_read(source: Path) -> list[Path]:
    """A table's own path, and the tables of each CellProfiler run that it belongs to or holds."""
    runs = image_tables(source, "**/*") if source.is_dir() else image_tables(source.parent)
    return [source, *(table for each in runs for table in each.parent.glob(f"*{each.suffix}"))]
