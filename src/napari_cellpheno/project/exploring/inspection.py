"""One cell's measurements, beside the screen's, and what in them speaks for its phenotype."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_cellpheno.parallel import no_inner_threads
from napari_cellpheno.project.labels.gates import Gate
from napari_cellpheno.project.labels.phenotypes import Phenotype
from napari_cellpheno.project.models.model import Model
from napari_cellpheno.project.models.training_set import TrainingSet
from napari_cellpheno.project.storage.field_files import Cells
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.results.feature_names import ChannelNames, everyday_name, search_features
from napari_cellpheno.results.readouts import ReadoutChoices


class Inspection(NamedTuple):
    """What is known of one cell, from `project.explore.inspect`.

    Attributes
    ----------
    field, number
        Where it is.
    label : Phenotype or None
        What the user said it is.
    likeliest : list of (Phenotype, float)
        The two most probable phenotypes and their probabilities; none if it is not classified.
    gates : list of Gate
        Those that it is in.
    table : DataFrame
        A row for each `Feature`, with its `Name`, `Value` and `Percentile` among the screen's
        cells. `Evidence` is how much the log odds of the first phenotype against the second would
        fall if that feature alone were typical of the second. The strongest comes first.
    """

    field: FieldRecord
    number: int
    label: Phenotype | None
    likeliest: list[tuple[Phenotype, float]]
    gates: list[Gate]
    table: pd.DataFrame

    def summary(self) -> str:
        """The cell's place, label, call and gates, in words."""
        words = [f"Cell {self.number} of {self.field}."]
        if self.label:
            words.append(f"You labelled it {self.label.name}.")
        if self.likeliest:
            (best, high), (rival, low) = self.likeliest
            words.append(f"Predicted {best.name} ({high:.0%}), before {rival.name} ({low:.0%}).")
        if self.gates:
            words.append(f"In the gates: {', '.join(gate.name for gate in self.gates)}.")
        return " ".join(words)


def measurements(
    cell: Cells, others: dict[str, NDArray[np.float32]], channels: ChannelNames
) -> pd.DataFrame:
    """A cell's features, the most usual first, with their percentiles among other cells' values."""
    features = search_features(ReadoutChoices(cell.columns).features)
    values = np.concatenate(list(cell.named(features).values()))
    screen = np.array([others[name] for name in features])
    below = ((screen < values[:, None]).sum(axis=1) + (screen <= values[:, None]).sum(axis=1)) / 2
    defined = np.maximum((~np.isnan(screen)).sum(axis=1), 1)
    return pd.DataFrame(
        {
            "Feature": features,
            "Name": [everyday_name(name, channels) for name in features],
            "Value": values,
            "Percentile": np.where(np.isnan(values), np.nan, 100 * below / defined),
        }
    )


def explain(
    model: Model, cell: Cells, examples: TrainingSet
) -> tuple[list[tuple[Phenotype, float]], dict[str, float]]:
    """A cell's two most probable phenotypes, and each feature's evidence for the first.

    Any classifier can be asked in this way. For the linear SVM the parts add up exactly.
    """
    x = model.features(cell)
    probabilities = model.posteriors(x)[0]
    best, rival = np.argsort(-probabilities, kind="stable")[:2].tolist()
    changed = x.repeat(1 + x.shape[1], axis=0)
    np.fill_diagonal(changed[1:], _typical(model, model.phenotypes[rival], examples))
    estimator = model.estimator
    with no_inner_threads:
        logs = np.log(np.asarray(estimator.predict_proba(changed), float).clip(1e-300))
    odds = logs[:, best] - logs[:, rival]
    likeliest = [(model.phenotypes[at], float(probabilities[at])) for at in (best, rival)]
    return likeliest, dict(zip(model.columns, (odds[0] - odds[1:]).tolist(), strict=True))


def _typical(model: Model, phenotype: Phenotype, examples: TrainingSet) -> NDArray[np.float32]:
    """The medians of a phenotype's labelled cells. Without any NaN, which a model imputes."""
    ids = [each.id for each in examples.phenotypes]
    is_own = model.origin.labels is not None and model.columns == examples.columns
    if not (is_own and phenotype.id in ids):
        return np.full(len(model.columns), np.nan, np.float32)
    labelled = examples.X[examples.y == ids.index(phenotype.id)]
    ordered = np.sort(labelled[:: 1 + len(labelled) // 1000], axis=0)  # NaN comes last
    defined = np.count_nonzero(~np.isnan(ordered), axis=0)
    middle = np.take_along_axis(ordered, np.stack([(defined - 1) // 2, defined // 2]), axis=0)
    return np.asarray(middle.mean(axis=0), np.float32)
