"""`Project`: the one object behind the widgets, the command line and scripts.

Methods import what only they need, so that opening a project loads neither numba nor scikit-learn.
"""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeAlias, Unpack

from numpy.typing import ArrayLike

from napari_cellpheno import plates
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.progress import Progress, silent
from napari_cellpheno.project import copies, naming
from napari_cellpheno.project.home import remember
from napari_cellpheno.project.inputs import locating, removal
from napari_cellpheno.project.inputs.axes import set_axes, with_agreed_axes
from napari_cellpheno.project.inputs.notes import ImportNotes
from napari_cellpheno.project.inputs.plate_maps import set_plate_map
from napari_cellpheno.project.inputs.plates import add_plate
from napari_cellpheno.project.labels.files import ImportReport, import_labels, label_table
from napari_cellpheno.project.labels.gates import Gates
from napari_cellpheno.project.labels.labels import Labels
from napari_cellpheno.project.labels.phenotypes import Phenotypes
from napari_cellpheno.project.models.model import Model
from napari_cellpheno.project.models.predictions import Predictions
from napari_cellpheno.project.models.training import Models
from napari_cellpheno.project.object_kinds import MICRONUCLEI, PerChannel, with_method, with_spots
from napari_cellpheno.project.outputs.pictures import channel_looks
from napari_cellpheno.project.outputs.pictures.channel_looks import ChannelLook
from napari_cellpheno.project.outputs.pictures.contrast import screen_limits
from napari_cellpheno.project.outputs.results import Results
from napari_cellpheno.project.recipe import Recipe, RecipeSettings
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.folder import is_project
from napari_cellpheno.project.storage.records import FieldRecord, PlateRecord
from napari_cellpheno.table_files import write_table

if TYPE_CHECKING:
    from napari_cellpheno.project.exploring.explorer import Explorer
    from napari_cellpheno.project.inputs.masks import SegmentingFunction
    from napari_cellpheno.project.pipeline.measuring import Images
    from napari_cellpheno.project.pipeline.objects import FieldObjects
    from napari_cellpheno.project.pipeline.runner import Preview, Runner, RunReport
    from napari_cellpheno.project.pipeline.teaching import Teaching
    from napari_cellpheno.project.storage.field_files import Masks
    from napari_cellpheno.segmentation import Corrections

PathLike: TypeAlias = str | os.PathLike[str]


class Project:
    """A folder that holds a screen's plates, labels and results. There is nothing to save.

    Get one from `Project.open`. Long calls take `progress`, a function of a step's name, the units
    done and their total, which cancels the job by raising.

    Attributes
    ----------
    folder : pathlib.Path
        Where the project is.
    catalog : Catalog
        Its plates and fields, and each field's images, masks and cells.
    phenotypes : Phenotypes
        The classes that the user has defined.
    labels : Labels
        The cells that the user has labelled.
    gates : Gates
        The populations that the user has defined by features.
    history : History
        Undo and redo for whatever changes results.
    models : Models
        The live and the final classifier.
    results : Results
        Wells, hits, the audit, exports and the report.

    References
    ----------
    Abbas, Dijkstra and Heskes (2014), BMC Bioinformatics 15:342: a linear SVM while cells are
    labelled, and an RBF SVM for the final classification.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder, Project.open(folder, create=True) as project:
    ...     mitotic = project.phenotypes.add("Mitotic")
    ...     project.history.undo()
    'Add Mitotic'
    """

    def __init__(self, folder: PathLike, *, create: bool = False, read_only: bool = False) -> None:
        self.folder = Path(folder).expanduser().resolve()
        self.catalog = Catalog(self.folder, create=create, read_only=read_only)
        self.history = self.catalog.history
        self.phenotypes = Phenotypes(self.catalog)
        self.labels = Labels(self.catalog, self.phenotypes)
        self.gates = Gates(self.catalog, self.phenotypes)
        self.models = Models(self.labels)
        self.results = Results(self.catalog, self.labels, self.models)
        self._segmenting_function: SegmentingFunction | None = None

    @cached_property
    def explore(self) -> "Explorer":
        """Plots of single cells, their map, and one cell's measurements."""
        from napari_cellpheno.project.exploring.explorer import Explorer

        return Explorer(self.labels, self.gates, self.models)

    @cached_property
    def _runner(self) -> "Runner":
        from napari_cellpheno.project.pipeline.runner import Runner

        return Runner(self.catalog)

    @classmethod
    def open(cls, folder: PathLike, *, create: bool = False, read_only: bool = False) -> Self:
        """Open a project. One in an older format is migrated, after a copy is kept.

        Parameters
        ----------
        folder
            The project's folder.
        create
            Start a project if the folder is new or empty.
        read_only
            Leave the database as it is, in whatever format, and refuse changes to it.

        Returns
        -------
        Project
            Use it in a `with` block, or call `close`.
        """
        return cls(folder, create=create, read_only=read_only)

    def close(self) -> None:
        """Release the database, so that the folder can be moved."""
        self.catalog.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @staticmethod
    def recent(count: int = 10) -> dict[Path, str]:
        """The folders and names of this user's projects, the one changed last coming first.

        Parameters
        ----------
        count
            How many to list, at most.
        """
        return naming.recent_projects(count)

    @property
    def name(self) -> str:
        """What the window and the report call the project; by default its folder's name."""
        return naming.name_of(self.catalog)

    def rename(self, name: str) -> None:
        """Give the project another `name`. Its folder stays as it is.

        Parameters
        ----------
        name
            Any text, of up to 120 characters.
        """
        naming.rename(self.catalog, name)

    def save_as(self, folder: PathLike, *, progress: Progress = silent) -> Self:
        """Copy the project, without its backups, and open the copy. This one stays as it is.

        Parameters
        ----------
        folder
            A new or empty folder.
        progress
            See `Project`.
        """
        target = Path(folder).expanduser().resolve()
        copies.copy_project(self.catalog, target, progress)
        remember(target)
        return type(self)(target)

    def pack(self, file: PathLike, *, images: bool = False, progress: Progress = silent) -> Path:
        """Write the project as one file, which `open_anything` opens on any computer.

        Parameters
        ----------
        file
            Its name is made to end in .cellpheno.zip.
        images
            Include the plates' images. Without them, whoever opens it can `locate` their own copy.
        progress
            See `Project`.

        Returns
        -------
        pathlib.Path
            The file that was written.
        """
        stem = Path(file).name.removesuffix(".zip").removesuffix(".cellpheno")
        packed = self.export_path(Path(file).with_name(stem + copies.PACKED))
        copies.pack(self.catalog, packed, images, progress)
        return packed

    def missing_plates(self) -> list[PlateRecord]:
        """The plates whose images are not where they were."""
        return locating.missing_plates(self.catalog)

    def locate(self, folder: PathLike, *, progress: Progress = silent) -> list[PlateRecord]:
        """Follow images that have moved. A plate is known by its pixels, so others are refused.

        Parameters
        ----------
        folder
            A plate's new folder, or one above it.
        progress
            See `Project`.

        Returns
        -------
        list of PlateRecord
            Those of `missing_plates` that were found.
        """
        return locating.locate(self.catalog, Path(folder).expanduser().resolve(), progress)

    def channels(self) -> dict[str, ChannelLook]:
        """How each channel is named and drawn, by the name that its files gave it."""
        limits = screen_limits(self.catalog, self.catalog.fields())
        return channel_looks.with_choices(self.catalog, limits)

    def set_channel(
        self,
        channel: str | int,
        *,
        name: str | None = None,
        colour: str | Sequence[str] | None = None,
        limits: tuple[float, float] | None = None,
        opacity: float | None = None,
        gamma: float | None = None,
        visible: bool | None = None,
    ) -> None:
        """Change how a channel is named and drawn, in the window and in every picture.

        Parameters
        ----------
        channel
            Its name, or its number from 1.
        name, limits, opacity, gamma, visible
            See `ChannelLook`. What is not given stays as it is.
        colour
            A colour, such as "cyan" or "#ff8800"; or a colour map's name followed by its colours.
        """
        given = {"name": name, "colour": colour, "limits": limits}
        look = given | {"opacity": opacity, "gamma": gamma, "visible": visible}
        changes = {key: value for key, value in look.items() if value is not None}
        channel_looks.set_channel(self.catalog, channel, changes)

    def add_plate(self, plate: plates.Plate, *, nuclei: str | int | None = None) -> PlateRecord:
        """Add a plate. One that is known gains its new fields, and is followed if it has moved.

        One that was removed stays so, since whole folders of plates are added again and again.

        Parameters
        ----------
        plate
            From `open_plate`. Its channels and pixel size must be those of the other plates.
        nuclei
            For a project's first plate, the DNA channel: a name, or a number from 1. By default
            the images decide. Afterwards, change it with `recipe_with`.

        Returns
        -------
        PlateRecord
            The plate as the project knows it.
        """
        plate = with_agreed_axes(self.catalog, plate)
        added = self.catalog.plate(add_plate(self.catalog, plate, nuclei=nuclei))
        remember(self.folder)
        self.protect(*plate.root.glob("load_data*.csv"))
        if not added.plate_map and (exported := plates.find_plate_map(plate)):
            with suppress(CellphenoError):  # the user did not ask for it, and can still load it
                self.set_plate_map(exported, [added])
        return self.catalog.plate(added.id)

    def set_axes(self, axes: str) -> None:
        """Say what the pages of TIFF files are, where the files do not.

        Fields whose images change must be measured again. Their labels are set aside, and return
        if the axes are set back.

        Parameters
        ----------
        axes
            As in `open_plate`: "c", "z", "t", or several, as in "zc2".
        """
        set_axes(self.catalog, axes)

    def remove_plate(self, name: str, *, force: bool = False) -> None:
        """Leave a plate out of training and results. Nothing is deleted.

        Parameters
        ----------
        name
            The plate's name.
        force
            Remove it even if it has labels, audit answers or corrections.
        """
        removal.remove_plate(self.catalog, name, force)

    def restore_plate(self, name: str) -> None:
        """Bring a removed plate back, with all that it had.

        Parameters
        ----------
        name
            The plate's name.
        """
        removal.restore_plate(self.catalog, name)

    def add_collection(self, folder: PathLike, *, progress: Progress = silent) -> list[str]:
        """Add and label a published collection of single-cell images.

        Parameters
        ----------
        folder
            It has a subfolder of images for each class.
        progress
            See `Project`.

        Returns
        -------
        list of str
            What went wrong for single images.
        """
        from napari_cellpheno.project.inputs.class_folders import add_collection

        problems = add_collection(self.labels, Path(folder), progress)
        self._segmenting_function = None
        return problems

    def set_plate_map(
        self, file: PathLike, of: Sequence[PlateRecord] = (), *, replace: bool = False
    ) -> ImportNotes:
        """Say what is in each well, as one step of the history.

        Parameters
        ----------
        file
            A long table or a grid, as CSV or a spreadsheet; or a dispenser's report.
        of
            The plates that it describes; by default all.
        replace
            Drop their earlier maps, in place of adding to them.

        Returns
        -------
        ImportNotes
            What was taken, left out and changed.
        """
        targets = list(of) or self.catalog.plates()
        notes = set_plate_map(self.catalog, Path(file), targets, replace=replace)
        self.protect(file)
        return notes

    def recipe_with(
        self,
        *,
        nuclei: str | int | None = None,
        cells: list[str | int] | str | int | None = None,
        membrane: str | int | None = None,
        spots: Sequence[str | int] | str | int | None = None,
        spot_size: PerChannel = None,
        spot_sensitivity: PerChannel = None,
        micronuclei: bool | None = None,
        segmenter: str | None = None,
        like: Recipe | Model | None = None,
        **settings: Unpack[RecipeSettings],
    ) -> Recipe:
        """The project's recipe with other channels or settings. Nothing is stored until `run`.

        Parameters
        ----------
        nuclei, cells
            The channels of DNA and of the cell body, each a name or a number from 1.
            `cells="none"` grows cells by distance, and `nuclei="none"` finds cells without nuclei.
            `cells` may be a list of channels.
        membrane
            A channel that shows the borders of cells, or "none".
        spots
            The channels in which spots or foci are counted, or "none".
        spot_size, spot_sensitivity
            As for `find_spots`: one value for all those channels, or a dict by channel. A size
            of "auto" is estimated.
        micronuclei
            Whether micronuclei are counted.
        segmenter
            The name of a segmenter: "built-in", "cellpose" or "cellpose:MODEL".
        like
            A recipe to start from in place of the project's; or a model, which brings its recipe
            and any taught segmenter.
        **settings
            Any of `RecipeSettings`, such as `diameter=20` or `families=["shape"]`.
        """
        stored = self.catalog.recipe
        optics = self.catalog.optics
        if isinstance(like, Model):
            from napari_cellpheno.project.pipeline.segmenters import keep_taught

            if like.segmenter:
                keep_taught(like.segmenter, self.folder)
            like = like.origin.recipe
        recipe = (like or stored).with_imports_of(stored)
        recipe = recipe.with_segmenter(segmenter) if segmenter else recipe.for_this_release()
        named = [spots] if isinstance(spots, str | int) else spots
        kinds = with_spots(
            recipe.subcellular,
            None if named is None else optics.stains(named),
            {"size": spot_size, "sensitivity": spot_sensitivity},
            optics.channel,
        )
        if micronuclei is not None:
            kinds = with_method(kinds, "micronuclei", [MICRONUCLEI] * micronuclei)
        recipe = recipe.changed(subcellular=kinds)
        bodies = cells if cells is None or isinstance(cells, list | tuple) else [cells]
        return recipe.with_channels(optics, nuclei, bodies, membrane).with_settings(**settings)

    def preview(self, field: FieldRecord, recipe: Recipe) -> "Preview":
        """Segment one field as `run` would, storing nothing.

        Parameters
        ----------
        field
            One of `catalog.fields()`.
        recipe
            From `recipe_with`.
        """
        return self._runner.preview(field, recipe)

    def preview_objects(
        self, field: FieldRecord, recipe: Recipe, images: "Images", masks: "Masks"
    ) -> "FieldObjects":
        """Find the spots and other objects of one field as `run` would, storing nothing.

        Parameters
        ----------
        field, recipe
            As for `preview`.
        images, masks
            The field's, from `preview` or from `catalog`. Spots need no masks.
        """
        return self._runner.preview_objects(field, recipe, images, masks)

    def run(
        self,
        recipe: Recipe | None = None,
        *,
        outline_again: bool = False,
        first: FieldRecord | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
        progress: Progress = silent,
    ) -> "RunReport":
        """Segment and measure every field that needs it. A stopped run resumes.

        Parameters
        ----------
        recipe
            From `recipe_with`; by default the project's own.
        outline_again
            Replace outlines that an earlier release made. Without it they are kept, and a run
            that would add this release's beside them raises `OutdatedOutlines`.
        first
            A field to measure before the others.
        workers
            How many fields to work on at once; by default one for each core.
        scheduler
            The address of a dask.distributed cluster to work on.
        progress
            See `Project`.

        Returns
        -------
        RunReport
            The numbers of fields and cells, and the fields that failed.
        """
        progress("Looking at the plate", 0, 0)
        self.catalog.image_check.check_all(progress)
        if self._segmenting_function:
            from napari_cellpheno.project.inputs.masks import outline_new_fields

            outline_new_fields(self.catalog, self._segmenting_function, progress)
        stored = self.catalog.recipe
        is_change = recipe not in (None, stored) and bool(self.catalog.ids_with_cells())
        recipe = (recipe or stored).with_imports_of(stored).for_this_release()
        # An upgrade alone must not replace the outlines that the user labelled and reported on.
        if not outline_again and any(map(self._runner.has_outlines, self.catalog.fields())):
            recipe = recipe.with_outlines_of(stored)
        self._runner.check(recipe)
        recipe = self._runner.with_spot_estimates(recipe)
        action = "Change how cells are outlined or measured"
        with self.history.choosing(action, "settings", "recipe") if is_change else nullcontext():
            self.catalog.set_recipe(recipe)
        self._runner.expire_normalised()
        fields = sorted(self.catalog.fields(), key=lambda f: first is None or f.id != first.id)
        self._runner.sweep()
        return self._runner.report(self._runner.run(fields, progress, workers, scheduler))

    def refresh(self, field_id: int) -> FieldRecord:
        """Measure one field again if its images or masks have changed.

        Parameters
        ----------
        field_id
            The `id` of one of `catalog.fields()`.

        Returns
        -------
        FieldRecord
            The field as it is afterwards. If its images were replaced, that is a new field.
        """
        catalog = self.catalog
        field = catalog.field(field_id)
        source = catalog.described(field)
        if field.state != "retired":
            catalog.image_check.check_field(field)
        field = next((f for f in catalog.fields(field.plate_id) if f.name == source.name), field)
        self._runner.run([field], silent, 1)
        return catalog.field(field.id)

    def keep_labels(self) -> list[FieldRecord]:
        """Put labels that were set aside onto the images that replaced theirs. Then `run`.

        Do so only if the new images show the same cells in the same places, as after a change of
        brightness. A field that has been labelled since keeps its new labels.

        Returns
        -------
        list of FieldRecord
            The fields that have their labels and corrections back.
        """
        check = self.catalog.image_check
        check.check_all()
        return [field for plate in self.catalog.plates() for field in check.keep_work(plate.id)]

    def corrections(self, field: FieldRecord) -> "Corrections":
        """A measured field's masks, to correct and then pass to `correct_masks`.

        Parameters
        ----------
        field
            One of `catalog.fields()`.
        """
        from napari_cellpheno.project.pipeline.correcting import begin_corrections

        return begin_corrections(self.catalog, self.catalog.field(field.id))

    def correct_masks(
        self, field: FieldRecord, masks: "Corrections | Mapping[str, ArrayLike]"
    ) -> None:
        """Keep masks for a field whatever else changes. `refresh` or `run` then measures them.

        Parameters
        ----------
        field
            One of `catalog.fields()`.
        masks
            From `corrections`, or label images of "Nuclei" and "Cells". If those are the field's
            own with changed nuclei, the cells are made to agree, as by `Corrections.settle`.
            With none, the field's corrections are dropped.
        """
        from napari_cellpheno.project.pipeline.correcting import correct_masks

        correct_masks(self.labels, field, masks)

    def teach(self, *, steps: int | None = None, progress: Progress = silent) -> "Teaching":
        """Teach a segmenter from the corrected outlines, in about a minute. Then `run` its recipe.

        It learns nuclei or, with no DNA channel, cells: in each field, those in a rectangle around
        the corrections.

        Parameters
        ----------
        steps
            As for `train_segmenter`.
        progress
            See `Project`.

        Returns
        -------
        Teaching
            A `recipe` with the new segmenter, and its `scores`. No outline has changed yet.
        """
        from napari_cellpheno.project.pipeline.teaching import teach

        return teach(self.catalog, self._runner, steps, progress)

    def recipe_before_teaching(self) -> Recipe:
        """The recipe with the segmenter that the last teaching replaced. `run` it to undo that."""
        from napari_cellpheno.project.pipeline.teaching import before_teaching

        return before_teaching(self.catalog.recipe, self.catalog)

    def use_masks(
        self, folder: PathLike, of: Sequence[PlateRecord] = (), *, progress: Progress = silent
    ) -> ImportNotes:
        """Take another program's masks in place of the built-in segmentation. Then `run`.

        Parameters
        ----------
        folder
            Label images named after the fields. With several plates, a subfolder for each.
        of
            The plates that they belong to; by default all.
        progress
            See `Project`.

        Returns
        -------
        ImportNotes
            What was taken, and what went wrong for single fields.
        """
        from napari_cellpheno.project.inputs.masks import use_masks_in

        problems = use_masks_in(self.catalog, Path(folder), of or self.catalog.plates(), progress)
        self._segmenting_function = None
        return problems

    def use_segmenter(
        self, segmenter: "SegmentingFunction", *, progress: Progress = silent
    ) -> list[str]:
        """Outline every field with a function of your own. Then `run`.

        Until the project is closed, `run` applies it to plates that are added. After reopening,
        give it again: the project knows it, and outlines only the new fields.

        Parameters
        ----------
        segmenter
            It takes a field's images by channel, and returns a label image of cells or a dict
            with one for "Nuclei", "Cells" or both. Cells are grown from nuclei that come alone.
        progress
            See `Project`.

        Returns
        -------
        list of str
            What went wrong for single fields.
        """
        from napari_cellpheno.project.inputs.masks import use_function

        problems = use_function(self.catalog, segmenter, progress)
        self._segmenting_function = segmenter
        return problems

    def use_table(self, source: PathLike, *, progress: Progress = silent) -> ImportNotes:
        """Take features from a table in place of measuring them. Then `run`.

        Parameters
        ----------
        source
            CellProfiler's output folder or database, or any table with a row for each cell.
        progress
            See `Project`.

        Returns
        -------
        ImportNotes
            What was taken, and which rows and columns were left out.
        """
        from napari_cellpheno.project.inputs.feature_tables import files_read, use_table

        notes = use_table(self.catalog, Path(source), progress)
        self.protect(*files_read(Path(source)))
        return notes

    def use_objects(
        self,
        name: str,
        folder: PathLike,
        of: Sequence[PlateRecord] = (),
        *,
        progress: Progress = silent,
    ) -> ImportNotes:
        """Measure another program's masks of objects within cells. Then `run`.

        Parameters
        ----------
        name
            One word for the objects, such as "Bacteria". Their features are named after it.
        folder, of, progress
            As for `use_masks`.

        Returns
        -------
        ImportNotes
            What went wrong for single fields.
        """
        from napari_cellpheno.project.inputs.object_masks import use_objects

        return use_objects(self.catalog, name, Path(folder), of or self.catalog.plates(), progress)

    def drop_objects(self, name: str) -> None:
        """Stop measuring objects that `use_objects` brought in. Then `run`.

        Parameters
        ----------
        name
            The word that they were given.
        """
        from napari_cellpheno.project.inputs.object_masks import drop_objects

        drop_objects(self.catalog, name)

    def use_our_own(self) -> None:
        """Go back to the built-in segmentation and features. Then `run`.

        This undoes `use_masks`, `use_segmenter` and `use_table`. Corrections made by hand stay.
        """
        from napari_cellpheno.project.inputs.masks import use_built_in

        use_built_in(self.catalog)
        self._segmenting_function = None

    def import_labels(self, file: PathLike, table: PathLike | None = None) -> ImportReport:
        """Add the labels of a file, as one step of the history.

        Parameters
        ----------
        file
            Rows of a field, x, y and a phenotype, or of a whole well and a phenotype.
        table
            CellProfiler's output, if `file` is a CellProfiler Analyst training set made on it.

        Returns
        -------
        ImportReport
            How many labels were taken or changed, and which rows were left out.
        """
        notes: list[str] = []
        if table is None:
            rows = plates.read_labels(file, notes=notes)
        else:
            from napari_cellpheno.project.inputs.feature_tables import read_training_set

            rows = read_training_set(self.catalog, Path(file), Path(table), notes)
        self.catalog.image_check.check_all()
        report = import_labels(self.labels, rows, Path(file), notes)
        self.catalog.image_check.check_all()  # notes the pixels of fields not yet measured
        self.protect(file)
        return report

    def train(
        self, *, final: bool = False, classifier: str | None = None, progress: Progress = silent
    ) -> Model:
        """Fit, cross-validate and keep a model: by default the live linear SVM.

        Parameters
        ----------
        final
            Fit the RBF SVM, as the final model.
        classifier
            The name of another classifier to fit as the final model.
        progress
            See `Project`.

        Returns
        -------
        Model
            Its `summary` states the cross-validation.
        """
        progress("Reading the labelled cells", 0, 0)
        self.catalog.image_check.check_all(progress, unless_recent=True)
        name = classifier or ("rbf" if final else None)
        model = self.models.fit(self.models.examples(), name, progress)
        progress("Saving the model", 0, 0)
        self.models.keep(model)
        return model

    def classify(
        self,
        model_file: PathLike | None = None,
        *,
        same_segmenter: bool = False,
        workers: int | None = None,
        scheduler: str | None = None,
        progress: Progress = silent,
    ) -> Predictions:
        """Classify every cell with the project's best model.

        Parameters
        ----------
        model_file
            Another project, or a model saved from one, which becomes the final model here. It is
            refused unless its cells were imaged, outlined and measured as these are.
        same_segmenter
            Vouch that one program, with the same settings, made the imported masks of both.
        workers, scheduler
            As for `run`.
        progress
            See `Project`.

        Returns
        -------
        Predictions
            Its `of(field)` gives a field's posteriors.
        """
        fields = self.measured_fields()
        if model_file is None:
            model = self.models.required()
        else:
            model = self.models.adopt(
                load_model(model_file), Path(model_file), same_segmenter=same_segmenter
            )
        predictions = Predictions(self.catalog, model)
        predictions.store(fields, progress, workers, scheduler)
        return predictions

    def measured_fields(self) -> list[FieldRecord]:
        """The fields that results come from. Refuses while some have not been tried."""
        return self.catalog.measured_fields()

    def caveats(self) -> list[str]:
        """What a reader of the results must know, such as that the model is out of date."""
        return self.models.caveats()

    def export_labels(self, file: PathLike) -> int:
        """Write every label in the form that `import_labels` reads.

        Parameters
        ----------
        file
            A .csv or .parquet file.

        Returns
        -------
        int
            The number of rows.
        """
        self.catalog.image_check.check_all(unless_recent=True)
        return write_table(self.export_path(file), [label_table(self.labels)])

    def export_objects(self, file: PathLike, *, progress: Progress = silent) -> int:
        """Write a row for each spot, micronucleus or imported object, with its cell.

        Parameters
        ----------
        file
            A .csv or .parquet file.
        progress
            See `Project`.

        Returns
        -------
        int
            The number of rows.
        """
        from napari_cellpheno.project.outputs.object_table import object_table

        return write_table(self.export_path(file), object_table(self.catalog, progress))

    def export_model(self, file: PathLike) -> None:
        """Save the best model, with its recipe, for `classify` in another project.

        Parameters
        ----------
        file
            An .npz file.
        """
        if Path(file).suffix.lower() != ".npz":
            raise CellphenoError(f"Cannot save a model as {file}. End its name in .npz.")
        _travelling_model(self).save(self.export_path(file))

    def protect(self, *files: PathLike) -> None:
        """Remember files as the user's inputs, which no export may replace."""
        self.catalog.protect(*files)

    def export_path(self, file: PathLike) -> Path:
        """The absolute path of an export, or a refusal if that is one of the user's inputs."""
        return self.catalog.export_path(file)


def load_model(source: PathLike) -> Model:
    """Read a model.

    Parameters
    ----------
    source
        A file from `Project.export_model`, or a project, whose best model is taken.
    """
    path = Path(source).expanduser()
    if not is_project(path):
        return Model.load(path)
    with Project.open(path, read_only=True) as project:
        return _travelling_model(project)


def _travelling_model(project: Project) -> Model:
    """A project's best model, with the taught segmenter that outlined its cells, if any did."""
    from napari_cellpheno.project.pipeline.segmenters import taught_in

    model = project.models.required().portable()
    return dataclasses.replace(model, segmenter=taught_in(model.origin.recipe, project.folder))
