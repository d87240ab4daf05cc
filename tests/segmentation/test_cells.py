import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import ndimage, sparse
from skimage.segmentation import expand_labels, find_boundaries

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.features import feature_columns, measure_cells
from napari_cellpheno.segmentation import cytoplasm, match_nuclei, segment_cells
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


def test_dim_cytoplasm_is_whole_around_a_bright_nucleus():
    y, x = np.mgrid[:200, :200]
    nucleus, cell = np.hypot(y - 100, x - 100) < 12, np.hypot(y - 106, x - 106) < 26
    body = ndimage.gaussian_filter(cell + 12.0 * nucleus, 1)
    assert agreement(segment_cells(body, nucleus.astype(int)), cell) > 0.85


def test_each_body_channel_adds_its_cells_and_an_empty_one_does_no_harm(colony):
    nuclei, truth = colony
    stain = STAINS["dark valleys"](nuclei, truth)
    odd, even, empty = (photographed(stain * (truth % 2 == k)) for k in (1, 0, 2))
    found = segment_cells([odd, even, empty], nuclei)
    assert agreement(found, truth) > 0.85 > 0.7 > agreement(segment_cells(odd, nuclei), truth)


@pytest.mark.parametrize("with_body", [False, True])
def test_neighbours_meet_on_a_membrane(with_body):
    y, x = np.mgrid[:140, :240]
    nuclei = (
        discs(x.shape, (70, 50), radius=12) + 2 * discs(x.shape, (70, 170), radius=12)
    ).astype(int)
    truth = (np.hypot(2 * (y - 70), x - 110) < 100) * (1 + (x > 140))
    body = photographed(truth > 0)
    membrane = photographed(find_boundaries(truth, mode="inner"))
    found = segment_cells(body if with_body else None, nuclei, membrane=membrane)
    assert agreement(found, truth) > 0.9 > 0.85 > agreement(segment_cells(body, nuclei), truth)


@pytest.mark.parametrize("with_body", [False, True])
def test_neighbours_meet_on_a_membrane_in_a_stack(with_body):
    z, y, x = np.mgrid[:24, :60, :100]
    nuclei = sum(n * (np.hypot(np.hypot(2 * z - 24, y - 30), x - 30 * n - 5) < 8) for n in (1, 2))
    truth = (abs(z - 12) < 9) * (abs(y - 30) < 18) * (abs(x - 50) < 32) * (1 + (x > 54))
    noise = np.random.default_rng(0).normal(0, 0.03, truth.shape)
    membrane = find_boundaries(truth, mode="inner") + noise
    body = (truth > 0) + noise if with_body else None
    found = segment_cells(body, nuclei, membrane=membrane, spacing=(2, 1, 1))
    assert agreement(found, truth) > 0.8
    assert found[12, 30, 52] == 1


def test_a_bright_cell_does_not_run_round_its_neighbours_cortex():
    y, x = np.mgrid[:140, :200]
    nuclei = discs(x.shape, (70, 60), radius=12) + 2 * discs(x.shape, (70, 140), radius=12)
    nuclei = nuclei.astype(int)
    truth = (abs(y - 70) < 40) * (abs(x - 100) < 80) * (1 + (x >= 100))
    cortex = ndimage.binary_dilation(find_boundaries(truth), iterations=2) & (truth > 0)
    found = segment_cells(
        photographed(np.choose(truth, [0, 1, 0.15]) * (1 + 2 * cortex) / 3), nuclei
    )
    assert (found[cortex & (x > 110)] == 2).mean() > 0.9


def two_nuclei(gap):
    """Nuclei 24 px wide in one body, with a third far away."""
    shape = (130, 260)
    centres = {4: 70 - 12 - gap // 2, 9: 70 + 12 + gap // 2, 2**31 - 1: 200}
    nuclei = sum(n * discs(shape, (65, x), radius=11.9).astype(int) for n, x in centres.items())
    return nuclei, discs(shape, (65, 70), (65, 200), radius=50), np.indices(shape)[1]


@pytest.mark.parametrize(
    ("gap", "body", "membrane", "counts"),
    [
        (-1, lambda x: 1, None, [2, 1]),
        (6, lambda x: 1, None, [2, 1]),
        (6, lambda x: 1, lambda x: x < 0, [2, 1]),
        (6, None, None, [2, 1]),
        (20, lambda x: 1, None, [1, 1, 1]),
        (6, lambda x: 1 - 0.6 * (abs(x - 70) < 2), None, [1, 1, 1]),
        (6, lambda x: 1 + (abs(x - 70) < 2), None, [1, 1, 1]),
        (6, lambda x: 1 - 0.6 * (x > 70), None, [1, 1, 1]),
        (6, lambda x: 1, lambda x: x == 70, [1, 1, 1]),
    ],
)
@pytest.mark.parametrize("planes", [0, 5])
def test_close_nuclei_share_a_cell_unless_a_stain_parts_them(gap, body, membrane, counts, planes):
    nuclei, cell, x = two_nuclei(max(gap, 0))
    if gap < 0:
        nuclei[62:68, 66:75] = 4
    body = body and photographed(cell * body(x) * (1 - 0.5 * (nuclei > 0)))
    membrane = membrane and photographed(find_boundaries(cell) | (cell * membrane(x) > 0))
    spacing = (6, 1, 1) if planes else None
    if planes:
        nuclei, body, membrane = (
            None if each is None else np.stack([each] * planes) for each in (nuclei, body, membrane)
        )
    cells = segment_cells(body, nuclei, membrane=membrane, several_nuclei=True, spacing=spacing)
    masks = {"Cells": cells, "Nuclei": match_nuclei(cells, nuclei, keep_apart=True)}
    table = measure_cells({"DNA": nuclei}, masks, families=["multinucleation"], spacing=spacing)
    assert table[feature_columns(table)].to_dict("list") == {"Cells_Multinucleation_Nuclei": counts}
    assert table.index[0] == 4
    assert (masks["Nuclei"] > 0).sum() > 0.98 * (nuclei > 0).sum()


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
    toll = rng.integers(0, 20, terrain.shape).astype(np.float32)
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
            fare = 0 if seeds[y, x] else int(STRAIGHT * toll[to] * (1 if 1 in (v, u) else 1.5))
            graph[y * 24 + x, to[0] * 24 + to[1]] = length + fare + max(rise, -rise // DESCENT)
    costs = sparse.csgraph.dijkstra(graph.tocsr(), indices=sources)
    found = propagate(seeds, terrain, toll, mask).ravel()
    reached = np.flatnonzero(np.isfinite(costs.min(axis=0)))
    assert np.array_equal(np.flatnonzero(found), reached)
    assert np.array_equal(costs[found[reached] - 1, reached], costs.min(axis=0)[reached])
