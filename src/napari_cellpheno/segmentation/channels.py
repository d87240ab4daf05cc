"""Which channel shows nuclei, and which whole cells."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.segmentation.nuclei import segment_nuclei
from napari_cellpheno.segmentation.pixels import as_grey

DNA = re.compile(r"dapi|hoechst|dna|nuc(?!leol)|h2b|draq", re.IGNORECASE)
BODY = re.compile(r"actin|phalloidin|tubulin|cell.?mask|agp|cyto", re.IGNORECASE)
UNSTAINED = re.compile(r"bright|phase|\bdic\b|\bbf\b|transm", re.IGNORECASE)


def propose_channels(
    samples: Sequence[Mapping[str, ArrayLike]], names: Sequence[str]
) -> tuple[str, str | None]:
    """The DNA channel and the cell body channel, if any: from their names, else their content."""
    if not names:
        raise CellphenoError("There are no channels to segment. Open a folder that holds images.")
    stained = [name for name in names if not UNSTAINED.search(name)] or list(names)
    named = [name for name in stained if DNA.search(name)]
    dna = max(named or stained, key=lambda n: sum(_nuclear(s[n]) for s in samples if n in s))
    others = [name for name in stained if name != dna]
    named = [name for name in others if BODY.search(name)]
    return dna, (named or others[::-1] or [None])[0]


def _nuclear(image: ArrayLike) -> float:
    grey, nuclei = as_grey(image)[0], segment_nuclei(image)
    if not nuclei.any():
        return 0.0
    return float(np.corrcoef(grey.ravel(), nuclei.ravel() > 0)[0, 1] * np.log1p(nuclei.max()))
