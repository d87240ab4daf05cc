"""The exported table of objects within cells."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.progress import Progress, reported
from napari_cellpheno.project.outputs.cell_table import MetadataColumns
from napari_cellpheno.project.storage.catalog import Catalog

_BATCH_ROWS = 200_000


def object_table(catalog: Catalog, progress: Progress) -> Iterator[pa.Table]:
    """A row for each object of every kind, with its cell; in parts, and in plate order."""
    recipe = catalog.recipe
    if not recipe.subcellular:
        raise CellphenoError(
            f"{catalog.folder} has no spots, micronuclei or imported objects. Measure some first "
            "(`cellpheno run` with --spots, --micronuclei or --objects)."
        )
    return _parts(catalog, progress)


def _parts(catalog: Catalog, progress: Progress) -> Iterator[pa.Table]:
    recipe, metadata = catalog.recipe, MetadataColumns(catalog)
    own = {
        k.name: recipe.described(k, catalog.optics.channels).channels for k in recipe.subcellular
    }
    channels = [name for name in catalog.optics.channels if any(name in of for of in own.values())]
    batch: list[pa.Table] = []
    rows = 0
    for field in reported(catalog.measured_fields(), "Exporting objects", progress):
        where = metadata.of([field])
        for name, found in catalog.objects(field).items():
            count = len(found.numbers)
            repeated = where.take(np.zeros(count, int))
            brightness = dict(zip(own[name], found.brightness.T, strict=True))
            columns = dict(zip(repeated.column_names, repeated.columns, strict=True)) | {
                "Metadata_Cell": pa.array(found.cells, pa.int64(), mask=found.cells == 0),
                "Kind": pa.repeat(name, count),
                "Object": found.numbers,
                **{f"Location_{a}": at for a, at in zip("XYZ", found.places.T[::-1], strict=False)},
                "InNucleus": found.in_nucleus,
                "Volume" if recipe.stack.whole_stacks else "Area": found.areas,
                "Distance": found.distances,
                **{f"Brightness_{c}": brightness.get(c, np.full(count, np.nan)) for c in channels},
            }
            batch.append(pa.table(columns))
            rows += count
        if rows >= _BATCH_ROWS:
            yield pa.concat_tables(batch).combine_chunks()
            batch, rows = [], 0
    if batch:
        yield pa.concat_tables(batch).combine_chunks()
