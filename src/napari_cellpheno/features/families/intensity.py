"""CellProfiler's Intensity features, as fractions of the image type's full scale."""

import math
from collections.abc import Iterator

import numpy as np

from napari_cellpheno.features.context import FeatureRequest, FieldContext
from napari_cellpheno.features.measurement import (
    FeatureColumn,
    ObjectMeasurement,
    per_channel,
)
from napari_cellpheno.features.regions.objects import Objects, summarise
from napari_cellpheno.features.regions.quartiles import quartiles
from napari_cellpheno.features.regions.run_length import Floats, Indices, Values
from napari_cellpheno.kernel import summing_kernel

_SUMMARY = ("Integrated", "Mean", "Std", "Min", "Max")
_ORDER = ("LowerQuartile", "Median", "UpperQuartile", "MAD")


def declare(request: FeatureRequest) -> list[FeatureColumn]:
    names = [f"{name}Intensity" for name in _SUMMARY + _ORDER]
    names += [f"{name}IntensityEdge" for name in _SUMMARY]
    displacement = "MassDisplacement" if request.ndim == 2 else "MassOffset"
    return [
        *per_channel("Intensity", names, request.channels),
        *per_channel("Intensity", [displacement], request.channels),
    ]


def measure(objects: Objects, field: FieldContext) -> Iterator[Floats]:
    """Statistics of each channel, then how far its centre of mass is from the object's."""
    edge = objects.edge
    on_edge = summarise(np.searchsorted(edge, objects.bounds), objects.values.take(edge, axis=1))
    order = quartiles(objects.bounds, objects.values, objects.summary)
    yield np.concatenate([objects.summary, order, on_edge], axis=-1) * objects.unit[:, None]

    if field.request.ndim == 3:
        yield _mass_offset(objects)
    else:
        runs = objects.runs
        offset = objects.zeros(1)
        _mass_displacement(runs.first, runs.row, runs.column, runs.start, objects.values, offset)
        yield offset


MEASUREMENT = ObjectMeasurement(columns=declare, measure=measure)


def _mass_offset(objects: Objects) -> Floats:
    """MassDisplacement in a stack, in µm."""
    runs, out = objects.runs, objects.zeros(1)
    length, first = runs.length, runs.first[:-1]
    corners = runs.corners()
    along = (np.arange(runs.start[-1]) - np.repeat(runs.start[:-1], length)).astype(np.float32)

    def centre(mass: Floats, moment: Floats) -> Floats:
        moments = corners * mass[:, None]
        moments[:, 2] += moment
        total = np.add.reduceat(mass, first)[:, None]
        return np.add.reduceat(moments, first) / np.where(total != 0, total, np.nan)

    middle = centre(length.astype(float), length * (length - 1) / 2)
    for channel, values in enumerate(objects.values):
        sums = (np.add.reduceat(v, runs.start[:-1], dtype=float) for v in (values, values * along))
        out[:, channel, 0] = np.linalg.norm((centre(*sums) - middle) * objects.spacing, axis=1)
    return out


@summing_kernel
def _mass_displacement(
    first: Indices, row: Indices, column: Indices, start: Indices, values: Values, out: Floats
) -> None:
    """Fill `out` with the distance from each object's centroid to its centre of mass."""
    for k in range(len(out)):
        area = start[first[k + 1]] - start[first[k]]
        for channel in range(len(values)):
            mass = mass_y = mass_x = sum_y = sum_x = 0.0
            for run in range(first[k], first[k + 1]):
                line = values[channel, start[run] : start[run + 1]]
                y, x = row[run] - row[first[k]], column[run] - column[first[k]]
                total = moment = 0.0
                for i in range(len(line)):
                    total += line[i]
                    moment += line[i] * np.float64(np.int32(i))
                mass += total
                mass_y += total * y
                mass_x += total * x + moment
                sum_y += y * len(line)
                sum_x += (x + (len(line) - 1) / 2) * len(line)
            dy, dx = mass_y / mass - sum_y / area, mass_x / mass - sum_x / area
            out[k, channel, 0] = math.sqrt(dy * dy + dx * dx) if mass != 0 else np.nan
