"""Matching labels with cells. A label belongs to a place, so it outlives any segmentation."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from napari_cellpheno.project.storage.field_files import Mask, Place
from napari_cellpheno.project.storage.history import Edit


@dataclass(frozen=True)
class Label:
    """The phenotype that the user gave to a place in a field.

    With no place, it labels every cell of the field that has no label of its own. With no
    phenotype, it exempts one cell from that.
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
    """One field's labels, matched with its present cells.

    `whole` is the phenotype id of the whole field, and `own` that of each cell with its own label.
    """

    whole: int | None = None
    own: dict[int, int | None] = field(default_factory=dict)
    strays: list[Stray] = field(default_factory=list)

    @classmethod
    def match(cls, labels: Iterable[Label], cell_at: Callable[[Place], int]) -> Self:
        """Match labels with cells. `cell_at` gives the number of the cell at a place, or 0."""
        whole = None
        by_cell = defaultdict(list)
        for label in labels:
            if label.place is None:
                whole = label.phenotype_id
            else:
                by_cell[cell_at(label.place)].append(label)
        strays = [
            Stray(label, "is on no cell") for label in by_cell.pop(0, []) if label.phenotype_id
        ]
        own: dict[int, int | None] = {}
        for cell, on_cell in by_cell.items():
            phenotype_ids = {label.phenotype_id for label in on_cell if label.phenotype_id}
            own[cell] = next(iter(phenotype_ids)) if len(phenotype_ids) == 1 else None
            if len(phenotype_ids) > 1:
                reason = "shares its cell with a label of another phenotype"
                strays += [Stray(label, reason) for label in on_cell if label.phenotype_id]
        return cls(whole, own, strays)

    def of(self, numbers: Iterable[int]) -> list[int]:
        """The phenotype id of each cell; 0 where it has none."""
        return [self.own.get(number, self.whole) or 0 for number in numbers]


def has_whole_label(labels: Iterable[Label]) -> bool:
    """Whether any of a field's labels applies to all of it."""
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
            point = {"x": float(place.x), "y": float(place.y), "z": z}
            edit.insert("labels", field_id=place.field_id, phenotype_id=phenotype_id, **point)


def write_whole_label(
    edit: Edit, existing: Sequence[Label], field_id: int, phenotype_id: int | None
) -> None:
    """Label a whole field, or with None take that label away."""
    for label in existing:
        if label.place is None:
            edit.update("labels", label.id, phenotype_id=phenotype_id)
            return
    if phenotype_id:
        edit.insert("labels", field_id=field_id, phenotype_id=phenotype_id)
