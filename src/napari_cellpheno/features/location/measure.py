"""The families that describe where in the cell a protein lies (Huang and Murphy 2004)."""

from collections.abc import Iterator, Sequence

import numpy as np

from napari_cellpheno.features.location import gabor, slf, slf_objects, wavelet
from napari_cellpheno.features.location.align import upright
from napari_cellpheno.features.location.slf_sets import SLF7, SLF7_DNA, SLF9, SLF9_DNA
from napari_cellpheno.features.location.tiles import Pattern, cut_out, preprocess
from napari_cellpheno.features.regions.context import Scene
from napari_cellpheno.features.regions.objects import Block, Objects
from napari_cellpheno.features.regions.run_length import Floats
from napari_cellpheno.features.settings import Family


def measure(objects: Objects, scene: Scene, families: Sequence[Family]) -> Iterator[Block]:
    plain = [(channel,) for channel in scene.patterned]
    dna = scene.dna if "slf" in families else None
    paired = [] if dna is None else [(c, dna) for c in scene.patterned if c != dna]
    own, relative = (SLF7, SLF7_DNA) if len(scene.spacing) == 2 else (SLF9, SLF9_DNA)
    wanted: dict[Family, Sequence[str]] = {
        "slf": list(own.values()),
        "gabor": gabor.NAMES,
        "wavelet": wavelet.NAMES,
    }
    names = [name for family in wanted if family in families for name in wanted[family]]
    alone = _blank(objects, names, plain)
    with_dna = _blank(objects, list(relative.values()), paired)
    for tiles in cut_out(objects):
        patterns = {
            channel: preprocess(tiles, objects.values[channel], background)
            for channel, background in scene.backgrounds.items()
        }
        for place, (channel,) in enumerate(plain):
            pattern = patterns[channel]
            pieces = slf_objects.Pieces.of(pattern) if "slf" in families else None
            columns = _describe(pattern, pieces, scene.spacing, families)
            rows, lit = tiles.members, pattern.total()[:, None] > 0
            alone.values[rows, place] = np.where(lit, _table(columns, names), np.nan)
            if pieces and dna is not None and channel != dna:
                columns = slf_objects.compare_with_dna(pieces, patterns[dna], scene.spacing)
                lit = lit & (patterns[dna].total()[:, None] > 0)
                table = _table(columns, list(relative.values()))
                with_dna.values[rows, paired.index((channel, dna))] = np.where(lit, table, np.nan)
    yield from (alone, with_dna)


def _blank(objects: Objects, names: Sequence[str], sources: Sequence[tuple[int, ...]]) -> Block:
    values = np.full((objects.count, len(sources), len(names)), np.nan)
    return Block([f"{name}_{{}}" for name in names], values, sources)


def _table(columns: dict[str, Floats], names: Sequence[str]) -> Floats:
    return np.column_stack([columns[name] for name in names])


def _describe(
    pattern: Pattern, pieces: slf_objects.Pieces | None, spacing: Floats, families: Sequence[Family]
) -> dict[str, Floats]:
    columns: dict[str, Floats] = {}
    if pieces:
        columns |= slf_objects.describe(pieces, spacing)
        if len(spacing) == 2:
            columns |= slf.describe(pieces, spacing[-1])
    if "gabor" in families or "wavelet" in families:
        turned = upright(pattern)
        if "gabor" in families:
            columns |= zip(gabor.NAMES, gabor.describe(turned).T, strict=True)
        if "wavelet" in families:
            columns |= zip(wavelet.NAMES, wavelet.describe(turned).T, strict=True)
    return columns
