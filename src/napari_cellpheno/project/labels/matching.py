"""The user's labels. A label belongs to a place in a field, so it outlives any segmentation."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from napari_cellpheno.project.storage.database import Store
from napari_cellpheno.project.storage.field_files import Mask, Place
from napari_cellpheno.project.storage.history import Edit


@dataclass(frozen=True)
class Label:
    """With no place, it labels every cell of the field that has no label of its own.

    With no phenotype, it exempts one cell from that.
    """

    id: int
    field_id: int
    place: Place | None
    phenotype_id: int | None


@dataclass(frozen=True)
class Stray:
    """A label that is kept but cannot be learnt from, until the user settles it."""

    label: Label
    reason: str


@dataclass(frozen=True)
class FieldLabels:
    """One field's labels, matched with its present cells."""

    whole: int | None = None
    own: dict[int, int | None] = field(default_factory=dict)
    strays: list[Stray] = field(default_factory=list)

    @classmethod
    def match(cls, labels: Iterable[Label], cell_at: Callable[[Place], int]) -> Self:
        """`cell_at` gives the number of the cell at a place, or 0."""
        whole = None
        by_cell = defaultdict(list)
        for label in labels:
            if label.place is None:
                whole = label.phenotype_id
            else:
                by_cell[cell_at(label.place)].append(label)
        strays = [Stray(hit, "is on no cell") for hit in by_cell.pop(0, []) if hit.phenotype_id]
        own: dict[int, int | None] = {}
        for cell, hits in by_cell.items():
            said = {hit.phenotype_id for hit in hits if hit.phenotype_id}
            own[cell] = next(iter(said)) if len(said) == 1 else None
            if len(said) > 1:
                reason = "shares its cell with a label of another phenotype"
                strays += [Stray(hit, reason) for hit in hits if hit.phenotype_id]
        return cls(whole, own, strays)

    def of(self, numbers: Iterable[int]) -> list[int]:
        """The phenotype id of each cell; 0 where it has none."""
        return [self.own.get(number, self.whole) or 0 for number in numbers]


def read_labels(store: Store, field_id: int | None = None) -> dict[int, tuple[Label, ...]]:
    """Labels by field, oldest first: all of them, or one field's."""
    condition, values = ("", []) if field_id is None else ("WHERE field_id = ?", [field_id])
    by_field = defaultdict(list)
    query = f"SELECT * FROM labels {condition} ORDER BY id"
    for label_id, owner, x, y, phenotype_id, z in store.rows(query, values):
        place = None if x is None else Place(owner, x, y, z)
        by_field[owner].append(Label(label_id, owner, place, phenotype_id))
    return {owner: tuple(labels) for owner, labels in by_field.items()}


def has_whole_label(labels: Iterable[Label]) -> bool:
    return any(label.place is None and label.phenotype_id for label in labels)


def write_labels(
    edit: Edit,
    existing: Sequence[Label],
    wanted: Mapping[Place, int | None],
    cells: Mask | None,
) -> None:
    """Label places of one field, replacing what their cells had. None removes a label.

    Without `cells`, only labels at exactly those places are replaced.
    """

    def target(place: Place) -> object:
        return (cells is not None and place.cell_in(cells)) or place

    replaced = {target(place) for place in wanted}
    settled = set()
    for label in existing:
        if (label.place, label.phenotype_id) in wanted.items():
            settled.add(label.place)
        elif label.place and target(label.place) in replaced:
            edit.delete("labels", label.id)
    under_whole = has_whole_label(existing)
    for place, phenotype_id in wanted.items():
        if place not in settled and (phenotype_id or under_whole):
            z = None if place.z is None else float(place.z)
            edit.insert("labels", place.field_id, float(place.x), float(place.y), phenotype_id, z)


def write_whole_label(
    edit: Edit, existing: Sequence[Label], field_id: int, phenotype_id: int | None
) -> None:
    """Label a whole field, or with None take that label away."""
    for label in existing:
        if label.place is None:
            edit.update("labels", label.id, "phenotype_id", phenotype_id)
            return
    if phenotype_id:
        edit.insert("labels", field_id, None, None, phenotype_id, None)
