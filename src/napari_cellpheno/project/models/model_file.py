"""A model's file: a zip of `model.json` and plain arrays, which are named "part.array"."""

import dataclasses
import zipfile
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import pydantic
from numpy.typing import NDArray

from napari_cellpheno.files import replacing
from napari_cellpheno.project.labels.phenotypes import Phenotype
from napari_cellpheno.project.recipe import Optics, Recipe, SegmenterId

MODEL_FORMAT_VERSION = 2

Arrays: TypeAlias = dict[str, NDArray[Any]]
_Folds: TypeAlias = tuple[Literal["plates", "wells", "fields", "cells"], int]

_LARGEST_BYTES = 4 << 30


@dataclass(frozen=True)
class Origin:
    """What a model was made from. `labels` is None for a model brought from another project."""

    project: str
    labels: str | None
    recipe: Recipe
    optics: Optics


class Header(pydantic.BaseModel):
    """The contents of `model.json`."""

    format: int = MODEL_FORMAT_VERSION
    classifier: str
    final: bool
    phenotypes: tuple[Phenotype, ...]
    columns: tuple[str, ...]
    origin: Origin
    estimator: dict[str, Any]
    validation: _Folds | None
    across_plates: _Folds | None = None
    obstacle: str | None = None
    reference: tuple[int, str] | None = None
    conditions: dict[str, list[str]] = {}


class _Version(pydantic.BaseModel):
    """The one part of `model.json` that every format has."""

    format: int


def write_model(path: Path, header: Header, parts: Mapping[str, Arrays]) -> None:
    """Write the file, atomically and with no pickle."""
    members: dict[str, Any] = {
        f"{part}.{name}": array for part, arrays in parts.items() for name, array in arrays.items()
    }
    with replacing(path) as partial:
        with partial.open("wb") as file:
            np.savez(file, allow_pickle=False, **members)
        with zipfile.ZipFile(partial, "a") as archive:
            archive.writestr("model.json", header.model_dump_json(indent=1))


def read_model(path: Path) -> tuple[Header, dict[str, Arrays]]:
    """The header, in today's format, and the arrays of each part."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _LARGEST_BYTES:
            raise ValueError("it unpacks to more than 4 GB")
        text = archive.read("model.json")
    if _Version.model_validate_json(text).format > MODEL_FORMAT_VERSION:
        raise ValueError("a newer napari-cellpheno saved it; upgrade to open it")
    parts: dict[str, Arrays] = defaultdict(dict)
    with np.load(path, allow_pickle=False) as members:
        for member in members:
            part, _, name = member.partition(".")
            parts[part][name] = members[member]
    return _migrated(Header.model_validate_json(text)), parts


def _migrated(header: Header) -> Header:
    """A header in today's format. Format 1 did not say what made imported masks."""
    origin = header.origin
    if header.format == 1 and origin.recipe.given:
        segmenter = SegmenterId(kind="unknown", name=origin.project, description="imported masks")
        recipe = origin.recipe.changed(segmenter=segmenter)
        header.origin = dataclasses.replace(origin, recipe=recipe)
    return header
