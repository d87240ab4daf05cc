"""How well plates of unequal staining are aligned, and how well new phenotypes are noticed.

Run `python -m benchmarks.cells`. The MitoCheck nuclei were labelled by the MitoCheck consortium
(Neumann et al. 2010, CC BY 4.0).
"""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter
from skimage.draw import ellipse

from benchmarks.harness import print_table
from benchmarks.labelling import measure_mitocheck
from napari_cellpheno import Place, Project, open_plate
from napari_cellpheno.classifiers import UnfamiliarCells

Array = NDArray[Any]

GAINS = {"usual": 1.0, "dim": 0.7, "bright": 1.3}
CONTROLS = ("B02", "C02", "D02")
SHARES = dict.fromkeys(CONTROLS, 0.05) | dict.fromkeys(("B03", "C03", "D03"), 0.23)
"""The fraction of bright cells in each well."""

FAMILIAR = ("Interphase", "Prometaphase", "Metaphase")
_ROWS, _STEP = 10, 26
_CENTRES = (np.argwhere(np.ones((_ROWS, _ROWS))) + 1) * _STEP


def stained_plate(
    folder: Path,
    gain: float,
    seed: int,
    shares: Mapping[str, float] = SHARES,
    elongated: Sequence[str] = (),
) -> dict[str, Array]:
    """Draw 100 nuclei a well, with a marker stained `gain` times as strongly as usual.

    Bright cells have 1.8 times the marker of the others, and each cell scatters by 15 %. In the
    `elongated` wells, 30 nuclei have another shape. Returns which cells of each well are bright.
    """
    folder.mkdir(parents=True)
    rng = np.random.default_rng(seed)
    truth = {}
    for well, share in shares.items():
        bright = truth[well] = rng.permutation(len(_CENTRES)) < round(share * len(_CENTRES))
        dna, marker = np.zeros((2, *[(_ROWS + 1) * _STEP] * 2))
        for number, (y, x) in enumerate(_CENTRES):
            radii = (11, 3.5) if well in elongated and number < 30 else (7, 6)
            pixels = ellipse(y, x, *radii * rng.lognormal(0, 0.06, 2), rotation=rng.uniform(0, 3))
            dna[pixels] = 2000 * rng.lognormal(0, 0.1)
            marker[pixels] = gain * (1800 if bright[number] else 1000) * rng.lognormal(0, 0.15)
        for name, image in {"DNA": dna, "GFP": marker}.items():
            photons = rng.poisson(100 + gaussian_filter(image, 1))
            tifffile.imwrite(folder / f"{well}_s1_{name}.tif", photons.astype(np.uint16))
    return truth


def label_brightness(project: Project, plate: str, truth: Mapping[str, Array]) -> None:
    """Label up to twelve dim and twelve bright cells in each well of a drawn plate."""
    known = {each.name: each for each in project.phenotypes.all()}
    for name, wanted in {"Dim": False, "Bright": True}.items():
        phenotype = known.get(name) or project.phenotypes.add(name)
        places = [
            Place(field.id, x, y)
            for field in project.catalog.fields(project.catalog.plate_named(plate).id)
            if field.well in truth
            for y, x in _CENTRES[truth[field.well] == wanted][:12].tolist()
        ]
        project.labels.set(places, phenotype)


def mark_controls(project: Project) -> None:
    """Mark the negative controls of every drawn plate."""
    ids = [plate.id for plate in project.catalog.plates()]
    project.results.mark_roles(ids, {"negative": CONTROLS})


def bright_fractions(project: Project) -> dict[str, float]:
    """The fraction of cells called bright in the wells that are no controls, by plate."""
    wells = project.results.table("wells")
    samples = wells[~wells["Metadata_Well"].isin(CONTROLS)]
    sums = samples.groupby("Metadata_Plate")[["Count_Bright", "Cells"]].sum()
    return dict(sums["Count_Bright"] / sums["Cells"])


def staining_rows(seeds: int) -> Iterator[list[object]]:
    """The bright fraction on each plate, over seeds, from an RBF SVM taught at a gain of 1."""
    found: dict[str, list[dict[str, float]]] = {"none": [], "controls": [], "cells": []}
    for seed in range(seeds):
        with (
            tempfile.TemporaryDirectory() as name,
            Project.open(Path(name) / "project", create=True) as project,
        ):
            for number, (plate, gain) in enumerate(GAINS.items()):
                truth = stained_plate(Path(name) / plate, gain, 3 * seed + number)
                project.add_plate(open_plate(Path(name) / plate))
                if gain == 1:
                    label_brightness(project, plate, truth)
            mark_controls(project)
            project.run()
            project.train(final=True)
            for by, fractions in found.items():
                project.models.align(by, list(GAINS))
                fractions.append(bright_fractions(project))
    for by, fractions in found.items():
        yield [by, *(_spread([each[plate] for each in fractions]) for plate in GAINS)]


def flagged(X: Array, y: Array, wells: Array, labels: int, seed: int) -> tuple[float, float, float]:
    """The fractions flagged of familiar nuclei in other wells, and of apoptotic ones.

    The third figure is that of apoptotic nuclei where exactly 5 % of those familiar ones are.
    """
    rng = np.random.default_rng(seed)
    familiar = np.isin(y, FAMILIAR)
    names = np.unique(wells[familiar])
    taught = familiar & np.isin(wells, rng.permutation(names)[: 2 * len(names) // 3])
    rows = rng.permutation(np.flatnonzero(taught))[:labels]
    detector = UnfamiliarCells.learn(X[rows], y[rows], wells[rows])
    assert detector
    known, new = (
        detector.unfamiliarity(X[each]) for each in (familiar & ~taught, y == "Apoptosis")
    )
    return np.mean(known > 1), np.mean(new > 1), np.mean(new > np.quantile(known, 0.95))


def unfamiliar_rows(seeds: int) -> Iterator[list[object]]:
    X, y, wells = measure_mitocheck(only=(*FAMILIAR, "Apoptosis"))
    for labels in (40, 150, 400):
        runs = np.array([flagged(X, y, wells, labels, seed) for seed in range(seeds)])
        yield [labels, *map(_spread, runs.T)]


def _spread(fractions: Sequence[float]) -> str:
    return f"{np.mean(fractions):.1%} ({min(fractions):.0%} to {max(fractions):.0%})"


def main(seeds: int = 5) -> None:
    print_table(["Aligned by", "Gain 1", "Gain 0.7", "Gain 1.3"], staining_rows(seeds))
    header = ["Labels", "Familiar flagged", "Apoptotic flagged", "Apoptotic, at 5% of familiar"]
    print_table(header, unfamiliar_rows(8 * seeds))


if __name__ == "__main__":
    main()
