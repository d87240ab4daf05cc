"""Deleting, adding, splitting and merging cells. Each returns new outlines, or says why not."""

import numpy as np

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.segmentation.correcting.regions import (
    Grow,
    Outlines,
    Path,
    box_around,
    drawn,
    main_parts,
    numbers_in,
    parts,
    shared_out,
)
from napari_cellpheno.segmentation.correcting.strokes import reconciled
from napari_cellpheno.segmentation.filters2d import LabelImage, Mask

_REMNANT = 1 / 3  # of a nucleus that is drawn over; less than that was its badly placed edge


def deleted(outlines: Outlines, point: Path) -> Outlines:
    """Without the cell at a point. Its ground stays empty, so that no neighbour takes its label."""
    number = outlines.cells[*point[::-1]]
    if not number:
        raise CellphenoError("There is no cell there, so nothing was deleted.")
    return Outlines(*(mask * (mask != number) for mask in outlines))


def with_nucleus(outlines: Outlines, region: Mask, grow: Grow) -> Outlines:
    """With a region as a nucleus, in place of those that it mostly covers."""
    painted = outlines.copy()
    for number in numbers_in(outlines.nuclei[region]):
        box = box_around(outlines.nuclei == number)
        old = parts(outlines.nuclei[box] == number)
        for each in (old == part for part in numbers_in(old[region[box]])):
            if np.sum(each & ~region[box]) < _REMNANT * each.sum():
                painted.nuclei[box][each] = 0
    painted.nuclei[region] = outlines.unused_number()
    return reconciled(outlines, painted, grow)


def split(outlines: Outlines, path: Path) -> Outlines:
    """With each cell in two that a line parts. In a stack, the line cuts through every plane."""
    result = outlines.copy()
    shape = outlines.cells.shape
    line = drawn(path, shape)
    shown = _plane(outlines.cells, path)
    crossed = numbers_in(shown[line])
    if not crossed:
        raise CellphenoError("The line crosses no cell, so nothing was split.")
    if any([_cut(result, number, line) for number in crossed]):  # noqa: C419  (cuts them all)
        return result
    # A line that stops short is continued through the cell that holds most of it.
    ahead = (path[-1] - path[0]) * max(shape) // max(1, np.abs(path[-1] - path[0]).max())
    longer = np.r_[[path[0] - ahead], path, [path[-1] + ahead]].astype(np.int32)
    most = max(crossed, key=shown[line].tolist().count)
    if _cut(result, most, drawn(longer, shape)):
        return result
    raise CellphenoError(
        "Nothing was split, as each side of the line needs a nucleus. Draw through the nucleus, or "
        "add the one that was missed."
    )


def _cut(outlines: Outlines, number: int, line: Mask) -> bool:
    """Split one cell in place, along the line or else by nearness to its nucleus's parts."""
    box = box_around(outlines.cells == number)
    cells, nuclei = outlines.within(box)
    region, nucleus, uncut = cells == number, nuclei == number, ~line[box[-2:]]
    core = nucleus if nucleus.any() else region
    cores = main_parts(core & uncut)
    sides = parts(region & uncut)
    seeds = sides * np.isin(sides, sides[cores > 0])
    if len(numbers_in(seeds)) < 2:
        if len(numbers_in(cores)) <= len(numbers_in(main_parts(core))):
            return False
        seeds = cores
    shares = shared_out(region, seeds)
    largest_first = sorted(numbers_in(shares), key=lambda share: -np.sum(core & (shares == share)))
    for share in largest_first[1:]:
        cells[shares == share] = outlines.unused_number()
    nuclei[nucleus] = cells[nucleus]
    return True


def merged(outlines: Outlines, path: Path) -> Outlines:
    """With one cell for those at the ends of a path, and those whose nuclei it crosses."""
    shown = _plane(outlines.cells, path)
    line = drawn(path, shown.shape)
    ends = numbers_in(shown[path[[0, -1], 1], path[[0, -1], 0]])
    numbers = sorted({*ends, *numbers_in(_plane(outlines.nuclei, path)[line])})
    if len(numbers) < 2:
        raise CellphenoError("Nothing was merged. Drag from inside one cell to inside another.")
    return Outlines(*(np.where(np.isin(mask, numbers), numbers[0], mask) for mask in outlines))


def _plane(labels: LabelImage, path: Path) -> LabelImage:
    """The plane in which a path was drawn."""
    return labels[path[0, 2]] if labels.ndim == 3 else labels
