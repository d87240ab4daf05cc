"""Plates of unequal staining, on each of which 23 % of the samples' cells are bright."""

import pandas as pd
import pytest

from benchmarks.cells import (
    CONTROLS,
    GAINS,
    SHARES,
    bright_fractions,
    label_brightness,
    mark_controls,
    stained_plate,
)
from napari_cellpheno import CellphenoError, Project, open_plate
from napari_cellpheno.project import load_model

TRUE = pytest.approx(dict.fromkeys(GAINS, 0.23), abs=0.03)


def exported(project, path):
    project.results.export_cells(path, features=True)
    return pd.read_parquet(path)


@pytest.mark.parametrize("final", [False, True])
def test_controls_align_plates_by_default_even_if_marked_after_training(stained, final):
    stained.train(final=final)
    mark_controls(stained)
    stained.classify(workers=1)
    assert bright_fractions(stained) == TRUE
    assert stained.caveats() == []


def test_the_report_says_how_each_plate_was_aligned_and_shows_outlines(stained, tmp_path):
    mark_controls(stained)
    stained.results.report(tmp_path / "r.html")
    html = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "aligned to those of plate &quot;usual&quot;" in html
    assert "<td>dim</td><td>by negative controls</td>" in html
    assert '<img alt="A typical number of cells: ' in html


def test_exports_keep_raw_features_and_follow_the_alignment(stained, tmp_path):
    stained.models.align("none")
    stained.classify(workers=1)
    unaligned = bright_fractions(stained)
    assert unaligned["dim"] < 0.15 < 0.3 < unaligned["bright"]
    before = exported(stained, tmp_path / "before.parquet")
    mark_controls(stained)
    stained.models.align("controls")
    assert bright_fractions(stained) == TRUE  # not the stored predictions, nor the cached calls
    after = exported(stained, tmp_path / "after.parquet")
    features = list(stained.models.columns())
    pd.testing.assert_frame_equal(after[features], before[features])
    field = stained.catalog.fields()[-1]
    own = stained.models.best().probabilities(stained.catalog.cells(field))
    assert own[:, 1].tolist() == after["Probability_Bright"][-field.cells :].tolist()


def test_without_controls_a_shift_is_asked_about(stained, cellpheno, tmp_path):
    out = tmp_path / "out.csv"
    for command, *options in (["classify"], ["export", "--wells", out], ["export", "--cells", out]):
        said = cellpheno(command, stained.folder, *options, code=1)
        assert "cellpheno align PROJECT --by cells" in said
        assert not out.exists()
    assert {(each.plate, each.phenotype) for each in stained.models.shifts()} == {
        ("dim", "Bright"),
        ("bright", "Bright"),
    }
    cellpheno("align", stained.folder, "--by", "cells", "--plate", "dim")
    assert [each.plate for each in stained.models.shifts()] == ["bright"]
    assert cellpheno("align", stained.folder, "--by", "cells").count("by all cells") == 2
    assert bright_fractions(stained) == TRUE


def test_a_plate_like_the_first_raises_no_question_and_a_response_survives(stained, tmp_path):
    for name in ("dim", "bright"):
        stained.remove_plate(name)
    stained_plate(tmp_path / "again", 1, 7)
    stained_plate(
        tmp_path / "active", 1.3, 8, dict.fromkeys(SHARES, 0.8) | dict.fromkeys(CONTROLS, 0.05)
    )
    stained.add_plate(open_plate(tmp_path / "again"))
    stained.run(workers=1)
    assert stained.models.shifts() == []
    stained.add_plate(open_plate(tmp_path / "active"))
    stained.run(workers=1)
    mark_controls(stained)
    assert bright_fractions(stained)["active"] == pytest.approx(0.8, abs=0.04)


def test_labels_on_several_plates_are_aligned_and_scored_by_plate(stained, stained_once, cellpheno):
    label_brightness(stained, "bright", stained_once[1]["bright"])
    raw = stained.train().validation.across_plates.accuracy
    with pytest.raises(CellphenoError, match="features are shifted"):
        stained.classify()
    mark_controls(stained)
    assert "alignment of labelled plates has changed" in stained.caveats()[0]
    assert "With whole plates held out" in cellpheno("train", stained.folder)
    assert stained.models.best().validation.across_plates.accuracy > max(raw, 0.93)
    assert bright_fractions(stained) == TRUE


def test_a_model_takes_its_reference_to_another_project(stained, stained_once, tmp_path):
    mark_controls(stained)
    with Project.open(tmp_path / "other", create=True) as other:
        other.add_plate(open_plate(stained_once[0].parent / "bright"))
        other.run(other.recipe_with(like=load_model(stained.folder).origin.recipe), workers=1)
        with pytest.raises(CellphenoError, match='shifted on "bright"'):
            other.classify(stained.folder, workers=1)
        mark_controls(other)
        assert bright_fractions(other)["bright"] == pytest.approx(0.23, abs=0.03)


def test_classify_says_what_was_aligned(stained, cellpheno):
    mark_controls(stained)
    said = "2 plates by negative controls"
    assert said in cellpheno("classify", stained.folder, "--workers", 1)


def test_controls_of_another_cell_line_are_not_aligned_unasked(stained, tmp_path):
    lines = {"usual": "HeLa", "dim": "hela", "bright": "U2OS"}
    rows = [(plate, well, line) for plate, line in lines.items() for well in SHARES]
    table = pd.DataFrame(rows, columns=["plate", "well", "Cell line"])
    table.to_csv(tmp_path / "map.csv", index=False)
    stained.set_plate_map(tmp_path / "map.csv")
    mark_controls(stained)
    assert stained.models.alignments()["dim"] == "by negative controls"
    with pytest.raises(CellphenoError, match=r'on "bright" .* differ in cell line.* controls`'):
        stained.classify()
    stained.export_model(tmp_path / "model.npz")
    assert load_model(tmp_path / "model.npz").reference.conditions == {"cell line": ["hela"]}
    stained.models.align("controls", ["bright"])
    assert bright_fractions(stained) == TRUE


def test_bad_choices_are_refused(stained, cellpheno):
    with pytest.raises(CellphenoError, match="controls, cells or none"):
        stained.models.align("median")
    assert "dim" in cellpheno("align", stained.folder, "--by", "none", "--plate", "dom", code=1)
    assert "--by" in cellpheno("align", stained.folder, "--plate", "dim", code=1)
