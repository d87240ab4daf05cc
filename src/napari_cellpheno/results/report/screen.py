"""The report: a screen's results as one page, to send to someone who has no napari."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from napari_cellpheno.classifiers.evaluation.proportions import ratio
from napari_cellpheno.classifiers.evaluation.scores import CrossValidation
from napari_cellpheno.results.figures.style import confidence_curve, confusion_matrix
from napari_cellpheno.results.report import assay_sections
from napari_cellpheno.results.report.html import Page
from napari_cellpheno.results.report.tables import format_audit
from napari_cellpheno.results.stats.assay import NAMES_LISTED
from napari_cellpheno.results.stats.audit import AuditResult
from napari_cellpheno.results.stats.calls import unsure_name
from napari_cellpheno.results.stats.metadata import (
    FIELD,
    PLATE,
    TIME,
    WELL,
    many_plates,
    time_columns,
)
from napari_cellpheno.results.stats.screen_assay import ScreenAssay
from napari_cellpheno.wording import counted, first_few


@dataclass(frozen=True, eq=False)
class ClassifierSummary:
    """What the report says of the model. `colours` and `typical`, a PNG, are by phenotype."""

    title: str
    summary: str
    colours: Mapping[str, str]
    validation: CrossValidation | None
    typical: Mapping[str, bytes]
    audit: AuditResult | None


@dataclass(frozen=True, eq=False)
class Report:
    """Everything that the report of a screen shows.

    `problems` has a row for each failed, left-out or doubtful field, and `measurement` the
    sentences on segmentation and features. A screen with no model has no `classifier`.
    `outlines` are pictures of a few fields, by caption. `alignment` is a sentence, empty if no
    plate was aligned, and `aligned` says how each plate was.
    """

    title: str
    assay: ScreenAssay
    classifier: ClassifierSummary | None
    warnings: Sequence[str]
    problems: pd.DataFrame
    measurement: str
    settings: Mapping[str, str]
    versions: Mapping[str, str]
    outlines: Mapping[str, Figure] = field(default_factory=dict)
    alignment: str = ""
    aligned: Mapping[str, str] = field(default_factory=dict)

    def page(self) -> Page:
        """Draw the figures, and lay out the page."""
        page = Page(self.title)
        self._summary(page)
        assay_sections.add_plates(page, self.assay)
        assay_sections.add_quality(page, self.assay)
        assay_sections.add_doses(
            page, self.assay, self.classifier.colours if self.classifier else {}
        )
        assay_sections.add_time_course(page, self.assay)
        assay_sections.add_hits(page, self.assay)
        assay_sections.add_treatments(page, self.assay)
        if self.outlines:
            page.heading("Outlines")
            page.paragraph("Every number rests on outlines like these. Check that they fit.")
            page.figures(self.outlines.items())
        if self.classifier:
            page.heading("Typical cells")
            page.paragraph(
                "Cells near the median of those called each phenotype, all at one contrast."
            )
            page.figures(self.classifier.typical.items())
            self._validation(page, self.classifier)
            _add_audit(page, self.classifier.audit)
        self._problems(page)
        self._methods(page)
        return page

    def _summary(self, page: Page) -> None:
        tally = self.assay.tally
        wells = tally.well_metadata
        count = len(wells.drop_duplicates([name for name in (PLATE, WELL, FIELD) if name in wells]))
        plates = first_few(list(wells[PLATE].unique()), NAMES_LISTED)
        text = f"{counted(tally.counts.sum(), 'cell')} in {counted(count, 'well')} of {plates}"
        if time_columns(wells):
            text += f", over {wells[TIME].nunique():,} time points"
        if self.classifier:
            page.paragraph(
                f"{text}, classified by the {self.classifier.title}. {self.classifier.summary}"
            )
        else:
            page.paragraph(f"{text}.")
        if not self.assay.settings.border_cells:
            page.paragraph(
                f"Not counted: {wells['BorderCells'].sum():,} cells at the edge of a field."
            )
        for warning in (*self.warnings, *self.assay.notes()):
            page.warning(warning)
        if self.classifier and not time_columns(wells):
            names = [*tally.phenotypes, unsure_name(tally.phenotypes)]
            totals = np.append(tally.most_probable.sum(axis=0)[:-1], tally.counts[:, -1].sum())
            fractions = ratio(totals, tally.counts.sum())
            table = pd.DataFrame({"Phenotype": names, "Cells": totals, "Fraction": fractions})
            page.table(table if totals[-1] else table[:-1], {"Fraction": ".1%"})
            if totals[-1]:
                page.paragraph("Unsure cells are also counted under their most probable phenotype.")

    def _validation(self, page: Page, classifier: ClassifierSummary) -> None:
        page.heading("Cross-validation")
        page.paragraph(classifier.summary)
        scores = classifier.validation
        if scores is None:
            return
        names = list(classifier.colours)
        threshold = self.assay.settings.min_confidence
        curve = confidence_curve(scores.confidence_curve(), threshold)
        matrix = confusion_matrix(scores.confusion, names)
        page.figures([("Held-out predictions", matrix), ("Confidence curve", curve)])
        table = {"Phenotype": names, "Labelled cells": np.sum(scores.confusion, axis=1)}
        table |= {"Precision": scores.precision, "Recall": scores.recall}
        page.table(pd.DataFrame(table), {"Precision": ".1%", "Recall": ".1%"})

    def _problems(self, page: Page) -> None:
        page.heading("Failed and doubtful fields")
        if self.problems.empty:
            page.paragraph("Every field was measured, and none is out of focus or saturated.")
        else:
            assay_sections.add_table(page, self.problems)

    def _methods(self, page: Page) -> None:
        page.heading("Methods")
        page.paragraph(" ".join(self._sentences()))
        if self.alignment:
            aligned = pd.DataFrame(self.aligned.items(), columns=["Plate", "Alignment"])
            page.table(aligned)
        page.table(self.assay.methods())
        page.table(pd.DataFrame(self.settings.items(), columns=["Setting", "Value"]))

    def _sentences(self) -> Iterator[str]:
        """The methods paragraph."""
        settings = self.assay.settings
        software = ", ".join(f"{name} {version}" for name, version in self.versions.items())
        yield f"Images were analysed with {software}."
        yield self.measurement
        if self.classifier:
            yield f"Cells were classified by the {self.classifier.title}."
            if self.alignment:
                yield self.alignment
            elif many_plates(self.assay.wells):
                yield "Plates were not aligned for the classifier."
        if self.classifier and settings.min_confidence > 0:
            yield (
                f"Those below a confidence of {settings.min_confidence:g} were marked as unsure, "
                "and counted under their most probable phenotype in fractions and statistics."
            )
        if not settings.border_cells:
            yield "Cells cut by the edge of a field were not counted."
        readouts = ", ".join(readout.name for readout in self.assay.readouts)
        yield (
            f"For each readout ({readouts}), wells were compared with the reference wells of their "
            "own plate, time point and condition, as the table of plates lists them, by the "
            "methods below. The false discovery rate was controlled for each readout and time."
        )
        if self.assay.series:
            yield (
                "Four-parameter logistic curves were fitted to the wells by weighted least "
                "squares, with profile intervals for EC50."
            )
        if self.classifier and self.classifier.audit:
            yield (
                "Precision, recall and corrected fractions were estimated from a blind random "
                "sample, stratified by predicted phenotype and kept out of training."
            )


def _add_audit(page: Page, audit: AuditResult | None) -> None:
    page.heading("Audit")
    if audit is None:
        page.paragraph(
            "None was made. Cross-validation describes the labelled cells, not the screen, and "
            "false positives may inflate the fractions of rare phenotypes."
        )
        return
    page.paragraph(f"{audit.summary} Estimates are for the screen, with 95% intervals.")
    page.table(format_audit(audit.table))
