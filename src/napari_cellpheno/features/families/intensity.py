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
from napari_cellpheno.features.regions.run_length import Floats, Indices, Values
from napari_cellpheno.features.regions.sorting import sort_within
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
    order = objects.zeros(len(_ORDER))
    _order_statistics(*sort_within(objects.bounds, objects.values), objects.area, order)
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
    length, first = np.diff(runs.start), runs.first[:-1]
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
def _order_statistics(ordered: Values, begin: Indices, area: Indices, out: Floats) -> None:
    """Fill `out` with the three quartiles and the median absolute deviation.

    CellProfiler reads quantile q at position q * n of the sorted values, not at q * (n - 1).
    """
    for k in range(len(out)):
        n = area[k]
        for channel in range(len(ordered)):
            pixels, result = ordered[channel, begin[k] :], out[k, channel]
            for quarter in range(3):
                below, fraction = n * (quarter + 1) // 4, n * (quarter + 1) % 4 / 4
                result[quarter] = pixels[below] * (1 - fraction)
                result[quarter] += pixels[min(below + 1, n - 1)] * fraction
            # The median deviation is read in the same way, between two ranks.
            for rank in (n // 2, min((n + 1) // 2, n - 1)):
                # The deviation of this rank is the least that holds rank + 1 consecutive values.
                least = np.inf
                for i in range(n - rank):
                    least = min(least, max(result[1] - pixels[i], pixels[i + rank] - result[1]))
                result[3] += least / 2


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
                for i in range(len(line)):
                    mass += line[i]
                    mass_y += line[i] * y
                    mass_x += line[i] * (x + i)
                sum_y += y * len(line)
                sum_x += (x + (len(line) - 1) / 2) * len(line)
            dy, dx = mass_y / mass - sum_y / area, mass_x / mass - sum_x / area
            out[k, channel, 0] = math.sqrt(dy * dy + dx * dx) if mass != 0 else np.nan
