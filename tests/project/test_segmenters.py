"""The recipe knows which segmenter made the masks, and models keep to theirs."""

import dataclasses
import functools
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from skimage.measure import label

from napari_cellpheno import CellphenoError, Project, open_plate, segment_cells, segment_nuclei
from napari_cellpheno.project.inputs.function_digest import digest_function
from napari_cellpheno.project.recipe import GROUPS, RecipeSettings
from napari_cellpheno.segmentation import registry


def above(images, level):
    return {"Nuclei": label(images["DNA"] > level)}


def thresholding(level):
    return lambda images: above(images, level)


@pytest.fixture
def plates(synthetic):
    """Two plates of three wells each."""
    plate = open_plate(synthetic.plate)
    return [
        dataclasses.replace(plate, name=name, fields=plate.fields[start : start + 3])
        for name, start in (("first", 0), ("second", 3))
    ]


@pytest.fixture
def projects(plates, tmp_path):
    """A project for each plate, not yet segmented."""
    with (
        Project.open(tmp_path / "a", create=True) as a,
        Project.open(tmp_path / "b", create=True) as b,
    ):
        for project, plate in zip((a, b), plates, strict=True):
            project.add_plate(plate)
            project.catalog.set_recipe(project.recipe_with(families=["shape"], even_light=False))
        yield a, b


def save_masks(plate, folder, level, fields=slice(None)):
    folder.mkdir(exist_ok=True)
    for field in plate.fields[fields]:
        mask = above(plate.read_field(field), level)["Nuclei"].astype(np.uint16)
        tifffile.imwrite(folder / f"{field.name}_DNA_cp_masks.tif", mask)
    return folder


def train(project):
    project.run()
    first, second, *_ = project.catalog.fields()
    project.labels.set_whole([first], project.phenotypes.add("a"))
    project.labels.set_whole([second], project.phenotypes.add("b"))
    return project.train()


def test_a_model_keeps_to_the_function_that_it_learnt_from(projects, cellpheno):
    a, b = projects
    a.use_segmenter(thresholding(900))
    model = train(a)
    b.use_segmenter(thresholding(600))
    b.run(b.recipe_with(like=model.origin.recipe))
    with pytest.raises(CellphenoError, match="outlines from another version of the function"):
        b.classify(a.folder)
    b.use_our_own()
    b.run(b.recipe_with(like=model.origin.recipe))
    with pytest.raises(CellphenoError, match="from the built-in segmentation, not from the func"):
        b.classify(a.folder, same_segmenter=True)
    b.use_segmenter(thresholding(900))
    b.run()
    cellpheno("align", b.folder, "--by", "none", "--plate", "second")  # its wells have other doses
    assert b.classify(a.folder).model.digest == model.digest


def test_another_function_retires_the_projects_own_model(projects):
    a, _ = projects
    a.use_segmenter(thresholding(900))
    train(a)
    a.use_segmenter(functools.partial(above, level=900))
    assert a.run().reused == 3
    assert a.models.is_current(a.models.required()), "it gave the very same masks"
    a.use_segmenter(thresholding(600))
    a.run()
    assert a.models.best() is None


def test_a_function_whose_file_has_changed_is_another_segmenter(projects, tmp_path):
    a, _ = projects
    file = tmp_path / "level.txt"

    def segment(images):
        return above(images, int(file.read_bytes()))

    file.write_bytes(b"900")
    a.use_segmenter(segment)
    train(a)
    file.write_bytes(b"600")
    a.use_segmenter(segment)
    assert a.run().reused == 0
    assert a.models.best() is None


def test_plates_added_later_are_outlined_by_the_function(projects, plates):
    a, _ = projects
    a.use_segmenter(thresholding(900))
    train(a)
    a.add_plate(plates[1])
    report = a.run()
    assert (report.measured, report.reused, report.failed) == (6, 3, [])
    last = a.catalog.fields()[-1]
    assert last.cells == above(a.catalog.images(last), 900)["Nuclei"].max()
    assert a.models.is_current(a.models.required())


def test_after_reopening_a_new_plate_waits_for_the_function(projects, plates):
    a, _ = projects
    a.use_segmenter(thresholding(900))
    train(a)
    with Project.open(a.folder) as again:
        again.add_plate(plates[1])
        with pytest.raises(CellphenoError, match=r"second has no masks.*the function"):
            again.run()
        totals = []
        again.use_segmenter(thresholding(900), progress=lambda _, done, n: totals.append(n))
        assert set(totals) == {1, 3}, "one old field is tried again, and the three new ones"
        assert again.run().measured == 6
        assert again.models.is_current(again.models.required())


def test_a_cancelled_import_changes_nothing(projects):
    a, _ = projects
    a.use_segmenter(thresholding(900))
    a.run()
    before = a.catalog.fields(), a.catalog.recipe

    def cancel(step, done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        a.use_segmenter(thresholding(600), progress=cancel)
    assert (a.catalog.fields(), a.catalog.recipe) == before


def test_two_folders_are_one_segmenter_only_if_the_user_says_so(
    projects, plates, tmp_path, cellpheno
):
    a, b = projects
    a.use_masks(save_masks(plates[0], tmp_path / "one", 900))
    b.use_masks(save_masks(plates[1], tmp_path / "two", 900))
    train(a)
    b.run()
    refusal = cellpheno("classify", b.folder, "--model", a.folder, code=1)
    assert 'outlines from the masks in "two", not from the masks in "one"' in refusal
    assert "--same-segmenter" in refusal
    cellpheno("align", b.folder, "--by", "none", "--plate", "second")  # its wells have other doses
    cellpheno("classify", b.folder, "--model", a.folder, "--same-segmenter")
    assert b.models.required().digest == a.models.required().digest
    assert b.run().reused == 3


def test_a_folder_stays_the_segmenter_when_moved_edited_or_extended(projects, plates, tmp_path):
    a, _ = projects
    a.use_masks(save_masks(plates[0], tmp_path / "one", 900))
    train(a)
    a.use_masks(shutil.move(tmp_path / "one", tmp_path / "moved"))
    a.use_masks(save_masks(plates[0], tmp_path / "moved", 950, slice(2, 3)))
    a.use_masks(save_masks(plates[1], tmp_path / "two", 900), [a.add_plate(plates[1])])
    report = a.run()
    assert (report.measured, report.reused) == (6, 2)
    assert a.models.is_current(a.models.required())


def test_a_folder_that_is_filled_anew_is_another_segmenter(projects, plates, tmp_path):
    a, _ = projects
    a.use_masks(save_masks(plates[0], tmp_path / "one", 900))
    train(a)
    a.use_masks(save_masks(plates[0], tmp_path / "one", 600))
    a.run()
    assert a.models.best() is None


@pytest.mark.parametrize("first", [slice(None), slice(1, None)], ids=["overlapping", "apart"])
def test_a_second_partial_folder_is_refused(projects, plates, tmp_path, first):
    a, _ = projects
    a.use_masks(save_masks(plates[0], tmp_path / "one", 900, first))
    before = a.catalog.fields(), a.catalog.recipe
    with pytest.raises(
        CellphenoError, match='2 fields would keep outlines from the masks in "one"'
    ):
        a.use_masks(save_masks(plates[0], tmp_path / "two", 600, slice(1)))
    assert (a.catalog.fields(), a.catalog.recipe) == before


def test_a_folder_does_not_join_a_function(projects, plates, tmp_path):
    a, _ = projects
    a.use_segmenter(thresholding(900))
    with pytest.raises(CellphenoError, match="3 fields would keep outlines from the function"):
        a.use_masks(save_masks(plates[1], tmp_path / "two", 600), [a.add_plate(plates[1])])


def test_a_segmenter_is_one_entry_of_the_registry(projects, monkeypatch, cellpheno):
    a, _ = projects
    entry = registry.Segmenter(
        name="threshold",
        description="a fixed threshold",
        version=registry.BUILT_IN.version,
        segment=lambda images, options: {"Nuclei": label(images[options.nuclei_channel] > 900)},
        calibrate=lambda fields, options: options.nuclei,
    )
    monkeypatch.setitem(registry.SEGMENTERS, entry.name, entry)
    train(a)
    cellpheno("run", "-o", a.folder, "--segmenter", "threshold", "--workers", 1)
    field = a.catalog.fields()[0]
    expected = label(a.catalog.images(field)["DNA"] > 900)
    np.testing.assert_array_equal(a.catalog.masks(field)["Nuclei"], expected)
    assert a.models.best() is None

    monkeypatch.delitem(registry.SEGMENTERS, entry.name)
    assert a.results.export_cells(a.folder / "cells.csv") > 0
    assert "Choose from: built-in" in cellpheno("run", "-o", a.folder, code=1)


class Thresholder:
    def __init__(self, level):
        self.settings = {"level": np.float64(level)}

    def __call__(self, images):
        return above(images, self.settings["level"])


def compiled(level):
    scope = {"above": above, "LEVEL": level}
    return eval("lambda images: [above(images, LEVEL) for _ in 'a'][0]", scope)


@pytest.mark.parametrize(
    "make",
    [
        thresholding,
        Thresholder,
        compiled,
        lambda level: Thresholder(level).__call__,
        lambda level: functools.partial(above, level=level),
        lambda level: eval(f"lambda images: images['DNA'] > {level}"),
        lambda level: lambda images, weights=np.full(3, level): images["DNA"] > weights[0],  # noqa: B008
    ],
)
def test_a_functions_digest_follows_the_values_that_it_reads(make):
    assert digest_function(make(900)) == digest_function(make(900)) != digest_function(make(600))


def test_a_functions_digest_is_the_same_in_another_process():
    script = """
from skimage.measure import label
from napari_cellpheno.project.inputs.function_digest import digest_function
print(digest_function(lambda images: [label(images[c]) for c in images if c in {"a", "b", "c"}]))
"""
    assert len({subprocess.check_output([sys.executable, "-c", script]) for _ in range(2)}) == 1


def test_the_keywords_of_a_recipe_are_its_declared_settings():
    declared = [name for group in GROUPS.values() for name in group.model_fields]
    assert sorted(RecipeSettings.__annotations__) == sorted(declared)


def test_a_run_grows_cells_on_the_chosen_stains_and_counts_nuclei(projects, cellpheno):
    a, _ = projects
    dna, body = a.catalog.recipe.nuclei_channel, a.catalog.recipe.cells_channel
    said = cellpheno("run", "-o", a.folder, "--membrane", body, "--several-nuclei", "--workers", 1)
    assert f"Cells from {body} (membrane)" in said
    field = a.catalog.fields()[0]
    images, masks, cells = a.catalog.images(field), a.catalog.masks(field), a.catalog.cells(field)
    nuclei = segment_nuclei(images[dna], **dict(a.preview(field, a.catalog.recipe).recipe.nuclei))
    expected = segment_cells(None, nuclei, membrane=images[body], several_nuclei=True)
    np.testing.assert_array_equal(masks["Cells"], expected)
    counts = cells.values[:, cells.columns.index("Cells_Multinucleation_Nuclei")]
    assert counts.sum() == nuclei.max()

    recipe = a.recipe_with(cells=[body, dna, body.lower()], membrane="none", several_nuclei=False)
    assert (recipe.body_channels, recipe.features.families) == ((body, dna), ("shape",))
    with pytest.raises(CellphenoError, match="both as a cell body channel and as the membrane"):
        a.recipe_with(cells=body)
