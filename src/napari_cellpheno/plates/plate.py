"""Plates and fields: plain data that says where the pixels are. Projects store it as JSON."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.formats.base import Source
from napari_cellpheno.plates.paths import path_endings, path_key

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True)
class Field:
    """One position at one time. Its name does not change when the plate gains other fields."""

    name: str
    well: str
    site: int
    time: int
    sources: tuple[Source, ...]


@dataclass(frozen=True)
class Skipped:
    """A file that is no part of any field, and why."""

    path: str
    reason: str


@dataclass(frozen=True)
class Plate:
    """The fields of one plate, in plate order. Pixels are read on request, from any thread."""

    name: str
    root: Path
    layout: str
    channels: tuple[str, ...]
    fields: tuple[Field, ...]
    pixel_size_um: float | None = None
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()
    z_step_um: float | None = None

    def __repr__(self) -> str:
        return f"<Plate {self.name!r}: {len(self.fields)} fields of {', '.join(self.channels)}>"

    @cached_property
    def wells(self) -> tuple[str, ...]:
        """The wells that were imaged, in plate order."""
        return tuple(dict.fromkeys(field.well for field in self.fields if field.well))

    def read(self, field: Field, channel: str, *, stack: bool = False) -> NDArray[Any]:
        """One channel of a field in the file's own dtype: 2D, or (z, y, x) with `stack`."""
        from napari_cellpheno.plates.formats.reading import read_source  # loads NumPy

        source = self._source(field, channel)
        return read_source(self.root, source, stack=stack, layout=self.layout)

    def read_field(self, field: Field, *, stack: bool = False) -> dict[str, NDArray[Any]]:
        """Every channel of a field, all of one size."""
        images = {channel: self.read(field, channel, stack=stack) for channel in self.channels}
        if len({image.shape for image in images.values()}) > 1:
            sizes = ", ".join(
                f"{self._source(field, channel).files[0]} is {_size(image.shape)}"
                for channel, image in images.items()
            )
            remedy = "Export them at one size."
            if len({image.shape[-2:] for image in images.values()}) == 1:
                remedy = "Export the same planes of each, or work in 2D."
            raise CellphenoError(f"The channels of {field.name} differ in size: {sizes}. {remedy}")
        return images

    def files(self, field: Field) -> list[Path]:
        """The files that hold a field."""
        return [self.root / file for file in _file_names(field)]

    def find_fields(self, text: str) -> list[Field]:
        """The fields with this name, or with a file of this name; folder and extension optional."""
        named = self._by_name.get(text.strip())
        if named:
            return [named]
        for ending in path_endings(text):
            if found := self._by_alias.get(ending):
                return list(found)
        return []

    @cached_property
    def _by_name(self) -> dict[str, Field]:
        return {field.name: field for field in self.fields}

    @cached_property
    def _by_alias(self) -> dict[str, list[Field]]:
        fields = defaultdict(list)
        for field in self.fields:
            endings = {end for file in _file_names(field) for end in path_endings(file)}
            stems = {ending.rpartition(".")[0] for ending in endings}
            stems |= {stem.removesuffix(".ome") for stem in stems}
            for alias in {path_key(field.name), *endings, *stems} - {""}:
                fields[alias].append(field)
        return dict(fields)

    def _source(self, field: Field, channel: str) -> Source:
        for source in field.sources:
            if source.channel == channel:
                return source
        if channel not in self.channels:
            raise CellphenoError(
                f"{self.name} has no channel {channel!r}. Choose from {', '.join(self.channels)}."
            )
        raise CellphenoError(
            f"{field.name} has no {channel} image beside {self.root / field.sources[0].files[0]}. "
            "Copy the missing file from the microscope's export."
        )


def _size(shape: tuple[int, ...]) -> str:
    return f"{shape[-1]} × {shape[-2]}" + (f" in {shape[0]} planes" if len(shape) == 3 else "")


def _file_names(field: Field) -> dict[str, None]:
    return dict.fromkeys(file for source in field.sources for file in source.files)
