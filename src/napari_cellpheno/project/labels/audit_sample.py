"""The audit's cells as they are stored. Like labels, they are places in fields."""

from collections import defaultdict
from typing import Literal, NamedTuple

from napari_cellpheno.project.storage.catalog import IN_USE
from napari_cellpheno.project.storage.database import Store
from napari_cellpheno.project.storage.field_files import Place


class AuditCell(NamedTuple):
    """It was drawn from the `stratum_cells` cells that one model called one phenotype.

    `design` digests that model and the `design_fields` fields that were then measured. An answer
    with no phenotype means "none of these".
    """

    id: int
    field_id: int
    x: float
    y: float
    z: float | None
    design: str
    design_fields: int
    stratum: int
    stratum_cells: int
    state: Literal["waiting", "answered", "unclear"]
    phenotype_id: int | None

    @property
    def place(self) -> Place:
        return Place(self.field_id, self.x, self.y, self.z)


def read_audit(store: Store, *, removed: bool = False) -> list[AuditCell]:
    """On the plates in use or else the `removed` ones, in the order in which to answer them."""
    query = f"""SELECT audit.* FROM audit JOIN fields ON fields.id = field_id
        WHERE ({IN_USE}) != ? ORDER BY audit.id"""
    return list(map(AuditCell._make, store.rows(query, [removed])))


def audited_places(store: Store) -> dict[int, tuple[Place, ...]]:
    by_field = defaultdict(list)
    for field_id, *point in store.rows("SELECT field_id, x, y, z FROM audit ORDER BY id"):
        by_field[field_id].append(Place(field_id, *point))
    return {field_id: tuple(places) for field_id, places in by_field.items()}
