"""Location features and stacks: what they cost, what they add, and how they compare with peers.

Run `python -m benchmarks.patterns`, or name some of its tables, as in `... costs stacks`.
"""

import inspect
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import cp_measure
import h5py
import numpy as np
import pandas as pd
from cp_measure.featurizer import featurize, make_featurizer_config
from numpy.typing import NDArray
from scipy import ndimage
from skimage import feature, filters, io, segmentation

from benchmarks.fields import Arrays
from benchmarks.harness import data_folder, print_table, timed
from benchmarks.mitocheck import accuracy
from benchmarks.segmentation import f1, matches
from napari_cellpheno import RbfSVM, feature_columns, measure_cells, segment_cells, segment_nuclei
from napari_cellpheno.demo import patterns
from napari_cellpheno.features import families_for
from napari_cellpheno.features.location import gabor
from napari_cellpheno.features.settings import DEFAULT_FAMILIES, PATTERN_FAMILIES

Rows = Iterator[list[object]]

ADDED = {"default": (), **{f"with {f}": (f,) for f in PATTERN_FAMILIES}}
ADDED["with all three"] = PATTERN_FAMILIES
# The real images record no pixel size. At this one, slf reads their texture without shrinking it.
UNSHRUNK = 1.15
GONUCLEAR_SPACING = (0.284, 0.127, 0.127)


def generated(ndim: int, side: int) -> tuple[Arrays, Arrays, dict[str, Any]]:
    """Images and masks of `side` × `side` synthetic cells, and the keywords that describe them."""
    random = np.random.default_rng(0)
    images, _ = patterns.draw_field(random, rows=side, columns=side, stack=ndim == 3)
    known = {"spacing": patterns.SPACING} if ndim == 3 else {}
    nuclei = segment_nuclei(images["DNA"], **known)
    masks = {"Nuclei": nuclei, "Cells": segment_cells(images["Body"], nuclei, **known)}
    return images, masks, {"spacing": patterns.SPACING[-ndim:], "dna": "DNA"}


def microseconds(measure: Callable[[], pd.DataFrame], repeats: int = 5) -> float:
    cells = len(measure())
    return timed(measure, repeats).median / cells * 1e6


def costs() -> Rows:
    yield ["Images", "Family", "µs per cell", "Relative to the defaults"]
    for ndim, side in [(2, 20), (3, 8)]:
        images, masks, known = generated(ndim, side)
        measure = partial(measure_cells, images, masks, **known)
        default = microseconds(measure)
        yield [f"{ndim}D", "default", f"{default:.0f}", 1]
        for family in families_for(ndim):
            own = microseconds(partial(measure, families=[family]))
            yield [f"{ndim}D", family, f"{own:.0f}", f"{own / default:.2f}"]


def scikit_image_gabor(crop: NDArray[Any]) -> list[tuple[float, float]]:
    """The same 30 filters. Their kernels are cut off no later than ours, to spare it work."""
    statistics = []
    for frequency in gabor.FREQUENCIES:
        sigma = 0.6 / frequency
        width = {"sigma_x": sigma, "sigma_y": sigma, "n_stds": min(3, 9.99 / sigma)}
        for angle in np.radians(gabor.ANGLES):
            size = np.hypot(*filters.gabor(crop, frequency, angle, mode="constant", **width))
            statistics.append((size.mean(), size.std()))
    return statistics


def cp_measure_3d(images: Arrays, masks: Arrays, families: list[str]) -> pd.DataFrame:
    cp_measure.set_accelerator("numba")
    options = inspect.signature(make_featurizer_config).parameters.values()
    switches = {o.name: o.name in families for o in options if isinstance(o.default, bool)}
    config = make_featurizer_config(list(images), objects=list(masks), **switches)
    pixels, labels = (np.stack(list(arrays.values()))[None] for arrays in (images, masks))
    return pd.DataFrame(featurize(pixels / np.float32(65535), labels, config, is_3d=True)[0])


def peers() -> Rows:
    yield ["Work", "Peer", "Peer's µs per cell", "Ours", "Ratio"]
    images, masks, _ = generated(2, 10)
    protein, cells = images["Protein"], masks["Cells"]
    crops = [protein[box].astype(np.float32) for box in ndimage.find_objects(cells)[:10]]
    peer = timed(lambda: [scikit_image_gabor(crop) for crop in crops], 3).median / len(crops) * 1e6
    own = microseconds(partial(measure_cells, {"P": protein}, {"C": cells}, families=["gabor"]))
    yield ["gabor", "skimage.filters.gabor", f"{peer:.0f}", f"{own:.0f}", f"{peer / own:.1f}×"]

    images, masks, known = generated(3, 8)
    theirs = {"shape": "sizeshape", "intensity": "intensity", "haralick": "texture"}
    for bits, gain in [(12, 1), (16, 16)]:
        scaled = {name: image * np.uint16(gain) for name, image in images.items()}
        for families in [list(theirs), *([family] for family in theirs if bits == 12)]:
            ours = partial(measure_cells, scaled, masks, families=families, **known)
            other = partial(cp_measure_3d, scaled, masks, [theirs[f] for f in families])
            own = microseconds(ours)
            peer = microseconds(other, 3) * len(masks)  # it gives a row for each mask of a cell
            work = f"3D {', '.join(families)}; {bits} bits"
            yield [work, "cp_measure", f"{peer:.0f}", f"{own:.0f}", f"{peer / own:.1f}×"]


def mitocheck() -> Rows:
    yield ["Families", "Columns", "µs per cell", "Wells held out"]
    data = np.load(data_folder() / "phenotypes" / "mitocheck.npz")
    image, inside = np.vstack(data["images"]), np.vstack(data["masks"]) > 0
    mask = inside * (np.arange(len(image)) // data["images"].shape[1] + 1)[:, None]
    for name, added in ADDED.items():
        chosen = {"families": DEFAULT_FAMILIES + added, "spacing": UNSHRUNK}
        measure = partial(measure_cells, {"DNA": image}, {"Nuclei": mask}, **chosen)
        table = measure()
        X = table[feature_columns(table)].to_numpy()
        score = accuracy(X, data["phenotype"], data["well"])
        yield [name, X.shape[1], f"{microseconds(measure, 1):.0f}", score]


def bbbc013_controls() -> Iterator[tuple[str, bool, Arrays, Arrays]]:
    """Each control well's name, whether it is positive, its images and its masks."""
    wells = pd.read_csv(data_folder() / "plate-maps" / "bbbc013.csv")
    for well in wells[wells.role.str.endswith("_control")].itertuples():
        name = f"{well.row_name}-{well.column_name:02d}"
        gfp, dna = sorted((data_folder() / "plates" / "bbbc013").glob(f"*-{name}.tif"))
        images = {"GFP": io.imread(gfp), "DNA": io.imread(dna)}
        nuclei = segment_nuclei(images["DNA"])
        masks = {"Nuclei": nuclei, "Cells": segment_cells(images["GFP"], nuclei)}
        yield name, well.role == "positive_control", images, masks


def bbbc013() -> Rows:
    """Trained on the controls of rows A, B, E and F, and scored on those of the other rows."""
    yield ["Families", "Columns", "µs per cell", "Cells called as their well", "Z′"]
    names, positive, *fields = zip(*bbbc013_controls(), strict=True)

    def measure(**chosen: Any) -> pd.DataFrame:
        each = partial(measure_cells, spacing=UNSHRUNK, dna="DNA", pattern_channels=[1], **chosen)
        return pd.concat(map(each, *fields), keys=range(len(names)))

    for name, added in ADDED.items():
        work = partial(measure, families=DEFAULT_FAMILIES + added)
        table = work()
        well = table.index.get_level_values(0).to_numpy()
        X, y = table[feature_columns(table)].to_numpy(), np.take(positive, well)
        train = np.take([name[0] in "ABEF" for name in names], well)
        called = RbfSVM().fit(X[train], y[train], groups=well[train]).predict(X[~train])
        fractions = pd.Series(called).groupby([y[~train], well[~train]]).mean().groupby(level=0)
        z_prime = 1 - 3 * fractions.std().sum() / np.ptp(fractions.mean())
        scores = f"{100 * np.mean(called == y[~train]):.1f} %", f"{z_prime:.2f}"
        yield [name, X.shape[1], f"{microseconds(work, 1):.0f}", *scores]


def scikit_image_nuclei(dna: NDArray[Any], spacing: tuple[float, ...]) -> NDArray[Any]:
    """The usual recipe: Gaussian, Li threshold, distance peaks and a watershed."""
    steps = np.divide(spacing, spacing[-1])
    smooth = filters.gaussian(dna, 2 / steps)
    mask = smooth > filters.threshold_li(smooth)
    depth = ndimage.distance_transform_edt(mask, steps)
    window = np.ones(2 * np.ceil(7 / steps).astype(int) + 1)
    peaks = feature.peak_local_max(depth, footprint=window, exclude_border=False)
    markers = np.zeros(dna.shape, np.int32)
    markers[*peaks.T] = np.arange(1, len(peaks) + 1)
    return segmentation.watershed(-depth, markers, mask=mask)


def stacks() -> Rows:
    yield ["Method", "F1 at IoU 0.5 (0.7)", "Of nuclei clear of the faces, found", "Seconds"]
    volumes = []
    for path in sorted((data_folder() / "stacks" / "gonuclear-3d").glob("*.h5")):
        with h5py.File(path) as file:
            volumes.append((file["raw"][:], file["label"][:].astype(np.int32)))
    for name, method in [("segment_nuclei", segment_nuclei), ("scikit-image", scikit_image_nuclei)]:
        segment = partial(method, spacing=GONUCLEAR_SPACING)
        pairs = [(segment(raw), truth) for raw, truth in volumes]
        whole = [(found, segmentation.clear_border(truth)) for found, truth in pairs]
        hits = sum(matches(*pair)[0] for pair in whole) // 2
        total = sum(len(np.unique(truth)) - 1 for _, truth in whole)
        seconds = timed(partial(segment, volumes[0][0]), 3).median
        score = f1(np.array([matches(*pair) for pair in pairs]))
        yield [name, score, f"{hits} of {total}", f"{seconds:.2f}"]


def main() -> None:
    tables = {table.__name__: table for table in (costs, peers, stacks, bbbc013, mitocheck)}
    for name in sys.argv[1:] or tables:
        rows = tables[name]()
        print_table([str(title) for title in next(rows)], rows)


if __name__ == "__main__":
    main()
