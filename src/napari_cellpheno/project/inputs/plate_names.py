"""Names for plates that say which is which, whatever the order in which they were added."""

from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path

from napari_cellpheno.plates import Plate
from napari_cellpheno.project.storage.catalog import Catalog


def start_plate(catalog: Catalog, plate: Plate) -> int:
    """The id of a new plate.

    Plates of one name are told apart by their folders, as "day1/plate1" and "day2/plate1". A
    removed plate gives up its name, by which plate maps and label files mean the new one.
    """
    table = catalog.plate_table
    names = table.names()
    namesakes = {
        plate_id: table.source(plate_id).root
        for plate_id, name in names.items()
        if (name == plate.name or name.endswith(f"/{plate.name}"))
        and not table.is_removed(plate_id)
    }
    new_id = table.add(_unused(plate.name, names))
    roots = [*namesakes.values(), plate.root]
    for plate_id, name in zip([*namesakes, new_id], _told_apart(plate.name, roots), strict=True):
        names = table.names()
        holder = next((other for other, taken in names.items() if taken == name), None)
        if holder is not None and table.is_removed(holder):
            table.rename(holder, f"removed {holder}/")
            table.rename(plate_id, name)
            table.rename(holder, _unused(name, table.names()))
        elif holder is None:
            table.rename(plate_id, name)
    return new_id


def _told_apart(name: str, roots: Sequence[Path]) -> list[str]:
    """A name for each root, with as few of its folders as make them all differ, if any do."""
    folders = [(root.parent if root.name == name else root).parts[1:] for root in roots]
    for depth in range(max(map(len, folders)) + 1):
        names = ["/".join([*parts[max(len(parts) - depth, 0) :], name]) for parts in folders]
        if len(set(names)) == len(names):
            return names
    return [name] * len(roots)


def _unused(name: str, names: Mapping[int, str]) -> str:
    """The name, with a number if it is taken."""
    taken = set(names.values())
    numbered = (name if copy == 1 else f"{name} ({copy})" for copy in count(1))
    return next(each for each in numbered if each not in taken)
