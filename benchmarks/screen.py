"""A generated project of any size, for the benchmarks of scale and of the window.

Eight synthetic fields of about 310 cells are really measured. Every other field shares the images
and masks of one of them, and has a features file of its own: that field's values with noise.
"""

import dataclasses
import json
import os
from itertools import product
from pathlib import Path

import numpy as np
import tifffile

from napari_cellpheno import Place, Project
from napari_cellpheno.demo.drawing import CHANNELS, SIZE, draw_field
from napari_cellpheno.demo.plate import WELLS
from napari_cellpheno.plates import Field, Plate, Source, well_name
from napari_cellpheno.project.storage.records import ImageDigests, Outcome

ORIGINALS = 8
PLATE = [(well_name(*at), site) for *at, site in product(range(1, 17), range(1, 25), range(1, 10))]


def draw_originals(folder: Path) -> list[list[tuple[int, int, str]]]:
    """Write the measured fields, of four demo fields each. Returns (x, y, phenotype) of cells."""
    folder.mkdir(parents=True)
    rng = np.random.default_rng(0)
    truths = []
    for number in range(ORIGINALS):
        images = np.zeros((len(CHANNELS), 2 * SIZE, 2 * SIZE), np.uint16)
        truth = []
        for top, left in product((0, SIZE), repeat=2):
            quarter, cells = draw_field(rng, rng.choice(WELLS).fractions, 80)
            images[:, top : top + SIZE, left : left + SIZE] = list(quarter.values())
            truth += [(cell.x + left, cell.y + top, cell.phenotype) for cell in cells]
        for channel, image in zip(CHANNELS, images, strict=True):
            tifffile.imwrite(folder / f"{number}_{channel}.tif", image)
        truths.append(truth)
    return truths


def plate_of(images: Path, name: str, count: int) -> Plate:
    """A plate of up to `count` fields, whose images are links to those in `images`."""
    root = images.with_name(name)
    if not root.exists():
        root.mkdir()
        for image in images.iterdir():
            os.link(image, root / image.name)
    fields = (
        Field(
            f"{well}_s{site}",
            well,
            site,
            1,
            tuple(Source(c, (f"{n % ORIGINALS}_{c}.tif",)) for c in CHANNELS),
        )
        for n, (well, site) in enumerate(PLATE[:count])
    )
    return Plate(name, root, "Generated", CHANNELS, tuple(fields))


def generate_screen(folder: Path, cells: int, labels: int, **settings: object) -> Path:
    """Make a measured, labelled project of about that many cells, and return its folder."""
    truths = draw_originals(folder / "images")
    rng = np.random.default_rng(1)
    with Project.open(folder / "screen.cellpheno", create=True) as project:
        catalog = project.catalog
        project.add_plate(plate_of(folder / "images", "plate 1", ORIGINALS))
        report = project.run(project.recipe_with(**settings))
        originals = [(field, catalog.cells(field)) for field in catalog.fields()]
        count = round(cells / (report.cells / ORIGINALS))
        for number, start in enumerate(range(0, count, len(PLATE)), 1):
            project.add_plate(plate_of(folder / "images", f"plate {number}", count - start))

        fields = catalog.fields()
        quality = catalog.field_table.quality_scores(fields[0].plate_id)
        recipe_digest = catalog.recipe_digest
        with catalog.transaction():
            for index, field in enumerate(fields[ORIGINALS:]):
                original, table = originals[index % ORIGINALS]
                copy = original._replace(id=field.id)
                noise = 1 + 0.02 * (rng.random(table.values.shape, np.float32) - 0.5)
                dataclasses.replace(table, values=table.values * noise).write(
                    catalog.path(copy, "features")
                )
                catalog.path(copy, "masks").parent.mkdir(exist_ok=True)
                os.link(catalog.path(original, "masks"), catalog.path(copy, "masks"))
                outcome = Outcome(
                    ImageDigests(original.files, None, original.pixels),
                    masks=original.masks,
                    features=original.features,
                    cells=original.cells,
                    quality=json.dumps(quality[original.id]),
                )
                catalog.field_table.set_outcome(field, outcome, recipe_digest)

        # Different cells of the originals, so that cross-validation has something to get wrong.
        drawn = [(n, cell) for n, truth in enumerate(truths) for cell in truth]
        wanted = {}
        for index in rng.permutation(len(drawn))[:labels]:
            n, (x, y, name) = drawn[index]
            field = fields[n + ORIGINALS * rng.integers(len(fields) // ORIGINALS)]
            wanted[Place(field.id, x, y)] = project.phenotypes.add(name)
        project.labels.assign(wanted)
    return project.folder
