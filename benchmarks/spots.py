"""How well and how fast spots are found, with no settings: `python -m benchmarks.spots`."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from skimage import io
from skimage.feature import blob_log

import napari_cellpheno as cp
from benchmarks.drawn_spots import Array, Foci, f1, scattered_spots
from benchmarks.harness import Ratio, data_folder, peak_mb, print_table, timed

FOCI = {
    "Nuclei 48 px wide, foci 3.5 px": Foci(),
    "Foci free to overlap": Foci(apart=0),
    "Nuclei 36 px wide": Foci(radius=18),
    "Nuclei 80 px wide, foci 6 px": Foci(radius=40, sigma=2.5),
    "Bright foci of many sizes": Foci(focus=1000, size_spread=0.25),
    "Coarse chromatin, nucleoli, hot pixels": Foci(texture=0.1, nucleoli=True, hot_pixels=30),
    "Foci 0.1 to 1.6 times as bright as their nuclei": Foci(focus=60),
}
SCATTERED = {
    "2 px wide": ((400, 400), 300, 0.8, 6),
    "10 px wide": ((400, 400), 60, 4.5, 3),
    "Faint: 4 to 8 times the noise": ((400, 400), 300, 1.3, 4),
    "Crowded: one in 80 pixels": ((400, 400), 2000, 1.3, 10),
    "A stack of 16 planes": ((16, 200, 200), 300, (1.5, 1.3, 1.3), 4),
}


def found_places(image: Array) -> Array:
    return cp.find_spots(image)[["z", "y", "x"][-image.ndim :]].to_numpy()


def public_f1(path: Path) -> float:
    """F1 within 3 px on one of the public images."""
    truth = pd.read_csv(path.with_suffix(".csv"))[["y", "x"]].to_numpy()
    return f1(found_places(io.imread(path)), truth, 3)


def accuracy_rows() -> Iterator[Sequence[object]]:
    folder = data_folder() / "spots"
    for pattern in ("smfish_tfrc", "drawn_*", *(f"drawn_*_snr{n}" for n in (5, 10, 15, 20))):
        scores = [public_f1(path) for path in sorted(folder.glob(f"{pattern}.png"))]
        yield f"`{pattern}`", len(scores), f"{np.mean(scores):.3f}"
    for name, arguments in SCATTERED.items():
        image, truth = scattered_spots(10, *arguments)
        yield name, 1, f"{f1(found_places(image), truth, 3):.3f}"


def foci_counts(foci: Foci, fields: int) -> tuple[Array, Array]:
    """The true and found foci of each nucleus. Every other field has none, as controls do."""
    rng = np.random.default_rng(10)
    true = [rng.integers(31, size=16) * (i % 2) for i in range(fields)]
    drawn = [foci.field(10 + i, counts.tolist()) for i, counts in enumerate(true)]
    calibration = cp.calibrate_spots(image for image, _, _ in drawn)
    found = []
    for image, nuclei, _ in drawn:
        y, x = cp.find_spots(image, calibration=calibration)[["y", "x"]].to_numpy().round().T
        found.append(np.bincount(nuclei[y.astype(int), x.astype(int)], minlength=17)[1:])
    return np.concatenate(true), np.concatenate(found)


def foci_rows() -> Iterator[Sequence[object]]:
    for name, foci in FOCI.items():
        true, found = foci_counts(foci, 8)
        total, each = found.sum() / true.sum() - 1, np.abs(found - true).sum() / true.sum()
        yield name, f"{total:+.1%}", f"{each:.1%}", f"{found[true == 0].mean():.2f}"


def speed_rows() -> Iterator[Sequence[object]]:
    images = {
        "`smfish_tfrc`": io.imread(data_folder() / "spots/smfish_tfrc.png"),
        "196 nuclei with foci": Foci().field(10, [i % 31 for i in range(196)])[0],
    }
    for name, image in images.items():
        unit = (image - image.min()) / np.ptp(image)
        peer = timed(partial(blob_log, unit, min_sigma=1, max_sigma=4, threshold=0.05), 3)
        ratios = []
        for calibration in (None, cp.calibrate_spots([image])):
            ours = partial(cp.find_spots, image, calibration=calibration)
            memory = peak_mb(ours)
            ratios.append(Ratio("spots", peer, timed(ours), memory))
        yield name, peer, *ratios


def print_accuracy() -> None:
    print_table(["Spots", "Images", "Mean F1 within 3 px"], accuracy_rows())
    header = ["0 to 30 foci", "Error of the total", "Mean error of a nucleus", "False, if empty"]
    print_table(header, foci_rows())


def main() -> None:
    print_accuracy()
    print_table(["Image", "`blob_log`", "Faster, with estimating", "Calibrated"], speed_rows())


if __name__ == "__main__":
    main()
