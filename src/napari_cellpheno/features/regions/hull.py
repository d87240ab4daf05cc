"""What follows from an object's convex hull: its area, Feret diameters and enclosing circle."""

import math
from typing import NamedTuple

import numpy as np

from napari_cellpheno.features.regions.run_length import Floats, Indices, Runs
from napari_cellpheno.kernel import kernel

# Points that lie exactly on a line or circle count as inside it, despite rounding.
_SLACK = 1e-7


class Hulls(NamedTuple):
    """The convex hulls and enclosing circles of a batch of objects.

    Object `k` has `corners[bounds[k] : bounds[k + 1]]`, as (y, x), and entry `k` of the rest.

    The hull and the circle are the smallest around the centres of its pixels.
    """

    bounds: Indices
    corners: Floats
    area: Floats
    min_feret: Floats
    max_feret: Floats
    circle_y: Floats
    circle_x: Floats
    radius: Floats


def measure_hulls(runs: Runs) -> Hulls:
    """The convex hull of each object, and the measures that follow from it."""
    bounds, corners = np.zeros_like(runs.first), np.empty((2 * len(runs.row), 2))
    out = np.empty((6, len(runs.labels)))
    ends = np.stack([runs.column + runs.length - 1, runs.column])
    _hulls(runs.first, runs.row, ends, np.empty((2, 2 * runs.shape[0])), bounds, corners, out)
    return Hulls(bounds, corners[: bounds[-1]], *out)


@kernel
def _hulls(
    first: Indices,
    row: Indices,
    ends: Indices,
    scratch: Floats,
    bounds: Indices,
    corners: Floats,
    out: Floats,
) -> None:
    """Andrew's monotone chain: down the right ends of the runs, then up the left ends."""
    y, x, right, left = scratch[0], scratch[1], ends[0], ends[1]
    for k in range(len(first) - 1):
        begin, end = first[k], first[k + 1]
        top, origin = row[begin], left[begin]
        count, area = 0, row[end - 1] - top + 1.0
        for sign in range(1, -2, -2):
            base = count
            for step in range(end - begin):
                run = begin + step if sign > 0 else end - 1 - step
                if step + 1 < end - begin and row[run + sign] == row[run]:
                    continue
                py, px = row[run] - top, (right[run] if sign > 0 else left[run]) - origin
                while count - base > 1 and (
                    (x[count - 1] - x[count - 2]) * (py - y[count - 2])
                    <= (px - x[count - 2]) * (y[count - 1] - y[count - 2])
                ):
                    count -= 1
                y[count], x[count] = py, px
                count += 1
            area += _reach(y[base:count], x[base:count], float(sign))
        bounds[k + 1] = bounds[k] + count
        for i in range(count):
            corners[bounds[k] + i, 0], corners[bounds[k] + i, 1] = y[i] + top, x[i] + origin
        out[0, k] = area
        out[1, k], out[2, k] = _feret_diameters(y[:count], x[:count])
        centre_y, centre_x, out[5, k] = _enclosing_circle(y[:count], x[:count])
        out[3, k], out[4, k] = centre_y + top, centre_x + origin


@kernel
def _reach(y: Floats, x: Floats, sign: float) -> float:
    """Sum over rows of the outermost column inside one side of scikit-image's convex image.

    That hull is drawn around the middles of the pixels' sides, so on each row it reaches half a
    pixel beyond the hull of their centres, or as far as that does half a row away.
    """
    total, arriving = 0.0, 0.0
    for i in range(len(y) - 1):
        rows = (y[i + 1] - y[i]) * sign
        slope = (x[i + 1] - x[i]) * sign / rows
        for step in range(int(rows)):
            beyond = max(1.0, max(slope, -arriving)) / 2
            total += math.floor(x[i] * sign + step * slope + beyond + _SLACK)
            arriving = slope
    return total + math.floor(float(x[len(x) - 1]) * sign + max(1.0, -arriving) / 2 + _SLACK)


@kernel
def _feret_diameters(y: Floats, x: Floats) -> tuple[float, float]:
    """The least and the greatest width of a convex polygon."""
    narrowest, widest = np.inf, 0.0
    for i in range(len(y)):
        dy, dx = y[i - 1] - y[i], x[i - 1] - x[i]
        across = 0.0
        for j in range(len(y)):
            py, px = y[j] - y[i], x[j] - x[i]
            widest = max(widest, py * py + px * px)
            across = max(across, (dy * px - dx * py) ** 2)
        if dy != 0 or dx != 0:
            narrowest = min(narrowest, across / (dy * dy + dx * dx))
    return math.sqrt(min(narrowest, widest)), math.sqrt(widest)


@kernel
def _enclosing_circle(y: Floats, x: Floats) -> tuple[float, float, float]:
    """The (y, x, radius) of the smallest circle around the points.

    Welzl's incremental method. It shuffles the points, as their own order is its worst case.
    """
    for i in range(len(y)):
        j = (i * 2654435761 >> 7) % (i + 1)
        y[i], x[i], y[j], x[j] = y[j], x[j], y[i], x[i]
    cy, cx, square = y[0], x[0], 0.0
    for i in range(len(y)):
        if (y[i] - cy) ** 2 + (x[i] - cx) ** 2 <= square + _SLACK:
            continue
        cy, cx, square = y[i], x[i], 0.0
        for j in range(i):
            if (y[j] - cy) ** 2 + (x[j] - cx) ** 2 <= square + _SLACK:
                continue
            ay, ax = y[j] - y[i], x[j] - x[i]
            a = ay * ay + ax * ax
            cy, cx, square = y[i] + ay / 2, x[i] + ax / 2, a / 4
            for m in range(j):
                if (y[m] - cy) ** 2 + (x[m] - cx) ** 2 <= square + _SLACK:
                    continue
                by, bx = y[m] - y[i], x[m] - x[i]
                b, cross = by * by + bx * bx, 2 * (ax * by - ay * bx)
                uy, ux = (ax * b - bx * a) / cross, (by * a - ay * b) / cross
                cy, cx, square = y[i] + uy, x[i] + ux, uy * uy + ux * ux
    return cy, cx, math.sqrt(square)
