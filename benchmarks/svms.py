"""Speed, accuracy and memory of both SVMs, beside scikit-learn on the grids of Abbas 2014.

Run `python -m benchmarks.svms [CASE...]`. The peers take about ten minutes over all the cases.
`python -m benchmarks.svms posteriors` times only those, on one case, in two minutes.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage
from sklearn.calibration import CalibratedClassifierCV
from sklearn.impute import SimpleImputer
from sklearn.model_selection import (
    GridSearchCV,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC, LinearSVC
from threadpoolctl import threadpool_limits

from benchmarks.harness import Ratio, Timing, peak_mb, print_table, timed
from benchmarks.labelling import Array, measure_mitocheck
from napari_cellpheno.classifiers import LinearSVM, RbfSVM, retrain

Case = tuple[Array, Array, int]  # shuffled cells, their labels, and how many are for training

LINEAR_GRID = {"C": 2.0 ** np.arange(-5, 7)}
RBF_GRID = {"C": 2.0 ** np.arange(-1, 7), "gamma": 2.0 ** np.arange(-5, 2)}
CLASSIFIED = 20_000
POSTERIORS = "RBF posteriors, 3,277 labels × 179 features, over a calibrated `SVC`"


def filtered_channels(image: Array) -> dict[str, Array]:
    """Stand-ins for more stains, so that a table as wide as the paper's is still measured."""
    filters = [
        ndimage.gaussian_filter,
        ndimage.gaussian_gradient_magnitude,
        ndimage.gaussian_laplace,
    ]
    views = [
        abs(apply(image.astype(np.float32), sigma)) for apply in filters for sigma in (1, 2, 3)
    ]
    return {"DNA": image} | {f"View{number}": view for number, view in enumerate(views)}


def case(labels: int, features: int | None = None, classes: int = 16) -> Case:
    """MitoCheck, cut to its commonest classes and to evenly spaced columns."""
    X, y, _ = measure_mitocheck()
    if features and features > X.shape[1]:
        X = measure_mitocheck(filtered_channels)[0]
    if features:
        X = X[:, np.linspace(0, X.shape[1] - 1, features).astype(int)]
    names, counts = np.unique(y, return_counts=True)
    rows = np.flatnonzero(np.isin(y, names[np.argsort(-counts)[:classes]]))
    rows = np.random.default_rng(0).permutation(rows)
    return X[rows], y[rows], labels


CASES = {
    "100": partial(case, 100),
    "3277": partial(case, 3277),
    "wide": partial(case, 2526, 615, 14),
    "narrow": partial(case, 2545, 51, 10),
}


def accuracies(ours: Any, search: GridSearchCV, X: Array, y: Array, labels: int) -> str:
    """Our accuracy and the peer's, on the same splits.

    Where most cells are left over, both are tuned anew on ten draws and scored on the rest.
    Otherwise there are three rounds of five folds, and the peer keeps the settings it found with
    all the labels in view, which favours it.
    """
    if len(X) > 2 * labels:
        peer, splits = search, ShuffleSplit(10, train_size=labels, random_state=0)
    else:
        X, y = X[:labels], y[:labels]
        peer, splits = search.best_estimator_, RepeatedStratifiedKFold(n_repeats=3, random_state=0)
    both = ours, make_pipeline(unit_scaler(), peer)
    return " / ".join(f"{cross_val_score(one, X, y, cv=splits).mean():.1%}" for one in both)


def unit_scaler() -> Any:
    return make_pipeline(SimpleImputer(), MinMaxScaler())


def beside(name: str, peer: Timing, work: Callable[[], object]) -> list[object]:
    """The cells of a row that sets the time and memory of `work` beside the peer's time."""
    memory = peak_mb(work)  # which also compiles
    return cells_of(Ratio(name, peer, timed(work), memory))


def cells_of(ratio: Ratio) -> list[object]:
    return [ratio.work, ratio.ours, f"{ratio.peer.median:.3g} s", ratio, f"{ratio.peak_mb:.0f} MB"]


def peer_rows(all_X: Array, all_y: Array, labels: int) -> Iterator[list[object]]:
    """A row for each job, beside scikit-learn's. The peer's scaling to [0, 1] is not timed."""
    all_unit = unit_scaler().fit_transform(all_X.astype(float))
    X, unit, y = all_X[:labels], all_unit[:labels], all_y[:labels]
    shape = f"{len(X):,} × {X.shape[1]} × {len(set(y))}"

    linear = GridSearchCV(LinearSVC(random_state=0), LINEAR_GRID)
    peer = timed(lambda: linear.fit(unit, y), repeats=1)
    fit = beside("`LinearSVM.fit`", peer, lambda: LinearSVM().fit(X, y))
    yield [shape, *fit, accuracies(LinearSVM(), linear, all_X, all_y, labels)]
    yield [shape, *beside("`retrain`", peer, lambda: retrain(X, y)), ""]

    rbf = GridSearchCV(SVC(), RBF_GRID)
    model = RbfSVM()
    peer = timed(lambda: rbf.fit(unit, y), repeats=1)
    fit = beside("`RbfSVM.fit`", peer, lambda: model.fit(X, y))
    yield [shape, *fit, accuracies(RbfSVM(), rbf, all_X, all_y, labels)]

    ratio = posteriors_ratio("RBF posteriors", model, rbf, all_X, all_y, labels)
    yield [shape, *cells_of(ratio), ""]


def posteriors_ratio(
    name: str, model: RbfSVM, search: GridSearchCV, X: Array, y: Array, labels: int
) -> Ratio:
    """Classifying with our fitted model, and with the search's best once it is calibrated."""
    unit = unit_scaler().fit_transform(X.astype(float))
    one_split = [(np.arange(labels), np.arange(labels))]  # only its prediction is timed
    calibrated = CalibratedClassifierCV(search.best_estimator_, cv=one_split)
    calibrated.fit(unit[:labels], y[:labels])
    rows = np.arange(CLASSIFIED) % len(X)
    ours, peer = (
        partial(model.predict_proba, X[rows]),
        partial(calibrated.predict_proba, unit[rows]),
    )
    memory = peak_mb(ours)  # which also compiles
    # In turns, so that a change in the computer's load meets both.
    turns = [(timed(peer, 1).median, timed(ours, 3).median) for _ in range(3)]
    return Ratio(name, *map(Timing, zip(*turns, strict=True)), memory)


@threadpool_limits.wrap(1)
def posteriors() -> list[Ratio]:
    """The posteriors alone, for 3,277 labels and 179 features."""
    warnings.filterwarnings("ignore", module="sklearn")
    X, y, labels = case(3277, 179)
    search = GridSearchCV(SVC(), RBF_GRID).fit(unit_scaler().fit_transform(X.astype(float)), y)
    ratio = posteriors_ratio(POSTERIORS, RbfSVM().fit(X, y), search, X, y, labels)
    return print_table(["Work", "Ours", "Peer", "Ratio", "Peak"], [cells_of(ratio)])


def whole_well_rows(labels: int = 30_000) -> Iterator[list[object]]:
    """Jittered copies of cells, a fifth of them mislabelled, in 96 wells of one label each."""
    X, y, _ = case(3277, 615)
    random = np.random.default_rng(0)
    cells = random.integers(2500, size=labels)
    many = X[cells] * (1 + 0.02 * random.standard_normal((labels, X.shape[1]), np.float32))
    given = np.where(random.random(labels) < 0.2, random.permutation(y[cells]), y[cells])
    wells = np.char.add(given, (cells % 6).astype(str))
    shape = f"{labels:,} × {X.shape[1]} × 16"
    for model in (LinearSVM(), RbfSVM()):
        work = partial(model.fit, many, given, wells)
        memory, score = f"{peak_mb(work):.0f} MB", model.score(X[2500:], y[2500:])
        yield [
            shape,
            f"`{type(model).__name__}.fit`",
            timed(work, 1),
            "",
            "",
            memory,
            f"{score:.1%}",
        ]
    work = partial(retrain, many, given, wells=wells)
    yield [shape, "`retrain`", timed(work, 1), "", "", f"{peak_mb(work):.0f} MB", ""]


@threadpool_limits.wrap(1)  # or idle threads would spin, and count as CPU time
def main(names: list[str] | None = None) -> list[Ratio]:
    warnings.filterwarnings("ignore", module="sklearn")  # the peer on rare classes and large C
    return print_table(
        [
            "Labels × features × classes",
            "Work",
            "Ours",
            "Peer",
            "Ratio",
            "Peak",
            "Accuracy / peer's",
        ],
        (
            row
            for name in names or [*CASES, "wells"]
            for row in (whole_well_rows() if name == "wells" else peer_rows(*CASES[name]()))
        ),
    )


if __name__ == "__main__":
    if sys.argv[1:] == ["posteriors"]:
        posteriors()
    else:
        main(sys.argv[1:])
