"""A histogram or a scatter plot of a screen's cells, and the cells that are selected in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_cellpheno.project.exploring.cell_sets import CellSet
from napari_cellpheno.project.exploring.groups import Grouping
from napari_cellpheno.project.labels.gates import Gate
from napari_cellpheno.project.storage.field_files import Place
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.results.figures.cells import Axis, add_key, add_outline, histogram, scatter
from napari_cellpheno.results.figures.saving import save_figure
from napari_cellpheno.results.figures.style import FigureWithData
from napari_cellpheno.results.gating import Condition, Region, Threshold
from napari_cellpheno.wording import counted


@dataclass(frozen=True, eq=False)
class CellPlot:
    """Cells along one feature or two, from `project.explore.plot`.

    Attributes
    ----------
    cells : CellSet
        Those that are plotted.
    axes : tuple of Axis
        One for a histogram, two for a scatter plot.
    grouping : Grouping
        The groups that are shown, and each cell's.
    all_groups : sequence of str
        Those that could be shown, if the split is by plates, times or wells.
    measured : int or None
        If the cells are a sample: how many the screen has in the groups shown.
    within : Gate or None
        The gate that all the cells are in.
    gates : sequence of Gate
        Those that are outlined.
    border_cells : bool
        Whether cells that a field's edge cuts are among them.
    """

    cells: CellSet
    axes: tuple[Axis, ...]
    grouping: Grouping
    all_groups: Sequence[str] = ()
    measured: int | None = None
    within: Gate | None = None
    gates: Sequence[Gate] = ()
    _cells_of: Callable[[FieldRecord], CellSet] | None = None
    border_cells: bool = False

    def caption(self) -> str:
        """Which cells are plotted, and which are missing."""
        words = counted(len(self.cells), "cell")
        if self.within:
            words += f" in {self.within.name}"
        if not self.border_cells:
            words += " clear of the border"
        if self.measured:
            words += f", from a random sample of the {self.measured:,} measured"
        values = self._values
        defined = np.all([~np.isnan(each) for each in values], axis=0)
        shown = np.all([a.shows(each) for a, each in zip(self.axes, values, strict=True)], axis=0)
        missing = {"with no value": ~defined, "beyond the axes": defined & ~shown}
        notes = [f"{int(which.sum()):,} {why}" for why, which in missing.items() if which.any()]
        coloured = sum(group.name in self.all_groups for group in self.grouping.groups)
        if coloured < len(self.all_groups):
            words += f". {coloured} of {len(self.all_groups):,} groups"
        return f"{words}. Not drawn: {', '.join(notes)}." if notes else f"{words}."

    @property
    def _values(self) -> list[NDArray[np.float32]]:
        return [self.cells.values[axis.feature] for axis in self.axes]

    def zoomed(self, at: Sequence[float], factor: float) -> Self:
        """The plot with its axes `factor` times as long, about a point given in fractions."""
        axes = (axis.zoomed(along, factor) for axis, along in zip(self.axes, at, strict=False))
        return self.with_axes(tuple(axes))

    def with_axes(self, axes: tuple[Axis, ...]) -> Self:
        """The plot between other limits."""
        return replace(self, axes=axes)

    def drawn(
        self, points: Sequence[tuple[float, float]], *, rectangle: bool
    ) -> tuple[Condition, ...]:
        """The conditions that a drag stands for, from its points in fractions of the axes.

        A rectangle is open on a side where it was dragged past the end of an axis.
        """
        if not rectangle:
            x, y = self.axes
            corners = tuple(dict.fromkeys((x.rounded(a), y.rounded(b)) for a, b in points))
            return (
                (Region(x.feature, y.feature, corners, x.log, y.log),) if len(corners) > 2 else ()
            )
        conditions = []
        for axis, *ends in zip(self.axes, points[0], points[-1], strict=False):
            start, end = sorted(ends)
            low = axis.rounded(start) if start > 0 else None
            high = axis.rounded(end) if end < 1 else None
            if low != high:
                conditions.append(Threshold(axis.feature, low, high))
        return tuple(conditions)

    def figure(self, marked: Sequence[Condition] = ()) -> FigureWithData:
        """The plot as a matplotlib figure.

        Parameters
        ----------
        marked : sequence of Threshold or Region
            Conditions to outline, beside the gates.
        """
        groups, codes = self.grouping
        if len(self.axes) == 1:
            figure = histogram(self._values[0], codes, groups, self.axes[0])
        else:
            figure = scatter(self._values, codes, groups, self.axes)
            figure.data = self.table
        self._annotate(figure)
        for gate in self.gates:
            add_outline(figure.axes[0], self.axes, gate.conditions, gate.name)
        add_outline(figure.axes[0], self.axes, marked)
        return figure

    def _annotate(self, figure: FigureWithData) -> None:
        if len(self.grouping.groups) > 1 or self.all_groups:
            add_key(figure, self.grouping.groups)

    def table(self) -> pd.DataFrame:
        """A row for each cell: where it is, its plotted values, and its `Group`."""
        names = np.array([group.name for group in self.grouping.groups], object)
        return self.cells.table().assign(Group=names[self.grouping.codes])

    def save(self, file: str | PathLike[str]) -> list[Path]:
        """Write the figure, with its data beside it.

        Parameters
        ----------
        file : path
            An .svg, .pdf or .png file.

        Returns
        -------
        list of Path
            The two files.
        """
        return save_figure(self.figure(), file, self.cells.catalog.export_path)

    def select(self, *conditions: Condition) -> "Selection":
        """The plotted cells that meet some conditions, in a random order.

        Parameters
        ----------
        *conditions : Threshold or Region
            On the plot's features, by their columns.
        """
        inside = np.flatnonzero(_meeting(self.cells, conditions))
        return Selection(self, np.random.default_rng(0).permutation(inside), conditions)

    def nearest(self, at: Sequence[float]) -> "Selection":
        """The one cell that is nearest to a point, given in fractions of the axes."""
        along = zip(self.axes, self._values, at, strict=False)
        distances = np.sum([(axis.fraction(v) - to) ** 2 for axis, v, to in along], axis=0)
        defined = np.flatnonzero(np.isfinite(distances))
        return Selection(self, defined[[distances[defined].argmin()]] if len(defined) else defined)

    def rows_meeting(
        self, field: FieldRecord, conditions: Sequence[Condition]
    ) -> NDArray[np.int32] | None:
        """The rows of a field's cells that would be selected, sampled or not; None if unknown."""
        if not (conditions and self._cells_of):
            return None
        cells = self._cells_of(field)
        return cells.rows[_meeting(cells, conditions)]


def _meeting(cells: CellSet, conditions: Sequence[Condition]) -> NDArray[np.bool_]:
    inside = np.ones(len(cells), bool)
    for condition in conditions:
        inside &= condition.holds(cells.values)
    return inside


@dataclass(frozen=True, eq=False)
class Selection:
    """Some cells of a plot.

    Attributes
    ----------
    plot : CellPlot
        Where they were selected.
    members : ndarray of int
        Their positions among its cells, in the order in which to show them.
    conditions : tuple of Threshold or Region
        What they were selected by; none for a cluster or a single cell.
    """

    plot: CellPlot
    members: NDArray[np.intp]
    conditions: tuple[Condition, ...] = ()

    def __len__(self) -> int:
        return len(self.members)

    @property
    def gate_conditions(self) -> tuple[Condition, ...]:
        """The conditions of a gate like this selection; none if it is not on features."""
        if not (self.conditions and self.plot._cells_of):
            return ()
        outer = self.plot.within.conditions if self.plot.within else ()
        return tuple(dict.fromkeys(outer + self.conditions))

    def fractions(self) -> dict[str, float]:
        """The fraction of each group's plotted cells that is selected, by the group's name."""
        groups, codes = self.plot.grouping
        some, every = (np.bincount(c, minlength=len(groups)) for c in (codes[self.members], codes))
        return {g.name: float(n / of) for g, n, of in zip(groups, some, every, strict=True) if of}

    def summary(self) -> str:
        """How many cells are selected."""
        share = len(self) / max(len(self.plot.cells), 1)
        return f"{counted(len(self), 'cell')} selected: {100 * share:.3g}% of those plotted."

    def places(self, count: int) -> list[Place]:
        """A point in each of the first cells, as `labels.set` takes them.

        Parameters
        ----------
        count : int
            How many, at most.
        """
        return self.plot.cells.take(self.members[:count]).places()

    def rows_in(self, field: FieldRecord) -> NDArray[np.int32]:
        """The rows of a field's cells that are selected, or would be if it had been sampled."""
        rows = self.plot.rows_meeting(field, self.conditions)
        return self.plot.cells.take(self.members).rows_in(field) if rows is None else rows
