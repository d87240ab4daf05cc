"""Features from the user: CellProfiler's output, or any table with a row for each cell."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
import tifffile

from napari_cellpheno import plates
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.files import replacing
from napari_cellpheno.progress import Progress, reported
from napari_cellpheno.project.digests import digest, digest_arrays
from napari_cellpheno.project.inputs.plates import add_plate
from napari_cellpheno.project.labels.files import FieldFinder
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.field_files import Cells
from napari_cellpheno.project.storage.records import FieldRecord

NO_IMAGES = "Table without images"

_IMAGE = ["plate", "well", "site", "field", "image_number"]
_IDENTIFIERS = [*_IMAGE, "cell", "x", "y"]
_GRID_STEP = 16
_GRID_WIDTH = 64
_DOT_RADIUS = 5
_LARGEST_POSITION = 30_000


def read_placed(catalog: Catalog, source: Path) -> pd.DataFrame:
    """`plates.read_cell_table`, with every cell at a pixel of a field that the project can find."""
    table = plates.read_cell_table(source)
    known = catalog.plates()
    if all(plate.source.layout == NO_IMAGES for plate in known):
        _invent_places(table, source)
    elif len(known) == 1 and table["plate"].nunique() == 1:
        table["plate"] = ""  # whatever another program called it, there is only one
    table[["x", "y"]] = table[["x", "y"]].round()
    if not all(table[axis].between(0, _LARGEST_POSITION).all() for axis in "xy"):
        raise CellphenoError(
            f"{source} lacks a position in pixels for some cells, so they cannot be shown on the "
            "images. Add x and y columns, or give the table without a plate."
        )
    pixel = [*_IMAGE, "x", "y"]
    while (repeated := table.duplicated(pixel)).any():
        table.loc[repeated, "x"] += table[repeated].groupby(pixel, dropna=False).cumcount() + 1
    return table


def _invent_places(table: pd.DataFrame, source: Path) -> None:
    """Name the plates and fields that a table leaves unnamed, and put unplaced cells on a grid."""
    table["plate"] = table["plate"].replace("", source.stem)
    table["field"] = table["field"].where(
        table["field"] != "", "image " + table["image_number"].astype(str)
    )
    if table[["x", "y"]].isna().any(axis=None):
        row, column = np.divmod(table.groupby(_IMAGE, dropna=False).cumcount(), _GRID_WIDTH)
        table["x"], table["y"] = (column + 1.0) * _GRID_STEP, (row + 1.0) * _GRID_STEP


def use_table(catalog: Catalog, source: Path, progress: Progress) -> list[str]:
    """Take the project's features from a table, and return notes on what did not match.

    A project with no images gets a dot for each cell in their place.
    """
    progress("Reading the table", 0, 0)
    table = read_placed(catalog, source)
    columns = _agreed_columns(catalog, source, table)
    if all(plate.source.layout == NO_IMAGES for plate in catalog.plates()):
        for name, rows in table[_IDENTIFIERS].groupby("plate", sort=False):
            add_plate(catalog, _draw_plate(catalog.folder, str(name), rows, progress))
    matched, unmatched = _match(catalog, source, table)
    for field, index in reported(list(matched.items()), "Importing the table", progress):
        _store_cells(catalog, field, _cells(table.loc[index], columns))
    with catalog.transaction():
        catalog.set_setting("table_columns", columns)
        catalog.set_recipe(catalog.recipe.changed(table=digest(columns)))
    note = f"{len(unmatched)} images of {source.name} are not in the project, such as "
    return [f"{note}{unmatched[0]}."] if unmatched else []


def _agreed_columns(catalog: Catalog, source: Path, table: pd.DataFrame) -> tuple[str, ...]:
    """The table's features, in the order of any earlier table's."""
    columns = tuple(name for name in table.columns if name not in _IDENTIFIERS)
    if not (catalog.plates() and catalog.recipe.table):
        return columns
    earlier = tuple(catalog.setting("table_columns"))
    if differing := sorted(set(columns) ^ set(earlier)):
        raise CellphenoError(
            f"{source} and the table already in this project differ in {len(differing)} columns, "
            f"such as {differing[0]}. Give it the same ones, or drop the other table (--our-own)."
        )
    return earlier


def _images(table: pd.DataFrame) -> Iterator[tuple[Any, pd.Index]]:
    """The first row of each image, and all of its rows."""
    for _, rows in table[_IDENTIFIERS].groupby(_IMAGE, dropna=False, sort=False):
        yield next(rows.assign(line=rows.index + 2).itertuples()), rows.index


def _match(
    catalog: Catalog, source: Path, table: pd.DataFrame
) -> tuple[dict[FieldRecord, pd.Index], list[str]]:
    finder = FieldFinder(catalog, source)
    unmatched = []
    matched: dict[FieldRecord, pd.Index] = {}
    for first, rows in _images(table):
        if not (found := finder.find(first, single=True)):
            unmatched.append(first.field or first.well or f"image {first.image_number}")
        elif matched.setdefault(found[0], rows) is not rows:
            raise CellphenoError(
                f"Two images of {source} both mean {found[0]}. Add a site or file name column."
            )
    if not matched:
        raise CellphenoError(
            f"No image of {source}, such as {unmatched[0]}, is in the project. Give the plate "
            "that it was measured on, or the table without a plate."
        )
    return matched, unmatched


def _cells(rows: pd.DataFrame, columns: tuple[str, ...]) -> Cells:
    rows = rows.sort_values("cell", kind="stable")
    usable = rows["cell"].is_unique and rows["cell"].between(1, 2**31 - 1).all()
    numbers = rows["cell"].to_numpy(np.int64) if usable else np.arange(1, len(rows) + 1)
    x, y = (rows[axis].to_numpy(np.int32) for axis in "xy")
    values = rows[list(columns)].to_numpy(np.float32)
    return Cells(numbers, x, y, np.zeros(len(rows), bool), columns, values)


def _store_cells(catalog: Catalog, field: FieldRecord, cells: Cells) -> None:
    arrays = digest_arrays(
        {"cell": cells.numbers, "x": cells.x, "y": cells.y, "values": cells.values}
    )
    imported = digest(arrays, cells.columns)
    if imported != field.imported_cells:
        cells.write(catalog.path(field._replace(imported_cells=imported), "imported_cells"))
        catalog.field_table.set_input(field.id, "imported_cells", imported)


def _draw_plate(folder: Path, name: str, table: pd.DataFrame, progress: Progress) -> plates.Plate:
    """A plate whose images show a dot for each of the table's cells."""
    root = folder / "images" / digest(name)
    fields = []
    for first, rows in reported(list(_images(table)), "Drawing cells as dots", progress):
        places = table.loc[rows, ["x", "y"]].to_numpy(int)
        image = np.zeros(places.max(axis=0)[::-1] + _GRID_STEP, np.uint8)
        for x, y in places.tolist():
            cv2.circle(image, (x, y), _DOT_RADIUS, (200,), cv2.FILLED)
        source = plates.Source("Positions", (f"{digest(first.field)}.tif",))
        with replacing(root / source.files[0]) as partial:
            tifffile.imwrite(partial, image, compression="zlib", metadata=None)
        site = 1 if np.isnan(first.site) else int(first.site)
        fields.append(plates.Field(first.field, first.well, site, 1, (source,)))
    fields.sort(key=lambda field: plates.parse_well(field.well) if field.well else (0, 0))
    return plates.Plate(name, root, NO_IMAGES, ("Positions",), tuple(fields))


def files_read(source: Path) -> list[Path]:
    """A table's own path, and the tables of each CellProfiler run that it belongs to or holds."""
    if source.is_dir():
        image_tables = source.glob("**/*Image.csv")
    else:
        image_tables = source.parent.glob("*Image.csv")
    return [source, *(table for each in image_tables for table in each.parent.glob("*.csv"))]
