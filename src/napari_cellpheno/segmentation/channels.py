"""Choosing the channel that shows nuclei, and the one that shows whole cells."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.segmentation import filters2d
from napari_cellpheno.segmentation.filters2d import Image
from napari_cellpheno.segmentation.nuclei.segment import find_nuclei
from napari_cellpheno.segmentation.settings import NucleiSettings
from napari_cellpheno.stains import CELL_BODY, NUCLEAR, UNSTAINED, best_named, names_stain

COLOURS = {"Red", "Green", "Blue"}

MAX_FIELDS = 6
WINDOW = 768  # pixels; only the middle of a larger field is looked at

FieldImages = Mapping[str, Image]


def propose_channels(
    samples: Sequence[Mapping[str, ArrayLike]], names: Sequence[str], dna: str | None = None
) -> tuple[str, str | None]:
    """Propose the DNA and cell body channels, from their names or else their content.

    Parameters
    ----------
    samples
        A few fields, each a mapping from channel name to (y, x) image. They may be blank or
        absent: the first stained channel is then taken for DNA.
    names
        The names of the channels, in order.
    dna
        The DNA channel, if it is known. Only the body channel is then chosen.

    Returns
    -------
    dna : str
        The channel to find nuclei in.
    body : str or None
        The channel to grow cells on, if there is one.

    Examples
    --------
    >>> propose_channels([], ["Phalloidin", "Hoechst", "Brightfield"])
    ('Hoechst', 'Phalloidin')
    """
    if not names:
        raise CellphenoError("There are no channels to segment. Open a folder that holds images.")
    stained = [name for name in names if not names_stain(UNSTAINED, name)] or list(names)
    chosen = samples[:: math.ceil(len(samples) / MAX_FIELDS) or 1]
    fields = [{name: _middle(f[name]) for name in f if name in {*stained, dna}} for f in chosen]
    if set(names) == COLOURS and _is_smear(fields):
        return dna or "Green", None  # stains absorb green, and the dark objects are whole cells
    unnamed = [name for name in stained if not best_named(CELL_BODY, [name])]
    dna = dna or _best(best_named(NUCLEAR, stained) or unnamed or stained, fields, _nuclear)
    others = [name for name in stained if name != dna and not best_named(NUCLEAR, [name])]
    if not others:
        return dna, None
    return dna, _best(best_named(CELL_BODY, others) or others, fields, partial(_surrounding, dna))


def _is_smear(fields: Sequence[FieldImages]) -> bool:
    """Whether colour images show dark objects on a bright background."""
    found = [find_nuclei(field["Green"], NucleiSettings()) for field in fields if "Green" in field]
    return sum(each.labels.max() * (1 if each.dark else -1) for each in found) > 0


def middle_of(image: ArrayLike) -> NDArray[Any]:
    """A copy of the part of an image that channels are chosen by."""
    array = filters2d.checked_image(image)
    y, x = (max(0, side - WINDOW) // 2 for side in array.shape[:2])
    return array[y : y + WINDOW, x : x + WINDOW].copy()


def _middle(image: ArrayLike) -> Image:
    """The middle of an image, scaled to [0, 1]."""
    return filters2d.as_grey(middle_of(image))[0]


def _best(
    names: Sequence[str],
    fields: Sequence[FieldImages],
    score: Callable[[FieldImages, Sequence[str]], list[float]],
) -> str:
    """The name with the highest total over the fields that have them all; the first on a tie."""
    if len(names) == 1:
        return names[0]
    scores = [score(field, names) for field in fields if field.keys() >= set(names)]
    return names[int(np.sum(scores, axis=0).argmax())]


def _nuclear(field: FieldImages, names: Sequence[str]) -> list[float]:
    """How well many compact, separate objects account for each image."""
    scores = []
    for name in names:
        found = find_nuclei(field[name], NucleiSettings(polarity="bright"))
        inside = found.labels > 0
        if not inside.any() or inside.all():
            scores.append(0.0)
            continue
        fit = np.corrcoef(np.sqrt(filters2d.sample(field[name])), filters2d.sample(inside))[0, 1]
        room = 1 - inside.mean()  # cell bodies are outlined as well as nuclei, but cover more
        scores.append(max(fit, 0) ** 2 * np.log1p(found.labels.max()) * room)
    return scores


def _surrounding(dna: str, field: FieldImages, names: Sequence[str]) -> list[float]:
    """How clearly each image is stained just around the nuclei."""
    if dna not in field:
        return [0.0] * len(names)
    found = find_nuclei(field[dna], NucleiSettings())
    away = filters2d.distance(found.labels == 0) / found.diameter
    return [_ring_contrast(field[name], away) for name in names]


def _ring_contrast(image: Image, away: Image) -> float:
    """How far the ring around the nuclei stands out from the background."""
    around = (away > 0.15) & (away < 0.5)
    if image.shape != away.shape or not around.any():
        return 0.0
    smooth = filters2d.blur(image, 2)
    farthest = away >= filters2d.quantile(filters2d.sample(away), 0.7)
    background, background_high = np.quantile(filters2d.sample(smooth[farthest]), [0.05, 0.25])
    ring, inside = (
        max(np.median(smooth[where]) - background, 1e-9) for where in (around, away == 0)
    )
    clarity = np.log1p(ring / (background_high - background + filters2d.pixel_noise(image) + 1e-6))
    return float(clarity * min(1, 2 * ring / inside))
