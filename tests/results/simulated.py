"""Simulated screens whose true hits are known, and the faults of real ones."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr
from scipy.stats import false_discovery_control

from napari_cellpheno.plates import well_name

READOUT = "Fraction_hit"
COMPOUND = ["Metadata_compound"]


def ring(row, column):
    return np.minimum.reduce([row, column, row.max() - row, column.max() - column])


POSITION_EFFECTS = {
    "Flat": lambda r, c, rng: 0.0 * r,
    "Outer two rings +0.4": lambda r, c, rng: 0.4 * (ring(r, c) < 2),
    "Drift of 0.5 across the columns": lambda r, c, rng: 0.5 * c / c.max(),
    "Drift of 1.5 across the columns": lambda r, c, rng: 1.5 * c / c.max(),
    "Rows G and H +0.6": lambda r, c, rng: 0.6 * np.isin(r, [6, 7]),
    "Controls 0.2 below the library": lambda r, c, rng: -0.2 * (c < 2),
    "Controls 0.6 below the library": lambda r, c, rng: -0.6 * (c < 2),
    "Evaporation, -1 at the edge": lambda r, c, rng: -np.exp(-ring(r, c) / 1.5),
    "One column +0.8": lambda r, c, rng: 0.8 * (c == 9),
    "Every other row +0.4": lambda r, c, rng: 0.4 * (r % 2),
    "Checkerboard of 0.4": lambda r, c, rng: 0.4 * ((r + c) % 2),
    "One of four interleaved sources +0.5": lambda r, c, rng: 0.5 * (r % 2) * (c % 2),
    "Bowl of 0.8": lambda r, c, rng: 1.6 * ((r / r.max() - 0.5) ** 2 + (c / c.max() - 0.5) ** 2),
    "Warm spot +0.8": lambda r, c, rng: 0.8 * np.exp(-((r - 5) ** 2 + (c - 9) ** 2) / 12),
    "Sharp corner +0.6": lambda r, c, rng: 0.6 * ((r < 5) & (c > c.max() - 6)),
    "Four corners +0.8": lambda r, c, rng: 0.8 * (ring(r, r) < 3) * (ring(c, c) < 3),
    "Outer ring +2": lambda r, c, rng: 2.0 * (ring(r, c) < 1),
    "Triangle +0.7": lambda r, c, rng: 0.7 * (r + c > c.max() + 4),
    "One of eight tips +0.8": lambda r, c, rng: 0.8 * (r % 8 == 3) * (c % 2),
    "Half a row +0.8": lambda r, c, rng: 0.8 * ((r == 4) & (c > c.max() / 2)),
    "Diagonal wave of 0.3": lambda r, c, rng: 0.3 * np.sin((r + c) / 2),
    "Serpentine drift of 0.6": lambda r, c, rng: 0.6 * np.where(r % 2, c, c.max() - c) / c.max(),
    "Rows and columns, new on each plate": lambda r, c, rng: (
        rng.normal(0, 0.2, 32)[r] + rng.normal(0, 0.2, 48)[c]
    ),
    "A fixed bias of 0.15 in each well": lambda r, c, rng: np.random.default_rng(1).normal(
        0, 0.15, len(r)
    ),
    "Edge wells twice as noisy": lambda r, c, rng: rng.normal(0, 0.4, len(r)) * (ring(r, c) < 1),
    "Heavy tails": lambda r, c, rng: 0.15 * rng.standard_t(3, len(r)),
}
"""Shifts in log odds, from the wells' rows and columns."""


def library(rng, fault="Flat", *, plates=4, replicates=3, shape=(16, 24), active=0.03):
    """Plates with controls in two columns, and each well's `Effect` and `Shift` in log odds."""
    row, column = np.indices(shape).reshape(2, -1)
    names = [well_name(r + 1, c + 1) for r, c in zip(row, column, strict=True)]
    sample = column >= 2
    tables = []
    for plate in range(plates):
        effect = sample * (rng.random(len(row)) < active) * rng.uniform(0.6, 1.6, len(row))
        compound = np.where(sample, [f"{plate}-{name}" for name in names], "DMSO")
        for replicate in range(replicates):
            columns = {
                "Metadata_Plate": f"P{plate}-{replicate}",
                "Metadata_Well": names,
                "Metadata_compound": compound,
                "Role": np.where(sample, "sample", "negative"),
                "Effect": effect,
                "Shift": POSITION_EFFECTS[fault](row, column, rng) + rng.normal(0, 0.1),
            }
            tables.append(pd.DataFrame(columns).assign(Row=row, Column=column))
    return pd.concat(tables, ignore_index=True)


def counted(rng, wells, *, fraction=0.1, cells=600, scatter=0.2):
    """The wells with `Cells`, `Count_hit`, and a `Mean_size` that follows the same effects."""
    cells = rng.poisson(cells, len(wells))
    shift = wells["Effect"] + wells["Shift"] + rng.normal(0, scatter, len(wells))
    size = 100 * np.exp(shift / 4 + rng.normal(0, 0.5, len(wells)) / np.sqrt(cells.clip(1)))
    hits = rng.binomial(cells, expit(logit(fraction) + shift))
    return wells.assign(Cells=cells, Count_hit=hits, Mean_size=size)


def toxic_wells(rng, **size):
    """A twentieth of the compounds leave 3 to 60 cells, and do nothing else."""
    wells = library(rng, **size)
    inert = wells.loc[(wells["Role"] == "sample") & (wells["Effect"] == 0), "Metadata_compound"]
    toxic = wells["Metadata_compound"].isin(inert.unique()[::20])
    return counted(rng, wells, cells=np.where(toxic, rng.integers(3, 60, len(wells)), 600))


def two_cell_lines(rng, **size):
    wells = library(rng, **size)
    second = wells["Row"] >= 8
    wells["Metadata_cell_line"] = np.where(second, "U2OS", "HeLa")
    return counted(rng, wells.assign(Shift=wells["Shift"] + second))


def six_times(rng, **size):
    """The phenotype grows commoner in all wells, and compounds act at the fourth time alone."""
    wells = library(rng, **size)
    times = [
        wells.assign(
            Metadata_Time=t, Effect=wells["Effect"] * (t == 4), Shift=wells["Shift"] + t / 9
        )
        for t in range(1, 7)
    ]
    return counted(rng, pd.concat(times, ignore_index=True))


def failed_plate(rng, **size):
    """One plate has no effects, and five times the scatter."""
    wells = library(rng, **size)
    failed = wells["Metadata_Plate"] == "P0-1"
    noise = failed * rng.normal(0, 1, len(wells))
    table = counted(
        rng, wells.assign(Effect=wells["Effect"] * ~failed, Shift=wells["Shift"] + noise)
    )
    return table.assign(Effect=wells["Effect"])


def rare_phenotype(rng, **size):
    wells = library(rng, replicates=1, **size)
    effect = (wells["Effect"] > 0) * np.log(rng.uniform(7, 30, len(wells)))
    return counted(rng, wells.assign(Effect=effect), fraction=0.005)


def four_sirnas(rng, **size):
    """Of an active gene's siRNAs, 80 % work. Of all siRNAs, 5 % act off target."""
    wells = library(rng, **size).rename(columns={"Metadata_compound": "Metadata_siRNA"})
    sample = wells["Role"] == "sample"
    sirna, names = pd.factorize(wells["Metadata_siRNA"].where(sample))
    gene = rng.permutation(len(names)) // 4
    active = (rng.random(len(names)) < 0.03)[gene]
    acts = (active & (rng.random(len(names)) < 0.8)) | (rng.random(len(names)) < 0.05)
    effect = acts * rng.uniform(0.6, 1.6, len(names))
    wells["Metadata_gene"] = np.where(sample, np.char.add("G", gene.astype(str))[sirna], "")
    table = counted(rng, wells.assign(Effect=sample * effect[sirna]))
    return table.assign(Effect=1.0 * (sample & active[sirna]))


def dose_series(rng, **size):
    """Each row is one compound at doses that rise along it. Every other compound acts."""
    wells = library(rng, **size)
    sample, step = wells["Role"] == "sample", wells["Column"] - wells["Column"].max() / 2
    compound = wells["Metadata_Plate"].str.split("-").str[0] + wells["Metadata_Well"].str[0]
    wells["Metadata_compound"] = compound.where(sample, "DMSO")
    wells["Metadata_dose"] = sample * 2.0**step
    effect = 2.5 * expit(step) * (sample & (wells["Row"] % 2 == 0))
    return counted(rng, wells.assign(Effect=effect))


def robust_z(values, plates):
    gap = values - values.groupby(plates).transform("median")
    return gap / (1.4826 * gap.abs().groupby(plates).transform("median"))


def by_hand(
    wells: pd.DataFrame, by: list[str], within: list[str], *, log_odds=True
) -> pd.DataFrame:
    """Robust z within each plate and `within`, Stouffer's sum, then Benjamini and Hochberg."""
    value = (wells["Count_hit"] + 0.5) / (wells["Cells"] + 1)
    value = logit(value) if log_odds else value
    plates = [wells[name] for name in ("Metadata_Plate", *within)]
    z = robust_z(value, plates)
    groups = wells.assign(z=z)[wells["Role"] == "sample"].groupby(by)["z"]
    p = 2 * ndtr(-np.abs(groups.sum() / np.sqrt(groups.size())))
    return p.to_frame().assign(Hit=false_discovery_control(p) <= 0.05).reset_index()


def two_must_agree(wells: pd.DataFrame) -> pd.DataFrame:
    sirnas = by_hand(wells, ["Metadata_gene", "Metadata_siRNA"], [])
    return (sirnas.groupby("Metadata_gene")["Hit"].sum() >= 2).reset_index()


DESIGNS = {
    "Two cell lines on a plate": (
        two_cell_lines,
        COMPOUND,
        lambda wells: by_hand(wells, COMPOUND, ["Metadata_cell_line"]),
    ),
    "A response at one of six times": (
        six_times,
        COMPOUND,
        lambda wells: by_hand(wells[wells["Metadata_Time"] == 4], [*COMPOUND, "Metadata_Time"], []),
    ),
    "One failed replicate plate": (
        failed_plate,
        COMPOUND,
        lambda wells: by_hand(wells[wells["Metadata_Plate"] != "P0-1"], COMPOUND, []),
    ),
    "A 0.5 % phenotype rising 7 to 30 times, single wells": (
        rare_phenotype,
        [],
        lambda wells: by_hand(wells, ["Metadata_Plate", "Metadata_Well"], [], log_odds=False),
    ),
    "Four siRNAs a gene, 5 % off target": (
        four_sirnas,
        ["Metadata_gene"],
        two_must_agree,
    ),
}
"""For each design: its simulation, its groups, and an analysis that knows the design's fault."""


def inactive_wells(screen):
    """Plates with nothing to find but real noise, from the left half of the adenovirus screen.

    A sample is kept if its compound did nothing on the other plates, whatever it reads itself.
    """
    inert = True
    for values in (screen["Count_infected"] / screen["Cells"], screen["Cells"]):
        z = robust_z(values, screen["Metadata_Plate"])
        replicates = z.groupby(screen["Metadata_compound"])
        others = (replicates.transform("sum") - z) / (replicates.transform("size") - 1)
        inert &= others.abs() < 1.5
    left = screen["Metadata_Well"].str[1:].astype(int) <= 12
    return screen[(screen["Role"] != "sample") | (inert & left)].drop(columns=COMPOUND)


@dataclass
class Outcome:
    """Hits against the truth, added up over screens."""

    true: int = 0
    false: int = 0
    active: int = 0

    def add(self, wells, scores, by=()):
        keys = (
            [*by, "Metadata_Time"] if by else ["Metadata_Plate", "Metadata_Well", "Metadata_Time"]
        )
        keys = [key for key in keys if key in wells]
        truth = wells.groupby(keys)["Effect"].max().ne(0).rename("Active")
        called = scores[scores["Hit"]].join(truth, on=keys)["Active"]
        self.true += int(called.sum())
        self.false += int(len(called) - called.sum())
        self.active += int(truth.sum())
        return self

    @property
    def false_share(self):
        return self.false / max(self.true + self.false, 1)

    @property
    def power(self):
        return self.true / max(self.active, 1)

    def __str__(self):
        return f"{100 * self.false_share:.1f} / {100 * self.power:.1f}"
