"""Every comparison with a peer in one run, then scale, and last how each stands to its aim."""

from benchmarks import features, full_size, pipeline, scale, segmentation, svms
from benchmarks.harness import Ratio, print_table, times

AIMS = {
    "Features": ("cp_measure with numba", 3),
    "Segmentation": ("scikit-image", 2),
    "`cellpheno run`": ("those two together", 2.5),
    full_size.FEATURES: ("cp_measure's four families", 10),
    "`cellpheno run`, 16 full-size fields": ("the assembled peer", 6),
    "`cellpheno run`, 200 full-size fields": ("the assembled peer", 8),
    "Two workers": ("one worker", 1.8),
    "`LinearSVM.fit`": ("`GridSearchCV(LinearSVC)`", 15),
    "`retrain`": ("`GridSearchCV(LinearSVC)`", 50),
    "`RbfSVM.fit`": ("`GridSearchCV(SVC)`", 10),
    "RBF posteriors": ("a calibrated `SVC`", 20),
}


def summary(work: str, ratios: list[Ratio]) -> list[object]:
    """A row with the worst and best ratios of one kind of work, beside its aim."""
    peer, aim = AIMS[work]
    ranked = sorted((r for r in ratios if r.work == work), key=lambda r: r.median)
    worst, best = ranked[0], ranked[-1]
    spread = " to ".join(map(times, worst.extremes))
    peak = max(ratio.peak_mb for ratio in ratios if ratio.work == work)
    return [work, peer, f"{aim}×", f"{worst} ({spread})", best, f"{peak:.0f}"]


def main() -> None:
    ratios = features.main() + segmentation.print_speed() + pipeline.main() + svms.main()
    ratios += full_size.main()
    scale.main()
    print_table(
        ["Work", "Peer", "Aim", "Worst input (over repeats)", "Best input", "Peak MB"],
        (summary(work, ratios) for work in AIMS),
    )


if __name__ == "__main__":
    main()
