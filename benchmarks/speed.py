"""Every comparison with a peer in one run, then scale, and last how each stands to its aim.

That takes over an hour. `python -m benchmarks.speed targets` prints only the last table.
That opens windows: without a display, put `xvfb-run -a -s "-screen 0 1500x950x24"` before it.
"""

import sys

from benchmarks import (
    features,
    first_minute,
    first_results,
    full_size,
    pipeline,
    scale,
    segmentation,
    svms,
)
from benchmarks.harness import Ratio, print_table

AIMS = {
    "Features": ("cp_measure with numba", 3),
    "Segmentation": ("scikit-image", 2),
    "`cellpheno run`": ("those two together", 2.5),
    "Two workers": ("one worker", 1.8),
    "`LinearSVM.fit`": ("`GridSearchCV(LinearSVC)`", 15),
    "`retrain`": ("`GridSearchCV(LinearSVC)`", 50),
    "`RbfSVM.fit`": ("`GridSearchCV(SVC)`", 10),
    "RBF posteriors": ("a calibrated `SVC`", 20),
}
TARGETS = {
    full_size.SMALL_RUN: "6×",
    full_size.LARGE_RUN: "8×",
    full_size.FEATURES: "10×",
    full_size.WORKER: "400 MB",
    svms.POSTERIORS: "20×",
    first_results.FIRST: "3 s",
    first_minute.FIRST: "20 s",
    first_minute.AGAIN: "5 s",
}


def summary(work: str, ratios: list[Ratio]) -> list[object]:
    """A row with the worst and best ratios of one kind of work, beside its aim."""
    peer, aim = AIMS[work]
    ranked = sorted((r for r in ratios if r.work == work), key=lambda r: r.median)
    worst, best = ranked[0], ranked[-1]
    peak = max(ratio.peak_mb for ratio in ratios if ratio.work == work)
    return [work, peer, f"{aim}×", worst.with_spread(), best, f"{peak:.0f}"]


def print_targets() -> None:
    """Full-size fields, large screens and the first minute, each beside its target."""
    parts = full_size.main, svms.posteriors, first_results.main, first_minute.main
    results = {each.work: each for part in parts for each in part()}
    rows = []
    for work, target in TARGETS.items():
        found = results[work]
        measured = found.with_spread() if isinstance(found, Ratio) else found
        rows.append([work, target, measured, f"{found.peak_mb:.0f}"])
    print_table(["Work", "Target", "Measured (range)", "Peak MB"], rows)


def main() -> None:
    ratios = features.main() + segmentation.print_speed() + pipeline.main() + svms.main()
    scale.main()
    print_table(
        ["Work", "Peer", "Aim", "Worst input (over repeats)", "Best input", "Peak MB"],
        (summary(work, ratios) for work in AIMS),
    )
    print_targets()


if __name__ == "__main__":
    if sys.argv[1:] == ["targets"]:
        print_targets()
    else:
        main()
