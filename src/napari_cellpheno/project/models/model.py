"""A fitted classifier with all that is needed to use it again, and its file."""

import dataclasses
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self, get_args

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno import classifiers, segmentation
from napari_cellpheno.classifiers import alternatives
from napari_cellpheno.classifiers.alignment import Profile
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.parallel import no_inner_threads
from napari_cellpheno.project.digests import digest, digest_arrays
from napari_cellpheno.project.labels.gates import Gate, restricting_gate
from napari_cellpheno.project.labels.phenotypes import Phenotype
from napari_cellpheno.project.models.accuracy import describe
from napari_cellpheno.project.models.alignment.aligner import Aligner, Reference
from napari_cellpheno.project.models.alignment.profiles import Population
from napari_cellpheno.project.models.model_file import (
    Arrays,
    Header,
    Origin,
    read_model,
    write_model,
)
from napari_cellpheno.project.models.training_set import without_alignment
from napari_cellpheno.project.recipe import Optics, Recipe
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.field_files import Cells
from napari_cellpheno.results.stats.calls import Calls

_VALIDATION_ARRAYS = ("classes", "truth", "probabilities", "scored", "units")


class Prediction(NamedTuple):
    """What a model says of some cells.

    `unfamiliarity` is above 1 for a cell unlike anything labelled; None if the model cannot tell.
    `outside` marks the cells that a gate keeps from being classified; None if no gate does.
    """

    posteriors: NDArray[np.float32]
    unfamiliarity: NDArray[np.float32] | None = None
    outside: NDArray[np.bool_] | None = None

    @property
    def calls(self) -> Calls:
        unfamiliar = None if self.unfamiliarity is None else self.unfamiliarity > 1
        return Calls.of(self.posteriors)._replace(unfamiliar=unfamiliar, outside=self.outside)

    def blanked(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        """Values with a row for each cell, and NaN in those of cells that are not classified."""
        return values if self.outside is None else np.where(self.outside, np.nan, values.T).T


@dataclass(eq=False)
class StoredEstimator:
    """An estimator in its stored form: JSON and plain arrays.

    It is unpacked on first use, since some classifiers have to be fitted again for that.
    """

    name: str
    description: dict[str, Any]
    arrays: dict[str, NDArray[Any]]
    unpacked: Any = None

    @property
    def estimator(self) -> Any:
        """The scikit-learn estimator."""
        if self.unpacked is None:
            unpack = alternatives.unpack  # loads the libraries that are then limited
            with no_inner_threads:
                self.unpacked = unpack(self.description, self.arrays)
        return self.unpacked

    @cached_property
    def digest(self) -> str:
        return digest(self.description, digest_arrays(self.arrays))


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted classifier, with the phenotypes, features and recipe that it applies to.

    Attributes
    ----------
    fitted : StoredEstimator
        The estimator in its stored form. Its classes are positions in `phenotypes`.
    final : bool
        True for a final or imported model, False for the live one.
    phenotypes : tuple of Phenotype
        What it tells apart.
    columns : tuple of str
        The features that it reads, in order.
    origin : Origin
        The project, labels, recipe and optics that it was made from.
    validation : CrossValidation or None
        Its scores on held-out labels, with classes as positions in `phenotypes`. None if the
        labels allow no honest score.
    obstacle : str or None
        Why they allow none, and what to label.
    unfamiliar : UnfamiliarCells or None
        Its detector of cells unlike anything labelled. None with fewer than twenty labels.
    reference : Reference or None
        The plate that others are aligned to. With None, it reads features as they are stored.
    aligner : Aligner or None
        Aligns the plates of the project that the model came from. None for one read from a file.
    gate : Gate or None
        That project's gate outside which cells are not classified. It is not saved with the model.
    segmenter : TaughtSegmenter or None
        The taught segmenter that its recipe names, in a model from `load_model`.
    """

    fitted: StoredEstimator
    final: bool
    phenotypes: tuple[Phenotype, ...]
    columns: tuple[str, ...]
    origin: Origin
    validation: "classifiers.CrossValidation | None"
    obstacle: str | None = None
    unfamiliar: "classifiers.UnfamiliarCells | None" = None
    reference: Reference | None = None
    aligner: Aligner | None = None
    gate: Gate | None = None
    segmenter: "segmentation.TaughtSegmenter | None" = None

    @property
    def estimator(self) -> Any:
        """The scikit-learn estimator, which takes features in the order of `columns`."""
        return self.fitted.estimator

    @property
    def title(self) -> str:
        """Its name on screen, such as "final RBF SVM"."""
        role = "final" if self.final else "live"
        if self.origin.labels is None:
            role = "imported"
        return f"{role} {alternatives.entry(self.fitted.name).title}"

    @property
    def summary(self) -> str:
        """The cross-validation in words, or why there is none."""
        if self.validation is None:
            return self.obstacle or "Its accuracy is unknown. Train it again to see why."
        return describe(self.validation, [phenotype.name for phenotype in self.phenotypes])

    @property
    def alignment(self) -> str:
        """How its project's plates are aligned for it, in words. Empty if none is."""
        return self.aligner.summary() if self.aligner else ""

    @cached_property
    def digest(self) -> str:
        """A hash of all that decides its predictions, given the aligned features."""
        detector = [digest_arrays(self.unfamiliar.to_arrays())] if self.unfamiliar else []
        return digest(self.fitted.digest, self.columns, *detector)

    def for_project(self, catalog: Catalog) -> Self:
        """A copy that aligns a project's plates, by their controls as they are marked now."""
        origin = self.origin
        is_own = origin.labels is not None and origin.project == catalog.setting("identity")
        aligner = Aligner(catalog, self.reference, self.columns, is_own=is_own)
        return dataclasses.replace(self, aligner=aligner, gate=restricting_gate(catalog))

    def portable(self) -> Self:
        """A copy that needs no open project, since it holds its reference plate's profiles."""
        reference = self.aligner.portable_reference() if self.aligner else self.reference
        return dataclasses.replace(self, reference=reference, aligner=None, gate=None)

    def features(self, cells: Cells) -> NDArray[np.float32]:
        """The features that the estimator reads, aligned to the reference plate.

        Parameters
        ----------
        cells : Cells
            Measured cells, as from `project.catalog.cells(field)`.

        Returns
        -------
        ndarray of float32, shape (cells, features)
            In the order of `columns`.
        """
        return self.aligner.features(cells) if self.aligner else cells.matrix(self.columns)

    def probabilities(self, cells: Cells) -> NDArray[np.float32]:
        """Each cell's probability of being each phenotype.

        Parameters
        ----------
        cells : Cells
            Measured cells, as from `project.catalog.cells(field)`.

        Returns
        -------
        ndarray of float32, shape (cells, phenotypes)
            Posterior probabilities, in the order of `phenotypes`. Each row sums to 1.
        """
        return self.posteriors(self.features(cells))

    def posteriors(self, X: NDArray[np.float32]) -> NDArray[np.float32]:
        """`probabilities`, from rows of `features`."""
        if not len(X):
            return np.empty((0, len(self.phenotypes)), np.float32)
        estimator = self.estimator
        with no_inner_threads:
            return np.asarray(estimator.predict_proba(X), np.float32)

    def predict(self, X: NDArray[np.float32]) -> Prediction:
        """The posteriors and the unfamiliarity of rows of `features`."""
        with no_inner_threads:
            unfamiliarity = self.unfamiliar.unfamiliarity(X) if self.unfamiliar else None
        return Prediction(self.posteriors(X), unfamiliarity)

    def classify(self, cells: Cells) -> Prediction:
        """`predict`, from measured cells, of which those outside its `gate` are marked."""
        return self.predict(self.features(cells))._replace(outside=self.outside(cells))

    def outside(self, cells: Cells) -> NDArray[np.bool_] | None:
        """Which cells are outside its `gate`; None if it has none."""
        return ~self.gate.contains(cells) if self.gate else None

    def can_read(self, cells: Cells) -> bool:
        """Whether cells have every feature that the model needs.

        Parameters
        ----------
        cells : Cells
            Measured cells.

        Returns
        -------
        bool
            False if, say, they were measured again with fewer families.
        """
        return set(self.columns) <= set(cells.columns)

    def is_current(self, labels_digest: str) -> bool:
        """Whether the model is up to date with a state of the labels.

        Parameters
        ----------
        labels_digest : str
            The `digest` of a `TrainingSet`.

        Returns
        -------
        bool
            True if it learnt from those labels, or was imported.
        """
        if self.reference is None:
            labels_digest = without_alignment(labels_digest)
        return self.origin.labels in (None, labels_digest)

    def has_learnt(self, labels_digest: str) -> bool:
        """`is_current`, but False for an imported model."""
        return self.origin.labels is not None and self.is_current(labels_digest)

    def incompatibility(self, recipe: Recipe, optics: Optics) -> str | None:
        """Why cells measured that way cannot be classified by this model; None if they can."""
        if difference := optics.mismatch(self.origin.optics):
            return f"these images have {difference}"
        if optics.channels != self.origin.optics.channels:
            return f"these images have their channels in the order {', '.join(optics.channels)}"
        if differences := "; ".join(recipe.differences(self.origin.recipe)):
            return f"these cells were measured with {differences}"
        return None

    def renamed(self, present: Iterable[Phenotype]) -> Self:
        """A copy with the names and colours that its phenotypes have now.

        Parameters
        ----------
        present : iterable of Phenotype
            The project's phenotypes, which are matched by id.

        Returns
        -------
        Model
            The same classifier. A phenotype that is gone has "(deleted)" after its name.
        """
        by_id = {phenotype.id: phenotype for phenotype in present}
        phenotypes = (
            by_id.get(old.id) or dataclasses.replace(old, name=f"{old.name} (deleted)")
            for old in self.phenotypes
        )
        return dataclasses.replace(self, phenotypes=tuple(phenotypes))

    def save(self, path: Path) -> None:
        """Write the model to a file of JSON and plain arrays, with no pickle.

        Parameters
        ----------
        path : Path
            An .npz file, which is replaced atomically.
        """
        parts = {"estimator": self.fitted.arrays}
        scores = self.validation
        by_plate = scores and scores.across_plates
        for part, each in {"validation": scores, "across_plates": by_plate}.items():
            if each:
                parts[part] = {name: getattr(each, name) for name in _VALIDATION_ARRAYS}
        if self.segmenter:
            parts["segmenter"] = self.segmenter.to_arrays()
        if self.unfamiliar:
            parts["unfamiliar"] = self.unfamiliar.to_arrays()
        if reference := self.portable().reference:
            parts["reference"] = {name: np.array(p) for name, p in reference.profiles.items()}
        header = Header(
            classifier=self.fitted.name,
            final=self.final,
            phenotypes=self.phenotypes,
            columns=self.columns,
            origin=self.origin,
            estimator=self.fitted.description,
            validation=(scores.held_out, scores.folds) if scores else None,
            across_plates=(by_plate.held_out, by_plate.folds) if by_plate else None,
            obstacle=self.obstacle,
            reference=(reference.plate_id, reference.name) if reference else None,
            conditions=reference.conditions if reference else {},
        )
        write_model(path, header, parts)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a model's file.

        Parameters
        ----------
        path : Path
            A file written by `save`.

        Returns
        -------
        Model
            The model, with its phenotypes as they were named when it was saved.

        Raises
        ------
        CellphenoError
            If the file is missing, damaged, or from a newer release.
        """
        try:
            return cls._load(path)
        except (OSError, ValueError, KeyError, EOFError, MemoryError, zipfile.BadZipFile) as error:
            cause = str(error).splitlines()[0].rstrip(".")
            raise CellphenoError(
                f"Cannot read {path} as a model ({cause}). Give a file saved by "
                "`cellpheno export PROJECT --model FILE`, or train again."
            ) from error

    @classmethod
    def _load(cls, path: Path) -> Self:
        header, parts = read_model(path)
        if header.estimator["classes"] != list(range(len(header.phenotypes))):
            raise ValueError("its phenotypes do not match its classes")
        detector, taught = parts.get("unfamiliar"), parts.get("segmenter")
        if detector and detector["axes"].shape[:-1] != (len(header.columns),):
            raise ValueError("its arrays do not match its features")
        return cls(
            StoredEstimator(header.classifier, header.estimator, parts["estimator"]),
            header.final,
            header.phenotypes,
            header.columns,
            header.origin,
            _validation(header, parts),
            header.obstacle,
            classifiers.UnfamiliarCells.from_arrays(detector) if detector else None,
            _reference(header, parts["reference"]),
            segmenter=segmentation.TaughtSegmenter.from_arrays(taught) if taught else None,
        )


def _validation(header: Header, parts: dict[str, Arrays]) -> "classifiers.CrossValidation | None":
    """The stored cross-validation."""
    by_plate = header.across_plates and classifiers.CrossValidation(
        *header.across_plates, **_arrays(parts["across_plates"])
    )
    scores = header.validation and classifiers.CrossValidation(
        *header.validation, **_arrays(parts["validation"])
    )
    return scores and dataclasses.replace(scores, across_plates=by_plate)


def _arrays(part: Arrays) -> dict[str, Any]:
    return {name: part[name] for name in _VALIDATION_ARRAYS}


def _reference(header: Header, arrays: Arrays) -> Reference | None:
    """The stored reference plate."""
    if any(each.shape != (len(Profile._fields), len(header.columns)) for each in arrays.values()):
        raise ValueError("its arrays do not match its features")
    profiles = {name: Profile(*arrays[name]) for name in get_args(Population) if name in arrays}
    return header.reference and Reference(*header.reference, profiles, header.conditions)
