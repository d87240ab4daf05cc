"""The index of a plate while it is built: an entry for each file, and the plate's metadata."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple, TypeAlias

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.formats.base import Source
from napari_cellpheno.plates.plate import Skipped
from napari_cellpheno.plates.times import in_unit, shortest_unit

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


def in_one_unit(entries: Sequence[IndexEntry]) -> Sequence[IndexEntry]:
    """The entries with their times in the shortest unit that any of them has."""
    examples = {entry.time_unit: entry.path for entry in entries}
    if len(examples) < 2:
        return entries
    if others := [unit for unit in examples if not shortest_unit([unit])]:
        first = examples.pop(others[0])
        raise CellphenoError(
            f"{first} and {examples.popitem()[1]} do not both give a time such as 24h, so their "
            "order is unknown. Write the time alike in every name, or move one kind away."
        )
    unit = shortest_unit(examples)
    return [
        entry._replace(time=in_unit(entry.time, entry.time_unit, unit), time_unit=unit)
        for entry in entries
    ]


def without_times(entries: Sequence[IndexEntry]) -> list[IndexEntry]:
    """The entries of movies, whose frames are the time points whatever their names say."""
    return [entry._replace(time=1, time_unit="", time_name=None) for entry in entries]


def time_names(entries: Sequence[IndexEntry]) -> dict[float, str]:
    """The names that the entries give to time points, by their values."""
    return {entry.time: entry.time_name for entry in entries if entry.time_name is not None}


def time_suffix(time: float, names: dict[float, str]) -> str:
    """How the name of a field ends: "_24h", "_t2", or "" for the first of a numbered series."""
    name = names.get(time, "" if time == 1 else f"t{time}")
    return name and f"_{name}"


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
