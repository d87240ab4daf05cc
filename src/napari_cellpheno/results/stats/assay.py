"""A screen's wells against their reference wells: quality, hits, dose responses, time courses."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from napari_cellpheno.results.readouts import STATISTICS, Readout
from napari_cellpheno.results.settings import ResultSettings
from napari_cellpheno.results.stats.counts import FEW_CELLS
from napari_cellpheno.results.stats.curves.dose_series import (
    DoseSeries,
    dose_series,
    dose_table,
    dosed_wells,
)
from napari_cellpheno.results.stats.curves.time_course import time_course
from napari_cellpheno.results.stats.hits import z_prime_table
from napari_cellpheno.results.stats.intervals import Floats
from napari_cellpheno.results.stats.metadata import (
    METADATA,
    PLATE,
    design_of,
    many_plates,
    time_columns,
    variables_named,
    variables_of,
    well_names,
)
from napari_cellpheno.results.stats.plate_design import PlateDesign
from napari_cellpheno.results.stats.scoring.layout import Layout, names_genes, read_layout
from napari_cellpheno.results.stats.scoring.screen import ScreenScores, score_readout
from napari_cellpheno.results.stats.scoring.table import read_readout, standard_table
from napari_cellpheno.wording import first_few

NAMES_LISTED = 6

_MIN_PAIRS = 5


@dataclass(frozen=True, eq=False)
class Assay:
    """Some readouts of a table of wells: the source of Z′, hits, dose responses and time courses.

    `project.results.assay()` makes one. Every result is for each time point apart.

    Parameters
    ----------
    wells : DataFrame
        A row for each well and time point, numbered from 0, as `score_wells` takes them.
    readouts : tuple of Readout
        What the wells are compared by.
    settings : ResultSettings
        The false discovery rate, the columns of treatments and doses, and the plates to leave out
        or keep.
    held_out : frozenset of int
        The rows of controls that the model learnt from, and that another model counted.

    Examples
    --------
    >>> wells = pd.DataFrame({"Metadata_Well": [f"A0{n}" for n in range(1, 8)]}).assign(
    ...     Metadata_Plate="P", Role=["negative"] * 6 + ["sample"],
    ...     Cells=1000, Count_mitotic=[100, 140, 80, 120, 60, 110, 700],
    ... )
    >>> assay = Assay(wells, (Readout.called("Fraction_mitotic"),), ResultSettings())
    >>> assay.hits()[["Metadata_Well", "Phenotype"]].to_numpy().tolist()
    [['A07', 'mitotic']]
    """

    wells: pd.DataFrame
    readouts: tuple[Readout, ...]
    settings: ResultSettings
    held_out: frozenset[int] = frozenset()
    _scored: dict[Readout, ScreenScores] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def design(self) -> PlateDesign:
        """The plate map's columns of treatments and doses."""
        return design_of(self.wells, self.settings)

    @cached_property
    def _laid_out(self) -> tuple[pd.DataFrame, Layout]:
        table = standard_table(self.wells)
        return table, read_layout(table, (), self.design.treatment, self.design.dose, None)

    def scored(self, readout: Readout) -> ScreenScores:
        """One readout's scores, as `score_screen` gives them."""
        if readout not in self._scored:
            (wells, layout), settings = self._laid_out, self.settings
            plates = set(self.wells[PLATE].unique())  # the settings may outlast a plate
            if readout.kind == "Count" and "Fields" in wells:
                fields = wells["Fields"].where(wells["Fields"] > 0)
                wells = wells.assign(
                    **{readout.name: wells[readout.name] * fields.median() / fields}
                )
            self._scored[readout] = score_readout(
                wells,
                layout,
                read_readout(wells, readout.name, _denominator(readout)),
                settings.false_discovery_rate,
                leave_out=plates.intersection(settings.left_out_plates),
                keep=plates.intersection(settings.kept_plates),
            )
        return self._scored[readout]

    def reuse_scores(self, earlier: "Assay") -> None:
        """Take an earlier assay's scores if they would be the same, as at another threshold."""
        settings = earlier.settings.changed(min_confidence=self.settings.min_confidence)
        if settings == self.settings and earlier.wells.equals(self.wells):
            self._scored.update(earlier._scored)

    @property
    def conditions(self) -> list[str]:
        """The plate map's columns, such as the cell line, in which controls are matched."""
        return [name.removeprefix(METADATA) for name in self.scored(self.readouts[0]).conditions]

    @property
    def treatment_columns(self) -> list[str]:
        """The plate map's columns in which replicate wells agree; none if it names no treatment."""
        columns = self.design.columns
        return list(dict.fromkeys([*columns, *self.conditions])) if columns else []

    @cached_property
    def has_replicates(self) -> bool:
        """Whether any two sample wells were treated alike."""
        if not self.design.treatment:
            return False
        columns = [METADATA + name for name in self.treatment_columns]
        samples = self.wells[self.wells["Role"] == "sample"].dropna(subset=columns, how="all")
        return bool(samples.duplicated([*columns, *time_columns(self.wells)]).any())

    def groupings(self) -> dict[str, list[str]]:
        """What is worth testing, by title, with its `by`: wells, any treatments, and any genes."""
        found: dict[str, list[str]] = {"Wells": []}
        genes = [name for name in variables_of(self.wells) if names_genes([name])]
        if self.has_replicates and self.design.treatment not in genes:
            found["Treatments"] = self.treatment_columns
        if genes:
            found["Genes"] = list(dict.fromkeys([genes[0], *self.conditions]))
        return found

    @property
    def claims_fdr(self) -> bool:
        """Whether the false discovery rate holds for every well that was tested."""
        return all(self.scored(readout).claims_fdr for readout in self.readouts)

    def corrected(self, readout: Readout) -> pd.DataFrame:
        """The wells with a readout's `Value`, and that value `Corrected` for position effects.

        `Corrected` is NaN on a plate that is left out. `Behind` counts the cells behind the value.
        """
        scores = self.scored(readout).wells
        described = self.wells.filter(regex=f"^({METADATA}|Role$)")
        return described.assign(
            Value=scores["Value"],
            Corrected=scores["Corrected"].mask(scores["LeftOut"]),
            Behind=np.nan if readout.is_count else self.wells.get(_denominator(readout), np.nan),
        ).astype({"Behind": float})

    def _for_each(self, tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
        """A table for each readout as one, with `Readout` and `Phenotype` after the metadata."""
        return pd.concat(map(_labelled, tables, self.readouts), ignore_index=True)

    def quality(self) -> pd.DataFrame:
        """Z′ of each readout on each plate, at each time and in each condition.

        Returns
        -------
        DataFrame
            `ZPrime`, with the controls' numbers and means: for all positive controls, then for
            each treatment among them. A treatment that has rows or columns to itself is compared
            with the negative controls in those.
        """
        tables = []
        for readout in self.readouts:
            wells = self.corrected(readout).assign(HeldOut=self.wells.index.isin(self.held_out))
            usable = wells[wells["Value"].notna() & ~(wells["Behind"] < FEW_CELLS)]
            times = time_columns(self.wells)
            tables.append(z_prime_table(usable, self.design.treatment, times, self.conditions))
        return self._for_each(tables)

    def plates(self) -> pd.DataFrame:
        """What was done to each plate, for each readout.

        Returns
        -------
        DataFrame
            The columns of `ScreenScores.plates`, such as `Reference`, `LeftOut` and `Failure`.
        """
        return self._for_each([self.scored(readout).plates for readout in self.readouts])

    def replicate_pairs(self, readout: Readout) -> Floats:
        """The z-scores of two wells of each treatment that has replicates, as (treatments, 2)."""
        return self.scored(readout).replicates[["First", "Second"]].to_numpy(float)

    def agreement(self) -> pd.DataFrame:
        """How well replicates agree.

        Returns
        -------
        DataFrame
            For each readout with enough of them, the number of `Pairs` of replicate wells and
            Pearson's `Correlation` between their z-scores.
        """
        pairs = (pd.DataFrame(self.replicate_pairs(readout)) for readout in self.readouts)
        found = (
            {"Pairs": [len(p)], "Correlation": p.corr(min_periods=_MIN_PAIRS).iat[0, 1]}
            for p in pairs
        )
        return self._for_each(list(map(pd.DataFrame, found))).dropna(subset="Correlation")

    def scores(self, by: Sequence[str] = ()) -> pd.DataFrame:
        """The test of each readout in each well, or in each group of sample wells.

        Parameters
        ----------
        by : sequence of str
            Plate-map columns. Sample wells that agree in them are tested together.

        Returns
        -------
        DataFrame
            `Readout`, its `Phenotype` if it has one, and the columns of `score_wells`. `Row` is the
            strongest well's in `wells`.
        """
        columns = [METADATA + name for name in variables_named(self.wells, by)]
        tables = []
        for readout in self.readouts:
            table = self.scored(readout).groups(columns)
            if not columns:
                table = table.assign(Row=table.index)
            if "LowCount" in self.wells:
                table = table.assign(LowCount=self.wells["LowCount"][table["Row"]].to_numpy())
            if readout.kind == "Fraction":
                table = table.assign(Fraction=table["Value"], ControlFraction=table["Baseline"])
            tables.append(table)
        return self._for_each(tables)

    def ranked(self, by: Sequence[str] = ()) -> pd.DataFrame:
        """`scores` with the hits first, each part by the size of its z-score."""
        return _ranked(self.scores(by))

    def hits(
        self, by: Sequence[str] = (), phenotype: str | None = None, readout: str | None = None
    ) -> pd.DataFrame:
        """The hits, strongest first.

        Parameters
        ----------
        by : sequence of str
            Plate-map columns. Sample wells that agree in them are tested together.
        phenotype, readout : str, optional
            List this phenotype or this readout alone, in both directions. Otherwise, of two
            phenotypes, where one falls as the other rises, only the rise is listed.

        Returns
        -------
        DataFrame
            The rows of `scores` that are within the false discovery rate.
        """
        table = self.scores(by)
        listed = table["Hit"].copy()
        for column, wanted in (("Phenotype", phenotype), ("Readout", readout)):
            if wanted is not None:
                listed &= table[column] == wanted
        if phenotype is None and readout is None:
            test = table.groupby("Readout").cumcount()
            paired = listed & table["Readout"].isin(self._complementary)
            rises = paired & (table["ZScore"] > 0)
            listed &= ~(paired & ~rises & test.isin(test[rises]))
        return _ranked(table[listed]).drop(columns="Hit")

    @cached_property
    def _complementary(self) -> list[str]:
        """The names of two fractions that add up to one, if there are such."""
        fractions = [readout for readout in self.readouts if readout.kind == "Fraction"][:2]
        total = sum(self.scored(readout).wells["Value"] for readout in fractions)
        if len(fractions) == 2 and np.isclose(pd.Series(total).dropna().median(), 1):
            return [readout.name for readout in fractions]
        return []

    @cached_property
    def series(self) -> list[DoseSeries]:
        """A fitted curve for each readout of each treatment that has enough doses."""
        if self.design.dose is None:
            return []
        values = {readout: self.corrected(readout) for readout in self.readouts}
        return dose_series(self.wells, values, self.design, self.conditions)

    def dose_responses(self) -> pd.DataFrame:
        """The EC50 of each readout for each treatment with four doses or more, at each time.

        Returns
        -------
        DataFrame
            `EC50` with its 95 % interval and `Unit`, the plateaus `Start` and `End`, and the Hill
            `Slope`. `NotDetermined` says why a row has none.
        """
        return dose_table(self.series)

    def time_course(self, readout: Readout | None = None) -> pd.DataFrame:
        """Each treatment's mean at each time point, with wells as the replicates.

        Parameters
        ----------
        readout : Readout, optional
            One of `readouts`. By default the table has them all.

        Returns
        -------
        DataFrame
            `Treatment`, `Metadata_Time`, `Wells`, and the `Mean` with its 95 % interval from `Low`
            to `High`. The controls come first, then the treatments that stray furthest from them.
        """
        variables = self.treatment_columns or self.conditions
        courses = (
            _labelled(time_course(self.corrected(each), variables, self.design.columns), each)
            for each in ([readout] if readout else self.readouts)
        )
        return pd.concat(courses, ignore_index=True)

    def methods(self) -> pd.DataFrame:
        """The published methods behind the results.

        Returns
        -------
        DataFrame
            Each one's `Purpose`, the `Method`, and a `Reference` to cite.
        """
        methods = self.scored(self.readouts[0]).methods
        return pd.DataFrame(methods, columns=["Purpose", "Method", "Reference"])

    def notes(self) -> list[str]:
        """What was done to the screen, and what limits these results, with the remedies."""
        settings = self.settings
        plates = set(self.wells[PLATE])
        left_out = {
            "plates": [name for name in settings.left_out_plates if name in plates],
            "fields": settings.left_out_fields,
            "phenotypes": settings.left_out_phenotypes,
        }
        notes = [
            f"You left out these {kind}: {first_few(names, NAMES_LISTED)}."
            for kind, names in left_out.items()
            if names
        ]
        about: dict[str, list[str]] = {}
        for readout in self.readouts:
            for note in self.scored(readout).notes:
                about.setdefault(note, []).append(readout.title)
        for note, titles in about.items():
            notes.append(
                note if len(titles) == len(self.readouts) else f"{first_few(titles, 3)}: {note}"
            )
        if set(self.failed_plates) - set(settings.left_out_plates):
            notes.append(
                "To use a plate that looks failed, put it back on the Plates tab or with "
                "`cellpheno put-back`, or give --keep-plate."
            )
        if "Genes" in self.groupings():
            notes.append(
                "The false discovery rate of genes does not cover two reagents that both act off "
                "target. Confirm first the genes with three or more that agree."
            )
        doses = dosed_wells(self.wells, self.design)["dose"]
        if unread := self.names_of(doses.index[doses.isna()].tolist()):
            notes.append(
                f"In no dose-response curve: {unread}. Write each treatment's doses as numbers, in "
                "units that differ only by a prefix, such as 10 nM and 1 µM."
            )
        return notes

    @property
    def failed_plates(self) -> list[str]:
        """The plates that are left out of any readout, at any time, by choice or as failed."""
        names = (name for readout in self.readouts for name in self.scored(readout).left_out)
        return list(dict.fromkeys(names))

    def names_of(self, rows: Sequence[int]) -> str:
        """The first few names of some rows' wells."""
        names = well_names(self.wells.iloc[list(rows)], with_plate=many_plates(self.wells))
        return first_few(list(names.unique()), NAMES_LISTED)


def is_corrected(wells: pd.DataFrame) -> bool:
    """Whether the correction changed any value, in some rows of `Assay.corrected`."""
    kept = wells.dropna(subset="Corrected")
    return not np.allclose(kept["Value"], kept["Corrected"], rtol=1e-9, atol=0)


def _denominator(readout: Readout) -> str:
    """The column that counts the cells from which a readout is taken."""
    confined = readout.kind in STATISTICS and readout.phenotype
    return f"Count_{readout.phenotype}" if confined else "Cells"


def _labelled(table: pd.DataFrame, readout: Readout) -> pd.DataFrame:
    """A table with its readout's name and phenotype after the columns that describe its rows."""
    describing = [name for name in table if str(name).startswith((METADATA, "Role", "Treatment"))]
    first = table[describing].assign(Readout=readout.name, Phenotype=readout.phenotype)
    return pd.concat([first, table.drop(columns=describing)], axis=1)


def _ranked(table: pd.DataFrame) -> pd.DataFrame:
    order = np.lexsort((-table["ZScore"].abs().fillna(-1), ~table["Hit"]))
    return table.iloc[order].reset_index(drop=True)
