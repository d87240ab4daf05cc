"""The database's table of fields."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, TypeAlias

from pydantic import TypeAdapter

from napari_cellpheno.plates import Field
from napari_cellpheno.project.storage.database import Database
from napari_cellpheno.project.storage.records import FieldRecord, Outcome

IN_USE = "plate_id NOT IN (SELECT id FROM plates WHERE removed)"
"""The SQL condition that a field's plate is not removed."""

UserInput: TypeAlias = Literal["imported_masks", "corrected", "imported_cells"]
"""What the user can supply for a field."""

_FIELD_JSON = TypeAdapter(Field)

_EXPRESSIONS = {
    "plate": "plates.name",
    "state": """CASE WHEN recipe IS NOT ? THEN 'pending'
        WHEN error IS NULL THEN 'measured' ELSE 'failed' END""",
}
_RECORD_COLUMNS = ", ".join(
    _EXPRESSIONS.get(name, f"fields.{name}") for name in FieldRecord._fields
)
_OUT_OF_THE_WAY = 1 << 32


class FieldTable:
    """Queries on a project's fields. `recipe_digest` gives that of the present recipe."""

    def __init__(self, database: Database, recipe_digest: Callable[[], str]) -> None:
        self._database = database
        self._recipe_digest = recipe_digest
        self._listed: tuple[object, list[FieldRecord]] = (None, [])

    def in_use(self) -> list[FieldRecord]:
        """The fields of every plate that is not removed, in plate order."""
        # A large screen takes a tenth of a second to list, so it is kept until anyone writes.
        revision, fields = self._listed
        if revision != (latest := self._database.revision()):
            fields = self._select(IN_USE)
            self._listed = (latest, fields)
        return list(fields)

    def of_plate(self, plate_id: int) -> list[FieldRecord]:
        return self._select("plate_id = ?", plate_id)

    def with_id(self, field_id: int) -> FieldRecord | None:
        return next(iter(self._select("fields.id = ?", field_id)), None)

    def labelled(self) -> list[FieldRecord]:
        return self._select(f"fields.id IN (SELECT field_id FROM labels) AND {IN_USE}")

    def ids_with_cells(self) -> list[int]:
        query = f"""SELECT id FROM fields WHERE recipe IS ? AND error IS NULL AND cells > 0
            AND {IN_USE} ORDER BY plate_id, position"""
        return [row["id"] for row in self._database.rows(query, [self._recipe_digest()])]

    def wells(self, plate_id: int) -> list[str]:
        """The imaged wells of a plate, in plate order."""
        query = "SELECT well FROM fields WHERE plate_id = ? AND well != '' ORDER BY position"
        return list(dict.fromkeys(row["well"] for row in self._database.rows(query, [plate_id])))

    def source(self, field_id: int) -> Field:
        """Where a field's pixels are."""
        [row] = self._database.rows("SELECT description FROM fields WHERE id = ?", [field_id])
        return _FIELD_JSON.validate_json(row["description"])

    def sources(self, plate_id: int) -> tuple[Field, ...]:
        """The `source` of each field of a plate, in plate order."""
        query = "SELECT description FROM fields WHERE plate_id = ? ORDER BY position"
        rows = self._database.rows(query, [plate_id])
        return tuple(_FIELD_JSON.validate_json(row["description"]) for row in rows)

    def quality_scores(self, plate_id: int) -> dict[int, Any]:
        """The `Outcome.quality` of a plate's measured fields, by id."""
        query = "SELECT id, quality FROM fields WHERE plate_id = ? AND quality IS NOT NULL"
        rows = self._database.rows(query, [plate_id])
        return {row["id"]: json.loads(row["quality"]) for row in rows}

    def set_sources(self, plate_id: int, fields: Sequence[Field]) -> None:
        """Make these the fields of a plate.

        One that it no longer has is dropped or, if work was put into it, left to fail.
        """
        with self._database.transaction() as connection:
            connection.execute(
                "UPDATE fields SET position = position - ? WHERE plate_id = ?",
                [_OUT_OF_THE_WAY, plate_id],
            )
            connection.executemany(
                """INSERT INTO fields (plate_id, position, name, well, site, time, description)
                VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (plate_id, name) DO UPDATE SET
                position = excluded.position, well = excluded.well, site = excluded.site,
                time = excluded.time, description = excluded.description""",
                (
                    (plate_id, position, f.name, f.well, f.site, f.time, _as_json(f))
                    for position, f in enumerate(fields)
                ),
            )
            connection.execute(
                """DELETE FROM fields WHERE position < 0 AND corrected IS NULL
                AND id NOT IN (SELECT field_id FROM labels UNION SELECT field_id FROM audit)"""
            )
            self._make_pending("position < 0")
            connection.execute(
                "UPDATE fields SET position = position + ? WHERE position < 0", [_OUT_OF_THE_WAY]
            )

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
        """Record a field's measuring, unless its masks were changed meanwhile. Returns whether."""
        assignments = ", ".join(f"{column} = ?" for column in Outcome._fields)
        cursor = self._database.write(
            f"""UPDATE fields SET {assignments}, recipe = ?
            WHERE id = ? AND imported_masks IS ? AND corrected IS ?""",
            [*outcome, recipe_digest, field.id, field.imported_masks, field.corrected],
        )
        return cursor.rowcount > 0

    def set_predictions(self, fields: Iterable[FieldRecord]) -> None:
        """Store the `predictions` digest that each of these records holds."""
        with self._database.transaction() as connection:
            connection.executemany(
                "UPDATE fields SET predictions = ? WHERE id = ?",
                [(field.predictions, field.id) for field in fields],
            )

    def _make_pending(self, condition: str, *values: object) -> None:
        self._database.write(f"UPDATE fields SET recipe = NULL WHERE {condition}", values)

    def _select(self, condition: str, *values: object) -> list[FieldRecord]:
        query = f"""SELECT {_RECORD_COLUMNS} FROM fields JOIN plates ON plates.id = plate_id
            WHERE {condition} ORDER BY plate_id, position"""
        rows = self._database.rows(query, [self._recipe_digest(), *values])
        return list(map(FieldRecord._make, rows))


def _as_json(field: Field) -> str:
    return _FIELD_JSON.dump_json(field, exclude_defaults=True).decode()
