"""Attaching a plate map to a project's plates, beside what earlier maps said."""

import math
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from napari_cellpheno import plates
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.tables.columns import column_key, find_roles, is_missing
from napari_cellpheno.project.inputs.notes import ImportNotes
from napari_cellpheno.project.labels.finding import plate_key, plates_named
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.project.storage.records import PlateMap, PlateRecord
from napari_cellpheno.results.stats.plate_design import PlateDesign, roles_in
from napari_cellpheno.wording import counted, first_few

_WELLS_NAMED = 8
_NO_VARIABLES = ("", "plate", "well", "site", "time", "timeunit", "field", "cell", "onborder")


def set_plate_map(
    catalog: Catalog, file: Path, targets: list[PlateRecord], *, replace: bool = False
) -> ImportNotes:
    """Add a file to the map of each plate that it describes, as one step of the history."""
    notes: list[str] = []
    table = plates.read_plate_map(file, plates=len(targets), notes=notes)
    meant = _plates_meant(table, [plate.name for plate in catalog.plates()], notes)
    maps: dict[int, PlateMap] = {}
    wells = 0
    for plate in (catalog.plate(target.id) for target in targets):
        own = ["", *(written for written, name in meant.items() if name == plate.name)]
        rows = table[table["Plate"].isin(own)].sort_values("Plate", kind="stable")
        rows = rows.drop(columns="Plate").drop_duplicates("Well", keep="last").set_index("Well")
        imaged = catalog.field_table.wells(plate.id)
        if not rows.index.isin(imaged).any():
            notes.append(f"{file.name} describes no well of {plate.name}.")
            continue
        given = {str(name): dict(zip(rows.index, rows[name], strict=True)) for name in rows}
        maps[plate.id] = given if replace else _merged(plate.plate_map, given)
        wells += len(rows)
        notes += _note(f"Not imaged on {plate.name}", [w for w in rows.index if w not in imaged])
        mapped = {well for by_well in maps[plate.id].values() for well in by_well}
        notes += _note(f"Not in {file.name}", [w for w in imaged if w not in mapped])
        notes += _changes(plate, given, maps[plate.id])
    if not maps:
        names = ", ".join(plate.name for plate in targets)
        written = [name for name in table["Plate"].unique() if name]
        raise CellphenoError(
            f"{file} describes no well of {names}. Check its wells"
            + (f", and its plates, which it calls {first_few(written)}." if written else ".")
        )
    used = {name for name in meant.values() if name in {plate.name for plate in targets}}
    if others := [name for name in table["Plate"].unique() if name and meant.get(name) not in used]:
        notes.append(f"Left out the map's other plates: {first_few(others)}.")
    with catalog.history.importing(f"Import {file.name}"), catalog.transaction():
        for plate_id, plate_map in maps.items():
            catalog.plate_table.set_value(plate_id, "plate_map", plate_map)
    took = (
        f"Took {first_few(list(table.columns[2:]), 8)} for {counted(wells, 'well')} of "
        f"{counted(len(maps), 'plate')} from {file.name}."
    )
    return ImportNotes(f"{took} {_design(maps)}", [*notes, *_unreadable_doses(maps)])


def variables_to_edit(catalog: Catalog) -> list[str]:
    """The plate maps' columns, after those for treatments and doses, which may not exist yet."""
    names = dict.fromkeys(name for plate in catalog.plates() for name in plate.plate_map)
    design = PlateDesign.of(names)
    return list(dict.fromkeys([design.treatment or "Treatment", design.dose or "Dose", *names]))


def edit_plate_map(
    catalog: Catalog, plate_id: int, variable: str, values: Mapping[str, str]
) -> ImportNotes:
    """Set one column of a plate's map for some wells, as one step. Empty text empties a well."""
    if column_key(variable) in _NO_VARIABLES:
        raise CellphenoError(
            f'A plate map cannot have a column "{variable}": results use that name. Give another.'
        )
    known = {column_key(name): name for plate in catalog.plates() for name in plate.plate_map}
    variable = known.get(column_key(variable), variable.strip())
    given = {
        plates.well_name(*plates.parse_well(well)): " ".join(str(value).split())
        for well, value in values.items()
    }
    plate = catalog.plate(plate_id)
    wells = f"{first_few(list(given))} of {plate.name}"
    with catalog.history.step(f"Set {variable} in {wells}") as edit:
        plate_map = catalog.plate_table.value(plate_id, "plate_map")
        merged = plate_map.get(variable, {}) | given
        plate_map[variable] = {well: value for well, value in merged.items() if value}
        if not plate_map[variable]:
            del plate_map[variable]
        edit.changes += catalog.plate_table.edit_value(plate_id, "plate_map", plate_map)
    maps = {plate_id: plate_map}
    imaged = catalog.field_table.wells(plate_id)
    absent = _note("Not imaged", [well for well in given if given[well] and well not in imaged])
    return ImportNotes(
        f"Set {variable} in {wells}. {_design(maps)}", [*absent, *_unreadable_doses(maps)]
    )


def _plates_meant(table: pd.DataFrame, names: list[str], notes: list[str]) -> dict[str, str]:
    """The project's plate for each plate of a map, by its barcode or else by its other name."""
    columns = [name for name in table.columns if "plate" in find_roles([name])]
    spellings = table.loc[table["Plate"] != "", columns].drop_duplicates()
    meant: dict[str, str] = {}
    for column in columns:
        pairs = set(zip(spellings["Plate"], spellings[column], strict=True))
        uses = Counter(spelling for _, spelling in pairs)
        free = [name for name in names if name not in meant.values()]
        for plate, spelling in sorted(pairs):
            found = plates_named(spelling, free) if spelling and uses[spelling] == 1 else []
            if len(found) == 1:
                meant.setdefault(plate, found[0])
    # A dispenser numbers its plates, so its only plate is plate 1.
    keys = [plate_key(plate) for plate in spellings["Plate"].unique()]
    if not meant and keys == ["1"] and len(names) == 1 and not plate_key(names[0]).isdecimal():
        meant[spellings["Plate"].iloc[0]] = names[0]
        notes.append(f"Took the map's plate 1 for {names[0]}.")
    return meant


def _merged(earlier: PlateMap, given: PlateMap) -> PlateMap:
    """An earlier map with the values of another. Wells that the other leaves empty keep theirs."""
    names = {column_key(name): name for name in earlier if name not in given}
    described = {well for by_well in given.values() for well, value in by_well.items() if value}
    merged = {name: dict(by_well) for name, by_well in earlier.items()}
    for name, by_well in given.items():
        values = merged.setdefault(
            name if name in earlier else names.get(column_key(name), name), {}
        )
        says_anything = any(by_well.values())
        for well, value in by_well.items():
            if (says_anything and well in described) or well not in values:
                values[well] = value
    return merged


def _changes(plate: PlateRecord, given: PlateMap, new: PlateMap) -> list[str]:
    """Notes on how a plate's new map differs from its earlier one."""
    changed = [
        f"{name} of {well} from {old!r} to {new.get(name, {}).get(well, '')!r}"
        for name, by_well in plate.plate_map.items()
        for well, old in by_well.items()
        if old and old != new.get(name, {}).get(well)
    ]
    notes = []
    if changed:
        values = counted(len(changed), "value")
        notes.append(f"Changed {values} of {plate.name}: {first_few(changed, 3)}.")
    keys = set(map(column_key, given))
    if kept := [name for name in new if column_key(name) not in keys]:
        notes.append(f"Kept from the earlier map of {plate.name}: {first_few(kept, 8)}.")
    described = {well for by_well in given.values() for well in by_well}
    others = (well for by_well in new.values() for well in by_well if well not in described)
    notes += _note(f"Kept as the earlier map has them on {plate.name}", list(dict.fromkeys(others)))
    ours, theirs = PlateDesign.of(new), PlateDesign.of(given)
    for used, unused in ((ours.treatment, theirs.treatment), (ours.dose, theirs.dose)):
        if used and unused and column_key(used) != column_key(unused):
            notes.append(
                f"Results go by the earlier {used}, not by {unused}. To start afresh, replace "
                "the map (--replace-map)."
            )
    return notes


def _design(maps: Mapping[int, PlateMap]) -> str:
    """What the maps are understood to say: their controls, treatment and dose."""
    roles = Counter(role for plate_map in maps.values() for role in roles_in(plate_map).values())
    design = PlateDesign.of(dict.fromkeys(name for each in maps.values() for name in each))
    text = f"Controls: {roles['negative']:,} negative, {roles['positive']:,} positive."
    if design.treatment:
        text += f" Treatment: {design.treatment}."
    if design.dose:
        unit = design.unit_in_name
        text += f" Dose: {design.dose}{f', in {unit}' if unit else ''}."
    return text


def _unreadable_doses(maps: Mapping[int, PlateMap]) -> list[str]:
    doses: set[str] = set()
    for plate_map in maps.values():
        design = PlateDesign.of(plate_map)
        written = set(plate_map[design.dose].values()) if design.dose else set()
        doses |= {d for d in written if not is_missing(d) and math.isnan(design.amount(d)[0])}
    return _note("Doses that are no number, and will be in no curve", sorted(doses))


def _note(what: str, wells: list[str]) -> list[str]:
    return [f"{what}: {first_few(wells, _WELLS_NAMED)}."] if wells else []
