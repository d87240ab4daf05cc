"""Adding 10 and 100 plates to a project: the time for each plate should not grow."""

import itertools
import os
import tempfile
from pathlib import Path

import numpy as np
import tifffile

from benchmarks.harness import Timing, print_table, timed, times
from napari_cellpheno.plates import Plate, open_plate, well_name
from napari_cellpheno.project import Project

FEW, MANY = 10, 100


def draw_plate(folder: Path, seed: int) -> Plate:
    """96 wells of one small image. Small images leave the project's own work in view."""
    folder.mkdir()
    random = np.random.default_rng(seed)
    for row, column in itertools.product(range(1, 9), range(1, 13)):
        image = random.integers(0, 255, (32, 32), np.uint8)
        tifffile.imwrite(folder / f"{well_name(row, column)}_DNA.tif", image)
    return open_plate(folder)


def time_adding(plates: list[Plate], folder: Path) -> Timing:
    def add() -> None:
        with Project.open(tempfile.mkdtemp(dir=folder), create=True) as project:
            for plate in plates:
                project.add_plate(plate)

    return timed(add, repeats=3)


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        os.environ["CELLPHENO_HOME"] = str(folder / "home")
        plates = [draw_plate(folder / f"plate{seed}", seed) for seed in range(MANY)]
        time_adding(plates[:1], folder)  # leaves importing out
        few, many = time_adding(plates[:FEW], folder), time_adding(plates, folder)
    headings = [f"{FEW} plates", f"{MANY} plates", "Ratio"]
    print_table(headings, [[few, many, times(many.median / few.median)]])


if __name__ == "__main__":
    main()
