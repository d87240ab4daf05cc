"""Finding the plates and fields that the rows of a user's table mean."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.times import DATE, in_unit, written_time
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.wording import first_few

_BARE_TIME = re.compile(r"(?:t|tp|time(?:point)?|frame)?_?(\d+(?:[.,]\d+)?)", re.IGNORECASE)


def plate_key(name: str) -> str:
    """One spelling for "Plate 01", "plate1", an Echo's "Destination[1]" and a bare "1"."""
    key = unicodedata.normalize("NFKC", name).casefold().strip()
    return re.sub(r"^(?:plate[ _#-]*|destination\[)?0*(\d+)(?:\.0|\])?$", r"\1", key)


def plates_named(written: str, names: Iterable[str]) -> list[str]:
    """The names that a table's plate means: the same one, or else those spelt otherwise."""
    names = list(names)
    exact = [name for name in names if name.casefold() == written.casefold()]
    return exact or [name for name in names if plate_key(name) == plate_key(written)]


def place_of(row: Any) -> str:
    """Where a row says that it belongs, for messages."""
    site = "" if math.isnan(row.site) else f"site {row.site:g}"
    time = getattr(row, "time", "") and f"at time {row.time}"
    return " ".join(filter(None, [row.plate, row.field or row.well, site, time]))


class FieldFinder:
    """The fields that a row of `table` means, by its plate, well, site, field and any time.

    `notes` gains a sentence for each plate on which the times meant nothing.
    """

    def __init__(self, catalog: Catalog, file: Path, table: pd.DataFrame, notes: list[str]) -> None:
        self._file = file
        self._notes = notes
        self._plate_ids = {plate.name: plate.id for plate in catalog.plates()}
        self._whole_plate = cache(catalog.whole_plate)
        self._by_name = {(field.plate_id, field.name): field for field in catalog.fields()}
        self._by_well = defaultdict(list)
        for field in self._by_name.values():
            self._by_well[field.plate_id, field.well].append(field)
        places = table.reindex(columns=["plate", "well", "site", "field", "time"], fill_value="")
        self._timed = places[places["time"] != ""].drop_duplicates()
        self._plates_meant = cache(self._plates_named)
        self._times = cache(self._read_times)

    def find(self, row: Any, *, single: bool) -> list[FieldRecord]:
        """The fields of one row. Refuses to choose between plates or, if `single`, fields."""
        found = [
            field
            for plate_id in self._plates_meant(row.plate)
            for field in self._on_plate(plate_id, row)
        ]
        if len({field.plate_id for field in found}) > 1:
            raise self._ambiguous(row, found, "a plate column")
        if single and len(found) > 1:
            is_one_site = len({(field.well, field.site) for field in found}) == 1
            raise self._ambiguous(
                row, found, "a time column" if is_one_site else "a site or field column"
            )
        return found

    def _plates_named(self, written: str) -> list[int]:
        names = plates_named(written, self._plate_ids) if written else self._plate_ids
        return [self._plate_ids[name] for name in names]

    def _on_plate(self, plate_id: int, row: Any) -> list[FieldRecord]:
        time = getattr(row, "time", "")
        if row.field:
            named = self._whole_plate(plate_id).find_fields(row.field)
            found = [self._by_name[plate_id, field.name] for field in named]
            if len(found) == 1 and (not row.well or found[0].well in ("", row.well)):
                self._check_time(row, time, found[0])
                return found  # other programs count sites and frames in their own way
        else:
            found = self._by_well.get((plate_id, row.well), []) if row.well else []
        found = [
            field
            for field in found
            if row.well in ("", field.well) and (math.isnan(row.site) or row.site == field.site)
        ]
        if found and time and (times := self._times(plate_id)):
            return [field for field in found if field.time == times[time]]
        return found

    def _check_time(self, row: Any, time: str, field: FieldRecord) -> None:
        """Refuse a row that names a field, and a time at which that field was not imaged."""
        plate = self._whole_plate(field.plate_id)
        if time and plate.time_unit:
            value = self._value(time, plate.time_unit)
            others = {each.time for each in self._by_well[field.plate_id, field.well]}
            if value != field.time and (written_time(time) or value in others):
                raise CellphenoError(
                    f"{self._file}, line {row.line}, names {field} but gives the time {time}. "
                    "Correct or remove one of the two."
                )

    def _read_times(self, plate_id: int) -> dict[str, float]:
        """The `Field.time` that each of the table's times is; none if the plate has no times."""
        plate = self._whole_plate(plate_id)
        is_here = [plate_id in self._plates_meant(name) for name in self._timed["plate"]]
        rows = self._timed[is_here]
        written = list(rows["time"].unique())
        imaged = sorted({field.time for field in plate.fields})
        unit = plate.time_unit
        if len(imaged) == 1 and not unit:
            if not rows.duplicated(["well", "site", "field"]).any():
                self._notes.append(f"Did not use the times, as {plate.name} was imaged once.")
                return {}  # the time at which each well was fixed
            remedy = "Keep the rows of one time, or add the images of the others."
        else:
            values = {time: self._value(time, unit) for time in written}
            bare = [value for time, value in values.items() if not written_time(time)]
            if not unit and len(bare) < len(values):
                remedy = "Give those numbers."
            elif _may_count_frames(bare, imaged, has_unit=bool(unit)):
                example = f"{imaged[-1]}{'' if unit == DATE else unit}"
                remedy = f"They could be counting frames. Write them like {example}."
            else:
                return values
        has = f"the times {first_few(imaged)} {unit}".strip() if imaged[1:] or unit else "one time"
        raise CellphenoError(
            f"{self._file} gives the times {first_few(written)}, and {plate.name} has {has}. "
            + remedy
        )

    def _value(self, time: str, unit: str) -> float:
        if stated := written_time(time):
            return in_unit(stated.value, stated.unit, unit)
        if bare := _BARE_TIME.fullmatch(time):
            return float(bare[1].replace(",", "."))
        raise CellphenoError(f"{self._file} has the time {time!r}. Write it like 24h, or 3.")

    def _ambiguous(self, row: Any, found: list[FieldRecord], remedy: str) -> CellphenoError:
        return CellphenoError(
            f"{self._file}, line {row.line}, could mean {found[0]} or {found[-1]}. Add {remedy}."
        )


def _may_count_frames(numbers: Sequence[float], imaged: Sequence[float], *, has_unit: bool) -> bool:
    """Whether times with no unit would mean other images as counts from 0 or from 1.

    Where the images' own times are only numbers, a table that keeps to those is believed.
    """
    if not has_unit:
        return not set(numbers) <= set(imaged) and (
            min(numbers) < imaged[0] and min(numbers) in (0, 1)
        )
    for first in (0, 1):
        counted = dict(enumerate(imaged, first))
        if all(n in counted for n in numbers) and any(counted[int(n)] != n for n in numbers):
            return True
    return False
