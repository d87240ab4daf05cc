"""Indexing 1536-well exports of up to 100,000 files, beside merely listing them."""

import io
import itertools
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile

from benchmarks.harness import print_table, timed
from napari_cellpheno.plates import open_plate, well_name

NAMES = {
    "Harmony": "r{row:02d}c{column:02d}f{site:02d}p01-ch{channel}sk1fk1fl1.tiff",
    "ImageXpress": "screen_{well}_s{site}_w{channel}{count:08X}-45E4-450A-9919-257C714278F7.tif",
    "Yokogawa": "screen_{well}_T0001F{site:03d}L01A01Z01C{channel:02d}.tif",
    "Wells in names": "screen_{well}_site{site}_{stain}.tif",
}
STAINS = ("DNA", "Actin", "Tubulin", "Mito")
SITES = (4, 17)  # 24,576 and 104,448 files


def file_names(template: str, sites: int) -> Iterator[str]:
    places = itertools.product(
        range(1, 33), range(1, 49), range(1, sites + 1), enumerate(STAINS, 1)
    )
    for count, (row, column, site, (channel, stain)) in enumerate(places):
        place = {"row": row, "column": column, "well": well_name(row, column), "site": site}
        yield template.format(**place, channel=channel, stain=stain, count=count)


def write_harmony_index(folder: Path, names: list[str]) -> None:
    """An index as large as version 5 writes: 35 elements for each image."""
    rest = "".join(f"\n      <Detail{i}>1234</Detail{i}>" for i in range(32))
    with (folder / "Index.idx.xml").open("w", encoding="utf-8") as index:
        index.write('<EvaluationInputData xmlns="HarmonyV5"><Images>')
        for name, (channel, stain) in zip(names, itertools.cycle(enumerate(STAINS, 1))):
            index.write(
                f"<Image><URL>{name}</URL><ChannelID>{channel}</ChannelID>"
                f"<ChannelName>{stain}</ChannelName>{rest}</Image>\n"
            )
        index.write("</Images></EvaluationInputData>")


def measure(layout: str, sites: int) -> Iterator[list[object]]:
    image = io.BytesIO()
    tifffile.imwrite(image, np.zeros((2, 2), np.uint16))
    names = list(file_names(NAMES[layout], sites))
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for name in names:
            (folder / name).write_bytes(image.getvalue())

        def row(title: str) -> list[object]:
            plate = open_plate(folder)
            assert (len(plate.fields), len(plate.channels)) == (1536 * sites, len(STAINS))
            indexing = timed(lambda: open_plate(folder), repeats=3)
            listing = timed(lambda: list(os.scandir(folder)), repeats=3)
            each = f"{1e6 * indexing.median / len(names):.0f} µs"
            return [title, f"{len(names):,}", indexing, each, f"{listing.median:.2f} s"]

        yield row(layout)
        if layout == "Harmony":
            write_harmony_index(folder, names)
            yield row("Harmony, with its index")


def main() -> None:
    rows = (row for layout in NAMES for sites in SITES for row in measure(layout, sites))
    print_table(["Layout", "Files", "Indexing", "Per file", "Listing alone"], rows)


if __name__ == "__main__":
    main()
