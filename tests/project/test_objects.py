"""Spots, micronuclei and imported objects in a project."""

import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy import ndimage

from benchmarks.drawn_spots import Foci, photographed
from napari_cellpheno import CellphenoError, Project, open_plate
from napari_cellpheno.project.pipeline import field_job
from napari_cellpheno.project.pipeline.objects import ObjectFinder

COUNTS = {"B02": [0, 0, 0, 0], "B03": [2, 5, 9, 14]}
FOCI = "Nuclei_Spots_Count_H2AX"


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    """Four nuclei in each of two wells. In B03 they have foci, and the first a micronucleus."""
    folder = tmp_path_factory.mktemp("foci")
    (folder / "plate").mkdir()
    y, x = np.mgrid[:144, :144]
    for well, counts in COUNTS.items():
        image, nuclei, _ = Foci(focus=400, apart=4).field(0, counts)
        stained = (nuclei > 0) | ((np.hypot(y - 62, x - 62) < 7) & any(counts))
        dna = photographed(np.random.default_rng(0), ndimage.gaussian_filter(900.0 * stained, 1.3))
        tifffile.imwrite(folder / "plate" / f"{well}_DNA.tif", dna)
        tifffile.imwrite(folder / "plate" / f"{well}_H2AX.tif", image)
    with Project.open(folder / "project", create=True) as project:
        project.add_plate(open_plate(folder / "plate"))
        project.run(
            project.recipe_with(nuclei="DNA", cells="none", reach=4, families=["shape"]), workers=1
        )
    return folder


@pytest.fixture
def screen(measured, tmp_path):
    with Project.open(shutil.copytree(measured / "project", tmp_path / "project")) as project:
        yield project


@pytest.fixture
def work(monkeypatch):
    """What is measured from now on: "cells", or a kind of object, for each field."""
    done = []
    measure, found = field_job.measure, ObjectFinder.found
    monkeypatch.setattr(field_job, "measure", lambda *a: done.append("cells") or measure(*a))
    monkeypatch.setattr(
        ObjectFinder, "found", lambda s, k, m: done.append(k.name) or found(s, k, m)
    )
    return done


def run(project, **settings):
    report = project.run(project.recipe_with(**settings), workers=1)
    assert not report.failed


def values(project, feature):
    """A feature of the large cells of each field, in the order in which they were drawn."""
    found = []
    for field in project.catalog.fields():
        mask, cells = project.catalog.cell_mask(field), project.catalog.cells(field)
        rows = np.searchsorted(cells.numbers, mask[36::72, 36::72].ravel())
        found.append(cells.matrix((feature,), rows).ravel().tolist())
    return found


def test_foci_are_counted_exported_and_read_out(screen, cellpheno, tmp_path):
    said = cellpheno("run", "-o", screen.folder, "--spots", "h2ax", "--workers", 1)
    assert "spots in H2AX (3." in said
    assert values(screen, FOCI) == list(COUNTS.values())
    files = tmp_path / "objects.csv", tmp_path / "wells.csv"
    cellpheno("export", screen.folder, "--objects", files[0])
    cellpheno("export", screen.folder, "--wells", files[1], "--readout", f"Mean_{FOCI}")
    objects, wells = map(pd.read_csv, files)
    assert set(zip(objects.Metadata_Well, objects.Kind, strict=True)) == {("B03", "Spots_H2AX")}
    assert sorted(objects.Metadata_Cell.value_counts()) == COUNTS["B03"]
    assert (objects.Brightness_H2AX * 65535).between(250, 2200).all()
    assert wells[f"Mean_{FOCI}"][0] == 0
    assert wells[f"Mean_{FOCI}"][1] * wells.Cells[1] == pytest.approx(30)


def test_a_new_kind_measures_only_itself(screen, work):
    before = values(screen, "Nuclei_AreaShape_Area")
    run(screen, spots="H2AX")
    assert work == ["Spots_H2AX"] * 2
    run(screen, spots=["H2AX", "DNA"])
    run(screen, spot_sensitivity={"DNA": 0.5})
    assert work[2:] == ["Spots_DNA"] * 4
    assert values(screen, FOCI) == list(COUNTS.values())
    run(screen, spots="none")
    assert len(work) == 6
    assert values(screen, "Nuclei_AreaShape_Area") == before
    assert not any(
        "Spots" in name for name in screen.catalog.cells(screen.catalog.fields()[0]).columns
    )
    assert not list(screen.folder.glob("objects/*/*"))


def test_labels_and_models_outlive_a_new_kind(screen, tmp_path):
    rows = "well,phenotype\nB02,Quiet\nB03,Damaged\n"
    (tmp_path / "labels.csv").write_text(rows, encoding="utf-8")
    screen.import_labels(tmp_path / "labels.csv")
    labels, earlier = screen.labels.counts(), screen.catalog.recipe
    run(screen, spots="H2AX")
    assert screen.labels.counts() == labels
    assert FOCI in screen.models.columns()
    assert not list(screen.catalog.recipe.differences(earlier))
    assert "no spots in H2AX" in next(earlier.differences(screen.catalog.recipe))


def test_the_threshold_stays_when_a_plate_is_added(screen, measured, tmp_path):
    run(screen, spots="H2AX")
    recipe = screen.catalog.recipe
    (tmp_path / "other").mkdir()
    for file in (measured / "plate").glob("B02*"):
        tifffile.imwrite(tmp_path / "other" / file.name, tifffile.imread(file)[::-1])
    screen.add_plate(open_plate(tmp_path / "other"))
    with Project.open(screen.folder) as again:
        assert again.run(workers=1).reused == 2
        assert again.catalog.recipe == recipe
        assert values(again, FOCI)[2] == [0] * 4


def test_a_lost_file_of_objects_is_made_again(screen):
    run(screen, spots="H2AX")
    field = screen.catalog.fields()[1]
    screen.catalog.path(field, "objects").write_bytes(b"damaged")
    with pytest.raises(CellphenoError, match="measure again"):
        screen.catalog.objects(field)
    assert screen.run(workers=1).reused == 1
    assert len(screen.catalog.objects(field)["Spots_H2AX"].numbers) == 30


def test_a_micronucleus_counts_for_its_cell_and_is_none_itself(screen, work):
    run(screen, micronuclei=True)
    assert [field.cells for field in screen.catalog.fields()] == [4, 4]
    assert values(screen, "Cells_Micronuclei_Count") == [[0, 0, 0, 0], [1, 0, 0, 0]]
    assert work.count("cells") <= 1  # the outlines of B02 are as they were


def test_objects_come_from_another_programs_masks(screen, cellpheno, tmp_path, work):
    folder = tmp_path / "masks"
    folder.mkdir()
    mask = np.zeros((144, 144), np.uint8)
    tifffile.imwrite(folder / "B02_DNA_bacteria.tif", mask)
    mask[30:33, 30:32] = mask[40, 40] = mask[108, 108] = mask[0, 0] = 255
    arguments = "run", "-o", screen.folder, "--workers", 1, "--objects", f"Bacteria={folder}"
    assert "no mask for it" in cellpheno(*arguments)
    assert "has no mask of Bacteria" in screen.catalog.fields()[1].error
    tifffile.imwrite(folder / "B03_DNA_bacteria.tif", mask)
    tifffile.imwrite(folder / "B03_DNA_nuclei.tif", mask[::-1])
    cellpheno(*arguments)
    assert values(screen, "Cells_Bacteria_TotalArea") == [[0, 0, 0, 0], [7, 0, 0, 1]]
    tifffile.imwrite(folder / "B02_DNA_bacteria.tif", mask)
    work.clear()
    cellpheno(*arguments)
    assert work == ["Bacteria"]
    assert values(screen, "Cells_Bacteria_Count") == [[2, 0, 0, 1]] * 2
    cellpheno(*arguments[:-1], "Bacteria=none")
    assert not screen.catalog.recipe.subcellular


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--spots", "GFP"], 'no channel "GFP"'),
        (["--spot-size", "4"], "no spots are looked for"),
        (["--spots", "2", "--spot-sensitivity", "DNA=2"], "no spots are looked for in DNA"),
        (["--spots", "2", "--spot-sensitivity", "9"], "less than or equal to 3"),
        (["--objects", "masks"], "NAME=FOLDER"),
        (["--objects", "Cells=masks"], "Cannot call objects"),
        (["--objects", "Dots=none"], "no imported objects"),
    ],
)
def test_bad_requests_change_nothing(screen, cellpheno, arguments, message):
    said = cellpheno("run", "-o", screen.folder, *arguments, code=1)
    assert message in " ".join(said.split())
    assert len(screen.measured_fields()) == 2
