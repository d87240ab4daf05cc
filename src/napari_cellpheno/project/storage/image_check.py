"""Keeping the table of fields true to the images on disk."""

import dataclasses
import threading
import time
from collections.abc import Callable, Sequence

from napari_cellpheno.files import WriteError
from napari_cellpheno.plates import Field, Plate
from napari_cellpheno.progress import Progress, silent
from napari_cellpheno.project.recipe import Recipe
from napari_cellpheno.project.storage.database import Database
from napari_cellpheno.project.storage.field_identity import Match, match_fields, may_differ
from napari_cellpheno.project.storage.records import FieldRecord, ImageDigests, StoredField
from napari_cellpheno.project.storage.tables.field_table import FieldTable
from napari_cellpheno.project.storage.tables.plate_table import PlateTable

# Results are asked for at every step of a slider, and a large screen's files take seconds to list.
_SLOW_CHECK_S = 0.5
_MANY_FIELDS = 5000
_SLOW_CHECK_HOLDS_S = 60


class ImageCheck:
    """Follows renamed images, and retires the fields whose images were replaced."""

    def __init__(
        self,
        database: Database,
        plates: PlateTable,
        fields: FieldTable,
        recipe: Callable[[], Recipe],
    ) -> None:
        self._database = database
        self._plates = plates
        self._fields = fields
        self._recipe = recipe
        self._lock = threading.RLock()
        self._holds_until = 0.0

    def check_all(self, progress: Progress = silent, *, unless_recent: bool = False) -> None:
        """`check` every plate in use. With `unless_recent`, a slow check is not soon repeated."""
        start = time.monotonic()
        if unless_recent and start < self._holds_until:
            return
        for plate_id in self._plates.ids(removed=False):
            self.check(plate_id, progress)
        end = time.monotonic()
        is_slow = end - start > _SLOW_CHECK_S or len(self._fields.in_use()) > _MANY_FIELDS
        self._holds_until = end + _SLOW_CHECK_HOLDS_S if is_slow else 0.0

    def check(self, plate_id: int, progress: Progress = silent) -> None:
        """Compare a plate's fields with their files. Each with other pixels becomes a new field."""
        with self._lock:
            plate = self._plates.source(plate_id)
            if not plate.root.exists():
                return
            is_touched = any(may_differ(plate, each) for each in self._fields.file_states(plate_id))
            if not (is_touched or self._fields.has_retired_work(plate_id)):
                return
            rows = self._fields.stored(plate_id)
            fields = tuple(row.source for row in rows if not row.retired)
            matches = self._match(plate_id, plate, fields, rows, progress)
            is_stale = any(match.changes_results for match in matches)
            try:
                if is_stale or any(match.digests for match in matches):
                    self._store(plate_id, rows, matches)
            except WriteError:
                if is_stale:  # otherwise only the files' new times go unrecorded
                    raise

    def check_field(self, field: FieldRecord) -> None:
        """`check`, reading this field alone unless it turns out to have changed."""
        with self._lock:
            rows = self._fields.stored(field.plate_id, field.id)
            plate = self._plates.source(field.plate_id)
            [match] = self._match(field.plate_id, plate, (rows[0].source,), rows, silent)
            if match.changes_results:
                self.check(field.plate_id)
            elif match.digests:
                self._fields.set_image_digests(field.id, match.digests)

    def set_fields(self, plate_id: int, plate: Plate) -> None:
        """Make the fields of `plate` those of a project's plate, each with its own row."""
        with self._lock:
            rows = self._fields.stored(plate_id)
            self._store(plate_id, rows, self._match(plate_id, plate, plate.fields, rows, silent))

    def keep_work(self, plate_id: int) -> list[FieldRecord]:
        """Give retired fields with work the images that replaced theirs. Returns those fields."""
        with self._lock:
            rows = self._fields.stored(plate_id)
            retired = {row.source.name: row for row in rows if row.retired and row.has_work}
            matches, kept = [], []
            for row in (row for row in rows if not row.retired):
                match = Match(row.source, row)
                earlier = retired.get(row.source.name)
                if earlier and not row.has_work and earlier.source.well == row.source.well:
                    match = Match(row.source, earlier, ImageDigests())
                    kept.append(earlier.id)
                matches.append(match)
            with self._database.transaction():
                self._store(plate_id, rows, matches)
                for field_id in kept:
                    self._fields.make_pending(field_id)
            return [field for field in self._fields.of_plate(plate_id) if field.id in kept]

    def _match(
        self,
        plate_id: int,
        plate: Plate,
        fields: tuple[Field, ...],
        rows: Sequence[StoredField],
        progress: Progress,
    ) -> list[Match]:
        estimate = self._plates.value(plate_id, "calibration").get("nuclei", {})
        recipe = self._recipe().calibrated(estimate.get("value", {}))
        return match_fields(dataclasses.replace(plate, fields=fields), rows, recipe, progress)

    def _store(self, plate_id: int, rows: Sequence[StoredField], matches: Sequence[Match]) -> None:
        table = self._fields
        with self._database.transaction():
            if table.count(plate_id) != len(rows):
                raise WriteError(
                    "Another window or command has just changed this plate's fields. Try again."
                )
            table.arrange(
                plate_id, [(match.field, match.row and match.row.id) for match in matches]
            )
            for match, field in zip(matches, table.of_plate(plate_id), strict=True):
                if match.digests:
                    table.set_image_digests(field.id, match.digests)
                elif match.row and match.changes_results:
                    table.make_pending(field.id)
