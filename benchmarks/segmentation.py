"""Accuracy, robustness and speed of segmentation with default settings."""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage import feature, filters, segmentation

from benchmarks.harness import Ratio, data_folder, peak_mb, print_table, timed
from benchmarks.outlined import HELD_OUT, LABEL_FREE, field_paths, read_outlined
from napari_cellpheno.segmentation import (
    NucleiSettings,
    calibrate,
    segment_cells,
    segment_nuclei,
    train_segmenter,
)
from napari_cellpheno.segmentation.scores import best_overlaps, count_objects

Array = NDArray[Any]
Change = Callable[[Array], Array]


def enlarged(image: Array) -> Array:
    return cv2.resize(image, None, fx=2, fy=2, interpolation=cv2.INTER_LINEAR)


def doubled(labels: Array) -> Array:
    return labels.repeat(2, axis=0).repeat(2, axis=1)


def twelve_bit(image: Array) -> Array:
    return (image * (3600 / max(image.max(), 255)) + 400).round().astype(np.uint16)


def shaded(image: Array) -> Array:
    light = np.linspace(1, 0.6, image.shape[1])
    return (image * (light if image.ndim == 2 else light[:, None])).round().astype(image.dtype)


CHANGES: dict[str, tuple[Change, Change]] = {
    "Enlarged 2×": (enlarged, doubled),
    "12-bit with offset": (twelve_bit, np.asarray),
    "Shaded 40 %": (shaded, np.asarray),
}


def matches(found: Array, truth: Array) -> Array:
    """Twice the matches at IoU 0.5 and at 0.7, and the number of objects in the two masks."""
    iou = best_overlaps(found, truth)
    objects = count_objects(found) + count_objects(truth)
    return np.array([2 * np.sum(iou > 0.5), 2 * np.sum(iou > 0.7), objects])


def f1(counts: Array) -> str:
    """F1 at IoU 0.5 (and 0.7) as text, from the `matches` of several fields."""
    loose, strict, objects = counts.sum(axis=0)
    return f"{loose / objects:.3f} ({strict / objects:.3f})"


def annotated(data: Path, name: str, *, cells: bool = False) -> list[tuple[list[Array], Array]]:
    """For each held-out field: its DNA image, its body image if `cells`, and the true labels."""
    fields = []
    for path in field_paths(data, name, held_out=True):
        dna, truth = read_outlined(path)
        if cells:
            body, truth = read_outlined(path.with_name(path.name.replace("_nuclei", "_cells")))
        fields.append(([dna, body] if cells else [dna], truth))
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
    for name, cells in [
        *((name, False) for name in HELD_OUT if name not in LABEL_FREE),
        ("aitslab", True),
    ]:
        if not (fields := annotated(data, name, cells=cells)):
            continue
        plain = np.array([matches(ours(*images), truth) for images, truth in fields])
        changed = (
            np.array([matches(ours(*map(change, images)), move(truth)) for images, truth in fields])
            for change, move in CHANGES.values()
        )
        yield f"{name} {'cells' if cells else 'nuclei'}", len(fields), f1(plain), *map(f1, changed)


def outlined_cells(data: Path, name: str) -> list[tuple[Array, Array]]:
    """Every image of whole cells in a set, with its true labels."""
    return list(map(read_outlined, sorted((data / "segmentation" / name).glob("*_cells.png"))))


def scored(segmenter: Change, fields: Sequence[tuple[Array, Array]]) -> str:
    """`f1` of a function from images to labels."""
    return f1(np.array([matches(segmenter(image), truth) for image, truth in fields]))


def without_nuclei(data: Path) -> Iterator[Sequence[object]]:
    """A row for each set of cells, outlined untaught from one image: as given, and enlarged."""
    held_out = [read_outlined(path) for path in field_paths(data, "usiigaci", held_out=True)]
    stained = [(body, truth) for (_, body), truth in annotated(data, "aitslab", cells=True)]
    unseen = {name: outlined_cells(data, name) for name in ("livecell", "deepcell2016")}
    for name, fields in {"usiigaci": held_out, **unseen, "aitslab": stained}.items():
        large = [(enlarged(image), doubled(truth)) for image, truth in fields]
        yield name, len(fields), scored(segment_cells, fields), scored(segment_cells, large)


def teaching(data: Path) -> Iterator[Sequence[object]]:
    """A row for each set: taught from some fields, and scored on the others."""
    livecell = outlined_cells(data, "livecell")
    *mammalian, _bacteria = outlined_cells(data, "deepcell2016")
    lessons = {
        "livecell: three fields of one well, scored on the other": (livecell[:3], livecell[8:]),
        "deepcell2016: 3T3, HeLa and RAW, scored on other HeLa": (
            mammalian[:2] + mammalian[3:],
            mammalian[2:3],
        ),
    }
    for name, (taught_from, others) in lessons.items():
        start = time.process_time()
        taught = train_segmenter(*zip(*taught_from, strict=True))
        seconds = f"{time.process_time() - start:.0f} s"
        before, after = (scored(each, others) for each in (segment_cells, taught))
        yield name, taught.scores.learnt, seconds, before, after


def whole_fraction(images: Array, masks: Array) -> float:
    """In how many MitoCheck crops the nucleus is whole.

    One outline must cover half of the crop's rough mask, and be 80 % of what is outlined there.
    """
    whole = []
    for image, mask in zip(images, masks, strict=True):
        nuclei = segment_nuclei(image, diameter=20, polarity="bright")
        parts = np.bincount(nuclei[mask > 0], minlength=2)[1:]
        whole.append(parts.max() > max(0.8 * parts.sum(), 0.5 * np.count_nonzero(mask)))
    return float(np.mean(whole))


def odd_nuclei(data: Path) -> Iterator[Sequence[object]]:
    """A row for each MitoCheck phenotype: its nuclei, and how many of them come out whole."""
    crops = dict(np.load(data / "phenotypes" / "mitocheck.npz"))
    for phenotype in np.unique(crops["phenotype"]):
        chosen = crops["phenotype"] == phenotype
        whole = whole_fraction(crops["images"][chosen], crops["masks"][chosen])
        yield phenotype, chosen.sum(), f"{100 * whole:.0f} %"


def speed(data: Path) -> Iterator[Sequence[object]]:
    """A row for each plate: scikit-image's time, then ours without and with calibration."""

    def pairs(folder: str, dna: str, body: str) -> list[list[Array]]:
        paths = zip(*(sorted((data / folder).rglob(name)) for name in (dna, body)), strict=True)
        return [[cv2.imread(str(p), cv2.IMREAD_ANYDEPTH) for p in pair] for pair in paths]

    def run(method: Callable[..., Array], fields: list[list[Array]]) -> None:
        for field in fields:
            method(*field)

    def stitched(fields: list[list[Array]]) -> list[Array]:
        channels = zip(*fields, strict=True)
        return [np.block([[a, b], [c, d]])[:2160, :2160].copy() for a, b, c, d in channels]

    aitslab = pairs("segmentation/aitslab", "*_nuclei.png", "*_cells.png")
    plates = {
        "bbbc013": pairs("plates/bbbc013", "Channel2-*", "Channel1-*")[::9],
        "cellomics-ht29": pairs("plates/cellomics-ht29", "*d0.tif", "*d2.tif"),
        "fuchs-hela": pairs("plates/fuchs-hela", "Hoechst*", "Tritc*")[::3],
        "aitslab": aitslab[::9],
        "aitslab, stitched to 2,160²": [stitched(aitslab[:4])],
        "harmony-phenix (three cells), enlarged to 2,160²": [
            [enlarged(image) for image in pair]
            for pair in pairs("plates/harmony-phenix", "*ch5sk*", "*ch2sk*")
        ],
        **{
            f"{name}, nuclei alone": [images for images, _ in annotated(data, name)[::4]]
            for name in ("dsb2018", "bbbc039", "mnfinder")
        },
    }
    for name, fields in plates.items():
        settings = calibrate([images[0] for images in fields], NucleiSettings())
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
    header = ["F1 at IoU 0.5 (0.7)", "Fields", "As given", *CHANGES]
    print_table(header, accuracy(data_folder()))
    print_table(["MitoCheck", "Nuclei", "Whole"], odd_nuclei(data_folder()))


def print_label_free() -> None:
    header = ["Cells without nuclei", "Fields", "As given", "Enlarged 2×"]
    print_table(header, without_nuclei(data_folder()))


def print_teaching() -> None:
    header = ["Teaching", "Outlines learnt from", "CPU time", "Untaught", "Taught"]
    print_table(header, teaching(data_folder()))


def print_speed() -> list[Ratio]:
    cv2.setNumThreads(1)
    header = ["CPU time", "Fields", "scikit-image", "Each field alone", "", "Calibrated", ""]
    return print_table(header, speed(data_folder()))


def main() -> None:
    parts = {
        "accuracy": print_accuracy,
        "label-free": print_label_free,
        "teaching": print_teaching,
        "speed": print_speed,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, help="by default, all")
    chosen = parser.parse_args().part
    cv2.setNumThreads(1)
    for name in [chosen] if chosen else parts:
        parts[name]()


if __name__ == "__main__":
    main()
