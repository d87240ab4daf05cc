"""Objects that belong to a cell, such as spots: a row for each, and what they give their cell."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from napari_cellpheno.features.measurement import FeatureColumn
from napari_cellpheno.features.regions.run_length import Floats

Labels = NDArray[np.int32]


class Kind(NamedTuple):
    """A kind of object, as its columns name it."""

    family: str
    """Such as "Spots"."""
    stain: str | None
    """The channel that tells it from others of its family."""
    channels: tuple[str, ...]
    """Those in which its brightness is measured."""
    compartments: tuple[str, ...]

    def column(self, compartment: str, feature: str, channel: str | None = None) -> str:
        return "_".join(filter(None, [compartment, self.family, feature, channel or self.stain]))

    def __str__(self) -> str:
        return "_".join(filter(None, [self.family, self.stain]))


class Found(NamedTuple):
    """The objects of one kind in one field, with a row for each."""

    numbers: Labels
    cells: Labels
    """The number of each one's cell, or 0."""
    places: Floats
    """(objects, axes): its centre."""
    in_nucleus: NDArray[np.bool_]
    areas: Floats
    """In pixels or, in a stack, in µm³."""
    distances: Floats
    """From its centre to its cell's nucleus, in pixels or µm; 0 inside."""
    brightness: Floats
    """(objects, channels), as a fraction of full scale."""
    pixels: NDArray[np.int64]
    """The places in the flattened field of all their pixels, object by object."""
    bounds: NDArray[np.int64]
    """Where each object starts in `pixels`, and where the last one ends."""

    def labels(self, shape: tuple[int, ...]) -> Labels:
        """Their label image."""
        labels = np.zeros(shape, np.int32)
        labels.put(self.pixels, self.numbers.repeat(np.diff(self.bounds)))
        return labels


def describe(
    labels: Labels,
    masks: Mapping[str, Labels],
    images: Sequence[NDArray[Any]],
    spacing: Sequence[float],
    strays: Labels | None = None,
) -> Found:
    """The objects of a label image. Each belongs to the cell that holds most of it.

    `strays` has, at an object's number, the cell that it belongs to if it touches none.
    """
    pixels = np.flatnonzero(labels)
    pixels = pixels[np.argsort(labels.take(pixels), kind="stable")]
    numbers, sizes = np.unique(labels.take(pixels), return_counts=True)
    owner = np.arange(len(numbers)).repeat(sizes)

    def mean(values: NDArray[Any]) -> Floats:
        return np.bincount(owner, values.astype(float), len(numbers)) / sizes

    cells = _commonest(owner, masks["Cells"].take(pixels), len(numbers))
    if strays is not None:
        cells = np.where(cells > 0, cells, strays[numbers])
    places = np.column_stack([mean(axis) for axis in np.unravel_index(pixels, labels.shape)])
    in_nucleus, distances = np.zeros(len(numbers), bool), np.full(len(numbers), np.nan)
    if "Nuclei" in masks:
        in_nucleus = masks["Nuclei"][*np.rint(places).astype(int).T] > 0
        distances[in_nucleus] = 0
        outside = ~in_nucleus & (cells > 0)
        distances[outside] = _gaps(places[outside], cells[outside], masks, np.array(spacing))
    brightness = np.column_stack([mean(image.take(pixels)) / full_scale(image) for image in images])
    areas, bounds = sizes * np.prod(spacing, dtype=float), np.r_[0, sizes.cumsum()]
    return Found(numbers, cells, places, in_nucleus, areas, distances, brightness, pixels, bounds)


def full_scale(image: NDArray[Any]) -> float:
    """The value that counts as a brightness of 1."""
    return float(np.iinfo(image.dtype).max) if image.dtype.kind in "iu" else 1.0


def _commonest(owner: NDArray[np.intp], cells: Labels, count: int) -> Labels:
    """For each object, the cell that most of its pixels lie in; 0 if none does."""
    inside = cells > 0
    pairs, shared = np.unique(
        owner[inside].astype(np.int64) << 32 | cells[inside], return_counts=True
    )
    pairs = pairs[np.argsort(-shared, kind="stable")]
    objects, first = np.unique(pairs >> 32, return_index=True)
    commonest = np.zeros(count, np.int32)
    commonest[objects] = pairs[first] & 0xFFFFFFFF
    return commonest


def _gaps(places: Floats, cells: Labels, masks: Mapping[str, Labels], spacing: Floats) -> Floats:
    """From each place to the nearest pixel of its own cell's nuclei; NaN if that has none."""
    if not len(places):
        return np.empty(0)
    nuclear = masks["Nuclei"] > 0
    edge = np.zeros_like(nuclear)
    for axis in range(nuclear.ndim):
        solid, marked = np.moveaxis(nuclear, axis, 0), np.moveaxis(edge, axis, 0)
        marked[1:] |= solid[1:] > solid[:-1]
        marked[:-1] |= solid[:-1] > solid[1:]
    # One more axis sets each cell further from the others than the field is wide.
    apart = float(np.sum(nuclear.shape * spacing))
    edges = np.column_stack([np.argwhere(edge) * spacing, masks["Cells"][edge] * apart])
    tree = scipy.spatial.KDTree(edges, balanced_tree=False)
    gaps, _ = tree.query(np.column_stack([places * spacing, cells * apart]))
    return np.where(gaps < apart, gaps, np.nan)


def object_columns(kinds: Sequence[Kind], ndim: int) -> list[FeatureColumn]:
    """The columns of `per_cell`."""
    size = "Area" if ndim == 2 else "Volume"
    columns = []
    for kind in kinds:
        stained = (kind.stain,) if kind.stain else ()
        for part in kind.compartments:
            names = ("Count", "Present", f"Total{size}", f"Mean{size}")
            columns += [FeatureColumn(kind.column(part, name), stained) for name in names]
            columns += [
                FeatureColumn(kind.column(part, f"{statistic}Brightness", channel), (channel,))
                for channel in kind.channels
                for statistic in ("Total", "Mean")
            ]
        columns.append(FeatureColumn(kind.column("Cells", "MeanDistance"), stained))
        columns += [
            FeatureColumn(
                f"{kind.column('Cells', 'Overlap')}_{other}",
                (*stained, *filter(None, [other.stain])),
            )
            for other in kinds
            if other != kind
        ]
    return columns


def per_cell(found: Mapping[Kind, Found], cells: NDArray[np.int64]) -> Floats:
    """(cells, `object_columns`) for the cells with these ascending numbers."""
    with np.errstate(invalid="ignore"):  # the mean of no objects is undefined
        columns = [values for kind in found for values in _features(kind, found, cells)]
    return np.column_stack(columns)


def _features(
    kind: Kind, found: Mapping[Kind, Found], cells: NDArray[np.int64]
) -> Iterator[Floats]:
    own = found[kind]
    owned = np.isin(own.cells, cells)
    rows = np.searchsorted(cells, own.cells)
    within = {
        "Cells": owned,
        "Nuclei": owned & own.in_nucleus,
        "Cytoplasm": owned & ~own.in_nucleus,
    }

    def total(values: NDArray[Any], part: str = "Cells") -> Floats:
        return np.bincount(rows[within[part]], values[within[part]], len(cells)).astype(float)

    ones = np.ones(len(rows))
    for part in kind.compartments:
        count, area = total(ones, part), total(own.areas, part)
        yield from (count, np.minimum(count, 1), area, area / count)
        for brightness in own.brightness.T:
            yield from (total(brightness * own.areas, part), total(brightness, part) / count)
    yield total(own.distances) / total(ones)
    for other in found:
        if other != kind:
            yield total(touching(own, found[other])) / total(ones)


def touching(own: Found, other: Found) -> NDArray[np.bool_]:
    """Which objects share a pixel with one of another kind."""
    shared = np.r_[0, np.isin(own.pixels, other.pixels).cumsum()]
    return np.asarray(np.diff(shared[own.bounds]) > 0)
