"""Running a study: the comparison of classifiers, and then each analysis."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from napari_cellpheno.classifiers.alternatives.boosting import GentleBoosting
from napari_cellpheno.classifiers.alternatives.registry import entry
from napari_cellpheno.classifiers.alternatives.selection import ranked_features
from napari_cellpheno.classifiers.arrays import Array
from napari_cellpheno.classifiers.evaluation.cross_validation import ValidationPlan
from napari_cellpheno.classifiers.evaluation.groupings import TOO_FEW, Groupings
from napari_cellpheno.classifiers.evaluation.scores import CrossValidation
from napari_cellpheno.classifiers.folds import assign_folds
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.progress import Progress, silent
from napari_cellpheno.study.cells import MAX_FEATURES, StudyCells
from napari_cellpheno.study.curves import FurtherAnalyses
from napari_cellpheno.study.merging import dendrogram, merge_table
from napari_cellpheno.study.misclassified import misclassified_cells, overlap
from napari_cellpheno.study.pairs import compare_pairs
from napari_cellpheno.study.result import Study
from napari_cellpheno.study.scoring import RunResult, Scorer, ValidationRun, summary
from napari_cellpheno.study.settings import PROTOCOLS, StudySettings
from napari_cellpheno.study.typicality import typical_cells


def run_study(
    cells: StudyCells,
    settings: StudySettings | None = None,
    *,
    workers: int | None = None,
    progress: Progress = silent,
) -> Study:
    """Cross-validate every classifier on the same folds, and make the analyses of [1]_ and [2]_.

    Parameters
    ----------
    cells : StudyCells
        The labelled cells. Two phenotypes need three cells each.
    settings : StudySettings, optional
        What to compare, and how.
    workers : int, optional
        Folds to fit at a time. By default, one for each core.
    progress : callable, optional
        Called as ``progress(step, done, total)`` after each fold. It cancels the study by raising.

    Returns
    -------
    Study

    References
    ----------
    .. [1] Abbas, Dijkstra and Heskes (2014). A comparative study of cell classifiers for
       image-based high-throughput screening. BMC Bioinformatics 15:342.
    .. [2] Huang and Murphy (2004). BMC Bioinformatics 5:78.

    Examples
    --------
    >>> area = np.r_[10:20, 50:60].astype(float)
    >>> y = np.repeat(["small", "large"], 10)
    >>> cells = StudyCells("a table", area[:, None], y, ("Area",), pd.DataFrame({"Area": area}))
    >>> study = run_study(cells, StudySettings(classifiers=["lda", "linear"], analyses=["none"]))
    >>> study.recommended, study.scores["linear"].accuracy
    ('linear', 1.0)
    """
    settings = settings or StudySettings()
    cells = cells.sampled(settings.max_cells)
    protocol = PROTOCOLS[settings.protocol]
    plan = _checked_plan(cells, protocol.grouped)
    planned = plan.cells
    fold = assign_folds(planned.codes, planned.groups, settings.folds or protocol.folds)
    scorer = Scorer(workers, progress)
    runs = {name: ValidationRun(name, plan, fold) for name in settings.compared}
    scored = _across_plates(scorer, plan, scorer.score("Comparing classifiers", runs))
    if not scored:
        causes = "; ".join(f"{name}: {why}" for name, why in scorer.failures.items())
        raise CellphenoError(f"No classifier could learn from {cells.source} ({causes}).")
    ranking = sorted(scored, key=lambda name: -scored[name].scores.accuracy)
    scores = {name: scored[name].scores for name in ranking}
    tree = dendrogram(each.confusion for each in scores.values())
    rows = ({"classifier": n, "title": entry(n).title, **summary(scored[n])} for n in ranking)
    tables = {
        "classifiers": pd.DataFrame(rows),
        "pairs": compare_pairs(scores, fold[np.argsort(planned.rows)]),
        "dendrogram": merge_table(tree, planned.classes.tolist()),
    }
    if by_plate := [each.across_plates.accuracy for each in scores.values() if each.across_plates]:
        tables["classifiers"]["accuracy_across_plates"] = by_plate
    followed = [runs[name] for name in settings.followed if name in scored]
    if followed:
        tables |= _further_tables(FurtherAnalyses(scorer, followed, scored), cells, settings, tree)
    progress("Describing the phenotypes", 0, 0)
    tables |= _descriptive_tables(cells, scores)
    made = {name: table for name, table in tables.items() if len(table.columns)}
    return Study(cells, scores, scorer.failures, tree, made)


def _checked_plan(cells: StudyCells, grouped: bool) -> ValidationPlan:
    """The plan of cross-validation, or an error if these cells cannot be studied."""
    if len(cells.columns) > MAX_FEATURES:
        raise CellphenoError(
            f"{cells.source} has {len(cells.columns):,} features, and the limit is "
            f"{MAX_FEATURES:,}. Check that it has a row for each cell, or keep fewer columns."
        )
    places = (cells.plates, cells.wells, cells.fields, cells.times) if grouped else (None,) * 4
    groupings = Groupings.of(cells.y, *places)
    if plan := ValidationPlan.of(cells.X, cells.y, groupings):
        return plan
    if (obstacle := groupings.obstacle()) != TOO_FEW:
        raise CellphenoError(f"Cannot compare classifiers on {cells.source}. {obstacle}")
    counts = pd.Series(cells.y).value_counts().head(5)
    found = ", ".join(f"{count} of {name}" for name, count in counts.items()) or "none"
    raise CellphenoError(
        f"{cells.source} has too few labelled cells to compare classifiers on: {found}. "
        "Label at least three cells each of two phenotypes."
    )


def _across_plates(
    scorer: Scorer, plan: ValidationPlan, scored: dict[str, RunResult]
) -> dict[str, RunResult]:
    """The results, with each classifier's scores on held-out plates where the labels allow."""
    by_plate = plan.across_plates()
    if by_plate is None:
        return scored
    fold = assign_folds(by_plate.cells.codes, by_plate.cells.groups)
    runs = {name: ValidationRun(name, by_plate, fold) for name in scored}
    return {
        name: scored[name]._replace(scores=replace(scored[name].scores, across_plates=each.scores))
        for name, each in scorer.score("Holding out plates", runs).items()
    }


def _further_tables(
    further: FurtherAnalyses, cells: StudyCells, settings: StudySettings, tree: Array
) -> Iterator[tuple[str, pd.DataFrame]]:
    """The name and table of each analysis that the settings ask for."""
    if "sizes" in settings.analyses:
        yield "sizes", further.sizes()
    if "features" in settings.analyses:
        yield "features", further.features()
    if "merging" in settings.analyses:
        yield "merging", further.merging(tree)
    if "misclassified" in settings.analyses:
        repeated = further.repeated(settings.repeats)
        wrong = misclassified_cells(cells, repeated)
        yield "misclassified", wrong
        yield "overlap", overlap(wrong, list(repeated))


def _descriptive_tables(
    cells: StudyCells, scores: Mapping[str, CrossValidation]
) -> dict[str, pd.DataFrame]:
    """The tables that need no more cross-validation, by name."""

    def of_each(table_of: Callable[[CrossValidation], pd.DataFrame]) -> pd.DataFrame:
        parts = {name: table_of(each) for name, each in scores.items()}
        return pd.concat(parts, names=["classifier"]).reset_index(level=0)

    ranked, kept = ranked_features(cells.X, cells.y)
    ranks = np.arange(len(ranked)) + 1
    ranking = pd.DataFrame({"rank": ranks, "feature": np.array(cells.columns)[ranked]})
    return {
        "confusion": of_each(_confusion),
        "confidence": of_each(_confidence),
        "typical": typical_cells(cells),
        "selected": ranking.head(kept),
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
    """The rules of the boosted classifiers, trained on all the cells."""
    for name in names:
        model = entry(name).make()
        if isinstance(model, GentleBoosting):
            model.fit(pd.DataFrame(cells.X, columns=list(cells.columns)), cells.y)
            yield from ({"classifier": name, "rule": rule} for rule in model.rules())
