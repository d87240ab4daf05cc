"""Gathering what the report says about a project."""

import platform
from collections.abc import Iterator
from importlib.metadata import version

import pandas as pd

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.progress import Progress, reported
from napari_cellpheno.project.models.model import Model
from napari_cellpheno.project.models.training import Models
from napari_cellpheno.project.outputs.images import ImageExporter
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.results.figures.composites import as_png, montage
from napari_cellpheno.results.report.screen import ClassifierSummary, Report
from napari_cellpheno.results.settings import ResultSettings
from napari_cellpheno.results.stats.assay import Assay
from napari_cellpheno.results.stats.audit import AuditResult

_TYPICAL_CELLS = 8
_LIBRARIES = (
    "napari-cellpheno",
    "numpy",
    "scipy",
    "scikit-image",
    "scikit-learn",
    "numba",
    "pandas",
)


def gather_report(
    catalog: Catalog,
    models: Models,
    assay: Assay,
    audit: AuditResult | None,
    exporter: ImageExporter,
    progress: Progress,
) -> Report:
    """The report of an assay, with the project's typical cells, problems and settings."""
    model = exporter.model
    settings = assay.settings
    warnings = models.caveats()
    typical = {}
    try:
        for k, each in reported(list(enumerate(model.phenotypes)), "Cutting out cells", progress):
            if crops := exporter.typical(k, _TYPICAL_CELLS):
                typical[each.name] = as_png(montage(exporter.thumbnails(crops), _TYPICAL_CELLS))
    except CellphenoError as error:  # the numbers need no images
        warnings.append(f"Typical cells cannot be shown. {error}")
    colours = {phenotype.name: phenotype.colour for phenotype in model.phenotypes}
    return Report(
        title=catalog.folder.name.removesuffix(".cellpheno"),
        assay=assay,
        classifier=ClassifierSummary(model.title, model.summary, colours, model.validation),
        audit=audit,
        typical=typical,
        warnings=warnings,
        problems=pd.DataFrame(_problems(catalog), columns=["Plate", "Field", "Counted", "Problem"]),
        measurement=_measurement(catalog, model),
        settings=dict(_settings(catalog, models, model, settings)),
        versions={"Python": platform.python_version()} | {n: version(n) for n in _LIBRARIES},
    )


def _problems(catalog: Catalog) -> list[tuple[str, str, bool, str]]:
    """A row for each field that failed or has a quality flag, the failed ones first."""
    flags = {}
    for plate in catalog.plates():
        flags.update(catalog.quality_flags(plate.id))
    return [
        (field.plate, field.name, field.measured, field.error or ", ".join(flags[field.id]))
        for field in sorted(catalog.fields(), key=lambda field: field.measured)
        if field.error or field.id in flags
    ]


def _measurement(catalog: Catalog, model: Model) -> str:
    """The methods' sentences on segmentation and features."""
    recipe = catalog.recipe
    if recipe.table:
        return f"Cells and {len(model.columns):,} features were taken from an imported table."
    if recipe.given:
        outlines = f"Outlines of {' and '.join(recipe.given).lower()} came from {recipe.segmenter}."
    else:
        cells = f"in {recipe.cells_channel}" if recipe.cells_channel else "by distance from them"
        outlines = f"Nuclei were segmented in {recipe.nuclei_channel}, and cells {cells}."
    families = ", ".join(recipe.features.families)
    return f"{outlines} Of the features measured ({families}), {len(model.columns):,} were used."


def _settings(
    catalog: Catalog, models: Models, model: Model, settings: ResultSettings
) -> Iterator[tuple[str, str]]:
    """The name and value, as text, of everything that decided the results."""
    optics = catalog.optics
    description = model.fitted.description
    values = [
        ("channels", optics.channels),
        ("pixel size (µm)", optics.pixel_size_um or "unknown"),
        *catalog.recipe.flattened(),
        *((f"ignored {kind}", names) for kind, names in models.ignored.items()),
        ("classifier", model.fitted.name),
        *((f"classifier {n}", v) for n, v in description.items() if n in ("C", "gamma")),
        ("model digest", model.digest),
        *settings,
    ]
    for name, value in values:
        if isinstance(value, tuple | list):
            value = ", ".join(map(str, value)) or "none"
        unset = "none" if name in ("table", "cells_channel") else "auto"
        yield name.replace("_", " "), unset if value is None else str(value)
