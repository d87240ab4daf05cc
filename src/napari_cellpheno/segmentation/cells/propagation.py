"""Propagation: each pixel joins the seed that reaches it most cheaply."""

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.kernel import kernel
from napari_cellpheno.segmentation.filters2d import SQUARE, Image, LabelImage, Mask

STRAIGHT, DIAGONAL = 5, 7  # the lengths of steps, as whole numbers
DESCENT = 32  # how many times cheaper it is to go down than up
BUCKETS = 1024  # a power of two; no step costs as much
UNREACHED = 2**31 - 1


def propagate(seeds: LabelImage, terrain: Image, toll: Image, mask: Mask) -> LabelImage:
    """Grow the seeds through the mask.

    A step costs its length in pixels, the `toll` on that length, and what it climbs in `terrain`.
    Going down is almost free, so a bright cell keeps its whole flank and neighbours meet in the
    valley between them. The first step costs only its length, so that no neighbour takes a dark
    nucleus's rim.
    """
    labels = np.pad(seeds, 1)
    free = np.pad(mask & (seeds == 0), 1)
    front = np.flatnonzero(cv2.dilate(free.view(np.uint8), SQUARE).view(bool) & (labels != 0))
    height = np.zeros_like(labels)
    np.multiply(terrain, STRAIGHT, out=height[1:-1, 1:-1], casting="unsafe")
    fare = np.pad(np.minimum(toll * STRAIGHT, BUCKETS).astype(np.int16), 1)
    cost = free * np.int32(UNREACHED)
    _dijkstra(labels.ravel(), cost.ravel(), height.ravel(), fare.ravel(), front, labels.shape[1])
    return np.ascontiguousarray(labels[1:-1, 1:-1])


@kernel
def _dijkstra(
    labels: LabelImage,
    cost: LabelImage,
    height: LabelImage,
    fare: NDArray[np.int16],
    front: NDArray[np.intp],
    width: int,
) -> None:
    """Spread the labels from `front` along the cheapest paths, by Dijkstra's algorithm.

    Costs are small whole numbers, so the queue is a ring of linked lists, one per cost.
    """
    size = len(labels)
    after, before = np.empty(size + BUCKETS, np.uint32), np.empty(size + BUCKETS, np.uint32)
    for head in range(size, size + BUCKETS):
        after[head] = head
    for seed in front:
        after[seed], after[size] = after[size], seed
    steps = (-width, -1, 1, width, -width - 1, 1 - width, width - 1, width + 1)
    totals, places = np.empty(8, np.int64), np.empty(8, np.uint32)
    waiting, now = len(front), 0
    while waiting > 0:
        head = size + now % BUCKETS
        here = after[head]
        while here != head:
            waiting -= 1
            better = 0
            for i in range(8):  # without a branch, since none could be predicted
                there = np.uint32(here + steps[i])
                rise = height[there] - height[here]
                toll = fare[there] if i < 4 else fare[there] * 3 >> 1
                price = (toll + max(rise, -rise // DESCENT)) * (now > 0)
                price += STRAIGHT if i < 4 else DIAGONAL
                total = now + min(price, BUCKETS - 1)
                totals[np.uint32(better)], places[np.uint32(better)] = total, there
                better += total < cost[there]
            for i in range(better):
                there = places[i]
                if cost[there] == UNREACHED:
                    waiting += 1
                else:
                    after[before[there]], before[after[there]] = after[there], before[there]
                labels[there], cost[there] = labels[here], totals[i]
                bucket = np.uint32(size + totals[i] % BUCKETS)
                after[there], before[there] = after[bucket], bucket
                before[after[bucket]] = there
                after[bucket] = there
            here = after[here]
        after[head] = head
        now += 1
