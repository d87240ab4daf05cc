"""Which wells are controls: those that the plate map says are, unless marked otherwise."""

from collections.abc import Iterable

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import parse_well, well_name
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.results.stats.plate_design import ROLES, Role, roles_in


def roles_of(catalog: Catalog, plate_id: int) -> dict[str, Role]:
    """The role of each imaged well, in plate order."""
    marks = catalog.plate_table.value(plate_id, "roles")
    roles = roles_in(catalog.plate(plate_id).plate_map) | marks
    return {well: roles.get(well, "sample") for well in catalog.field_table.wells(plate_id)}


def controls_of(catalog: Catalog, plate_id: int) -> tuple[list[str], list[str]]:
    """A plate's imaged negative and positive control wells."""
    roles = roles_of(catalog, plate_id)
    return (
        [well for well, role in roles.items() if role == "negative"],
        [well for well, role in roles.items() if role == "positive"],
    )


def mark_controls(catalog: Catalog, plate_id: int, wells: Iterable[str], role: Role | None) -> None:
    """Overrule the plate map for some wells or, with None, return them to it."""
    if role is not None and role not in ROLES:
        raise CellphenoError(f'A well cannot be "{role}". Choose from: {", ".join(ROLES)}.')
    named = [well_name(*parse_well(well)) for well in wells]
    imaged = roles_of(catalog, plate_id)
    if absent := [well for well in named if well not in imaged]:
        raise CellphenoError(
            f"{catalog.plate(plate_id).name} has no images of {', '.join(absent)}. "
            "Mark only wells that were imaged."
        )
    with catalog.transaction():
        marks = catalog.plate_table.value(plate_id, "roles") | dict.fromkeys(named, role)
        kept = {well: mark for well, mark in marks.items() if mark}
        catalog.plate_table.set_value(plate_id, "roles", kept)
