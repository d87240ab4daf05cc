"""The map of a screen's cells, with its clusters and their typical cells."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.parallel import no_inner_threads
from napari_cellpheno.project.exploring.cell_sets import CellSet
from napari_cellpheno.project.exploring.groups import COLOURS, Grouping
from napari_cellpheno.project.exploring.plots import CellPlot, Selection
from napari_cellpheno.results.feature_names import everyday_name
from napari_cellpheno.results.figures.cells import Axis, Group
from napari_cellpheno.results.figures.style import INK, TEXT_SIZE, FigureWithData
from napari_cellpheno.results.readouts import usual_name

CLUSTERS, MAX_CLUSTERS = 12, 40

_AXES = ("Map 1", "Map 2")
_FEWEST_CELLS = 20
_TRAITS = 2
_LEAST_SHIFT = 0.15  # in ranks from 0 to 1, whose mean is a half


class Cluster(NamedTuple):
    """Cells that lie together on the map.

    `members` are their positions among the map's cells, the most typical first. `traits` say in
    words what sets them apart.
    """

    number: int
    colour: str
    members: NDArray[np.intp]
    traits: list[str]


@dataclass(frozen=True, eq=False)
class Layout:
    """Cells with their places on the map, and the features that put them there."""

    cells: CellSet
    points: NDArray[np.float32]
    columns: tuple[str, ...]
    ranks: NDArray[np.float32]
    """Each cell's rank in each feature, less the middle rank: from −0.5 to 0.5."""

    @classmethod
    def of(cls, cells: CellSet, X: NDArray[np.float32], columns: tuple[str, ...]) -> Self:
        """Lay out cells by their rows of features."""
        from napari_cellpheno.classifiers.cell_map import lay_out, principal_coordinates

        if len(X) < _FEWEST_CELLS:
            raise CellphenoError(f"A map needs {_FEWEST_CELLS} cells or more. Add more images.")
        with no_inner_threads:
            points = principal_coordinates(X)
            positions = lay_out(points)
        ranks = np.zeros(X.shape[::-1], np.float32)
        for values, rank in zip(X.T, ranks, strict=True):
            defined = np.isfinite(values)
            _, inverse, ties = np.unique(values[defined], return_inverse=True, return_counts=True)
            rank[defined] = ((ties.cumsum() - ties / 2) / max(len(inverse), 1) - 0.5)[inverse]
        placed = replace(cells, values=dict(zip(_AXES, positions.T, strict=True)))
        return cls(placed, points, columns, ranks.T)

    def clusters(self, count: int) -> list[Cluster]:
        """The cells in at most that many clusters, the largest first."""
        from napari_cellpheno.classifiers.cell_map import cluster, most_typical_first

        if not 2 <= count <= MAX_CLUSTERS:
            raise CellphenoError(f"Cannot find {count} clusters. Ask for 2 to {MAX_CLUSTERS}.")
        with no_inner_threads:
            found = cluster(np.column_stack(list(self.cells.values.values())), count)
        clusters = []
        for code, colour in zip(range(found.max() + 1), cycle(COLOURS)):
            members = np.flatnonzero(found == code)
            members = members[most_typical_first(self.points[members])]
            clusters.append(Cluster(code + 1, colour, members, self._traits(members)))
        return clusters

    def _traits(self, members: NDArray[np.intp]) -> list[str]:
        """The features in which some cells stand out most, common ones before obscure ones."""
        shifts = self.ranks[members].mean(axis=0)
        favour = np.array([1.5 if usual_name(name) else 1 for name in self.columns])
        channels = self.cells.catalog.channel_names
        strongest = np.argsort(-favour * abs(shifts))[:_TRAITS]
        traits = (
            f"{'high' if shifts[at] > 0 else 'low'} {everyday_name(self.columns[at], channels)}"
            for at in strongest
            if abs(shifts[at]) > _LEAST_SHIFT
        )
        return list(traits) or ["near the average"]


@dataclass(frozen=True, eq=False)
class CellMap(CellPlot):
    """A plot on which similar cells lie together, from `project.explore.map`.

    Attributes
    ----------
    clusters : sequence of Cluster
        The largest first. Their numbers are written on the map.
    """

    clusters: Sequence[Cluster] = field(kw_only=True)
    by_cluster: bool = field(default=True, kw_only=True)

    @classmethod
    def of(cls, layout: Layout, count: int) -> Self:
        """The map of a layout, coloured by cluster."""
        clusters = layout.clusters(count)
        codes = np.zeros(len(layout.cells), np.uint8)
        for code, each in enumerate(clusters):
            codes[each.members] = code
        groups = tuple(Group(f"Cluster {each.number}", each.colour) for each in clusters)
        spans = ((name, values.min(), values.max()) for name, values in layout.cells.values.items())
        axes = tuple(Axis(name, False, float(a) - 1, float(b) + 1, name) for name, a, b in spans)
        return cls(layout.cells, axes, Grouping(groups, codes), clusters=clusters)

    def select_cluster(self, number: int) -> Selection:
        """The cells of a cluster, the most typical first.

        Parameters
        ----------
        number : int
            From 1.
        """
        if not 1 <= number <= len(self.clusters):
            raise CellphenoError(f"There is no cluster {number}. Give 1 to {len(self.clusters)}.")
        return Selection(self, self.clusters[number - 1].members)

    def table(self) -> pd.DataFrame:
        """`CellPlot.table`, with each cell's `Cluster` and `Rank`, 1 for the most typical."""
        numbers, ranks = np.zeros((2, len(self.cells)), int)
        for each in self.clusters:
            numbers[each.members] = each.number
            ranks[each.members] = np.arange(len(each.members)) + 1
        return super().table().assign(Cluster=numbers, Rank=ranks)

    def _annotate(self, figure: FigureWithData) -> None:
        axes = figure.axes[0]
        axes.set(xticks=[], yticks=[])
        for each in self.clusters:
            x, y = (float(np.median(values[each.members])) for values in self._values)
            text = axes.text(x, y, str(each.number), ha="center", va="center", weight="bold")
            text.set(size=TEXT_SIZE + 2, color=INK, clip_on=True, in_layout=False)
        if not self.by_cluster:
            super()._annotate(figure)
