"""A fitted classifier with all that is needed to use it again, and its file."""

import dataclasses
import zipfile
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pydantic
from numpy.typing import NDArray

from napari_cellpheno import classifiers
from napari_cellpheno.classifiers import alternatives
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.files import replacing
from napari_cellpheno.parallel import no_inner_threads
from napari_cellpheno.project.digests import digest, digest_arrays
from napari_cellpheno.project.labels.phenotypes import Phenotype
from napari_cellpheno.project.models.accuracy import describe
from napari_cellpheno.project.recipe import Optics, Recipe, SegmenterId
from napari_cellpheno.project.storage.field_files import Cells

MODEL_FORMAT_VERSION = 2

_VALIDATION_ARRAYS = ("classes", "truth", "probabilities", "scored", "units")
_LARGEST_BYTES = 4 << 30


@dataclass(frozen=True)
class Origin:
    """What a model was made from. `labels` is None for a model brought from another project."""

    project: str
    labels: str | None
    recipe: Recipe
    optics: Optics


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


class _Header(pydantic.BaseModel):
    """The contents of `model.json` in a model's file."""

    format: int
    classifier: str
    final: bool
    phenotypes: tuple[Phenotype, ...]
    columns: tuple[str, ...]
    origin: Origin
    estimator: dict[str, Any]
    validation: tuple[Literal["wells", "fields", "cells"], int] | None
    across_plates: tuple[Literal["plates"], int] | None = None
    obstacle: str | None = None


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
    """

    fitted: StoredEstimator
    final: bool
    phenotypes: tuple[Phenotype, ...]
    columns: tuple[str, ...]
    origin: Origin
    validation: "classifiers.CrossValidation | None"
    obstacle: str | None = None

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

    @cached_property
    def digest(self) -> str:
        """A hash of all that decides its predictions."""
        return digest(self.fitted.digest, self.columns)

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
        if not len(cells):
            return np.empty((0, len(self.phenotypes)), np.float32)
        estimator = self.estimator
        with no_inner_threads:
            return np.asarray(estimator.predict_proba(cells.matrix(self.columns)), np.float32)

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
        return self.origin.labels in (None, labels_digest)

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
        arrays = self.fitted.arrays
        members: dict[str, Any] = {f"estimator.{name}": array for name, array in arrays.items()}
        scores = self.validation
        by_plate = scores and scores.across_plates
        for part, each in {"validation": scores, "across_plates": by_plate}.items():
            if each:
                members |= {f"{part}.{name}": getattr(each, name) for name in _VALIDATION_ARRAYS}
        header = _Header(
            format=MODEL_FORMAT_VERSION,
            classifier=self.fitted.name,
            final=self.final,
            phenotypes=self.phenotypes,
            columns=self.columns,
            origin=self.origin,
            estimator=self.fitted.description,
            validation=(scores.held_out, scores.folds) if scores else None,
            across_plates=(by_plate.held_out, by_plate.folds) if by_plate else None,
            obstacle=self.obstacle,
        )
        with replacing(path) as partial:
            with partial.open("wb") as file:
                np.savez(file, allow_pickle=False, **members)
            with zipfile.ZipFile(partial, "a") as archive:
                archive.writestr("model.json", header.model_dump_json(indent=1))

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
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _LARGEST_BYTES:
                raise ValueError("it unpacks to more than 4 GB")
            text = archive.read("model.json")
        if _Version.model_validate_json(text).format > MODEL_FORMAT_VERSION:
            raise ValueError("a newer napari-cellpheno saved it; upgrade to open it")
        header = _migrated(_Header.model_validate_json(text))
        with np.load(path, allow_pickle=False) as members:
            parts: dict[str, dict[str, NDArray[Any]]] = defaultdict(dict)
            for member in members:
                part, _, name = member.partition(".")
                parts[part][name] = members[member]
        by_plate = header.across_plates and classifiers.CrossValidation(
            *header.across_plates, *(parts["across_plates"][name] for name in _VALIDATION_ARRAYS)
        )
        validation = header.validation and classifiers.CrossValidation(
            *header.validation,
            *(parts["validation"][name] for name in _VALIDATION_ARRAYS),
            across_plates=by_plate,
        )
        fitted = StoredEstimator(header.classifier, header.estimator, parts["estimator"])
        if header.estimator["classes"] != list(range(len(header.phenotypes))):
            raise ValueError("its phenotypes do not match its classes")
        return cls(
            fitted,
            header.final,
            header.phenotypes,
            header.columns,
            header.origin,
            validation,
            header.obstacle,
        )


def _migrated(header: _Header) -> _Header:
    """A header in today's format. Format 1 did not say what made imported masks."""
    origin = header.origin
    if header.format == 1 and origin.recipe.given:
        segmenter = SegmenterId(kind="unknown", name=origin.project, description="imported masks")
        recipe = origin.recipe.changed(segmenter=segmenter)
        header.origin = dataclasses.replace(origin, recipe=recipe)
    return header


class _Version(pydantic.BaseModel):
    """The one part of `model.json` that every format has."""

    format: int
