"""`Catalog`: the owner of a project's database, and the way to each field's files."""

import dataclasses
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from numpy.typing import NDArray

from napari_cellpheno import segmentation
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import Field, Plate
from napari_cellpheno.project.digests import digest
from napari_cellpheno.project.recipe import Optics, Recipe, deciding_results
from napari_cellpheno.project.storage.backups import BackupSchedule
from napari_cellpheno.project.storage.database import Database, create_database
from napari_cellpheno.project.storage.field_files import Cells, Mask, Place, PlateKey, read_masks
from napari_cellpheno.project.storage.field_identity import may_differ
from napari_cellpheno.project.storage.folder import FieldFile, field_path, is_project
from napari_cellpheno.project.storage.history import History
from napari_cellpheno.project.storage.image_check import ImageCheck
from napari_cellpheno.project.storage.records import FieldRecord, PlateRecord
from napari_cellpheno.project.storage.tables.field_table import FieldTable
from napari_cellpheno.project.storage.tables.label_tables import LabelTables
from napari_cellpheno.project.storage.tables.plate_table import PlateTable

if TYPE_CHECKING:
    from napari_cellpheno.features.subcellular import Found

SettingName: TypeAlias = Literal[
    "identity",
    "name",
    "channels",
    "optics",
    "recipe",
    "table_columns",
    "ignored",
    "inputs",
    "results",
    "final_model",
    "align_by",
]
"""What a project keeps once, each as a JSON value."""


class Catalog:
    """A project's plates and fields, and each field's images, masks and cells.

    All SQL is in the tables that it holds, so no other package knows the schema.
    """

    def __init__(self, folder: Path, *, create: bool = False, read_only: bool = False) -> None:
        if create and not is_project(folder):
            create_database(folder)
        self.folder = folder
        self._database = Database(folder, read_only=read_only)
        self.plate_table = PlateTable(self._database, folder)
        self.field_table = FieldTable(self._database, lambda: self.recipe_digest)
        self.label_tables = LabelTables(self._database)
        self.image_check = ImageCheck(
            self._database, self.plate_table, self.field_table, lambda: self.recipe
        )
        self._backups = BackupSchedule(folder)
        self._database.on_change = self._backups.after_change
        self.history = History(self._database)
        self._cell_mask = lru_cache(maxsize=2)(lambda path: read_masks(path, "Cells")["Cells"])

    def close(self) -> None:
        self._database.close()
        self._backups.catch_up()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All of the block's changes reach the disk, or none. Inner blocks join the outer one."""
        with self._database.transaction():
            yield

    def setting(self, name: SettingName) -> Any:
        """A value that the project keeps; None if it has not been set."""
        rows = self._database.rows("SELECT value FROM settings WHERE name = ?", [name])
        return json.loads(rows[0]["value"]) if rows else None

    def set_setting(self, name: SettingName, value: object) -> None:
        statement = "REPLACE INTO settings (name, value) VALUES (?, ?)"
        self._database.write(statement, [name, json.dumps(value)])

    @property
    def recipe(self) -> Recipe:
        """How the project's fields are segmented and measured."""
        return Recipe.model_validate(self._required("recipe"))

    def set_recipe(self, recipe: Recipe) -> None:
        """Store the recipe. Fields that were measured another way become pending."""
        if recipe != self.recipe:
            self.set_setting("recipe", recipe.model_dump())

    @property
    def recipe_digest(self) -> str:
        """The digest of the recipe as stored, so that a release's new settings expire nothing."""
        return digest(deciding_results(self.setting("recipe") or {}))

    @property
    def optics(self) -> Optics:
        """The channels, pixel size and pixel types that all of the project's plates have."""
        return Optics.model_validate(self._required("optics"))

    @property
    def channel_names(self) -> dict[str, str]:
        """What the user calls the channels that were renamed, by their names in `optics`."""
        looks = self.setting("channels") or {}
        return {own: look["name"] for own, look in looks.items() if look.get("name", own) != own}

    def _required(self, name: SettingName) -> Any:
        value = self.setting(name)
        if value is None:
            raise CellphenoError(
                f"{self.folder} has no plate yet. Add one: `cellpheno run PLATE -o PROJECT`."
            )
        return value

    def plates(self, *, removed: bool = False) -> list[PlateRecord]:
        """The project's plates, in the order of adding.

        Parameters
        ----------
        removed
            List those that were removed, in place of those in use.
        """
        return [self.plate(plate_id) for plate_id in self.plate_table.ids(removed=removed)]

    def plate(self, plate_id: int) -> PlateRecord:
        """The plate with that id."""
        table = self.plate_table
        plate_map = table.value(plate_id, "plate_map")
        return PlateRecord(plate_id, self.source(plate_id), plate_map, table.is_removed(plate_id))

    def plate_named(self, name: str, *, removed: bool = False) -> PlateRecord:
        """The plate with that name, among those in use or else the removed ones."""
        known = {plate.name: plate for plate in self.plates(removed=removed)}
        if name not in known:
            kind = "removed plate" if removed else "plate"
            remedy = f"Give one of: {', '.join(known)}." if known else "It has none."
            raise CellphenoError(f'{self.folder} has no {kind} "{name}". {remedy}')
        return known[name]

    def source(self, plate_id: int) -> Plate:
        """The plate, without its fields, rooted where its images are now."""
        return self.plate_table.source(plate_id)

    def whole_plate(self, plate_id: int) -> Plate:
        """`source`, with the plate's fields."""
        return dataclasses.replace(self.source(plate_id), fields=self.field_table.sources(plate_id))

    def fields(self, plate_id: int | None = None) -> list[FieldRecord]:
        """The project's fields, in plate order.

        Parameters
        ----------
        plate_id
            List one plate's fields. By default those of every plate in use are listed.
        """
        if plate_id is None:
            return self.field_table.in_use()
        return self.field_table.of_plate(plate_id)

    def measured_fields(self) -> list[FieldRecord]:
        """The fields that results come from. Refuses while some have not been tried."""
        self.image_check.check_all(unless_recent=True)
        fields = self.fields()
        if pending := sum(field.state == "pending" for field in fields):
            raise CellphenoError(
                f"{pending:,} of the {len(fields):,} fields in {self.folder} are not measured with "
                "its present settings and images. Segment and measure them first (`cellpheno run`)."
            )
        if measured := [field for field in fields if field.measured]:
            return measured
        raise CellphenoError(f"No field of {self.folder} could be measured. Check its images.")

    def ids_with_cells(self) -> list[int]:
        """The ids of the measured fields that hold any cell, in plate order."""
        return self.field_table.ids_with_cells()

    def labelled_fields(self) -> list[FieldRecord]:
        """The fields in use that have a label, in plate order."""
        return self.field_table.labelled()

    def field(self, field_id: int) -> FieldRecord:
        """The field with that id, as it is now."""
        found = self.field_table.with_id(field_id)
        if found is None:
            raise CellphenoError(f"{self.folder} has no field {field_id}. Open it again.")
        return found

    def described(self, field: FieldRecord) -> Field:
        """The field as its plate describes it: with the files that hold its pixels."""
        return self.field_table.source(field.id)

    def quality_flags(self, plate_id: int) -> dict[int, tuple[str, ...]]:
        """What is wrong with the images of a plate's doubtful fields, by field id."""
        scores = self.field_table.quality_scores(plate_id)
        flags = segmentation.flag_fields(list(scores.values()))
        return {field_id: found for field_id, found in zip(scores, flags, strict=True) if found}

    def path(self, field: FieldRecord, kind: FieldFile) -> Path:
        """The path of one of a field's files."""
        return field_path(self.folder, kind, field.id, getattr(field, kind))

    def images(self, field: FieldRecord) -> dict[str, NDArray[Any]]:
        """A field's images.

        Parameters
        ----------
        field
            One of `fields`.

        Returns
        -------
        dict
            An array for each channel: (z, y, x) if the recipe keeps stacks whole, else (y, x).
        """
        whole = self.recipe.stack.whole_stacks
        return self.source(field.plate_id).read_field(self.described(field), stack=whole)

    def has_changed(self, field: FieldRecord) -> bool:
        """Whether a field's files look replaced. Archiving them away changes nothing."""
        [row] = self.field_table.stored(field.plate_id, field.id)
        # Format 1 has no stricter digest to compare, and viewing a field should not write one.
        row = row._replace(has_work=row.has_work and row.file_changes is not None)
        return may_differ(self.source(field.plate_id), row.file_state)

    def masks(self, field: FieldRecord) -> dict[str, Mask]:
        """A field's label images.

        Parameters
        ----------
        field
            One of `fields` that is measured.

        Returns
        -------
        dict
            "Cells" and, if there are any, "Nuclei". A nucleus has the number of its cell.
        """
        return read_masks(self.path(_measured(field), "masks"))

    def cell_mask(self, field: FieldRecord) -> Mask:
        """The "Cells" mask, kept at hand between clicks. Do not change it."""
        mask: Mask = self._cell_mask(self.path(_measured(field), "masks"))
        return mask

    def cell_at(self, field: FieldRecord, place: Place) -> int:
        """The number of the cell at a place; 0 if there is none."""
        return place.cell_in(self.cell_mask(field))

    def cells(self, field: FieldRecord, *, features: bool = True) -> Cells:
        """A field's table of cells.

        Parameters
        ----------
        field
            One of `fields` that is measured.
        features
            Read the features too. Numbers and positions alone are much quicker to read.
        """
        cells = Cells.read(self.path(_measured(field), "features"), features=features)
        return replace(cells, plate=PlateKey(self.folder, field.plate_id))

    def objects(self, field: FieldRecord) -> "dict[str, Found]":
        """A field's spots, micronuclei and imported objects.

        Parameters
        ----------
        field
            One of `fields` that is measured.

        Returns
        -------
        dict
            Arrays with a row for each object, by the name of their kind. Each kind's
            `labels(shape)` gives its label image.
        """
        from napari_cellpheno.project.storage.object_files import read_objects

        if not self.recipe.subcellular:
            return {}
        stored, _ = read_objects(self.path(_measured(field), "objects"))
        return {name: kind.found for name, kind in stored.items()}

    def protect(self, *files: str | PathLike[str]) -> None:
        """Remember files as the user's inputs, which no export may replace."""
        inputs = {*(self.setting("inputs") or ()), *(str(Path(file).resolve()) for file in files)}
        self.set_setting("inputs", sorted(inputs))

    def export_path(self, file: str | PathLike[str]) -> Path:
        """The absolute path of an export, or a refusal if that is one of the user's inputs."""
        path = Path(file).expanduser().resolve()
        inputs = map(Path, self.setting("inputs") or [])
        if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
            raise CellphenoError(f"{path} is one of this project's inputs. Export to another name.")
        return path


def _measured(field: FieldRecord) -> FieldRecord:
    if not field.measured:
        raise CellphenoError(f"{field} is not measured yet. Segment and measure the plate first.")
    return field
