"""`Corrections`: a field's masks while they are being corrected."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.segmentation import filters3d
from napari_cellpheno.segmentation.correcting import gestures
from napari_cellpheno.segmentation.correcting.new_nucleus import nucleus_at, through_planes
from napari_cellpheno.segmentation.correcting.regions import (
    Grow,
    Outlines,
    Path,
    drawn,
    numbers_in,
)
from napari_cellpheno.segmentation.correcting.strokes import reconciled
from napari_cellpheno.segmentation.filters2d import LabelImage
from napari_cellpheno.segmentation.masks import checked_labels, typical_width
from napari_cellpheno.spacing import Spacing

_USUAL_DIAMETER = 30  # for a field that has no object to tell by
_LEAST_AREA = 6


class _Step(NamedTuple):
    """An action, and the pixels that it replaced in each of the four label images."""

    action: str
    replaced: list[tuple[NDArray[np.intp], LabelImage]]


class Corrections:
    """A field's masks, with the means to correct them and to undo that.

    Get one from `Project.corrections`, and keep the result with `Project.correct_masks`. A point is
    x, y and in a stack z, in pixels. An action that would change nothing raises `CellphenoError`.

    Parameters
    ----------
    masks
        Label images of "Cells" and, under the same numbers, perhaps of "Nuclei".
    dna
        The image in which `add` looks for an object.
    grow
        From the slices of a part of the field and the nuclei in it, to their cells.
    dark
        Whether objects are darker than their surroundings.
    spacing
        The (z, y, x) size of a voxel, for a stack.

    Examples
    --------
    >>> cells = np.ones((4, 6), int)
    >>> corrections = Corrections({"Cells": cells}, cells, lambda box, nuclei: nuclei)
    >>> corrections.split([(3, 0), (3, 3)])
    >>> corrections.delete((5, 1))
    >>> corrections.undo()
    'Delete a cell'
    >>> corrections.count()
    2
    """

    def __init__(
        self,
        masks: Mapping[str, ArrayLike],
        dna: NDArray[Any],
        grow: Grow,
        *,
        dark: bool = False,
        spacing: Spacing = None,
    ) -> None:
        self._names = [name for name in ("Nuclei", "Cells") if name in masks]
        cells = checked_labels(masks["Cells"], dna.shape)
        self._shown = Outlines(cells, checked_labels(masks.get("Nuclei", 0 * cells), dna.shape))
        self._settled = self._shown
        """The outlines before the latest brush strokes, which may be half of a correction."""
        self._first = self._shown
        self._dna, self._grow, self._dark = dna, grow, dark
        self._steps = filters3d.checked_steps(spacing) if dna.ndim == 3 else np.ones(2)
        self._done: list[_Step] = []
        self._undone: list[_Step] = []

    @property
    def masks(self) -> dict[str, LabelImage]:
        """The label images by name, with brush strokes as they were painted. Do not change them."""
        both = {"Cells": self._shown.cells, "Nuclei": self._shown.nuclei}
        return {name: both[name] for name in self._names}

    @property
    def is_changed(self) -> bool:
        """Whether the masks differ from those that it began with."""
        return not all(map(np.array_equal, self._shown, self._first))

    def count(self) -> int:
        """The number of cells."""
        return len(numbers_in(self._shown.cells))

    def without_nucleus(self) -> int:
        """The number of cells that have no nucleus, if nuclei are outlined at all."""
        return self.count() - len(numbers_in(self._shown.nuclei)) if "Nuclei" in self._names else 0

    def delete(self, point: ArrayLike) -> None:
        """Delete a cell and its nucleus.

        Parameters
        ----------
        point
            Anywhere in the cell.
        """
        pixel = self._path(point, inside=True)[0]
        self._record("Delete a cell", gestures.deleted(self._meant(), pixel))

    def add(self, points: ArrayLike) -> None:
        """Add a nucleus and give it a cell or, where no nuclei are outlined, add a cell.

        Parameters
        ----------
        points
            One point in it, from which its edge is found; or its outline, which replaces any
            that it mostly covers.
        """
        path = self._path(points, inside=np.ndim(points) == 1 or np.shape(points)[0] == 1)
        outlines = self._meant()
        has_nuclei = "Nuclei" in self._names
        seeds = outlines.nuclei if has_nuclei else outlines.cells
        if len(path) > 1:
            region = drawn(path, seeds.shape, filled=True)
            if np.sum(region & ~drawn(path, seeds.shape)) < _LEAST_AREA:
                raise CellphenoError("That outline encloses too little, so nothing was added.")
            if seeds.ndim == 3:
                region = through_planes(self._dna, region, path[0, 2])
        elif seeds[*path[0, ::-1]]:
            raise CellphenoError(
                "That is outlined already. To change it, draw round it or split it."
            )
        else:
            region = nucleus_at(self._dna, seeds > 0, path[0], self._size(seeds), dark=self._dark)
        if has_nuclei:
            added = gestures.with_nucleus(outlines, region, self._grow)
        else:  # cells are then their own nuclei
            alike = gestures.with_nucleus(Outlines(seeds, seeds), region, lambda _, own: own)
            added = Outlines(alike.nuclei, outlines.nuclei)
        self._record("Add a cell", added)

    def split(self, line: ArrayLike) -> None:
        """Split a cell in two, each with its part of the nuclei.

        Parameters
        ----------
        line
            Points along a cut through its nucleus, or between two of its nuclei.
        """
        self._record("Split a cell", gestures.split(self._meant(), self._path(line)))

    def merge(self, line: ArrayLike) -> None:
        """Make one cell of several. Nuclei that touch become one, and others stay apart.

        Parameters
        ----------
        line
            Points from inside one cell to inside another. Nuclei on the way are included.
        """
        self._record("Merge cells", gestures.merged(self._meant(), self._path(line)))

    def paint(self, name: str, pixels: ArrayLike, numbers: ArrayLike) -> None:
        """Take a brush stroke as it is. `settle`, or the next other action, interprets it.

        Parameters
        ----------
        name
            "Nuclei" or "Cells".
        pixels, numbers
            Positions in the flattened mask, and their new numbers. 0 erases.
        """
        painted = self.masks | {name: self.masks[name].copy()}
        painted[name].flat[np.asarray(pixels)] = numbers
        shown = Outlines(painted["Cells"], painted.get("Nuclei", self._shown.nuclei))
        self._record("Paint", shown, settled=self._settled)

    def settle(self) -> None:
        """Make cells and nuclei agree with what was painted on either.

        Erasing one deletes both, a new nucleus gets a cell, and a cut makes two cells.
        """
        if not all(map(np.array_equal, self._shown, self._settled)):
            self._record("Make cells and nuclei agree", self._meant())

    def undo(self) -> str | None:
        """Take back the last action, and return its name; None if there was none."""
        return self._move(self._done, self._undone)

    def redo(self) -> str | None:
        """Repeat the last action that was undone, and return its name; None if there was none."""
        return self._move(self._undone, self._done)

    def _meant(self) -> Outlines:
        return reconciled(self._settled, self._shown, self._grow)

    def _size(self, objects: LabelImage) -> NDArray[Any]:
        """The size of a typical object along each axis."""
        width = typical_width(objects, self._steps) if objects.any() else _USUAL_DIAMETER
        return width / self._steps

    def _path(self, points: ArrayLike, *, inside: bool = False) -> Path:
        """Points as pixels. Those beyond the field move to its edge, or if `inside` are refused."""
        shape = self._dna.shape
        given = np.atleast_2d(np.asarray(points, float))
        if given.shape[1:] != (len(shape),) or not given.size or not np.isfinite(given).all():
            axes = ", ".join("xyz"[: len(shape)])
            raise CellphenoError(f"Cannot use {points!r} as points. Give each as ({axes}).")
        pixels = np.floor(given + 0.5)
        held = np.clip(pixels, 0, np.subtract(shape[::-1], 1))
        if inside and (held != pixels).any():
            raise CellphenoError("That is outside the field, so nothing was changed.")
        return np.asarray(held, np.int32)

    def _record(self, action: str, shown: Outlines, settled: Outlines | None = None) -> None:
        self._done.append(self._become(action, shown, settled or shown))
        self._undone.clear()

    def _become(self, action: str, shown: Outlines, settled: Outlines) -> _Step:
        """Take new outlines, and return the step that leads back."""
        replaced = []
        for old, new in zip((*self._shown, *self._settled), (*shown, *settled), strict=True):
            pixels = np.flatnonzero(old != new)
            replaced.append((pixels, old.take(pixels)))
        self._shown, self._settled = shown, settled
        return _Step(action, replaced)

    def _move(self, source: list[_Step], target: list[_Step]) -> str | None:
        if not source:
            return None
        action, replaced = source.pop()
        shown, settled = self._shown.copy(), self._settled.copy()
        for mask, (pixels, numbers) in zip((*shown, *settled), replaced, strict=True):
            mask.put(pixels, numbers)
        target.append(self._become(action, shown, settled))
        return action
