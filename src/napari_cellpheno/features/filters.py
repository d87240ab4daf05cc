"""Edges, spots, holes and valleys at several scales, from first and second differences.

Scale 0 is the image itself. Scales 1, 2, 4... each average the last over 3 × 3 pixels that far
apart, and take differences that far apart. A neighbour outside the object is replaced by the pixel
itself, so nothing else in the field has a say. No value depends on gain or offset.
"""

from collections.abc import Iterator

import numpy as np

from napari_cellpheno.features.objects import Block, Objects
from napari_cellpheno.features.runs import Floats, Indices, Pixels, Values
from napari_cellpheno.features.settings import FeatureSettings
from napari_cellpheno.kernel import summing_kernel


def measure(objects: Objects, settings: FeatureSettings) -> Iterator[Block]:
    values = objects.standardised
    for level in range(settings.filter_scales):
        scale = 2**level // 2
        around = objects.around(max(scale, 1))
        if scale:
            values, sharp = np.empty_like(values), values
            _smooth(sharp, around, values)
        sums = objects.blank(11)
        differences = np.empty((5, objects.area.max(initial=0)), np.float32)
        _sum_responses(objects.bounds, values, around, differences, sums)
        columns = _features(sums, objects.area[:, None])
        yield Block.per_channel(
            [f"Filter_{name}_{scale}_{{}}" for name in columns],
            np.stack(list(columns.values()), axis=-1),
        )


def _features(sums: Floats, area: Indices) -> dict[str, Floats]:
    edge, yy, xx, xy, bend, bend_squared, spot, hole, valley, top_spot, top_valley = (
        sums[..., i] for i in range(sums.shape[-1])
    )
    return {
        "Edge": edge / area,
        "EdgeUnevenness": np.sqrt((yy + xx) * area) / edge,
        "Alignment": np.hypot(yy - xx, 2 * xy) / (yy + xx),
        "Curvature": bend / area,
        "CurvatureUnevenness": np.sqrt(bend_squared * area) / bend,
        "Spot": spot / bend,
        "Hole": hole / bend,
        "Valley": valley / bend,
        "SharpestSpot": top_spot * area / bend,
        "SharpestValley": top_valley * area / bend,
    }


@summing_kernel
def _smooth(values: Values, around: Pixels, out: Values) -> None:
    for channel in range(len(values)):
        sharp, smooth = values[channel], out[channel]
        for pixel in range(len(sharp)):
            total = sharp[pixel]
            for side in range(8):
                total += sharp[around[side, pixel]]
            smooth[pixel] = total / np.float32(9)


@summing_kernel
def _sum_responses(
    bounds: Indices, values: Values, around: Pixels, differences: Values, out: Floats
) -> None:
    """Differences are gathered first, which leaves the arithmetic free to be vectorised."""
    for k in range(len(out)):
        begin, end = np.uint64(bounds[k]), np.uint64(bounds[k + 1])
        for channel in range(len(values)):
            v = values[channel]
            for p in range(begin, end):
                up, down = v[around[0, p]] - v[p], v[around[1, p]] - v[p]
                left, right = v[around[2, p]] - v[p], v[around[3, p]] - v[p]
                falling = v[around[4, p]] + v[around[5, p]]
                rising = v[around[6, p]] + v[around[7, p]]
                differences[0, p - begin] = down - up
                differences[1, p - begin] = right - left
                differences[2, p - begin] = down + up
                differences[3, p - begin] = right + left
                differences[4, p - begin] = falling - rising
            _respond(differences, bounds[k + 1] - bounds[k], out[k, channel])


@summing_kernel
def _respond(differences: Values, count: int, out: Floats) -> None:
    zero, half = np.float32(0), np.float32(0.5)
    edge = yy = xx = xy = bend = bend_squared = spot = hole = valley = zero
    for i in range(count):
        gy, gx = differences[0, i] * half, differences[1, i] * half
        hyy, hxx, hxy = differences[2, i], differences[3, i], differences[4, i] * half
        # The Hessian's eigenvalues: both are negative on a spot and positive in a hole.
        gap = np.sqrt((hyy - hxx) * (hyy - hxx) + hxy * hxy)
        upper, lower = (hyy + hxx + gap) * half, (hyy + hxx - gap) * half
        differences[0, i], differences[1, i] = max(-lower, zero), max(upper, zero)
        edge += np.sqrt(gy * gy + gx * gx)
        yy += gy * gy
        xx += gx * gx
        xy += gy * gx
        bend += abs(upper) + abs(lower)
        bend_squared += upper * upper + lower * lower
        spot += max(-upper, zero)
        hole += max(lower, zero)
        valley += max(upper, zero)
    top_spot = top_valley = zero
    for i in range(count):
        top_spot, top_valley = max(top_spot, differences[0, i]), max(top_valley, differences[1, i])
    for i, total in enumerate(
        (edge, yy, xx, xy, bend, bend_squared, spot, hole, valley, top_spot, top_valley)
    ):
        out[i] = total
