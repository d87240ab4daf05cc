"""Classifying and exporting a screen the size of the HT29 screen, and a tenth of it.

To spare the disk, cells have the intensity family alone; the larger screen still takes 6 GB.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import cellpheno, print_table
from benchmarks.screen import generate_screen
from napari_cellpheno import Project

HT29_CELLS = 8_300_000


def rows(size: int) -> Iterator[list[object]]:
    with tempfile.TemporaryDirectory() as name:
        out = Path(name)
        folder = generate_screen(out, size, labels=2500, families=["intensity"])
        with Project.open(folder) as project:
            cells = sum(field.cells for field in project.catalog.fields())
            shape = f"{cells:,} × {len(project.models.columns())}"
        commands = {
            "train --final": ["train", folder, "--final"],
            "classify": ["classify", folder],
            "export --cells, Parquet": ["export", folder, "--cells", out / "cells.parquet"],
            "export --cells, CSV": ["export", folder, "--cells", out / "cells.csv"],
            "export --wells": ["export", folder, "--wells", out / "wells.csv"],
        }
        for title, command in commands.items():
            used = cellpheno(*command)
            per_cell = "" if "train" in title else f"{1e6 * used.wall / cells:.1f}"
            yield [shape, f"`{title}`", f"{used.wall:.1f} s", per_cell, f"{used.peak_mb:.0f}"]


def main(largest: int = HT29_CELLS) -> None:
    print_table(
        ["Cells × features", "Command", "Wall time", "µs per cell", "Peak MB"],
        (row for size in (largest // 10, largest) for row in rows(size)),
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
