"""A figure for each analysis of a study."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter, StrMethodFormatter
from scipy.cluster import hierarchy

from napari_cellpheno.results.figures.style import (
    BLUE,
    GREY,
    ORANGE,
    FigureWithData,
    add_legend,
    confidence_curve,
    confusion_matrix,
    new_figure,
    shortened,
    styled,
)
from napari_cellpheno.study.result import Study

TITLES = {
    "accuracy": "Accuracy",
    "time": "Time",
    "confusion": "Confusion",
    "confidence": "Confidence threshold",
    "pairs": "Paired tests and shared errors",
    "dendrogram": "Similar phenotypes",
    "merging": "Merging phenotypes",
    "sizes": "Number of labels",
    "features": "Number of features",
    "misclassified": "Misclassified cells",
    "typical": "Typical cells",
}

_COLOURS = (BLUE, ORANGE, "#2FA37C", "#C872B0", "#C9A227", GREY)
_MARKERS = "osD^v"


def study_figures(study: Study) -> dict[str, Callable[[], Figure]]:
    """A function to draw each figure that the study has results for, by the keys of `TITLES`."""
    chosen = study.scores[study.recommended]
    tables = study.tables
    makers: dict[str, Callable[[], Figure]] = {
        "accuracy": partial(_accuracy, study),
        "time": partial(_time, tables["classifiers"]),
        "confusion": partial(confusion_matrix, chosen.confusion, study.phenotypes),
        "confidence": lambda: confidence_curve(chosen.confidence_curve()),
        "pairs": partial(_pairs, study),
        "dendrogram": partial(_dendrogram, study),
        "merging": lambda: _merging(tables["merging"]),
        "sizes": lambda: _curve(tables["sizes"], "training_cells", "Cells learnt from"),
        "features": lambda: _curve(tables["features"], "features", "Best features kept"),
        "misclassified": partial(_misclassified, study),
        "typical": partial(_typical, study),
    }
    return {
        name: partial(_with_table, make, tables.get(name, tables["classifiers"]))
        for name, make in makers.items()
        if name in ("accuracy", "time") or (name in tables and len(tables[name]))
    }


def _with_table(make: Callable[[], Figure], table: pd.DataFrame) -> Figure:
    figure = make()
    if isinstance(figure, FigureWithData):
        figure.data = table
    return figure


def _rows(names: list[str], label: str) -> tuple[Figure, Axes]:
    """Axes with a row for each name, from the top."""
    figure, axes = new_figure(5.2, 1.2 + 0.22 * len(names))
    axes.set_yticks(range(len(names)), map(shortened, names))
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=label)
    return figure, axes


def _accuracy(study: Study) -> Figure:
    table = study.tables["classifiers"]
    figure, axes = _rows(list(study.scores), "Accuracy, with its 95% interval")
    colours = [ORANGE if name == study.recommended else BLUE for name in study.scores]
    axes.hlines(range(len(table)), table["accuracy_low"], table["accuracy_high"], colours)
    axes.scatter(table["accuracy"], range(len(table)), 24, colours, zorder=3)
    if len(table) > 1:
        axes.axvline(study.upper_bound, color=GREY, linestyle=":", label="Any of them is right")
    axes.plot([], [], "o", color=ORANGE, label="Recommended")
    axes.xaxis.set(major_formatter=PercentFormatter(1), major_locator=MaxNLocator(5))
    add_legend(figure)
    return figure


def _time(table: pd.DataFrame) -> Figure:
    figure, axes = _rows(list(table["classifier"]), "Seconds on one core")
    columns = {"train_seconds": "To train", "predict_seconds_per_million": "For a million cells"}
    for (column, label), colour, marker in zip(columns.items(), _COLOURS, _MARKERS, strict=False):
        axes.plot(table[column].clip(1e-3), range(len(table)), marker, color=colour, label=label)
    axes.set_xscale("log")
    axes.xaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_locator=NullLocator())
    axes.grid(axis="y", color=GREY, alpha=0.2)
    add_legend(figure)
    return figure


def _pairs(study: Study) -> Figure:
    """The correlation of each pair's errors, with a dot where their accuracies differ."""
    names = list(study.scores)
    table = study.tables["pairs"]
    side = min(2.6 + 0.25 * len(names), 9)
    figure, axes = new_figure(side + 0.8, side)
    columns, rows = (table[which].map(names.index).to_numpy() for which in ("first", "second"))
    shared = np.full((len(names),) * 2, np.nan)
    shared[rows, columns] = table["error_correlation"]
    bar = figure.colorbar(axes.imshow(shared, cmap="viridis", vmin=0, vmax=1), shrink=0.6)
    styled(bar.ax).set_ylabel("Correlation of errors")
    significant = (table["p_value"] < 0.05).to_numpy()
    label = "The column is more accurate (p < 0.05)"
    axes.plot(
        columns[significant],
        rows[significant],
        "o",
        mfc="white",
        mec=GREY,
        markersize=5,
        label=label,
    )
    axes.set_xticks(range(len(names)), names, rotation=40, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlim=(-0.5, len(names) - 1.5), ylim=(len(names) - 0.5, 0.5))
    add_legend(figure)
    return figure


def _dendrogram(study: Study) -> Figure:
    drawn = hierarchy.dendrogram(study.tree, no_plot=True)
    names = [study.phenotypes[leaf] for leaf in drawn["leaves"]]
    figure, axes = _rows(names, "Dissimilarity (1: never confused)")
    left = study.tree[0, 2] - max(0.15 * (1 - study.tree[0, 2]), 0.01)
    for positions, heights in zip(drawn["icoord"], drawn["dcoord"], strict=True):
        axes.plot(np.maximum(heights, left), (np.array(positions) - 5) / 10, color=BLUE)
    axes.set_xlim(left=left)
    return figure


def _lines(axes: Axes, table: pd.DataFrame, x: str, y: str) -> None:
    """Plot a line for each classifier. Accuracy gets its interval, if the lines are few."""
    groups = table.groupby("classifier", sort=False)
    for number, (name, points) in enumerate(groups):
        colour = _COLOURS[number % len(_COLOURS)]
        marker = _MARKERS[number % len(_MARKERS)]
        label = str(name) if y == "accuracy" else None
        axes.plot(points[x], points[y], color=colour, marker=marker, markersize=4, label=label)
        if y == "accuracy" and len(groups) <= 3:
            band = points["accuracy_low"], points["accuracy_high"]
            axes.fill_between(points[x], *band, color=colour, alpha=0.15, linewidth=0)
    if y == "accuracy":
        axes.set_ylabel("Accuracy")
        axes.yaxis.set_major_formatter(PercentFormatter(1))


def _curve(table: pd.DataFrame, x: str, label: str) -> Figure:
    """Accuracy against a column, on a logarithmic axis."""
    figure, axes = new_figure()
    _lines(axes, table, x, "accuracy")
    axes.set(xscale="log", xlabel=label)
    values = np.unique(table[x])
    apart = values[np.append(values[1:] >= 1.5 * values[:-1], True)]
    axes.set_xticks(apart, [f"{value:,}" for value in apart])
    axes.xaxis.set_minor_locator(NullLocator())
    add_legend(figure)
    return figure


def _merging(table: pd.DataFrame) -> Figure:
    figure = FigureWithData((4.6, 4.4), layout="constrained")
    above, below = map(styled, figure.subplots(2, sharex=True, height_ratios=[2, 1]))
    _lines(above, table, "phenotypes", "accuracy")
    _lines(below, table, "phenotypes", "train_seconds")
    below.set(xlabel="Phenotypes left", ylabel="Seconds to train", ylim=(0, None))
    below.xaxis.set_major_locator(MaxNLocator(integer=True))
    add_legend(figure)
    return figure


def _misclassified(study: Study) -> Figure:
    table = study.tables["misclassified"]
    names = study.phenotypes
    figure, axes = _rows(names, "Cells misclassified in 80% of runs or more")
    cells = table.groupby(level=0)["phenotype"].agg(["first", "size"])
    by_all = cells["size"] == table["classifier"].nunique()
    start = np.zeros(len(names))
    for some, label, colour in (
        (by_all, "By every classifier", ORANGE),
        (~by_all, "By some", BLUE),
    ):
        counts = cells["first"][some].value_counts().reindex(names, fill_value=0).to_numpy()
        axes.barh(range(len(names)), counts, left=start, color=colour, label=label)
        start = start + counts
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    add_legend(figure)
    return figure


def _typical(study: Study) -> Figure:
    table = study.tables["typical"]
    names = study.phenotypes
    figure, axes = _rows(names, "Distance from the middle of the phenotype")
    rows = table["phenotype"].map(names.index)
    first = table["rank"] == 1
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(table))
    axes.scatter(table["distance"], rows + jitter, 5, BLUE, alpha=0.4, lw=0, rasterized=True)
    axes.scatter(table["distance"][first], rows[first], 20, ORANGE, label="Most typical cell")
    add_legend(figure)
    return figure
