"""A Labels layer as a TIFF of cell numbers that carries its table and colours.

napari's own writer keeps the pixels alone. Any program reads this file as an ordinary label image.
"""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tifffile

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.files import replacing
from napari_cellpheno.widgets.canvas.cell_colours import colormap_of, narrowest

SUFFIX = ".cells.tif"

_TABLE, _LOOK = 65000, 65001  # TIFF tags that are free for private use


def write_layer(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """napari's writer of a Labels layer with its features."""
    file = Path(path)
    if not file.name.lower().endswith(SUFFIX):
        file = file.with_name(file.name.removesuffix(".tif") + SUFFIX)
    mask = np.asarray(data[0] if attributes["multiscale"] else data)
    numbers = np.unique(mask[mask > 0])
    look = {
        "numbers": numbers.tolist(),
        "colours": attributes["colormap"].map(numbers).tolist(),
        **{
            name: np.asarray(attributes[name]).tolist() for name in ("scale", "translate", "affine")
        },
        "units": [str(unit) for unit in attributes["units"]],
    }
    tags = {_TABLE: attributes["features"].to_parquet(), _LOOK: json.dumps(look).encode()}
    with replacing(file) as partial:
        tifffile.imwrite(
            partial,
            mask,
            photometric="minisblack",
            compression="zlib",
            extratags=[(code, "B", len(value), value, True) for code, value in tags.items()],
        )
    return [str(file)]


def read_layer(path: Path) -> list[Any]:
    """napari's layer data for a file of `write_layer`."""
    try:
        with tifffile.TiffFile(path) as file:
            mask, tags = file.asarray(), file.pages.first.tags
            table = pd.read_parquet(io.BytesIO(tags[_TABLE].value))
            look = json.loads(tags[_LOOK].value)
    except (OSError, ValueError, KeyError) as error:
        raise CellphenoError(
            f"{path} holds no table of cells ({error}). If another program has saved it since, "
            "open it with napari's own reader."
        ) from error
    numbers, colours = np.array(look.pop("numbers"), int), np.reshape(look.pop("colours"), (-1, 4))
    if len(numbers) and colours[:, 3].max() > 0:
        colours[:, 3] /= colours[:, 3].max()  # a faint tint would not show without its rims
        look["colormap"] = colormap_of(numbers, colours)
    options = {"name": path.name[: -len(SUFFIX)], "features": table, **look}
    return [(mask.astype(narrowest(mask)), options, "labels")]
