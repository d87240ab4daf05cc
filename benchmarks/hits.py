"""False hits and power of `score_wells` on simulated screens, and its speed.

python -m benchmarks.hits {positions,designs,real,speed} [--screens N] [--readout NAME]
"""

import argparse
import time

import numpy as np
import pandas as pd

import napari_cellpheno as cp
from benchmarks.harness import data_folder
from tests.results import simulated
from tests.results.simulated import COMPOUND, DESIGNS, READOUT, Outcome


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


def real(_screens: int, _readout: str) -> None:
    """The adenovirus screen's hits, and those among its wells that should have none."""
    wells = pd.read_csv(data_folder() / "screens" / "idr0081-adenovirus-wells.csv")
    scores = cp.score_screen(wells, "Fraction_infected")
    compounds = scores.groups(COMPOUND)
    hits = compounds[compounds["Hit"]].sort_values("ZScore")
    print(f"{len(hits)} hits, {hits['Toxic'].sum()} toxic. Left out: {scores.left_out}")
    print(hits.loc[~hits["Toxic"], [*COMPOUND, "ZScore", "Q", "Viability"]].to_string(index=False))

    wells = wells[~wells["Metadata_Plate"].isin(scores.left_out)]
    solvent = wells[wells["Role"] == "negative"]
    second = solvent["Metadata_Well"].str.endswith("02")
    nulls = {
        "Solvent in column 2, against column 1": solvent.assign(
            Role=solvent["Role"].mask(second, "sample")
        ),
        "Compounds that did nothing on other plates": simulated.inactive_wells(wells),
    }
    for name, table in nulls.items():
        for readout in ("Fraction_infected", "Mean_VirusIntensity", "Cells"):
            found = cp.score_wells(table, readout)
            print(f"{name}, {readout}: {found['Hit'].sum()} hits in {found['P'].count()} wells")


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
    parts = {part.__name__: part for part in (positions, designs, real, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--screens", type=int, default=10)
    parser.add_argument("--readout", default=READOUT)
    options = parser.parse_args()
    parts[options.part](options.screens, options.readout)


if __name__ == "__main__":
    main()
