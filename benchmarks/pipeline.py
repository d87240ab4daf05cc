"""`cellpheno run` on whole plates beside the assembled peer; its scaling; and starting up."""

import json
import statistics
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Ratio, Timing, Usage, cellpheno, data_folder, print_table, run_python
from napari_cellpheno import open_plate
from napari_cellpheno.demo.plate import write_plate

REPEATS = 3
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}


def repeated(work: Callable[[Path], Usage], repeats: int = REPEATS) -> list[Usage]:
    """What `work` uses each time, in an empty folder. A warm-up, which may compile, is left out."""
    warm_ups = 1 if repeats > 1 else 0
    usages = []
    for _ in range(warm_ups + repeats):
        with tempfile.TemporaryDirectory() as folder:
            usages.append(work(Path(folder)))
    return usages[-repeats:]


def our_run(plate: Path, dna: str, body: str, folder: Path) -> Usage:
    """What `cellpheno run` uses with one worker."""
    return cellpheno("run", plate, "-o", folder, "--nuclei", dna, "--cells", body, "--workers", 1)


def peer_run(plate: Path, dna: str, body: str, folder: Path) -> Usage:
    """What the assembled peer uses. It is told which files make each field."""
    opened = open_plate(plate)
    files = [{s.channel: str(opened.root / s.files[0]) for s in f.sources} for f in opened.fields]
    listing = folder / "fields.json"
    listing.write_text(json.dumps(files), encoding="utf-8")
    return run_python("-m", "benchmarks.peer", listing, folder, dna, body, **ONE_THREAD)


def beside_peer(name: str, plate: Path, dna: str, body: str) -> list[object]:
    """A row with the CPU time and memory of `cellpheno run` and of the peer on one plate."""
    runs = [repeated(partial(run, plate, dna, body)) for run in (our_run, peer_run)]
    mine, theirs = (Timing([usage.cpu for usage in each]) for each in runs)
    peaks = ", ".join(f"{max(usage.peak_mb for usage in each):.0f}" for each in runs)
    ratio = Ratio("`cellpheno run`", theirs, mine, max(usage.peak_mb for usage in runs[0]))
    return [f"{name}, {len(open_plate(plate).fields)} fields", mine, theirs, ratio, peaks]


def scaling(name: str, plate: Path, repeats: int) -> list[object]:
    """Wall time of the whole command. Peak memory is that of its largest process."""
    runs = [
        repeated(lambda folder, n=n: cellpheno("run", plate, "-o", folder, "--workers", n), repeats)
        for n in (1, 2)
    ]
    one, two = (Timing([usage.wall for usage in each]) for each in runs)
    ratio = Ratio("Two workers", one, two, max(usage.peak_mb for usage in runs[1]))
    return [f"{name}, {len(open_plate(plate).fields):,} fields", one, two, ratio]


def starting(plate: Path) -> Iterator[list[object]]:
    """A row for each way of starting the program, with its wall time."""
    commands = {
        "`import napari_cellpheno`": lambda _: run_python("-c", "import napari_cellpheno"),
        "`cellpheno --help`": lambda _: cellpheno("--help"),
        "`cellpheno inspect`, 96 wells": lambda _: cellpheno("inspect", plate),
    }
    for name, command in commands.items():
        yield [name, f"{statistics.median(usage.wall for usage in repeated(command)):.2f} s"]


def main() -> list[Ratio]:
    bbbc013 = data_folder() / "plates" / "bbbc013"
    with tempfile.TemporaryDirectory() as folder:
        small, large = (write_plate(Path(folder, str(n)), sites=n).plate for n in (6, 108))
        plates = [
            ("BBBC013", bbbc013, "Channel2", "Channel1"),
            ("Synthetic", small, "DNA", "Actin"),
        ]
        ratios = print_table(
            ["CPU time", "`cellpheno run`", "Assembled peer", "Ratio", "Peak MB: ours, peer"],
            (beside_peer(*plate) for plate in plates),
        )
        ratios += print_table(
            ["Wall time", "One worker", "Two", "Ratio"],
            (scaling(*plate) for plate in [("BBBC013", bbbc013, REPEATS), ("Synthetic", large, 1)]),
        )
    print_table(["Starting", "Wall time"], starting(bbbc013))
    return ratios


if __name__ == "__main__":
    main()
