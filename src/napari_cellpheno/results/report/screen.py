"""The report: a screen's results as one page, to send to someone who has no napari."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pandas as pd

from napari_cellpheno.classifiers.evaluation.proportions import ratio
from napari_cellpheno.classifiers.evaluation.scores import CrossValidation
from napari_cellpheno.results.figures import style as figures
from napari_cellpheno.results.figures.screen import dose_curves, plate_heatmap
from napari_cellpheno.results.report import tables as readable
from napari_cellpheno.results.report.html import Page
from napari_cellpheno.results.stats.assay import Assay, listed
from napari_cellpheno.results.stats.audit import AuditResult
from napari_cellpheno.results.stats.calls import unsure_name
from napari_cellpheno.results.stats.counts import FEW_CELLS, PLATE, WELL

_MOST_ROWS, _MOST_HITS, _MOST_CURVES = 200, 20, 24


@dataclass(frozen=True, eq=False)
class Classifier:
    title: str
    summary: str
    colours: Mapping[str, str]
    validation: CrossValidation | None


@dataclass(frozen=True, eq=False)
class Report:
    """`typical` holds a PNG for each phenotype, and `problems` a row for each doubtful field."""

    title: str
    assay: Assay
    classifier: Classifier
    audit: AuditResult | None
    typical: Mapping[str, bytes]
    warnings: Sequence[str]
    problems: pd.DataFrame
    measurement: str
    settings: Mapping[str, str]
    versions: Mapping[str, str]

    def page(self) -> Page:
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
        tally, threshold = self.assay.tally, self.assay.settings.min_confidence
        totals, wells = tally.counts.sum(axis=0), tally.well_places
        plates = list(wells[PLATE].unique())
        page.paragraph(
            f"{totals.sum():,} cells in {len(wells):,} wells of {listed(plates)}, classified by "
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
            {"Phenotype": names, "Cells": totals, "Share": ratio(totals, totals.sum())}
        )
        page.table(table if threshold else table[:-1], {"Share": ".1%"})

    def _plates(self, page: Page) -> None:
        tally = self.assay.tally
        wells = tally.wells()
        if (wells[WELL] == "").all():
            return
        page.heading("Plates")
        page.paragraph("Any − and + mark controls. A grey well has no cells or could not be read.")
        names = [
            *tally.phenotypes,
            *[unsure_name(tally.phenotypes)] * tally.counts[:, -1].any().item(),
        ]
        shown = [*((name, f"Fraction_{name}") for name in names), ("Cells counted", "Cells")]
        page.figures((title, plate_heatmap(wells, column)) for title, column in shown)
        if (low := wells[wells["LowCount"]]).size:
            named = list(readable.well_names(low, with_plate=tally.many_plates))
            page.warning(
                f"Few cells (under {FEW_CELLS}, or under half the usual for the plate): "
                f"{listed(named)}."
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
        _table(page, readable.quality(quality))

    def _doses(self, page: Page) -> None:
        if not (series := self.assay.series):
            return
        page.heading("Dose response")
        page.paragraph("Each point is a well. The bar across a curve is its EC50's 95% interval.")
        treatments = [(name, list(each)) for name, each in groupby(series, lambda s: s.treatment)]
        treatments.sort(key=lambda pair: all(each.fit.doubt for each in pair[1]))
        colours = self.classifier.colours
        page.figures((name, dose_curves(each, colours)) for name, each in treatments[:_MOST_CURVES])
        if len(treatments) > _MOST_CURVES:
            page.paragraph(f"These are {_MOST_CURVES} of {len(treatments):,} treatments.")
        _table(page, readable.dose_responses(self.assay.dose_responses()))

    def _hits(self, page: Page) -> None:
        assay, variables = self.assay, self.assay.layout.columns
        page.heading("Hits")
        page.paragraph(
            "Against the negative controls of the same plate, ranked by robust z-score, at a false "
            f"discovery rate (q) of {assay.settings.false_discovery_rate:.3g}."
        )
        by = variables if assay.has_replicates else []
        unit, hits = "treatments" if by else "wells", assay.hits(by)
        if hits.empty:
            page.paragraph("There are none.")
        for name, found in hits.groupby("Phenotype", sort=False):
            more = int((found["ZScore"] > 0).sum())
            page.subheading(f"{name}: {more:,} {unit} up, {len(found) - more:,} down")
            table = readable.hits(found, variables, with_plate=assay.tally.many_plates)
            _table(page, table.drop(columns="Phenotype"), _MOST_HITS)

    def _treatments(self, page: Page) -> None:
        if self.assay.has_replicates:
            tally, variables = self.assay.tally, self.assay.layout.columns
            page.heading("Treatments")
            page.paragraph("Shares of cells, with 95% intervals that take wells as the replicates.")
            _table(page, readable.groups(tally.groups(variables), variables, tally.phenotypes))

    def _classifier(self, page: Page) -> None:
        page.heading("Cross-validation")
        page.paragraph(self.classifier.summary)
        if (scores := self.classifier.validation) is None:
            return
        names, threshold = self.assay.tally.phenotypes, self.assay.settings.min_confidence
        curve = figures.confidence_curve(scores.confidence_curve(), threshold)
        matrix = figures.confusion_matrix(scores.confusion, names)
        page.figures([("Held-out predictions", matrix), ("Confidence curve", curve)])
        table = {"Phenotype": names, "Labelled cells": np.sum(scores.confusion, axis=1)}
        table |= {"Precision": scores.precision, "Recall": scores.recall}
        page.table(pd.DataFrame(table), {"Precision": ".1%", "Recall": ".1%"})

    def _audit(self, page: Page) -> None:
        page.heading("Audit")
        if self.audit is None:
            page.paragraph(
                "None was made. Cross-validation describes the labelled cells, not the screen, and "
                "false positives may inflate the shares of rare phenotypes."
            )
            return
        page.paragraph(f"{self.audit.summary} Estimates are for the screen, with 95% intervals.")
        page.table(readable.audit(self.audit.table))

    def _problems(self, page: Page) -> None:
        page.heading("Failed and doubtful fields")
        if self.problems.empty:
            page.paragraph("Every field was measured, and none is out of focus or saturated.")
        else:
            _table(page, self.problems)

    def _methods(self, page: Page) -> None:
        page.heading("Methods")
        page.paragraph(" ".join(self._sentences()))
        page.table(pd.DataFrame(self.settings.items(), columns=["Setting", "Value"]))

    def _sentences(self) -> list[str]:
        settings, versions = self.assay.settings, (" ".join(v) for v in self.versions.items())
        sentences = {
            f"Images were analysed with {', '.join(versions)}.": True,
            self.measurement: True,
            f"Cells were classified by the {self.classifier.title}.": True,
            f"Those below a confidence of {settings.min_confidence:g} were counted as unsure, and "
            "kept in the denominator.": settings.min_confidence > 0,
            "Cells cut by the edge of a field were not counted.": not settings.border_cells,
            "Each well's fraction of each phenotype was compared with its plate's negative "
            "controls by t-tests on the arcsine and logit scales and a binomial test, taking the "
            "largest p-value, with Benjamini-Hochberg correction over all phenotypes.": True,
            "Four-parameter logistic curves were fitted to well fractions by weighted least "
            "squares, with profile intervals for EC50.": bool(self.assay.series),
            "Precision, recall and corrected fractions were estimated from a blind random sample, "
            "stratified by predicted phenotype and kept out of training.": self.audit is not None,
        }
        return [sentence for sentence, applies in sentences.items() if applies]


def _table(page: Page, table: pd.DataFrame, most: int = _MOST_ROWS) -> None:
    page.table(table[:most], readable.FORMATS)
    if len(table) > most:
        page.paragraph(f"The first {most} of {len(table):,} rows.")
