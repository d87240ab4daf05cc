"""Scoring a screen: the steps in order, and the tables that they give."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.results.stats.intervals import Counts
from napari_cellpheno.results.stats.metadata import METADATA, PLATE, TIME, first_rows, groups_of
from napari_cellpheno.results.stats.scoring.comparison import compare, with_gaps
from napari_cellpheno.results.stats.scoring.effects import replicate_ssmd, toxic, well_effects
from napari_cellpheno.results.stats.scoring.layout import Layout, names_genes, read_layout
from napari_cellpheno.results.stats.scoring.notes import METHODS, Method, screen_notes
from napari_cellpheno.results.stats.scoring.quality import (
    failures,
    plate_quality,
    replicate_pairs,
)
from napari_cellpheno.results.stats.scoring.scales import scaled
from napari_cellpheno.results.stats.scoring.significance import (
    group_p_values,
    q_values,
    well_p_values,
)
from napari_cellpheno.results.stats.scoring.table import (
    Readout,
    as_text,
    column_named,
    read_readout,
    standard_table,
)
from napari_cellpheno.results.stats.scoring.tails import calibrated
from napari_cellpheno.results.stats.scoring.well_bias import without_well_bias
from napari_cellpheno.wording import first_few


@dataclass(frozen=True, eq=False)
class ScreenScores:
    """One readout of a screen, scored. `score_screen` makes one.

    Attributes
    ----------
    readout : str
    false_discovery_rate : float
    treatment : str or None
        The column that names the treatments.
    conditions : tuple of str
        The columns, such as the cell line, in which a well and its reference agree.

    Examples
    --------
    >>> wells = pd.DataFrame({"Metadata_Well": [f"A0{n}" for n in range(1, 8)]}).assign(
    ...     Metadata_Plate="P", Role=["negative"] * 6 + ["sample"],
    ...     Cells=[500, 530, 480, 510, 470, 520, 90],
    ... )
    >>> scores = score_screen(wells, "Cells")
    >>> scores.plates["Reference"].tolist(), scores.claims_fdr
    (['negative controls'], True)
    """

    readout: str
    false_discovery_rate: float
    treatment: str | None
    conditions: tuple[str, ...]
    _table: pd.DataFrame = field(repr=False)
    _compared: pd.DataFrame = field(repr=False)
    _effects: pd.DataFrame = field(repr=False)

    @cached_property
    def wells(self) -> pd.DataFrame:
        """A row for each well, in the order given, with the columns of `score_wells`."""
        compared, effects = self._compared, self._effects
        given = [name for name in self._table if str(name).startswith(METADATA)]
        given += [name for name in ("Role", "Cells") if name in self._table]
        table = pd.concat([self._table[given], effects.drop(columns="ViabilitySpread")], axis=1)
        table["Toxic"] = toxic(effects["Viability"], effects["ViabilitySpread"])
        table["LeftOut"] = compared["left_out"]
        table["ZScore"] = compared["z"]
        table["P"] = well_p_values(compared[compared["tested"]])
        return self._with_verdicts(table, compared["time"].to_numpy(), compared["confounded"])

    def groups(self, by: str | Sequence[str]) -> pd.DataFrame:
        """The scores of groups of sample wells, at each time point.

        Parameters
        ----------
        by : str or sequence of str
            The columns in which a group's wells agree. With none, the result is `wells`.

        Returns
        -------
        DataFrame
            The columns of `score_wells`. `Row` is the strongest well's in `wells`.
        """
        columns = [column_named(self._table, name) for name in _listed(by)]
        if not columns:
            return self.wells
        sample = self._compared["role"] == "sample"
        wells, effects = self._compared[sample], self._effects[sample]
        text = pd.DataFrame({name: as_text(self._table[name][sample]) for name in columns})
        alone = np.where((text == "").all(axis=1), wells.index, -1)
        group = groups_of(text.assign(time=wells["time"], alone=alone), *text, "time", "alone")
        tested = wells["tested"].to_numpy()
        counted = effects.mask(wells["left_out"], axis=0)

        table = first_rows(self._table[sample][self._describing(columns, group)], group)
        table["Wells"] = wells["tested"].groupby(group).sum()
        if "Cells" in self._table:
            cells = pd.to_numeric(self._table["Cells"][sample], errors="coerce")
            table["Cells"] = cells.mask(wells["left_out"]).groupby(group).sum()
        table = table.join(counted.groupby(group).mean())
        table["SSMD"] = replicate_ssmd(counted, group)
        # The dose or reagent that acts most is the one whose toxicity matters.
        z = wells["z"].where(tested)
        table["Viability"] = _viability_where_strongest(counted["Viability"], z, wells, group)
        table["Toxic"] = toxic(table["Viability"], table.pop("ViabilitySpread"))
        table["ZScore"] = z.groupby(group).mean()
        strength = z * np.sign(table["ZScore"].to_numpy()[group])
        table["Row"] = strength.fillna(-np.inf).groupby(group).idxmax()
        if tested.any():
            genes = names_genes(columns)
            table = table.join(group_p_values(wells[tested], group[tested], genes=genes))
        else:
            table["P"] = np.nan
        time = wells["time"].groupby(group).first().to_numpy()
        confounded = (wells["confounded"] & tested).groupby(group).any()
        return self._with_verdicts(table, time, confounded)

    def _describing(self, columns: list[str], group: Counts) -> list[str]:
        """The columns of a table of groups: those asked for, the time, and shared conditions."""
        samples = self._table[self._compared["role"] == "sample"]
        extra = [name for name in (*self.conditions, TIME) if name in samples]
        shared = [name for name in extra if samples[name].groupby(group).nunique().max() <= 1]
        return list(dict.fromkeys([*columns, *shared]))

    def _with_verdicts(
        self, table: pd.DataFrame, time: Counts, confounded: "pd.Series[bool]"
    ) -> pd.DataFrame:
        """A table with `Q` and `Hit`. Confounded rows are adjusted apart, and show no `Q`."""
        claimed = q_values(table["P"].mask(confounded), time)
        q = claimed.fillna(q_values(table["P"].where(confounded), time))
        return table.assign(Q=claimed, Hit=q <= self.false_discovery_rate)

    @cached_property
    def plates(self) -> pd.DataFrame:
        """A row for each plate, time point and condition.

        It has the `Reference`, the controls' numbers and means, `ZPrime`, the size of the
        `PositionEffect` in standard deviations of a well, the `ReplicateCorrelation` with other
        plates, whether position and treatment are `Confounded`, whether the plate is `LeftOut`,
        and the `Failure` that was found, or "".
        """
        stratum = self._compared["stratum"].to_numpy()
        names = [name for name in (PLATE, TIME, *self.conditions) if name in self._table]
        table = first_rows(self._table[list(dict.fromkeys(names))], stratum)
        verdicts = first_rows(self._compared[["left_out", "failure"]], stratum)
        table = table.join(plate_quality(self._compared, self._effects))
        return table.assign(LeftOut=verdicts["left_out"], Failure=verdicts["failure"])

    @property
    def left_out(self) -> dict[str, str]:
        """The plates that were left out, at any time point, each with the reason."""
        plates = self.plates[self.plates["LeftOut"]]
        reasons = plates["Failure"].replace("", "you left it out")
        return dict(zip(as_text(plates[PLATE]), reasons, strict=True))

    @property
    def claims_fdr(self) -> bool:
        """Whether the false discovery rate holds for every well that was tested."""
        return not (self._compared["confounded"] & self._compared["tested"]).any()

    @cached_property
    def replicates(self) -> pd.DataFrame:
        """The z-scores of the `First` and `Second` well of each set of replicates."""
        return replicate_pairs(self._compared)

    @cached_property
    def notes(self) -> list[str]:
        """What was done to the screen, and what limits its hits, in plain words."""
        return screen_notes(self._table, self._compared, self.plates, self.conditions)

    @property
    def methods(self) -> tuple[Method, ...]:
        """The `purpose`, `name` and `reference` of each method, for a paper."""
        return METHODS


def _viability_where_strongest(
    viability: "pd.Series[float]", z: "pd.Series[float]", wells: pd.DataFrame, group: Counts
) -> "pd.Series[float]":
    """For each group, the median viability of its replicates with the largest effect."""
    kind = wells["replicates"].where(
        wells["replicates"].duplicated(keep=False) | (wells["dose"] > 0), -1
    )
    sets = pd.DataFrame({"z": z, "viability": viability}).groupby([group, kind.to_numpy()]).median()
    strongest = sets["z"].abs().fillna(-1).groupby(level=0).idxmax()
    return sets["viability"][strongest].droplevel(1)


def _listed(names: str | Collection[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(() if names is None else names)


def _on_plates(table: pd.DataFrame, names: str | Collection[str]) -> "pd.Series[bool]":
    plates, wanted = as_text(table[PLATE]), [str(name).strip() for name in _listed(names)]
    if unknown := sorted(set(wanted) - set(plates.unique())):
        raise CellphenoError(
            f'There is no plate "{unknown[0]}". Give one of: {first_few(list(plates.unique()))}.'
        )
    return plates.isin(wanted)


def score_screen(
    wells: pd.DataFrame,
    readout: str,
    by: str | Sequence[str] | None = None,
    *,
    false_discovery_rate: float = 0.05,
    treatment: str | None = None,
    dose: str | None = None,
    conditions: Sequence[str] | None = None,
    leave_out: Collection[str] = (),
    keep: Collection[str] = (),
    denominator: str = "Cells",
) -> ScreenScores:
    """A screen's scores, with each plate's quality and an account of what was done.

    Parameters
    ----------
    wells, readout, false_discovery_rate, treatment, dose, conditions, leave_out, keep, denominator
        As for `score_wells`.
    by : str or sequence of str, optional
        Columns by which wells will be grouped. They name the treatments if nothing else does.

    Returns
    -------
    ScreenScores

    Examples
    --------
    >>> wells = pd.DataFrame({"Metadata_Well": [f"A0{n}" for n in range(1, 8)]}).assign(
    ...     Metadata_Plate="P", Role=["negative"] * 6 + ["sample"],
    ...     Cells=[500, 530, 480, 510, 470, 520, 90],
    ... )
    >>> score_screen(wells, "Cells").wells[["Hit", "Toxic"]].iloc[-1].tolist()
    [True, True]
    """
    table = standard_table(wells)
    grouping = [column_named(table, name) for name in _listed(by)]
    named = None if conditions is None else _listed(conditions)
    values = read_readout(table, readout, denominator)
    layout = read_layout(table, grouping, treatment, dose, named)
    return score_readout(table, layout, values, false_discovery_rate, leave_out, keep)


def score_readout(
    table: pd.DataFrame,
    layout: Layout,
    values: Readout,
    false_discovery_rate: float,
    leave_out: Collection[str],
    keep: Collection[str],
) -> ScreenScores:
    """`score_screen` of a standard table whose layout, which all readouts share, has been read."""
    if not 0 < false_discovery_rate < 1:
        raise CellphenoError(
            f"A false discovery rate of {false_discovery_rate} is impossible. Give a fraction, "
            "such as 0.05."
        )
    scale = scaled(values, layout.wells["stratum"].to_numpy())
    compared = compare(layout, values, scale)

    unwanted = _on_plates(table, leave_out)
    compared["failure"] = failures(compared, values)[compared["plate"]].to_numpy()
    compared["left_out"] = unwanted | ((compared["failure"] != "") & ~_on_plates(table, keep))
    compared = without_well_bias(compared, unrelated=layout.families_known)
    compared = calibrated(with_gaps(compared, scale), values, scale)
    sample = compared["role"] == "sample"
    compared["tested"] = sample & compared["z"].notna() & ~compared["left_out"]
    if scale.cells is not None:
        compared = compared.assign(cells=scale.cells, successes=scale.successes)
    effects = well_effects(compared, values, scale)
    return ScreenScores(
        *(values.name, false_discovery_rate, layout.treatment, layout.conditions),
        *(table, compared, effects),
    )


def score_wells(
    wells: pd.DataFrame,
    readout: str,
    by: str | Sequence[str] | None = None,
    *,
    false_discovery_rate: float = 0.05,
    treatment: str | None = None,
    dose: str | None = None,
    conditions: Sequence[str] | None = None,
    leave_out: Collection[str] = (),
    keep: Collection[str] = (),
    denominator: str = "Cells",
) -> pd.DataFrame:
    """The hits of a screen: a score and a verdict for each well, or each group of wells.

    Position effects are removed, wells are compared within their plate, time point and condition,
    and failed plates are left out. `score_screen` also tells what was done.

    Parameters
    ----------
    wells : DataFrame
        A row for each well and time point, with `Metadata_Plate`, `Metadata_Well`, `Role`, and the
        readout's column or, for a fraction, `Cells` and `Count_<phenotype>`.
    readout : str
        `Fraction_<phenotype>`, `Cells`, or another column of numbers, such as `Mean_<feature>`.
    by : str or sequence of str, optional
        Columns such as "compound". Sample wells that agree in them are tested together, at each
        time point. A column of genes asks for two reagents to agree.
    false_discovery_rate : float, default 0.05
        The expected fraction of false positives among the hits.
    treatment, dose : str, optional
        The columns of treatments and concentrations. None recognises them by name.
    conditions : sequence of str, optional
        Columns, such as the cell line, in which a well and its reference must agree. None
        recognises them.
    leave_out, keep : collection of str
        Plates to leave out, and plates to keep even if they look failed.
    denominator : str, default "Cells"
        The column that counts the cells from which the readout was computed.

    Returns
    -------
    DataFrame
        The `Metadata_` columns; the readout's raw `Value`, its `Corrected` value and its
        `Baseline`; `RobustZ`, `BScore` and `SSMD`; `Viability` and `Toxic`; and the test's
        `ZScore`, `P`, `Q` and `Hit`. Only samples are tested. `Q` is NaN where the layout cannot
        tell position from treatment.

    Raises
    ------
    CellphenoError
        If a column or plate is missing, a well has several rows, or a value is no number.

    Examples
    --------
    >>> wells = pd.DataFrame({"Metadata_Well": [f"A0{n}" for n in range(1, 8)]}).assign(
    ...     Metadata_Plate="P", Role=["negative"] * 6 + ["sample"],
    ...     Cells=1000, Count_mitotic=[100, 140, 80, 120, 60, 110, 700],
    ... )
    >>> scores = score_wells(wells, "Fraction_mitotic")
    >>> scores.loc[scores["Hit"], "Metadata_Well"].tolist()
    ['A07']
    """
    return score_screen(
        wells,
        readout,
        by,
        false_discovery_rate=false_discovery_rate,
        treatment=treatment,
        dose=dose,
        conditions=conditions,
        leave_out=leave_out,
        keep=keep,
        denominator=denominator,
    ).groups(_listed(by))
