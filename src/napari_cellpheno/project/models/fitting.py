"""Fitting a classifier to a training set, and scoring it."""

from napari_cellpheno import classifiers
from napari_cellpheno.classifiers import alternatives
from napari_cellpheno.parallel import no_inner_threads
from napari_cellpheno.progress import Progress
from napari_cellpheno.project.labels.gates import restricting_gate
from napari_cellpheno.project.models.model import Model, StoredEstimator
from napari_cellpheno.project.models.model_file import Origin
from napari_cellpheno.project.models.training_set import TrainingSet


def fit_model(
    examples: TrainingSet, classifier: str | None, origin: Origin, progress: Progress
) -> Model:
    """A fitted and cross-validated model: the final one if a classifier is named, else the live."""
    from napari_cellpheno.classifiers.evaluation.groupings import Groupings

    name = classifier or "linear"
    entry = alternatives.entry(name)
    X, y, places = examples.X, examples.y, examples.groupings
    groupings = Groupings.of(y, **places)
    groups = groupings.held_out()[1]
    progress(f"Fitting the {entry.title}", 0, 0)
    estimator = entry.make()
    with no_inner_threads:
        if name == "linear":
            estimator, scores = classifiers.retrain(X, y, **places)
        else:
            alternatives.fit(estimator, X, y, groups)
            scores = classifiers.cross_validate(estimator, X, y, **places, progress=progress)
        unfamiliar = classifiers.UnfamiliarCells.learn(X, y, groups)
    return Model(
        StoredEstimator(name, *alternatives.pack(name, estimator, X, y, groups), estimator),
        final=classifier is not None,
        phenotypes=examples.phenotypes,
        columns=examples.columns,
        origin=origin,
        validation=scores,
        obstacle=None if scores else groupings.obstacle(),
        unfamiliar=unfamiliar,
        reference=examples.aligner.reference,
        aligner=examples.aligner,
        gate=restricting_gate(examples.aligner.catalog),
    )
