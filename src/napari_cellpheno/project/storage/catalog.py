"""Looking up a project's plates and fields, and reading what belongs to a field."""

import dataclasses
import json
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from pydantic import TypeAdapter

from napari_cellpheno import segmentation
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import Field, Plate
from napari_cellpheno.project.digests import digest, digest_files
from napari_cellpheno.project.recipe import Optics, Recipe
from napari_cellpheno.project.storage.database import Store
from napari_cellpheno.project.storage.field_files import Cells, Mask, Place, read_masks
from napari_cellpheno.project.storage.records import FieldRecord, PlateRecord, Result, result_path

PLATE_JSON = TypeAdapter(Plate)
FIELD_JSON = TypeAdapter(Field)

REMOVED = "removed plate "
"""Followed by a plate's id, the name of the setting that marks it as removed."""
_REMOVED_IDS = f"SELECT id FROM plates WHERE '{REMOVED}' || id IN (SELECT name FROM settings)"
IN_USE = f"plate_id NOT IN ({_REMOVED_IDS})"
"""The SQL condition that a field's plate is not removed."""

_FIELDS = """
SELECT fields.id, plate_id, plates.name, fields.name, well, site, time,
    CASE WHEN recipe IS NOT ? THEN 'pending' WHEN error IS NULL THEN 'measured' ELSE 'failed' END,
    given, corrected, given_cells, files, masks, features, predictions, cells, error
FROM fields JOIN plates ON plates.id = plate_id
"""


class Catalog:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._cell_mask = lru_cache(maxsize=2)(lambda path: read_masks(path, "Cells")["Cells"])
        self._all_fields = lru_cache(maxsize=1)(lambda writes: self._fields(IN_USE, []))

    @property
    def recipe(self) -> Recipe:
        return Recipe.model_validate(self._required("recipe"))

    def set_recipe(self, recipe: Recipe) -> None:
        """Fields measured another way become pending."""
        if recipe != self.recipe:
            self.store.set_setting("recipe", recipe.model_dump())

    @property
    def recipe_digest(self) -> str:
        # Of the stored text, so that a later release's new settings make nothing stale.
        return digest(self.store.setting("recipe"))

    @property
    def optics(self) -> Optics:
        return Optics.model_validate(self._required("optics"))

    def _required(self, name: str) -> Any:
        if (value := self.store.setting(name)) is None:
            raise CellphenoError(
                f"{self.store.folder} has no plate yet. Add one: `cellpheno run PLATE -o PROJECT`."
            )
        return value

    def plates(self, *, removed: bool = False) -> list[PlateRecord]:
        """Those in use, or else those that were removed."""
        query = f"SELECT id FROM plates WHERE (id IN ({_REMOVED_IDS})) = ? ORDER BY id"
        return [self.plate(each) for (each,) in self.store.rows(query, [removed])]

    def plate(self, plate_id: int) -> PlateRecord:
        query = f"SELECT plate_map, id IN ({_REMOVED_IDS}) FROM plates WHERE id = ?"
        [(plate_map, removed)] = self.store.rows(query, [plate_id])
        return PlateRecord(plate_id, self.source(plate_id), json.loads(plate_map), bool(removed))

    def plate_named(self, name: str, *, removed: bool = False) -> PlateRecord:
        known = {plate.name: plate for plate in self.plates(removed=removed)}
        if name not in known:
            kind = "removed plate" if removed else "plate"
            remedy = f"Give one of: {', '.join(known)}." if known else "It has none."
            raise CellphenoError(f'{self.store.folder} has no {kind} "{name}". {remedy}')
        return known[name]

    def source(self, plate_id: int) -> Plate:
        """The plate, without its fields, rooted where its images are now."""
        [(name, description, relative)] = self.store.rows(
            "SELECT name, description, relative_root FROM plates WHERE id = ?", [plate_id]
        )
        plate = dataclasses.replace(PLATE_JSON.validate_json(description), name=name)
        beside = (self.store.folder / relative).resolve()
        inside = beside.is_relative_to(self.store.folder)
        if inside or (not plate.root.exists() and beside.exists()):
            return dataclasses.replace(plate, root=beside)  # they moved with the project
        return plate

    def whole_plate(self, plate_id: int) -> Plate:
        query = "SELECT description FROM fields WHERE plate_id = ? ORDER BY position"
        fields = (FIELD_JSON.validate_json(row[0]) for row in self.store.rows(query, [plate_id]))
        return dataclasses.replace(self.source(plate_id), fields=tuple(fields))

    def fields(self, plate_id: int | None = None) -> list[FieldRecord]:
        """In plate order: those of every plate in use, or one plate's."""
        if plate_id is not None:
            return self._fields("plate_id = ?", [plate_id])
        # A large screen takes a tenth of a second to list, so it is kept until anyone writes.
        [writes] = self.store.rows("SELECT total_changes(), * FROM pragma_data_version")
        return list(self._all_fields(writes))

    def ids_with_cells(self) -> list[int]:
        """Of the measured fields that hold any, in plate order."""
        query = f"""SELECT id FROM fields WHERE recipe IS ? AND error IS NULL AND cells > 0
            AND {IN_USE} ORDER BY plate_id, position"""
        return [field_id for (field_id,) in self.store.rows(query, [self.recipe_digest])]

    def labelled_fields(self) -> list[FieldRecord]:
        return self._fields(f"fields.id IN (SELECT field_id FROM labels) AND {IN_USE}", [])

    def field(self, field_id: int) -> FieldRecord:
        found = self._fields("fields.id = ?", [field_id])
        if not found:
            raise CellphenoError(f"{self.store.folder} has no field {field_id}. Open it again.")
        return found[0]

    def _fields(self, condition: str, values: Sequence[object]) -> list[FieldRecord]:
        query = f"{_FIELDS} WHERE {condition} ORDER BY plate_id, position"
        return list(map(FieldRecord._make, self.store.rows(query, [self.recipe_digest, *values])))

    def described(self, field: FieldRecord) -> Field:
        [(description,)] = self.store.rows(
            "SELECT description FROM fields WHERE id = ?", [field.id]
        )
        return FIELD_JSON.validate_json(description)

    def quality_flags(self, plate_id: int) -> dict[int, tuple[str, ...]]:
        """By field id, what is wrong with the images of a plate's doubtful fields."""
        query = "SELECT id, quality FROM fields WHERE plate_id = ? AND quality IS NOT NULL"
        scores = {
            field_id: json.loads(text) for field_id, text in self.store.rows(query, [plate_id])
        }
        flags = segmentation.flag_fields(list(scores.values()))
        return {field_id: found for field_id, found in zip(scores, flags, strict=True) if found}

    def path(self, field: FieldRecord, result: Result) -> Path:
        return result_path(self.store.folder, result, field.id, getattr(field, result))

    def images(self, field: FieldRecord) -> dict[str, NDArray[Any]]:
        """By channel: (z, y, x) if the recipe keeps stacks whole, else (y, x)."""
        whole = self.recipe.stack.whole_stacks
        return self.source(field.plate_id).read_field(self.described(field), stack=whole)

    def has_changed(self, field: FieldRecord) -> bool:
        """Whether a measured field's files look replaced. Archiving them away changes nothing."""
        files = self.source(field.plate_id).files(self.described(field))
        return digest_files(files) not in (None, field.files)

    def masks(self, field: FieldRecord) -> dict[str, Mask]:
        return read_masks(self.path(_measured(field), "masks"))

    def cell_mask(self, field: FieldRecord) -> Mask:
        """The "Cells" mask, kept at hand between clicks. Do not change it."""
        mask: Mask = self._cell_mask(self.path(_measured(field), "masks"))
        return mask

    def cell_at(self, field: FieldRecord, place: Place) -> int:
        return place.cell_in(self.cell_mask(field))

    def cells(self, field: FieldRecord, *, features: bool = True) -> Cells:
        return Cells.read(self.path(_measured(field), "features"), features=features)


def _measured(field: FieldRecord) -> FieldRecord:
    if not field.measured:
        raise CellphenoError(f"{field} is not measured yet. Segment and measure the plate first.")
    return field
