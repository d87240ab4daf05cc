"""Counts and fractions of each phenotype, by field, by well and by any column of the plate map."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from napari_cellpheno.classifiers.evaluation.proportions import ratio, wilson
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.results.settings import ResultSettings
from napari_cellpheno.results.stats.calls import unsure_name
from napari_cellpheno.results.stats.enrichment import enrichment
from napari_cellpheno.results.stats.intervals import Counts, Floats, effective_sample_size, sums_by
from napari_cellpheno.results.stats.plate_design import PlateDesign

METADATA = "Metadata_"
PLATE = "Metadata_Plate"
WELL = "Metadata_Well"
FIELD = "Metadata_Field"
FEW_CELLS = 20

_FIELD_COLUMNS = ["Metadata_Site", "Metadata_Time", "Metadata_TimeUnit", FIELD]
_SUMMED = ["Fields", "FailedFields", "BorderCells"]


@dataclass(frozen=True, eq=False)
class Tally:
    """The number of cells of each phenotype in each field of a screen.

    `project.results.tally()` makes one.

    Parameters
    ----------
    field_metadata : DataFrame
        A row for each imaged field, in plate order: its `Metadata_` columns, its well's `Role`,
        `Fields` (1 if it was measured), `FailedFields` (1 if not) and `BorderCells`.
    counts : (fields, phenotypes + 1) array of int
        The last column counts the cells below the confidence threshold.
    phenotypes : tuple of str
        The names of the other columns.

    Examples
    --------
    >>> fields = pd.DataFrame(
    ...     {"Plate": "P", "Well": "A01", "Site": [1, 2], "Time": 1, "Field": ["s1", "s2"]}
    ... ).add_prefix("Metadata_")
    >>> fields = fields.assign(Role="sample", Fields=1, FailedFields=0, BorderCells=0)
    >>> tally = Tally(fields, np.array([[10, 40, 0], [15, 30, 5]]), ("mitotic", "interphase"))
    >>> tally.wells()["Fraction_mitotic"].tolist()
    [0.25]
    """

    field_metadata: pd.DataFrame
    counts: Counts
    phenotypes: tuple[str, ...]

    @cached_property
    def well_of(self) -> Counts:
        """Each field's row among the wells. A field that is in no well stands for one."""
        fields = self.field_metadata
        without_well = fields[FIELD][fields[WELL] == ""]
        return groups_of(fields.assign(alone=without_well), PLATE, WELL, "alone")

    @cached_property
    def well_counts(self) -> Counts:
        """`counts` summed by well."""
        return sums_by(self.well_of, self.counts)

    @cached_property
    def well_metadata(self) -> pd.DataFrame:
        """`field_metadata` summed by well, with `LowCount`."""
        wells = first_rows(self.field_metadata, self.well_of)
        wells[_SUMMED] = sums_by(self.well_of, self.field_metadata[_SUMMED].to_numpy())
        wells[FIELD] = wells[FIELD].where(wells[WELL] == "")
        wells = wells.drop(
            columns=_FIELD_COLUMNS if wells[FIELD].isna().all() else _FIELD_COLUMNS[:-1],
            errors="ignore",
        )
        cells = self.well_counts.sum(axis=1)
        density = pd.Series(ratio(cells, wells["Fields"]))
        of_controls = density.where(wells["Role"] == "negative").groupby(wells[PLATE])
        median_density = of_controls.transform("median")
        median_density = median_density.fillna(density.groupby(wells[PLATE]).transform("median"))
        wells["LowCount"] = (wells["Fields"] > 0) & (
            (cells < FEW_CELLS) | (density < median_density / 2)
        )
        return wells

    @property
    def many_plates(self) -> bool:
        return self.field_metadata[PLATE].nunique() > 1

    @property
    def variables(self) -> list[str]:
        """The plate map's columns, without their `Metadata_` prefix."""
        own = [PLATE, WELL, *_FIELD_COLUMNS]
        mapped = (name for name in self.field_metadata if str(name).startswith(METADATA))
        return [str(name).removeprefix(METADATA) for name in mapped if name not in own]

    def variable(self, given: str) -> str:
        """A column of the plate map, or "Plate", from its name in any case."""
        known = [*self.variables, "Plate"]
        wanted = given.strip().removeprefix(METADATA)
        if wanted in known:
            return wanted
        for name in known:
            if name.casefold() == wanted.casefold():
                return name
        raise CellphenoError(
            f'The plate map has no column "{given}". Give one of: {", ".join(known)}.'
        )

    def columns(self, variables: str | Sequence[str]) -> list[str]:
        """The names that some plate-map columns have in the tables."""
        given = [variables] if isinstance(variables, str) else variables
        return list(dict.fromkeys(METADATA + self.variable(name) for name in given))

    def well_fractions(self, phenotype: str) -> Floats:
        """Each well's fraction of a phenotype; NaN if it has no cells."""
        counts = self.well_counts
        return ratio(counts[:, self.phenotypes.index(phenotype)], counts.sum(axis=1))

    def design(self, settings: ResultSettings) -> PlateDesign:
        """The columns of treatments and doses: as `settings` name them, or else recognised."""
        design = PlateDesign.of(self.variables)
        for kind, given in {"treatment": settings.treatment, "dose": settings.dose}.items():
            if not given:
                continue
            try:
                design = replace(design, **{kind: self.variable(given)})
            except CellphenoError as error:  # a stored choice may outlive its plate map
                raise CellphenoError(
                    f"Cannot use the chosen {kind} column. {error} Change it under Options in "
                    f"the Results dock, or give --{kind} auto."
                ) from None
        return design

    def richest_field(self, well: int, phenotype: str) -> tuple[int, int]:
        """The row of a well's measured field with most cells of a phenotype, and their number."""
        rows = np.flatnonzero((self.well_of == well) & (self.field_metadata["Fields"] > 0))
        counts = self.counts[rows, self.phenotypes.index(phenotype)]
        return int(rows[counts.argmax()]), int(counts.max())

    def fields(self) -> pd.DataFrame:
        """The table of fields, with a row for each that was imaged.

        Returns
        -------
        DataFrame
            `Cells`, and for each phenotype `Count_`, `Fraction_`, `FractionLow_`, `FractionHigh_`
            and `Enrichment_`. The 95 % intervals allow for counting error alone.
        """
        return self._table(self.field_metadata, self.counts, self.counts.sum(axis=1, keepdims=True))

    def wells(self) -> pd.DataFrame:
        """The table of wells, with a row for each that was imaged.

        Returns
        -------
        DataFrame
            `Cells`, and for each phenotype `Count_`, `Fraction_`, `FractionLow_`, `FractionHigh_`
            and `Enrichment_`. The 95 % intervals allow for counting error alone.
        """
        counts = self.well_counts
        return self._table(self.well_metadata, counts, counts.sum(axis=1, keepdims=True))

    def groups(self, by: str | Sequence[str]) -> pd.DataFrame:
        """The table of groups of wells, such as the replicates of each treatment.

        Parameters
        ----------
        by : str or sequence of str
            The plate-map columns, or "Plate", in which the wells of a group agree.

        Returns
        -------
        DataFrame
            `Cells`, and for each phenotype `Count_`, `Fraction_`, `FractionLow_`, `FractionHigh_`
            and `Enrichment_`. The 95 % intervals take wells as the replicates.
        """
        columns = self.columns(by)
        if not columns:
            raise CellphenoError(
                "No column of treatments was found. Load a plate map, or name a column to group by."
            )
        wells = self.well_metadata
        counts = self.well_counts
        group = groups_of(wells, *columns)
        metadata = first_rows(wells[columns], group)
        metadata["Wells"] = sums_by(group, counts.sum(axis=1) > 0)
        metadata["LowCountWells"] = sums_by(group, wells["LowCount"].to_numpy())
        metadata[_SUMMED] = sums_by(group, wells[_SUMMED].to_numpy())
        return self._table(metadata, sums_by(group, counts), effective_sample_size(counts, group))

    def _table(
        self, metadata: pd.DataFrame, counts: Counts, sample_size: Floats | Counts
    ) -> pd.DataFrame:
        """Metadata beside counts. A row never measured has no count, an empty one no fraction."""
        unmeasured = metadata["Fields"].to_numpy() == 0
        names = [*self.phenotypes, unsure_name(self.phenotypes)]
        fractions = ratio(counts, counts.sum(axis=1, keepdims=True))
        low, high = wilson(fractions, sample_size)
        scores = np.where(unmeasured[:, None], np.nan, enrichment(counts))
        integers = {"BorderCells": metadata["BorderCells"].to_numpy(), "Cells": counts.sum(axis=1)}
        integers |= {f"Count_{name}": each for name, each in zip(names, counts.T, strict=True)}
        columns: dict[str, object] = {
            name: pd.arrays.IntegerArray(each.copy(), unmeasured.copy())
            for name, each in integers.items()
        }
        columns |= {f"Fraction_{name}": each for name, each in zip(names, fractions.T, strict=True)}
        for kind, values in (("FractionLow", low), ("FractionHigh", high), ("Enrichment", scores)):
            columns |= {f"{kind}_{name}": values[:, k] for k, name in enumerate(self.phenotypes)}
        return pd.concat([metadata.drop(columns="BorderCells"), pd.DataFrame(columns)], axis=1)


def groups_of(table: pd.DataFrame, *columns: str) -> Counts:
    """A number for each row, equal where `columns` agree, in order of first appearance."""
    return np.asarray(table.groupby(list(columns), sort=False, dropna=False).ngroup(), np.intp)


def first_rows(table: pd.DataFrame, group: Counts) -> pd.DataFrame:
    """The first row of each group."""
    return table.iloc[np.unique(group, return_index=True)[1]].reset_index(drop=True)


def well_names(table: pd.DataFrame, *, with_plate: bool) -> "pd.Series[str]":
    """The name of each row's well, or of its field if it is in no well."""
    names = table[WELL].where(table[WELL] != "", table.get(FIELD, ""))
    return table[PLATE] + " " + names if with_plate else names
