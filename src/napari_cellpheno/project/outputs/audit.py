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
from napari_cellpheno.project.labels.gates import restricting_gate
from napari_cellpheno.project.labels.labels import Labels
from napari_cellpheno.project.labels.phenotypes import Phenotype
from napari_cellpheno.project.models.call_cache import CallCache
from napari_cellpheno.project.models.model import Model
from napari_cellpheno.project.storage.field_files import Place
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.results.gating import stored
from napari_cellpheno.results.settings import ResultSettings
from napari_cellpheno.results.stats.audit import AuditResult, allocate, audit_estimates

MAX_DRAWN = 20_000

Answer: TypeAlias = Phenotype | Literal["other", "unclear"]
"""A phenotype, "other" for none of them, or "unclear" if the user cannot tell."""


@dataclass(frozen=True)
class Audit:
    """A project's audit sample and its answers. Each change can be undone.

    It is `project.results.audit`.
    """

    labels: Labels
    call_cache: CallCache

    def cells(self) -> list[AuditCell]:
        """Every cell of the sample, answered or not, in the order of answering."""
        return read_audit(self.labels.catalog)

    def _on_removed_plates(self) -> list[AuditCell]:
        return read_audit(self.labels.catalog, removed=True)

    def waiting(self) -> list[AuditCell]:
        """The cells that have no answer yet.

        Answer them in this order: the audit is then a fair sample wherever you stop.
        """
        return [cell for cell in self.cells() if cell.state == "waiting"]

    def answer(self, answers: Iterable[tuple[AuditCell, Answer]]) -> None:
        """Record answers, as one step of the history.

        Parameters
        ----------
        answers : iterable of (AuditCell, answer)
            An answer is a `Phenotype`, "other" for none of them, or "unclear".
        """
        with self.labels.history.step("Answer the audit") as edit:
            for cell, answer in answers:
                if isinstance(answer, Phenotype):
                    self.labels.phenotypes.require(answer)
                elif answer not in ("other", "unclear"):
                    raise CellphenoError(
                        f'{answer!r} is no answer. Give a phenotype, "other" or "unclear".'
                    )
                phenotype_id = answer.id if isinstance(answer, Phenotype) else None
                state = "unclear" if answer == "unclear" else "answered"
                edit.update("audit", cell.id, phenotype_id=phenotype_id, state=state)

    def discard(self) -> None:
        """Drop the sample and its answers."""
        with self.labels.history.step("Discard the audit") as edit:
            for cell in self.cells() + self._on_removed_plates():
                edit.delete("audit", cell.id)

    def draw(
        self, model: Model, fields: Sequence[FieldRecord], count: int, progress: Progress = silent
    ) -> int:
        """Add up to `count` unlabelled cells that no edge cuts. Returns how many there were."""
        if not 1 <= count <= MAX_DRAWN:
            raise CellphenoError(f"Cannot audit {count} cells. Ask for 1 to {MAX_DRAWN:,}.")
        calls = self.call_cache.of(model, fields, progress)
        labelled = self.labels.by_field()
        audited = audited_places(self.labels.catalog)
        best = np.concatenate([calls[field.id].calls.best for field in fields])
        eligible = ~np.concatenate([calls[field.id].on_border for field in fields])
        eligible &= np.concatenate(
            [calls[f.id].calls.at(0) < len(model.phenotypes) for f in fields]
        )
        taken = np.zeros_like(eligible)
        starts = np.cumsum([0, *(len(calls[field.id].on_border) for field in fields)])
        for field, start, end in zip(fields, starts, starts[1:], strict=False):
            if field.id in labelled:
                eligible[start:end] &= ~self._labelled(field)
            rows = self._rows(field, audited.get(field.id, ()))
            taken[start + rows[rows >= 0]] = True
        design = digest(model.digest, [(field.id, field.features) for field in fields])
        design += self._coverage()
        # Seeded by the project's state: a script draws the same cells each time that it is run.
        rng = np.random.default_rng([*design.encode(), len(self.cells())])
        sizes = np.bincount(best[eligible])
        free = eligible & ~taken
        if not free.any():
            raise CellphenoError("Every cell is labelled or audited already. Add more images.")
        chosen = [
            rng.choice(np.flatnonzero(free & (best == stratum)), wanted, replace=False)
            for stratum, wanted in enumerate(allocate(np.bincount(best[free]), count))
        ]
        order = rng.permutation(np.concatenate(chosen))
        drawn = []
        for index in reported(order.tolist(), "Drawing cells", progress):
            at = np.searchsorted(starts, index, "right") - 1
            stratum = int(best[index])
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
        """The estimates for any model, whichever drew the sample; None before the first answer."""
        # A sample of one gate's cells says nothing of other cells.
        covering = ("", self._coverage().removeprefix("/"))
        cells = [cell for cell in self.cells() if cell.design.partition("/")[2] in covering]
        answered = [cell for cell in cells if cell.state == "answered"]
        if not answered:
            return None
        calls = self.call_cache.of(model, fields, progress)
        by_id = {field.id: field for field in fields}
        by_field = defaultdict(list)
        for cell in answered:
            by_field[cell.field_id].append(cell)
        audited_calls: dict[AuditCell, int] = {}
        for field_id in reported(sorted(by_field.keys() & by_id), "Reading the audit", progress):
            rows = self._rows(by_id[field_id], [cell.place for cell in by_field[field_id]])
            of_field = calls[field_id].calls.at(settings.min_confidence)
            pairs = zip(by_field[field_id], rows, strict=True)
            audited_calls |= {cell: of_field[row] for cell, row in pairs if row >= 0}
        # Cells that a gate has since kept from being classified count only towards the weights.
        gated_out = [cell for cell, call in audited_calls.items() if call > len(model.phenotypes)]
        for cell in gated_out:
            del audited_calls[cell]
        position = {phenotype.id: k for k, phenotype in enumerate(model.phenotypes)}
        answers = [position.get(cell.phenotype_id or 0, len(position)) for cell in audited_calls]
        without_border = settings.changed(border_cells=False)
        on_removed = self._on_removed_plates()
        # An answer on a removed plate still says how densely its stratum was sampled.
        weights = _weights(
            [*audited_calls, *gated_out, *(cell for cell in on_removed if cell.state == "answered")]
        )
        table = audit_estimates(
            np.array(list(audited_calls.values()), np.intp),
            np.array(answers, np.intp),
            weights[: len(audited_calls)],
            np.sum([each.counts(without_border) for each in calls.values()], axis=0),
            [phenotype.name for phenotype in model.phenotypes],
        )
        states = Counter(cell.state for cell in cells)
        drawn_from = {cell.design: cell.design_fields for cell in answered}
        added = len(fields) - min(
            n - self._removed_fields(each, on_removed) for each, n in drawn_from.items()
        )
        lost = len(answered) - len(audited_calls)
        return AuditResult(
            table, len(audited_calls), states["waiting"], states["unclear"], lost, added
        )

    def _coverage(self) -> str:
        """The ending of a design, which names the gate that its cells were drawn from, if any."""
        gate = restricting_gate(self.labels.catalog)
        return f"/{digest(stored(gate.conditions))}" if gate else ""

    def _removed_fields(self, design: str, on_removed: Sequence[AuditCell]) -> int:
        """How many of the fields that a design drew from are on plates removed since."""
        catalog = self.labels.catalog
        plates = {
            catalog.field(cell.field_id).plate_id for cell in on_removed if cell.design == design
        }
        return sum(field.measured for plate_id in plates for field in catalog.fields(plate_id))

    def _labelled(self, field: FieldRecord) -> NDArray[np.bool_]:
        """Which of a field's cells have a label."""
        numbers = self.labels.catalog.cells(field, features=False).numbers
        labels = self.labels.on(field)
        return np.isin(numbers, list(labels.own)) | bool(labels.whole)

    def _rows(self, field: FieldRecord, places: Sequence[Place]) -> NDArray[np.intp]:
        """The rows of the cells that are at these places; -1 where there is none."""
        if not places:
            return np.empty(0, np.intp)
        catalog = self.labels.catalog
        numbers = catalog.cells(field, features=False).numbers
        mask = catalog.cell_mask(field)
        row_of = {number: row for row, number in enumerate(numbers.tolist())}
        return np.array([row_of.get(place.cell_in(mask), -1) for place in places], np.intp)


def _weights(cells: Sequence[AuditCell]) -> NDArray[np.float64]:
    """The sampling weight of each answer.

    Each design is a sample of the whole screen, and counts by its fraction of the answers.
    """
    of_design = Counter(cell.design for cell in cells)
    of_stratum = Counter((cell.design, cell.stratum) for cell in cells)
    return np.array(
        [c.stratum_cells / of_stratum[c.design, c.stratum] * of_design[c.design] for c in cells]
    )
