"""Plates for a table that comes without images: each cell is drawn as a dot."""

from pathlib import Path, PureWindowsPath
from typing import Any

import cv2
import numpy as np
import pandas as pd
import tifffile
from numpy.typing import NDArray

from napari_cellpheno import plates
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.files import replacing
from napari_cellpheno.plates.importers.cell_tables import IMAGE
from napari_cellpheno.plates.paths import natural_key
from napari_cellpheno.plates.times import in_unit, shortest_unit, written_time
from napari_cellpheno.plates.wells import as_well
from napari_cellpheno.progress import Progress, reported
from napari_cellpheno.project.digests import digest, digest_arrays
from napari_cellpheno.project.inputs.plates import add_plate
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.records import NO_IMAGES

_GRID_STEP = 16
_GRID_WIDTH = 64
_DOT_RADIUS = 5


def invent_places(places: pd.DataFrame, cells: int, source: Path) -> pd.DataFrame:
    """Name the plates and fields that a table leaves unnamed, and put unplaced cells on a grid.

    The first `cells` rows are cells. The others stand for images that have none.
    """
    images = places[IMAGE].drop_duplicates().copy()
    image_of_row = places.groupby(IMAGE, dropna=False, sort=False).ngroup().to_numpy()
    images["plate"] = images["plate"].replace("", source.stem)
    if (images["well"] == "").all():
        wells = [as_well(PureWindowsPath(name).stem) for name in images["field"]]
        # Only a name spelt as B02 is taken for a well: t1 and s2 are more likely not.
        if all(well and well in name for well, name in zip(wells, images["field"], strict=True)):
            images["well"] = wells
    names = images["field"].where(
        images["field"] != "", "image " + images["image_number"].astype(str)
    )
    for part, mark in (("well", "_"), ("site", "_s"), ("time", "_t"), ("image_number", "_i")):
        differs = images.groupby(["plate", names])[part].transform("nunique") > 1
        texts = images[part].astype(str).str.removesuffix(".0")
        names = names.where(~differs, names + mark + texts)
    images["field"] = names
    placed = places.assign(**{name: images[name].to_numpy()[image_of_row] for name in IMAGE})
    if placed[["x", "y"]][:cells].isna().any(axis=None):
        row, column = np.divmod(placed.groupby(IMAGE, dropna=False).cumcount(), _GRID_WIDTH)
        placed["x"], placed["y"] = (column + 1.0) * _GRID_STEP, (row + 1.0) * _GRID_STEP
    placed.loc[cells:, ["x", "y"]] = np.nan
    return placed


def add_dot_plates(catalog: Catalog, places: pd.DataFrame, progress: Progress) -> None:
    """Draw the plates of a table, and add them to the project."""
    known = {plate.name: plate for plate in catalog.plates()}
    for name, rows in places.groupby("plate", sort=False):
        plate = _draw_plate(catalog.folder, str(name), rows, progress)
        add_plate(catalog, plate, known.get(plate.name))


def _draw_plate(folder: Path, name: str, places: pd.DataFrame, progress: Progress) -> plates.Plate:
    root = folder / "images" / digest(name)
    times, unit = _times(list(places["time"].unique()))
    is_grid = not (places[["x", "y"]].dropna() % _GRID_STEP).any(axis=None)
    fields = []
    images = [rows for _, rows in places.groupby(IMAGE, dropna=False, sort=False)]
    for rows in reported(images, "Drawing cells as dots", progress):
        first: Any = next(rows.itertuples())
        points = rows[["x", "y"]].dropna().to_numpy(int)
        image = np.zeros(points.max(axis=0, initial=0)[::-1] + _GRID_STEP, np.uint8)
        for x, y in points.tolist():
            cv2.circle(image, (x, y), _DOT_RADIUS, (200,), cv2.FILLED)
        if is_grid:
            _sign(image, digest(name, first.field, first.well, first.time, rows["cell"].tolist()))
        # Other dots get another file, so that undoing their import finds the earlier ones.
        source = plates.Source(
            "Positions", (f"{digest(first.field, digest_arrays({'': image}))}.tif",)
        )
        with replacing(root / source.files[0]) as partial:
            tifffile.imwrite(partial, image, compression="zlib", metadata=None)
        site = 1 if np.isnan(first.site) else int(first.site)
        fields.append(plates.Field(first.field, first.well, site, times[first.time], (source,)))
    fields.sort(key=lambda field: plates.parse_well(field.well) if field.well else (0, 0))
    return plates.Plate(name, root, NO_IMAGES, ("Positions",), tuple(fields), time_unit=unit)


def _sign(image: NDArray[np.uint8], text: str) -> None:
    """Write a digest faintly along the top. Labels follow pixels, and all grids look alike."""
    image[0, : len(text)] = [int(digit, 16) for digit in text]


def _times(written: list[str]) -> tuple[dict[str, float], str]:
    """The value of each of a plate's times, and their unit. Words are numbered in order."""
    if written == [""]:
        return {"": 1}, ""
    stated = {text: time for text in written if (time := written_time(text))}
    if len(stated) == len(written):
        unit = shortest_unit(time.unit for time in stated.values()) or stated[written[0]].unit
        return {text: in_unit(t.value, t.unit, unit) for text, t in stated.items()}, unit
    if "" in written or stated:
        raise CellphenoError(
            f"The table's times are not written alike: {', '.join(map(repr, written[:5]))}. "
            "Give every cell a time, all with a unit or all without."
        )
    numbers = pd.to_numeric(pd.Series(written).str.replace(",", "."), errors="coerce")
    if numbers.isna().any():
        return {text: n for n, text in enumerate(sorted(written, key=natural_key), 1)}, ""
    values = (int(number) if number.is_integer() else number for number in map(float, numbers))
    return dict(zip(written, values, strict=True)), ""
