"""Teaching a project's segmenter, and projects without nuclei."""

import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile

from napari_cellpheno import CellphenoError, Project, open_plate
from napari_cellpheno.project.pipeline.teaching import _changed, _checked_part
from tests.segmentation.fields import phase_contrast, with_beads


def plate_of(folder, channel, images):
    folder.mkdir()
    for column, image in enumerate(images, 2):
        tifffile.imwrite(folder / f"B{column:02}_s1_{channel}.tif", image)
    return folder


def beads_project(folder):
    """A measured project of three fields, each with 24 nuclei and 12 beads."""
    plate = plate_of(folder / "plate", "DNA", [with_beads(seed)[0] for seed in range(3)])
    project = Project.open(folder / "project", create=True)
    project.add_plate(open_plate(plate))
    project.run(project.recipe_with(families=["shape"], even_light=False), workers=1)
    return project


def counts(folder):
    with Project.open(folder) as project:
        return [field.cells for field in project.catalog.fields()]


def label_halves(cellpheno, folder):
    """Give the cells of each of two wells a phenotype, and train on them."""
    labels = folder.parent / "labels.csv"
    pd.DataFrame({"well": ["B02", "B03"], "phenotype": ["a", "b"]}).to_csv(labels, index=False)
    cellpheno("label", folder, labels)
    cellpheno("train", folder)


def test_a_taught_segmenter_travels_and_can_be_undone(cellpheno, tmp_path):
    with beads_project(tmp_path) as project:
        folder, field = project.folder, project.catalog.fields()[0]
        with pytest.raises(CellphenoError, match="nothing to teach from"):
            project.teach()
        masks = project.catalog.masks(field)
        beads = [masks["Cells"][y, x] for x, y in with_beads(0)[2]]
        project.correct_masks(field, {n: m * ~np.isin(m, beads) for n, m in masks.items()})
    assert "no better" in cellpheno("teach", folder, "--steps", 1)
    assert counts(folder)[1:] == [36, 36]
    assert "1.00 after" in cellpheno("teach", folder, "--steps", 40, "--workers", 1)
    assert counts(folder) == [24, 24, 24]
    assert "taught to find nuclei" in cellpheno("run", "-o", folder, "--nuclei", "none", code=1)

    model, other = tmp_path / "model.npz", tmp_path / "other"
    label_halves(cellpheno, folder)
    cellpheno("export", folder, "--model", model)
    cellpheno("run", tmp_path / "plate", "-o", other)
    assert "the taught segmenter" in cellpheno("classify", other, "--model", model, code=1)
    cellpheno("run", "-o", other, "--like", model)
    assert counts(other) == [24, 24, 24]

    shutil.rmtree(folder / "segmenters")
    assert "is missing" in cellpheno("run", "-o", folder, "--splitting", 2, code=1)
    cellpheno("teach", folder, "--undo")
    assert counts(folder) == [24, 36, 36]
    assert "no teaching to undo" in cellpheno("teach", folder, "--undo", code=1)


def test_only_the_surroundings_of_corrections_are_learnt_from():
    original = np.zeros((3, 40), np.int32)
    original[1, ::2] = np.arange(1, 21)
    corrected = original * (original != 5)
    checked = _checked_part(corrected, _changed(corrected, original))
    assert checked[1].tolist() == [-1] * 5 + [0, 4, 0, 0, 0, 6, 0] + [-1] * 28


def test_the_whole_job_without_nuclei(cellpheno, tmp_path):
    images, truths = zip(*map(phase_contrast, range(2)), strict=True)
    plate, folder = plate_of(tmp_path / "plate", "Phase", images), tmp_path / "project"
    assert "No nuclei" in cellpheno("run", plate, "-o", folder, "--nuclei", "none")
    assert counts(folder) == pytest.approx([truth.max() for truth in truths], abs=2)
    label_halves(cellpheno, folder)
    cellpheno("classify", folder)
    cellpheno("export", folder, "--cells", tmp_path / "cells.csv", "--features")
    columns = pd.read_csv(tmp_path / "cells.csv").columns
    assert "Cells_AreaShape_Area" in columns
    assert not columns.str.startswith(("Nuclei_", "Cytoplasm_")).any()
    cellpheno("report", folder, "-o", tmp_path / "report.html")
    assert "in Phase, without nuclei" in (tmp_path / "report.html").read_text("utf-8")
    assert "of their own" in cellpheno("run", "-o", folder, "--cells", "none", code=1)
