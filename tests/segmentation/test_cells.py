import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import ndimage, sparse
from skimage.segmentation import expand_labels, find_boundaries

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.segmentation import cytoplasm, segment_cells
from napari_cellpheno.segmentation.cells.propagation import DESCENT, DIAGONAL, STRAIGHT, propagate
from tests.segmentation.fields import field
from tests.segmentation.test_nuclei import discs, photographed


@pytest.fixture(scope="module")
def colony():
    """Nuclei, and cells that reach further on one side, so that distance alone is wrong."""
    nuclei = field(24, 22, room=16)[1]
    return nuclei, expand_labels(np.roll(nuclei, (6, 6), (0, 1)), 22)


def agreement(found, truth):
    either = (found > 0) | (truth > 0)
    return (found == truth)[either].mean()


STAINS = {
    "dark valleys": lambda nuclei, cells: (cells > 0) * (1 - 0.6 * find_boundaries(cells)),
    "bright junctions": lambda nuclei, cells: (
        (cells > 0) + 1.0 * find_boundaries(cells, mode="inner")
    ),
    "dark nuclei": lambda nuclei, cells: STAINS["dark valleys"](nuclei, cells) * (nuclei == 0),
    "transmitted light": lambda nuclei, cells: 2 - STAINS["dark valleys"](nuclei, cells),
    "uneven light": lambda nuclei, cells: (
        (1 + STAINS["dark valleys"](nuclei, cells)) * np.linspace(1, 0.6, len(cells))
    ),
}


@pytest.mark.parametrize("stain", STAINS)
def test_cells_follow_the_stain(colony, stain):
    nuclei, truth = colony
    found = segment_cells(photographed(STAINS[stain](nuclei, truth)), nuclei)
    assert agreement(found, truth) > 0.8 > agreement(segment_cells(None, nuclei, reach=22), truth)


def test_a_cell_on_the_border_does_not_spread_along_it():
    nuclei = discs((200, 200), (4, 100), radius=8).astype(int)
    cells = segment_cells(photographed(discs((200, 200), (4, 100), radius=18)), nuclei)
    assert np.ptp(np.nonzero(cells)[1]) < 44


def test_growth_by_distance_is_scikit_images(colony):
    nuclei = colony[0]
    assert agreement(segment_cells(None, nuclei, reach=9), expand_labels(nuclei, 9)) > 0.98
    assert agreement(segment_cells(None, nuclei), expand_labels(nuclei, 12)) > 0.93


@pytest.mark.parametrize("reach", [0, 1, 8])
def test_reach_limits_growth_on_a_stain(colony, reach):
    nuclei, truth = colony
    cells = segment_cells(photographed(truth > 0), nuclei, reach=reach)
    assert ndimage.distance_transform_edt(nuclei == 0)[cells > 0].max() == pytest.approx(
        reach, abs=3
    )


def test_body_sensitivity_moves_a_soft_edge(colony):
    nuclei, truth = colony
    body = ndimage.gaussian_filter(photographed(truth > 0), 5)
    tight, loose = (segment_cells(body, nuclei, body_sensitivity=s) > 0 for s in (0.4, 2))
    assert loose.sum() > 1.1 * tight.sum()


@pytest.mark.parametrize("diameter", [10, 24, 80])
@pytest.mark.parametrize("body", [np.zeros_like, lambda n: photographed(0 * n), lambda n: n > 0])
def test_an_unstained_cytoplasm_leaves_a_thin_rim(diameter, body):
    nuclei = field(diameter, 8, room=9)[1]
    rims = cytoplasm(segment_cells(body(nuclei), nuclei), nuclei)
    fraction = np.bincount(rims.ravel(), minlength=9)[1:] / np.bincount(nuclei.ravel())[1:]
    assert fraction.min() > 0.1
    assert np.median(fraction) < 1


def test_a_bright_neighbour_leaves_a_dark_cell_its_rim():
    left, right = (discs((100, 100), (50, x), radius=6) for x in (35, 65))
    nuclei = (left + 2 * right).astype(int)
    cells = segment_cells(photographed(discs((100, 100), (50, 50), radius=35) - right), nuclei)
    assert (cells[ndimage.binary_dilation(right)] == 2).mean() > 0.95


def test_a_speck_among_large_nuclei_gets_a_cell():
    nuclei = discs((300, 300), (80, 80), radius=50).astype(int)
    nuclei[201, 202] = 9
    assert np.count_nonzero(segment_cells(nuclei > 0, nuclei) == 9) > 8


@given(
    arrays.arrays(np.int64, (12, 15), elements=st.sampled_from([0, 0, 3, 70_000, 2**31 - 1])),
    st.none() | arrays.arrays(np.uint16, (12, 15)),
)
def test_cells_keep_the_numbers_and_pixels_of_their_nuclei(nuclei, body):
    cells = segment_cells(body, nuclei)
    assert cells.dtype == np.int32
    assert np.array_equal(cells * (nuclei > 0), nuclei)
    assert set(np.unique(cells)) <= {0, *np.unique(nuclei)}


def test_shapes_must_agree():
    with pytest.raises(CellphenoError, match=r"\(8, 9\).*\(8, 8\).*same field"):
        segment_cells(np.zeros((8, 8)), np.zeros((8, 9), int))


@pytest.mark.parametrize("seed", range(5))
def test_propagation_finds_scipys_cheapest_seed(seed):
    rng = np.random.default_rng(seed)
    terrain = rng.integers(0, 60, (20, 24)).astype(np.float32)
    mask = rng.random(terrain.shape) < 0.7
    seeds = np.zeros(terrain.shape, np.int32)
    sources = rng.choice(terrain.size, 4, replace=False)
    seeds.flat[sources] = 1, 2, 3, 4
    graph = sparse.lil_array((terrain.size, terrain.size))
    for y, x, v, u in np.ndindex(20, 24, 3, 3):
        to = y + v - 1, x + u - 1
        if to != (y, x) and 0 <= to[0] < 20 and 0 <= to[1] < 24 and mask[to] and not seeds[to]:
            rise = 0 if seeds[y, x] else STRAIGHT * (terrain[to] - terrain[y, x])
            length = STRAIGHT if 1 in (v, u) else DIAGONAL
            graph[y * 24 + x, to[0] * 24 + to[1]] = length + max(rise, -rise // DESCENT)
    costs = sparse.csgraph.dijkstra(graph.tocsr(), indices=sources)
    found = propagate(seeds, terrain, mask).ravel()
    reached = np.flatnonzero(np.isfinite(costs.min(axis=0)))
    assert np.array_equal(np.flatnonzero(found), reached)
    assert np.array_equal(costs[found[reached] - 1, reached], costs.min(axis=0)[reached])
