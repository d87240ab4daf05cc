"""The time points of a plate: in one unit, and each with a name that depends on no other."""

from collections.abc import Sequence

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.discovery.index import IndexEntry
from napari_cellpheno.plates.times import in_unit, shortest_unit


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
