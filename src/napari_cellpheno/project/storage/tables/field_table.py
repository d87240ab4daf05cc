"""The database's table of fields."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypeVar

from pydantic import TypeAdapter
from pydantic_core import from_json

from napari_cellpheno.plates import Field
from napari_cellpheno.project.storage.database import Database
from napari_cellpheno.project.storage.records import (
    FieldRecord,
    FileState,
    ImageDigests,
    Outcome,
    StoredField,
)

ON_REMOVED_PLATE = "plate_id IN (SELECT id FROM plates WHERE removed)"
IN_USE = f"NOT retired AND NOT {ON_REMOVED_PLATE}"
"""The SQL condition that a field is neither retired nor on a removed plate."""

UserInput: TypeAlias = Literal["imported_masks", "corrected", "imported_cells"]
"""What the user can supply for a field."""

_T = TypeVar("_T")

_FIELD_JSON = TypeAdapter(Field)

_EXPRESSIONS = {
    "plate": "plates.name",
    "state": """CASE WHEN retired THEN 'retired' WHEN recipe IS NOT ? THEN 'pending'
        WHEN error IS NULL THEN 'measured' ELSE 'failed' END""",
}
_RECORD_COLUMNS = ", ".join(
    _EXPRESSIONS.get(name, f"fields.{name}") for name in FieldRecord._fields
)
_HAS_WORK = """corrected IS NOT NULL OR EXISTS (SELECT 1 FROM labels WHERE field_id = fields.id)
    OR EXISTS (SELECT 1 FROM audit WHERE field_id = fields.id)"""
_OF_PLATE = "plate_id = ? AND NOT retired"


class FieldTable:
    """Queries on a project's fields. `recipe_digest` gives that of the present recipe."""

    def __init__(self, database: Database, recipe_digest: Callable[[], str]) -> None:
        self._database = database
        self._recipe_digest = recipe_digest
        self._listed: tuple[object, dict[object, Any]] = (None, {})
        stored = [name for name in FieldRecord._fields if name not in _EXPRESSIONS]
        database.watch("fields", [*stored, "position", "recipe", "retired"])
        database.watch("plates", ["name", "removed", "plate_map", "roles"])

    def in_use(self) -> list[FieldRecord]:
        """The fields of every plate that is not removed, in plate order."""
        return self._kept(IN_USE)

    def of_plate(self, plate_id: int) -> list[FieldRecord]:
        return self._kept(_OF_PLATE, plate_id)

    def with_id(self, field_id: int) -> FieldRecord | None:
        return next(iter(self._select("fields.id = ?", field_id)), None)

    def labelled(self) -> list[FieldRecord]:
        return self._select(f"fields.id IN (SELECT field_id FROM labels) AND {IN_USE}")

    def ids_with_cells(self) -> list[int]:
        return [field.id for field in self.in_use() if field.cells and field.measured]

    def wells(self, plate_id: int) -> list[str]:
        """The imaged wells of a plate, in plate order."""
        return list(dict.fromkeys(field.well for field in self.of_plate(plate_id) if field.well))

    def source(self, field_id: int) -> Field:
        """Where a field's pixels are."""
        [row] = self._database.rows("SELECT description FROM fields WHERE id = ?", [field_id])
        return _FIELD_JSON.validate_json(row["description"])

    def sources(self, plate_id: int) -> tuple[Field, ...]:
        """The `source` of each field of a plate, in plate order."""
        query = f"SELECT description FROM fields WHERE {_OF_PLATE} ORDER BY position"
        rows = self._database.rows(query, [plate_id])
        return tuple(_FIELD_JSON.validate_json(row["description"]) for row in rows)

    def quality_scores(self, plate_id: int) -> dict[int, Any]:
        """The `Outcome.quality` of a plate's measured fields, by id."""
        query = f"SELECT id, quality FROM fields WHERE {_OF_PLATE} AND quality IS NOT NULL"
        rows = self._database.rows(query, [plate_id])
        return {row["id"]: json.loads(row["quality"]) for row in rows}

    def stored(self, plate_id: int, field_id: int | None = None) -> list[StoredField]:
        """Every row of a plate in plate order, retired ones included; or one of them."""
        condition = "plate_id = ?" if field_id is None else "fields.id = ?"
        query = f"""SELECT {_RECORD_COLUMNS}, fields.description, file_changes, {_HAS_WORK}
            FROM fields JOIN plates ON plates.id = plate_id
            WHERE {condition} ORDER BY position, fields.id"""
        rows = self._database.rows(query, [self._recipe_digest(), field_id or plate_id])
        return [
            StoredField(
                FieldRecord(*record), _FIELD_JSON.validate_json(source), changes, bool(work)
            )
            for *record, source, changes, work in rows
        ]

    def file_states(self, plate_id: int) -> Iterator[FileState]:
        """The `file_state` of each field of a plate, much sooner than by `stored`."""
        query = f"""SELECT description, files, pixels, file_changes, {_HAS_WORK}
            FROM fields WHERE {_OF_PLATE}"""
        for description, files, pixels, changes, work in self._database.rows(query, [plate_id]):
            field = from_json(description)
            sources = *field["sources"], *field.get("rounds", ())
            names = dict.fromkeys(name for source in sources for name in source["files"])
            yield FileState(list(names), files, pixels, changes, bool(work))

    def has_retired_work(self, plate_id: int) -> bool:
        query = f"SELECT 1 FROM fields WHERE plate_id = ? AND retired AND ({_HAS_WORK}) LIMIT 1"
        return bool(self._database.rows(query, [plate_id]))

    def count(self, plate_id: int) -> int:
        """How many rows a plate has, retired ones included."""
        query = "SELECT COUNT(*) AS total FROM fields WHERE plate_id = ?"
        return int(self._database.rows(query, [plate_id])[0]["total"])

    def arrange(self, plate_id: int, fields: Sequence[tuple[Field, int | None]]) -> None:
        """Give a plate these fields, each in the row with that id or a new one. Others retire."""
        with self._database.transaction() as connection:
            # Names are unique, and one field may be about to take another's.
            connection.execute(
                f"UPDATE fields SET retired = 1, name = name || ' #' || id WHERE {_OF_PLATE}",
                [plate_id],
            )
            connection.executemany(
                """INSERT INTO fields (id, plate_id, position, name, well, site, time, description)
                VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET retired = 0,
                position = excluded.position, name = excluded.name, well = excluded.well,
                site = excluded.site, time = excluded.time, description = excluded.description""",
                (
                    (row_id, plate_id, position, f.name, f.well, f.site, f.time, _as_json(f))
                    for position, (f, row_id) in enumerate(fields)
                ),
            )

    def set_image_digests(self, field_id: int, digests: ImageDigests) -> None:
        self._database.update("fields", field_id, **digests._asdict())

    def result_files(self) -> dict[int, str | None]:
        """The `Outcome.result_files` of every field, by id."""
        rows = self._database.rows("SELECT id, result_files FROM fields")
        return {row["id"]: row["result_files"] for row in rows}

    def set_result_files(self, digests: Mapping[int, str]) -> None:
        with self._database.transaction():
            for field_id, files in digests.items():
                self._database.update("fields", field_id, result_files=files)

    def make_pending(self, field_id: int) -> None:
        self._make_pending("id = ?", field_id)

    def set_input(self, field_id: int, kind: UserInput, digest: str | None) -> None:
        """Record what the user supplied for a field, which becomes pending if that is new."""
        with self._database.transaction():
            self._make_pending(f"id = ? AND {kind} IS NOT ?", field_id, digest)
            self._database.update("fields", field_id, **{kind: digest})

    def drop_imports(self) -> None:
        """Forget every imported mask and table. Their fields become pending."""
        with self._database.transaction() as connection:
            self._make_pending("imported_masks IS NOT NULL OR imported_cells IS NOT NULL")
            connection.execute("UPDATE fields SET imported_masks = NULL, imported_cells = NULL")

    def expire(self, plate_id: int) -> None:
        """Make every field of a plate pending."""
        self._make_pending("plate_id = ?", plate_id)

    def set_outcome(self, field: FieldRecord, outcome: Outcome, recipe_digest: str) -> bool:
        """Record a field's measuring, unless it has other masks or images by now. Says whether."""
        values = outcome._asdict()
        images = values.pop("images")
        with self._database.transaction():
            query = "SELECT retired, imported_masks, corrected, pixels FROM fields WHERE id = ?"
            [(retired, *inputs, pixels)] = self._database.rows(query, [field.id])
            if retired or inputs != [field.imported_masks, field.corrected]:
                return False
            if pixels and images.pixels not in (None, pixels):
                # Its files changed unnoticed. Forgetting their times has them checked.
                self._database.update("fields", field.id, files=None, recipe=None)
                return False
            values |= images._replace(pixels=images.pixels or pixels)._asdict()
            self._database.update("fields", field.id, recipe=recipe_digest, **values)
        return True

    def set_predictions(self, fields: Iterable[FieldRecord]) -> None:
        """Store the `predictions` digest that each of these records holds."""
        with self._database.transaction() as connection:
            connection.executemany(
                "UPDATE fields SET predictions = ? WHERE id = ?",
                [(field.predictions, field.id) for field in fields],
            )

    def _make_pending(self, condition: str, *values: object) -> None:
        self._database.write(f"UPDATE fields SET recipe = NULL WHERE {condition}", values)

    def _kept(self, condition: str, *values: object) -> list[FieldRecord]:
        """`_select`, kept until a field changes: listing a screen takes a tenth of a second."""
        return list(self.kept((condition, values), lambda: self._select(condition, *values)))

    def kept(self, key: object, make: Callable[[], _T]) -> _T:
        """What `make` gave for a key, until a field, the recipe, a plate map or a role changes."""
        revision, made = self._listed
        if revision != (latest := (self._database.revision(), self._recipe_digest())):
            made = {}
            self._listed = latest, made
        if key not in made:
            made[key] = make()
        found: _T = made[key]
        return found

    def _select(self, condition: str, *values: object) -> list[FieldRecord]:
        query = f"""SELECT {_RECORD_COLUMNS} FROM fields JOIN plates ON plates.id = plate_id
            WHERE {condition} ORDER BY plate_id, position"""
        rows = self._database.rows(query, [self._recipe_digest(), *values])
        return list(map(FieldRecord._make, rows))


def _as_json(field: Field) -> str:
    return _FIELD_JSON.dump_json(field, exclude_defaults=True).decode()
