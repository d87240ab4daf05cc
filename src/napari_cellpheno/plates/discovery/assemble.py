"""Building a plate from the index of its files: channels, fields and z-stacks."""

import dataclasses
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.discovery.index import (
    FieldKey,
    IndexEntry,
    PlateMetadata,
    field_keys,
    in_one_unit,
    time_names,
    time_suffix,
    without_times,
)
from napari_cellpheno.plates.discovery.name_patterns import number_in
from napari_cellpheno.plates.discovery.name_tokens import is_stain
from napari_cellpheno.plates.discovery.z_stacks import (
    StackFiles,
    as_one_entry,
    duplicate_error,
    stack_files,
    stacks,
    z_step,
)
from napari_cellpheno.plates.formats.base import COLOURS, SeriesHeader, Source, other_size
from napari_cellpheno.plates.formats.reading import is_coloured, read_header
from napari_cellpheno.plates.formats.typical import misfits, typical_image
from napari_cellpheno.plates.paths import evenly_spaced, natural_key
from napari_cellpheno.plates.plate import Field, Plate, Skipped
from napari_cellpheno.plates.wells import parse_well

# Files are taken to be alike when this many, spread over the plate, are.
_HEADERS_OF_STACKS = 100
_HEADERS_PER_CHANNEL = 3
_COLOUR_SAMPLES = 5
_MERGED = ("", "merge", "merged", "composite", "rgb")
MAX_FRAMES = 100_000
GUESS_NOTE = "the files do not say what their pages are"


class _Channel(NamedTuple):
    """A channel of the plate, and its position in the file, or None if it is the whole file.

    The rest is what each of its files is checked for when it is read: see `Source`.
    """

    name: str
    position: int | None
    stated_name: str = ""
    pixel_size_um: float | None = None


def assemble(
    root: Path, layout: str, entries: Sequence[IndexEntry], metadata: PlateMetadata
) -> Plate:
    """Build a plate, reading a few headers. Its name is the instrument's, or "" if it gave none.

    Throughout this module a label is a channel as the file names give it. The files of one label
    may hold several of the plate's channels.
    """
    entries = in_one_unit(entries)
    by_channel = _without_extra_channels(_by_channel(entries, metadata), metadata)
    count = _HEADERS_OF_STACKS if len(by_channel) == 1 else _HEADERS_PER_CHANNEL
    headers = {label: _headers(root, each, count) for label, each in by_channel.items()}
    typical = {label: typical_image(root, found) for label, found in headers.items()}
    typical = {label: _listed_part(typical[label], each[0]) for label, each in by_channel.items()}
    time_unit = entries[0].time_unit
    if time_unit and any(series.frames > 1 for series in typical.values()):
        return assemble(root, layout, without_times(entries), metadata)
    channels = _channels(root, headers, typical, metadata)
    if not metadata.is_collection:
        channels = _with_checks(channels, typical, metadata)
        whole = [label for label, each in by_channel.items() if not each[0].part]
        metadata.notes += [note for key in whole for note in misfits(headers[key], typical[key])]
    metadata.notes += _guess(channels, typical)
    metadata.skipped += _left_out(headers)
    # Pages that a file does not name as channels are planes, once its name gives the channel.
    depth = max(
        series.planes * max(len(series.channels) // len(channels[label]), 1)
        for label, series in typical.items()
    )
    sources: dict[FieldKey, list[Source]] = defaultdict(list)
    deepest: list[IndexEntry] = []
    has_projections = False
    for label, each in by_channel.items():
        for single, planes in stacks(each):
            if planes:
                deepest = max(deepest, planes, key=len)
                if single:
                    has_projections = True
                else:
                    depth = max(depth, len(planes))
            entry = single or as_one_entry(planes)
            header = headers[label].get(entry.path)
            _add_sources(sources, entry, stack_files(single, planes), channels[label], header)
    names = tuple(channel.name for each in channels.values() for channel in each)
    fields = named_fields(sources, time_names(entries))
    sizes = (series.pixel_size_um for series in typical.values())
    steps = (series.z_step_um for series in typical.values() if depth > 1)
    return Plate(
        name=metadata.name,
        root=root,
        layout=layout,
        channels=names,
        fields=fields,
        pixel_size_um=metadata.pixel_size_um or next(filter(None, sizes), None),
        skipped=tuple(metadata.skipped),
        notes=(*metadata.notes, *plate_notes(fields, len(names), depth, has_projections)),
        z_step_um=z_step(root, deepest, metadata) or next(filter(None, steps), None),
        time_unit=time_unit,
    )


def _listed_part(series: SeriesHeader, entry: IndexEntry) -> SeriesHeader:
    """An image's header, cut down to the part that an index lists, if one does."""
    if entry.part is None:
        return series
    planes = 1 if entry.part.pages else series.planes
    return dataclasses.replace(
        series, channels=("",), planes=planes, frames=1, unnamed_pages=False, colour=False
    )


def _with_checks(
    channels: dict[str, list[_Channel]], typical: dict[str, SeriesHeader], metadata: PlateMetadata
) -> dict[str, list[_Channel]]:
    """The channels, with the names and the pixel size that they took from the files' headers."""
    sizes = {label: each.pixel_size_um for label, each in typical.items() if each.pixel_size_um}
    first = "" if metadata.pixel_size_um else next(iter(sizes), "")
    size = None if metadata.pixel_size_um else sizes.get(first)
    checked = {}
    for label, each in channels.items():
        series = typical[label]
        if reason := other_size(series.pixel_size_um, size):
            raise CellphenoError(f"The channel {each[0].name} {reason}")
        stated = series.channels if len(each) > 1 or not series.captions else ()
        checked[label] = [
            channel._replace(
                stated_name=channel.name if channel.name in stated else "",
                pixel_size_um=size if label == first else None,  # once for each field is enough
            )
            for channel in each
        ]
    return checked


def _guess(channels: dict[str, list[_Channel]], typical: dict[str, SeriesHeader]) -> list[str]:
    """A note on what unnamed pages were taken for, if the files have any."""
    for label, series in typical.items():
        if series.unnamed_pages:
            count = len(channels[label])
            taken = f"{count} channels" if count > 1 and not series.colour else "planes"
            return [
                f"{GUESS_NOTE}: they are taken for {taken}. If that is wrong, set the axes "
                "(--axes c, z or t; in the window, More ▸ Say what the pages are)."
            ]
    return []


def _left_out(headers: dict[str, dict[str, list[SeriesHeader]]]) -> Iterator[Skipped]:
    """The images within files of several that make no field."""
    for found in headers.values():
        for path, header in found.items():
            for series in header:
                if series.problem and len(header) > 1:
                    yield Skipped(path, f"one of its images {series.problem}")


def plate_notes(
    fields: Sequence[Field], channel_count: int, depth: int, has_projections: bool
) -> Iterator[str]:
    """What the user should know about the plate's stacks and missing channels."""
    if has_projections:
        yield "z-stacks are projected by the instrument, whose projections are used"
    if depth > 1:
        yield f"z-stacks of {depth} planes are projected, unless kept whole"
    incomplete = [field.name for field in fields if len(field.sources) < channel_count]
    if incomplete:
        yield f"fields that lack a channel: {len(incomplete)}, from {incomplete[0]}"


def _by_channel(
    entries: Sequence[IndexEntry], metadata: PlateMetadata
) -> dict[str, list[IndexEntry]]:
    """The entries by label, in the order of the channels.

    A channel taken in two steps of a protocol is two channels.
    """
    spellings: dict[str, list[IndexEntry]] = defaultdict(list)
    for entry in entries:
        spellings[entry.channel.lower()].append(entry)
    groups: dict[str, list[IndexEntry]] = defaultdict(list)
    for each in spellings.values():
        label = Counter(entry.channel for entry in each).most_common(1)[0][0]
        if _taken_in_several_steps(each):
            for entry in each:
                groups[f"{label} {entry.step}"].append(entry)
        else:
            groups[label] = each
    listed = {key: i for i, key in enumerate(metadata.channels)}

    def order(label: str) -> tuple[object, ...]:
        entry = groups[label][0]
        return listed.get(entry.channel, len(listed)), entry.rank, natural_key(label)

    return {label: groups[label] for label in sorted(groups, key=order)}


def _taken_in_several_steps(entries: Sequence[IndexEntry]) -> bool:
    """Whether different steps of the protocol imaged the same plane of a field in one channel."""
    if len({entry.step for entry in entries}) < 2:
        return False
    return len({(entry.field_key, entry.z) for entry in entries}) < len(entries)


def _without_extra_channels(
    by_channel: dict[str, list[IndexEntry]], metadata: PlateMetadata
) -> dict[str, list[IndexEntry]]:
    """Leave out merged pictures, and any channel so rare that most fields would fail for it."""
    if len(by_channel) == 1:
        return by_channel
    counts = {label: len(field_keys(each)) for label, each in by_channel.items()}
    most = max(counts.values())
    kept = {}
    for label, each in by_channel.items():
        rare = 3 * counts[label] < most
        if rare or "copy" in label.lower():
            _refuse_copies(each[0], by_channel)
        if label.lower() in _MERGED:
            reason = "overlay" if label else "no channel in its name"
        elif rare:
            reason = f"only {counts[label]} of {most} fields have the channel {label}"
            metadata.notes.append(f"{reason}, so it is left out")
        else:
            kept[label] = each
            continue
        metadata.skipped += [Skipped(entry.path, reason) for entry in each]
    return kept or by_channel


def _refuse_copies(entry: IndexEntry, by_channel: dict[str, list[IndexEntry]]) -> None:
    """Refuse a "DNA copy", or a rare "DNA_retaken", beside DNA: it is no channel of its own."""
    for label, others in by_channel.items():
        if label and re.match(rf"{re.escape(label)}[\W_]", entry.channel):
            for other in others:
                if other.field_key == entry.field_key:
                    raise duplicate_error(other.path, entry.path)


def _headers(
    root: Path, entries: Sequence[IndexEntry], count: int
) -> dict[str, list[SeriesHeader]]:
    """Headers of a sample of the files; of all, if the sample shows that files hold many fields."""

    def read(some: Sequence[IndexEntry]) -> Iterator[tuple[str, list[SeriesHeader]]]:
        for entry in some:
            try:
                yield entry.path, read_header(root / entry.path)
            except CellphenoError:
                continue  # reported when its field is read

    sample = dict(read(evenly_spaced(entries, count)))
    if len(entries) > count and not all(map(_holds_one_field, sample.values())):
        return dict(read(entries))
    return sample


def _holds_one_field(header: Sequence[SeriesHeader]) -> bool:
    return len(header) == 1 and header[0].frames <= 1


def _channels(
    root: Path,
    headers: dict[str, dict[str, list[SeriesHeader]]],
    typical: dict[str, SeriesHeader],
    metadata: PlateMetadata,
) -> dict[str, list[_Channel]]:
    """The plate's channels that the files of each label hold."""
    (label, series), *others = typical.items()
    if not others and not metadata.channels:
        if len(series.channels) > 1 and not (label and series.guessed):
            numbered = [f"ch{i}" for i in range(1, len(series.channels) + 1)]
            names = distinct_names(series.channels, numbered)
            return {label: [_Channel(name, index) for index, name in enumerate(names)]}
        if (
            len(series.channels) == 1
            and not is_stain(label)
            and _any_coloured(root, headers[label])
        ):
            return {label: [_Channel(name, index) for index, name in enumerate(COLOURS)]}
    given = [_given_name(label, series, metadata) for label, series in typical.items()]
    names = distinct_names(given, [label or "Image" for label in typical])
    return {label: [_Channel(name, None)] for label, name in zip(typical, names, strict=True)}


def _given_name(label: str, series: SeriesHeader, metadata: PlateMetadata) -> str:
    """A channel's name from the instrument, the file's name or its header; "" if none has one."""
    if label in metadata.channels:
        return metadata.channels[label]
    # ch1, channel1, w1, d0 and the like
    numbered = label[:1].isalpha() and label.lower().lstrip("chanelwd")[:1].isdecimal()
    if label and not numbered:
        return label
    return metadata.channels.get(number_in(label)) or series.channels[0]


def distinct_names(names: Sequence[str], labels: Sequence[str]) -> list[str]:
    """Each name, with its label where it is repeated, or the label alone where it is missing."""
    counts = Counter(name or label for name, label in zip(names, labels, strict=True))
    return [
        f"{name} {label}" if name and counts[name] > 1 else name or label
        for name, label in zip(names, labels, strict=True)
    ]


def _any_coloured(root: Path, headers: dict[str, list[SeriesHeader]]) -> bool:
    """Whether any of a sample of the files is more than grey."""
    stored_as_colour = [path for path, header in headers.items() if header[0].colour]
    for path in evenly_spaced(stored_as_colour, _COLOUR_SAMPLES):
        try:
            if is_coloured(root / path):
                return True
        except CellphenoError:
            continue  # reported when its field is read
    return False


def _add_sources(
    sources: dict[FieldKey, list[Source]],
    entry: IndexEntry,
    stack: StackFiles,
    channels: Sequence[_Channel],
    header: list[SeriesHeader] | None,
) -> None:
    """Add a file's channels to its field, or to one field for each of its series and frames."""
    files, planes = stack
    if entry.part or not header or (len(header) == 1 and header[0].frames == 1):
        held = sources[entry.field_key]
        for name, index, stated, size in channels:
            if entry.part:
                held.append(dataclasses.replace(entry.part, channel=name, files=files))
            else:
                held.append(Source(name, files, index, 0, 0, planes, (), "", stated, size))
        return
    sites: Counter[str] = Counter()
    for series in header:
        if series.problem and len(header) > 1:
            continue
        well = series.well or entry.well
        site = (1 if series.well else entry.site) + sites[well]
        sites[well] += 1
        field = "" if well else entry.field
        for frame in range(min(series.frames, MAX_FRAMES)):
            held = sources[well, field, site, entry.time + frame]
            for source in held:
                if source.channel == channels[0].name:
                    raise duplicate_error(source.files[0], entry.path)
            held += [
                Source(name, files, index, series.number, frame, planes, (), "", stated, size)
                for name, index, stated, size in channels
            ]


def named_fields(
    sources: dict[FieldKey, list[Source]], times: dict[float, str]
) -> tuple[Field, ...]:
    """The fields, named and in plate order. Those with no well are numbered as sites."""

    def order(field_key: FieldKey) -> tuple[object, ...]:
        well, name, site, time = field_key
        return (0, parse_well(well), site, time) if well else (1, natural_key(name), site, time)

    fields = []
    numbers: dict[str, int] = {}
    sites_of = Counter(name for name, _ in {field_key[1:3] for field_key in sources})
    for field_key in sorted(sources, key=order):
        well, name, site, time = field_key
        if well or sites_of[name] > 1:
            name = f"{well or name}_s{site}"
        if not well:
            site = numbers.setdefault(name, len(numbers) + 1)
        name += time_suffix(time, times)
        fields.append(Field(name, well, site, time, tuple(sources[field_key])))
    return tuple(fields)
