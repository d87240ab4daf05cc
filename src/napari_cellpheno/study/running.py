"""A whole study."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np
import pandas as pd

from napari_cellpheno.classifiers.alternatives import GentleBoosting, entry
from napari_cellpheno.classifiers.alternatives.selection import ranked_features
from napari_cellpheno.classifiers.arrays import Array
from napari_cellpheno.classifiers.evaluation.cross_validation import Validation
from napari_cellpheno.classifiers.evaluation.scores import CrossValidation
from napari_cellpheno.classifiers.folds import assign_folds
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.progress import Progress, silent
from napari_cellpheno.study import merging, pairs
from napari_cellpheno.study import typicality as examples
from napari_cellpheno.study.cells import MAX_FEATURES, StudyCells
from napari_cellpheno.study.curves import Further
from napari_cellpheno.study.result import Study
from napari_cellpheno.study.scoring import Run, Scorer, summary
from napari_cellpheno.study.settings import PROTOCOLS, StudySettings


def run_study(
    cells: StudyCells,
    settings: StudySettings | None = None,
    *,
    workers: int | None = None,
    progress: Progress = silent,
) -> Study:
    """Cross-validate every classifier on the same folds, and make the analyses."""
    settings = settings or StudySettings()
    cells, protocol = cells.sampled(settings.max_cells), PROTOCOLS[settings.protocol]
    validation = _plan(cells, protocol.grouped)
    planned = validation.cells
    fold = assign_folds(planned.codes, planned.groups, settings.folds or protocol.folds)
    scorer = Scorer(workers, progress)
    runs = {name: Run(name, validation, fold) for name in settings.compared}
    scored = scorer.score("Comparing classifiers", runs)
    if not scored:
        causes = "; ".join(f"{name}: {why}" for name, why in scorer.failures.items())
        raise CellphenoError(f"No classifier could learn from {cells.source} ({causes}).")
    ranking = sorted(scored, key=lambda name: -scored[name].scores.accuracy)
    scores = {name: scored[name].scores for name in ranking}
    tree = merging.dendrogram(each.confusion for each in scores.values())
    rows = ({"classifier": n, "title": entry(n).title, **summary(scored[n])} for n in ranking)
    tables = {
        "classifiers": pd.DataFrame(rows),
        "pairs": pairs.compare_pairs(scores, fold[np.argsort(planned.rows)]),
        "dendrogram": merging.merge_table(tree, planned.classes.tolist()),
    }
    if followed := [runs[name] for name in settings.followed if name in scored]:
        tables |= _further_tables(Further(scorer, followed, scored), cells, settings, tree)
    progress("Describing the phenotypes", 0, 0)
    tables |= _readouts(cells, scores)
    made = {name: table for name, table in tables.items() if len(table.columns)}
    return Study(cells, scores, scorer.failures, tree, made)


def _plan(cells: StudyCells, grouped: bool) -> Validation:
    if len(cells.columns) > MAX_FEATURES:
        raise CellphenoError(
            f"{cells.source} has {len(cells.columns):,} features, and the limit is "
            f"{MAX_FEATURES:,}. Check that it has a row for each cell, or keep fewer columns."
        )
    places = (cells.wells, cells.fields) if grouped else (None, None)
    if len(cells.y) and (validation := Validation.plan(cells.X, cells.y, *places)):
        return validation
    counts = pd.Series(cells.y).value_counts().head(5)
    found = ", ".join(f"{count} of {name}" for name, count in counts.items()) or "none"
    raise CellphenoError(
        f"{cells.source} has too few labelled cells to compare classifiers on: {found}. "
        "Label at least three cells each of two phenotypes."
    )


def _further_tables(
    further: Further, cells: StudyCells, settings: StudySettings, tree: Array
) -> Iterator[tuple[str, pd.DataFrame]]:
    if "sizes" in settings.analyses:
        yield "sizes", further.sizes()
    if "features" in settings.analyses:
        yield "features", further.features()
    if "merging" in settings.analyses:
        yield "merging", further.merging(tree)
    if "misclassified" in settings.analyses:
        repeated = further.repeated(settings.repeats)
        yield "misclassified", (wrong := examples.misclassified_cells(cells, repeated))
        yield "overlap", examples.overlap(wrong, list(repeated))


def _readouts(cells: StudyCells, scores: Mapping[str, CrossValidation]) -> dict[str, pd.DataFrame]:
    def of_each(table_of: Callable[[CrossValidation], pd.DataFrame]) -> pd.DataFrame:
        parts = {name: table_of(each) for name, each in scores.items()}
        return pd.concat(parts, names=["classifier"]).reset_index(level=0)

    ranked, kept = ranked_features(cells.X, cells.y)
    ranks = np.arange(len(ranked)) + 1
    return {
        "confusion": of_each(_confusion),
        "confidence": of_each(_confidence),
        "typical": examples.typical_cells(cells),
        "selected": pd.DataFrame({"rank": ranks, "feature": np.array(cells.columns)[ranked]})[
            :kept
        ],
        "rules": pd.DataFrame(_rules(cells, scores)),
    }


def _confusion(scores: CrossValidation) -> pd.DataFrame:
    both = pd.MultiIndex.from_product(
        [scores.classes.tolist()] * 2, names=["phenotype", "taken_for"]
    )
    return pd.DataFrame({"cells": scores.confusion.ravel()}, both).reset_index()


def _confidence(scores: CrossValidation) -> pd.DataFrame:
    curve = scores.confidence_curve()
    return pd.DataFrame(
        {"threshold": curve.thresholds, "accuracy": curve.accuracy, "share_kept": curve.share_kept}
    )


def _rules(cells: StudyCells, names: Iterable[str]) -> Iterator[dict[str, str]]:
    """Of the boosted classifiers, trained on all the cells."""
    for name in names:
        if isinstance(model := entry(name).make(), GentleBoosting):
            model.fit(pd.DataFrame(cells.X, columns=list(cells.columns)), cells.y)
            yield from ({"classifier": name, "rule": rule} for rule in model.rules())
