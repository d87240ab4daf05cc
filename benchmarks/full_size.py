"""Features and `cellpheno run` on full-size Cell Painting fields, beside their peers.

Run `python -m benchmarks.full_size [FIELDS...]`. The plates have 16 and 200 fields unless given.
"""

import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmarks.features import measure_with_peer
from benchmarks.fields import full_size_field, write_full_size_plate
from benchmarks.harness import Ratio, peak_mb, print_table, timed
from benchmarks.pipeline import REPEATS, beside_peer
from napari_cellpheno import measure_cells

FEATURES = "Default features, full-size field"
_REPEATED_UP_TO_FIELDS = 16


def features_row() -> list[object]:
    """Our eight default families beside cp_measure's four, on one field."""
    field = full_size_field()
    ours, peer = partial(measure_cells, *field), partial(measure_with_peer, *field)
    peaks = peak_mb(ours), peak_mb(peer)  # which also compiles both
    ratio = Ratio(FEATURES, timed(peer), timed(ours), peaks[0])
    return [FEATURES, ratio.ours, ratio.peer, ratio, f"{peaks[0]:.0f}, {peaks[1]:.0f}"]


def run_row(fields: int) -> list[object]:
    """The whole command beside the assembled peer, on a plate of so many fields."""
    with tempfile.TemporaryDirectory() as folder:
        plate = write_full_size_plate(Path(folder), fields)
        repeats = REPEATS if fields <= _REPEATED_UP_TO_FIELDS else 1
        work = f"`cellpheno run`, {fields} full-size fields"
        return beside_peer("`cellpheno run`", plate, "DNA", "AGP", repeats, work)


def main(plates: Sequence[int] = (16, 200)) -> list[Ratio]:
    rows = [features_row, *(partial(run_row, fields) for fields in plates)]
    header = ["CPU time", "Ours", "Peer", "Ratio", "Peak MB: ours, peer"]
    return print_table(header, (row() for row in rows))


if __name__ == "__main__":
    main([int(fields) for fields in sys.argv[1:]] or (16, 200))
