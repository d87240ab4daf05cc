"""Making cells and nuclei agree again, after one of the two masks was painted on."""

import numpy as np
import scipy

from napari_cellpheno.segmentation.correcting.regions import (
    CRUMB,
    Grow,
    Outlines,
    box_around,
    commonest,
    numbers_in,
    parts,
    shared_out,
    widened,
)
from napari_cellpheno.segmentation.filters2d import LabelImage, Mask

_SURROUNDINGS = 6  # nucleus widths within which a new cell is grown


def reconciled(before: Outlines, painted: Outlines, grow: Grow) -> Outlines:
    """The outlines that the user meant by painting. Cells that no stroke touched stay as they are.

    Erasing a nucleus or its cell deletes both. A new nucleus gets a cell, on free ground or out of
    the cell that it lies in. A cut through either makes two cells, and joining two makes one.
    """
    changed = (painted.cells != before.cells) | (painted.nuclei != before.nuclei)
    if not changed.any():
        return painted
    result = painted.copy()
    touched = numbers_in(np.concatenate([mask[changed] for mask in (*before, *painted)]))
    beside = widened(changed) & (painted.nuclei > 0)  # a stroke may join an untouched nucleus
    touched += numbers_in(painted.nuclei[beside])
    involved = changed | np.isin(before.cells, touched)
    box = box_around(involved, 1)
    unused = max(before.unused_number(), painted.unused_number())
    new = _Reconciling(before.within(box), result.within(box), involved[box], unused).run()
    for number in new:
        _grow_on_free_ground(result, number, grow)
    return result


class _Reconciling:
    """One pass over the painted part of a field, which changes `now` in place."""

    def __init__(self, before: Outlines, now: Outlines, involved: Mask, unused: int) -> None:
        self._before = before
        self._now = now
        self._involved = involved
        self._unused = unused
        self._repainted = now.cells != before.cells
        self._new: list[int] = []
        # The nuclei that need a cell of their own, by their numbers in `_nuclei`.
        self._added: set[int] = set()
        self._cut_off: set[int] = set()
        # Whatever was done to a cell was done to the nucleus under the brush too.
        follows = self._repainted & (now.nuclei == before.nuclei) & (now.nuclei > 0)
        now.nuclei[follows] = now.cells[follows]
        self._old_nuclei = parts(before.nuclei)
        self._old_areas = np.bincount(self._old_nuclei.ravel())
        self._nuclei = parts(now.nuclei * involved)

    def run(self) -> list[int]:
        """Reconcile the masks, and return the numbers of the cells that have a new nucleus."""
        cells, nuclei = self._now
        self._clear_crumbs()
        self._house_nuclei()
        for number in numbers_in(cells[self._involved]):
            self._divide(number)
        np.copyto(nuclei, cells * (self._nuclei > 0), where=self._involved)
        return [number for number in self._new if number in nuclei]

    def _each_nucleus(self) -> list[tuple[int, tuple[slice, ...]]]:
        boxes = enumerate(scipy.ndimage.find_objects(self._nuclei), 1)
        return [
            (n, tuple(slice(max(0, s.start - 1), s.stop + 1) for s in b)) for n, b in boxes if b
        ]

    def _clear_crumbs(self) -> None:
        """Give specks to the nucleus that they touch, and drop those that an eraser left."""
        for nucleus, box in self._each_nucleus():
            near = self._nuclei[box]
            own = near == nucleus
            neighbour, _ = commonest(near[widened(own) & ~own])
            origin, share = commonest(self._old_nuclei[box][own])
            if neighbour:
                whole = np.count_nonzero(self._nuclei == neighbour)
                is_whole = origin and own.sum() * share > self._old_areas[origin] / 2
                if own.sum() < CRUMB * whole and not is_whole:
                    near[own] = neighbour
            elif origin and own.sum() < CRUMB * self._old_areas[origin]:
                near[own] = 0

    def _house_nuclei(self) -> None:
        """Put each nucleus wholly inside one cell, and note those that cannot share it."""
        cells, before = self._now.cells, self._before
        heirs: dict[int, list[tuple[int, int]]] = {}
        for nucleus, box in self._each_nucleus():
            own = self._nuclei[box] == nucleus
            host, share = commonest(cells[box][own])
            old = self._old_nuclei[box][own]
            origin, _ = commonest(old)
            if origin:
                heirs.setdefault(origin, []).append((own.sum(), nucleus))
                held = np.bincount(old, minlength=len(self._old_areas)) > self._old_areas / 2
                joined = numbers_in(before.cells[box][own][held[old] & (old > 0)])
                if len(joined) > 1:
                    cells[np.isin(cells, joined)] = host
                    self._repainted |= cells == host
            elif share < 0.5:
                host = self._take_number()
                self._new.append(host)
            elif host in before.nuclei and commonest(self._now.nuclei[box][own])[0] != host:
                self._added.add(nucleus)
            cells[box][own] = host or self._take_number()
        for rivals in heirs.values():
            self._cut_off |= {nucleus for _, nucleus in sorted(rivals)[:-1]}

    def _divide(self, number: int) -> None:
        """Make a cell of each part of a cell that should be one, and drop what was cut off."""
        box = box_around(self._now.cells == number, 1)
        cells, nuclei = self._now.cells[box], self._nuclei[box]
        region = cells == number
        was = self._before.cells[box] == number
        had_nucleus = number in self._before.nuclei
        stroke = widened(self._repainted[box] & (was | region))
        pieces = parts(region)
        # A cell may have come in several pieces, so only those beside a stroke are told apart.
        pieces[region & ~np.isin(pieces, pieces[stroke])] = pieces.max() + 1
        seeds = np.zeros_like(cells)
        kept = region.copy()
        is_taken = False
        for piece in sorted(numbers_in(pieces), key=lambda n: -np.sum(was & (pieces == n))):
            own = pieces == piece
            groups = self._groups(nuclei * own)
            if not groups and was[own].mean() > 0.5:
                is_crumb = is_taken and own.sum() < CRUMB * was.sum()
                if is_crumb or had_nucleus:
                    kept[own] = not stroke[own].any() and nuclei[region].any()
                    continue
            earlier = self._before.cells[box][own]
            taken_from, share = commonest(earlier)
            is_speck = share > 0.5 and own.sum() < CRUMB * np.sum(self._before.cells == taken_from)
            if is_speck and not groups and taken_from in self._now.cells:
                seeds[own] = taken_from
                continue
            for group in groups or [own]:
                fresh = is_taken or (had_nucleus and not groups)
                seeds[group] = self._take_number() if fresh else number
                is_taken |= not fresh
                if fresh and groups and nuclei[group][0] in self._added:
                    self._new.append(int(seeds[group][0]))
            seeds[own] = shared_out(own, seeds * own)[own]
        cells[region] = (np.where(seeds > 0, seeds, number) * kept)[region]

    def _groups(self, nuclei: LabelImage) -> list[Mask]:
        """The nuclei of one piece of a cell, grouped by the cells that they should be in."""
        present = numbers_in(nuclei)
        apart = [n for n in present if n in self._added | self._cut_off]
        together = [n for n in present if n not in apart]
        return [np.isin(nuclei, group) for group in [together, *([n] for n in apart)] if group]

    def _take_number(self) -> int:
        self._unused += 1
        return self._unused - 1


def _grow_on_free_ground(outlines: Outlines, number: int, grow: Grow) -> None:
    """Extend a cell over what the segmenter would give it, as far as no other cell is there."""
    nucleus = outlines.nuclei == number
    width = max(side.stop - side.start for side in box_around(nucleus))
    box = box_around(nucleus, _SURROUNDINGS * width)
    cells, nuclei = outlines.within(box)
    pieces = parts((cells == number) | ((grow(box, nuclei) == number) & (cells == 0)))
    cells[np.isin(pieces, pieces[nuclei == number])] = number
