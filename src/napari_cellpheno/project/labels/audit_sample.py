"""The audit's cells as they are stored. Like labels, they are places in fields."""

from collections import defaultdict
from typing import Literal, NamedTuple

from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.field_files import Place


class AuditCell(NamedTuple):
    """One cell of the audit, and the user's answer.

    It was drawn from the `stratum_cells` cells that one model called one phenotype. `design` is
    the digest of that model and of the `design_fields` fields that were then measured. An answer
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


def read_audit(catalog: Catalog, *, removed: bool = False) -> list[AuditCell]:
    """The cells on plates in use, or else on `removed` ones, in the order of answering."""
    return [AuditCell(**row) for row in catalog.label_tables.audited_cells(removed=removed)]


def audited_places(catalog: Catalog) -> dict[int, tuple[Place, ...]]:
    """Where the audit's cells are, by field id."""
    by_field = defaultdict(list)
    for cell in read_audit(catalog):
        by_field[cell.field_id].append(cell.place)
    return {field_id: tuple(places) for field_id, places in by_field.items()}
