"""The `slf`, `gabor` and `wavelet` families, which share their preprocessing."""

from collections.abc import Iterator

import numpy as np

from napari_cellpheno.features.context import FeatureRequest, FieldContext
from napari_cellpheno.features.location import gabor, slf, slf_objects, wavelet
from napari_cellpheno.features.location.align import align
from napari_cellpheno.features.location.slf_objects import Components
from napari_cellpheno.features.location.slf_sets import SLF7, SLF7_DNA, SLF9, SLF9_DNA
from napari_cellpheno.features.location.tiles import ProteinPattern, cut_out, preprocess
from napari_cellpheno.features.measurement import (
    FeatureColumn,
    ObjectMeasurement,
    Scope,
    in_order,
)
from napari_cellpheno.features.regions.objects import Objects
from napari_cellpheno.features.regions.run_length import Floats


def declare(request: FeatureRequest) -> list[FeatureColumn]:
    columns = [
        FeatureColumn(f"{name}_{channel}", (channel,))
        for channel in request.pattern_channels
        for name in _own_names(request)
    ]
    for channel, dna in _dna_pairs(request):
        columns += [FeatureColumn(f"{n}_{channel}", (channel, dna)) for n in _dna_names(request)]
    return columns


def measure(objects: Objects, field: FieldContext) -> Iterator[Floats]:
    """The features of each channel alone, then those that compare it with the DNA.

    They are NaN for a cell that has no fluorescence in a channel that they read.
    """
    request = field.request
    own_names = _own_names(request)
    dna_names = _dna_names(request)
    dna_of = dict(_dna_pairs(request))
    own = {c: np.full((objects.count, len(own_names)), np.nan) for c in request.pattern_channels}
    with_dna = {c: np.full((objects.count, len(dna_names)), np.nan) for c in dna_of}
    pixels = dict(zip(request.channels, objects.values, strict=True))
    for tiles in cut_out(objects):
        patterns = {
            channel: preprocess(tiles, pixels[channel], background)
            for channel, background in field.backgrounds.items()
        }
        for channel in request.pattern_channels:
            pattern = patterns[channel]
            components = Components.of(pattern) if "slf" in request.families else None
            values = in_order(_describe(pattern, components, field), own_names)
            stained = pattern.total()[:, None] > 0
            own[channel][tiles.members] = np.where(stained, values, np.nan)
            if components and channel in dna_of:
                dna = patterns[dna_of[channel]]
                compared = slf_objects.compare_with_dna(components, dna, field.spacing)
                stained &= dna.total()[:, None] > 0
                values = in_order(compared, dna_names)
                with_dna[channel][tiles.members] = np.where(stained, values, np.nan)
    yield from own.values()
    yield from with_dna.values()


MEASUREMENT = ObjectMeasurement(columns=declare, measure=measure, scope=Scope.WHOLE_CELLS)


def _own_names(request: FeatureRequest) -> list[str]:
    """The chosen features of one channel alone."""
    by_family = {
        "slf": list((SLF7 if request.ndim == 2 else SLF9).values()),
        "gabor": gabor.NAMES,
        "wavelet": wavelet.NAMES,
    }
    return [name for family in request.families for name in by_family.get(family, ())]


def _dna_names(request: FeatureRequest) -> list[str]:
    """The features that compare a channel with the DNA."""
    return list((SLF7_DNA if request.ndim == 2 else SLF9_DNA).values())


def _dna_pairs(request: FeatureRequest) -> list[tuple[str, str]]:
    """Each channel that is compared with the DNA channel, and the name of that."""
    if request.dna is None or "slf" not in request.families:
        return []
    return [(name, request.dna) for name in request.pattern_channels if name != request.dna]


def _describe(
    pattern: ProteinPattern, components: Components | None, field: FieldContext
) -> dict[str, Floats]:
    """The chosen features of one channel, by name, for each tile."""
    families = field.request.families
    columns: dict[str, Floats] = {}
    if components:
        columns |= slf_objects.describe(components, field.spacing)
        if field.request.ndim == 2:
            columns |= slf.describe(components, field.spacing[-1])
    if "gabor" in families or "wavelet" in families:
        aligned = align(pattern)
        if "gabor" in families:
            columns |= zip(gabor.NAMES, gabor.describe(aligned).T, strict=True)
        if "wavelet" in families:
            columns |= zip(wavelet.NAMES, wavelet.describe(aligned).T, strict=True)
    return columns
