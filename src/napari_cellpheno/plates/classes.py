"""Collections as they are published: a folder of single-cell images for each class."""

import dataclasses
from os import PathLike
from pathlib import Path

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.assembly import assemble
from napari_cellpheno.plates.claims import Metadata
from napari_cellpheno.plates.model import Plate
from napari_cellpheno.plates.pairing import claims_without_wells
from napari_cellpheno.plates.scanning import scan


def open_classes(folder: str | PathLike[str]) -> tuple[Plate, dict[str, str]]:
    """A plate with no wells and a field for each cell, and the class of each field by its name."""
    root = Path(folder).expanduser().resolve()
    listing = scan(root)
    names = dict.fromkeys(path.partition("/")[0] for path in listing.images if "/" in path)
    if len(names) < 2:
        raise CellphenoError(f"{root} needs a folder of images for each of two or more classes.")
    claims = [
        claim._replace(path=f"{name}/{claim.path}", field=f"{name}/{claim.field}")
        for name in names
        for claim in claims_without_wells(
            [p.partition("/")[2] for p in listing.images if p.startswith(f"{name}/")]
        )
    ]
    plate = assemble(root, "A folder for each class", claims, Metadata(skipped=listing.skipped))
    classes = {field.name: field.name.partition("/")[0] for field in plate.fields}
    return dataclasses.replace(plate, name=root.name), classes
