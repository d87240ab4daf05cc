"""Gathering what the report says about a project."""

import platform
from collections.abc import Iterator
from importlib.metadata import version

import pandas as pd

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.progress import Progress, reported
from napari_cellpheno.project.labels.gates import gates_of
from napari_cellpheno.project.models.model import Model
from napari_cellpheno.project.models.training import Models
from napari_cellpheno.project.naming import name_of
from napari_cellpheno.project.outputs.pictures.channel_looks import with_choices
from napari_cellpheno.project.outputs.pictures.images import ImageExporter
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.results.figures.composites import as_png, montage
from napari_cellpheno.results.report.screen import ClassifierSummary, Report
from napari_cellpheno.results.settings import ResultSettings
from napari_cellpheno.results.stats.audit import AuditResult
from napari_cellpheno.results.stats.screen_assay import ScreenAssay
from napari_cellpheno.segmentation.registry import BUILT_IN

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
    assay: ScreenAssay,
    audit: AuditResult | None,
    exporter: ImageExporter | None,
    progress: Progress,
) -> Report:
    """The report of an assay, with the project's typical cells, problems and settings.

    With no model there is no `exporter`.
    """
    model = exporter.model if exporter else None
    warnings = models.caveats()
    classifier = None
    if exporter:
        try:
            typical = _typical(exporter, progress)
        except CellphenoError as error:  # the numbers need no images
            typical = {}
            warnings.append(f"Typical cells cannot be shown. {error}")
        classifier = _summary(exporter.model, typical, audit)
    return Report(
        title=name_of(catalog),
        assay=assay,
        classifier=classifier,
        warnings=warnings,
        problems=pd.DataFrame(
            _problems(catalog, assay.settings), columns=["Plate", "Field", "Counted", "Problem"]
        ),
        measurement=_measurement(catalog, model),
        settings=dict(_settings(catalog, models, model, assay.settings)),
        versions={"Python": platform.python_version()} | {n: version(n) for n in _LIBRARIES},
    )


def _typical(exporter: ImageExporter, progress: Progress) -> dict[str, bytes]:
    """A PNG of typical cells for each phenotype that has any."""
    typical = {}
    phenotypes = list(enumerate(exporter.model.phenotypes))
    for k, each in reported(phenotypes, "Cutting out cells", progress):
        if crops := exporter.typical(k, _TYPICAL_CELLS):
            typical[each.name] = as_png(montage(exporter.thumbnails(crops), _TYPICAL_CELLS))
    return typical


def _summary(
    model: Model, typical: dict[str, bytes], audit: AuditResult | None
) -> ClassifierSummary:
    colours = {phenotype.name: phenotype.colour for phenotype in model.phenotypes}
    return ClassifierSummary(model.title, model.summary, colours, model.validation, typical, audit)


def _problems(catalog: Catalog, settings: ResultSettings) -> list[tuple[str, str, bool, str]]:
    """A row for each field that failed, was left out or has a quality flag, failed ones first."""
    flags = {}
    for plate in catalog.plates():
        flags.update(catalog.quality_flags(plate.id))
    rows = []
    for field in sorted(catalog.fields(), key=lambda field: field.measured):
        left_out = str(field) in settings.left_out_fields
        problems = [field.error] if field.error else list(flags.get(field.id, ()))
        if problems := [*problems, "left out"] if left_out else problems:
            counted = field.measured and not (left_out or field.plate in settings.left_out_plates)
            rows.append((field.plate, field.name, counted, ", ".join(problems)))
    return rows


def _called(catalog: Catalog, channel: str) -> str:
    """The user's name for a channel, followed by the one that its features have."""
    look = with_choices(catalog, {}).get(channel)
    return f"{look.name} ({channel})" if look and look.name != channel else channel


def _measurement(catalog: Catalog, model: Model | None) -> str:
    """The methods' sentences on segmentation and features."""
    recipe = catalog.recipe
    if recipe.table:
        return "Cells and their features were taken from an imported table."
    if recipe.given:
        outlines = f"Outlines of {' and '.join(recipe.given).lower()} came from {recipe.segmenter}."
    else:
        cells = f"in {recipe.cell_stains}" if recipe.cell_stains else "by distance from them"
        channel = _called(catalog, recipe.outlined_channel)
        outlines = f"Nuclei were segmented in {channel}, and cells {cells}."
        if not recipe.nuclei_channel:
            outlines = f"Cells were segmented in {channel}, without nuclei."
        if recipe.segmenter.name != BUILT_IN.name:
            outlines += f" The segmenter was {recipe.segmenter}."
    families = ", ".join(recipe.features.families)
    if model is None:
        return f"{outlines} Features were measured ({families})."
    return f"{outlines} Of the features measured ({families}), {len(model.columns):,} were used."


def _settings(
    catalog: Catalog, models: Models, model: Model | None, settings: ResultSettings
) -> Iterator[tuple[str, str]]:
    """The name and value, as text, of everything that decided the results."""
    optics = catalog.optics
    values = [
        ("channels", [_called(catalog, name) for name in optics.channels]),
        ("pixel size (µm)", optics.pixel_size_um or "unknown"),
        *catalog.recipe.flattened(),
    ]
    if model:
        description = model.fitted.description
        values += [
            *((f"ignored {kind}", names) for kind, names in models.ignored.items()),
            ("classifier", model.fitted.name),
            *((f"classifier {n}", v) for n, v in description.items() if n in ("C", "gamma")),
            ("model digest", model.digest),
        ]
    values += settings
    values += ((f"gate {gate.name}", gate.description) for gate in gates_of(catalog))
    for name, value in values:
        if isinstance(value, tuple | list):
            value = ", ".join(map(str, value)) or "none"
        unset = "none" if name in ("table", "cells_channel", "membrane_channel") else "auto"
        name = "objects within cells" if name == "subcellular" else name.replace("_", " ")
        yield name, unset if value is None else str(value)
