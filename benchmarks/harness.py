"""What every benchmark shares: the data folder, timing beside a peer, and the printed table."""

import os
import re
import statistics
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from threadpoolctl import threadpool_limits


def data_folder() -> Path:
    """The folder of public data, which is not part of the repository."""
    folder = Path(os.environ.get("CELLPHENO_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        raise SystemExit("This benchmark needs real data: set CELLPHENO_DATA to its folder.")
    return folder


@dataclass(frozen=True)
class Timing:
    """The seconds that each repeat took."""

    seconds: Sequence[float]

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    def __str__(self) -> str:
        return f"{self.median:.3g} s ({min(self.seconds):.3g} to {max(self.seconds):.3g})"


@dataclass(frozen=True)
class Ratio:
    """How many times faster one kind of `work` is than its peer, on one input."""

    work: str
    peer: Timing
    ours: Timing
    peak_mb: float

    @property
    def median(self) -> float:
        return self.peer.median / self.ours.median

    @property
    def extremes(self) -> tuple[float, float]:
        peer, ours = self.peer.seconds, self.ours.seconds
        return min(peer) / max(ours), max(peer) / min(ours)

    def __str__(self) -> str:
        return times(self.median)

    def with_spread(self) -> str:
        return f"{self} ({' to '.join(map(times, self.extremes))})"


@dataclass(frozen=True)
class Wait:
    """The wall time that a user waits for one kind of `work`, which has no peer."""

    work: str
    timing: Timing
    peak_mb: float

    def __str__(self) -> str:
        return str(self.timing)


def times(ratio: float) -> str:
    """A ratio as text, with more decimals the smaller it is: "1.53×", "4.2×", "124×"."""
    decimals = 2 if ratio < 2 else 1 if ratio < 10 else 0
    return f"{ratio:.{decimals}f}×"


@dataclass(frozen=True)
class Memory:
    """The peak memory, in MB, of each of several processes that did one kind of `work`."""

    work: str
    peaks: Sequence[float]

    @property
    def peak_mb(self) -> float:
        return max(self.peaks)

    def __str__(self) -> str:
        return f"{self.peak_mb:.0f} MB ({min(self.peaks):.0f} to {self.peak_mb:.0f})"


def peak_mb(work: Callable[[], object]) -> float:
    """The most that `work` allocates at one time, in Python and in arrays."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def process_peak_mb(pid: int | str = "self") -> float:
    """The most that a live process has held. Unlike `getrusage`, it leaves out its parent's."""
    status = Path(f"/proc/{pid}/status").read_text("ascii")
    found = re.search(r"VmHWM:\s*(\d+) kB", status)
    return int(found[1]) / 1024 if found else 0


def timed(
    work: Callable[[], object], repeats: int = 5, clock: Callable[[], float] = time.process_time
) -> Timing:
    """CPU time of `work` with one BLAS thread. Call it once beforehand to leave compiling out."""
    seconds = []
    with threadpool_limits(1):
        for _ in range(repeats):
            start = clock()
            work()
            seconds.append(clock() - start)
    return Timing(seconds)


@dataclass(frozen=True)
class Usage:
    """What a process used: seconds of wall and CPU time, and its peak memory."""

    wall: float
    cpu: float
    peak_mb: float


# A child's peak memory starts at its parent's, so a small process in between does the measuring.
_MEASURER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


def run_python(*arguments: object, **environment: str) -> Usage:
    """Run `python ARGUMENTS` and say what that process used. Linux only."""
    command = [sys.executable, "-c", _MEASURER, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    if done.returncode:
        raise SystemExit(f"{arguments} failed:\n{done.stderr}")
    return Usage(*map(float, done.stdout.split()))


def cellpheno(*arguments: object, **environment: str) -> Usage:
    """Run the `cellpheno` command, and return what it used."""
    return run_python("-m", "napari_cellpheno", *arguments, **environment)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[Ratio]:
    """Print Markdown, a row as soon as it is measured. Returns the ratios in it."""
    print("|", " | ".join(header), "|\n|" + "---|" * len(header))
    ratios = []
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
        ratios += [cell for cell in row if isinstance(cell, Ratio)]
    print()
    return ratios
