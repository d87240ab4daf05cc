"""Histograms and scatter plots of single cells, however many."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from numpy.typing import NDArray

from napari_cellpheno.results.figures.style import (
    INK,
    TEXT_SIZE,
    FigureWithData,
    new_figure,
    shortened,
)
from napari_cellpheno.results.gating import Condition, Region, Threshold, on_axis

_MOST_DOTS = 20_000
_DENSITY_BINS = 180
_CELLS_FOR_LIMITS = 200_000
_LEAST_OPACITY = 0.5  # a lone cell may be the one that is looked for
_LEGEND_CHARACTERS = 52
_SIDES = 4.6, 4.2


class Group(NamedTuple):
    """Cells that are drawn in one colour."""

    name: str
    colour: str


class Axis(NamedTuple):
    """A feature along an axis. On a logarithmic one, `low` and `high` are logarithms."""

    feature: str
    log: bool
    low: float
    high: float
    title: str

    @classmethod
    def around(cls, feature: str, values: NDArray[np.float32], log: bool, title: str) -> Self:
        """The axis that holds all values but those so far out that they would squash the rest."""
        spaced = on_axis(values, log)
        spaced = spaced[np.isfinite(spaced)]
        if not len(spaced):
            return cls(feature, log, 0, 1, title)
        low, high = np.quantile(spaced[:: 1 + len(spaced) // _CELLS_FOR_LIMITS], (0.005, 0.995))
        reach = (high - low) or np.inf
        low, high = float(max(spaced.min(), low - reach)), float(min(spaced.max(), high + reach))
        margin = 0.03 * (high - low) or 0.5 * abs(high) or 0.5
        return cls(feature, log, low - margin, high + margin, title)

    def fraction(self, values: Any) -> Any:
        """How far along the axis values lie, from 0 to 1."""
        return (on_axis(values, self.log) - self.low) / (self.high - self.low)

    def value(self, fraction: Any) -> Any:
        """The inverse of `fraction`."""
        spaced = self.low + fraction * (self.high - self.low)
        return 10**spaced if self.log else spaced

    def rounded(self, fraction: float) -> float:
        """`value`, with no more digits than a mouse can tell apart."""
        value = float(self.value(fraction))
        return round(value, -math.floor(math.log10(self.value(fraction + 0.002) - value)))

    def shows(self, values: NDArray[np.float32]) -> NDArray[np.bool_]:
        """Which values lie on the axis."""
        fractions = self.fraction(values)
        return np.asarray((fractions >= 0) & (fractions < 1))

    def zoomed(self, at: float, factor: float) -> Self:
        """The axis with its length times a factor, about a fraction of it."""
        span = self.high - self.low
        centre = self.low + at * span
        if not 1e-5 * abs(centre) < span * factor < (30 if self.log else 1e30):
            return self
        low = centre - at * span * factor
        return self._replace(low=low, high=low + span * factor)


def histogram(
    values: NDArray[np.float32], codes: NDArray[np.uint8], groups: Sequence[Group], axis: Axis
) -> FigureWithData:
    """The fraction of each group's cells in each bin. `codes` are positions in `groups`."""
    figure, axes = new_figure(*_SIDES)
    sizes = np.bincount(codes, minlength=len(groups))
    bins = int(np.clip(2 * np.sqrt(len(values) / len(groups)), 20, 120))
    binned = axis
    some = values[:: 1 + len(values) // 1000]
    if not axis.log and axis.high - axis.low > 1 and not (some[np.isfinite(some)] % 1).any():
        # Whole numbers would fill bins of any other width unevenly, and look like a comb.
        width, start = np.ceil((axis.high - axis.low) / bins), np.floor(axis.low) - 0.5
        bins = int((axis.high - start) // width) + 1
        binned = axis._replace(low=start, high=start + bins * width)
    counts = _counted(codes, len(groups), [binned.fraction(values)], bins)
    edges = binned.value(np.linspace(0, 1, bins + 1))
    fractions = counts / np.maximum(sizes, 1)[:, None]
    for group, heights in zip(groups, fractions, strict=True):
        axes.stairs(heights, edges, color=group.colour, fill=True, alpha=0.5 / len(groups))
        axes.stairs(heights, edges, color=group.colour, lw=1.3)
    _set_axis(axes, "x", axis)
    axes.set(ylabel="Cells of the group" if len(groups) > 1 else "Cells", ylim=(0, None))
    axes.yaxis.set_major_formatter(lambda fraction, _: f"{100 * fraction:g}%")
    figure.data = pd.DataFrame(
        {
            "Group": np.repeat([group.name for group in groups], bins),
            "Feature": axis.feature,
            "From": np.tile(edges[:-1], len(groups)),
            "To": np.tile(edges[1:], len(groups)),
            "Cells": counts.ravel(),
            "Fraction": fractions.ravel(),
        }
    )
    return figure


def scatter(
    values: Sequence[NDArray[np.float32]],
    codes: NDArray[np.uint8],
    groups: Sequence[Group],
    sides: Sequence[Axis],
) -> FigureWithData:
    """A dot for each cell or, where they are too many, their density in the groups' colours."""
    figure, axes = new_figure(*_SIDES)
    colours = to_rgba_array([group.colour for group in groups])
    sizes = np.bincount(codes, minlength=len(groups))
    if len(codes) <= _MOST_DOTS:
        size = float(np.clip(170 / np.sqrt(len(codes) + 1), 1.7, 5))
        # The largest group first, so that it does not bury the rare ones.
        for code in np.argsort(-sizes, kind="stable"):
            x, y = (each[codes == code] for each in values)
            axes.plot(x, y, "o", ms=size, mew=0, color=colours[code], alpha=0.6, rasterized=True)
    else:
        fractions = [side.fraction(each) for side, each in zip(sides, values, strict=True)]
        counts = _counted(codes, len(groups), fractions[::-1], _DENSITY_BINS)
        total = counts.sum(axis=0)
        # A bin takes the colour of the group that it holds most of, so that rare ones show.
        picture = colours[(counts / np.maximum(sizes, 1)[:, None, None]).argmax(axis=0)]
        density = np.log(np.maximum(total, 1)) / np.log(max(total.max(), 2))
        picture[..., 3] = (total > 0) * (_LEAST_OPACITY + (1 - _LEAST_OPACITY) * density)
        if len(groups) == 1:
            picture[..., :3] = colormaps["plasma"](0.25 + 0.65 * density)[..., :3]
        placed: dict[str, Any] = {"extent": (0, 1, 0, 1), "transform": axes.transAxes}
        axes.imshow(
            picture.clip(0, 1), origin="lower", aspect="auto", interpolation="nearest", **placed
        )
    for name, side in zip("xy", sides, strict=True):
        _set_axis(axes, name, side)
    return figure


def _counted(
    codes: NDArray[np.uint8], groups: int, fractions: Sequence[NDArray[Any]], bins: int
) -> NDArray[np.intp]:
    """The cells of each group in equal bins from 0 to 1, along one axis or two."""
    index = codes.astype(np.int32)
    shown = np.ones(len(codes), bool)
    for along in fractions:
        shown &= (along >= 0) & (along < 1)
        index = index * bins + np.minimum(np.where(shown, along, 0) * bins, bins - 1).astype(
            np.int32
        )
    shape = (groups, *[bins] * len(fractions))
    return np.bincount(index[shown], minlength=np.prod(shape)).reshape(shape)


def _set_axis(axes: Axes, name: str, side: Axis) -> None:
    title = textwrap.fill(side.title, 50)
    settings = {"scale": "log" if side.log else "linear", "lim": (side.value(0), side.value(1))}
    axes.set(**{name + key: value for key, value in (settings | {"label": title}).items()})
    axis = axes.xaxis if name == "x" else axes.yaxis
    decades = side.high - side.low
    if side.log and decades > 0.8:
        axis.set_major_locator(LogLocator(subs=(1,) if decades > 2 else (1, 2, 5), numticks=7))
    else:
        axis.set_major_locator(MaxNLocator(5))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter("{x:,g}")


def add_key(figure: FigureWithData, groups: Sequence[Group]) -> None:
    """Name the groups above the plot."""
    names = [shortened(group.name) for group in groups]
    marks = [Line2D([], [], marker="s", ls="", color=group.colour) for group in groups]
    style: dict[str, Any] = {"handletextpad": 0, "columnspacing": 0.6, "labelspacing": 0.2}
    columns = max(_LEGEND_CHARACTERS // (max(map(len, names)) + 5), 1)
    figure.legend(
        marks,
        names,
        loc="outside upper center",
        ncols=columns,
        frameon=False,
        fontsize=TEXT_SIZE,
        **style,
    )


def add_outline(
    axes: Axes, sides: Sequence[Axis], conditions: Sequence[Condition], name: str = ""
) -> None:
    """Outline those of some conditions that are on the plot's features. Unnamed ones are dashed."""
    features = [side.feature for side in sides]
    box = np.array([[-1.0, 2.0], [-1.0, 2.0]])  # an open side lies beyond the plot
    shapes = []
    for each in conditions:
        if isinstance(each, Threshold) and each.feature in features:
            at = features.index(each.feature)
            for end, (limit, tighter) in enumerate([(each.low, np.fmax), (each.high, np.fmin)]):
                if limit is not None:
                    box[at, end] = tighter(box[at, end], sides[at].fraction(limit))
        elif isinstance(each, Region) and sorted(each.features) == sorted(features):
            traced = each.outline()
            shapes.append(np.array([side.fraction(traced[side.feature]) for side in sides]))
    if (box != (-1, 2)).any():
        shapes.append(np.array([box[0, [0, 1, 1, 0, 0]], box[1, [0, 0, 1, 1, 0]]]))
    for shape in shapes:
        style = "-" if name else "--"
        axes.add_artist(Line2D(*shape, ls=style, lw=1, color=INK, transform=axes.transAxes))
    if name and shapes and ((shapes[0].min(axis=1) < 1) & (shapes[0].max(axis=1) > 0)).all():
        left, top = np.clip([shapes[0][0].min() + 0.01, shapes[0][1].max() + 0.01], 0.01, 0.95)
        text = axes.text(left, top, shortened(name), size=TEXT_SIZE, transform=axes.transAxes)
        text.set(color=INK, clip_on=True, in_layout=False)
