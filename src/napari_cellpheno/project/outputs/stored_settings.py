"""The result settings that a project stores, with the names in them checked and kept current."""

from collections.abc import Iterable, Sequence
from typing import Any

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates import parse_well, well_name
from napari_cellpheno.project.labels.gates import gates_of
from napari_cellpheno.project.labels.labels import Labels
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.records import FieldRecord
from napari_cellpheno.results.settings import ResultSettings
from napari_cellpheno.wording import first_few

_IDS = "phenotype_ids"
"""Stored beside the settings: the permanent ids of phenotypes and gates, by their names then."""


def load_settings(labels: Labels) -> ResultSettings:
    """The stored settings. They follow a renamed phenotype or gate, and forget a deleted one."""
    stored = dict(labels.catalog.setting("results") or {})
    ids = stored.pop(_IDS, {})
    settings = ResultSettings.checked(**stored)
    if not (settings.readouts or settings.left_out_phenotypes):
        return settings
    names = {permanent: name for name, permanent in _permanent_ids(labels).items()}
    today = {name: names.get(permanent) for name, permanent in ids.items()}
    readouts = (_renamed(readout, today) for readout in settings.readouts)
    left_out = (today.get(name, name) for name in settings.left_out_phenotypes)
    return settings.changed(
        readouts=tuple(filter(None, readouts)), left_out_phenotypes=tuple(filter(None, left_out))
    )


def _renamed(readout: str, today: dict[str, str | None]) -> str | None:
    """A readout's name with its phenotype's present name; None if that has been deleted."""
    for old, new in today.items():
        start = readout.removesuffix(old)
        if start != readout and (start in ("Fraction_", "Count_") or start.endswith("_in_")):
            return new and start + new
    return readout


def store_settings(labels: Labels, settings: ResultSettings) -> None:
    """Keep the settings in the project, as a step of its history."""
    catalog, before = labels.catalog, load_settings(labels)
    changes = [
        _described(each.title, getattr(settings, each.name))
        for each in ResultSettings.declared()
        if getattr(settings, each.name) != getattr(before, each.name)
    ]
    if changes:
        with catalog.history.choosing(f"Set {' and '.join(changes)}", "settings", "results"):
            catalog.set_setting("results", settings.model_dump() | {_IDS: _permanent_ids(labels)})


def _described(title: str, value: object) -> str:
    if isinstance(value, tuple):
        value = first_few(value) if value else "none"
    elif isinstance(value, bool):
        value = "yes" if value else "no"
    return f'"{title}" to {"automatic" if value is None else value}'


def _permanent_ids(labels: Labels) -> dict[str, int | str]:
    ids: dict[str, int | str] = {each.name: each.id for each in labels.phenotypes.all()}
    return ids | {gate.name: f"gate {gate.id}" for gate in gates_of(labels.catalog)}


def with_exact_names(labels: Labels, changes: dict[str, Any]) -> dict[str, Any]:
    """Changes of settings, with their phenotypes, plates and fields as the project names them."""
    catalog = labels.catalog
    given = ResultSettings.checked(**changes)
    exact = {
        "left_out_phenotypes": [_phenotype(labels, name) for name in given.left_out_phenotypes],
        "left_out_plates": [_plate(catalog, name) for name in given.left_out_plates],
        "kept_plates": [_plate(catalog, name) for name in given.kept_plates],
        "left_out_fields": _fields(catalog, given.left_out_fields),
    }
    return changes | {name: tuple(dict.fromkeys(exact[name])) for name in changes if name in exact}


def _phenotype(labels: Labels, name: str) -> str:
    if found := labels.phenotypes.find(name):
        return found.name
    known = [phenotype.name for phenotype in labels.phenotypes.all()]
    remedy = f"Give one of: {', '.join(known)}." if known else "It has none yet."
    raise CellphenoError(f'{labels.catalog.folder} has no phenotype "{name}". {remedy}')


def _plate(catalog: Catalog, name: str) -> str:
    """A plate's name. A removed plate counts, since the settings outlast its removal."""
    removed = [plate.name for plate in catalog.plates(removed=True)]
    return name if name in removed else catalog.plate_named(name).name


def _fields(catalog: Catalog, names: Sequence[str]) -> list[str]:
    """The full names of the fields that some names mean. A well means all of its fields."""
    if not names:
        return []
    fields = list(catalog.fields())
    for plate in catalog.plates(removed=True):
        fields += catalog.fields(plate.id)
    by_name: dict[str, list[FieldRecord]] = {}
    for field in fields:
        for name in dict.fromkeys(filter(None, (field.name, field.well))):
            by_name.setdefault(name, []).append(field)
            by_name.setdefault(f"{field.plate} {name}", []).append(field)
    return [str(field) for name in names for field in _meant(name.strip(), by_name, fields[0])]


def _meant(
    name: str, by_name: dict[str, list[FieldRecord]], example: FieldRecord
) -> Iterable[FieldRecord]:
    found = by_name.get(name) or by_name.get(_with_plain_well(name))
    if not found:
        raise CellphenoError(f'There is no field or well "{name}". Name one like "{example}".')
    plates = list(dict.fromkeys(field.plate for field in found))
    if len(plates) > 1:
        raise CellphenoError(
            f'"{name}" is on several plates: {first_few(plates)}. '
            f'Put its plate first, as in "{plates[0]} {name}".'
        )
    return found


def _with_plain_well(name: str) -> str:
    """A name that ends in a well such as "b2", with that written "B02"."""
    plate, space, well = name.rpartition(" ")
    try:
        return plate + space + well_name(*parse_well(well))
    except CellphenoError:
        return name
