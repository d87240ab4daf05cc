"""The synthetic plate on disk: images, a plate map with three dose series, and example labels."""

import csv
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile
from numpy.typing import NDArray

from napari_cellpheno.demo.drawing import APPEARANCES, SIZE, DrawnCell, draw_field
from napari_cellpheno.files import replacing
from napari_cellpheno.parallel import in_parallel
from napari_cellpheno.progress import Progress, silent

_UNTREATED = {
    "Interphase": 0.74,
    "Mitotic": 0.05,
    "Apoptotic": 0.03,
    "Elongated": 0.07,
    "Spread": 0.06,
    "Lobed": 0.05,
}
_DOSES_UM = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
_LABELS_PER_PHENOTYPE = 30
_DRAWING_THREADS = 2  # more would only wait for each other between NumPy's short calls


@dataclass(frozen=True)
class Compound:
    """A compound's EC50, and the fraction of each phenotype at a saturating dose."""

    name: str
    ec50_um: float
    at_full_effect: dict[str, float]


_ARRESTING = Compound("Synthetic A", 0.1, {"Mitotic": 0.5, "Apoptotic": 0.2, "Interphase": 0.3})
_STRETCHING = Compound("Synthetic B", 0.4, {"Elongated": 0.6, "Lobed": 0.15, "Interphase": 0.25})
_AGEING = Compound("Synthetic C", 0.2, {"Foci": 0.7, "Interphase": 0.2, "Spread": 0.1})
_COMPOUND_BY_ROW = {"B": _ARRESTING, "C": _ARRESTING, "D": _STRETCHING, "E": _AGEING}


@dataclass(frozen=True)
class DemoWell:
    """A well of the synthetic plate and its treatment."""

    name: str
    compound: Compound
    dose_um: float
    role: str

    @property
    def fractions(self) -> dict[str, float]:
        """The fraction of each phenotype, on a Hill curve of slope 1.5."""
        effect = self.dose_um**1.5 / (self.dose_um**1.5 + self.compound.ec50_um**1.5)
        treated = self.compound.at_full_effect
        return {
            phenotype: (1 - effect) * _UNTREATED.get(phenotype, 0)
            + effect * treated.get(phenotype, 0)
            for phenotype in _UNTREATED | treated
        }

    def draw(self, site: int) -> tuple[dict[str, NDArray[np.uint16]], list[DrawnCell]]:
        """The images and cells of one of its fields, which are the same every time."""
        rng = np.random.default_rng([site, *self.name.encode()])
        return draw_field(rng, self.fractions, int(rng.integers(65, 95)))


_SERIES = [
    (0.0, "negative_control"),
    *((dose, "experiment") for dose in _DOSES_UM),
    (30.0, "positive_control"),
]
WELLS = tuple(
    DemoWell(f"{row}{column:02}", compound, dose, role)
    for row, compound in _COMPOUND_BY_ROW.items()
    for column, (dose, role) in enumerate(_SERIES, start=2)
)


@dataclass(frozen=True)
class DemoFiles:
    """The paths of a synthetic plate's files within a folder."""

    folder: Path

    @property
    def plate(self) -> Path:
        return self.folder / "synthetic-plate"

    @property
    def plate_map(self) -> Path:
        return self.folder / "synthetic-plate-map.csv"

    @property
    def labels(self) -> Path:
        """A few cells of each phenotype, as a user might have clicked them."""
        return self.folder / "synthetic-labels.csv"

    @property
    def truth(self) -> Path:
        """Every cell that was drawn."""
        return self.folder / "synthetic-truth.csv"

    @property
    def cells(self) -> Path:
        """The classified cells, which the demo writes last."""
        return self.folder / "cells.csv"


class _TruthRow(NamedTuple):
    """A drawn cell, as a row of the truth and label files."""

    well: str
    site: int
    x: int
    y: int
    phenotype: str


def write_plate(
    folder: Path, *, wells: Sequence[DemoWell] = WELLS, sites: int = 2, progress: Progress = silent
) -> DemoFiles:
    """Draw the plate into `folder`, unless it is already there. It is the same every time."""
    files = DemoFiles(folder)
    if files.labels.exists():
        return files

    def write_field(field: tuple[DemoWell, int]) -> list[_TruthRow]:
        well, site = field
        images, cells = well.draw(site)
        for channel, image in images.items():
            with replacing(files.plate / f"{well.name}_s{site}_{channel}.tif") as partial:
                tifffile.imwrite(partial, image, description="Synthetic image", metadata=None)
        return [_TruthRow(well.name, site, cell.x, cell.y, cell.phenotype) for cell in cells]

    fields = [(well, site) for well in wells for site in range(1, sites + 1)]
    drawn = {}
    with closing(in_parallel(write_field, fields, _DRAWING_THREADS)) as finished:
        for (well, site), rows in finished:
            drawn[well.name, site] = rows
            progress("Drawing a synthetic plate", len(drawn), len(fields))
    truth = [row for well, site in fields for row in drawn[well.name, site]]
    write_csv(
        files.plate_map,
        ("well", "compound", "concentration", "role"),
        ((w.name, w.compound.name if w.dose_um else "DMSO", w.dose_um, w.role) for w in wells),
    )
    header = _TruthRow._fields
    write_csv(files.truth, header, truth)
    write_csv(files.labels, header, _examples(truth))  # last: it marks the plate as complete
    return files


def _examples(truth: Sequence[_TruthRow]) -> list[_TruthRow]:
    """A few cells of each phenotype, away from the edge of their field."""
    taken: Counter[str] = Counter()
    examples = []
    for index in np.random.default_rng(0).permutation(len(truth)):
        _, _, x, y, phenotype = truth[index]
        if min(x, y) > 30 and max(x, y) < SIZE - 30 and taken[phenotype] < _LABELS_PER_PHENOTYPE:
            taken[phenotype] += 1
            examples.append(truth[index])
    order = list(APPEARANCES)
    return sorted(examples, key=lambda example: order.index(example.phenotype))


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a header and rows as UTF-8, atomically."""
    with replacing(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
