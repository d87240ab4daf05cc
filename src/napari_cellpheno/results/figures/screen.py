"""Figures of a screen: plates, dose responses, time courses and replicates."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullFormatter, PercentFormatter

from napari_cellpheno.plates import parse_well, plate_shape, well_name
from napari_cellpheno.results.figures.style import (
    BLUE,
    GREY,
    TEXT_SIZE,
    FigureWithData,
    new_figure,
    shortened,
    styled,
)
from napari_cellpheno.results.readouts import Readout
from napari_cellpheno.results.stats.curves.dose_series import DoseSeries
from napari_cellpheno.results.stats.intervals import Floats
from napari_cellpheno.results.stats.metadata import (
    METADATA,
    PLATE,
    TIME,
    TIME_UNIT,
    WELL,
    many_plates,
    time_columns,
    time_names,
)

DOSE_CAPTION = (
    "Each dose's mean ± SD, over its wells, which are the faint points. The bar across a curve is "
    "its EC50's 95% interval."
)

_NO_VALUE = "#C8C8C8"
_MARKS = {"negative": "_", "positive": "+"}
_MAX_MARKED_PLATES = 6  # plates; beyond that, wells are too small for marks
_MAX_COURSES = 8
# For gates and flags, which have no colour of their own. No phenotype starts with one of these.
_SPARE_COLOURS = (GREY, "#B5179E", "#7F7F00", "#00A0A0", "#8C2D04")


def plate_heatmap(
    wells: pd.DataFrame,
    column: str,
    *,
    percent: bool = False,
    scale_of: Sequence[str] = (),
    title: str = "",
) -> FigureWithData:
    """Every plate and time point of a table of wells, on one scale. Wells with no value are grey.

    The scale also spans the columns `scale_of`, so that figures of those can be compared.
    `title` labels it.
    """
    wells = wells[wells[WELL] != ""]
    panels = wells[PLATE].astype(str)
    if time_columns(wells):
        times = pd.Series(time_names(wells), wells.index)
        panels = times + ", " + panels if many_plates(wells) else times
    plate, names = pd.factorize(panels)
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
    figure.data = wells.filter(regex=f"^({METADATA}|Role$)").assign(**{column: wells[column]})
    axes.imshow(imaged, cmap=colormaps["gray"].with_extremes(over=_NO_VALUE), vmin=-1, vmax=0)
    spanned = wells[[column, *scale_of]].to_numpy(float, na_value=np.nan)
    spanned = spanned[np.isfinite(spanned)]
    bottom = spanned.min() if len(spanned) else 0
    span = (spanned.max() - bottom if len(spanned) else 0) or 1
    shown = axes.imshow(values, cmap="viridis", vmin=bottom, vmax=bottom + span)
    for image in axes.images:
        image.set_interpolation("none")
    tick_format = PercentFormatter(1) if percent else None
    colour_bar = figure.colorbar(
        shown, ax=axes, format=tick_format, shrink=min(2.2 / figure.get_figheight(), 1)
    )
    colour_bar.set_label(textwrap.fill(title.replace("_", " "), 32))
    styled(colour_bar.ax).spines[:].set_visible(False)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, labelsize=TEXT_SIZE - 1, labeltop=True, labelbottom=False)
    for role, mark in _MARKS.items() if len(names) <= _MAX_MARKED_PLATES else ():
        at = (wells["Role"] == role).to_numpy()
        ink = np.where(values[rows[at], columns[at]] < bottom + 0.6 * span, "white", "black")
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


def heatmap_of_values(plate: str, values: Mapping[str, float], title: str) -> Figure:
    """One plate from a value for each well, with no marks of controls."""
    wells = pd.DataFrame({PLATE: plate, WELL: list(values), "Value": list(values.values())})
    figure = plate_heatmap(wells.assign(Role=""), "Value", title=title)
    figure.data = wells.assign(Quantity=title)
    return figure


def dose_curves(series: Sequence[DoseSeries], colours: Mapping[str, str]) -> Figure:
    """One treatment's means ± SD and curves: of fractions, by phenotype, or of one other readout.

    A curve with no EC50 is dashed.
    """
    figure, axes = new_figure(4.4, 3.1 + 0.2 * math.ceil(len(series) / 3))
    doses = series[0].fit.doses
    lowest, highest = doses[doses > 0].min(), doses.max()
    zero = lowest / max(4, (highest / lowest) ** 0.18)  # where the log axis shows a dose of none
    smooth = np.geomspace(lowest / 1.5, highest * 1.3, 120)
    handles = []
    spare = cycle([BLUE] if len(series) == 1 else _SPARE_COLOURS)
    for each in series:
        fit = each.fit
        colour = colours.get(each.readout.phenotype) or next(spare)
        x = np.where(fit.doses > 0, fit.doses, zero)
        axes.plot(x, fit.values, "o", color=colour, ms=2.5, mew=0, alpha=0.35)
        means = _dose_points(each).assign(x=x).drop_duplicates("Dose")
        axes.errorbar(
            means["x"], means["Mean"], means["SD"], fmt="none", color=colour, lw=1, capsize=2
        )
        handles += axes.plot(means["x"], means["Mean"], "o", color=colour, ms=4.5, mew=0)
        if fit.curve:
            axes.plot(
                smooth, fit.curve.at(smooth), "--" if fit.failure_reason else "-", color=colour
            )
        if fit.curve and not fit.failure_reason:
            half = (fit.curve.start + fit.curve.end) / 2
            axes.plot([fit.low, fit.high], [half, half], "|-", color=colour, lw=1, ms=8)
    axes.set(xscale="log", xlim=(zero / 1.5, highest * 1.6))
    axes.set_xlabel(f"Concentration ({series[0].unit})" if series[0].unit else "Concentration")
    _set_dose_ticks(axes, doses, zero)
    if len(series) > 1:
        _label_readout(axes, series[0].readout, "Fraction of cells")
        _add_key(figure, handles, [each.readout.phenotype for each in series], 3)
    else:
        _label_readout(axes, series[0].readout)
    figure.data = pd.concat(map(_dose_points, series), ignore_index=True)
    return figure


def _dose_points(series: DoseSeries) -> pd.DataFrame:
    """A row for each well of a dose series, with its dose's mean, SD and fitted value."""
    fit = series.fit
    by_dose = pd.Series(fit.values).groupby(fit.doses)
    return pd.DataFrame(
        {
            "Treatment": series.treatment,
            "Readout": series.readout.name,
            "Dose": fit.doses,
            "Unit": series.unit,
            "Value": fit.values,
            "Wells": by_dose.transform("size"),
            "Mean": by_dose.transform("mean"),
            "SD": by_dose.transform("std"),
            "Fitted": fit.curve.at(fit.doses) if fit.curve else np.nan,
        }
    )


def time_courses(course: pd.DataFrame, readout: Readout) -> Figure:
    """One readout's rows of `Assay.time_course`: the first few treatments, with their intervals."""
    names = list(course["Treatment"].unique()[:_MAX_COURSES])
    figure, axes = new_figure(4.4, 3.1 + 0.2 * math.ceil(len(names) / 2))
    handles = []
    for number, name in enumerate(names):
        rows = course[course["Treatment"] == name]
        times = rows[TIME].to_numpy(float) if rows[TIME].dtype.kind in "iuf" else rows[TIME]
        colour = colormaps["tab10"](number)
        handles += axes.plot(times, rows["Mean"], "o-", color=colour, ms=3.5, mew=0)
        axes.fill_between(times, rows["Low"], rows["High"], color=colour, alpha=0.15, lw=0)
    unit = course[TIME_UNIT].iloc[0] if TIME_UNIT in course else ""
    axes.set_xlabel(f"Time ({unit})" if pd.notna(unit) and unit else "Time point")
    _label_readout(axes, readout)
    _add_key(figure, handles, names, 2)
    figure.data = course[course["Treatment"].isin(names)]
    return figure


def replicate_scatter(pairs: Floats) -> Figure:
    """The z-score of each treatment's second replicate against that of its first."""
    figure, axes = new_figure(3.4, 3.1)
    axes.axline((0, 0), slope=1, color=GREY, lw=1)
    axes.plot(*pairs.T, "o", color=BLUE, ms=3, mew=0, alpha=0.6, rasterized=True)
    axes.set(xlabel="z-score of one replicate", ylabel="z-score of another")
    figure.data = pd.DataFrame(pairs, columns=["FirstZScore", "SecondZScore"])
    return figure


def _label_readout(axes: Axes, readout: Readout, title: str = "") -> None:
    axes.set_ylabel(textwrap.fill((title or readout.title).replace("_", " "), 38))
    if readout.kind == "Fraction":
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=None))


def _add_key(figure: Figure, handles: list[Line2D], names: Sequence[str], columns: int) -> None:
    style = {"frameon": False, "fontsize": TEXT_SIZE, "handletextpad": 0.2, "markerscale": 1.8}
    labels = list(map(shortened, names))
    figure.legend(handles, labels, loc="outside upper center", ncols=columns, **style)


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
