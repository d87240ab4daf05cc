"""The report's sections on an assay: plates, quality, curves, hits and treatments."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from napari_cellpheno.results.figures.screen import (
    DOSE_CAPTION,
    dose_curves,
    plate_heatmap,
    replicate_scatter,
    time_courses,
)
from napari_cellpheno.results.readouts import CELL_COUNT
from napari_cellpheno.results.report import tables
from napari_cellpheno.results.report.html import Page
from napari_cellpheno.results.stats.assay import NAMES_LISTED, is_corrected
from napari_cellpheno.results.stats.calls import unsure_name
from napari_cellpheno.results.stats.counts import FEW_CELLS
from napari_cellpheno.results.stats.curves.dose_series import by_figure
from napari_cellpheno.results.stats.metadata import (
    TIME,
    WELL,
    many_plates,
    time_columns,
    well_names,
)
from napari_cellpheno.results.stats.screen_assay import ScreenAssay
from napari_cellpheno.wording import first_few

_MAX_ROWS = 200
_MAX_HITS = 20
_MAX_CURVES = 24
_MAX_TIMES = 6


def add_table(page: Page, table: pd.DataFrame, max_rows: int = _MAX_ROWS) -> None:
    """Add a formatted table's first rows, and say if there are more."""
    page.table(table[:max_rows], tables.FORMATS)
    if len(table) > max_rows:
        page.paragraph(f"The first {max_rows} of {len(table):,} rows.")


def add_plates(page: Page, assay: ScreenAssay) -> None:
    """Each readout across the plates, as measured and as corrected."""
    wells = assay.tally.wells()
    if (wells[WELL] == "").all():
        return
    page.heading("Plates")
    page.paragraph("Any − and + mark controls. A grey well has no value, or is left out.")
    shown = np.ones(len(wells), bool)
    if time_columns(wells) and len(times := np.unique(wells[TIME])) > _MAX_TIMES:
        page.paragraph(f"These are {_MAX_TIMES} of {len(times):,} time points.")
        chosen = times[np.linspace(0, len(times) - 1, _MAX_TIMES).round().astype(int)]
        shown = wells[TIME].isin(chosen).to_numpy()
    figures = []
    for readout in assay.readouts:
        values = assay.corrected(readout)[shown]
        columns = {readout.title: "Value"}
        if is_corrected(values):
            columns[f"{readout.title}, corrected"] = "Corrected"
        percent = readout.kind == "Fraction"
        for title, column in columns.items():
            figure = plate_heatmap(values, column, percent=percent, scale_of=[*columns.values()])
            figures.append((title, figure))
    unsure = unsure_name(assay.tally.phenotypes)
    if assay.tally.phenotypes and assay.tally.counts[:, -1].any():
        figures.append((unsure, plate_heatmap(wells[shown], f"Fraction_{unsure}", percent=True)))
    if CELL_COUNT not in assay.readouts:
        figures.append((CELL_COUNT.title, plate_heatmap(wells[shown], "Cells")))
    page.figures(figures)
    add_table(page, tables.format_plates(assay.plates()))
    low = wells[wells["LowCount"]]
    if len(low):
        named = list(well_names(low, with_plate=many_plates(wells)).unique())
        page.warning(
            f"Few cells (under {FEW_CELLS}, or under half the usual for the plate): "
            f"{first_few(named, NAMES_LISTED)}."
        )


def add_quality(page: Page, assay: ScreenAssay) -> None:
    """Z′, and the agreement of replicates."""
    page.heading("Assay quality")
    quality = assay.quality()
    if quality.empty:
        page.paragraph("Z′ needs negative and positive control wells on one plate.")
    else:
        page.paragraph(
            "Z′ above 0.5 is an excellent assay. Below 0, the controls overlap in that readout."
        )
        if assay.held_out:
            page.paragraph(
                "Some control wells supplied training labels. Here, and for hits and curves, their "
                "cells were classified by models that never saw them."
            )
        add_table(page, tables.format_quality(quality))
    agreement = assay.agreement()
    if len(agreement):
        page.subheading("Agreement of replicates")
        page.paragraph(tables.AGREEMENT)
        pairs = {readout.title: assay.replicate_pairs(readout) for readout in assay.readouts}
        page.figures((title, replicate_scatter(each)) for title, each in pairs.items() if len(each))
        add_table(page, tables.format_agreement(agreement))


def add_doses(page: Page, assay: ScreenAssay, colours: Mapping[str, str]) -> None:
    """The dose-response curves and EC50s, if there are any."""
    if not assay.series:
        return
    page.heading("Dose response")
    page.paragraph(DOSE_CAPTION)
    # Those with no EC50 come last.
    figures = sorted(
        by_figure(assay.series).items(),
        key=lambda pair: all(each.fit.failure_reason for each in pair[1]),
    )
    page.figures((name, dose_curves(each, colours)) for name, each in figures[:_MAX_CURVES])
    if len(figures) > _MAX_CURVES:
        page.paragraph(f"These are {_MAX_CURVES} of {len(figures):,} figures.")
    add_table(page, tables.format_dose_responses(assay.dose_responses()))


def add_time_course(page: Page, assay: ScreenAssay) -> None:
    """Each readout over time, if there are several time points."""
    if not time_columns(assay.wells):
        return
    page.heading("Time course")
    page.paragraph(tables.TIME_COURSE)
    courses = {readout: assay.time_course(readout) for readout in assay.readouts}
    page.figures(
        (readout.title, time_courses(course, readout))
        for readout, course in courses.items()
        if len(course)
    )


def add_hits(page: Page, assay: ScreenAssay) -> None:
    """The strongest hits of each readout: replicated treatments and genes, or else wells."""
    page.heading("Hits")
    groupings = assay.groupings()
    if len(groupings) > 1:
        del groupings["Wells"]
    for unit, by in groupings.items():
        hits = assay.hits(by)
        toxicity = tables.TOXICITY if len(hits) else ""
        page.paragraph(f"{unit}: {tables.hits_caption(assay, hits)} {toxicity}")
        for readout in assay.readouts:
            found = hits[hits["Readout"] == readout.name]
            if len(found):
                up = int((found["ZScore"] > 0).sum())
                page.subheading(
                    f"{readout.title}: {up:,} {unit.lower()} up, {len(found) - up:,} down"
                )
                table = tables.format_hits(found, assay, by)
                add_table(
                    page, table.drop(columns=tables.READOUT_COLUMNS, errors="ignore"), _MAX_HITS
                )


def add_treatments(page: Page, assay: ScreenAssay) -> None:
    """Each treatment's readouts, if any has replicates."""
    if assay.has_replicates:
        page.heading("Treatments")
        page.paragraph("The 95% intervals take wells as the replicates.")
        add_table(page, tables.format_groups(assay.groups(), assay.tally))
