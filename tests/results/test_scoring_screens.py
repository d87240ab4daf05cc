"""`score_wells` on seeded screens with known hits, and on a real one.

These are small. `benchmarks/hits.py` measures the same on enough screens to give the rates.
"""

import numpy as np
import pandas as pd
import pytest

import napari_cellpheno as cp
from tests.results import simulated
from tests.results.simulated import COMPOUND, DESIGNS, POSITION_EFFECTS, READOUT, Outcome

EDGE = "Outer two rings +0.4"
SIRNA = "Metadata_siRNA"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def outcomes(wells, scores):
    """By well, and by compound."""
    return (
        Outcome().add(wells, scores.wells),
        Outcome().add(wells, scores.groups(COMPOUND), COMPOUND),
    )


def test_position_effects_of_every_shape_give_few_false_hits_and_cost_little_power(rng):
    # One screen, in which each set of three replicate plates has a fault of its own. A fixed bias
    # of each well is not among them: on one set alone it is the same as effects of the compounds.
    faults = [name for name in POSITION_EFFECTS if "fixed bias" not in name]
    parts = {name: simulated.library(rng, name, plates=1) for name in faults}
    wells = pd.concat(parts, names=["Fault", None]).reset_index("Fault").reset_index(drop=True)
    wells["Metadata_Plate"] += wells["Fault"]
    wells["Metadata_compound"] += wells["Fault"].where(wells["Role"] == "sample", "")
    wells = simulated.counted(rng, wells)
    scores = cp.score_screen(wells, READOUT)
    by_well, by_compound = outcomes(wells, scores)
    assert max(by_well.false_share, by_compound.false_share) <= 0.07
    assert by_compound.power >= 0.95
    assert scores.claims_fdr
    assert not scores.left_out


@pytest.mark.parametrize(
    ("shift", "noise"),
    [
        (lambda wells: 1.5 * wells["Column"] / 23, {}),
        (lambda wells: 0.2 * (wells["Column"] > 1), {"scatter": 0.03, "cells": 10_000}),
    ],
    ids=["steep drift", "slight offset of steady wells"],
)
def test_an_effect_of_many_standard_deviations_is_no_response(rng, shift, noise):
    wells = simulated.counted(rng, simulated.library(rng, plates=1).assign(Shift=shift), **noise)
    scores = cp.score_screen(wells, READOUT)
    found = outcomes(wells, scores)[1]
    assert found.false <= 2
    assert found.power >= 0.9
    assert scores.claims_fdr


def test_a_bias_of_one_well_is_removed_and_named_unless_its_contents_may_be_related(rng):
    wells = simulated.library(rng, replicates=2, shape=(8, 12))
    biased = wells["Metadata_Well"] == "D07"
    wells = simulated.counted(rng, wells.assign(Shift=1.5 * biased, Effect=0.0))
    scores = cp.score_screen(wells, READOUT)
    assert not scores.groups(COMPOUND)["Hit"].any()
    assert any(note.startswith("Most treatments in D07 read alike") for note in scores.notes)
    for related in (wells.drop(columns=COMPOUND), wells.rename(columns={COMPOUND[0]: SIRNA})):
        assert cp.score_wells(related, READOUT)["Hit"][biased].all()


def test_no_plate_of_many_takes_the_offset_of_its_controls_for_a_response(rng):
    size = {"plates": 40, "replicates": 1, "shape": (8, 12)}
    wells = simulated.counted(rng, simulated.library(rng, "Controls 0.6 below the library", **size))
    assert Outcome().add(wells, cp.score_wells(wells, READOUT)).false_share <= 0.07


@pytest.mark.parametrize("shape", [(8, 12), (32, 48)])
def test_an_edge_effect_on_a_mean_is_removed_from_plates_of_other_sizes(rng, shape):
    wells = simulated.counted(
        rng, simulated.library(rng, EDGE, plates=1, replicates=2, shape=shape)
    )
    scores = cp.score_screen(wells, "Mean_size")
    inactive = scores.wells[(wells["Effect"] == 0) & (wells["Role"] == "sample")]
    edge = simulated.ring(wells["Row"], wells["Column"])[inactive.index] < 2
    inner, outer = inactive.groupby(edge)[["Value", "Corrected"]].mean().to_numpy()
    assert outer / inner == pytest.approx([np.exp(0.1), 1], abs=0.025)
    assert outcomes(wells, scores)[1].power >= 0.9


@pytest.mark.parametrize("design", DESIGNS)
def test_a_design_is_analysed_about_as_well_as_by_hand(rng, design):
    simulate, by, analyse = DESIGNS[design]
    wells = simulate(rng, plates=3 if "siRNA" in design else 1)
    ours = Outcome().add(wells, cp.score_wells(wells, READOUT, by), by)
    theirs = Outcome().add(wells, analyse(wells), by)
    assert ours.true >= 0.95 * theirs.true - 1 > 2
    assert ours.false <= theirs.false + 1


def test_wells_with_few_cells_are_toxic_and_no_hits(rng):
    wells = simulated.toxic_wells(rng, plates=1)
    found = cp.score_wells(wells, READOUT, COMPOUND)
    assert found["Toxic"].tolist() == (found["Cells"] < 200).tolist()
    assert found["Toxic"].sum() > 10
    assert not found.loc[found["Toxic"], "Hit"].any()


def test_a_failed_plate_is_left_out_named_and_can_be_put_back(rng):
    wells = simulated.failed_plate(rng, plates=1, replicates=2)
    scores = cp.score_screen(wells, READOUT)
    assert list(scores.left_out) == ["P0-1"]
    assert scores.notes[0].startswith("Left out: P0-1, because its wells scatter")
    assert set(scores.groups(COMPOUND)["Wells"]) == {1}
    changed = cp.score_screen(wells, READOUT, keep=["P0-1"], leave_out=["P0-0"])
    assert changed.left_out == {"P0-0": "you left it out"}


@pytest.mark.parametrize("unknown", [[], ["Metadata_dose", *COMPOUND]])
def test_a_dose_series_along_the_columns_is_kept_and_claims_no_rate(rng, unknown):
    wells = simulated.dose_series(rng, plates=1, replicates=1)
    scores = cp.score_screen(wells.drop(columns=unknown), READOUT)
    assert scores.wells["Hit"][wells["Effect"] > 1.5].all()
    assert scores.wells["Q"].isna().all()
    assert not scores.claims_fdr
    assert "No false discovery rate is claimed" in scores.notes[0]


def test_a_compound_that_fills_a_column_of_a_library_plate_is_kept_without_a_q(rng):
    wells = simulated.library(rng, plates=1, replicates=1)
    filled = wells["Column"] == 12
    wells.loc[filled, ["Metadata_compound", "Effect"]] = "Reference drug", 1.5
    found = cp.score_wells(simulated.counted(rng, wells), READOUT, COMPOUND)
    assert found.loc[found["Q"].isna(), [*COMPOUND, "Hit"]].to_numpy().tolist() == [
        ["Reference drug", True]
    ]


@pytest.mark.parametrize("active", [0.4, 1])
def test_a_plate_on_which_many_wells_respond_is_compared_with_its_controls(rng, active):
    wells = simulated.counted(rng, simulated.library(rng, plates=1, replicates=1, active=active))
    scores = cp.score_screen(wells, READOUT)
    found = Outcome().add(wells, scores.wells)
    assert scores.plates["Reference"].tolist() == ["negative controls"]
    assert found.power > 0.8
    assert found.false_share <= 0.07


def test_the_adenovirus_screen_gives_its_published_hits_and_marks_killers(real_data):
    wells = pd.read_csv(real_data / "screens" / "idr0081-adenovirus-wells.csv")
    scores = cp.score_screen(wells, "Fraction_infected")
    found = scores.groups("compound").set_index("Metadata_compound")
    published = found.filter(regex="Nelfinavir|Aminacrine|Dequalinium|Thonzonium", axis=0)
    assert published["Hit"].tolist() == [True] * 4
    assert not published["Toxic"].any()
    assert found.loc[["Digoxin", "Colchicine", "Cycloheximide"], "Toxic"].all()
    # This plate's positive controls are in columns 3 and 4, and not where the table has them.
    assert list(scores.left_out) == ["BSF018298-2C"]

    inactive = simulated.inactive_wells(wells[wells["Metadata_Plate"] != "BSF018298-2C"])
    assert cp.score_wells(inactive, "Fraction_infected")["Hit"].sum() <= 2
