"""The studies of the manual, and boosting beside scikit-learn's.

Run `python -m benchmarks.study [boosting] [murphy] [mitocheck]`.
"""

import sys
import time
from functools import partial

import numpy as np
import pandas as pd
from sklearn.ensemble import GradientBoostingClassifier

from benchmarks.harness import data_folder, print_table, timed
from benchmarks.labelling import Array, measure_mitocheck
from napari_cellpheno.classifiers.alternatives import entry
from napari_cellpheno.study import Study, StudyCells, StudySettings, run_study

ON_MITOCHECK = (
    *("linear", "rbf", "lda", "sda+rbf", "linear-pairwise", "rbf-pairwise", "exprbf-dag"),
    *("gentle", "joint-50", "joint-200", "forest", "network", "sda+vote"),
)


def murphy() -> tuple[Array, Array]:
    with np.load(data_folder() / "phenotypes" / "murphy-hela-slf7dna.npz") as data:
        return data["features"], data["labels"].astype(str)


def boosting() -> None:
    """Print boosting's training times. Ours include the fits that calibrate its posteriors."""
    X, y = murphy()
    peer = timed(partial(GradientBoostingClassifier(n_estimators=50, max_depth=1).fit, X, y), 3)
    rows = [["`GradientBoostingClassifier`", peer, ""]]
    for name in ("gentle", "joint-50"):
        fit = partial(entry(name).make().fit, X, y)
        fit()
        ours = timed(fit)
        rows.append([f"`{name}`", ours, f"{peer.median / ours.median:.0f}×"])
    print_table(["50 stumps", "Training", "Ratio"], rows)


def study_of(settings: StudySettings, X: Array, y: Array, wells: Array | None = None) -> None:
    columns = tuple(map(str, range(X.shape[1])))
    cells = StudyCells("cells", X, y, columns, pd.DataFrame(index=range(len(y))), wells)
    started: dict[str, float] = {}

    def note_step(step: str, done: int, total: int) -> None:
        started.setdefault(step, time.process_time())

    study = run_study(cells, settings, workers=1, progress=note_step)
    seconds = np.diff([*started.values(), time.process_time()]).round()
    print_table(["Step", "CPU seconds"], zip(started, seconds, strict=True))
    show(study)


def show(study: Study) -> None:
    tables = study.tables
    print(study.verdict, f"Upper bound {study.upper_bound:.1%}.", *study.warnings, sep="\n")
    print(f"Mean correlation of errors {tables['pairs']['error_correlation'].mean():.2f}.\n")
    shown = [tables[name] for name in ("classifiers", "dendrogram", "overlap")]
    shown.append(tables["pairs"].query("first in (@study.best, 'rbf')"))
    shown.append(tables["confidence"].query("classifier == 'rbf' and threshold in (0, 0.6, 0.9)"))
    curves = {"sizes": "training_cells", "features": "features", "merging": "phenotypes"}
    for name, x in curves.items():
        shown.append(tables[name].pivot(index=x, columns="classifier")["accuracy"].reset_index())
    for table in shown:
        print_table(table.columns, table.round(3).to_numpy())


BENCHMARKS = {
    "boosting": boosting,
    "murphy": lambda: study_of(
        StudySettings(classifiers=("all",), folds=10, analyses=("all",)), *murphy()
    ),
    "mitocheck": lambda: study_of(
        StudySettings(classifiers=ON_MITOCHECK, analyses=("all",)), *measure_mitocheck()
    ),
}


def main(names: list[str] | None = None) -> None:
    for name in names or BENCHMARKS:
        BENCHMARKS[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
