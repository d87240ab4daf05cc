"""Feature speed and first compilation, beside cp_measure with numba.

Run `python -m benchmarks.features`.
"""

import inspect
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.fields import Arrays, field
from benchmarks.harness import Ratio, peak_mb, print_table, timed, times
from napari_cellpheno import features

PEER_FAMILIES = ("sizeshape", "zernike", "intensity", "texture", "radial_zernikes")
SAME_FAMILIES = ("shape", "intensity", "haralick", "zernike")
# Nuclear radius, and distance between neighbouring cells, in pixels.
SCENES = {"small": (5, 32), "large": (28, 150), "crowded": (7, 20)}
DEPTHS = {"8": (np.uint8, 255), "12 in 16": (np.uint16, 4095), "16": (np.uint16, 65535)}


def measure_with_peer(images: Arrays, masks: Arrays) -> pd.DataFrame:
    """cp_measure's own entry point, which shares work between channels, with numba."""
    import cp_measure
    from cp_measure.featurizer import featurize, make_featurizer_config

    cp_measure.set_accelerator("numba")
    options = inspect.signature(make_featurizer_config).parameters.values()
    families = {o.name: o.name in PEER_FAMILIES for o in options if isinstance(o.default, bool)}
    config = make_featurizer_config(list(images), objects=list(masks), **families)
    pixels = np.stack(list(images.values()))
    fractions = pixels / np.float32(np.iinfo(pixels.dtype).max)
    values, columns, _ = featurize(fractions[None], np.stack(list(masks.values()))[None], config)
    return pd.DataFrame(values, columns=columns)


MEASURERS: dict[str, Callable[[Arrays, Arrays], pd.DataFrame]] = {
    "cp_measure": measure_with_peer,
    "same families": lambda *field: features.measure_cells(*field, families=SAME_FAMILIES),
    "default families": lambda *field: features.measure_cells(*field),
}


def speed_rows() -> Iterator[list[object]]:
    for scene, geometry in SCENES.items():
        for bits, depth in DEPTHS.items():
            images, masks = field(*geometry, *depth)
            works = [partial(measure, images, masks) for measure in MEASURERS.values()]
            fine = {"families": SAME_FAMILIES, "haralick_levels": 256}
            works.append(partial(features.measure_cells, images, masks, **fine))
            cells = [len(work()) for work in works][-1]
            peer, same, default, fine_grained = (timed(work) for work in works)
            ratio = Ratio("Features", peer, same, peak_mb(works[1]))
            others = [times(peer.median / own.median) for own in (fine_grained, default)]
            peaks = f"{peak_mb(works[0]):.0f}, {peak_mb(works[2]):.0f}"
            yield [scene, bits, cells, peer, same, ratio, *others, peaks]


def stitched_row() -> list[object]:
    """One field of 10,000 × 10,000 pixels, tiled from a small one with its cells renumbered."""
    images, masks = field(*SCENES["small"], *DEPTHS["16"], side=1000)
    tiles = np.arange(100, dtype=np.int32).reshape(10, 10) * masks["Cells"].max()
    images = {name: np.tile(image, tiles.shape) for name, image in images.items()}
    masks = {
        name: np.tile(mask, tiles.shape) + np.kron(tiles, mask > 0) for name, mask in masks.items()
    }
    work = partial(features.measure_cells, images, masks)
    return [masks["Cells"].max(), timed(work, repeats=1), f"{peak_mb(work):.0f}"]


def print_first_call(measurer: str) -> None:
    images, masks = field(*SCENES["small"], *DEPTHS["16"], side=128)
    start = time.process_time()
    MEASURERS[measurer](images, masks)
    print(time.process_time() - start)


def compilation_rows() -> Iterator[list[object]]:
    """The first call in a new process with an empty cache, then in another with that cache."""
    for measurer in MEASURERS:
        code = f"from benchmarks.features import print_first_call; print_first_call({measurer!r})"
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            seconds = [
                float(subprocess.check_output([sys.executable, "-c", code], env=environment))
                for _ in range(2)
            ]
        yield [measurer, *(f"{value:.1f} s" for value in seconds)]


def main() -> list[Ratio]:
    ratios = print_table(
        [
            *("Cells", "Bits", "Count", "cp_measure", "Same families", "Ratio"),
            *("With 256 levels", "Default families", "Peak MB: cp_measure, default"),
        ],
        speed_rows(),
    )
    print_table(["Cells in one field", "Default families", "Peak MB"], [stitched_row()])
    print_table(["First call", "Empty cache", "Cached"], compilation_rows())
    return ratios


if __name__ == "__main__":
    main()
