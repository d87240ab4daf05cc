"""`cellpheno run` on whole plates beside the assembled peer; its scaling; and starting up."""

import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.harness import Timing, Usage, cellpheno, data_folder, print_table, run_python
from napari_cellpheno import Project, open_plate
from napari_cellpheno.demo.plate import write_plate

REPEATS = 3
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}


def repeated(work: Callable[[Path], Usage]) -> list[Usage]:
    """Each run gets an empty folder. A first run, which may compile, is left out."""
    usages = []
    for _ in range(1 + REPEATS):
        with tempfile.TemporaryDirectory() as folder:
            usages.append(work(Path(folder)))
    return usages[1:]


def beside_peer(name: str, plate: Path, dna: str, body: str) -> list[object]:
    opened = open_plate(plate)
    files = [{s.channel: str(opened.root / s.files[0]) for s in f.sources} for f in opened.fields]

    def peer(folder: Path) -> Usage:
        (folder / "fields.json").write_text(json.dumps(files))
        listing = folder / "fields.json"
        return run_python("-m", "benchmarks.peer", listing, folder, dna, body, **ONE_THREAD)

    def ours(folder: Path) -> Usage:
        options = ["--nuclei", dna, "--cells", body, "--workers", 1]
        return cellpheno("run", plate, "-o", folder, *options)

    runs = repeated(ours), repeated(peer)
    mine, theirs = (Timing([usage.cpu for usage in each]) for each in runs)
    peaks = ", ".join(f"{max(usage.peak_mb for usage in each):.0f}" for each in runs)
    return [
        f"{name}, {len(files)} fields",
        mine,
        theirs,
        f"{theirs.median / mine.median:.1f}×",
        peaks,
    ]


def scaling(plate: Path) -> Iterator[list[object]]:
    """Wall time of `Project.run`, once the libraries are loaded."""

    def run(folder: Path, workers: int) -> Usage:
        with Project.open(folder, create=True) as project:
            project.add_plate(open_plate(plate))
            start = time.perf_counter()
            project.run(workers=workers)
            return Usage(time.perf_counter() - start, 0, 0)

    one, two = (Timing([u.wall for u in repeated(lambda f, n=n: run(f, n))]) for n in (1, 2))
    yield [plate.name, one, two, f"{one.median / two.median:.2f}×"]


def starting(plate: Path) -> Iterator[list[object]]:
    commands = {
        "`import napari_cellpheno`": lambda _: run_python("-c", "import napari_cellpheno"),
        "`cellpheno --help`": lambda _: cellpheno("--help"),
        "`cellpheno inspect`, 96 wells": lambda _: cellpheno("inspect", plate),
    }
    for name, command in commands.items():
        yield [name, f"{statistics.median(usage.wall for usage in repeated(command)):.2f} s"]


def main() -> None:
    bbbc013 = data_folder() / "plates" / "bbbc013"
    with tempfile.TemporaryDirectory() as folder:
        synthetic = write_plate(Path(folder), sites=6).plate
        plates = [
            ("BBBC013", bbbc013, "Channel2", "Channel1"),
            ("Synthetic", synthetic, "DNA", "Actin"),
        ]
        print_table(
            ["CPU time", "`cellpheno run`", "Assembled peer", "Ratio", "Peak MB: ours, peer"],
            (beside_peer(*plate) for plate in plates),
        )
    print_table(["Wall time", "One worker", "Two", "Ratio"], scaling(bbbc013))
    print_table(["Starting", "Wall time"], starting(bbbc013))


if __name__ == "__main__":
    main()
