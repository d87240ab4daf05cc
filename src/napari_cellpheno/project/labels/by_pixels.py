"""Finding the field of an exported label by its images, whatever it is called by now."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import pandas as pd

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.parallel import in_parallel
from napari_cellpheno.project.digests import digest_arrays
from napari_cellpheno.project.labels.finding import plates_named
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.wording import counted, first_few


class PixelFinder:
    """The field that a row of `table` means, by the digest in its column `pixels`."""

    def __init__(self, catalog: Catalog, table: pd.DataFrame) -> None:
        self._catalog = catalog
        named = table.reindex(columns=["plate", "field", "pixels"], fill_value="")
        named = named[named["pixels"] != ""].drop_duplicates()
        self._names_given = Counter(named["pixels"])
        self._fields: dict[str, list[FieldRecord]] = defaultdict(list)
        self._renamed: dict[str, None] = {}
        self._absent = 0
        fields = catalog.fields()
        for field in fields:
            if field.pixels:
                self._fields[field.pixels].append(field)
        # Fields that were never measured have to be read, and most still have their names.
        unread = [field for field in fields if not field.pixels]
        names = set(named["field"])
        self._read([field for field in unread if field.name in names])
        if self._names_given.keys() - self._fields.keys():
            self._read([field for field in unread if field.name not in names])

    def find(self, row: Any) -> list[FieldRecord]:
        """The one field with the row's images, or none. Among identical ones, its name decides."""
        alike = self._fields.get(row.pixels, [])
        found = [field for field in alike if field.name == row.field]
        if on_plate := plates_named(row.plate, {field.plate for field in found}):
            found = [field for field in found if field.plate in on_plate]
        elif self._names_given[row.pixels] == 1:
            found = found or alike
            if len(found) == 1:
                self._renamed[f"{row.plate} {row.field} is now {found[0]}"] = None
        else:
            found = []  # a namesake may be the twin that another row means
        self._absent += len(found) != 1
        return found if len(found) == 1 else []

    def notes(self) -> list[str]:
        """What the rows that were looked for came to, other than the fields that they name."""
        notes = []
        if self._renamed:
            fields = counted(len(self._renamed), "field")
            notes.append(f"Found {fields} by the images: {first_few(list(self._renamed), 3)}.")
        if self._absent:
            notes.append(
                f"The images of {counted(self._absent, 'row')} were replaced or are not in the "
                "project. To import by name anyway, delete the column named image."
            )
        return notes

    def _read(self, fields: Sequence[FieldRecord]) -> None:
        catalog = self._catalog
        plates = {plate.id: plate.source for plate in catalog.plates()}

        def pixels_of(field: FieldRecord) -> str:
            try:
                return digest_arrays(plates[field.plate_id].read_field(catalog.described(field)))
            except CellphenoError:
                return ""

        if fields:
            with closing(in_parallel(pixels_of, fields, None)) as finished:
                for field, pixels in finished:
                    self._fields[pixels].append(field)
