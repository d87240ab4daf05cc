"""`Project`: the one object behind the widgets, the command line and scripts."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from numpy.typing import ArrayLike

from napari_cellpheno import plates
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.progress import Progress, silent
from napari_cellpheno.project.labels.labels import Labels
from napari_cellpheno.project.labels.phenotypes import Phenotypes
from napari_cellpheno.project.models.model import Model
from napari_cellpheno.project.models.predictions import Predictions
from napari_cellpheno.project.models.training import Models
from napari_cellpheno.project.outputs.results import Results
from napari_cellpheno.project.recipe import NO_CHANNEL, Recipe
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.database import Store, create_store, is_project
from napari_cellpheno.project.storage.history import History
from napari_cellpheno.project.storage.records import FieldRecord, PlateRecord
from napari_cellpheno.table_files import write_table

if TYPE_CHECKING:  # numba and pandas load only for the steps that need them
    from napari_cellpheno.project.inputs.masks import Segmenter
    from napari_cellpheno.project.labels.files import ImportReport
    from napari_cellpheno.project.pipeline.runner import Preview, Runner, RunReport

PathLike: TypeAlias = str | os.PathLike[str]


class Project:
    """A folder that holds a screen's plates, labels and results. There is nothing to save.

    Attributes
    ----------
    catalog : plates, fields, and each field's images, masks and cells
    phenotypes, labels : what the user defined and labelled
    history : undo and redo for both
    models : the live and the final classifier
    results : wells, hits, the audit, exports and the report
    """

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).expanduser().resolve()
        self._store = Store(self.folder)
        self.catalog = Catalog(self._store)
        self.history = History(self._store)
        self.phenotypes = Phenotypes(self._store, self.history)
        self.labels = Labels(self.catalog, self.phenotypes, self.history)
        self.models = Models(self.labels)
        self.results = Results(self)

    @cached_property
    def _runner(self) -> "Runner":
        from napari_cellpheno.project.pipeline.runner import Runner

        return Runner(self.catalog)

    @classmethod
    def open(cls, folder: PathLike, *, create: bool = False) -> Self:
        """Open a project or, with `create`, start one if the folder is new or empty."""
        if create and not is_project(path := Path(folder).expanduser()):
            create_store(path)
        return cls(folder)

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def add_plate(self, plate: plates.Plate) -> PlateRecord:
        """Add a plate. One that is known gains its new fields, and is followed if it has moved.

        One that was removed stays so, since whole folders of plates are added again and again.
        """
        from napari_cellpheno.project.inputs.plates import add_plate

        added = self.catalog.plate(add_plate(self.catalog, plate))
        self.protect(*plate.root.glob("load_data*.csv"))
        if not added.plate_map and (exported := plates.find_plate_map(plate)):
            with suppress(CellphenoError):  # the user did not ask for it, and can still load it
                self.set_plate_map(exported, [added])
        return self.catalog.plate(added.id)

    def remove_plate(self, name: str, *, force: bool = False) -> None:
        """Leave a plate out of training and results. If it has labels, only with `force`.

        Nothing is deleted: `restore_plate` brings all of it back.
        """
        from napari_cellpheno.project.inputs.removal import remove_plate

        remove_plate(self.catalog, name, force)

    def restore_plate(self, name: str) -> None:
        from napari_cellpheno.project.inputs.removal import restore_plate

        restore_plate(self.catalog, name)

    def add_collection(self, folder: PathLike, *, progress: Progress = silent) -> list[str]:
        """Add and label a folder that has a subfolder of single-cell images for each class."""
        from napari_cellpheno.project.inputs.class_folders import add_collection

        return add_collection(self.labels, Path(folder), progress)

    def set_plate_map(self, file: PathLike, of: Sequence[PlateRecord] = ()) -> list[str]:
        """Describe the wells of those plates, or of all. Returns notes on what did not match."""
        from napari_cellpheno.project.inputs.plate_maps import set_plate_map

        targets = list(of) or self.catalog.plates()
        notes = set_plate_map(self.catalog, Path(file), targets)
        self.protect(file)
        return notes

    def recipe_with(
        self,
        *,
        nuclei: str | int | None = None,
        cells: str | int | None = None,
        like: Recipe | None = None,
        **settings: Any,
    ) -> Recipe:
        """The project's recipe, or `like`, with other channels or settings. Nothing is stored.

        A channel is a name or a number from 1; `cells="none"` grows cells by distance.
        """
        recipe, optics = (like or self.catalog.recipe).for_this_release(), self.catalog.optics
        dna = optics.channel(recipe.nuclei_channel if nuclei is None else nuclei)
        if cells is None and recipe.cells_channel == dna != recipe.nuclei_channel:
            cells = recipe.nuclei_channel  # the proposal had the two the wrong way round
        body = recipe.cells_channel if cells is None else cells
        body = None if body is None or str(body).lower() == NO_CHANNEL else optics.channel(body)
        recipe = recipe.with_settings(nuclei_channel=dna, cells_channel=body, **settings)
        # An upgrade alone must not replace the outlines that the user labelled and reported on.
        stored = self.catalog.recipe
        if recipe != stored and not any(recipe.differences(stored)):
            return stored if any(map(self._runner.has_outlines, self.catalog.fields())) else recipe
        return recipe

    def preview(self, field: FieldRecord, recipe: Recipe) -> "Preview":
        """Segment one field as `run` would, storing nothing."""
        return self._runner.preview(field, recipe)

    def run(
        self,
        recipe: Recipe | None = None,
        *,
        first: FieldRecord | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
        progress: Progress = silent,
    ) -> "RunReport":
        """Segment and measure every field that needs it. A stopped run resumes."""
        recipe = recipe or self.recipe_with()
        self._runner.check(recipe)
        self.catalog.set_recipe(recipe)
        self._runner.expire_normalised()
        fields = sorted(self.catalog.fields(), key=lambda f: first is None or f.id != first.id)
        self._runner.sweep()
        mixed = self._runner.will_mix()
        return self._runner.report(self._runner.run(fields, progress, workers, scheduler), mixed)

    def correct_masks(self, field: FieldRecord, masks: Mapping[str, ArrayLike]) -> None:
        """Keep these "Nuclei" and "Cells" for a field whatever else changes; with none, drop them.

        `refresh` or `run` then measures them.
        """
        from napari_cellpheno.project.inputs.masks import give_masks

        give_masks(self.catalog, field, masks, "corrected")

    def use_masks(
        self, folder: PathLike, of: Sequence[PlateRecord] = (), *, progress: Progress = silent
    ) -> list[str]:
        """Take another program's masks in place of ours. Returns the problems met; then `run`."""
        from napari_cellpheno.project.inputs.masks import use_masks_in

        return use_masks_in(self.catalog, Path(folder), of or self.catalog.plates(), progress)

    def use_segmenter(self, segmenter: "Segmenter", *, progress: Progress = silent) -> list[str]:
        """`use_masks`, from a function of a field's images by channel.

        It returns a label image of cells, or a dict with one for "Nuclei", "Cells" or both.
        """
        from napari_cellpheno.project.inputs.masks import use_segmenter

        return use_segmenter(self.catalog, segmenter, progress)

    def use_table(self, source: PathLike, *, progress: Progress = silent) -> list[str]:
        """Take CellProfiler's features, or any table's, in place of ours. Then `run`."""
        from napari_cellpheno.project.inputs.feature_tables import use_table

        notes = use_table(self.catalog, Path(source), progress)
        folder = Path(source) if Path(source).is_dir() else Path(source).parent
        runs = (
            image.parent
            for image in folder.glob("**/*Image.csv" if folder == Path(source) else "*Image.csv")
        )
        self.protect(source, *(table for run in runs for table in run.glob("*.csv")))
        return notes

    def use_our_own(self) -> None:
        """Undo `use_masks`, `use_segmenter` and `use_table`. Then `run`."""
        from napari_cellpheno.project.inputs.masks import use_our_own

        use_our_own(self.catalog)

    def refresh(self, field_id: int) -> FieldRecord:
        """Measure one field again if its images or masks have changed."""
        self._runner.run([self.catalog.field(field_id)], silent, 1)
        return self.catalog.field(field_id)

    def import_labels(self, file: PathLike, table: PathLike | None = None) -> "ImportReport":
        """Add the labels of a file: rows of a field, x and y, or of a whole well.

        With the `table` that it was made on, the file is a CellProfiler Analyst training set.
        """
        from napari_cellpheno.project.inputs.feature_tables import read_placed
        from napari_cellpheno.project.labels.files import import_labels

        if table is None:
            rows = plates.read_labels(file)
        else:
            rows = plates.read_training_set(file, read_placed(self.catalog, Path(table)))
        report = import_labels(self.labels, rows, Path(file))
        self.protect(file)
        return report

    def train(
        self, *, final: bool = False, classifier: str | None = None, progress: Progress = silent
    ) -> Model:
        """Fit, cross-validate and keep the live linear SVM or, if `final`, the RBF SVM.

        Naming a `classifier` makes that one the final model instead.
        """
        progress("Reading the labelled cells", 0, 0)
        name = classifier or ("rbf" if final else None)
        model = self.models.fit(self.models.examples(), name, progress)
        progress("Saving the model", 0, 0)
        self.models.keep(model)
        return model

    def classify(
        self,
        model_file: PathLike | None = None,
        *,
        workers: int | None = None,
        scheduler: str | None = None,
        progress: Progress = silent,
    ) -> Predictions:
        """Classify every cell with the best model, or with another project's from now on."""
        fields = self.measured_fields()
        if model_file is None:
            model = self.models.required()
        else:
            model = self.models.adopt(load_model(model_file), Path(model_file))
        predictions = Predictions(self.catalog, model)
        predictions.store(fields, progress, workers, scheduler)
        return predictions

    def measured_fields(self) -> list[FieldRecord]:
        """The fields that results come from. Refuses while some have not been tried."""
        fields = self.catalog.fields()
        if pending := sum(field.state == "pending" for field in fields):
            raise CellphenoError(
                f"{pending:,} of the {len(fields):,} fields in {self.folder} are not measured with "
                "its present settings. Segment and measure them first (`cellpheno run`)."
            )
        if measured := [field for field in fields if field.measured]:
            return measured
        raise CellphenoError(f"No field of {self.folder} could be measured. Check its images.")

    def caveats(self) -> list[str]:
        """What a reader of the results must know about them."""
        caveats = []
        if (model := self.models.best()) is None:
            caveats.append("No model fits these cells yet, so none has a phenotype. Train one.")
        elif not self.models.is_current(model):
            caveats.append(f"The {model.title} is out of date: labels have changed. Fit it again.")
        if failed := [str(field) for field in self.catalog.fields() if field.state == "failed"]:
            more = f" and {len(failed) - 5:,} more" if failed[5:] else ""
            caveats.append(f"These fields failed and are left out: {', '.join(failed[:5])}{more}.")
        return caveats

    def export_labels(self, file: PathLike) -> int:
        from napari_cellpheno.project.labels.files import label_table

        return write_table(self.export_path(file), [label_table(self.labels)])

    def export_model(self, file: PathLike) -> None:
        if Path(file).suffix.lower() != ".npz":
            raise CellphenoError(f"Cannot save a model as {file}. End its name in .npz.")
        self.models.required().save(self.export_path(file))

    def protect(self, *files: PathLike) -> None:
        """Remember files as the user's inputs, which no export may replace."""
        inputs = {*(self._store.setting("inputs") or ()), *(str(Path(f).resolve()) for f in files)}
        self._store.set_setting("inputs", sorted(inputs))

    def export_path(self, file: PathLike) -> Path:
        path = Path(file).expanduser().resolve()
        inputs = map(Path, self._store.setting("inputs") or [])
        if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
            raise CellphenoError(f"{path} is one of this project's inputs. Export to another name.")
        return path


def load_model(source: PathLike) -> Model:
    """The model in a file, or the best model of a project."""
    path = Path(source).expanduser()
    if not is_project(path):
        return Model.load(path)
    with Project.open(path) as project:
        return project.models.required()
