"""The index of a plate while it is built: an entry for each file, and the plate's metadata."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple, TypeAlias

from napari_cellpheno.plates.formats.base import Source
from napari_cellpheno.plates.plate import Skipped

FieldKey: TypeAlias = tuple[str, str, int, float]
"""What identifies a field: its well, its name where there is no well, its site and its time."""

_FIELD_KEY: Callable[["IndexEntry"], FieldKey] = attrgetter("well", "field", "site", "time")


class IndexEntry(NamedTuple):
    """The well, site, time, channel and plane to which one image file belongs."""

    path: str
    well: str = ""
    site: int = 1
    time: float = 1
    channel: str = ""
    """As the file's name says; "" leaves the channels to the file's header."""
    z: int | None = None
    """None for an image that is no plane of a stack: a single image, or a projection."""
    plate: str = ""
    field: str = ""
    """The field's name, where there is no well."""
    rank: int = 0
    """Orders channels before their names do."""
    step: str = ""
    """The step of the protocol, which tells apart two acquisitions of one channel."""
    part: Source | None = None
    """The part of the file that is meant, where a table says so."""
    time_unit: str = ""
    """As `Plate.time_unit`."""
    time_name: str | None = None
    """How the time ends the field's name, if not as a series numbered from 1 does."""

    @property
    def field_key(self) -> FieldKey:
        """What the entries of one field have in common."""
        return _FIELD_KEY(self)


def field_keys(entries: Iterable[IndexEntry]) -> set[FieldKey]:
    """The fields that some entries belong to."""
    return set(map(_FIELD_KEY, entries))


@dataclass
class PlateMetadata:
    """What an instrument's own files say about a plate."""

    name: str = ""
    channels: dict[int | str, str] = field(default_factory=dict)
    """Channel names in the instrument's order, by their number or their text in file names."""
    pixel_size_um: float | None = None
    heights: dict[tuple[int, int], float | None] = field(default_factory=dict)
    """Where planes were taken, in µm, by the numbers of their channel and their plane."""
    columns: int = 0
    """How many columns of wells the plate has; 0 if unknown."""
    listed: list[str] = field(default_factory=list)
    """The names of the images that should exist."""
    is_collection: bool = False
    """Whether its images come from many experiments, and may differ in stain and scale."""
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
