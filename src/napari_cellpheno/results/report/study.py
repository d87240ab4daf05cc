"""A study as a web page."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from napari_cellpheno.classifiers.alternatives.registry import entry
from napari_cellpheno.results.figures.study import TITLES
from napari_cellpheno.results.report.html import Page
from napari_cellpheno.study.result import Study

EXPLANATIONS = {
    "accuracy": "Every classifier was scored on the same held-out cells. Scaling, selection, "
    "tuning and calibration saw only the others. The highest of many scores is a little lucky.",
    "time": "Training includes tuning and calibration.",
    "confusion": "What the recommended classifier takes the cells of each phenotype for.",
    "confidence": "What the recommended classifier gains and loses if unsure cells are left out.",
    "pairs": "Classifiers whose errors are little correlated gain most from a vote. The p-values "
    "are not corrected for the number of pairs.",
    "dendrogram": "Phenotypes that join early are those that the classifiers confuse most. Merge "
    "them if the difference does not matter to you; otherwise label more of them.",
    "merging": "Accuracy and training time as phenotypes are merged in the dendrogram's order.",
    "sizes": "If the curve still rises at its end, more labels will help.",
    "features": "Features are ranked by stepwise discriminant analysis inside each training fold. "
    "Those that it does not take up follow in random order.",
    "misclassified": "These cells are wrong in at least 80% of repeated runs. Check their labels.",
    "typical": "The cells nearest to the middle of their phenotype, as ranked by TypIC.",
}

_MAX_ROWS = 15
_HEADINGS = {
    "accuracy_low": "From",
    "accuracy_high": "To",
    "train_seconds": "Training (s)",
    "predict_seconds_per_million": "A million cells (s)",
    "share": "Fraction",
    "share_wrong": "Fraction wrong",
    "p_value": "p",
    "p_value_by_fold": "p, by fold",
}
_PERCENTAGES = ("accuracy", "difference", "share", "confidence")


def study_page(study: Study, figures: Mapping[str, Figure]) -> Page:
    """The page of a study. `figures` has those to show, by the keys of `TITLES`."""
    page = Page(f"Classifiers compared on {study.cells.source}")
    page.paragraph(study.verdict)
    cells, features = study.cells.X.shape
    page.paragraph(f"{cells:,} cells, {len(study.phenotypes)} phenotypes, {features:,} features.")
    for warning in study.warnings:
        page.warning(warning)
    for name, figure in figures.items():
        page.heading(TITLES[name])
        page.paragraph(EXPLANATIONS[name])
        if name == "accuracy" and len(study.scores) > 1:
            page.paragraph(
                f"At least one classifier is right for {study.upper_bound:.1%} of cells."
            )
        page.figures([("", figure)])
        for table in _tables_under(name, study):
            _add_table(page, table)
    page.heading("Features that tell phenotypes apart")
    page.paragraph("The first that stepwise discriminant analysis selects on all the cells.")
    _add_table(page, study.tables["selected"].head(_MAX_ROWS))
    if "rules" in study.tables:
        page.heading("Rules")
        page.paragraph("The first rules learnt from all the cells. The highest total wins.")
        for classifier, rules in study.tables["rules"].groupby("classifier", sort=False):
            page.subheading(f"The {entry(str(classifier)).title}")
            _add_table(page, rules[["rule"]].head(5))
    return page


def _tables_under(name: str, study: Study) -> list[pd.DataFrame]:
    """The tables to show under one of the figures."""
    tables = study.tables
    match name:
        case "accuracy":
            return [tables["classifiers"]]
        case "pairs":
            return [tables[name][tables[name]["first"] == study.best]]
        case "dendrogram":
            return [tables[name]]
        case "misclassified":
            worst = tables[name][~tables[name].index.duplicated()]
            return [tables["overlap"].head(_MAX_ROWS), worst.head(_MAX_ROWS)]
        case "typical":
            return [tables[name][tables[name]["rank"] == 1].drop(columns="rank")]
    return []


def _add_table(page: Page, table: pd.DataFrame) -> None:
    """Add a study's table under readable headings, unless it is empty."""
    if not len(table):
        return
    headings = {
        name: _HEADINGS.get(name, name.replace("_", " ").capitalize()) for name in table.columns
    }
    formats = {
        heading: ".1%"
        for name, heading in headings.items()
        if any(word in name for word in _PERCENTAGES)
    }
    page.table(table.rename(columns=headings), formats)
