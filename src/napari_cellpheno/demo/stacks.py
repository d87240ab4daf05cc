"""A small synthetic plate of protein patterns on disk, as z-stacks or as flat images."""

from pathlib import Path

import numpy as np
import tifffile

from napari_cellpheno.demo import patterns
from napari_cellpheno.demo.plate import DemoFiles, write_csv
from napari_cellpheno.files import replacing
from napari_cellpheno.progress import Progress, reported, silent

WELLS = ("B02", "B03", "B04")


def draw_well(
    well: str, *, stack: bool
) -> tuple[dict[str, patterns.CameraImage], list[patterns.PatternCell]]:
    """A well's images and cells, which are the same every time."""
    return patterns.draw_field(np.random.default_rng(list(well.encode())), rows=4, stack=stack)


def write_patterns(folder: Path, *, stack: bool = True, progress: Progress = silent) -> DemoFiles:
    """Draw the plate into `folder` as ImageJ files, unless it is already there.

    The files state their channels and spacing, and `labels` lists every cell.
    """
    files = DemoFiles(folder)
    if files.labels.exists():
        return files
    truth = []
    for well in reported(WELLS, "Drawing synthetic cells", progress):
        images, cells = draw_well(well, stack=stack)
        metadata = {
            "axes": "ZCYX" if stack else "CYX",
            "unit": "um",
            "spacing": patterns.SPACING[0],
        }
        with replacing(files.plate / f"{well}_s1.tif") as partial:
            tifffile.imwrite(
                partial,
                np.stack(list(images.values()), axis=-3),
                imagej=True,
                resolution=(1 / patterns.PIXEL_SIZE,) * 2,
                metadata=metadata | {"Labels": list(images) * (patterns.PLANES if stack else 1)},
            )
        truth += [(well, cell.x, cell.y, cell.z, cell.pattern) for cell in cells]
    write_csv(files.labels, ("well", "x", "y", "z", "phenotype"), truth)
    return files
