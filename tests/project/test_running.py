"""Segmenting and measuring a project's fields: what is redone, and what never is."""

import dataclasses
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy.ndimage import gaussian_filter, zoom

from napari_cellpheno import CellphenoError, Project, open_plate
from napari_cellpheno.features.parameters import FamilyParameters
from napari_cellpheno.features.registry import FAMILIES
from napari_cellpheno.project.pipeline import field_job, measuring
from napari_cellpheno.project.pipeline.calibration import Calibration
from napari_cellpheno.project.pipeline.seed_points import seed_points
from napari_cellpheno.project.recipe import Recipe


@pytest.fixture
def plate(synthetic, tmp_path):
    """A copy of the synthetic plate that a test may spoil."""
    return shutil.copytree(synthetic.plate, tmp_path / "plate")


@pytest.fixture
def empty(tmp_path):
    with Project.open(tmp_path / "new", create=True) as project:
        yield project


def files(project, result):
    return {path.name: path.stat().st_mtime_ns for path in project.folder.glob(f"{result}/*/*")}


def change_images(plate, pattern, change):
    for path in plate.glob(pattern):
        tifffile.imwrite(path, change(tifffile.imread(path)))


def exported(project, **options):
    project.results.export_cells(project.folder / "cells.parquet", **options)
    return pd.read_parquet(project.folder / "cells.parquet")


def test_the_cells_found_are_those_that_were_drawn(project, synthetic):
    truth = pd.read_csv(synthetic.truth).groupby("well").size()
    for field in project.catalog.fields():
        assert field.cells == pytest.approx(truth[field.well], rel=0.06)
        cells, masks = project.catalog.cells(field), project.catalog.masks(field)
        np.testing.assert_array_equal(masks["Nuclei"][cells.y, cells.x], cells.numbers)
        areas = cells.matrix(("Cells_AreaShape_Area",))[:, 0]
        np.testing.assert_array_equal(areas, np.bincount(masks["Cells"].ravel())[cells.numbers])


def test_a_setting_recomputes_only_what_depends_on_it(project):
    masks, features = files(project, "masks"), files(project, "features")
    assert project.run().reused == 6
    assert files(project, "features") == features

    project.run(project.recipe_with(families=["shape"]))
    assert files(project, "masks") == masks
    assert len(files(project, "features").keys() - features) == len(files(project, "features")) == 6

    project.run(project.recipe_with(cells="none"))
    assert not files(project, "masks").keys() & masks
    assert project.catalog.recipe.features.families == ("shape",)


def test_a_changed_feature_setting_measures_only_its_family(project, monkeypatch):
    measured, measure = set(), measuring.measure_table
    monkeypatch.setattr(
        measuring, "measure_table", lambda *a: measured.add(a[2].families) or measure(*a)
    )
    for settings, expected in [
        ({"haralick_levels": 8}, {("haralick",)}),
        ({"families": ["zernike", "intensity", "haralick"]}, set()),
        (
            {"families": ["shape", "haralick", "zernike"], "zernike_degree": 4},
            {("shape", "zernike")},
        ),
    ]:
        measured.clear()
        assert not project.run(project.recipe_with(**settings), workers=1).failed
        assert measured == expected
    pieced = exported(project, features=True)
    shutil.rmtree(project.folder / "features")
    measured.clear()
    project.run(workers=1)
    assert measured == {("shape", "haralick", "zernike")}
    pd.testing.assert_frame_equal(exported(project, features=True), pieced, check_exact=True)


def test_each_feature_setting_belongs_to_a_family():
    claimed = {name for family in FAMILIES.values() for name in family.parameters}
    assert claimed == set(FamilyParameters.model_fields)


def test_only_new_wells_and_replaced_images_are_measured(empty, plate, tmp_path):
    later = tmp_path / "later"
    later.mkdir()
    for path in plate.glob("B06*"):
        shutil.move(path, later)
    empty.add_plate(open_plate(plate))
    empty.run()
    before = files(empty, "features")
    shutil.copytree(later, plate, dirs_exist_ok=True)
    change_images(plate, "D09*", np.flipud)
    empty.add_plate(open_plate(plate))
    assert empty.run().reused == 4
    assert len(files(empty, "features").items() & before.items()) == 5, "replaced ones may return"
    assert [field.well for field in empty.catalog.fields()][:3] == ["B02", "B06", "B09"]


def test_a_bad_field_is_listed_and_is_not_a_field_with_no_cells(empty, plate):
    (plate / "B06_s1_DNA.tif").write_bytes((plate / "B06_s1_DNA.tif").read_bytes()[:900])
    (plate / "B09_s1_Tubulin.tif").unlink()
    change_images(plate, "D02*", lambda image: np.full_like(image, 110))
    empty.add_plate(open_plate(plate))
    report = empty.run()
    assert [(field.well, field.cells) for field in report.failed] == [("B06", None), ("B09", None)]
    assert "B06_s1_DNA.tif" in report.failed[0].error
    assert "Tubulin" in report.failed[1].error
    assert next(field.cells for field in empty.catalog.fields() if field.well == "D02") == 0
    assert set(exported(empty).Metadata_Well) == {"B02", "D07", "D09"}
    assert "B06_s1" in empty.caveats()[-1]

    shutil.copy(plate / "B02_s1_DNA.tif", plate / "B06_s1_DNA.tif")
    assert [field.well for field in empty.run().failed] == ["B09"]


def test_an_unforeseen_error_spares_the_other_fields(project, monkeypatch):
    calls, grow = iter(range(6)), field_job.grow_cells
    monkeypatch.setattr(
        field_job, "grow_cells", lambda *a, **k: grow(*a, **k) if next(calls) else 1 / 0
    )
    report = project.run(project.recipe_with(reach=4, families=["shape"]), workers=1)
    assert (report.measured, len(report.failed)) == (5, 1)


def test_the_field_in_view_can_be_labelled_while_the_rest_are_measured(empty, synthetic):
    empty.add_plate(open_plate(synthetic.plate))
    in_view, seen = empty.catalog.fields()[4], []

    def label_once(step, done, total):
        if step == "Segmenting and measuring" and done == 1:
            with Project.open(empty.folder) as window:
                [field] = [each for each in window.catalog.fields() if each.measured]
                seen.append(field.id)
                places = window.catalog.cells(field).places(field.id, [0, 1])
                window.labels.set(places, window.phenotypes.add("Round"))

    empty.run(first=in_view, workers=1, progress=label_once)
    assert seen == [in_view.id]
    assert len(empty.labels.stored(in_view.id)) == 2


def test_a_worker_stores_cells_without_loading_pandas(tmp_path):
    script = """
import sys, pathlib, numpy as np
from napari_cellpheno.project.pipeline.field_job import Cells
x = np.arange(18, dtype=np.int32)[::2]
cells = Cells(np.arange(9), x, x, x % 3 == 0, ("a", "b"), np.eye(2, 9, dtype=np.float32).T)
cells.write(pathlib.Path(sys.argv[1]))
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "cells.parquet"], check=True)
    table = pd.read_parquet(tmp_path / "cells.parquet")
    assert table.x.tolist() == list(range(0, 18, 2))
    assert table.on_border.tolist() == [True, False, False] * 3
    np.testing.assert_array_equal(np.stack(table.features), np.eye(9, 2))


def test_results_are_refused_while_a_run_is_unfinished(project):
    def stop_after_two(step, done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        project.run(project.recipe_with(families=["shape"]), progress=stop_after_two)
    with pytest.raises(CellphenoError, match="4 of the 6 fields"):
        exported(project)
    assert project.run().reused == 2


def test_a_lost_result_is_named_and_then_made_again(project):
    field = project.catalog.fields()[0]
    project.catalog.path(field, "features").unlink()
    with pytest.raises(CellphenoError, match=r"Cannot read .*parquet"):
        exported(project)
    assert project.run().reused == 5
    assert len(project.catalog.cells(field)) == field.cells


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ({}, ("DNA", "Actin")),
        ({"nuclei": "2", "cells": 3}, ("DNA", "Tubulin")),
        ({"nuclei": "actin"}, ("Actin", "DNA")),
        ({"cells": "None"}, ("DNA", None)),
    ],
)
def test_channels_are_chosen_by_name_or_number(project, choice, expected):
    recipe = project.recipe_with(**choice)
    assert (recipe.nuclei_channel, recipe.cells_channel) == expected


@pytest.mark.parametrize("choice", ["GFP", 0, "4"])
def test_a_missing_channel_lists_those_there_are(project, choice):
    with pytest.raises(CellphenoError, match=r"1 \(Actin\), 2 \(DNA\), 3 \(Tubulin\)"):
        project.recipe_with(nuclei=choice)


def test_plates_that_cannot_be_compared_are_refused(project, plate):
    with pytest.raises(CellphenoError, match="channels DNA in place of"):
        project.add_plate(dataclasses.replace(open_plate(plate), channels=("DNA",)))
    change_images(plate, "*", lambda image: (image >> 4).astype(np.uint8))
    with pytest.raises(CellphenoError, match="uint8 pixels in Actin in place of uint16"):
        project.add_plate(open_plate(plate))
    assert len(project.catalog.plates()) == 1


@pytest.mark.slow
def test_a_cells_place_in_the_field_does_not_decide_its_brightness(empty, plate):
    shade = np.linspace(0.5, 1, 448)
    for path in list(plate.iterdir()):
        for site, turn in enumerate([np.flipud, np.fliplr, np.transpose], 2):
            tifffile.imwrite(str(path).replace("_s1_", f"_s{site}_"), turn(tifffile.imread(path)))
    change_images(plate, "*", lambda image: (image * shade).astype(np.uint16))
    empty.add_plate(open_plate(plate))
    ratios = []
    for even_light in (False, True):
        empty.run(empty.recipe_with(families=["intensity"], even_light=even_light))
        cells = exported(empty, features=True)
        left, right = cells.groupby(
            cells.Location_X > 224
        ).Nuclei_Intensity_MeanIntensity_DNA.median()
        ratios.append(right / left)
    assert ratios[0] > 1.3
    assert ratios[1] == pytest.approx(1, abs=0.08)


def test_correcting_gathered_pixels_is_correcting_the_image():
    random = np.random.default_rng(0)
    y, x = np.mgrid[0:1:33j, 0:1:33j]
    model = np.stack([0.7 + 0.5 * x * y, 100 + 50 * y - 20 * x])
    cells = np.kron(np.arange(6).reshape(2, 3), np.ones((35, 30), np.int32))
    masks = {
        "Cells": cells,
        "Nuclei": cells * (gaussian_filter(random.random(cells.shape), 3) > 0.5),
    }
    images = {name: random.integers(200, 4000, cells.shape, np.uint16) for name in ("DNA", "GFP")}
    recipe = Recipe(nuclei_channel="DNA", cells_channel=None).with_settings(
        families=["intensity", "slf"]
    )
    found = measuring.measure(images, masks, recipe, None, Calibration({"GFP": model.tolist()}))

    gain, background = (zoom(each, np.divide(cells.shape, 33), order=1) for each in model)
    images["GFP"] = ((images["GFP"] - background) / gain + model[1].mean()) / 65535
    expected = measuring.measure(images, masks, recipe, None, Calibration())
    np.testing.assert_allclose(found.values, expected.values, rtol=1e-3, atol=1e-6)


def test_normalising_to_controls_cancels_a_plates_staining(project, plate, synthetic):
    change_images(plate, "*", lambda image: image * 3)
    project.add_plate(open_plate(plate))
    recipe = project.recipe_with(families=["shape", "intensity"], normalise=True)
    with pytest.raises(CellphenoError, match="Cannot normalise plate: it needs negative controls"):
        project.run(recipe)
    project.set_plate_map(synthetic.plate_map)
    project.run(recipe)
    cells = exported(project, features=True)
    by_well = cells.groupby(["Metadata_Well", "Metadata_Plate"]).Nuclei_Intensity_MeanIntensity_DNA
    medians = by_well.median().unstack()
    np.testing.assert_allclose(medians["plate"], medians["synthetic-plate"], atol=0.1)
    controls = cells.query("Metadata_role == 'negative_control'")
    assert controls.Cells_AreaShape_Area.median() == pytest.approx(0, abs=0.02)
    assert cells.Cells_AreaShape_Center_X.max() > 400, "positions stay in pixels"
    assert project.run().reused == 12


def test_blurred_and_saturated_fields_are_flagged(empty, plate):
    change_images(plate, "B06*", lambda image: gaussian_filter(image, 5))
    change_images(plate, "D02*Tubulin*", lambda image: (image * 8).clip(0, 4095))
    added = empty.add_plate(open_plate(plate))
    empty.run(empty.recipe_with(families=["shape"]))
    flags = empty.catalog.quality_flags(added.id)
    assert {empty.catalog.field(each).well: found for each, found in flags.items()} == {
        "B06": ("out of focus",),
        "D02": ("saturated",),
    }


def test_seed_points_lie_inside_rings_and_cells_with_no_nucleus():
    cells = np.zeros((30, 40), np.int32)
    cells[2:21, 2:21], cells[6:17, 6:17], cells[22:29, 22:39] = 900, 0, 5
    nuclei = np.zeros_like(cells)
    nuclei[23:26, 35:38] = 5
    x, y = seed_points({"Nuclei": nuclei, "Cells": cells}, np.array([5, 900]))
    assert (x[0], y[0]) == (36, 24)
    assert cells[y[1], x[1]] == 900


def test_a_plate_with_its_channels_in_another_order_has_the_same_features(project, plate):
    project.add_plate(dataclasses.replace(open_plate(plate), channels=("Tubulin", "DNA", "Actin")))
    project.run(project.recipe_with(families=["correlation"]))
    first, second = (
        cells for _, cells in exported(project, features=True).groupby("Metadata_Plate")
    )
    np.testing.assert_array_equal(
        first.filter(like="Correlation"), second.filter(like="Correlation")
    )
