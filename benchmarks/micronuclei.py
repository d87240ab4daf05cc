"""Micronuclei in experiments not learnt from: `python -m benchmarks.micronuclei`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from skimage.measure import regionprops

import napari_cellpheno as cp
from benchmarks.drawn_spots import matches
from benchmarks.harness import data_folder, print_table
from benchmarks.outlined import HELD_OUT, field_paths, read_outlined


class Tally(NamedTuple):
    """Micronuclei: true, found, paired within 4 px, of those with a nucleus, and the right one."""

    true: int
    found: int
    paired: int
    owned: int
    right: int

    @property
    def f1(self) -> float:
        return 2 * self.paired / (self.true + self.found)

    @property
    def rightly_given(self) -> float:
        return self.right / self.owned


def field_tally(path: Path, *, own_nuclei: bool) -> Tally:
    """The tally of one field, given its outlined nuclei or else our own."""
    dna, outlined = read_outlined(path)
    truth = pd.read_csv(path.with_name(path.name.replace("_nuclei.png", "_micronuclei.csv")))
    nuclei = cp.segment_nuclei(dna) if own_nuclei else outlined
    micronuclei = cp.find_micronuclei(dna, nuclei)
    regions = regionprops(micronuclei)
    centres = np.reshape([region.centroid for region in regions], (-1, 2))
    rows, true_rows = matches(centres, truth[["y", "x"]].to_numpy(), 4)
    parents = cp.parent_nuclei(micronuclei, nuclei)[[regions[row].label for row in rows]]
    given = np.array([np.bincount(outlined[nuclei == parent]).argmax() for parent in parents])
    wanted = truth["nucleus"].to_numpy()[true_rows]
    right = np.count_nonzero((given == wanted) & (wanted > 0))
    return Tally(len(truth), len(regions), len(rows), np.count_nonzero(wanted), right)


def tally(paths: Sequence[Path], *, own_nuclei: bool) -> Tally:
    """The tally of several fields together."""
    return Tally(*np.sum([field_tally(path, own_nuclei=own_nuclei) for path in paths], axis=0))


def rows() -> Iterator[Sequence[object]]:
    paths = field_paths(data_folder(), "mnfinder", held_out=True)
    experiments = HELD_OUT["mnfinder"]
    assert isinstance(experiments, tuple)
    sets = [(name, [p for p in paths if p.name.startswith(name)], False) for name in experiments]
    for name, chosen, own in [*sets, ("All", paths, False), ("All", paths, True)]:
        counts = tally(chosen, own_nuclei=own)
        nuclei = "`segment_nuclei`" if own else "outlined"
        yield name, nuclei, counts.true, f"{counts.f1:.3f}", f"{counts.rightly_given:.1%}"


def main() -> None:
    print_table(["Experiment", "Nuclei", "Micronuclei", "F1 within 4 px", "Right nucleus"], rows())


if __name__ == "__main__":
    main()
