"""What each feature family adds to an RBF SVM's accuracy on MitoCheck, and what it costs.

Run `python -m benchmarks.mitocheck`. The 3,277 nuclei in 16 classes were labelled by the MitoCheck
consortium (Neumann et al. 2010, CC BY 4.0).
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from benchmarks.harness import data_folder, print_table, timed
from napari_cellpheno.classifiers import RbfSVM
from napari_cellpheno.features import FeatureSettings, feature_columns, measure_cells

SHUFFLES = 3


def accuracy(X: NDArray[Any], y: NDArray[Any], wells: NDArray[Any] | None) -> str:
    """Mean and range over shuffles of 5 folds; each fit tunes itself on its training cells."""
    splitter = StratifiedKFold if wells is None else StratifiedGroupKFold
    percentages = []
    for seed in range(SHUFFLES):
        correct = 0
        for train, test in splitter(5, shuffle=True, random_state=seed).split(X, y, wells):
            groups = None if wells is None else wells[train]
            model = RbfSVM().fit(X[train], y[train], groups=groups)
            correct += np.sum(model.predict(X[test]) == y[test])
        percentages.append(100 * correct / len(y))
    return f"{np.mean(percentages):.1f} % ({min(percentages):.1f} to {max(percentages):.1f})"


def choices() -> Iterator[tuple[str, Sequence[str]]]:
    default = FeatureSettings().families
    yield "default", default
    yield "shape, intensity, haralick, zernike", ["shape", "intensity", "haralick", "zernike"]
    for family in ("filters", "convexity", "radial"):
        yield f"default without {family}", [other for other in default if other != family]
    yield "default with granulometry", [*default, "granulometry"]


def rows() -> Iterator[list[object]]:
    data = np.load(data_folder() / "phenotypes" / "mitocheck.npz")
    phenotypes, wells = data["phenotype"], data["well"]
    numbers = np.arange(1, len(phenotypes) + 1, dtype=np.int32)[:, None, None]
    image, mask = np.vstack(data["images"]), np.vstack((data["masks"] > 0) * numbers)
    for name, families in choices():
        measure = partial(measure_cells, {"DNA": image}, {"Nuclei": mask}, families=families)
        table = measure()
        X = table[feature_columns(table)].to_numpy()
        microseconds = f"{timed(measure).median / len(X) * 1e6:.0f}"
        scores = [accuracy(X, phenotypes, groups) for groups in (None, wells)]
        yield [name, X.shape[1], microseconds, *scores]


def main(choices: int | None = None) -> None:
    header = ["Families", "Columns", "µs per cell", "Random folds", "Wells held out"]
    print_table(header, islice(rows(), choices))


if __name__ == "__main__":
    main()
