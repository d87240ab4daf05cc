"""Counts and fractions of each phenotype, by field, by well and by any column of the plate map."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from napari_cellpheno.classifiers.evaluation.proportions import ratio, wilson
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.results.settings import ResultSettings
from napari_cellpheno.results.stats.calls import unsure_name
from napari_cellpheno.results.stats.enrichment import enrichment
from napari_cellpheno.results.stats.intervals import Counts, Floats, independent_cells, sums_by
from napari_cellpheno.results.stats.plate_design import Layout

METADATA = "Metadata_"
PLATE, WELL, FIELD = "Metadata_Plate", "Metadata_Well", "Metadata_Field"
FEW_CELLS = 20

_OF_FIELDS = ["Metadata_Site", "Metadata_Time", FIELD]
_SUMMED = ["Fields", "FailedFields", "BorderCells"]


@dataclass(frozen=True, eq=False)
class Tally:
    """A screen's cells, counted.

    Attributes
    ----------
    places : DataFrame
        A row for each imaged field, in plate order: its `Metadata_` columns, its well's `Role`,
        `Fields` (1 if it was measured), `FailedFields` (1 if not) and `BorderCells`.
    counts : (fields, phenotypes + 1) array
        The last column counts the cells below the confidence threshold.
    phenotypes : names
    """

    places: pd.DataFrame
    counts: Counts
    phenotypes: tuple[str, ...]

    @cached_property
    def well_of(self) -> Counts:
        """Each field's row among the wells. A field that is in no well stands for one."""
        places = self.places
        return groups_of(
            places.assign(alone=places[FIELD][places[WELL] == ""]), PLATE, WELL, "alone"
        )

    @cached_property
    def well_counts(self) -> Counts:
        return sums_by(self.well_of, self.counts)

    @cached_property
    def well_places(self) -> pd.DataFrame:
        """Like `places`, with `LowCount`."""
        wells = first_rows(self.places, self.well_of)
        wells[_SUMMED] = sums_by(self.well_of, self.places[_SUMMED].to_numpy())
        wells[FIELD] = wells[FIELD].where(wells[WELL] == "")
        wells = wells.drop(columns=_OF_FIELDS if wells[FIELD].isna().all() else _OF_FIELDS[:-1])
        cells = self.well_counts.sum(axis=1)
        density = pd.Series(ratio(cells, wells["Fields"]))
        of_controls = density.where(wells["Role"] == "negative").groupby(wells[PLATE])
        usual = of_controls.transform("median")
        usual = usual.fillna(density.groupby(wells[PLATE]).transform("median"))
        wells["LowCount"] = (wells["Fields"] > 0) & ((cells < FEW_CELLS) | (density < usual / 2))
        return wells

    @property
    def many_plates(self) -> bool:
        return self.places[PLATE].nunique() > 1

    @property
    def variables(self) -> list[str]:
        """The plate map's columns."""
        own = [PLATE, WELL, *_OF_FIELDS]
        mapped = (name for name in self.places if str(name).startswith(METADATA))
        return [str(name).removeprefix(METADATA) for name in mapped if name not in own]

    def variable(self, typed: str) -> str:
        """A column of the plate map, or "Plate", from its name in any case."""
        known = [*self.variables, "Plate"]
        wanted = typed.strip().removeprefix(METADATA)
        for name in sorted(known, key=lambda name: name != wanted):
            if name.casefold() == wanted.casefold():
                return name
        raise CellphenoError(
            f'The plate map has no column "{typed}". Give one of: {", ".join(known)}.'
        )

    def columns(self, variables: str | Sequence[str]) -> list[str]:
        """Their names in the tables."""
        typed = [variables] if isinstance(variables, str) else variables
        return list(dict.fromkeys(METADATA + self.variable(name) for name in typed))

    def well_shares(self, phenotype: str) -> Floats:
        counts = self.well_counts
        return ratio(counts[:, self.phenotypes.index(phenotype)], counts.sum(axis=1))

    def layout(self, settings: ResultSettings) -> Layout:
        found = Layout.of(self.variables)
        treatment, dose = (
            self.variable(given) if given else guess
            for given, guess in ((settings.treatment, found.treatment), (settings.dose, found.dose))
        )
        return Layout(treatment, dose, found.unit)

    def fields(self) -> pd.DataFrame:
        """A row for each imaged field. Intervals allow for counting error."""
        return self._table(self.places, self.counts, self.counts.sum(axis=1, keepdims=True))

    def wells(self) -> pd.DataFrame:
        """A row for each imaged well. Intervals allow for counting error."""
        counts = self.well_counts
        return self._table(self.well_places, counts, counts.sum(axis=1, keepdims=True))

    def groups(self, by: str | Sequence[str]) -> pd.DataFrame:
        """A row for each value of some plate-map columns. Intervals take wells as replicates."""
        columns = self.columns(by)
        if not columns:
            raise CellphenoError(
                "No column of treatments was found. Load a plate map, or name a column to group by."
            )
        wells, counts = self.well_places, self.well_counts
        group = groups_of(wells, *columns)
        places = first_rows(wells[columns], group)
        places["Wells"] = sums_by(group, counts.sum(axis=1) > 0)
        places["LowCountWells"] = sums_by(group, wells["LowCount"].to_numpy())
        places[_SUMMED] = sums_by(group, wells[_SUMMED].to_numpy())
        return self._table(places, sums_by(group, counts), independent_cells(counts, group))

    def _table(self, places: pd.DataFrame, counts: Counts, worth: Floats | Counts) -> pd.DataFrame:
        """What was never measured has no count, and what has no cells has no fraction."""
        unmeasured = places["Fields"].to_numpy() == 0
        names = [*self.phenotypes, unsure_name(self.phenotypes)]
        shares = ratio(counts, counts.sum(axis=1, keepdims=True))
        low, high = wilson(shares, worth)
        scores = np.where(unmeasured[:, None], np.nan, enrichment(counts))
        whole = {"BorderCells": places["BorderCells"].to_numpy(), "Cells": counts.sum(axis=1)}
        whole |= {f"Count_{name}": each for name, each in zip(names, counts.T, strict=True)}
        columns: dict[str, object] = {
            name: pd.arrays.IntegerArray(each.copy(), unmeasured.copy())
            for name, each in whole.items()
        }
        columns |= {f"Fraction_{name}": each for name, each in zip(names, shares.T, strict=True)}
        for kind, values in (("FractionLow", low), ("FractionHigh", high), ("Enrichment", scores)):
            columns |= {f"{kind}_{name}": values[:, k] for k, name in enumerate(self.phenotypes)}
        return pd.concat([places.drop(columns="BorderCells"), pd.DataFrame(columns)], axis=1)


def groups_of(table: pd.DataFrame, *columns: str) -> Counts:
    """Number rows that agree in these columns alike, in order of first appearance."""
    return np.asarray(table.groupby(list(columns), sort=False, dropna=False).ngroup(), np.intp)


def first_rows(table: pd.DataFrame, group: Counts) -> pd.DataFrame:
    return table.iloc[np.unique(group, return_index=True)[1]].reset_index(drop=True)
