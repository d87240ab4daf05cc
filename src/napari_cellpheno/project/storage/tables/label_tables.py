"""Reading the database's tables of phenotypes, gates, labels and the audit. `History` writes."""

from collections import Counter
from sqlite3 import Row
from typing import Literal

from napari_cellpheno.project.storage.database import Database
from napari_cellpheno.project.storage.tables.field_table import IN_USE, ON_REMOVED_PLATE

_WORK = {
    "label": "labels JOIN fields ON fields.id = field_id WHERE phenotype_id IS NOT NULL",
    "audit answer": "audit JOIN fields ON fields.id = field_id WHERE state != 'waiting'",
    "corrected field": "fields WHERE corrected IS NOT NULL",
}


class LabelTables:
    """Queries on what the user has said about cells. Rows come oldest first."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def phenotypes(self) -> list[Row]:
        return self._database.rows("SELECT id, name, colour FROM phenotypes ORDER BY id")

    def gates(self) -> list[Row]:
        return self._database.rows("SELECT id, name, conditions, restricts FROM gates ORDER BY id")

    def labels(self, field_id: int | None = None) -> list[Row]:
        """Every label, or those of one field."""
        select = "SELECT id, field_id, x, y, z, phenotype_id FROM labels"
        if field_id is None:
            return self._database.rows(f"{select} ORDER BY id")
        return self._database.rows(f"{select} WHERE field_id = ? ORDER BY id", [field_id])

    def audited_cells(self, *, removed: bool) -> list[Row]:
        """The audit's cells on the plates in use, or else on the removed ones."""
        condition = f"NOT retired AND {ON_REMOVED_PLATE}" if removed else IN_USE
        query = f"""SELECT audit.id, field_id, x, y, z, design, design_fields, stratum,
            stratum_cells, state, phenotype_id FROM audit JOIN fields ON fields.id = field_id
            WHERE {condition} ORDER BY audit.id"""
        return self._database.rows(query)

    def ids_naming(self, table: Literal["labels", "audit"], phenotype_id: int) -> list[int]:
        """The ids of a table's rows that name a phenotype."""
        query = f"SELECT id FROM {table} WHERE phenotype_id = ?"
        return [row["id"] for row in self._database.rows(query, [phenotype_id])]

    def labelled_cells(self) -> Counter[int]:
        """By phenotype id. A whole field's label counts for each cell with none of its own."""
        own = "SELECT COUNT(x) FROM labels AS own WHERE own.field_id = fields.id"
        cells = f"CASE WHEN x IS NULL THEN MAX(0, IFNULL(cells, 0) - ({own})) ELSE 1 END"
        query = f"""SELECT phenotype_id, SUM({cells}) AS total
            FROM labels JOIN fields ON fields.id = labels.field_id
            WHERE phenotype_id IS NOT NULL AND {IN_USE} GROUP BY phenotype_id"""
        return Counter({row["phenotype_id"]: row["total"] for row in self._database.rows(query)})

    def retired_labels(self) -> int:
        """How many labels are on the retired fields of plates in use."""
        query = f"""SELECT COUNT(phenotype_id) AS total FROM labels
            JOIN fields ON fields.id = field_id WHERE retired AND NOT {ON_REMOVED_PLATE}"""
        return int(self._database.rows(query)[0]["total"])

    def work_on(self, plate_id: int) -> dict[str, int]:
        """How many of each a plate has: "label", "audit answer" and "corrected field"."""
        counts = {}
        for kind, rows in _WORK.items():
            query = f"SELECT COUNT(*) AS total FROM {rows} AND plate_id = ?"
            [row] = self._database.rows(query, [plate_id])
            counts[kind] = row["total"]
        return counts
