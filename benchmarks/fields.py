"""Generated fields to time, up to the size of a Cell Painting screen's."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from scipy import ndimage

Arrays = dict[str, NDArray[Any]]

# How far each stain reaches, in nuclear radii.
THREE_STAINS = {"DNA": 1, "Actin": 2, "Tubulin": 1.6}
CELL_PAINTING = {"DNA": 1, "AGP": 2, "ER": 1.6, "RNA": 1.8, "Mito": 1.4}
FULL_SIDE = 2160


def field(
    radius: int,
    spacing: int,
    dtype: type,
    top: int,
    side: int = 1024,
    stains: Mapping[str, float] = THREE_STAINS,
) -> tuple[Arrays, Arrays]:
    """Textured, noisy channels, and the masks of their irregular nuclei and cells."""
    random = np.random.default_rng(0)

    def texture(sigma: float) -> NDArray[Any]:
        smooth = ndimage.gaussian_filter(random.normal(size=(side, side)), sigma)
        return smooth / smooth.std()

    grid = np.mgrid[spacing // 2 : side : spacing, spacing // 2 : side : spacing].reshape(2, -1)
    centres = (grid + random.integers(-spacing // 5, spacing // 5, grid.shape)).clip(0, side - 1)
    seeds = np.zeros((side, side), np.int32)
    seeds[*centres] = np.arange(1, centres.shape[1] + 1)
    distance, nearest = ndimage.distance_transform_edt(seeds == 0, return_indices=True)
    reach = distance / radius * (1 + 0.1 * texture(radius / 2))
    masks = {"Nuclei": seeds[*nearest] * (reach < 1), "Cells": seeds[*nearest] * (reach < 2)}
    images = {}
    for name, extent in stains.items():
        light = 0.05 + ndimage.gaussian_filter(0.4 * (reach < extent), 1) * (1 + 0.2 * texture(1.5))
        images[name] = (top * (light + 0.01 * texture(0)).clip(0, 1)).astype(dtype)
    return images, masks


@cache
def full_size_field() -> tuple[Arrays, Arrays]:
    """441 cells in five 16-bit channels of 2160 × 2160, with nuclei, cells and cytoplasm."""
    images, masks = field(24, 103, np.uint16, 16383, FULL_SIDE, CELL_PAINTING)
    return images, masks | {"Cytoplasm": masks["Cells"] * (masks["Nuclei"] == 0)}


def write_full_size_plate(folder: Path, fields: int) -> Path:
    """Write shifted copies of `full_size_field`, unevenly lit and LZW-compressed, nine a well."""
    images, _ = full_size_field()
    y, x = np.meshgrid(*[np.linspace(-1, 1, FULL_SIDE, dtype=np.float32)] * 2)
    shading = 1 - 0.15 * (y * y + x * x)
    random = np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(fields):
        shift = random.integers(FULL_SIDE, size=2)
        for name, image in images.items():
            shaded = (np.roll(image, shift, axis=(0, 1)) * shading).astype(image.dtype)
            tifffile.imwrite(folder / _file_name(number, name), shaded, compression="lzw")
    return folder


def linked_plate(written: Path, folder: Path, fields: int) -> Path:
    """A plate that repeats the fields of `write_full_size_plate` as hard links, to spare the disk.

    A run reads, outlines and measures each field anew, whether or not another has its pixels.
    """
    distinct = len(list(written.iterdir())) // len(CELL_PAINTING)
    folder.mkdir(parents=True)
    for number in range(fields):
        for name in CELL_PAINTING:
            source = written / _file_name(number % distinct, name)
            (folder / _file_name(number, name)).hardlink_to(source)
    return folder


def _file_name(number: int, channel: str) -> str:
    well, site = divmod(number, 9)
    return f"A{well + 1:02}_s{site + 1}_{channel}.tif"
