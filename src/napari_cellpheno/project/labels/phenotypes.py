"""The phenotypes of a project. Ids are permanent; names and colours can change."""

import re
from dataclasses import dataclass

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.history import Edit

MAX_PHENOTYPES = 200


# Okabe and Ito's seven hues. Each later colour is the one farthest from those before it, in
# normal, protan, deutan and tritan vision at once, among colours that show on a dark image.
PALETTE = (
    "#56B4E9", "#E69F00", "#009E73", "#F0E442", "#CC79A7", "#0072B2", "#D55E00",
    "#8800FF", "#CCFFCC", "#99BB66", "#BB55FF", "#885533", "#00FFFF", "#5544BB",
    "#AA3377", "#EEFFAA", "#77EE66", "#FFAACC", "#88CC99", "#EE3366",
)  # fmt: skip


@dataclass(frozen=True)
class Phenotype:
    """A class of cells, with a permanent id, a name and a colour such as "#56B4E9"."""

    id: int
    name: str
    colour: str


class Phenotypes:
    """A project's phenotypes. Each change is on disk, and can be undone, when it returns.

    Names are compared without regard to case or spacing, as people type them.
    """

    def __init__(self, catalog: Catalog) -> None:
        self._tables = catalog.label_tables
        self._history = catalog.history

    def all(self) -> list[Phenotype]:
        """Every phenotype, in the order of adding."""
        return [Phenotype(**row) for row in self._tables.phenotypes()]

    def find(self, name: str) -> Phenotype | None:
        """The phenotype of that name, if there is one."""
        wanted = _tidy(name).casefold()
        return next((known for known in self.all() if known.name.casefold() == wanted), None)

    def add(self, name: str) -> Phenotype:
        """The phenotype of that name, made if it is new.

        Parameters
        ----------
        name
            Any text, such as "Mitotic".
        """
        with self._history.step(f"Add {_tidy(name)}") as edit:
            return self.add_within(edit, name)

    def add_within(self, edit: Edit, name: str) -> Phenotype:
        """`add`, as part of a larger step."""
        if known := self.find(name):
            return known
        used = [phenotype.colour for phenotype in self.all()]
        if len(used) >= MAX_PHENOTYPES:
            raise CellphenoError(
                f'Cannot add "{name}": a project holds at most {MAX_PHENOTYPES} phenotypes. '
                "Merge or delete some first."
            )
        colour = min(PALETTE, key=used.count)
        name = self._unlike_gates(name)
        return Phenotype(edit.insert("phenotypes", name=name, colour=colour), name, colour)

    def rename(self, phenotype: Phenotype, name: str) -> None:
        """Give a phenotype another name. Its labels and models follow.

        Parameters
        ----------
        phenotype
            One of `all`.
        name
            A name that no other phenotype has.
        """
        with self._history.step(f"Rename {phenotype.name}") as edit:
            if (other := self.find(name)) and other.id != phenotype.id:
                raise CellphenoError(
                    f'There is already a phenotype called "{other.name}". '
                    "Choose another name, or merge the two."
                )
            edit.update("phenotypes", phenotype.id, name=self._unlike_gates(name))

    def recolour(self, phenotype: Phenotype, colour: str) -> None:
        """Give a phenotype another colour.

        Parameters
        ----------
        phenotype
            One of `all`.
        colour
            Red, green and blue in hexadecimal, such as "#56B4E9".
        """
        if not re.fullmatch(r"#[0-9a-fA-F]{6}", colour):
            raise CellphenoError(f'"{colour}" is not a colour. Write it like "#56B4E9".')
        with self._history.step(f"Recolour {phenotype.name}") as edit:
            edit.update("phenotypes", phenotype.id, colour=colour.upper())

    def merge(self, phenotype: Phenotype, into: Phenotype) -> None:
        """Give all of one phenotype's labels and audit answers to another, and remove it.

        Parameters
        ----------
        phenotype
            The one to remove.
        into
            The one to keep.
        """
        if phenotype.id == into.id:
            return
        with self._history.step(f"Merge {phenotype.name} into {into.name}") as edit:
            self.require(into)
            self._replace(edit, phenotype, into.id)

    def delete(self, phenotype: Phenotype) -> None:
        """Remove a phenotype and its labels. Undo brings both back.

        Parameters
        ----------
        phenotype
            One of `all`.
        """
        with self._history.step(f"Delete {phenotype.name}") as edit:
            # Emptied, not deleted: such a cell must not fall back to its whole well's label,
            # and an audited one is still known to be none of the other phenotypes.
            self._replace(edit, phenotype, None)

    def require(self, phenotype: Phenotype) -> None:
        """Refuse a phenotype that the project no longer has."""
        if all(known.id != phenotype.id for known in self.all()):
            raise CellphenoError(
                f'The phenotype "{phenotype.name}" has been deleted, perhaps in another window. '
                "Add it again or pick another."
            )

    def _unlike_gates(self, name: str) -> str:
        """A tidied name, unless a gate has it: the two would share their readouts' columns."""
        name = _tidy(name)
        if any(gate["name"].casefold() == name.casefold() for gate in self._tables.gates()):
            raise CellphenoError(
                f'A gate is called "{name}". Rename it, or give the phenotype another name.'
            )
        return name

    def _replace(self, edit: Edit, phenotype: Phenotype, by: int | None) -> None:
        for table in ("labels", "audit"):
            for row_id in self._tables.ids_naming(table, phenotype.id):
                edit.update(table, row_id, phenotype_id=by)
        edit.delete("phenotypes", phenotype.id)


def _tidy(name: str) -> str:
    if not name.strip():
        raise CellphenoError("A phenotype needs a name. Type one, such as Mitotic.")
    return " ".join(name.split())
