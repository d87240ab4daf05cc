"""Fitting, storing and finding a project's two models: the live one and the final one."""

import dataclasses
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from napari_cellpheno import classifiers, features
from napari_cellpheno.classifiers import alternatives
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.files import WriteError
from napari_cellpheno.progress import Progress, silent
from napari_cellpheno.project.digests import digest_files
from napari_cellpheno.project.labels.labels import Labels
from napari_cellpheno.project.models.accuracy import explain_drop
from napari_cellpheno.project.models.adoption import adopted
from napari_cellpheno.project.models.alignment.aligner import AlignBy, Aligner, choose
from napari_cellpheno.project.models.fitting import fit_model
from napari_cellpheno.project.models.left_out import left_out
from napari_cellpheno.project.models.model import Model
from napari_cellpheno.project.models.model_file import Origin
from napari_cellpheno.project.models.queries import Fetcher, Request
from napari_cellpheno.project.models.shifts import Shift, find_shifts, question
from napari_cellpheno.project.models.training_set import (
    TrainingSet,
    TrainingSetCache,
    without_alignment,
)
from napari_cellpheno.project.recipe import Recipe
from napari_cellpheno.project.storage.field_files import Place
from napari_cellpheno.wording import counted, first_few

_BEST_FIRST = (True, False)
"""Values of `Model.final`: results come from the final model if there is one."""


class TooFewLabels(CellphenoError):
    """Fewer than two phenotypes have a labelled cell."""


@dataclasses.dataclass(frozen=True, eq=False)
class ModelState:
    """A project's models for one state of its labels.

    Attributes
    ----------
    examples : TrainingSet
        The labelled cells.
    live : Model or None
        The linear SVM that has learnt from them; None until two phenotypes have a label.
    final : Model or None
        The stored final model, which may be out of date.
    refitted : bool
        Whether `live` is newly fitted, and so still has to be stored with `Models.keep`.
    drop : str
        Why the live model's accuracy fell when another unit came to be held out, until it recovers.
    """

    examples: TrainingSet
    live: Model | None
    final: Model | None
    refitted: bool
    drop: str = ""

    @property
    def best(self) -> Model | None:
        """The model that results come from: the final one, else the live one."""
        return self.final or self.live

    @property
    def final_is_current(self) -> bool:
        """Whether there is a final model, and no label has changed since it was fitted."""
        return self.final is not None and self.final.is_current(self.examples.digest)


class Models:
    """A project's classifiers, as `project.models`.

    The *live* model is a linear SVM, quick enough to refit after every label. The *final* model is
    fitted on request, or imported, and results come from it once it exists. `Project.train` and
    `Project.classify` cover the usual steps; this class has their parts.
    """

    def __init__(self, labels: Labels) -> None:
        self._labels = labels
        self._catalog = labels.catalog
        self._examples = TrainingSetCache(labels)
        self._last_live: Model | None = None
        self._earlier_scores: classifiers.CrossValidation | None = None  # with another unit
        self._load = lru_cache(maxsize=2)(lambda path, version: Model.load(path))

    @property
    def ignored(self) -> dict[str, Any]:
        """The arguments last given to `ignore`, by name: "families", "channels" and any "but"."""
        return self._catalog.setting("ignored") or {"families": [], "channels": []}

    def ignore(
        self, *, families: Sequence[str] = (), channels: Sequence[str] = (), but: str | None = None
    ) -> None:
        """Choose the features that models learn from. The others are still measured and exported.

        Each call replaces the last choice, and puts the models out of date if it differs.

        Parameters
        ----------
        families : sequence of str
            Feature families to leave out, such as "haralick".
        channels : sequence of str
            Channels whose features are left out.
        but : str, optional
            A published feature set, such as "SLF8": all features but those in it are left out.
            `features.FEATURE_SETS` has the names.

        Raises
        ------
        CellphenoError
            If no feature would be left.
        """
        ignored: dict[str, Any] = {"families": list(families), "channels": list(channels)}
        if but:
            ignored["but"] = but
        self._columns(ignored)  # refuses a choice that leaves no feature
        with self._catalog.history.choosing("Choose the features to use", "settings", "ignored"):
            self._catalog.set_setting("ignored", ignored)

    def columns(self) -> tuple[str, ...]:
        """The features that models learn from.

        Returns
        -------
        tuple of str
            Column names, in the order of the columns of `TrainingSet.X`.
        """
        return self._columns(self.ignored)

    def _columns(self, ignored: dict[str, Any]) -> tuple[str, ...]:
        recipe, optics = self._catalog.recipe, self._catalog.optics
        if recipe.table:
            return tuple(features.feature_columns(self._catalog.setting("table_columns")))
        families = tuple(f for f in recipe.features.families if f not in ignored["families"])
        columns: tuple[str, ...] = ()
        if families:
            kept = recipe.with_settings(families=families)
            columns = _learnable(kept, optics.channels, tuple(ignored["channels"]))
        if not columns:
            raise CellphenoError(
                "That leaves no feature to learn from. Keep one more family or channel."
            )
        feature_set = ignored.get("but")
        return tuple(features.feature_set(columns, feature_set)) if feature_set else columns

    def examples(self) -> TrainingSet:
        """The labelled cells, as a table to learn from.

        Returns
        -------
        TrainingSet
            Their features, phenotypes, wells and places. Only fields whose labels have changed
            since the last call are read again.
        """
        ignored = self.ignored
        return self._examples.examples(self._columns(ignored), ignored)

    def align(self, by: AlignBy, plates: Sequence[str] = ()) -> None:
        """Choose how plates are made comparable with the one that the model learns on.

        Parameters
        ----------
        by : {"controls", "cells", "none"}
            By their negative controls, which is the default unless the plate map says that those
            differ, as in cell line; by all their cells, if most should be alike on all plates; or
            not at all.
        plates : sequence of str
            Their names. By default, every plate that cannot be aligned by controls; with
            "controls", every plate.
        """
        catalog = self._catalog
        ids = [catalog.plate_named(name).id for name in plates]
        if not ids:
            aligner = self._aligner()
            ids = catalog.plate_table.ids(removed=False)
            ids = [each for each in ids if by == "controls" or not aligner.has_controls(each)]
        choose(catalog, ids, by)

    def alignments(self) -> dict[str, str]:
        """How each plate is aligned.

        Returns
        -------
        dict of str to str
            A few words, by the plate's name.
        """
        aligner = self._aligner()
        return {plate.name: aligner.describe(plate.id) for plate in self._catalog.plates()}

    def _aligner(self) -> Aligner:
        """What aligns plates for the best model or, with none yet, for the next."""
        model = self.best()
        return model.aligner if model and model.aligner else self.examples().aligner

    def shifts(self) -> list[Shift]:
        """The plates on which the best model's results depend on a choice to be made by `align`.

        Returns
        -------
        list of Shift
            The shifted plates without matching controls. Results are refused while there is one.
        """
        model = self.best()
        return find_shifts(model) if model else []

    def fit(
        self, examples: TrainingSet, classifier: str | None, progress: Progress = silent
    ) -> Model:
        """Fit and cross-validate a model, without storing it.

        Parameters
        ----------
        examples : TrainingSet
            The labelled cells, from `examples`.
        classifier : str or None
            The name of the final model's classifier, such as "rbf"; None fits the live model.
        progress : callable, optional
            Told of each step, and of each fold of a final model's cross-validation. It cancels the
            fit by raising.

        Returns
        -------
        Model
            The fitted model, which `keep` stores.

        Raises
        ------
        TooFewLabels
            If fewer than two phenotypes have a labelled cell.
        """
        alternatives.entry(classifier or "linear")  # refuses a name that it does not know
        if len(examples.phenotypes) < 2:
            raise self._too_few(examples)
        catalog = self._catalog
        origin = Origin(
            catalog.setting("identity"), examples.digest, catalog.recipe, catalog.optics
        )
        return fit_model(examples, classifier, origin, progress)

    def left_out(self, examples: TrainingSet | None = None) -> list[str]:
        """The labels that models do not learn from.

        Parameters
        ----------
        examples : TrainingSet, optional
            The labelled cells, if they have been read already.

        Returns
        -------
        list of str
            A sentence for each cause, with the number of labels and any remedy.
        """
        return left_out(self._labels, examples or self.examples())

    def refresh(self, on_damage: Callable[[CellphenoError], object]) -> ModelState:
        """Bring the live model up to date with the labels, refitting it only if they have changed.

        A new model is not stored, so that it can be shown before the disk is waited for.

        Parameters
        ----------
        on_damage : callable
            Given the error of each stored model that cannot be read. That model is passed over, so
            that labelling can go on.

        Returns
        -------
        ModelState
            The labelled cells and both models.
        """
        examples = self.examples()
        last = self._last_live or self._readable(False, on_damage)
        live = None
        refitted = False
        if last and last.has_learnt(examples.digest):
            live = last.renamed(examples.phenotypes).for_project(self._catalog)
        elif len(examples.phenotypes) >= 2:
            live = self.fit(examples, None)
            refitted = True
        self._last_live = live or last
        drop = self._drop(last.validation if last else None, live.validation if live else None)
        return ModelState(examples, live, self._readable(True, on_damage), refitted, drop)

    def _drop(
        self,
        before: "classifiers.CrossValidation | None",
        after: "classifiers.CrossValidation | None",
    ) -> str:
        """The explanation of a drop in accuracy, which outlasts the click that caused it."""
        if before and (after is None or after.held_out != before.held_out):
            self._earlier_scores = before
        drop = explain_drop(self._earlier_scores, after)
        if after and not drop:
            self._earlier_scores = None
        return drop

    def best_current(self, on_damage: Callable[[CellphenoError], object]) -> Model | None:
        """The best stored model that is up to date. Unlike `refresh`, this reads no features.

        Parameters
        ----------
        on_damage : callable
            As for `refresh`.

        Returns
        -------
        Model or None
            The final model, else the live one, or None if neither is up to date.
        """
        for final in _BEST_FIRST:
            model = self._readable(final, on_damage)
            if model and self.is_current(model):
                return model
        return None

    def _readable(self, final: bool, on_damage: Callable[[CellphenoError], object]) -> Model | None:
        try:
            return self.saved(final=final)
        except CellphenoError as error:
            on_damage(error)
            return None

    def fetch(
        self,
        request: Request,
        model: Model | None,
        examples: TrainingSet | None = None,
        progress: Progress = silent,
    ) -> list[Place]:
        """Find cells to look at or label next, as the gallery does.

        Parameters
        ----------
        request : Request
            Which cells, from which fields, and how many.
        model : Model or None
            The model whose predictions guide the search. Some kinds of request need none.
        examples : TrainingSet, optional
            The labelled cells, if they have been read already.
        progress : callable, optional
            Told of each field that is searched.

        Returns
        -------
        list of Place
            A point in each cell, the best cell first.
        """
        fetcher = Fetcher(self._labels, examples or self.examples(), model)
        return fetcher.fetch(request, progress)

    def _too_few(self, examples: TrainingSet) -> TooFewLabels:
        """The error that says why there is too little to learn from."""
        waiting = sum(not field.measured for field in self._catalog.labelled_fields())
        if waiting:
            verb = "is" if waiting == 1 else "are"
            return TooFewLabels(
                f"{counted(waiting, 'labelled field')} {verb} not measured. "
                "Segment and measure the plate first."
            )
        if examples.phenotypes:
            return TooFewLabels(
                f'Only "{examples.phenotypes[0].name}" has labelled cells. '
                "Label at least one cell of a second phenotype."
            )
        return TooFewLabels("No cell is labelled. Label at least one each of two phenotypes.")

    def path(self, *, final: bool) -> Path:
        """Where a model is stored.

        Parameters
        ----------
        final : bool
            True for the final model, False for the live one.

        Returns
        -------
        Path
            Its file in the project's folder, which need not exist.
        """
        return self._catalog.folder / "models" / ("final.npz" if final else "linear.npz")

    def keep(self, model: Model) -> None:
        """Store a model, replacing the project's live or final one.

        Parameters
        ----------
        model : Model
            A model from `fit` or `refresh`.
        """
        self._store(model, final=model.final)

    def _store(self, model: Model, *, final: bool) -> None:
        model.save(self.path(final=final))
        if final:  # so that a lost file is noticed
            self._catalog.set_setting("final_model", model.title)

    def saved(self, *, final: bool) -> Model | None:
        """The stored live or final model.

        Parameters
        ----------
        final : bool
            True for the final model, False for the live one.

        Returns
        -------
        Model or None
            None if there is none, or if the cells have since been measured another way.

        Raises
        ------
        CellphenoError
            If its file is damaged, or a final model was fitted and its file is gone.
        """
        path = self.path(final=final)
        if not path.exists():
            if final and (title := self._catalog.setting("final_model")):
                raise CellphenoError(
                    f"{path} is missing. It held the {title}, which results come from. Put it "
                    "back, or fit it again: `cellpheno train PROJECT --final`."
                )
            return None
        model = self._load(path, digest_files([path]))
        if final and not self._catalog.setting("final_model"):  # format 1 did not record it
            with suppress(WriteError):
                self._catalog.set_setting("final_model", model.title)
        if model.incompatibility(self._catalog.recipe, self._catalog.optics):
            return None
        return model.renamed(self._labels.phenotypes.all()).for_project(self._catalog)

    def best(self) -> Model | None:
        """The stored model that results come from.

        Returns
        -------
        Model or None
            The final model, even if it is out of date, else the live one.
        """
        return self.saved(final=True) or self.saved(final=False)

    def required(self) -> Model:
        """The `best` model, where one is needed.

        Returns
        -------
        Model
            The final model, else the live one.

        Raises
        ------
        CellphenoError
            If there is none, saying how to train one.
        """
        if model := self.best():
            return model
        stale = any(self.path(final=final).exists() for final in _BEST_FIRST)
        cause = "was measured again since it was trained" if stale else "has no model yet"
        raise CellphenoError(
            f"{self._catalog.folder} {cause}. Train one: `cellpheno train PROJECT --final`."
        )

    def is_current(self, model: Model) -> bool:
        """Whether a model has learnt from the labels as they are now.

        Parameters
        ----------
        model : Model
            A model of this project.

        Returns
        -------
        bool
            Always True for an imported model, which these labels did not teach.
        """
        return model.is_current(self._examples.digest(self.columns(), self.ignored))

    def caveats(self) -> list[str]:
        """What a reader of the results must know about them.

        Returns
        -------
        list of str
            A sentence each for a missing or outdated model, shifted plates, and failed fields.
        """
        caveats = []
        model = self.best()
        if model is None:
            # A screen that is read by its measurements alone lacks nothing.
            if self._labels.counts() or self.path(final=True).exists():
                caveats.append("No model fits these cells yet, so none has a phenotype. Train one.")
        elif not self.is_current(model):
            caveats.append(
                f"The {model.title} is out of date: {self._change(model)}. Fit it again."
            )
        if shifts := find_shifts(model) if model else []:
            caveats.append(question(shifts))
        if model and model.reference is None and self._needs_alignment():
            caveats.append(f"The {model.title} is older than plate alignment. Fit it again.")
        if model and self.path(final=True).exists() and not self.saved(final=True):
            caveats.append(
                f"Results come from the {model.title}, as the cells were measured again since the "
                "final model was fitted. Fit it again."
            )
        if failed := [field for field in self._catalog.fields() if field.state == "failed"]:
            caveats.append(f"These fields failed and are left out: {first_few(failed)}.")
        return caveats

    def _change(self, model: Model) -> str:
        """What has put a model out of date."""
        present = self._examples.digest(self.columns(), self.ignored)
        if without_alignment(present) == without_alignment(model.origin.labels or ""):
            return "the alignment of labelled plates has changed"
        return "labels have changed"

    def _needs_alignment(self) -> bool:
        plates = self._catalog.plate_table.ids(removed=False)
        return len(plates) > 1 and not self._catalog.recipe.plate.normalise

    def adopt(self, model: Model, source: Path, *, same_segmenter: bool = False) -> Model:
        """Make another project's model the final one here. Phenotypes are matched by name.

        Parameters
        ----------
        model : Model
            The model to import. Its phenotypes are added if the project lacks them.
        source : Path
            Where it came from, for messages and the history.
        same_segmenter : bool
            Vouches that both projects' imported masks were made alike.

        Returns
        -------
        Model
            The stored model, with this project's phenotypes.

        Raises
        ------
        CellphenoError
            If its cells were imaged or measured in another way than these.
        """
        if source.resolve().parent == self.path(final=True).parent:
            model = model.renamed(self._labels.phenotypes.all())
        model = adopted(self._labels, model, source, same_segmenter)
        self._store(model, final=True)
        return model.renamed(self._labels.phenotypes.all()).for_project(self._catalog)


@lru_cache(maxsize=8)
def _learnable(
    recipe: Recipe, channels: tuple[str, ...], ignored: tuple[str, ...]
) -> tuple[str, ...]:
    """The features of a recipe that read no ignored channel."""
    columns = recipe.declared_columns(channels)
    kept = (column.name for column in columns if set(column.channels).isdisjoint(ignored))
    return tuple(features.feature_columns(kept))
