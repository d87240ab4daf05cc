"""The fastest pipeline that a user can assemble: scikit-image, then cp_measure with numba.

It is a process of its own, like `cellpheno run`, so that both pay for starting up.
"""

import json
import sys
import time
from pathlib import Path

import imageio.v3 as iio
import tifffile

from benchmarks.features import measure_with_peer
from benchmarks.segmentation import recipe_masks

TIMES = "seconds.json"
"""In the output folder: the CPU time that each field took."""


def main() -> None:
    listing, output, dna, body = sys.argv[1:]
    seconds = []
    for number, files in enumerate(json.loads(Path(listing).read_text("utf-8"))):
        start = time.process_time()
        images = {
            channel: tifffile.imread(file) if file.endswith(".tif") else iio.imread(file)
            for channel, file in files.items()
        }
        nuclei, cells = recipe_masks(images[dna], images[body])
        masks = {"Nuclei": nuclei, "Cells": cells, "Cytoplasm": cells * (nuclei == 0)}
        tifffile.imwrite(f"{output}/{number}.tif", [nuclei, cells], compression="zlib")
        measure_with_peer(images, masks).to_parquet(f"{output}/{number}.parquet")
        seconds.append(time.process_time() - start)
    Path(output, TIMES).write_text(json.dumps(seconds), encoding="utf-8")


if __name__ == "__main__":
    main()
