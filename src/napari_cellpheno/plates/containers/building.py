"""Plates from the images in containers. Names give only what the headers leave open."""

import dataclasses
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from napari_cellpheno.plates.containers.finding import Container, beside, read_containers
from napari_cellpheno.plates.discovery.assemble import (
    MAX_FRAMES,
    distinct_names,
    named_fields,
    plate_notes,
)
from napari_cellpheno.plates.discovery.index import (
    FieldKey,
    IndexEntry,
    in_one_unit,
    time_names,
    without_times,
)
from napari_cellpheno.plates.discovery.infer_channels import entries_without_wells
from napari_cellpheno.plates.discovery.infer_wells import entries_with_wells
from napari_cellpheno.plates.discovery.z_stacks import duplicate_error
from napari_cellpheno.plates.formats.base import SeriesHeader, Source, other_size
from napari_cellpheno.plates.formats.typical import commonest_size
from napari_cellpheno.plates.paths import base_name, file_stem
from napari_cellpheno.plates.plate import Plate, Skipped


class _Image(NamedTuple):
    """One position of a container, and where it belongs on its plate."""

    container: Container
    header: SeriesHeader
    entry: IndexEntry
    counted: bool
    """Whether no name gives its site, so that it takes the next that is free."""

    @property
    def channels(self) -> list[str]:
        names = self.header.channels
        if len(names) == 1:
            return [names[0] or self.entry.channel or "Image"]
        return distinct_names(names, [f"ch{i}" for i in range(1, len(names) + 1)])


def container_plates(
    root: Path, paths: Sequence[str], entries: Sequence[IndexEntry] = ()
) -> tuple[dict[str, Plate], list[Skipped]]:
    """The plates that some containers hold, by name, and whatever in them is left out.

    `entries` are what a user's pattern reads from the files' names.
    """
    skipped: list[Skipped] = []
    containers = list(read_containers(root, paths, skipped))
    unreadable = len(skipped)
    entries = entries or entries_with_wells(paths) or entries_without_wells(paths)
    by_path = {entry.path: entry for entry in in_one_unit(entries)}
    a_plate_each = _repeat_wells(containers)
    by_plate = defaultdict(list)
    for container in containers:
        for image in _placed(container, by_path, a_plate_each):
            if image.header.refusal:
                skipped.append(_left_out(image, image.header.refusal))
            else:
                by_plate[image.entry.plate].append(image)
    notes = [f"files that are absent or cannot be read: {unreadable}"] if unreadable else []
    plates = {name: _plate(root, each, notes, skipped) for name, each in by_plate.items()}
    return {name: plate for name, plate in plates.items() if plate.fields}, skipped


def _wells(container: Container) -> set[tuple[str, str]]:
    return {(image.plate, image.well) for image in container.images if image.well}


def _repeat_wells(containers: Sequence[Container]) -> bool:
    """Whether containers of several wells have a well in common, and so are separate plates."""
    several = (wells for wells in map(_wells, containers) if len(wells) > 1)
    return any(count > 1 for count in Counter(itertools.chain(*several)).values())


def _placed(
    container: Container, by_path: dict[str, IndexEntry], a_plate_each: bool
) -> Iterator[_Image]:
    """The images of a container, each with the well, site and time that it or its file states."""
    files = [
        beside(container.path, image.pages[min(image.pages)][0][0])
        if image.pages
        else container.path
        for image in container.images
    ]
    sharing = Counter(files)
    for number, (header, path) in enumerate(zip(container.images, files, strict=True), 1):
        entry = by_path.get(path)
        is_whole_field = entry and not entry.well and len(header.channels) > 1
        is_overruled = entry and header.well and (header.well != entry.well or sharing[path] > 1)
        counted = sharing[path] > 1 or not (entry and entry.well) or bool(is_overruled)
        if entry is None or is_whole_field or is_overruled:
            entry = IndexEntry(path, header.well, field="" if header.well else path)
        if sharing[path] > 1 and header.name and not entry.well:
            entry = entry._replace(field=f"{entry.field} {number} {header.name}")
        if header.site is not None:
            entry = entry._replace(site=header.site)
        if header.frames > 1:
            [entry] = without_times([entry])
        plate = header.plate or entry.plate
        if a_plate_each:
            plate = f"{file_stem(base_name(container.path))} {header.plate}".strip()
        yield _Image(container, header, entry._replace(plate=plate), counted)


def _left_out(image: _Image, reason: str) -> Skipped:
    header = image.header
    subject = f"its image {header.name or header.number + 1}"
    return Skipped(
        image.entry.path, f"{subject if len(image.container.images) > 1 else 'it'} {reason}"
    )


def _plate(root: Path, images: list[_Image], notes: list[str], skipped: list[Skipped]) -> Plate:
    """The plate of those images that have the commonest pixel size and channels."""
    size = commonest_size(image.header for image in images)
    kept = []
    for image in images:
        if reason := other_size(image.header.pixel_size_um, size):
            skipped.append(_left_out(image, reason))
        else:
            kept.append(image)
    sources = _by_field(kept)
    channels = _commonest_channels(list(sources.values()))
    fitting = {}
    for key, held in sources.items():
        if own := _as_channels(held, channels):
            fitting[key] = own
        else:
            others = ", ".join(source.channel for source in held)
            reason = f"it has an image of {others} where the plate has {', '.join(channels)}"
            skipped.append(Skipped(held[0].files[0], f"{reason}; give it a folder of its own"))
    is_mixed = len(kept) < len(images) or len(fitting) < len(sources)
    names = {name.casefold() for name in channels}
    kept = [image for image in kept if names & set(map(str.casefold, image.channels))] or kept
    entries = [image.entry for image in kept]
    fields = named_fields(fitting, time_names(entries))
    depth = max(image.header.planes for image in kept)
    notes = [*notes, *dict.fromkeys(image.header.note for image in kept if image.header.note)]
    if is_mixed:
        notes.append("images of another pixel size, or with other channels, are left out")
    extra = {source.channel.casefold() for key in fitting for source in sources[key]}
    if extra := extra - names:
        notes.append(
            f"channels that only some fields have are left out: {', '.join(sorted(extra))}"
        )
    steps = (image.header.z_step_um for image in kept if image.header.planes > 1)
    return Plate(
        name=kept[0].header.plate,
        root=root,
        layout=kept[0].container.kind,
        channels=channels,
        fields=fields,
        pixel_size_um=size,
        notes=(*notes, *plate_notes(fields, len(channels), depth, has_projections=False)),
        z_step_um=next(filter(None, steps), None),
        time_unit=entries[0].time_unit,
    )


def _by_field(images: Sequence[_Image]) -> dict[FieldKey, list[Source]]:
    """The sources of each field. Files of one site with different channels are one field."""
    sources: dict[FieldKey, list[Source]] = defaultdict(list)
    owners: dict[FieldKey, list[_Image]] = defaultdict(list)
    next_site: dict[tuple[FieldKey, str], int] = {}
    for image in images:
        well, field, site, time = key = image.entry.field_key
        channel = image.channels[0]
        site = next_site.get((key, channel), site) if image.counted else site
        while taken := _rival(owners[well, field, site, time], image):
            if not image.counted:
                raise duplicate_error(taken, image.entry.path)
            site += 1
        next_site[key, channel] = site
        owners[well, field, site, time].append(image)
        for frame, source in _sources(image):
            sources[well, field, site, time + frame].append(source)
    return sources


def _rival(others: Sequence[_Image], image: _Image) -> str:
    """The file of an image that keeps another out of its field, or "" if they can share it."""
    names = {name.casefold() for name in image.channels}
    for other in others:
        is_apart = other.entry.path == image.entry.path or (
            image.counted and other.entry.channel == image.entry.channel
        )
        if is_apart or not names.isdisjoint(name.casefold() for name in other.channels):
            return other.entry.path
    return ""


def _sources(image: _Image) -> Iterator[tuple[int, Source]]:
    """Each channel of an image at each time point that it has."""
    header, path = image.header, image.container.path
    channels = list(enumerate(image.channels))
    for frame, (index, name) in itertools.product(range(min(header.frames, MAX_FRAMES)), channels):
        if header.pages is None:
            if (frame, index) not in header.absent:
                at = index if len(channels) > 1 else None
                yield frame, Source(name, (path,), at, header.number, frame)
        elif pages := header.pages.get((frame, index)):
            files = tuple(beside(path, file) for file, _ in pages)
            numbers = tuple(number for _, number in pages)
            yield frame, Source(name, files, index if header.colour else None, pages=numbers)


def _commonest_channels(fields: Sequence[list[Source]]) -> tuple[str, ...]:
    """The channels that most fields have, in the order of the first such field."""
    sets = [frozenset(source.channel.casefold() for source in held) for held in fields]
    counts = Counter(sets)
    if not counts:
        return ()
    commonest = max(counts, key=lambda names: (counts[names], len(names)))
    return tuple(source.channel for source in fields[sets.index(commonest)])


def _as_channels(held: Sequence[Source], channels: Sequence[str]) -> list[Source]:
    """A field's sources of the plate's channels, under the plate's spelling and in its order."""
    by_name = {source.channel.casefold(): source for source in held}
    if "ch1" in by_name and len(held) != len(channels):  # only their positions could match them
        return []
    return [
        dataclasses.replace(by_name[name.casefold()], channel=name)
        for name in channels
        if name.casefold() in by_name
    ]
