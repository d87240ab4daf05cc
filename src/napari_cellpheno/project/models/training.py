"""Fitting, keeping and finding a project's two models: the live one and the final one."""

import dataclasses
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from napari_cellpheno import classifiers, features
from napari_cellpheno.classifiers import alternatives
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.parallel import no_inner_threads
from napari_cellpheno.progress import Progress, silent
from napari_cellpheno.project.digests import digest_files
from napari_cellpheno.project.labels.labels import Labels
from napari_cellpheno.project.models.model import Model, Origin, StoredEstimator
from napari_cellpheno.project.models.training_set import TrainingSet, TrainingSetCache
from napari_cellpheno.project.recipe import Recipe
from napari_cellpheno.wording import first_few


class TooFewLabels(CellphenoError):
    """Fewer than two phenotypes have a labelled cell."""


class Models:
    def __init__(self, labels: Labels) -> None:
        self._labels = labels
        self._catalog = labels.catalog
        self._examples = TrainingSetCache(labels)
        self._load = lru_cache(maxsize=2)(lambda path, version: Model.load(path))

    @property
    def ignored(self) -> dict[str, Any]:
        """The "families" and "channels" that are measured but not learnt from; and any "but"."""
        return self._catalog.setting("ignored") or {"families": [], "channels": []}

    def ignore(
        self, *, families: Sequence[str] = (), channels: Sequence[str] = (), but: str | None = None
    ) -> None:
        """Leave features out of training; with `but`, all but a published set such as SLF8."""
        ignored: dict[str, Any] = {"families": list(families), "channels": list(channels)}
        ignored |= {"but": but} if but else {}
        self._columns(ignored)
        self._catalog.set_setting("ignored", ignored)

    def columns(self) -> tuple[str, ...]:
        """The features that models learn from."""
        return self._columns(self.ignored)

    def _columns(self, ignored: dict[str, Any]) -> tuple[str, ...]:
        recipe, optics = self._catalog.recipe, self._catalog.optics
        if recipe.table:
            return tuple(features.feature_columns(self._catalog.setting("table_columns")))
        families = tuple(f for f in recipe.features.families if f not in ignored["families"])
        kept = recipe.with_settings(families=families) if families else None
        if kept and (columns := _learnable(kept, optics.channels, tuple(ignored["channels"]))):
            return (
                tuple(features.feature_set(columns, but))
                if (but := ignored.get("but"))
                else columns
            )
        raise CellphenoError(
            "That leaves no feature to learn from. Keep one more family or channel."
        )

    def examples(self) -> TrainingSet:
        return self._examples.examples(self._columns(ignored := self.ignored), ignored)

    def fit(
        self, examples: TrainingSet, classifier: str | None, progress: Progress = silent
    ) -> Model:
        """Fit and cross-validate a final classifier, or with None the live one, unsaved."""
        name = classifier or "linear"
        entry = alternatives.entry(name)
        if len(examples.phenotypes) < 2:
            raise self._too_few(examples)
        X, y, wells, fields = examples.X, examples.y, examples.wells, examples.fields
        identity, catalog = self._catalog.setting("identity"), self._catalog
        origin = Origin(identity, examples.digest, catalog.recipe, catalog.optics)
        groups = classifiers.choose_groups(y, wells, fields)[1]
        progress(f"Fitting the {entry.title}", 0, 0)
        estimator = entry.make()
        with no_inner_threads:
            if name == "linear":
                estimator, scores = classifiers.retrain(X, y, wells=wells, fields=fields)
            else:
                alternatives.fit(estimator, X, y, groups)
                progress(f"Cross-validating the {entry.title}", 0, 0)
                scores = classifiers.cross_validate(estimator, X, y, wells=wells, fields=fields)
        fitted = StoredEstimator(name, *alternatives.pack(name, estimator, X, y, groups), estimator)
        final = classifier is not None
        return Model(fitted, final, examples.phenotypes, examples.columns, origin, scores)

    def _too_few(self, examples: TrainingSet) -> TooFewLabels:
        if waiting := [field for field in self._catalog.labelled_fields() if not field.measured]:
            return TooFewLabels(
                f"{len(waiting)} labelled fields are not measured. "
                "Segment and measure the plate first."
            )
        if examples.phenotypes:
            return TooFewLabels(
                f'Only "{examples.phenotypes[0].name}" has labelled cells. '
                "Label at least one cell of a second phenotype."
            )
        return TooFewLabels("No cell is labelled. Label at least one each of two phenotypes.")

    def path(self, *, final: bool) -> Path:
        return self._catalog.folder / "models" / ("final.npz" if final else "linear.npz")

    def keep(self, model: Model) -> None:
        model.save(self.path(final=model.final))

    def saved(self, *, final: bool) -> Model | None:
        """The kept model of that kind, unless the cells have since been measured another way."""
        path = self.path(final=final)
        if not path.exists():
            return None
        model = self._load(path, digest_files([path]))
        if model.incompatibility(self._catalog.recipe, self._catalog.optics):
            return None
        return model.renamed(self._labels.phenotypes.all())

    def best(self) -> Model | None:
        """The model that results come from: the final one, else the live one."""
        return self.saved(final=True) or self.saved(final=False)

    def required(self) -> Model:
        if model := self.best():
            return model
        stale = any(self.path(final=final).exists() for final in (True, False))
        cause = "was measured again since it was trained" if stale else "has no model yet"
        raise CellphenoError(
            f"{self._catalog.folder} {cause}. Train one: `cellpheno train PROJECT --final`."
        )

    def is_current(self, model: Model) -> bool:
        """Whether the model has learnt from the labels as they are now."""
        return model.origin.labels in (None, self._examples.digest(self.ignored))

    def caveats(self) -> list[str]:
        """What a reader of the results must know about them."""
        caveats = []
        model = self.best()
        if model is None:
            caveats.append("No model fits these cells yet, so none has a phenotype. Train one.")
        elif not self.is_current(model):
            caveats.append(f"The {model.title} is out of date: labels have changed. Fit it again.")
        if failed := [field for field in self._catalog.fields() if field.state == "failed"]:
            caveats.append(f"These fields failed and are left out: {first_few(failed)}.")
        return caveats

    def adopt(self, model: Model, source: Path, *, same_segmenter: bool = False) -> Model:
        """Make another project's model the final one here. Phenotypes are matched by name.

        With `same_segmenter`, the user vouches that both projects' imported masks were made alike.
        """
        if source.resolve().parent == self.path(final=True).parent:
            model = model.renamed(self._labels.phenotypes.all())
        recipe, theirs = self._catalog.recipe, model.origin.recipe.segmenter
        if same_segmenter and recipe.given and model.origin.recipe.given:
            segmenter = recipe.segmenter.also_known_as(theirs.name, *theirs.aliases)
            recipe = recipe.changed(segmenter=segmenter)
        if reason := model.incompatibility(recipe, self._catalog.optics):
            remedy = self._remedy(model, recipe)
            raise CellphenoError(f"The model {source} does not apply: {reason}. {remedy}")
        self._catalog.set_recipe(recipe)
        identity, known = self._catalog.setting("identity"), self._labels.phenotypes
        # Even a copy of this project may have given its ids to other phenotypes.
        with self._labels.history.step(f"Add the phenotypes of {source.name}") as edit:
            phenotypes = tuple(known.add_within(edit, each.name) for each in model.phenotypes)
        if (model.origin.project, model.phenotypes) != (identity, phenotypes):
            origin = dataclasses.replace(model.origin, project=identity, labels=None)
            model = dataclasses.replace(model, phenotypes=phenotypes, origin=origin)
        model.save(self.path(final=True))
        return model.renamed(self._labels.phenotypes.all())

    def _remedy(self, model: Model, recipe: Recipe) -> str:
        """What to do about a model that does not apply to cells measured by `recipe`."""
        theirs = model.origin.recipe
        if model.incompatibility(theirs, self._catalog.optics):
            return "Train a model on images like these."
        if recipe.segmenter.is_same(theirs.segmenter) or not (recipe.given or theirs.given):
            return "Measure them its way: `cellpheno run PLATE -o PROJECT --like MODEL`."
        remedy = "Outline them its way, or train a model on these outlines."
        if recipe.given and theirs.given:
            remedy += (
                " If one program with the same settings made both projects' masks, say so with "
                "--same-segmenter (in Python, same_segmenter=True)."
            )
        return remedy


@lru_cache(maxsize=8)
def _learnable(
    recipe: Recipe, channels: tuple[str, ...], ignored: tuple[str, ...]
) -> tuple[str, ...]:
    """The features of a recipe that read no ignored channel."""
    columns = recipe.declared_columns(channels)
    kept = (column.name for column in columns if set(column.channels).isdisjoint(ignored))
    return tuple(features.feature_columns(kept))
