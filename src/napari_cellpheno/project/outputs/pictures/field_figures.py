"""One field as a figure: with its outlines, or with its cells coloured by phenotype."""

from collections.abc import Mapping, Set
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from skimage.util import map_array

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.project.models.model import Model
from napari_cellpheno.project.outputs.pictures.images import screen_display
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.field_files import projected
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.results.figures.composites import DisplaySettings, outlined, overlay
from napari_cellpheno.results.figures.fields import field_figure
from napari_cellpheno.results.figures.style import GREY
from napari_cellpheno.results.stats.calls import unsure_name
from napari_cellpheno.wording import first_few

if TYPE_CHECKING:  # or a window would load the statistics as it opens
    from napari_cellpheno.results.report.screen import Report

_OUTLINES = {"Nuclei": "#00E5FF", "Cells": "#FFE066"}
_EXAMPLE_SIDE = 600
_EXAMPLE_INCHES = 4.6


def field_named(catalog: Catalog, name: str) -> FieldRecord:
    """The one field that a name means: its own or its well's, with or without its plate's."""
    fields = catalog.fields()
    found = [f for f in fields if name in (f.name, str(f), f.well, f"{f.plate} {f.well}")]
    if len(found) != 1:
        fault = "names several fields" if found else "is no field"
        examples = first_few([f'"{each}"' for each in found or fields])
        raise CellphenoError(f'"{name}" {fault}. Give one, such as {examples}.')
    return found[0]


def pixel_size_of(catalog: Catalog, plate_id: int) -> float | None:
    """A pixel's side in µm: as the user gave it, or else as the plate's files state it."""
    return catalog.recipe.stack.pixel_size or catalog.source(plate_id).pixel_size_um


def outlines_figure(
    catalog: Catalog,
    field: FieldRecord,
    display: Mapping[str, DisplaySettings],
    side: int | None = None,
) -> Figure:
    """A field with its nuclei and cells outlined; with `side`, that many pixels of its middle."""
    masks = {n: projected(mask) for n, mask in catalog.masks(field).items() if n in _OUTLINES}
    shape = masks["Cells"].shape
    middle = tuple(slice(max((n - (side or n)) // 2, 0), (n + (side or n)) // 2) for n in shape)
    images = {name: projected(each)[middle] for name, each in catalog.images(field).items()}
    colours = {name: colour for name, colour in _OUTLINES.items() if name in masks}
    picture = outlined(images, display, [(masks[n][middle], c) for n, c in colours.items()])
    return field_figure(picture, display, colours, pixel_size_of(catalog, field.plate_id))


def with_outlines(report: "Report", catalog: Catalog) -> "Report":
    """A report with pictures of the outlines, or with the reason why there are none."""
    try:
        return replace(report, outlines=_example_outlines(catalog))
    except CellphenoError as error:  # the numbers need no images
        return replace(report, warnings=[*report.warnings, f"Outlines cannot be shown. {error}"])


def _example_outlines(catalog: Catalog) -> dict[str, Figure]:
    """The outlines in the middle of a typical field and of the most crowded one, by caption."""
    fields = sorted(
        (f for f in catalog.fields() if f.measured and f.cells), key=lambda f: f.cells or 0
    )
    if not fields or catalog.recipe.table:  # an imported table rests on no outlines of ours
        return {}
    display = screen_display(catalog, fields)
    examples = {fields[-1]: "The most cells", fields[len(fields) // 2]: "A typical number of cells"}
    figures = {}
    for field, why in reversed(examples.items()):
        figure = outlines_figure(catalog, field, display, _EXAMPLE_SIDE)
        figure.set_size_inches(_EXAMPLE_INCHES, _EXAMPLE_INCHES + 0.5)
        figures[f"{why}: {field}"] = figure
    return figures


def phenotypes_figure(
    catalog: Catalog,
    field: FieldRecord,
    display: Mapping[str, DisplaySettings],
    model: Model,
    min_confidence: float,
    hidden: Set[int] = frozenset(),
) -> Figure:
    """A field with its cells in their phenotypes' colours, other than those `hidden`, by id.

    Its data has a row for each cell.
    """
    cells = catalog.cells(field)
    if not model.can_read(cells):
        raise CellphenoError(f"{field} was measured anew since the {model.title}. Train again.")
    calls = model.classify(cells).calls
    called = calls.at(min_confidence)
    names = [phenotype.name for phenotype in model.phenotypes]
    names.append(unsure_name(names))
    colours = [*(phenotype.colour for phenotype in model.phenotypes), GREY]
    # After the phenotypes come unsure cells, and those that a gate keeps from being classified.
    is_shown = np.array(
        [*(p.id not in hidden for p in model.phenotypes), min_confidence > 0, False]
    )
    mask = projected(catalog.cell_mask(field))
    codes = np.where(is_shown[called], called + 1, 0).astype(np.uint8)
    coded = map_array(mask, cells.numbers.astype(mask.dtype), codes)
    images = {name: projected(each) for name, each in catalog.images(field).items()}
    figure = field_figure(
        overlay(images, display, mask, coded, colours),
        display,
        {names[k]: colours[k] for k in np.flatnonzero(is_shown)},
        pixel_size_of(catalog, field.plate_id),
    )
    figure.data = pd.DataFrame(
        {
            "Metadata_Plate": field.plate,
            "Metadata_Field": field.name,
            "Metadata_Cell": cells.numbers,
            "x": cells.x,
            "y": cells.y,
            "Phenotype": np.array([*names, ""])[called],
            "Confidence": np.where(called < len(names), calls.confidence, np.nan),
        }
    )
    return figure
