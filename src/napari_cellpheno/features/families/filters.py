"""Edges, spots, holes and valleys at several scales, from first and second differences.

Scale 0 is the image itself. Scales 1, 2, 4... each average the last over 3 × 3 pixels that far
apart, and take differences that far apart. A neighbour outside the object is replaced by the pixel
itself, so nothing else in the field matters. No value depends on gain or offset.
"""

from collections.abc import Iterator

import numpy as np

from napari_cellpheno.features.context import FeatureRequest, FieldContext
from napari_cellpheno.features.measurement import (
    FeatureColumn,
    ObjectMeasurement,
    in_order,
    per_channel,
)
from napari_cellpheno.features.regions.boxes import boxes_of
from napari_cellpheno.features.regions.objects import Objects
from napari_cellpheno.features.regions.run_length import Floats, Indices, Values
from napari_cellpheno.kernel import kernel, summing_kernel

_FEATURES = (
    "Edge",
    "EdgeUnevenness",
    "Alignment",
    "Curvature",
    "CurvatureUnevenness",
    "Spot",
    "Hole",
    "Valley",
    "SharpestSpot",
    "SharpestValley",
)


def declare(request: FeatureRequest) -> list[FeatureColumn]:
    columns = []
    for scale in _scales(request):
        names = [f"{name}_{scale}" for name in _FEATURES]
        columns += per_channel("Filter", names, request.channels)
    return columns


def measure(objects: Objects, field: FieldContext) -> Iterator[Floats]:
    """The (objects, scales, channels, 10) filter responses."""
    runs = objects.runs
    scales = _scales(field.request)
    boxes = boxes_of(runs, max(scales[-1], 1))
    scratch = np.empty((2, boxes.size.max(initial=0)), np.float32)
    sums = np.empty((objects.count, objects.channels, len(scales), 11))
    _filter(runs.first, runs.start, *boxes, objects.standardised, scales, scratch, sums)
    sums[~(objects.summary[..., 2] > 0)] = np.nan  # a flat object has no standardised values
    columns = _features(sums, objects.area[:, None, None])
    yield in_order(columns, _FEATURES).swapaxes(1, 2)


MEASUREMENT = ObjectMeasurement(columns=declare, measure=measure)


def _scales(request: FeatureRequest) -> Indices:
    """0, 1, 2, 4, 8... pixels."""
    return 2 ** np.arange(request.parameters.filter_scales) // 2


def _features(sums: Floats, area: Indices) -> dict[str, Floats]:
    """The features by name, from the sums that `_respond` takes."""
    edge, yy, xx, xy, bend, bend_squared, spot, hole, valley, top_spot, top_valley = (
        sums[..., i] for i in range(sums.shape[-1])
    )
    return {
        "Edge": edge / (2 * area),
        "EdgeUnevenness": np.sqrt((yy + xx) * area) / edge,
        "Alignment": np.hypot(yy - xx, 2 * xy) / (yy + xx),
        "Curvature": bend / (2 * area),
        "CurvatureUnevenness": np.sqrt(bend_squared * area) / bend,
        "Spot": spot / bend,
        "Hole": hole / bend,
        "Valley": valley / bend,
        "SharpestSpot": top_spot * area / bend,
        "SharpestValley": top_valley * area / bend,
    }


@kernel
def _filter(
    first: Indices,
    start: Indices,
    width: Indices,
    size: Indices,
    place: Indices,
    values: Values,
    scales: Indices,
    scratch: Values,
    out: Floats,
) -> None:
    """Fill `out` with the sums of the responses of each object, channel and scale.

    In a box, whatever is not the object is NaN.
    """
    for k in range(len(out)):
        image, spare = scratch[0, : size[k]], scratch[1, : size[k]]
        for i in range(size[k]):
            image[i] = spare[i] = np.nan
        for channel in range(len(values)):
            for run in range(first[k], first[k + 1]):
                source, target = np.uint64(start[run]), np.uint64(place[run])
                for i in range(np.uint64(start[run + 1] - start[run])):
                    image[target + i] = values[channel, source + i]
            for level in range(len(scales)):
                step = max(scales[level], 1)
                if level:
                    _smooth(image, step * width[k], step, spare)
                    image, spare = spare, image
                _respond(image, step * width[k], step, out[k, channel, level])


@summing_kernel
def _smooth(image: Values, down: int, right: int, out: Values) -> None:
    """Fill `out` with the mean of 3 × 3 pixels that lie `right` and `down` places apart."""
    for i in range(down + right, len(image) - down - right):
        total = np.float32(0)
        for step in (right, down - right, down, down + right):
            total += _rise(image, i, -step) + _rise(image, i, step)
        out[np.uint64(i)] = image[np.uint64(i)] + total / np.float32(9)


@summing_kernel
def _respond(image: Values, down: int, right: int, out: Floats) -> None:
    """Fill `out` with the sums of the gradient's and the Hessian's responses over one box.

    Both are doubled, which spares multiplications.
    """
    zero, half = np.float32(0), np.float32(0.5)
    edge = yy = xx = xy = bend = bend_squared = spot = hole = valley = zero
    # Positive floats are ordered like their bits, and the greatest of integers vectorises.
    top_spot = top_valley = np.int32(0)
    for i in range(down + right, len(image) - down - right):
        north, south = _rise(image, i, -down), _rise(image, i, down)
        west, east = _rise(image, i, -right), _rise(image, i, right)
        falling = _rise(image, i, -down - right) + _rise(image, i, down + right)
        rising = _rise(image, i, right - down) + _rise(image, i, down - right)
        gy, gx = south - north, east - west
        hyy, hxx, hxy = south + north, east + west, (falling - rising) * half
        # The Hessian's eigenvalues: both are negative on a spot and positive in a hole.
        gap = np.sqrt((hyy - hxx) * (hyy - hxx) + hxy * hxy)
        upper, lower = hyy + hxx + gap, hyy + hxx - gap
        edge += np.sqrt(gy * gy + gx * gx)
        yy += gy * gy
        xx += gx * gx
        xy += gy * gx
        bend += max(-lower, zero)  # with the next three sums, that of both sizes
        spot += max(-upper, zero)
        hole += max(lower, zero)
        valley += max(upper, zero)
        bend_squared += upper * upper + lower * lower
        top_spot = max(top_spot, np.float32(-lower).view(np.int32))
        top_valley = max(top_valley, np.float32(upper).view(np.int32))
    bend += spot + hole + valley
    tops = np.int32(top_spot).view(np.float32), np.int32(top_valley).view(np.float32)
    for i, total in enumerate((edge, yy, xx, xy, bend, bend_squared, spot, hole, valley, *tops)):
        out[i] = total


@kernel
def _rise(image: Values, place: int, offset: int) -> np.float32:
    """How much brighter a pixel's neighbour is; 0 if either is outside the object."""
    here, there = image[np.uint64(place)], image[np.uint64(place + offset)]
    return np.float32(0) if np.isnan(here) | np.isnan(there) else np.float32(there - here)
