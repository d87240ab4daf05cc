"""Staining rounds: the same fields imaged again, whose stains become further channels."""

import dataclasses
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from napari_cellpheno import stains
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.discovery.folders import plate_name
from napari_cellpheno.plates.discovery.scan import Listing
from napari_cellpheno.plates.formats.base import Source, sizes_differ
from napari_cellpheno.plates.paths import evenly_spaced
from napari_cellpheno.plates.plate import Field, Plate, Skipped
from napari_cellpheno.plates.wells import parse_well

_ROUND = re.compile(
    r"[ _.-]?(?<![a-z])(?<!cell.)(?P<word>cyc(?:le)?|round|rnd)"
    r"[ _-]?(?P<number>[0-9]{1,3})(?![0-9])",
    re.IGNORECASE,
)
_SAMPLED_NAMES = 60
_SAMPLED_FIELDS = 3
_MOST_NAMES = 0.9


def open_rounds(
    root: Path, listing: Listing, open_round: Callable[[Path, Listing], list[Plate]]
) -> list[Plate]:
    """The plates of files or folders named cycle1, cycle2 and so on; none unless those are rounds.

    Each round is opened by itself, so it may have any layout.
    """
    sample = evenly_spaced([*listing.images, *listing.stores], _SAMPLED_NAMES)
    tags = [tag for path in sample if (tag := _ROUND.search(path))]
    if len(tags) < _MOST_NAMES * len(sample):
        return []
    rounds, skipped = _by_round(listing)
    if len(rounds) < 2:
        return []
    opened = {f"round {number}": open_round(root, rounds[number]) for number in sorted(rounds)}
    is_cycle = tags[0]["word"].lower().startswith("cyc")
    plates: list[Plate] = []
    for group in _same_plates(opened):
        each = _in_one_folder(group)
        plates += [join_rounds(each)] if _are_rounds(each, is_cycle) else group.values()
    if len(plates) == sum(map(len, opened.values())):
        return []
    listing.skipped += [*skipped, *(file for own in rounds.values() for file in own.skipped)]
    return plates


def _by_round(listing: Listing) -> tuple[dict[int, Listing], list[Skipped]]:
    """The files of each round by its number, and those of none."""
    rounds: dict[int, Listing] = defaultdict(lambda: Listing(others=listing.others))
    skipped = []
    stores = set(listing.stores)
    for path in (*listing.images, *listing.stores):
        if tag := _ROUND.search(path):
            own = rounds[int(tag["number"])]
            (own.stores if path in stores else own.images).append(path)
        else:
            skipped.append(Skipped(path, "no staining round in its name"))
    return rounds, skipped


def _same_plates(opened: Mapping[str, Sequence[Plate]]) -> list[dict[str, Plate]]:
    """The rounds of each plate. Several plates are told apart by their folders and names."""
    several = any(len(plates) > 1 for plates in opened.values())
    groups: dict[tuple[str, ...], dict[str, Plate]] = defaultdict(dict)
    for title, plates in opened.items():
        for plate in plates:
            key = (_without_round(plate.root.as_posix()), _without_round(plate.name))
            groups[key if several else ()][title] = plate
    return list(groups.values())


def _without_round(name: str) -> str:
    return _ROUND.sub("", name).lstrip(" _.-/")


def _in_one_folder(rounds: Mapping[str, Plate]) -> dict[str, Plate]:
    """The rounds with paths from the folder that holds them all, and no round in any name."""
    root = Path(os.path.commonpath([plate.root for plate in rounds.values()]))
    return {title: _from_folder(plate, root) for title, plate in rounds.items()}


def _from_folder(plate: Plate, root: Path) -> Plate:
    folder = plate.root.relative_to(root).as_posix()

    def moved(*paths: str) -> tuple[str, ...]:
        return tuple(path and posixpath.normpath(f"{folder}/{path}") for path in paths)

    def sources(field: Field) -> tuple[Source, ...]:
        return tuple(
            dataclasses.replace(source, files=moved(*source.files), planes=moved(*source.planes))
            for source in field.sources
        )

    return dataclasses.replace(
        plate,
        name=_without_round(plate.name) or plate_name(root),
        root=root,
        fields=tuple(
            dataclasses.replace(field, name=_without_round(field.name), sources=sources(field))
            for field in plate.fields
        ),
        skipped=tuple(Skipped(moved(each.path)[0], each.reason) for each in plate.skipped),
    )


def _are_rounds(rounds: Mapping[str, Plate], is_cycle: bool) -> bool:
    """Whether plates hold the same cells. A "round" may as well be a repeat of the experiment.

    Other channels say so, or else the pixels. Where those cannot tell, the word "cycle" does.
    """
    if len(rounds) < 2:
        return False
    first, second, *_ = rounds.values()
    later = {field.name: field for field in second.fields}
    pairs = [(field, later[field.name]) for field in first.fields if field.name in later]
    if not pairs or len({frozenset(plate.channels) for plate in rounds.values()}) > 1:
        return bool(pairs)
    from napari_cellpheno.plates.formats.registration import show_same_cells  # loads SciPy

    stain = next(iter(_common_stain(rounds).values()))
    verdicts = {
        show_same_cells(first.root, *(_source_of(field, stain) for field in pair))
        for pair in evenly_spaced(pairs, _SAMPLED_FIELDS)
    }
    return True in verdicts or (False not in verdicts and is_cycle and bool(first.wells))


def join_rounds(rounds: Mapping[str, Plate]) -> Plate:
    """One plate from a plate for each round, by the rounds' names and in their order."""
    first, *later = rounds.values()
    sizes = {round(size, 4) for plate in rounds.values() if (size := plate.pixel_size_um)}
    if sizes and sizes_differ(min(sizes), max(sizes)):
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
            for source in field.sources:
                if name := names.get(source.channel, ""):
                    sources[field.name].append(dataclasses.replace(source, channel=name))
                    guides[field.name].append(_source_of(field, common[title]))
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


def _source_of(field: Field, channel: str) -> Source:
    """The source of a channel, or the field's first if it lacks that one."""
    return next((each for each in field.sources if each.channel == channel), field.sources[0])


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
