"""Attaching a plate map to a project's plates."""

from pathlib import Path
from typing import Any

from napari_cellpheno import plates
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.records import PlateRecord
from napari_cellpheno.wording import first_few

_WELLS_NAMED = 8


def set_plate_map(catalog: Catalog, file: Path, targets: list[PlateRecord]) -> list[str]:
    """Replace the map of each plate that the file describes. Returns what did not match."""
    table = plates.read_plate_map(file)
    named = table["Plate"].str.casefold()
    maps: dict[int, dict[Any, Any]] = {}
    notes = []
    for plate in targets:
        rows = table[named.isin(["", plate.name.casefold()])].sort_values("Plate", kind="stable")
        rows = rows.drop(columns="Plate").drop_duplicates("Well", keep="last").set_index("Well")
        imaged = dict.fromkeys(field.well for field in catalog.fields(plate.id))
        if not rows.index.isin(imaged).any():
            notes.append(f"{file.name} describes no well of {plate.name}.")
            continue
        maps[plate.id] = rows.to_dict()
        notes += _note(f"Not imaged on {plate.name}", [w for w in rows.index if w not in imaged])
        notes += _note(f"Not in {file.name}", [w for w in imaged if w not in rows.index])
    if not maps:
        names = ", ".join(plate.name for plate in targets)
        raise CellphenoError(
            f"{file} describes no well of {names}. Check its wells and, if it has a plate column, "
            "that the names there are these."
        )
    with catalog.transaction():
        for plate_id, plate_map in maps.items():
            catalog.plate_table.set_value(plate_id, "plate_map", plate_map)
    return notes


def _note(what: str, wells: list[str]) -> list[str]:
    return [f"{what}: {first_few(wells, _WELLS_NAMED)}."] if wells else []
