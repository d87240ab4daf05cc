"""False hits and power of `score_wells` on simulated screens, and its speed.

python -m benchmarks.hits {positions,designs,speed} [--screens N] [--readout NAME]
"""

import argparse
import time

import numpy as np
import pandas as pd
from scipy.special import logit, ndtr
from scipy.stats import false_discovery_control

import napari_cellpheno as cp
from tests.results import simulated
from tests.results.simulated import READOUT, Outcome

COMPOUND = ["Metadata_compound"]


def positions(screens: int, readout: str) -> None:
    """False hits % / power %, under each position effect."""
    print("| Plates | By well | By compound |\n|---|---|---|")
    for fault in [*simulated.POSITION_EFFECTS, "Toxic wells of 3 to 60 cells"]:
        by_well, by_compound = Outcome(), Outcome()
        for seed in range(screens):
            rng = np.random.default_rng(seed)
            if fault in simulated.POSITION_EFFECTS:
                wells = simulated.counted(rng, simulated.library(rng, fault))
            else:
                wells = simulated.toxic_wells(rng)
            scores = cp.score_screen(wells, readout)
            by_well.add(wells, scores.wells)
            by_compound.add(wells, scores.groups(COMPOUND), COMPOUND)
        print(f"| {fault} | {by_well} | {by_compound} |", flush=True)


def by_hand(
    wells: pd.DataFrame, by: list[str], within: list[str], *, log_odds=True
) -> pd.DataFrame:
    """Robust z within each plate and `within`, Stouffer's sum, then Benjamini and Hochberg."""
    value = (wells["Count_hit"] + 0.5) / (wells["Cells"] + 1)
    value = logit(value) if log_odds else value
    plates = [wells[name] for name in ("Metadata_Plate", *within)]
    gap = value - value.groupby(plates).transform("median")
    z = gap / (1.4826 * gap.abs().groupby(plates).transform("median"))
    groups = wells.assign(z=z)[wells["Role"] == "sample"].groupby(by)["z"]
    p = 2 * ndtr(-np.abs(groups.sum() / np.sqrt(groups.size())))
    return p.to_frame().assign(Hit=false_discovery_control(p) <= 0.05).reset_index()


def two_must_agree(wells: pd.DataFrame) -> pd.DataFrame:
    sirnas = by_hand(wells, ["Metadata_gene", "Metadata_siRNA"], [])
    return (sirnas.groupby("Metadata_gene")["Hit"].sum() >= 2).reset_index()


DESIGNS = {
    "Two cell lines on a plate": (
        simulated.two_cell_lines,
        COMPOUND,
        lambda wells: by_hand(wells, COMPOUND, ["Metadata_cell_line"]),
    ),
    "A response at one of six times": (
        simulated.six_times,
        COMPOUND,
        lambda wells: by_hand(wells[wells["Metadata_Time"] == 4], [*COMPOUND, "Metadata_Time"], []),
    ),
    "One failed replicate plate": (
        simulated.failed_plate,
        COMPOUND,
        lambda wells: by_hand(wells[wells["Metadata_Plate"] != "P0-1"], COMPOUND, []),
    ),
    "A 0.5 % phenotype rising 7 to 30 times, single wells": (
        simulated.rare_phenotype,
        [],
        lambda wells: by_hand(wells, ["Metadata_Plate", "Metadata_Well"], [], log_odds=False),
    ),
    "Four siRNAs a gene, 5 % off target": (
        simulated.four_sirnas,
        ["Metadata_gene"],
        two_must_agree,
    ),
}


def designs(screens: int, readout: str) -> None:
    """False hits % / power %, beside an analysis by someone who knows the design's fault."""
    print("| Design | `score_wells` | By hand |\n|---|---|---|")
    for name, (simulate, by, analyse) in DESIGNS.items():
        ours, theirs = Outcome(), Outcome()
        for seed in range(screens):
            wells = simulate(np.random.default_rng(seed))
            ours.add(wells, cp.score_wells(wells, readout, by), by)
            theirs.add(wells, analyse(wells), by)
        print(f"| {name} | {ours} | {theirs} |", flush=True)


def speed(_screens: int, readout: str) -> None:
    """The CPU time for 1,000 plates of 384 wells."""
    rng = np.random.default_rng(0)
    wells = simulated.library(rng, "Outer two rings +0.4", plates=250, replicates=4)
    wells = simulated.counted(rng, wells)
    start = time.process_time()
    scores = cp.score_wells(wells, readout, COMPOUND)
    seconds = time.process_time() - start
    print(f"1,000 plates: {seconds:.1f} s of CPU; {Outcome().add(wells, scores, COMPOUND)}")


def main() -> None:
    parts = {part.__name__: part for part in (positions, designs, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--screens", type=int, default=20)
    parser.add_argument("--readout", default=READOUT)
    options = parser.parse_args()
    parts[options.part](options.screens, options.readout)


if __name__ == "__main__":
    main()
