"""Predictions for the control wells that a model learnt from, by models that did not.

A model is too sure of its own examples, which would flatter Z′ and make ordinary wells hits.
"""

import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from napari_cellpheno import classifiers
from napari_cellpheno.classifiers import alternatives
from napari_cellpheno.classifiers.folds import assign_folds, encode
from napari_cellpheno.files import WriteError, replacing
from napari_cellpheno.progress import Progress, reported
from napari_cellpheno.project.digests import digest
from napari_cellpheno.project.models.model import Model, Prediction
from napari_cellpheno.project.models.training_set import TrainingSet
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.records import FieldRecord


def held_out_predictions(
    catalog: Catalog,
    model: Model,
    examples: TrainingSet,
    wells: Sequence[Sequence[FieldRecord]],
    progress: Progress,
) -> dict[int, Prediction]:
    """Predictions by field id, each from a model that did not learn from the field's well.

    `wells` lists the fields of each well that holds examples. A well is absent from the result if
    some phenotype would have no example left without its fold.
    """
    aligner = examples.aligner
    fields = [[(f.id, f.features, aligner.digest(f.plate_id)) for f in well] for well in wells]
    path = catalog.folder / "models" / "held-out.npz"
    key = digest(model.digest, examples.digest, fields)
    kept = _load(path, key)
    if kept is not None:
        return kept
    well_of = {field.id: number for number, well in enumerate(wells) for field in well}
    well = np.array([well_of.get(place.field_id, -1) for place in examples.places])
    fold = np.full(len(well), -1)
    fold[well >= 0] = assign_folds(encode(examples.y[well >= 0]), well[well >= 0])
    labelled = [phenotype.id for phenotype in examples.phenotypes]
    if not {phenotype.id for phenotype in model.phenotypes} <= set(labelled):
        return {}
    order = [labelled.index(phenotype.id) for phenotype in model.phenotypes]
    found = {}
    for number in reported(range(fold.max() + 1), "Holding out control wells", progress):
        rows = (fold != number) & np.isin(examples.y, order)
        X, y = examples.X[rows], np.argsort(order)[encode(examples.y[rows])]
        if len(np.unique(y)) < len(order):
            continue
        in_wells = None if examples.wells is None else examples.wells[rows]
        groups = classifiers.choose_groups(y, in_wells, examples.fields[rows])[1]
        estimator = alternatives.fit(alternatives.entry(model.fitted.name).make(), X, y, groups)
        detector = model.unfamiliar and classifiers.UnfamiliarCells.learn(X, y, groups)
        for held_out in np.unique(well[fold == number]):
            for field in wells[held_out]:
                if field.cells:
                    features = aligner.features(catalog.cells(field))
                    found[field.id] = Prediction(
                        estimator.predict_proba(features).astype(np.float32),
                        detector.unfamiliarity(features) if detector else None,
                    )
    _save(path, key, found)
    return found


def _load(path: Path, key: str) -> dict[int, Prediction] | None:
    """The cached predictions, or None if they are missing, damaged or for another key."""
    with (
        suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
        path.open("rb") as file,
        np.load(file, allow_pickle=False) as kept,
    ):
        if kept["key"] == key:
            ids = filter(str.isdecimal, kept)
            return {int(n): Prediction(kept[n], kept.get(f"{n} unfamiliarity")) for n in ids}
    return None


def _save(path: Path, key: str, found: dict[int, Prediction]) -> None:
    """Cache the predictions if the project can be written to. A read-only one does without."""
    with suppress(WriteError), replacing(path) as partial, partial.open("wb") as written:
        by_name: dict[str, Any] = {}
        for field_id, (posteriors, unfamiliarity, _) in found.items():
            by_name[str(field_id)] = posteriors
            if unfamiliarity is not None:
                by_name[f"{field_id} unfamiliarity"] = unfamiliarity
        np.savez(written, allow_pickle=False, key=key, **by_name)
