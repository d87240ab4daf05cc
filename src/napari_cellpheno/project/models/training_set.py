"""The labelled cells as a table to learn from. Only fields whose labels changed are read again."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.project.digests import digest
from napari_cellpheno.project.labels.audit_sample import audited_places
from napari_cellpheno.project.labels.labels import Labels
from napari_cellpheno.project.labels.matching import FieldLabels, Label, Stray, has_whole_label
from napari_cellpheno.project.labels.phenotypes import Phenotype
from napari_cellpheno.project.models.alignment.aligner import (
    Aligner,
    Reference,
    aligned,
    choose_reference,
)
from napari_cellpheno.project.storage.field_files import Place
from napari_cellpheno.project.storage.records import FieldRecord

MOST_FROM_WHOLE_FIELDS = 30_000
"""Beyond this, whole fields each contribute an equal, seeded sample of their cells."""


class CellGroupings(TypedDict):
    """The keywords by which cross-validation is told where cells lie."""

    plates: NDArray[np.intp]
    wells: NDArray[np.intp] | None
    fields: NDArray[np.intp]
    times: NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The labelled cells of a project, as a table to learn from.

    Cells of the audit are never among them, labelled or not.

    Attributes
    ----------
    X : ndarray of float32, shape (cells, features)
        The features, in the order of `columns`, and aligned across plates.
    y : ndarray of int, shape (cells,)
        Each cell's position in `phenotypes`.
    wells : ndarray of int, shape (cells,), or None
        A number for each cell's well; None if no field is in one.
    fields : ndarray of int, shape (cells,)
        A number for each cell's site, which all of its time points share.
    plates, times : ndarray of int, shape (cells,)
        A number for each cell's plate, and for its time point.
    places : list of Place
        A point in each cell.
    columns : tuple of str
        The features' names.
    phenotypes : tuple of Phenotype
        Those with at least one labelled cell.
    strays : list of Stray
        Labels that need review, and are left out.
    audited, sampled_out : int
        How many labelled cells are left out for the audit, and by sampling whole fields.
    aligner : Aligner
        Puts other cells' features on the scale of `X`.
    digest : str
        A hash that changes whenever the labels, the features or their alignment do.
    """

    X: NDArray[np.float32]
    y: NDArray[np.intp]
    wells: NDArray[np.intp] | None
    fields: NDArray[np.intp]
    plates: NDArray[np.intp]
    times: NDArray[np.intp]
    places: list[Place]
    columns: tuple[str, ...]
    phenotypes: tuple[Phenotype, ...]
    strays: list[Stray]
    audited: int
    sampled_out: int
    aligner: Aligner
    digest: str

    @property
    def groupings(self) -> CellGroupings:
        """Where the cells lie, as keywords for `cross_validate` and `learning_curve`."""
        return CellGroupings(
            plates=self.plates, wells=self.wells, fields=self.fields, times=self.times
        )


@dataclass(frozen=True, eq=False)
class _FieldExamples:
    """One field's part of a training set. `key` holds all that it was made from."""

    key: object
    X: NDArray[np.float32]
    phenotype_ids: list[int]
    places: list[Place]
    strays: list[Stray]
    audited: int
    sampled_out: int


class _Labelled(NamedTuple):
    """A measured field, its labels, and the places of its audited cells."""

    field: FieldRecord
    labels: tuple[Label, ...]
    audited: tuple[Place, ...]


class TrainingSetCache:
    """Builds training sets, reading only the fields whose labels have changed."""

    def __init__(self, labels: Labels) -> None:
        self._labels = labels
        self._catalog = labels.catalog
        self._by_field: dict[int, _FieldExamples] = {}
        self._lock = threading.Lock()

    def digest(self, columns: tuple[str, ...], choice: object) -> str:
        """The digest that `examples` would give, without reading the labelled cells."""
        labelled = self._labelled()
        aligner = Aligner(self._catalog, self._reference(labelled), columns)
        return _digest(labelled, choice) + _alignment_digest(labelled, aligner)

    def examples(self, columns: tuple[str, ...], choice: object) -> TrainingSet:
        """The training set with those columns. `choice` stands for `columns` in its digest."""
        labelled = self._labelled()
        whole = sum(has_whole_label(each.labels) for each in labelled)
        most = max(MOST_FROM_WHOLE_FIELDS // max(whole, 1), 1)
        fields = [each.field for each in labelled]
        with self._lock:
            parts = [self._of_field(each, columns, most) for each in labelled]
            self._by_field = {f.id: part for f, part in zip(fields, parts, strict=True)}
        sizes = [len(part.places) for part in parts]
        ids = np.array([each for part in parts for each in part.phenotype_ids], np.intp)
        used, y = np.unique(ids, return_inverse=True)
        known = {phenotype.id: phenotype for phenotype in self._labels.phenotypes.all()}
        wells = _numbered([f"{f.plate_id} {f.well or f.site}" for f in fields], sizes)
        aligner = Aligner(self._catalog, self._reference(labelled), columns)
        rows = (
            aligned(part.X, aligner.alignment(field.plate_id))
            for field, part in zip(fields, parts, strict=True)
        )
        return TrainingSet(
            X=np.vstack([np.empty((0, len(columns)), np.float32), *rows]),
            y=y,
            wells=wells if any(field.well for field in fields) else None,
            fields=_numbered([(f.plate_id, f.well, f.site) for f in fields], sizes),
            plates=_numbered([field.plate_id for field in fields], sizes),
            times=_numbered([field.time for field in fields], sizes),
            places=[place for part in parts for place in part.places],
            columns=columns,
            # A phenotype can be deleted while this runs; the digest then marks the result as old.
            phenotypes=tuple(known.get(i) or Phenotype(i, "?", "#808080") for i in used.tolist()),
            strays=[stray for part in parts for stray in part.strays],
            audited=sum(part.audited for part in parts),
            sampled_out=sum(part.sampled_out for part in parts),
            aligner=aligner,
            digest=_digest(labelled, choice) + _alignment_digest(labelled, aligner),
        )

    def _reference(self, labelled: Sequence[_Labelled]) -> Reference | None:
        return choose_reference(self._catalog, _plate_ids(labelled))

    def _labelled(self) -> list[_Labelled]:
        stored = self._labels.by_field()
        audited = audited_places(self._catalog)
        return [
            _Labelled(field, stored[field.id], audited.get(field.id, ()))
            for field in self._catalog.labelled_fields()
            if field.measured and field.id in stored
        ]

    def _of_field(self, labelled: _Labelled, columns: tuple[str, ...], most: int) -> _FieldExamples:
        field, labels, audited = labelled
        key = (field.features, labels, audited, columns, most)
        cached = self._by_field.get(field.id)
        if cached and cached.key == key:
            return cached
        cell_at = partial(self._catalog.cell_at, field)
        matched = FieldLabels.match(labels, cell_at)
        cells = self._catalog.cells(field)
        ids = np.array(matched.of(cells.numbers.tolist()), np.intp)
        withheld = (ids > 0) & np.isin(cells.numbers, list(map(cell_at, audited)))
        ids[withheld] = 0
        clicked = np.isin(cells.numbers, list(matched.own))
        by_whole = np.flatnonzero((ids > 0) & ~clicked)
        sampled = np.random.default_rng(0).permutation(by_whole)[:most]
        rows = np.union1d(np.flatnonzero((ids > 0) & clicked), sampled)
        places = cells.places(field.id, rows)
        X = cells.matrix(columns, rows)
        left_out = int(withheld.sum()), len(by_whole) - len(sampled)
        return _FieldExamples(key, X, ids[rows].tolist(), places, matched.strays, *left_out)


def _numbered(keys: Sequence[Any], sizes: Sequence[int]) -> NDArray[np.intp]:
    """The rank of each field's key, repeated for each of its cells."""
    rank = {key: number for number, key in enumerate(sorted(set(keys)))}
    return np.array([rank[key] for key in keys], np.intp).repeat(sizes)


def _plate_ids(labelled: Sequence[_Labelled]) -> list[int]:
    return sorted({each.field.plate_id for each in labelled})


def _alignment_digest(labelled: Sequence[_Labelled], aligner: Aligner) -> str:
    """The ending of a training set's digest, which is empty if no labelled plate is altered."""
    digests = [aligner.digest(plate_id) for plate_id in _plate_ids(labelled)]
    return f"+{digest(digests)}" if any(digests) else ""


def without_alignment(training_digest: str) -> str:
    """The digest that a training set would have if its plates were not aligned."""
    return training_digest.partition("+")[0]


def _digest(labelled: Sequence[_Labelled], choice: object) -> str:
    # Without label ids, so that labelling a cell and taking it back leaves a model up to date.
    contents = [(f.id, f.features, sorted(map(_content, labels))) for f, labels, _ in labelled]
    # Drawing an audit takes only unlabelled cells, so that too leaves a model up to date.
    withheld = [
        (place.field_id, place.x, place.y, place.z)
        for _, labels, audited in labelled
        for place in audited
        if has_whole_label(labels) or any(label.place == place for label in labels)
    ]
    return digest(contents, choice, *withheld)


def _content(label: Label) -> list[float]:
    """A label's phenotype id and point."""
    point = (label.place.x, label.place.y, label.place.z) if label.place else ()
    return [label.phenotype_id or 0, *(axis for axis in point if axis is not None)]
