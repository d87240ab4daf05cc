"""Figures of a screen: plates and dose-response curves."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter, PercentFormatter

from napari_cellpheno.plates import parse_well, plate_shape, well_name
from napari_cellpheno.results.figures.style import TEXT_SIZE, new_figure, shortened, styled
from napari_cellpheno.results.stats.counts import PLATE, WELL
from napari_cellpheno.results.stats.dose_series import DoseSeries
from napari_cellpheno.results.stats.intervals import Floats

_NO_VALUE = "#C8C8C8"
_MARKS = {"negative": "_", "positive": "+"}
_MAX_MARKED_PLATES = 6  # plates; beyond that, wells are too small for marks


def plate_heatmap(wells: pd.DataFrame, column: str) -> Figure:
    """Every plate of a table of wells, on one scale. Imaged wells with no value are grey."""
    wells = wells[wells[WELL] != ""]
    plate, names = pd.factorize(wells[PLATE])
    height, width = plate_shape(wells[WELL])
    across = math.ceil(math.sqrt(len(names)))
    gap = 0 if len(names) == 1 else max(height // 4, 1)
    steps = np.array([height + gap, width + gap // 2])
    corners = np.column_stack(np.divmod(np.arange(len(names)), across)) * steps + (gap, 0)
    positions = np.array([parse_well(well) for well in wells[WELL]]) - 1
    rows, columns = (corners[plate] + positions).T
    values = np.full(corners.max(axis=0) + np.array([height, width]), np.nan)
    imaged = values.copy()
    values[rows, columns] = wells[column].to_numpy(float, na_value=np.nan)
    imaged[rows, columns] = 1
    inches = 4.4 if len(names) == 1 else 9
    figure, axes = new_figure(inches, 0.3 + (inches - 1) * values.shape[0] / values.shape[1])
    axes.imshow(imaged, cmap=colormaps["gray"].with_extremes(over=_NO_VALUE), vmin=-1, vmax=0)
    top = np.nanmax(values, initial=0) or 1
    shown = axes.imshow(values, cmap="viridis", vmin=0, vmax=top)
    for image in axes.images:
        image.set_interpolation("none")
    tick_format = PercentFormatter(1) if column.startswith("Fraction") else None
    colour_bar = figure.colorbar(
        shown, ax=axes, format=tick_format, shrink=min(2.2 / figure.get_figheight(), 1)
    )
    styled(colour_bar.ax).spines[:].set_visible(False)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, labelsize=TEXT_SIZE - 1, labeltop=True, labelbottom=False)
    for role, mark in _MARKS.items() if len(names) <= _MAX_MARKED_PLATES else ():
        at = (wells["Role"] == role).to_numpy()
        ink = np.where(values[rows[at], columns[at]] < 0.6 * top, "white", "black")
        size = min(36 * (inches - 1) / values.shape[1], 7)
        axes.scatter(columns[at], rows[at], size**2, ink if at.any() else None, marker=mark, lw=1)
    if len(names) == 1:
        every = 1 + width // 16
        axes.set_xticks(range(0, width, every), map(str, range(1, width + 1, every)))
        letters = [well_name(row + 1, 1)[:-2] for row in range(0, height, every)]
        axes.set_yticks(range(0, height, every), letters)
    else:
        axes.set(xticks=[], yticks=[])
        for name, (y, x) in zip(names, corners, strict=True):
            axes.text(x - 0.5, y - 0.8, shortened(name), size=min(TEXT_SIZE, 45 / across))
    return figure


def dose_curves(series: Sequence[DoseSeries], colours: Mapping[str, str]) -> Figure:
    """One treatment's wells and curves, by phenotype. A curve with no EC50 is dashed."""
    figure, axes = new_figure(4.4, 3.1 + 0.2 * math.ceil(len(series) / 3))
    doses = series[0].fit.doses
    lowest, highest = doses[doses > 0].min(), doses.max()
    zero = lowest / max(4, (highest / lowest) ** 0.18)  # where the log axis shows a dose of none
    smooth = np.geomspace(lowest / 1.5, highest * 1.3, 120)
    handles = []
    for each in series:
        fit = each.fit
        colour = colours[each.phenotype]
        x = np.where(fit.doses > 0, fit.doses, zero)
        handles += axes.plot(x, fit.fractions, "o", color=colour, ms=3.5, mew=0, alpha=0.8)
        if fit.curve:
            axes.plot(
                smooth, fit.curve.at(smooth), "--" if fit.failure_reason else "-", color=colour
            )
        if fit.curve and not fit.failure_reason:
            half = (fit.curve.start + fit.curve.end) / 2
            axes.plot([fit.low, fit.high], [half, half], "|-", color=colour, lw=1, ms=8)
    axes.set(xscale="log", xlim=(zero / 1.5, highest * 1.6), ylabel="Fraction of cells")
    axes.set_xlabel(f"Concentration ({series[0].unit})" if series[0].unit else "Concentration")
    _set_dose_ticks(axes, doses, zero)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=None))
    names = [shortened(each.phenotype) for each in series]
    style = {"frameon": False, "fontsize": TEXT_SIZE, "handletextpad": 0, "markerscale": 1.8}
    figure.legend(handles, names, loc="outside upper center", ncols=3, **style)
    return figure


def _set_dose_ticks(axes: Axes, doses: Floats, zero: float) -> None:
    """Tick a logarithmic axis at round doses, and label `zero` as the dose of none."""
    lowest, highest = doses[doses > 0].min(), doses.max()
    powers = np.arange(math.floor(math.log10(lowest)), math.ceil(math.log10(highest)) + 1)
    ticks = np.outer(10.0**powers, (1,) if highest / lowest > 50 else (1, 2, 5)).ravel()
    ticks = ticks[(ticks >= lowest / 1.5) & (ticks <= highest * 1.5)]
    ticks = ticks[:: 1 + len(ticks) // 8] if len(ticks) else np.array([lowest, highest])
    axes.set_xticks([zero, *ticks] if (doses == 0).any() else list(ticks))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: "0" if x == zero else f"{x:,g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.tick_params(which="minor", length=0)
