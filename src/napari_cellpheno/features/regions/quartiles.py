"""The exact quartiles and median absolute deviation of each object's pixels.

A histogram tells which few pixels can decide them, and only those are sorted.
"""

import numpy as np

from napari_cellpheno.features.regions.run_length import Floats, Indices, Pixels, Values
from napari_cellpheno.features.regions.sorting import sort_within
from napari_cellpheno.kernel import kernel

_PIXELS_PER_BIN = 8
_MOST_BINS = 4096
# By Chebyshev's inequality, nothing so many standard deviations from the mean decides anything.
_REACH = 5


def quartiles(bounds: Indices, values: Values, summary: Floats) -> Floats:
    """(objects, channels, 4): the three quartiles and the median absolute deviation.

    CellProfiler reads quantile q at position q * n of the sorted values, not at q * (n - 1).
    """
    area = np.diff(bounds)
    # Each of the four is read between two ranks.
    below, quarters = np.divmod(area[:, None] * np.array([1, 2, 3, 2]), 4)
    above = np.minimum(below + (quarters > 0), area[:, None] - 1)
    ranks = np.repeat(np.stack([below, above], axis=-1), len(values), axis=0)
    kept, kept_bounds = np.empty(values.size + 1, np.float32), np.zeros(len(ranks) + 1, np.int64)
    bins, histograms = np.empty(area.max(initial=0), np.uint32), np.empty((3, _MOST_BINS + 1), "u4")
    _keep_deciding(bounds, values, summary, bins, histograms, ranks, kept, kept_bounds)
    out = np.empty((len(ranks), 4))
    fractions = np.repeat(quarters / 4, len(values), axis=0)
    _read_ranks(*sort_within(kept_bounds, kept), np.diff(kept_bounds), ranks, fractions, out)
    return out.reshape(len(area), len(values), 4)


@kernel
def _keep_deciding(
    bounds: Indices,
    values: Values,
    summary: Floats,
    bins: Pixels,
    histograms: Pixels,
    ranks: Indices,
    kept: Values,
    kept_bounds: Indices,
) -> None:
    """Copy to `kept` the pixels that can decide each row of `ranks`, which become ranks there."""
    before, wanted = histograms[0], histograms[1]
    count = np.uint64(0)
    for row in range(len(ranks)):
        k, channel = divmod(row, len(values))
        pixels = values[channel, bounds[k] : bounds[k + 1]]
        _, mean, deviation, least, greatest = summary[k, channel]
        low, high = max(least, mean - _REACH * deviation), min(greatest, mean + _REACH * deviation)
        size = min(len(pixels) // _PIXELS_PER_BIN + 1, _MOST_BINS)
        gain = size / (high - low) if high > low else 0.0
        for i in range(len(pixels)):
            bins[i] = np.int32(min(max((pixels[i] - low) * gain, 0.0), size - 1.0))
        for each in range(size + 1):
            before[each] = wanted[each] = 0
        for i in range(len(pixels)):
            before[bins[i] + np.uint32(1)] += 1
        for each in range(size):
            before[each + 1] += before[each]
        _choose_bins(before[: size + 1], wanted, histograms[2], ranks[row])
        for i in range(len(pixels)):
            kept[count] = pixels[i]
            count += wanted[bins[i]]
        kept_bounds[row + 1] = count


@kernel
def _choose_bins(before: Pixels, wanted: Pixels, dropped: Pixels, ranks: Indices) -> None:
    """Mark the bins that are `wanted`, given how many pixels lie `before` each, and renumber."""
    size = len(before) - 1
    for quartile in range(3):
        wanted[_bin_of(before, ranks[quartile, 0])] = 1
        wanted[_bin_of(before, ranks[quartile, 1])] = 1
    # The median deviation is where a window around the median's bins comes to hold half.
    first, last = _bin_of(before, ranks[1, 0]), _bin_of(before, ranks[1, 1]) + 1
    near = far = 0
    while before[min(last + far, size)] - before[max(first - far, 0)] <= ranks[3, 1]:
        near += before[min(last + far, size)] - before[max(first - far, 0)] <= ranks[3, 0]
        far += 1
    # Where the median lies in its bins is not known yet, so the window's edges are uncertain.
    near, far = max(near - (last - first) - 2, 0), far + (last - first) + 1
    inner_first, inner_last = max(first - near, 0), min(last + near, size)
    for each in range(max(first - far, 0), inner_first):
        wanted[each] = 1
    for each in range(inner_last, min(last + far, size)):
        wanted[each] = 1
    dropped[0] = 0
    for each in range(size):
        dropped[each + 1] = dropped[each] + (before[each + 1] - before[each]) * (1 - wanted[each])
    for side in range(2):
        ranks[3, side] -= dropped[inner_last] - dropped[inner_first]
        for quartile in range(3):
            ranks[quartile, side] -= dropped[_bin_of(before, ranks[quartile, side])]


@kernel
def _bin_of(before: Pixels, rank: int) -> int:
    """The bin that holds the pixel of this rank."""
    low, high = 0, len(before) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if before[middle] <= rank else (low, middle)
    return low


@kernel
def _read_ranks(
    ordered: Values, begin: Indices, size: Indices, ranks: Indices, fractions: Floats, out: Floats
) -> None:
    for row in range(len(out)):
        pixels = ordered[begin[row] : begin[row] + size[row]]
        for each in range(4):
            out[row, each] = 0
            for side in range(2):
                rank, fraction = ranks[row, each, side], fractions[row, each]
                value = pixels[rank] if each < 3 else _deviation(pixels, out[row, 1], rank)
                out[row, each] += value * (fraction if side else 1 - fraction)


@kernel
def _deviation(ordered: Values, centre: float, rank: int) -> float:
    """The distance from `centre` of this rank: the least that holds rank + 1 consecutive values."""
    low, high = 0, len(ordered) - rank - 1
    while low < high:
        middle = (low + high) // 2
        if centre - ordered[middle] > ordered[middle + rank + 1] - centre:
            low = middle + 1
        else:
            high = middle
    return float(max(centre - ordered[low], ordered[low + rank] - centre))
