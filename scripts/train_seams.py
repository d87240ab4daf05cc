"""Train the network that tells touching nuclei from lobes: `python -m scripts.train_seams`.

It learns from drawn fields and from every second image of BBBC038 (CC0), so that the other images
can score it. Run it again whenever the foreground, the pieces or the evidence change.
"""

import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from benchmarks.harness import data_folder
from benchmarks.segmentation import annotated
from napari_cellpheno.parallel import in_parallel
from napari_cellpheno.segmentation.filters2d import Labels, as_grey
from napari_cellpheno.segmentation.nuclei.declump import split_clumps
from napari_cellpheno.segmentation.nuclei.fragments import AREA, Pieces, Table
from napari_cellpheno.segmentation.nuclei.split_classifier import (
    WEIGHTS,
    Evidence,
    Layers,
    log_odds,
)
from napari_cellpheno.segmentation.nuclei.split_features import seam_evidence
from napari_cellpheno.segmentation.nuclei.threshold import find_foreground
from scripts.training_fields import Outlined, training_field

FIELDS = 7000  # in each of the two rounds
HIDDEN, EPOCHS = (64, 32), 24
FALSE_CUT = 1.5  # how much worse it is to cut a nucleus, a phenotype perhaps, than to join two
LEAST_WEIGHT = 0.5


class Lesson(NamedTuple):
    evidence: Evidence
    apart: NDArray[np.bool_]
    weights: NDArray[np.float64]


Judge = Callable[[Lesson, np.random.Generator], NDArray[np.floating]]


def answers(
    truth: Labels, diameter: float, pieces: Pieces, pairs: Labels
) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
    """Whether each seam should stay, and how much that matters. `truth` is -1 where unknown."""
    columns, inside = truth.max(initial=0) + 2, pieces.labels > 0
    cells = pieces.owner[pieces.labels[inside]] * columns + truth[inside] + 1
    counts = np.bincount(cells, minlength=len(pieces.table) * columns).reshape(-1, columns)
    shares = counts[pairs].astype(float)  # of the unknown, the background and each nucleus
    shares[..., 1] *= 0.4  # an outline that is merely too wide still belongs to its nucleus
    shares /= shares.sum(axis=2, keepdims=True)
    first, second = shares.argmax(axis=2)
    size = np.minimum(pieces.table[pairs, AREA].min(axis=0) / (0.2 * diameter**2), 1)
    weights = np.sqrt(size) * shares.max(axis=2).prod(axis=0) * (shares[..., 0] < 0.05).all(axis=0)
    weights *= np.where(first != second, 1, np.where(first == 1, 0.2, FALSE_CUT))
    return first != second, weights


def lesson_of(seed: int, outlined: list[Outlined], judge: Judge) -> Iterator[Lesson]:
    """The seams that turn up in one field when `judge` decides on them, unless there are none."""
    rng, met = np.random.default_rng(seed), []
    image, truth, diameter = training_field(rng, outlined)
    found = find_foreground(*as_grey(image), diameter, 1, hollow=False)

    def support(pieces: Pieces, pairs: Labels, seams: Table) -> NDArray[np.floating]:
        evidence = seam_evidence(found, diameter, pieces, pairs, seams)
        met.append(Lesson(evidence, *answers(truth, diameter, pieces, pairs)))
        return judge(met[-1], rng)

    split_clumps(found, diameter, support)
    if met:
        evidence, apart, weights = map(np.concatenate, zip(*met, strict=True))
        # A seam that stays turns up in every pass, and counts once. Light ones are mostly noise
        # against noise: a few of those, weighted up, teach as much.
        kept = np.unique(evidence.sum(axis=1, dtype=float), return_index=True)[1]
        kept = kept[weights[kept] > LEAST_WEIGHT * rng.random(len(kept))]
        yield Lesson(evidence[kept], apart[kept], np.maximum(weights[kept], LEAST_WEIGHT))


def lessons(seeds: range, outlined: list[Outlined], judge: Judge) -> list[Lesson]:
    done = dict(in_parallel(lambda seed: list(lesson_of(seed, outlined, judge)), seeds, None))
    return [lesson for seed in seeds for lesson in done[seed]]


def learn(taught: list[Lesson]) -> Layers:
    evidence, apart, weights = map(np.concatenate, zip(*taught, strict=True))
    centre, spread = evidence.mean(axis=0), np.maximum(evidence.std(axis=0), 0.1)
    evidence -= centre
    evidence /= spread
    # Each fit goes on from the last, in smaller steps.
    model = MLPClassifier(HIDDEN, alpha=0.1, batch_size=512, random_state=np.random.RandomState(0))
    model.set_params(warm_start=True, max_iter=EPOCHS // 6)
    for rate in np.geomspace(2e-3, 5e-5, 6):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.set_params(learning_rate_init=rate).fit(evidence, apart, sample_weight=weights)
    print(f"{len(apart):,} seams, {apart.mean():.0%} of them true: loss {model.loss_:.3f}")
    model.coefs_[0] /= spread[:, None]
    model.intercepts_[0] -= centre @ model.coefs_[0]
    return list(map(np.vstack, zip(model.coefs_, model.intercepts_, strict=True)))


def main() -> None:
    images = annotated(data_folder() / "segmentation" / "dsb2018", "")[::2]
    outlined = [(dna, truth) for [dna], truth in images]
    # First seams are undone rightly, in any order; then as the network would, mistakes and all.
    taught = lessons(range(FIELDS), outlined, lambda x, rng: x.apart - rng.random(len(x.apart)))
    novice = learn(taught)
    taught += lessons(
        range(FIELDS, 2 * FIELDS), outlined, lambda x, _: log_odds(novice, x.evidence)
    )
    np.savez(WEIGHTS, *learn(taught))


if __name__ == "__main__":
    main()
