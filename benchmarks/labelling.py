"""Accuracy, calibration and the benefit of the default fetch, on published labels.

Run `python -m benchmarks.labelling`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold

from benchmarks.harness import data_folder, print_table, timed
from napari_cellpheno import classifiers, features
from napari_cellpheno.classifiers import CrossValidation, LinearSVM, RbfSVM

Array = NDArray[Any]

BATCH = 25
BUDGETS = (100, 200, 300, 400, 500)


def measure_mitocheck(
    channels: Callable[[Array], Mapping[str, Array]] = lambda image: {"DNA": image},
    only: Sequence[str] = (),
) -> tuple[Array, Array, Array]:
    """Default features, phenotypes and wells of the 3,277 nuclei, or of `only` some phenotypes."""
    with np.load(data_folder() / "phenotypes" / "mitocheck.npz") as data:
        rows = np.isin(data["phenotype"], only or data["phenotype"])
        table = pd.concat(
            features.measure_cells(channels(image), {"Nuclei": (mask > 0).astype(np.int32)})
            for image, mask in zip(data["images"][rows], data["masks"][rows], strict=True)
        )
        X = table[features.feature_columns(table)].to_numpy(np.float32)
        return X, data["phenotype"][rows], data["well"][rows]


def calibration_error(result: CrossValidation, bins: int = 15) -> float:
    """The gap between confidence and accuracy, averaged over equally wide bins of confidence."""
    confidence = result.probabilities.max(axis=1)
    excess = confidence - (result.predicted == result.truth)
    gaps = np.bincount(np.minimum((confidence * bins).astype(int), bins - 1), excess)
    return float(abs(gaps).sum() / len(confidence))


def quality_rows(name: str, X: Array, y: Array, wells: Array | None) -> Iterator[list[str]]:
    for svm in (LinearSVM, RbfSVM):
        result = classifiers.cross_validate(svm(), X, y, wells=wells)
        curve = result.confidence_curve()
        yield [
            name,
            svm.__name__,
            result.held_out,
            f"{result.accuracy:.1%}",
            f"{result.balanced_accuracy:.1%}",
            f"{calibration_error(result):.3f}",
            ", ".join(f"{curve.accuracy[percent]:.1%}" for percent in (50, 70, 90)),
        ]


def simulate(X: Array, y: Array, pool: Array, test: Array) -> list[float]:
    """Balanced accuracy at each budget of fetched labels, then of as many and 1,000 random ones."""

    def score(rows: Array) -> float:
        model = LinearSVM().fit(X[rows], y[rows])
        return float(balanced_accuracy_score(y[test], model.predict(X[test])))

    labelled = pool[:0]
    model = None
    while len(labelled) < BUDGETS[-1]:
        left = pool[~np.isin(pool, labelled)]
        fetched = classifiers.suggested(model, X[left], X[labelled], y[labelled], BATCH)
        labelled = np.concatenate([labelled, left[fetched]])
        model = LinearSVM().fit(X[labelled], y[labelled])
    return [score(labelled[:n]) for n in BUDGETS] + [score(pool[:n]) for n in (*BUDGETS, 1000)]


def fetch_rows(X: Array, y: Array, seeds: int = 5) -> Iterator[list[object]]:
    runs = np.array(
        [
            simulate(X, y, np.random.default_rng(seed).permutation(pool), test)
            for seed in range(seeds)
            for pool, test in StratifiedKFold(4, shuffle=True, random_state=seed).split(X, y)
        ]
    )
    scores = [f"{column.mean():.1%} ± {column.std() / len(runs) ** 0.5:.1%}" for column in runs.T]
    fetched, random = [*scores[: len(BUDGETS)], ""], scores[len(BUDGETS) :]
    yield from map(list, zip((*BUDGETS, 1000), fetched, random, strict=True))


def click_rows(X: Array, y: Array) -> Iterator[list[object]]:
    """The largest live job: 500 labels and a pool of 50,000, widened to 1,000 noisy features."""
    random = np.random.default_rng(0)
    cells = random.integers(len(X), size=50_000)
    pool = np.ascontiguousarray(X[cells][:, np.arange(1000) % X.shape[1]])
    pool *= 1 + 0.05 * random.standard_normal(pool.shape, np.float32)
    known, labels = pool[:500], y[cells[:500]]
    model, _ = classifiers.retrain(known, labels)
    jobs = [
        partial(classifiers.retrain, known, labels),
        partial(classifiers.learning_curve, known, labels),
        partial(classifiers.suggested, model, pool, known, labels, 100),
        partial(classifiers.most_uncertain, model, pool, 100),
        partial(classifiers.confused_between, model, pool, *model.classes_[:2], 100),
        partial(classifiers.similar_to, pool, known[0], 100),
        partial(classifiers.unlike_labelled, pool, known, 100),
    ]
    for job in jobs:
        yield [f"`{job.func.__name__}`", timed(job)]


def main() -> None:
    X, y, wells = measure_mitocheck()
    murphy = np.load(data_folder() / "phenotypes" / "murphy-hela-slf7dna.npz")
    sets = [
        ("MitoCheck", X, y, None),
        ("MitoCheck", X, y, wells),
        ("Murphy HeLa", murphy["features"], murphy["labels"], None),
    ]
    print_table(
        ["Data", "SVM", "Held out", "Accuracy", "Balanced", "ECE", "Accuracy above 0.5, 0.7, 0.9"],
        (row for data in sets for row in quality_rows(*data)),
    )
    print_table(["Labels", "Default fetch", "Random"], fetch_rows(X, y))
    print_table(["Call", "CPU time"], click_rows(X, y))


if __name__ == "__main__":
    main()
