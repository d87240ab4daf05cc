"""Naming, copying, packing and finding a project, its channels' looks, and the one history."""

import shutil
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image

from napari_cellpheno import CellphenoError, Project, open_plate
from napari_cellpheno.project import open_anything


def test_a_copy_elsewhere_is_whole_and_separate(labelled, synthetic, tmp_path):
    labelled.rename("  Kinases <2> ")
    with labelled.save_as(tmp_path / "far" / "away" / "copy.cellpheno") as copy:
        assert (copy.name, copy.labels.counts()) == ("Kinases <2>", labelled.labels.counts())
        assert copy.catalog.fields() == labelled.catalog.fields()
        assert len(copy.catalog.cells(copy.catalog.fields()[0])) > 0
        copy.rename("Second")
        assert next(iter(Project.recent().items())) == (copy.folder, "Second")
    assert labelled.name == "Kinases <2>"
    with open_anything(synthetic.plate) as found:
        assert found.folder == copy.folder
    for refused, why in ((copy.folder, "already holds"), (labelled.folder / "in", "inside")):
        with pytest.raises(CellphenoError, match=why):
            labelled.save_as(refused)


def test_packed_projects_open_where_the_images_never_were(labelled, synthetic, tmp_path):
    def move_plate(project, to):
        """Make a project depend on a copy of its plate, which the test can take away."""
        plate = open_plate(shutil.copytree(synthetic.plate, to))
        project.catalog.plate_table.set_source(project.catalog.plates()[0].id, plate)

    move_plate(labelled, tmp_path / "mine" / synthetic.plate.name)
    full = labelled.pack(tmp_path / "full", images=True)
    bare = labelled.pack(tmp_path / "bare.zip")
    assert (full.name, bare.name) == ("full.cellpheno.zip", "bare.cellpheno.zip")
    field = labelled.catalog.fields()[0]
    pixels = labelled.catalog.images(field)["DNA"]
    theirs = (tmp_path / "mine").rename(tmp_path / "theirs")

    with open_anything(full) as project:
        np.testing.assert_array_equal(project.catalog.images(field)["DNA"], pixels)
        assert len(project.measured_fields()) == 6
        assert (project.name, project.labels.counts()) == (labelled.name, labelled.labels.counts())
        project.rename("Theirs")
    with open_anything(full) as project:
        assert project.name == "Theirs", "opening it again must not replace their work"

    with open_anything(bare) as project:
        assert len(project.missing_plates()) == 1
        with pytest.raises(CellphenoError, match="is missing"):
            project.pack(tmp_path / "again", images=True)
        other = shutil.copytree(synthetic.plate, tmp_path / "other")
        for file in other.glob("*_DNA.tif"):
            shutil.copy(str(file).replace("DNA", "Actin"), file)
        with pytest.raises(CellphenoError, match="does not hold the images"):
            project.locate(other)
        assert len(project.locate(theirs)) == 1
        np.testing.assert_array_equal(project.catalog.images(field)["DNA"], pixels)
        assert len(project.measured_fields()) == 6
        assert project.labels.counts() == labelled.labels.counts()

    bare.write_bytes(bare.read_bytes()[:9999])
    with pytest.raises(CellphenoError, match="not a whole packed project"):
        open_anything(bare)


def test_pictures_take_the_channels_looks(labelled, tmp_path):
    labelled.train()
    field = labelled.catalog.fields()[0]
    dna = labelled.catalog.images(field)["DNA"].astype(float)
    labelled.set_channel("dna", name="Hoechst", colour="#ff8000")
    labelled.set_channel("Hoechst", limits=(0, 2 * np.median(dna)))
    for other in ("Actin", "Tubulin"):
        labelled.set_channel(other, visible=False)
    assert labelled.channels()["DNA"].name == "Hoechst"
    labelled.results.export_pictures(tmp_path / "out", "overlays")
    with Image.open(next((tmp_path / "out").glob(f"*{field.name}*.png"))) as file:
        picture = np.asarray(file)
    outside = labelled.catalog.cell_mask(field) == 0
    expected = np.outer((dna / 2 / np.median(dna)).clip(0, 1)[outside], (255, 128, 0))
    np.testing.assert_allclose(picture[outside], expected, atol=2.5)
    for bad in ({"colour": "nice"}, {"limits": (5, 5)}, {"name": "Hoechst"}, {"gamma": 0}):
        with pytest.raises(CellphenoError):
            labelled.set_channel("Actin", **bad)


def test_whatever_changes_results_is_undone_before_any_label(labelled):
    field, counts = labelled.catalog.fields()[0], labelled.labels.counts()
    results, history = labelled.results, labelled.history

    def state():
        corrected = labelled.catalog.field(field.id).corrected
        return results.settings, labelled.models.ignored, corrected, labelled.catalog.recipe

    def stop(step, done, total):
        if labelled.catalog.recipe != states[0][-1]:
            raise KeyboardInterrupt

    def change_recipe():
        with pytest.raises(KeyboardInterrupt):
            labelled.run(labelled.recipe_with(families=["shape"]), workers=1, progress=stop)

    steps = {
        'Set "Confidence threshold" to 0.7': lambda: results.configure(min_confidence=0.7),
        f'Set "Leave out fields" to {field}': lambda: results.leave_out(fields=[field.name]),
        "Choose the features to use": lambda: labelled.models.ignore(channels=["Actin"]),
        f"Correct the outlines of {field}": lambda: labelled.correct_masks(field, masks),
        "Change how cells are outlined or measured": change_recipe,
    }
    masks, states = labelled.catalog.masks(field), [state()]
    for change in steps.values():
        change()
        states.append(state())
    results.configure(min_confidence=0.7)  # no change, so no step
    with suppress(OSError), labelled.catalog.transaction():
        results.configure(min_confidence=0.9)
        raise OSError  # nor is one that never reaches the disk
    for action, before in zip(reversed(steps), states[-2::-1], strict=True):
        assert (history.undo(), state()) == (action, before)
    assert labelled.labels.counts() == counts
    for action, after in zip(steps, states[1:], strict=True):
        assert (history.redo(), state()) == (action, after)


def test_the_commands(cellpheno, labelled, tmp_path):
    folder = labelled.folder
    cellpheno("channels", folder, "DNA", "--name", "Hoechst", "--limits", 5, 900)
    cellpheno("project", folder, "--name", "Kinases", "--pack", tmp_path / "k")
    assert "Kinases is in" in cellpheno("project", tmp_path / "k.cellpheno.zip")
    assert "Kinases" in cellpheno("project")
    listed = cellpheno("channels", next(iter(Project.recent())))
    assert all(words in listed for words in ("Hoechst", "5 to 900"))
    assert "Say which channel" in cellpheno("channels", folder, "--hide", code=1)
