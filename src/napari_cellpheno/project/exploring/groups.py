"""The groups that a plot's cells are split into: by phenotype, plate, time or the plate map."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.progress import Progress
from napari_cellpheno.project.exploring.cell_sets import CellSet, for_each_field
from napari_cellpheno.project.inputs.controls import roles_of
from napari_cellpheno.project.models.call_cache import CallCache
from napari_cellpheno.project.models.model import Model
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.results.figures.cells import Group
from napari_cellpheno.results.figures.style import BLUE, GREY, ORANGE
from napari_cellpheno.results.report.ordering import reading_key
from napari_cellpheno.results.settings import ResultSettings
from napari_cellpheno.results.stats.calls import unsure_name
from napari_cellpheno.results.stats.plate_design import PlateDesign
from napari_cellpheno.wording import first_few

PHENOTYPE = "Phenotype"
COLOURS = (
    BLUE, ORANGE, "#2FA37C", "#C872B0", "#C9A227", "#8A6FE8",
    "#D6454F", "#22B8C4", "#9C6B43", "#8DBB3A", "#F08FA8", "#5B72A8",
)  # fmt: skip
"""Colours that show on white and on black. A plot has at most as many groups."""

_BLANK = "(not given)"


class Grouping(NamedTuple):
    """Groups, and each cell's position among them."""

    groups: tuple[Group, ...]
    codes: NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class Splitter:
    """Splits the cells of a screen's `fields`, under one model and one set of settings."""

    catalog: Catalog
    fields: Sequence[FieldRecord]
    settings: ResultSettings
    calls: CallCache
    model: Model | None

    @cached_property
    def _maps(self) -> dict[int, dict[str, dict[str, str]]]:
        return {plate.id: plate.plate_map for plate in self.catalog.plates()}

    @cached_property
    def _roles(self) -> list[str]:
        roles = {plate_id: roles_of(self.catalog, plate_id) for plate_id in self._maps}
        return [roles[field.plate_id].get(field.well, "sample") for field in self.fields]

    @cached_property
    def _columns(self) -> dict[str, list[str]]:
        """By the name of a split, the plate-map columns that it joins."""
        names = list(dict.fromkeys(name for each in self._maps.values() for name in each))
        exact = {name.casefold(): name for name in names}
        found = PlateDesign.of(names)
        treatment = exact.get((self.settings.treatment or "").casefold(), found.treatment)
        dose = exact.get((self.settings.dose or "").casefold(), found.dose)
        columns = {name: [name] for name in names if name.casefold() not in ("role", "plate")}
        if dose:
            columns[dose] = PlateDesign(None, dose, found.unit).columns
        if treatment and (dose or "treatment" not in exact):
            title = "Treatment and dose" if "treatment" in exact else "Treatment"
            columns = {title: PlateDesign(treatment, dose, found.unit).columns} | columns
        return columns

    def splits(self) -> list[str]:
        """What cells can be split by."""
        times = ["Time"] if len({field.time for field in self.fields}) > 1 else []
        wells = ["Well"] if any(field.well for field in self.fields) else []
        return list(dict.fromkeys([PHENOTYPE, *self._columns, "Role", "Plate", *wells, *times]))

    def find(self, by: str) -> str:
        """One of `splits`, from its name in any case."""
        splits = self.splits()
        alike = (each for each in splits if each.casefold() == by.casefold())
        if found := by if by in splits else next(alike, None):
            return found
        raise CellphenoError(f'Cannot split cells by "{by}". Give one of: {", ".join(splits)}.')

    def names(self, by: str) -> dict[int, str]:
        """The group of each field, by its id."""
        fields = self.fields
        if by in self._columns:
            columns = self._columns[by]
            cells = (
                [self._maps[f.plate_id].get(c, {}).get(f.well) for c in columns] for f in fields
            )
            names = [" ".join(filter(None, each)) or _BLANK for each in cells]
        elif by == "Role":
            names = self._roles
        elif by == "Time":
            units = {plate.id: plate.source.time_unit or "" for plate in self.catalog.plates()}
            names = [f"{field.time:g} {units[field.plate_id]}".strip() for field in fields]
        elif by == "Well":
            names = [f"{f.plate} {f.well}" if len(self._maps) > 1 else f.well for f in fields]
        else:
            names = [field.plate for field in fields]
        return {field.id: name for field, name in zip(fields, names, strict=True)}

    def choose(self, names: dict[int, str], wanted: Sequence[str]) -> tuple[list[str], list[str]]:
        """All groups in order, and those to show: as wanted, or else controls and the first."""
        every = sorted(set(names.values()), key=lambda name: (reading_key(name), name))
        if unknown := [name for name in wanted if name not in every]:
            raise CellphenoError(
                f'There is no group "{unknown[0]}". There are {first_few(every, 12)}.'
            )
        if len(wanted) > len(COLOURS):
            raise CellphenoError(f"A plot can show {len(COLOURS)} groups. Choose fewer.")
        if not wanted and len(every) > len(COLOURS):
            pairs = list(zip(names.values(), self._roles, strict=True))
            controls = [
                next((n for n, r in pairs if r == role), every[0])
                for role in ("negative", "positive")
            ]
            wanted = list(dict.fromkeys([*controls, *every[:6]]))[:6]
        return every, [name for name in every if name in wanted or not wanted]

    def by_fields(self, cells: CellSet, names: dict[int, str], shown: Sequence[str]) -> Grouping:
        """Cells by their fields' `names`. Those of groups that are not shown make up one more."""
        position = {name: code for code, name in enumerate(shown)}
        codes = np.array([position.get(names[f.id], len(shown)) for f in cells.fields], np.uint8)
        others = [Group("All others", GREY)] if len(shown) in codes else []
        return Grouping((*map(Group, shown, COLOURS), *others), codes[cells.field_of])

    def by_phenotype(self, cells: CellSet, progress: Progress) -> Grouping:
        """Cells by the model's calls, at the threshold of confidence."""
        if self.model is None:
            raise CellphenoError("No cell has a phenotype yet. Label cells of two phenotypes.")
        read = self.calls.reader(self.model)
        threshold = self.settings.min_confidence
        called = for_each_field(
            lambda field: read(field).calls.at(threshold).astype(np.uint8), cells.fields, progress
        )
        groups = [Group(each.name, each.colour) for each in self.model.phenotypes]
        groups += [
            Group(unsure_name(g.name for g in groups), GREY),
            Group("Not classified", "#6B6B7B"),
        ]
        codes = cells.picked(called)
        used = np.bincount(codes, minlength=len(groups)) > 0
        kept = tuple(group for group, is_used in zip(groups, used, strict=True) if is_used)
        return Grouping(kept or tuple(groups[:1]), (used.cumsum() - 1).astype(np.uint8)[codes])
