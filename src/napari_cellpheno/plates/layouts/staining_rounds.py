"""Staining rounds: the same fields imaged again, whose stains become further channels."""

import dataclasses
from collections import defaultdict
from collections.abc import Mapping

from napari_cellpheno import stains
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.formats.base import Source
from napari_cellpheno.plates.plate import Field, Plate
from napari_cellpheno.plates.wells import parse_well


def join_rounds(rounds: Mapping[str, Plate]) -> Plate:
    """One plate from a plate for each round, by the rounds' names and in their order."""
    first, *later = rounds.values()
    sizes = {round(size, 4) for plate in rounds.values() if (size := plate.pixel_size_um)}
    if len(sizes) > 1:
        raise CellphenoError(
            f"The staining rounds of {first.root} have pixels of {min(sizes)} and {max(sizes)} µm. "
            "Export them at one scale, or each as a plate of its own."
        )
    common = _common_stain(rounds)
    channels: list[str] = []
    fields: dict[str, Field] = {}
    sources: dict[str, list[Source]] = defaultdict(list)
    guides: dict[str, list[Source]] = defaultdict(list)
    for title, plate in rounds.items():
        names = {
            name: f"{name} {title}" if name in channels else name
            for name in plate.channels
            # A repeat of the nuclear stain is there only to align on.
            if not (name == common[title] and name in channels and _is_nuclear(name))
        }
        channels += names.values()
        for field in plate.fields:
            fields.setdefault(field.name, field)
            own = {source.channel: source for source in field.sources}
            guides[field.name].append(own.get(common[title], field.sources[0]))
            sources[field.name] += [
                dataclasses.replace(own[name], channel=names[name]) for name in names if name in own
            ]
    joined = [
        dataclasses.replace(field, sources=tuple(sources[name]), rounds=tuple(guides[name]))
        for name, field in fields.items()
        if sources[name]
    ]
    joined.sort(key=lambda f: (parse_well(f.well) if f.well else (0, 0), f.site, f.time))
    on = next(iter(common.values()))
    notes = [f"{len(rounds)} staining rounds are channels of each field, aligned on {on}"]
    if lacking := [field.name for field in joined if len(field.sources) < len(channels)]:
        notes.append(f"fields that lack a round: {len(lacking)}, from {lacking[0]}")
    plates = (first, *later)
    return dataclasses.replace(
        first,
        channels=tuple(channels),
        fields=tuple(joined),
        skipped=tuple(dict.fromkeys(each for plate in plates for each in plate.skipped)),
        notes=tuple(dict.fromkeys([*notes, *(note for plate in plates for note in plate.notes)])),
    )


def _common_stain(rounds: Mapping[str, Plate]) -> dict[str, str]:
    """The channel of each round to align on: the nuclear stain, a shared one, or its first."""
    shared = set.intersection(*(set(plate.channels) for plate in rounds.values()))
    nuclear = all(any(map(_is_nuclear, plate.channels)) for plate in rounds.values())
    return {
        title: max(plate.channels, key=lambda name: (nuclear and _is_nuclear(name), name in shared))
        for title, plate in rounds.items()
    }


def _is_nuclear(name: str) -> bool:
    return stains.names_stain(stains.NUCLEAR, name)
