"""A fixed sample of a plate's cells and its profile, which is kept on disk."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal, Self, TypeAlias
from zipfile import BadZipFile

import numpy as np

from napari_cellpheno.classifiers.alignment import Profile
from napari_cellpheno.files import WriteError, replacing
from napari_cellpheno.plates.sampling import scattered
from napari_cellpheno.project.digests import digest
from napari_cellpheno.project.inputs.controls import controls_of, roles_of
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.field_files import Cells, column_positions

Population: TypeAlias = Literal["controls", "cells"]
"""The cells of a plate's negative controls, or all of its cells."""

Conditions: TypeAlias = dict[str, list[str]]
"""The cell lines, media and so on of some wells, by the plate map's column."""

FEWEST_CELLS = 30
_MOST_CELLS = 6000
_USUAL_FIELDS = 24
_MOST_FIELDS = 200  # of those that hold few cells
_ENOUGH_CELLS = 1000


@dataclass(frozen=True)
class PlateSample:
    """The files of some fields from all over a plate, and where their profile is kept.

    A field's file is named after what it was made from, so equal samples have equal cells.
    """

    files: tuple[Path, ...]
    kept_as: Path

    @classmethod
    def of(cls, catalog: Catalog, plate_id: int, population: Population) -> Self | None:
        """The sample of a population, or None if too few of its cells are measured."""
        key = cls, plate_id, population
        return catalog.field_table.kept(key, lambda: cls._drawn(catalog, plate_id, population))

    @classmethod
    def _drawn(cls, catalog: Catalog, plate_id: int, population: Population) -> Self | None:
        roles = roles_of(catalog, plate_id)
        wanted = {"negative"} if population == "controls" else {"negative", "positive", "sample"}
        if population == "controls" and "negative" not in roles.values():
            return None
        fields = [f for f in catalog.fields(plate_id) if roles.get(f.well, "sample") in wanted]
        files: list[Path] = []
        cells = 0
        for field in scattered(fields):
            if len(files) >= (_USUAL_FIELDS if cells >= _ENOUGH_CELLS else _MOST_FIELDS):
                break
            if field.measured and field.cells:
                files.append(catalog.path(field, "features"))
                cells += field.cells
        if cells < FEWEST_CELLS:
            return None
        kept_as = catalog.folder / "models" / "plates" / f"{plate_id}-{population}.npz"
        return cls(tuple(files), kept_as)

    def cells(self) -> Iterator[Cells]:
        """Each field's cells, or a seeded sample of them."""
        most = _MOST_CELLS // min(len(self.files), _USUAL_FIELDS)
        for file in self.files:
            cells = Cells.read(file)
            yield cells.take(np.random.default_rng(0).permutation(len(cells))[:most])

    def profile(self, columns: tuple[str, ...]) -> Profile:
        """The distribution of those features."""
        measured, profile = _whole_profile(self)
        return profile.take(column_positions(measured, columns))


def control_conditions(catalog: Catalog, plate_id: int) -> Conditions:
    """The conditions that a plate's map states for its negative controls."""
    from napari_cellpheno.results.stats.scoring.layout import names_condition

    plate_map = catalog.plate(plate_id).plate_map
    conditions = {name: by_well for name, by_well in plate_map.items() if names_condition(name)}
    wells = controls_of(catalog, plate_id)[0] if conditions else []
    stated = {
        column.casefold(): {by_well.get(well, "").casefold() for well in wells} - {""}
        for column, by_well in conditions.items()
    }
    return {column: sorted(values) for column, values in stated.items() if values}


@lru_cache(maxsize=256)
def _whole_profile(sample: PlateSample) -> tuple[tuple[str, ...], Profile]:
    """Every feature's name, and the profile: from its file, unless that is stale or damaged."""
    key = digest([file.name for file in sample.files])
    with (
        suppress(OSError, ValueError, KeyError, EOFError, BadZipFile),
        sample.kept_as.open("rb") as file,
        np.load(file, allow_pickle=False) as kept,
    ):
        if kept["key"] == key:
            return tuple(kept["columns"].item().split("\0")), Profile(*kept["profile"])
    fields = list(sample.cells())
    columns = fields[0].columns
    values = np.array(Profile.of([cells.matrix(columns) for cells in fields]))
    # A project that cannot be written to does without the file.
    with suppress(WriteError), replacing(sample.kept_as) as partial, partial.open("wb") as written:
        np.savez_compressed(written, key=key, columns="\0".join(columns), profile=values)
    return columns, Profile(*values)
