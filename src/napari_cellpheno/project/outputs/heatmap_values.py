"""One number for each well of a plate, for a heatmap."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Literal, NamedTuple

from napari_cellpheno.parallel import in_parallel
from napari_cellpheno.project.labels.labels import Labels
from napari_cellpheno.project.labels.matching import has_whole_label
from napari_cellpheno.project.outputs.counting import CellCounter
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.results.readouts import CELL_COUNT, Readout


class HeatmapQuantity(NamedTuple):
    """What a heatmap shows: cells per field, labelled cells or a `readout`.

    `time` is one of the plate's time points, by default its last.
    """

    kind: Literal["cells", "labels", "readout"]
    readout: Readout = CELL_COUNT
    time: float | None = None


def field_values(
    labels: Labels, fields: Sequence[FieldRecord], shown: HeatmapQuantity
) -> Iterator[tuple[str, float]]:
    """Each well's cells per field, or its labelled cells at all times. No cell is read."""
    if shown.kind == "cells":
        for well, of_well in _by_well(_at(fields, shown.time)).items():
            yield well, sum(field.cells or 0 for field in of_well) / len(of_well)
        return
    stored = labels.by_field()

    def labelled(field: FieldRecord) -> int:
        given = [label for label in stored.get(field.id, ()) if label.phenotype_id]
        return (field.cells or 0) if has_whole_label(given) else len(given)

    for well, of_well in _by_well(fields).items():
        yield well, float(sum(map(labelled, of_well)))


def readout_values(
    counter: CellCounter, fields: Sequence[FieldRecord], shown: HeatmapQuantity
) -> Iterator[tuple[str, float]]:
    """Each well's readout, as in the table of wells. A phenotype that is not counted has none."""
    if shown.readout.phenotype not in ("", *counter.counted):
        return
    kept = [each for each in _at(fields, shown.time) if not counter.is_left_out(each)]
    by_well = _by_well(kept)

    def value_of(well: str) -> float:
        return counter.value(shown.readout, counter.count(by_well[well]))

    ready: dict[str, float] = {}
    with closing(in_parallel(value_of, by_well, None)) as finished:
        for well in by_well:
            while well not in ready:
                ready.update([next(finished)])
            if not math.isnan(ready[well]):
                yield well, ready[well]


def _at(fields: Sequence[FieldRecord], time: float | None) -> list[FieldRecord]:
    """The fields of one time point, by default the last."""
    time = max((field.time for field in fields), default=0) if time is None else time
    return [field for field in fields if field.time == time]


def _by_well(fields: Sequence[FieldRecord]) -> dict[str, list[FieldRecord]]:
    """The measured fields of each well that has any."""
    by_well = defaultdict(list)
    for field in fields:
        if field.measured and field.well:
            by_well[field.well].append(field)
    return by_well
