"""Which wells are controls: those that the plate map says are, unless marked otherwise."""

from collections.abc import Iterable, Mapping

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import parse_well, well_name
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.results.stats.plate_design import ROLES, Role, roles_in
from napari_cellpheno.wording import first_few

ROLE_NAMES: dict[Role | None, str] = {
    "negative": "negative control",
    "positive": "positive control",
    "sample": "sample",
    "empty": "empty",
    None: "the plate map says",
}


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


def mark_controls(
    catalog: Catalog, plate_ids: Iterable[int], wells: Mapping[Role | None, Iterable[str]]
) -> None:
    """Overrule the plate map for some wells or, with None, return them to it, as one step."""
    marks: dict[str, Role | None] = {}
    described = []
    for role, given in wells.items():
        if role not in ROLE_NAMES:
            raise CellphenoError(f'A well cannot be "{role}". Choose from: {", ".join(ROLES)}.')
        if named := [well_name(*parse_well(well)) for well in given]:
            marks |= dict.fromkeys(named, role)
            described.append(f"{first_few(named)} as {ROLE_NAMES[role]}")
    if not marks:
        return  # a project that cannot be written can still show its roles
    with catalog.history.step(f"Mark {', and '.join(described)}") as edit:
        for plate_id in plate_ids:
            imaged = roles_of(catalog, plate_id)
            if absent := [well for well in marks if well not in imaged]:
                raise CellphenoError(
                    f"{catalog.plate(plate_id).name} has no images of {', '.join(absent)}. "
                    "Mark only wells that were imaged."
                )
            merged = catalog.plate_table.value(plate_id, "roles") | marks
            kept = {well: mark for well, mark in merged.items() if mark}
            edit.changes += catalog.plate_table.edit_value(plate_id, "roles", kept)
