"""Accuracy, robustness and speed of segmentation with default settings."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage import feature, filters, io, segmentation

from benchmarks.harness import Ratio, data_folder, peak_mb, print_table, timed
from napari_cellpheno.segmentation import NucleiSettings, calibrate, segment_cells, segment_nuclei

Array = NDArray[Any]
Change = Callable[[Array], Array]


def enlarged(image: Array) -> Array:
    return cv2.resize(image, None, fx=2, fy=2, interpolation=cv2.INTER_LINEAR)


def doubled(labels: Array) -> Array:
    return labels.repeat(2, axis=0).repeat(2, axis=1)


def twelve_bit(image: Array) -> Array:
    return (image * (3600 / 255) + 400).round().astype(np.uint16)


def shaded(image: Array) -> Array:
    return (image * np.linspace(1, 0.6, image.shape[1])).round().astype(image.dtype)


CHANGES: dict[str, tuple[Change, Change]] = {
    "Enlarged 2×": (enlarged, doubled),
    "12-bit with offset": (twelve_bit, np.asarray),
    "Shaded 40 %": (shaded, np.asarray),
}


def matches(found: Array, truth: Array) -> Array:
    """Twice the matches at IoU 0.5 and at 0.7, and the number of objects in the two masks."""
    areas = [np.bincount(labels.ravel()) for labels in (found, truth)]
    both = (found > 0) & (truth > 0)
    pairs, overlap = np.unique(found[both].astype(np.int64) << 32 | truth[both], return_counts=True)
    iou = overlap / (areas[0][pairs >> 32] + areas[1][pairs & 0xFFFFFFFF] - overlap)
    objects = sum(np.count_nonzero(area[1:]) for area in areas)
    return np.array([2 * np.sum(iou > 0.5), 2 * np.sum(iou > 0.7), objects])


def f1(counts: Array) -> str:
    """F1 at IoU 0.5 (and 0.7) as text, from the `matches` of several fields."""
    loose, strict, objects = counts.sum(axis=0)
    return f"{loose / objects:.3f} ({strict / objects:.3f})"


def annotated(folder: Path, ending: str) -> list[tuple[list[Array], Array]]:
    """For each field: its DNA image, its body image if cells are scored, and the true labels."""
    fields = []
    for truth in sorted(folder.glob(f"*{ending}_truth.png")):
        stem = truth.name.removesuffix(f"{ending}_truth.png")
        endings = ["_nuclei", ending] if ending == "_cells" else [ending]
        fields.append(([io.imread(folder / f"{stem}{e}.png") for e in endings], io.imread(truth)))
    return fields


def ours(dna: Array, body: Array | None = None, **settings: Any) -> Array:
    """Our masks of nuclei or, given a body stain, of cells."""
    nuclei = segment_nuclei(dna, **settings)
    return nuclei if body is None else segment_cells(body, nuclei)


def recipe(dna: Array, body: Array | None = None) -> Array:
    """scikit-image's masks of nuclei or, given a body stain, of cells."""
    return recipe_masks(dna, body)[-1]


def recipe_masks(dna: Array, body: Array | None) -> list[Array]:
    """The scikit-image recipe: Gaussian, Li threshold, distance peaks and two watersheds."""
    smooth = filters.gaussian(dna, 2)
    mask = smooth > filters.threshold_li(smooth)
    depth = ndimage.distance_transform_edt(mask)
    peaks = feature.peak_local_max(depth, min_distance=7, exclude_border=False)
    markers = np.zeros(dna.shape, np.int32)
    markers[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    nuclei: Array = segmentation.watershed(-depth, markers, mask=mask)
    if body is None:
        return [nuclei]
    smooth = filters.gaussian(body, 2)
    mask |= smooth > filters.threshold_li(smooth)
    cells: Array = segmentation.watershed(-smooth, nuclei, mask=mask)
    return [nuclei, cells]


def accuracy(data: Path) -> Iterator[Sequence[object]]:
    """A row of F1 scores for each annotated set, as given and under each of `CHANGES`."""
    for name, ending in (("dsb2018", ""), ("aitslab", "_nuclei"), ("aitslab", "_cells")):
        fields = annotated(data / "segmentation" / name, ending)
        fields = fields[1::2] if name == "dsb2018" else fields  # the others are trained on
        plain = np.array([matches(ours(*images), truth) for images, truth in fields])
        changed = (
            np.array([matches(ours(*map(change, images)), move(truth)) for images, truth in fields])
            for change, move in CHANGES.values()
        )
        title = f"{name} {ending[1:] or 'nuclei'}"
        yield title, f1(plain), *map(f1, changed)


def speed(data: Path) -> Iterator[Sequence[object]]:
    """A row for each plate: scikit-image's time, then ours without and with calibration."""

    def pairs(folder: str, dna: str, body: str) -> list[list[Array]]:
        paths = zip(*(sorted((data / folder).rglob(name)) for name in (dna, body)), strict=True)
        return [[cv2.imread(str(p), cv2.IMREAD_GRAYSCALE) for p in pair] for pair in paths]

    def run(method: Callable[..., Array], fields: list[list[Array]]) -> None:
        for field in fields:
            method(*field)

    for name, fields in {
        "bbbc013": pairs("plates/bbbc013", "Channel2-*", "Channel1-*")[::9],
        "cellomics-ht29": pairs("plates/cellomics-ht29", "*d0.tif", "*d2.tif"),
        "fuchs-hela": pairs("plates/fuchs-hela", "Hoechst*", "Tritc*")[::3],
        "aitslab": pairs("segmentation/aitslab", "*_nuclei.png", "*_cells.png")[::9],
    }.items():
        settings = calibrate([dna for dna, _ in fields], NucleiSettings())
        methods = (recipe, ours, partial(ours, **dict(settings)))
        for method in methods:
            method(*fields[0])
        works = [partial(run, method, fields) for method in methods]
        peer, *own = map(timed, works)
        ratios = (
            Ratio("Segmentation", peer, timing, peak_mb(work))
            for timing, work in zip(own, works[1:], strict=True)
        )
        yield name, len(fields), peer, *(cell for r in ratios for cell in (r.ours, r))


def print_accuracy() -> None:
    header = ["F1 at IoU 0.5 (0.7)", "As given", *CHANGES]
    print_table(header, accuracy(data_folder()))


def print_speed() -> list[Ratio]:
    cv2.setNumThreads(1)
    header = ["CPU time", "Fields", "scikit-image", "Each field alone", "", "Calibrated", ""]
    return print_table(header, speed(data_folder()))


def main() -> None:
    print_accuracy()
    print_speed()


if __name__ == "__main__":
    main()
