"""A project's gates: populations of cells that are defined by their features, and not learnt."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.project.labels.phenotypes import Phenotypes
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.field_files import Cells
from napari_cellpheno.results.feature_names import find_feature
from napari_cellpheno.results.gating import Condition, Threshold, Values, restored, stored
from napari_cellpheno.results.readouts import ReadoutChoices

MAX_GATES = 50

_TAKEN = ("unsure", "unfamiliar")  # results have columns of these names


@dataclass(frozen=True)
class Gate:
    """The cells that meet some conditions.

    Attributes
    ----------
    id, name
        Its permanent number, and its name in readouts such as `Fraction_<name>`.
    conditions : tuple of Threshold or Region
        A cell must meet them all.
    restricts : bool
        Whether only its cells are classified and counted.
    """

    id: int
    name: str
    conditions: tuple[Condition, ...]
    restricts: bool = False

    @property
    def features(self) -> list[str]:
        """The features that its conditions read."""
        return list(dict.fromkeys(name for each in self.conditions for name in each.features))

    @property
    def description(self) -> str:
        """Its conditions in words."""
        return "; ".join(map(str, self.conditions))

    def holds(self, values: Values) -> NDArray[np.bool_]:
        """Which cells are inside, from their features by name."""
        return np.asarray(np.all([each.holds(values) for each in self.conditions], axis=0))

    def contains(self, cells: Cells) -> NDArray[np.bool_]:
        """Which of a field's cells are inside.

        Parameters
        ----------
        cells : Cells
            As from `project.catalog.cells(field)`.
        """
        try:
            return self.holds(cells.named(self.features))
        except CellphenoError:
            self.require(ReadoutChoices(cells.columns).features)
            raise

    def require(self, features: Sequence[str]) -> None:
        """Refuse features that lack one of its own."""
        if missing := [name for name in self.features if name not in features]:
            raise CellphenoError(
                f'The gate "{self.name}" needs {missing[0]}, which is no longer measured. '
                "Measure that again, or change or delete the gate."
            )


def gates_of(catalog: Catalog) -> list[Gate]:
    """A project's gates, in the order of adding."""
    return [
        Gate(
            row["id"], row["name"], restored(json.loads(row["conditions"])), bool(row["restricts"])
        )
        for row in catalog.label_tables.gates()
    ]


def restricting_gate(catalog: Catalog) -> Gate | None:
    """The gate outside which no cell is classified or counted, if there is one."""
    return next((gate for gate in gates_of(catalog) if gate.restricts), None)


def measured_features(catalog: Catalog) -> tuple[str, ...]:
    """The columns of a project's cells; none before any is measured."""
    with_cells = (field for field in catalog.fields() if field.measured and field.cells)
    return next((catalog.cells(field).columns for field in with_cells), ())


class Gates:
    """A project's gates, as `project.gates`. Each change is on disk, and can be undone.

    Examples
    --------
    >>> project.gates.add("pH3 positive", "nuclear intensity of pH3 > 0.05")  # doctest: +SKIP
    >>> project.results.assay(readouts=("Fraction_pH3 positive",)).hits()  # doctest: +SKIP
    """

    def __init__(self, catalog: Catalog, phenotypes: Phenotypes) -> None:
        self._catalog = catalog
        self._phenotypes = phenotypes
        self._history = catalog.history

    def all(self) -> list[Gate]:
        """Every gate, in the order of adding."""
        return gates_of(self._catalog)

    def find(self, name: str) -> Gate | None:
        """The gate of that name, in any case, if there is one."""
        wanted = " ".join(name.split()).casefold()
        return next((gate for gate in self.all() if gate.name.casefold() == wanted), None)

    def named(self, name: str) -> Gate:
        """The gate of that name, or a refusal."""
        if found := self.find(name):
            return found
        known = ", ".join(gate.name for gate in self.all())
        remedy = f"Give one of: {known}." if known else "It has none yet."
        raise CellphenoError(f'{self._catalog.folder} has no gate "{name}". {remedy}')

    def add(self, name: str, *conditions: Condition | str) -> Gate:
        """Save a new gate.

        Parameters
        ----------
        name : str
            One that no other gate and no phenotype has.
        *conditions : Threshold, Region or str
            A cell must meet them all. Text is read by `Threshold.parse`. To gate within another
            gate, give its `conditions` too.

        Returns
        -------
        Gate
        """
        checked = self._checked(conditions)
        with self._history.step(f"Add the gate {' '.join(name.split())}") as edit:
            if len(self.all()) >= MAX_GATES:
                raise CellphenoError(f"A project holds at most {MAX_GATES} gates. Delete some.")
            name = self._free_name(name)
            row_id = edit.insert("gates", name=name, conditions=json.dumps(stored(checked)))
        return Gate(row_id, name, checked)

    def change(self, gate: Gate, *conditions: Condition | str, name: str | None = None) -> Gate:
        """Give a gate other conditions, another name, or both. Stored readouts follow.

        Parameters
        ----------
        gate : Gate
            One of `all`.
        *conditions : Threshold, Region or str
            They replace all of its own. With none, those stay.
        name : str, optional
            Its new name.

        Returns
        -------
        Gate
        """
        changes = (
            {"conditions": json.dumps(stored(self._checked(conditions)))} if conditions else {}
        )
        with self._history.step(f"Change the gate {gate.name}") as edit:
            name = self._present(gate).name if name is None else self._free_name(name, gate)
            edit.update("gates", self._present(gate).id, name=name, **changes)
        return self._present(gate)

    def delete(self, gate: Gate) -> None:
        """Remove a gate. Undo brings it back.

        Parameters
        ----------
        gate : Gate
            One of `all`.
        """
        with self._history.step(f"Delete the gate {gate.name}") as edit:
            edit.delete("gates", gate.id)

    def restrict_to(self, gate: Gate | None) -> None:
        """Classify and count only the cells of one gate. The others are in no denominator.

        Parameters
        ----------
        gate : Gate or None
            One of `all`, or None to classify every cell again.
        """
        action = f"Classify only the gate {gate.name}" if gate else "Classify every cell"
        with self._history.step(action) as edit:
            chosen = gate and self._present(gate)
            for each in self.all():
                edit.update("gates", each.id, restricts=int(each == chosen))

    def _present(self, gate: Gate) -> Gate:
        if found := next((each for each in self.all() if each.id == gate.id), None):
            return found
        raise CellphenoError(f'The gate "{gate.name}" has been deleted. Add it again.')

    def _checked(self, conditions: Sequence[Condition | str]) -> tuple[Condition, ...]:
        """Conditions on features by their columns."""
        if not conditions:
            raise CellphenoError('A gate needs a condition, such as "nuclear area > 300".')
        features = ReadoutChoices(measured_features(self._catalog)).features
        if not features:
            raise CellphenoError("A gate needs features. Segment and measure the plate first.")
        given = (Threshold.parse(each) if isinstance(each, str) else each for each in conditions)
        find = partial(find_feature, features, channels=self._catalog.channel_names)
        return tuple(each.with_features(find) for each in given)

    def _free_name(self, name: str, owner: Gate | None = None) -> str:
        name = " ".join(name.split())
        if not name:
            raise CellphenoError("A gate needs a name. Type one, such as Large nuclei.")
        other = self.find(name)
        is_others = other is not None and other.id != (owner and owner.id)
        if is_others or self._phenotypes.find(name) or name.casefold() in _TAKEN:
            raise CellphenoError(
                f'"{name}" already names a gate or a phenotype. Choose another name.'
            )
        return name
