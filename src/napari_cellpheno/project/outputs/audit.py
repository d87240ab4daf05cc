"""The audit: a random sample of the screen's cells, answered blind and never learnt from."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.progress import Progress, reported, silent
from napari_cellpheno.project.digests import digest
from napari_cellpheno.project.labels.audit_sample import AuditCell, audited_places, read_audit
from napari_cellpheno.project.labels.labels import Labels
from napari_cellpheno.project.labels.phenotypes import Phenotype
from napari_cellpheno.project.models.call_cache import CallCache
from napari_cellpheno.project.models.model import Model
from napari_cellpheno.project.storage.field_files import Place
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.results.settings import ResultSettings
from napari_cellpheno.results.stats.audit import AuditResult, allocate, audit_estimates

MOST_AT_ONCE = 20_000

Answer: TypeAlias = Phenotype | Literal["other", "unclear"]
"""A phenotype, "other" for none of them, or "unclear" if the user cannot tell."""


@dataclass(frozen=True)
class Audit:
    """Each change is a step of the project's history, and can be undone."""

    labels: Labels
    called: CallCache

    def cells(self) -> list[AuditCell]:
        return read_audit(self.labels.catalog)

    def _set_aside(self) -> list[AuditCell]:
        return read_audit(self.labels.catalog, removed=True)

    def waiting(self) -> list[AuditCell]:
        """Answer them in this order: the audit is then a fair sample wherever you stop."""
        return [cell for cell in self.cells() if cell.state == "waiting"]

    def answer(self, answers: Iterable[tuple[AuditCell, Answer]]) -> None:
        with self.labels.history.step("Answer the audit") as edit:
            for cell, answer in answers:
                if isinstance(answer, Phenotype):
                    self.labels.phenotypes.require(answer)
                elif answer not in ("other", "unclear"):
                    raise CellphenoError(
                        f'{answer!r} is no answer. Give a phenotype, "other" or "unclear".'
                    )
                named = answer.id if isinstance(answer, Phenotype) else None
                state = "unclear" if answer == "unclear" else "answered"
                edit.update("audit", cell.id, phenotype_id=named, state=state)

    def discard(self) -> None:
        with self.labels.history.step("Discard the audit") as edit:
            for cell in self.cells() + self._set_aside():
                edit.delete("audit", cell.id)

    def draw(
        self, model: Model, fields: Sequence[FieldRecord], count: int, progress: Progress = silent
    ) -> int:
        """Add up to `count` unlabelled cells that no edge cuts. Returns how many there were."""
        if not 1 <= count <= MOST_AT_ONCE:
            raise CellphenoError(f"Cannot audit {count} cells. Ask for 1 to {MOST_AT_ONCE:,}.")
        called = self.called.of(model, fields, progress)
        labelled, audited = self.labels.by_field(), audited_places(self.labels.catalog)
        best = np.concatenate([called[field.id].calls.best for field in fields])
        eligible = ~np.concatenate([called[field.id].on_border for field in fields])
        taken = np.zeros_like(eligible)
        starts = np.cumsum([0, *(len(called[field.id].on_border) for field in fields)])
        for field, start, end in zip(fields, starts, starts[1:], strict=False):
            if field.id in labelled:
                eligible[start:end] &= ~self._labelled(field)
            rows = self._rows(field, audited.get(field.id, ()))
            taken[start + rows[rows >= 0]] = True
        design = digest(model.digest, [(field.id, field.features) for field in fields])
        # Seeded by the project's state: a script draws the same cells each time that it is run.
        rng = np.random.default_rng([*design.encode(), len(self.cells())])
        sizes, free = np.bincount(best[eligible]), eligible & ~taken
        if not free.any():
            raise CellphenoError("Every cell is labelled or audited already. Add more images.")
        chosen = [
            rng.choice(np.flatnonzero(free & (best == stratum)), wanted, replace=False)
            for stratum, wanted in enumerate(allocate(np.bincount(best[free]), count))
        ]
        order, drawn = rng.permutation(np.concatenate(chosen)), []
        for index in reported(order.tolist(), "Drawing cells", progress):
            at, stratum = np.searchsorted(starts, index, "right") - 1, int(best[index])
            cells = self.labels.catalog.cells(fields[at], features=False)
            [place] = cells.places(fields[at].id, [index - starts[at]])
            row = {"design": design, "design_fields": len(fields), "stratum": stratum}
            drawn.append(asdict(place) | row | {"stratum_cells": int(sizes[stratum])})
        with self.labels.history.step(f"Draw {len(drawn)} cells to audit") as edit:
            for row in drawn:
                edit.insert("audit", state="waiting", **row)
        return len(drawn)

    def result(
        self,
        model: Model,
        fields: Sequence[FieldRecord],
        settings: ResultSettings,
        progress: Progress = silent,
    ) -> AuditResult | None:
        """None before the first answer. It holds for any model, not just the one that drew it."""
        cells = self.cells()
        if not (answered := [cell for cell in cells if cell.state == "answered"]):
            return None
        called, by_id = self.called.of(model, fields, progress), {f.id: f for f in fields}
        by_field = defaultdict(list)
        for cell in answered:
            by_field[cell.field_id].append(cell)
        calls: dict[AuditCell, int] = {}
        for field_id in reported(sorted(by_field.keys() & by_id), "Reading the audit", progress):
            rows = self._rows(by_id[field_id], [cell.place for cell in by_field[field_id]])
            of_field = called[field_id].calls.at(settings.min_confidence)
            pairs = zip(by_field[field_id], rows, strict=True)
            calls |= {cell: of_field[row] for cell, row in pairs if row >= 0}
        position = {phenotype.id: k for k, phenotype in enumerate(model.phenotypes)}
        inside = settings.changed(border_cells=False)
        aside = self._set_aside()
        # An answer on a removed plate still says how densely its stratum was sampled.
        weights = _weights([*calls, *(cell for cell in aside if cell.state == "answered")])
        table = audit_estimates(
            np.array(list(calls.values()), np.intp),
            np.array([position.get(c.phenotype_id or 0, len(position)) for c in calls], np.intp),
            weights[: len(calls)],
            np.sum([each.counts(inside) for each in called.values()], axis=0),
            [phenotype.name for phenotype in model.phenotypes],
        )
        states = Counter(cell.state for cell in cells)
        drawn_from = {cell.design: cell.design_fields for cell in answered}
        added = len(fields) - min(n - self._gone(each, aside) for each, n in drawn_from.items())
        lost = len(answered) - len(calls)
        return AuditResult(table, len(calls), states["waiting"], states["unclear"], lost, added)

    def _gone(self, design: str, aside: Sequence[AuditCell]) -> int:
        """How many of the fields that a design drew from are on plates removed since."""
        catalog = self.labels.catalog
        plates = {catalog.field(cell.field_id).plate_id for cell in aside if cell.design == design}
        return sum(field.measured for plate_id in plates for field in catalog.fields(plate_id))

    def _labelled(self, field: FieldRecord) -> NDArray[np.bool_]:
        numbers, labels = (
            self.labels.catalog.cells(field, features=False).numbers,
            self.labels.on(field),
        )
        return np.isin(numbers, list(labels.own)) | bool(labels.whole)

    def _rows(self, field: FieldRecord, places: Sequence[Place]) -> NDArray[np.intp]:
        """Of the cells now at these places; -1 where there is none."""
        if not places:
            return np.empty(0, np.intp)
        catalog = self.labels.catalog
        numbers, mask = catalog.cells(field, features=False).numbers, catalog.cell_mask(field)
        row_of = {number: row for row, number in enumerate(numbers.tolist())}
        return np.array([row_of.get(place.cell_in(mask), -1) for place in places], np.intp)


def _weights(cells: Sequence[AuditCell]) -> NDArray[np.float64]:
    """Each design is a sample of the whole screen, and counts by its share of the answers."""
    of_design = Counter(cell.design for cell in cells)
    of_stratum = Counter((cell.design, cell.stratum) for cell in cells)
    return np.array(
        [c.stratum_cells / of_stratum[c.design, c.stratum] * of_design[c.design] for c in cells]
    )
