"""The adapter to Cellpose. Most tests need the real package, which no extra installs."""

import dataclasses
import shutil

import numpy as np
import pytest
from skimage.measure import label

from napari_cellpheno import CellphenoError, Project, open_plate
from napari_cellpheno.project.recipe import SegmenterId
from napari_cellpheno.segmentation import registry
from napari_cellpheno.segmentation.cellpose import models
from napari_cellpheno.segmentation.cellpose.outlining import outline
from napari_cellpheno.segmentation.settings import CellSettings, NucleiSettings
from tests.segmentation.test_cells import agreement
from tests.segmentation.test_nuclei import discs

pytestmark = pytest.mark.filterwarnings("ignore:Sparse invariant checks")  # PyTorch to Cellpose
needs_cellpose = pytest.mark.skipif(not models.installed_version(), reason="needs Cellpose")


@pytest.fixture
def small(synthetic, tmp_path):
    plate = open_plate(synthetic.plate)
    with Project.open(tmp_path / "project", create=True) as project:
        project.add_plate(dataclasses.replace(plate, fields=plate.fields[:1]))
        yield project


@pytest.mark.parametrize(("version", "reason"), [((), "not installed"), ((3, 1), "3.1 is too old")])
def test_choosing_it_says_what_to_install(small, monkeypatch, version, reason):
    monkeypatch.setattr(models, "installed_version", lambda: version)
    with pytest.raises(CellphenoError, match=f"{reason}. Run pip install"):
        small.recipe_with(segmenter="cellpose")


def test_its_masks_outlive_it_but_are_not_mixed_with_another_versions(small, monkeypatch):
    monkeypatch.setattr(models, "installed_version", lambda: (4, 0))
    recipe = small.recipe_with(segmenter="Cellpose")
    assert (recipe.segmenter.name, recipe.is_outdated) == ("cellpose", False)
    assert recipe.for_masks() != small.recipe_with().for_masks()
    for version, is_outdated in (((4, 2), True), ((), False)):
        monkeypatch.setattr(models, "installed_version", lambda version=version: version)
        assert recipe.is_outdated == is_outdated


def test_a_models_file_is_known_by_its_content(small, monkeypatch, tmp_path):
    monkeypatch.setattr(models, "installed_version", lambda: (4, 2))

    def chosen(name, content) -> SegmenterId:
        (tmp_path / name).write_bytes(content)
        return small.recipe_with(segmenter=f"cellpose:{tmp_path / name}").segmenter

    first = chosen("mine #1", b"weights")
    assert str(first) == 'Cellpose with the model "mine #1"'
    assert first.is_same(chosen("copy", b"weights"))
    assert not first.is_same(chosen("mine #1", b"trained again"))
    with pytest.raises(CellphenoError, match="has changed since it was chosen"):
        models.load(models.ModelChoice.named(first.name))
    with pytest.raises(CellphenoError, match="Cannot read the Cellpose model"):
        small.recipe_with(segmenter=f"cellpose:{tmp_path / 'absent'}")


@pytest.fixture(scope="module")
def untrained(tmp_path_factory):
    """The name of a segmenter with Cellpose's real network, and random weights."""
    import torch
    from cellpose.vit import CPSAM

    folder = tmp_path_factory.mktemp("cellpose")
    torch.manual_seed(0)
    CPSAM().save_model(folder / "untrained")
    yield registry.segmenter_named(f"cellpose:{folder / 'untrained'}").name
    models.load.cache_clear()
    shutil.rmtree(folder)


@pytest.fixture
def thresholding(untrained, monkeypatch):
    """The same, but its network gives the true flows of what is bright in its first channel."""
    import torch
    from cellpose import dynamics

    def forward(tiles):
        answers = []
        for tile in tiles.float().cpu().numpy():
            objects = label(tile[0] > 0.5)
            flows = np.zeros((2, *objects.shape))
            if objects.any():
                flows = dynamics.masks_to_flows_gpu(objects)[0]
            answers.append([*5 * flows, np.where(objects, 5, -5)])
        return torch.tensor(np.array(answers), dtype=torch.float32), torch.zeros(len(tiles), 256)

    monkeypatch.setattr(models.load(models.ModelChoice.named(untrained)).net, "forward", forward)
    return untrained


@needs_cellpose
def test_the_real_network_runs(untrained):
    dna = discs((90, 120), (40, 50), radius=14)
    labels = outline(models.ModelChoice.named(untrained), [dna], None, None, 1)
    assert (labels.shape, labels.dtype) == (dna.shape, np.int32)


@needs_cellpose
@pytest.mark.parametrize("name", ["cellpose:cyto3", f"cellpose:{__file__}"])
def test_an_unknown_or_damaged_model_is_refused_and_not_replaced(small, name):
    with pytest.raises(CellphenoError, match=r"has no model|Cannot start"):
        small.run(small.recipe_with(segmenter=name))


@needs_cellpose
@pytest.mark.parametrize("diameter", [None, 20])
def test_nuclei_and_cells_come_from_their_channels_and_no_nucleus_is_lost(thresholding, diameter):
    shape = (150, 220)
    dna, actin = discs(shape, (50, 60), (100, 170), radius=10), discs(shape, (55, 65), radius=28)
    options = registry.SegmentationOptions(
        "DNA", "Actin", NucleiSettings(diameter=diameter), CellSettings(), None
    )
    masks = registry.segmenter_named(thresholding).segment({"Actin": actin, "DNA": dna}, options)
    assert agreement(masks["Nuclei"], label(dna)) > 0.9
    assert agreement(masks["Cells"] == 1, actin) > 0.9
    assert masks["Cells"][100, 170] == 2


@needs_cellpose
def test_without_nuclei_it_outlines_the_body_channel(thresholding):
    actin = discs((150, 220), (55, 65), (90, 160), radius=24)
    options = registry.SegmentationOptions("", "Actin", NucleiSettings(), CellSettings(), None)
    masks = registry.segmenter_named(thresholding).segment({"Actin": actin}, options)
    assert list(masks) == ["Cells"]
    assert agreement(masks["Cells"], label(actin)) > 0.9


@needs_cellpose
def test_a_stack_is_outlined_in_3d(thresholding):
    z, y, x = np.mgrid[:10, :24, :30]
    ball = np.hypot(np.hypot(2 * z - 9, y - 12), x - 15) < 8
    choice = models.ModelChoice.named(thresholding)
    found = outline(choice, [ball], (2, 1, 1), None, 1)
    direct, *_ = models.load(choice).eval(ball.astype("f4"), z_axis=0, do_3D=True, anisotropy=2)
    assert found.any()
    np.testing.assert_array_equal(found, direct)


@needs_cellpose
def test_a_run_records_it_and_resumes(small, thresholding):
    recipe = small.recipe_with(segmenter=thresholding, families=["shape"], even_light=False)
    assert not small.run(recipe).failed
    [field] = small.catalog.fields()
    assert field.cells > 10
    assert small.catalog.recipe.segmenter.name == thresholding
    assert small.run().reused == 1
