"""The house style of figures, and those that describe a classifier.

Start a figure with `new_figure` and finish it with `rendered`, which shows all text as typed.
Whatever is drawn in `INK` takes the colour of the theme that the figure is shown in. Give it the
table that it shows as its `data`, which `save_figure` writes beside it.
"""

import io
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import same_color, to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from napari_cellpheno.classifiers.evaluation.scores import ConfidenceCurve

if TYPE_CHECKING:
    from napari_cellpheno.classifiers import LearningCurve

FigureFormat: TypeAlias = Literal["png", "svg", "pdf"]

INK = "#000000"
BLUE = "#3D9BE0"
ORANGE = "#E8762C"
GREY = "#999999"
TEXT_SIZE = 9

_LONGEST_NAME = 28
_FILE_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "cellpheno",
    "savefig.bbox": None,
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
}
_rendering = threading.Lock()  # matplotlib's settings, and the warning filters, are global


class FigureWithData(Figure):
    """A figure, and the table that it shows. A large table is given as a function that makes it."""

    data: pd.DataFrame | Callable[[], pd.DataFrame] | None = None


def new_figure(width: float = 4.6, height: float = 3.2) -> tuple[FigureWithData, Axes]:
    """A figure, in inches, with one pair of axes."""
    figure = FigureWithData((width, height), layout="constrained")
    return figure, styled(figure.add_subplot())


def styled(axes: Axes) -> Axes:
    """The axes, put in the house style."""
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color(GREY)
    axes.tick_params(color=GREY, labelcolor=INK, labelsize=TEXT_SIZE, which="both")
    for label in (axes.xaxis.label, axes.yaxis.label):
        label.set(fontsize=TEXT_SIZE, color=INK)
    return axes


def add_legend(figure: Figure, columns: int = 3) -> None:
    """Add a legend of every labelled artist above the axes, where it can cover nothing."""
    figure.legend(loc="outside upper center", ncols=columns, frameon=False, fontsize=TEXT_SIZE)


def shortened(name: object) -> str:
    """A user's name at a length that leaves room for the plot."""
    text = " ".join(str(name).split())
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"


def rendered(
    figure: Figure, kind: FigureFormat = "png", *, dpi: float = 150, ink: str = INK
) -> bytes:
    """The figure as a file. With the default `ink` it is on white, and otherwise on nothing."""
    file = io.BytesIO()
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
    with _rendering, matplotlib.rc_context(_FILE_STYLE), warnings.catch_warnings():
        # A name may be in any script. Browsers find a font for it in an SVG.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        warnings.filterwarnings("ignore", "constrained_layout not applied")
        for artist in figure.findobj():
            if isinstance(artist, Text):
                artist.set_parse_math(False)
            if isinstance(artist, Text | Line2D) and same_color(artist.get_color(), INK):
                artist.set_color(ink)
        figure.savefig(file, format=kind, dpi=dpi, transparent=ink != INK, metadata=undated)
    return file.getvalue()


def confusion_matrix(counts: NDArray[np.integer[Any]], names: Sequence[object]) -> Figure:
    """A confusion matrix, with labels in rows. A square's shade is its fraction of the row."""
    side = min(2.2 + 0.35 * len(names), 10)
    figure, axes = new_figure(side + 0.4, side)
    fractions = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    colours = np.where(np.eye(len(names), dtype=bool)[..., None], to_rgba(BLUE), to_rgba(ORANGE))
    colours[..., 3] = np.where(counts > 0, 0.12 + 0.7 * fractions, 0)
    axes.imshow(colours, interpolation="none")
    size = min(TEXT_SIZE, 16 * side / len(names))
    for row, column in np.argwhere(counts):
        axes.text(column, row, f"{counts[row, column]}", ha="center", va="center", size=size)
    labels = [shortened(name) for name in names]
    axes.set_xticks(range(len(names)), labels, rotation=40, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), labels)
    axes.tick_params(length=0, labelsize=min(TEXT_SIZE, 2 * size))
    axes.spines[:].set_visible(True)
    axes.set(xlabel="Predicted", ylabel="Labelled")
    squares = pd.MultiIndex.from_product([list(map(str, names))] * 2, names=["Label", "Predicted"])
    figure.data = squares.to_frame(index=False).assign(Cells=counts.ravel())
    return figure


def confidence_curve(curve: ConfidenceCurve, threshold: float = 0.0) -> Figure:
    """Accuracy and the fraction of cells kept, against the threshold (Abbas 2014, figure 5)."""
    figure, axes = new_figure()
    axes.plot(curve.thresholds, curve.accuracy, color=BLUE, label="Accuracy")
    axes.plot(curve.thresholds, curve.share_kept, color=GREY, label="Cells kept")
    if curve.vanishes_at < 0.995:
        axes.axvspan(curve.vanishes_at, 1, color=ORANGE, alpha=0.25, lw=0, label="A class is lost")
    if threshold:
        axes.axvline(threshold, color=INK, linewidth=1, linestyle=":")
    axes.set(xlim=(0, 1), ylim=(0, 1.03), xlabel="Confidence threshold")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    add_legend(figure)
    figure.data = pd.DataFrame(
        {"Threshold": curve.thresholds, "Accuracy": curve.accuracy, "CellsKept": curve.share_kept}
    )
    return figure


def learning_curve(curve: "LearningCurve") -> Figure:
    """Balanced accuracy, with its 95 % interval, as the labels double."""
    figure, axes = new_figure()
    low, high = curve.intervals.T
    axes.plot(curve.labels, curve.balanced_accuracy, "o-", color=BLUE, ms=4)
    axes.fill_between(curve.labels, low, high, color=BLUE, alpha=0.2, lw=0)
    axes.set(xscale="log", ylim=(0, 1.03), xlabel="Labels", ylabel="Balanced accuracy")
    axes.set_xticks(curve.labels, [f"{count:,}" for count in curve.labels])
    axes.minorticks_off()
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    scores = {"BalancedAccuracy": curve.balanced_accuracy, "Low": low, "High": high}
    figure.data = pd.DataFrame({"Labels": curve.labels, **scores})
    return figure
