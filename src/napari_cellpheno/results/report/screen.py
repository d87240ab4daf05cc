"""The report: a screen's results as one page, to send to someone who has no napari."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

import numpy as np
import pandas as pd

from napari_cellpheno.classifiers.evaluation.proportions import ratio
from napari_cellpheno.classifiers.evaluation.scores import CrossValidation
from napari_cellpheno.results.figures.screen import dose_curves, plate_heatmap
from napari_cellpheno.results.figures.style import confidence_curve, confusion_matrix
from napari_cellpheno.results.report.html import Page
from napari_cellpheno.results.report.tables import (
    FORMATS,
    format_audit,
    format_dose_responses,
    format_groups,
    format_hits,
    format_quality,
)
from napari_cellpheno.results.stats.assay import NAMES_LISTED, Assay
from napari_cellpheno.results.stats.audit import AuditResult
from napari_cellpheno.results.stats.calls import unsure_name
from napari_cellpheno.results.stats.counts import FEW_CELLS, PLATE, WELL, well_names
from napari_cellpheno.wording import first_few

_MAX_ROWS = 200
_MAX_HITS = 20
_MAX_CURVES = 24


@dataclass(frozen=True, eq=False)
class ClassifierSummary:
    """What the report says of the model, and the colour of each of its phenotypes."""

    title: str
    summary: str
    colours: Mapping[str, str]
    validation: CrossValidation | None


@dataclass(frozen=True, eq=False)
class Report:
    """Everything that the report of a screen shows.

    `typical` holds a PNG for each phenotype, `problems` a row for each failed or doubtful field,
    and `measurement` the sentences on segmentation and features.
    """

    title: str
    assay: Assay
    classifier: ClassifierSummary
    audit: AuditResult | None
    typical: Mapping[str, bytes]
    warnings: Sequence[str]
    problems: pd.DataFrame
    measurement: str
    settings: Mapping[str, str]
    versions: Mapping[str, str]

    def page(self) -> Page:
        """Draw the figures, and lay out the page."""
        page = Page(self.title)
        self._summary(page)
        self._plates(page)
        self._quality(page)
        self._doses(page)
        self._hits(page)
        self._treatments(page)
        page.heading("Typical cells")
        page.paragraph("Cells near the median of those called each phenotype, all at one contrast.")
        page.figures(self.typical.items())
        self._classifier(page)
        self._audit(page)
        self._problems(page)
        self._methods(page)
        return page

    def _summary(self, page: Page) -> None:
        tally = self.assay.tally
        threshold = self.assay.settings.min_confidence
        totals = tally.counts.sum(axis=0)
        wells = tally.well_metadata
        plates = first_few(list(wells[PLATE].unique()), NAMES_LISTED)
        page.paragraph(
            f"{totals.sum():,} cells in {len(wells):,} wells of {plates}, classified by "
            f"the {self.classifier.title}. {self.classifier.summary}"
        )
        if not self.assay.settings.border_cells:
            page.paragraph(
                f"Not counted: {wells['BorderCells'].sum():,} cells at the edge of a field."
            )
        for warning in (*self.warnings, *self.assay.notes()):
            page.warning(warning)
        names = [*tally.phenotypes, unsure_name(tally.phenotypes)]
        table = pd.DataFrame(
            {"Phenotype": names, "Cells": totals, "Fraction": ratio(totals, totals.sum())}
        )
        page.table(table if threshold else table[:-1], {"Fraction": ".1%"})

    def _plates(self, page: Page) -> None:
        tally = self.assay.tally
        wells = tally.wells()
        if (wells[WELL] == "").all():
            return
        page.heading("Plates")
        page.paragraph("Any − and + mark controls. A grey well has no cells or could not be read.")
        names = list(tally.phenotypes)
        if tally.counts[:, -1].any():
            names.append(unsure_name(tally.phenotypes))
        shown = [*((name, f"Fraction_{name}") for name in names), ("Cells counted", "Cells")]
        page.figures((title, plate_heatmap(wells, column)) for title, column in shown)
        low = wells[wells["LowCount"]]
        if len(low):
            named = list(well_names(low, with_plate=tally.many_plates))
            page.warning(
                f"Few cells (under {FEW_CELLS}, or under half the usual for the plate): "
                f"{first_few(named, NAMES_LISTED)}."
            )

    def _quality(self, page: Page) -> None:
        page.heading("Assay quality")
        quality = self.assay.quality()
        if quality.empty:
            page.paragraph("Z′ needs negative and positive control wells on one plate.")
            return
        page.paragraph(
            "Z′ above 0.5 is an excellent assay. Below 0, the controls overlap in that phenotype."
        )
        if self.assay.held_out:
            page.paragraph(
                f"{len(self.assay.held_out)} control wells supplied training labels. Here, and "
                "for hits and curves, their cells were classified by models that never saw them."
            )
        _add_table(page, format_quality(quality))

    def _doses(self, page: Page) -> None:
        series = self.assay.series
        if not series:
            return
        page.heading("Dose response")
        page.paragraph("Each point is a well. The bar across a curve is its EC50's 95% interval.")
        treatments = [(name, list(each)) for name, each in groupby(series, attrgetter("treatment"))]
        # Those with no EC50 come last.
        treatments.sort(key=lambda pair: all(each.fit.failure_reason for each in pair[1]))
        colours = self.classifier.colours
        page.figures((name, dose_curves(each, colours)) for name, each in treatments[:_MAX_CURVES])
        if len(treatments) > _MAX_CURVES:
            page.paragraph(f"These are {_MAX_CURVES} of {len(treatments):,} treatments.")
        _add_table(page, format_dose_responses(self.assay.dose_responses()))

    def _hits(self, page: Page) -> None:
        assay = self.assay
        variables = assay.design.columns
        page.heading("Hits")
        page.paragraph(
            "Against the negative controls of the same plate, ranked by robust z-score, at a false "
            f"discovery rate (q) of {assay.settings.false_discovery_rate:.3g}."
        )
        by = variables if assay.has_replicates else []
        unit = "treatments" if by else "wells"
        hits = assay.hits(by)
        if hits.empty:
            page.paragraph("There are none.")
        for name, found in hits.groupby("Phenotype", sort=False):
            rises = int((found["ZScore"] > 0).sum())
            page.subheading(f"{name}: {rises:,} {unit} up, {len(found) - rises:,} down")
            table = format_hits(found, variables, with_plate=assay.tally.many_plates)
            _add_table(page, table.drop(columns="Phenotype"), _MAX_HITS)

    def _treatments(self, page: Page) -> None:
        if self.assay.has_replicates:
            tally = self.assay.tally
            variables = self.assay.design.columns
            page.heading("Treatments")
            page.paragraph(
                "Fractions of cells, with 95% intervals that take wells as the replicates."
            )
            _add_table(page, format_groups(tally.groups(variables), variables, tally.phenotypes))

    def _classifier(self, page: Page) -> None:
        page.heading("Cross-validation")
        page.paragraph(self.classifier.summary)
        scores = self.classifier.validation
        if scores is None:
            return
        names = self.assay.tally.phenotypes
        threshold = self.assay.settings.min_confidence
        curve = confidence_curve(scores.confidence_curve(), threshold)
        matrix = confusion_matrix(scores.confusion, names)
        page.figures([("Held-out predictions", matrix), ("Confidence curve", curve)])
        table = {"Phenotype": names, "Labelled cells": np.sum(scores.confusion, axis=1)}
        table |= {"Precision": scores.precision, "Recall": scores.recall}
        page.table(pd.DataFrame(table), {"Precision": ".1%", "Recall": ".1%"})

    def _audit(self, page: Page) -> None:
        page.heading("Audit")
        if self.audit is None:
            page.paragraph(
                "None was made. Cross-validation describes the labelled cells, not the screen, and "
                "false positives may inflate the fractions of rare phenotypes."
            )
            return
        page.paragraph(f"{self.audit.summary} Estimates are for the screen, with 95% intervals.")
        page.table(format_audit(self.audit.table))

    def _problems(self, page: Page) -> None:
        page.heading("Failed and doubtful fields")
        if self.problems.empty:
            page.paragraph("Every field was measured, and none is out of focus or saturated.")
        else:
            _add_table(page, self.problems)

    def _methods(self, page: Page) -> None:
        page.heading("Methods")
        page.paragraph(" ".join(self._sentences()))
        page.table(pd.DataFrame(self.settings.items(), columns=["Setting", "Value"]))

    def _sentences(self) -> Iterator[str]:
        """The methods paragraph."""
        settings = self.assay.settings
        software = ", ".join(f"{name} {version}" for name, version in self.versions.items())
        yield f"Images were analysed with {software}."
        yield self.measurement
        yield f"Cells were classified by the {self.classifier.title}."
        if settings.min_confidence > 0:
            yield (
                f"Those below a confidence of {settings.min_confidence:g} were counted as unsure, "
                "and kept in the denominator."
            )
        if not settings.border_cells:
            yield "Cells cut by the edge of a field were not counted."
        yield (
            "Each well's fraction of each phenotype was compared with its plate's negative "
            "controls by t-tests on the arcsine and logit scales and a binomial test, taking the "
            "largest p-value, with Benjamini-Hochberg correction over all phenotypes."
        )
        if self.assay.series:
            yield (
                "Four-parameter logistic curves were fitted to well fractions by weighted least "
                "squares, with profile intervals for EC50."
            )
        if self.audit is not None:
            yield (
                "Precision, recall and corrected fractions were estimated from a blind random "
                "sample, stratified by predicted phenotype and kept out of training."
            )


def _add_table(page: Page, table: pd.DataFrame, max_rows: int = _MAX_ROWS) -> None:
    """Add a formatted table's first rows, and say if there are more."""
    page.table(table[:max_rows], FORMATS)
    if len(table) > max_rows:
        page.paragraph(f"The first {max_rows} of {len(table):,} rows.")
