"""Bringing plates into a project: new ones, ones that have grown, and ones that have moved."""

import dataclasses
import os
import sqlite3
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from statistics import mode
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno import segmentation
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import Field, Plate
from napari_cellpheno.project.inputs.fingerprints import FINGERPRINT_FIELDS, fingerprint, known_as
from napari_cellpheno.project.recipe import Optics, Recipe
from napari_cellpheno.project.storage.catalog import FIELD_JSON, PLATE_JSON, Catalog

_T = TypeVar("_T")
Sample = tuple[Field, dict[str, NDArray[Any]]]

SAMPLED_PIXELS = 30_000_000
_GOLDEN = (5**0.5 - 1) / 2


def scattered(items: Sequence[_T]) -> list[_T]:
    """A fixed order whose first few come from all over a plate."""
    # Even steps would keep landing in one column of the plate, often the controls.
    return [items[n] for n in np.argsort(np.arange(len(items)) * _GOLDEN % 1, kind="stable")]


def sample_fields(plate: Plate, most: int, *, stack: bool = False) -> Iterator[Sample]:
    """Readable fields from all over a plate: always the same ones, and fewer if they are large."""
    pixels, failure = 0, None
    for field in scattered(plate.fields):
        try:
            images = plate.read_field(field, stack=stack)
        except CellphenoError as error:
            failure = failure or error
            continue
        yield field, images
        most, pixels = most - 1, pixels + images[plate.channels[0]].size
        if not most or pixels > SAMPLED_PIXELS:
            return
    if not pixels:
        raise CellphenoError(f"No field of {plate.root} can be read. The first: {failure}")


def optics_of(plate: Plate, samples: Sequence[Sample]) -> Optics:
    types = {name: mode(each[name].dtype.name for _, each in samples) for name in plate.channels}
    return Optics(channels=plate.channels, pixel_size_um=plate.pixel_size_um, pixel_types=types)


def add_plate(catalog: Catalog, plate: Plate) -> int:
    """Add a plate, or bring the project's record of it up to date. Returns its id."""
    store = catalog.store
    first = store.setting("optics") is None
    samples = list(sample_fields(plate, 6 if first else FINGERPRINT_FIELDS))
    optics = optics_of(plate, samples)
    if first:
        dna, body = segmentation.propose_channels([each for _, each in samples], plate.channels)
    elif difference := optics.mismatch(catalog.optics):
        raise CellphenoError(
            f"{plate.root} has {difference}, so its cells cannot be compared with those in "
            f"{store.folder}. Give it a project of its own."
        )
    known = known_as(catalog, plate)
    with store.transaction() as database:
        if first:
            store.set_setting("optics", optics.model_dump())
            store.set_setting("recipe", Recipe(nuclei_channel=dna, cells_channel=body).model_dump())
        plate_id = known.id if known else _insert_plate(catalog, database, plate.name)
        [(name,)] = database.execute("SELECT name FROM plates WHERE id = ?", [plate_id])
        # Features are named in the order of the channels, so every plate takes the first one's.
        described = dataclasses.replace(
            plate, name=name, channels=catalog.optics.channels, fields=(), skipped=()
        )
        database.execute(
            "UPDATE plates SET description = ?, relative_root = ?, fingerprint = ? WHERE id = ?",
            [
                PLATE_JSON.dump_json(described).decode(),
                _relative(plate.root, store.folder),
                fingerprint(samples[:FINGERPRINT_FIELDS]),
                plate_id,
            ],
        )
        _write_fields(database, plate_id, plate.fields)
    return plate_id


def _insert_plate(catalog: Catalog, database: sqlite3.Connection, name: str) -> int:
    """A removed plate gives up its name, by which plate maps and label files mean the new one."""
    taken = {taken for (taken,) in database.execute("SELECT name FROM plates")}
    names = (name if copy == 1 else f"{name} ({copy})" for copy in count(1))
    free = next(each for each in names if each not in taken)
    if any(each.name == name for each in catalog.plates(removed=True)):
        database.execute("UPDATE plates SET name = ? WHERE name = ?", [free, name])
        free = name
    [(plate_id,)] = database.execute("INSERT INTO plates (name) VALUES (?) RETURNING id", [free])
    return int(plate_id)


def _write_fields(database: sqlite3.Connection, plate_id: int, fields: Sequence[Field]) -> None:
    """A field that the plate no longer has is dropped or, if work was put into it, left to fail."""
    database.execute(
        "UPDATE fields SET position = position - ? WHERE plate_id = ?", [1 << 32, plate_id]
    )
    database.executemany(
        """INSERT INTO fields (plate_id, position, name, well, site, time, description)
        VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (plate_id, name) DO UPDATE SET
        position = excluded.position, well = excluded.well, site = excluded.site,
        time = excluded.time, description = excluded.description""",
        (
            (plate_id, position, f.name, f.well, f.site, f.time, _as_json(f))
            for position, f in enumerate(fields)
        ),
    )
    database.execute(
        """DELETE FROM fields WHERE position < 0 AND corrected IS NULL
        AND id NOT IN (SELECT field_id FROM labels UNION SELECT field_id FROM audit)"""
    )
    database.execute(
        "UPDATE fields SET position = position + ?, recipe = NULL WHERE position < 0", [1 << 32]
    )


def _as_json(field: Field) -> str:
    return FIELD_JSON.dump_json(field, exclude_defaults=True).decode()


def _relative(root: Path, folder: Path) -> str:
    if root.anchor != folder.anchor:  # another Windows drive
        return root.as_posix()
    return Path(os.path.relpath(root, folder)).as_posix()
