"""Train the network that tells touching nuclei from lobes: `python -m scripts.train_seams`.

It learns from drawn fields and from every second image of BBBC038 (CC0), so that the other images
can score it. Run it again whenever the foreground, the fragments or the features change.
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
from napari_cellpheno.segmentation.filters2d import LabelImage, as_grey
from napari_cellpheno.segmentation.nuclei.declump import split_clumps
from napari_cellpheno.segmentation.nuclei.fragments import AREA, Fragments, SumTable
from napari_cellpheno.segmentation.nuclei.split_classifier import (
    WEIGHTS,
    BoundaryFeatures,
    Layers,
    log_odds,
)
from napari_cellpheno.segmentation.nuclei.split_features import boundary_features
from napari_cellpheno.segmentation.nuclei.threshold import find_foreground
from scripts.training_fields import Outlined, training_field

FIELDS = 7000  # in each of the two rounds
HIDDEN, EPOCHS = (64, 32), 24
FALSE_CUT = 1.5  # how much worse it is to cut a nucleus, a phenotype perhaps, than to join two
LEAST_WEIGHT = 0.5


class TrainingBatch(NamedTuple):
    """The features of some boundaries, whether each parts two nuclei, and its weight."""

    features: BoundaryFeatures
    apart: NDArray[np.bool_]
    weights: NDArray[np.float64]


Scorer = Callable[[TrainingBatch, np.random.Generator], NDArray[np.floating]]


def answers(
    truth: LabelImage, diameter: float, fragments: Fragments, pairs: LabelImage
) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
    """Whether each boundary should stay, and how much that matters. `truth` is -1 where unknown."""
    columns, inside = truth.max(initial=0) + 2, fragments.labels > 0
    cells = fragments.owner[fragments.labels[inside]] * columns + truth[inside] + 1
    counts = np.bincount(cells, minlength=len(fragments.table) * columns).reshape(-1, columns)
    fractions = counts[pairs].astype(float)  # of the unknown, the background and each nucleus
    fractions[..., 1] *= 0.4  # an outline that is merely too wide still belongs to its nucleus
    fractions /= fractions.sum(axis=2, keepdims=True)
    first, second = fractions.argmax(axis=2)
    size = np.minimum(fragments.table[pairs, AREA].min(axis=0) / (0.2 * diameter**2), 1)
    weights = (
        np.sqrt(size) * fractions.max(axis=2).prod(axis=0) * (fractions[..., 0] < 0.05).all(axis=0)
    )
    weights *= np.where(first != second, 1, np.where(first == 1, 0.2, FALSE_CUT))
    return first != second, weights


def training_batch(seed: int, outlined: list[Outlined], scorer: Scorer) -> Iterator[TrainingBatch]:
    """The boundaries that turn up in one field when `scorer` decides on them, if any do."""
    rng, met = np.random.default_rng(seed), []
    image, truth, diameter = training_field(rng, outlined)
    found = find_foreground(*as_grey(image), diameter, 1, hollow=False)

    def score(
        fragments: Fragments, pairs: LabelImage, boundaries: SumTable
    ) -> NDArray[np.floating]:
        features = boundary_features(found, diameter, fragments, pairs, boundaries)
        met.append(TrainingBatch(features, *answers(truth, diameter, fragments, pairs)))
        return scorer(met[-1], rng)

    split_clumps(found, diameter, score)
    if met:
        features, apart, weights = map(np.concatenate, zip(*met, strict=True))
        # A boundary that stays turns up in every pass, and counts once. Light ones are mostly noise
        # against noise: a few of those, weighted up, teach as much.
        kept = np.unique(features.sum(axis=1, dtype=float), return_index=True)[1]
        kept = kept[weights[kept] > LEAST_WEIGHT * rng.random(len(kept))]
        yield TrainingBatch(features[kept], apart[kept], np.maximum(weights[kept], LEAST_WEIGHT))


def training_batches(seeds: range, outlined: list[Outlined], scorer: Scorer) -> list[TrainingBatch]:
    """A batch from the field of each seed."""
    done = dict(in_parallel(lambda seed: list(training_batch(seed, outlined, scorer)), seeds, None))
    return [batch for seed in seeds for batch in done[seed]]


def learn(batches: list[TrainingBatch]) -> Layers:
    """The weights of a network that is trained on these batches."""
    features, apart, weights = map(np.concatenate, zip(*batches, strict=True))
    centre, spread = features.mean(axis=0), np.maximum(features.std(axis=0), 0.1)
    features -= centre
    features /= spread
    # Each fit goes on from the last, in smaller steps.
    model = MLPClassifier(HIDDEN, alpha=0.1, batch_size=512, random_state=np.random.RandomState(0))
    model.set_params(warm_start=True, max_iter=EPOCHS // 6)
    for rate in np.geomspace(2e-3, 5e-5, 6):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.set_params(learning_rate_init=rate).fit(features, apart, sample_weight=weights)
    print(f"{len(apart):,} boundaries, {apart.mean():.0%} of them true: loss {model.loss_:.3f}")
    model.coefs_[0] /= spread[:, None]
    model.intercepts_[0] -= centre @ model.coefs_[0]
    return list(map(np.vstack, zip(model.coefs_, model.intercepts_, strict=True)))


def main() -> None:
    images = annotated(data_folder() / "segmentation" / "dsb2018", "")[::2]
    outlined = [(dna, truth) for [dna], truth in images]
    # First fragments are merged rightly, in any order; then as the network would, with its errors.
    batches = training_batches(
        range(FIELDS), outlined, lambda x, rng: x.apart - rng.random(len(x.apart))
    )
    first_network = learn(batches)
    batches += training_batches(
        range(FIELDS, 2 * FIELDS), outlined, lambda x, _: log_odds(first_network, x.features)
    )
    np.savez(WEIGHTS, *learn(batches))


if __name__ == "__main__":
    main()
