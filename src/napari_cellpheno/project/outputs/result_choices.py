"""The part of `Results` that holds what the user chose: settings, controls and well contents."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Unpack

from napari_cellpheno.project.inputs import controls
from napari_cellpheno.project.inputs.notes import ImportNotes
from napari_cellpheno.project.inputs.plate_maps import edit_plate_map
from napari_cellpheno.project.labels.labels import Labels
from napari_cellpheno.project.models.model import Model
from napari_cellpheno.project.models.training import Models
from napari_cellpheno.project.outputs.counting import readout_choices
from napari_cellpheno.project.outputs.stored_settings import (
    load_settings,
    store_settings,
    with_exact_names,
)
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.results.readouts import ReadoutChoices
from napari_cellpheno.results.settings import ResultOverrides, ResultSettings
from napari_cellpheno.results.stats.plate_design import Role

if TYPE_CHECKING:  # statistics and plotting load when they are first needed
    pass


class ResultChoices:
    """The choices that a project's results depend on."""

    def __init__(self, catalog: Catalog, labels: Labels, models: Models) -> None:
        self._catalog = catalog
        self._labels = labels
        self._models = models

    @property
    def settings(self) -> ResultSettings:
        """The result settings that are stored in the project."""
        return load_settings(self._labels)

    def _chosen(self, overrides: Mapping[str, object]) -> ResultSettings:
        """The stored settings with some replaced."""
        stored = self.settings
        changes = {
            name: new for name, new in overrides.items() if new != getattr(stored, name, ...)
        }
        return stored.changed(**with_exact_names(self._labels, changes))

    def configure(self, **changes: Unpack[ResultOverrides]) -> None:
        """Change the stored settings, for the window and the commands too.

        Parameters
        ----------
        **changes
            Fields of `ResultSettings`. The others keep their stored values.
        """
        with self._catalog.transaction():
            chosen = self._chosen(changes)
            if changes.get("readouts"):
                found = map(self.readouts(**dict(chosen)).find, chosen.readouts)
                chosen = chosen.changed(readouts=[readout.name for readout in found])
            store_settings(self._labels, chosen)

    def leave_out(
        self,
        *,
        plates: Sequence[str] = (),
        fields: Sequence[str] = (),
        phenotypes: Sequence[str] = (),
    ) -> None:
        """Leave things out of every readout and statistic, until they are `put_back`.

        Parameters
        ----------
        plates : sequence of str
            Plates, by name. Their labels are still learnt from.
        fields : sequence of str
            Fields or whole wells, such as "B02_s1" or, among several plates, "Plate1 B02".
        phenotypes : sequence of str
            Phenotypes, such as debris or dead cells, that are to be in no denominator.
        """
        with self._catalog.transaction():
            given = self._named(plates, fields, phenotypes)
            store_settings(self._labels, self.settings.leaving_out(given))

    def put_back(
        self,
        *,
        plates: Sequence[str] = (),
        fields: Sequence[str] = (),
        phenotypes: Sequence[str] = (),
    ) -> None:
        """Undo `leave_out`. A plate that is put back is used even if it is found to have failed.

        Parameters
        ----------
        plates, fields, phenotypes : sequence of str
            As for `leave_out`.
        """
        with self._catalog.transaction():
            given = self._named(plates, fields, phenotypes)
            store_settings(self._labels, self.settings.putting_back(given))

    def _named(
        self, plates: Sequence[str], fields: Sequence[str], phenotypes: Sequence[str]
    ) -> ResultSettings:
        """Settings that leave out just these, under their exact names."""
        given = {"plates": plates, "fields": fields, "phenotypes": phenotypes}
        changes = {f"left_out_{kind}": names for kind, names in given.items()}
        return ResultSettings.checked(**with_exact_names(self._labels, changes))

    def readouts(
        self, *, model: Model | None = None, **settings: Unpack[ResultOverrides]
    ) -> ReadoutChoices:
        """The readouts that this project allows.

        Parameters
        ----------
        model : Model, optional
            By default the project's best, if it has any.
        **settings
            Fields of `ResultSettings`, in place of the stored values for this call.

        Returns
        -------
        ReadoutChoices
            See its `common`, `features` and `find`.
        """
        return readout_choices(self._catalog, model or self._models.best(), self._chosen(settings))

    def roles(self, plate_id: int) -> dict[str, Role]:
        """The role of each imaged well of a plate: as marked, or else as the plate map says.

        Parameters
        ----------
        plate_id : int
            The plate's `id`.

        Returns
        -------
        dict of str to str
            "negative", "positive", "sample" or "empty" for each well, in plate order.
        """
        return controls.roles_of(self._catalog, plate_id)

    def mark_controls(self, plate_id: int, wells: Iterable[str], role: Role | None) -> None:
        """Give some wells a role, in place of what the plate map says. It can be undone.

        Parameters
        ----------
        plate_id : int
            The plate's `id`.
        wells : iterable of str
            Imaged wells, such as "B02".
        role : {"negative", "positive", "sample", "empty"} or None
            None returns the wells to what the plate map says.
        """
        controls.mark_controls(self._catalog, [plate_id], {role: wells})

    def mark_roles(self, plate_ids: Iterable[int], wells: Mapping[Role, Sequence[str]]) -> None:
        """Mark wells of several roles on several plates: all of them, or none if one fails.

        Parameters
        ----------
        plate_ids : iterable of int
            The plates' `id`s.
        wells : mapping of str to sequence of str
            The wells for each role, such as `{"negative": ["A01"], "positive": ["A12"]}`.
        """
        controls.mark_controls(self._catalog, plate_ids, dict(wells.items()))

    def edit_wells(self, plate_id: int, variable: str, values: Mapping[str, str]) -> ImportNotes:
        """Say what is in some wells, in one column of the plate map. It can be undone.

        Parameters
        ----------
        plate_id : int
            The plate's `id`.
        variable : str
            A column, such as "Treatment" or "Dose". It is added if the map lacks it.
        values : mapping of str to str
            The text for each well, such as `{"B02": "10 nM"}`. Empty text empties a well.

        Returns
        -------
        ImportNotes
            How the map is now understood, and any dose that is no number.
        """
        return edit_plate_map(self._catalog, plate_id, variable, values)
