"""Choosing cells from the whole screen to look at next."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno import classifiers
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.progress import Progress, silent
from napari_cellpheno.project.labels.gates import Gate, restricting_gate
from napari_cellpheno.project.labels.labels import Labels
from napari_cellpheno.project.labels.phenotypes import Phenotype
from napari_cellpheno.project.models.model import Model
from napari_cellpheno.project.models.training_set import TrainingSet
from napari_cellpheno.project.storage.field_files import Cells, Place
from napari_cellpheno.project.storage.records import FieldRecord

# A pool is a fresh sample of the screen, so that a fetch takes as long on any size of screen.
_POOL_CELLS = 12_000
_POOL_FIELDS = 200
_CELLS_PER_FIELD = 2_000


class Fetch(Enum):
    """The kinds of query for cells, with their titles in the gallery."""

    SUGGESTED = "Best to label next"
    RANDOM = "Random"
    PREDICTED = "Predicted as"
    UNCERTAIN = "Most uncertain"
    CONFUSED = "Confused between"
    SIMILAR = "Similar to the selected cell"
    UNLIKE = "Unlike anything labelled"
    EXTREME = "Extremes of the sorted feature"
    LABELLED = "My labels"
    DISPUTED = "Disputed labels"
    SCORED = "Labelled as, but scored as"
    STRAY = "Labels that need review"

    @property
    def phenotypes_needed(self) -> int:
        """How many phenotypes a request of this kind has to name."""
        return {Fetch.PREDICTED: 1, Fetch.CONFUSED: 2, Fetch.SCORED: 2}.get(self, 0)


@dataclass(frozen=True)
class Request:
    """A query for cells.

    Attributes
    ----------
    kind : Fetch
        Which cells.
    count : int
        The most to return.
    phenotypes : tuple of Phenotype
        Those that the kind needs. "My labels" takes one to show just that.
    like : Place, optional
        The cell that "Similar to the selected cell" compares with.
    fields : sequence of FieldRecord, optional
        Where to search; by default, the whole screen.
    seed : int, optional
        Makes the random sampling repeatable.
    gate : Gate, optional
        Search only its unlabelled cells.
    feature : str, optional
        The one whose extremes are wanted.
    highest : bool
        Whether those are its highest values, or its lowest.
    """

    kind: Fetch = Fetch.SUGGESTED
    count: int = 50
    phenotypes: tuple[Phenotype, ...] = ()
    like: Place | None = None
    fields: Sequence[FieldRecord] | None = None
    seed: int | None = None
    gate: Gate | None = None
    feature: str | None = None
    highest: bool = True


@dataclass(frozen=True)
class _Pool:
    """A sample of unlabelled cells that no field's edge cuts, and that no gate leaves out.

    A row of `places` is a field's id and then a point.
    """

    X: NDArray[np.float32]
    places: NDArray[np.int64]

    def take(self, rows: NDArray[np.intp]) -> list[Place]:
        return [Place(field, *map(float, point)) for field, *point in self.places[rows].tolist()]


def _most_per_field(request: Request, fields: int) -> int | None:
    """How many cells a field may add to a pool, or None for all."""
    if request.kind is Fetch.RANDOM:  # it needs few cells, but they should come from many fields
        return 1 + request.count // fields
    if request.kind is Fetch.PREDICTED:
        return None
    return max(_CELLS_PER_FIELD, _POOL_CELLS // fields)


class Fetcher:
    """Answers requests for cells, for one model and one state of the labels."""

    def __init__(self, labels: Labels, examples: TrainingSet, model: Model | None) -> None:
        self._labels = labels
        self._catalog = labels.catalog
        self._examples = examples
        self._model = model
        self._gate = restricting_gate(self._catalog)

    def fetch(self, request: Request, progress: Progress = silent) -> list[Place]:
        """A point in each cell that answers the request, the best cell first."""
        if len(request.phenotypes) < request.kind.phenotypes_needed:
            raise CellphenoError(f'"{request.kind.value}" needs phenotypes. Add some first.')
        if request.kind is Fetch.EXTREME and not request.feature:
            raise CellphenoError('That needs a feature. Choose one under "Sort by".')
        rng = np.random.default_rng(request.seed)
        if request.kind in (Fetch.LABELLED, Fetch.DISPUTED, Fetch.SCORED, Fetch.STRAY):
            wanted = {field.id for field in request.fields or self._catalog.labelled_fields()}
            found = [place for place in self._labelled(request, rng) if place.field_id in wanted]
            return found[: request.count]
        found = []
        for pool in self._pools(request, rng, progress):
            found += pool.take(self._choose(request, pool.X, rng))
            if len(found) >= request.count:
                break
        return found[: request.count]

    def _labelled(self, request: Request, rng: np.random.Generator) -> list[Place]:
        """The labelled cells that answer a request."""
        examples = self._examples
        if request.kind is Fetch.STRAY:
            return [stray.label.place for stray in examples.strays if stray.label.place]
        if request.kind is Fetch.LABELLED:
            ids = np.array([phenotype.id for phenotype in examples.phenotypes], int)[examples.y]
            shown = np.isin(ids, [phenotype.id for phenotype in request.phenotypes] or ids)
            rows = rng.permutation(np.flatnonzero(shown))
        elif request.kind is Fetch.DISPUTED:
            rows = self._validation().disputed()
        else:
            scores = self._validation()
            truth, called = self._classes(request)
            square = scores.scored & (scores.truth == truth) & (scores.predicted == called)
            rows = rng.permutation(np.flatnonzero(square))
        return [examples.places[row] for row in rows]

    def _choose(
        self, request: Request, X: NDArray[np.float32], rng: np.random.Generator
    ) -> NDArray[np.intp]:
        """The rows of a pool's features that answer a request."""
        examples = self._examples
        n = request.count
        match request.kind:
            case Fetch.RANDOM:
                return rng.permutation(len(X))[:n]
            case Fetch.EXTREME:
                order = np.argsort(-X[:, 0] if request.highest else X[:, 0], kind="stable")
                return order[: min(n, np.count_nonzero(~np.isnan(X)))]  # NaN sorts last
            case Fetch.SIMILAR:
                return classifiers.similar_to(X, self._features_at(request.like), n)
            case Fetch.UNLIKE:
                return classifiers.unlike_labelled(X, examples.X, n)
            case Fetch.SUGGESTED:
                estimator = self._needed_model().estimator if self._has_learnt_examples() else None
                return classifiers.suggested(estimator, X, examples.X, examples.y, n)
            case Fetch.UNCERTAIN:
                return classifiers.most_uncertain(self._needed_model().estimator, X, n)
            case Fetch.CONFUSED:
                a, b = self._classes(request)
                return classifiers.confused_between(self._needed_model().estimator, X, a, b, n)
            case _:
                called = self._needed_model().estimator.predict(X)
                return rng.permutation(np.flatnonzero(called == self._classes(request)[0]))

    def _pools(
        self, request: Request, rng: np.random.Generator, progress: Progress
    ) -> Iterator[_Pool]:
        """Successive samples of the screen, from fields in random order, until all are used."""
        if request.fields is None:
            fields = self._catalog.ids_with_cells()
        else:
            fields = [field.id for field in request.fields if field.measured and field.cells]
        features = self._features_for(request)
        most = _most_per_field(request, max(len(fields), 1))
        enough = request.count if request.kind is Fetch.RANDOM else _POOL_CELLS
        gates = [gate for gate in (self._gate, request.gate) if gate]
        parts: list[_Pool] = []
        for done, index in enumerate(rng.permutation(len(fields)), 1):
            progress("Searching the screen", done, len(fields))
            parts.append(
                self._pool_of(self._catalog.field(fields[index]), gates, features, most, rng)
            )
            size = sum(len(part.X) for part in parts)
            if size and (size >= enough or len(parts) >= _POOL_FIELDS or done == len(fields)):
                yield _Pool(np.vstack([p.X for p in parts]), np.vstack([p.places for p in parts]))
                parts = []

    def _features_for(self, request: Request) -> Callable[[Cells], NDArray[np.float32]]:
        """The function that gives the rows by which a request's cells are chosen."""
        if request.kind is Fetch.EXTREME and (feature := request.feature):
            return lambda cells: cells.named([feature])[feature][:, None]
        by_model = request.kind in (Fetch.PREDICTED, Fetch.UNCERTAIN, Fetch.CONFUSED)
        return (self._model if self._model and by_model else self._examples.aligner).features

    def _pool_of(
        self,
        field: FieldRecord,
        gates: Sequence[Gate],
        features: Callable[[Cells], NDArray[np.float32]],
        most: int | None,
        rng: np.random.Generator,
    ) -> _Pool:
        cells = self._catalog.cells(field)
        unlabelled = np.equal(self._labels.on(field).of(cells.numbers.tolist()), 0)
        inside = np.all([gate.contains(cells) for gate in gates], axis=0)
        rows = rng.permutation(np.flatnonzero(unlabelled & ~cells.on_border & inside))[:most]
        places = np.column_stack([np.full(len(rows), field.id), cells.points[rows]])
        return _Pool(features(cells.take(rows)), places)

    def _features_at(self, place: Place | None) -> NDArray[np.float32]:
        if place:
            field = self._catalog.field(place.field_id)
            cells = self._catalog.cells(field)
            row = cells.numbers == self._catalog.cell_at(field, place)
            if row.any():
                return self._examples.aligner.features(cells.take(row))
        raise CellphenoError("Select a cell first, in the gallery or by labelling it on the image.")

    def _has_learnt_examples(self) -> bool:
        return self._model is not None and self._model.has_learnt(self._examples.digest)

    def _needed_model(self) -> Model:
        if self._model is None:
            raise CellphenoError("That needs a model. Label one cell each of two phenotypes first.")
        return self._model

    def _validation(self) -> "classifiers.CrossValidation":
        if self._model is None:
            raise CellphenoError("That needs three labels each of two phenotypes. Label some more.")
        if self._model.validation is None:
            raise CellphenoError(f"That needs cross-validation. {self._model.summary}")
        if not self._has_learnt_examples():
            raise CellphenoError("Labels have changed since this model. Switch to the live one.")
        return self._model.validation

    def _classes(self, request: Request) -> list[int]:
        """The positions of the request's phenotypes among the model's."""
        known = [phenotype.id for phenotype in self._needed_model().phenotypes]
        for phenotype in request.phenotypes:
            if phenotype.id not in known:
                raise CellphenoError(f'The model has not seen "{phenotype.name}". Label one first.')
        return [known.index(phenotype.id) for phenotype in request.phenotypes]
