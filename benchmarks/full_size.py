"""Features and `cellpheno run` on full-size Cell Painting fields, beside their peers.

Run `python -m benchmarks.full_size` on Linux; it takes some seven minutes. The peer is run once,
on the small plate. It would take half an hour over the large one, so that time is scaled: each
further field adds the mean time of a field, and the range comes from the quickest and the slowest.
"""

import json
import statistics
import tempfile
from functools import partial
from pathlib import Path

import psutil

from benchmarks.features import measure_with_peer
from benchmarks.fields import full_size_field, linked_plate, write_full_size_plate
from benchmarks.harness import Memory, Ratio, Timing, peak_mb, print_table, process_peak_mb, timed
from benchmarks.peer import TIMES
from benchmarks.pipeline import REPEATS, our_run, peer_run, repeated
from napari_cellpheno import Project, measure_cells, open_plate

SMALL, LARGE = 16, 200  # fields
SMALL_RUN = f"`cellpheno run`, {SMALL} full-size fields, over the assembled peer"
LARGE_RUN = f"The same, {LARGE} fields (the peer's time is scaled from {SMALL})"
FEATURES = "Default features on those fields, over cp_measure's four families"
WORKER = "Peak memory for a worker on them"
DNA, BODY = "DNA", "AGP"
_WORKERS = 2


def features() -> Ratio:
    """Our eight default families beside cp_measure's four, on one field and in turns."""
    field = full_size_field()
    works = partial(measure_with_peer, *field), partial(measure_cells, *field)
    for work in works:
        work()  # which compiles
    turns = [[timed(work, repeats=1).median for work in works] for _ in range(REPEATS)]
    peer, ours = map(Timing, zip(*turns, strict=True))
    return Ratio(FEATURES, peer, ours, peak_mb(works[1]))


def runs(small: Path, large: Path, warm_up: Path) -> tuple[Ratio, Ratio]:
    """The whole command with one worker, beside the assembled peer, on either plate."""
    for run in (our_run, peer_run):
        repeated(partial(run, warm_up, DNA, BODY), 1)
    on_small = [repeated(partial(our_run, small, DNA, BODY), 1)[0] for _ in range(REPEATS)]
    with tempfile.TemporaryDirectory() as folder:
        peer = peer_run(small, DNA, BODY, Path(folder))
        # The first field also loads the peer's kernels.
        _, *later = json.loads(Path(folder, TIMES).read_text("utf-8"))
    each_field = min(later), statistics.mean(later), max(later)
    scaled = Timing([peer.cpu + (LARGE - SMALL) * seconds for seconds in each_field])
    on_large = repeated(partial(our_run, large, DNA, BODY), 1)
    small_run, large_run = (
        Ratio(work, theirs, Timing([each.cpu for each in ours]), max(each.peak_mb for each in ours))
        for work, theirs, ours in [
            (SMALL_RUN, Timing([peer.cpu]), on_small),
            (LARGE_RUN, scaled, on_large),
        ]
    )
    return small_run, large_run


def worker_memory(plate: Path) -> Memory:
    """The most that each of two worker processes held, shared libraries included."""
    peaks = {}

    def look(*_: object) -> None:
        for child in psutil.Process().children():
            if peak := process_peak_mb(child.pid):
                peaks[child.pid] = peak

    with tempfile.TemporaryDirectory() as folder, Project.open(folder, create=True) as project:
        project.add_plate(open_plate(plate))
        recipe = project.recipe_with(nuclei=DNA, cells=BODY)
        report = project.run(recipe, workers=_WORKERS, progress=look)
    if report.failed or len(peaks) < _WORKERS:
        raise SystemExit(f"The workers did not measure the plate: {report}")
    return Memory(WORKER, sorted(peaks.values())[-_WORKERS:])  # the others only track resources


def main() -> list[Ratio | Memory]:
    with tempfile.TemporaryDirectory() as folder:
        small = write_full_size_plate(Path(folder, "small"), SMALL)
        large, warm_up = (linked_plate(small, Path(folder, str(n)), n) for n in (LARGE, 1))
        ratios = [*runs(small, large, warm_up), features()]
        memory = worker_memory(small)
    rows = [[each.work, each.ours, each.peer, each, f"{each.peak_mb:.0f}"] for each in ratios]
    print_table(["CPU time", "Ours", "Peer", "Ratio", "Peak MB"], rows)
    print(f"{memory.work}: {memory}\n")
    return [*ratios, memory]


if __name__ == "__main__":
    main()
