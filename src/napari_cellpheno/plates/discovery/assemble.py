"""From the claims of files to a plate: channels, fields and z-stacks."""

import dataclasses
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.discovery.index import Claim, Metadata, Place
from napari_cellpheno.plates.discovery.name_patterns import number_in
from napari_cellpheno.plates.discovery.name_tokens import is_stain
from napari_cellpheno.plates.discovery.z_stacks import (
    StackFiles,
    same_place,
    stack_files,
    stacks,
    z_step,
)
from napari_cellpheno.plates.formats.base import COLOURS, Series
from napari_cellpheno.plates.formats.registry import is_coloured, read_header
from napari_cellpheno.plates.paths import natural_key, spread
from napari_cellpheno.plates.plate import Field, Plate, Skipped, Source
from napari_cellpheno.plates.wells import parse_well

# Files are taken to be alike when this many, spread over the plate, are.
_HEADERS_OF_STACKS = 100
_HEADERS_PER_CHANNEL = 3
_COLOUR_SAMPLES = 5
_MERGED = ("", "merge", "merged", "composite", "rgb")
_MOST_FRAMES = 100_000


def assemble(root: Path, layout: str, claims: Sequence[Claim], metadata: Metadata) -> Plate:
    """Build a plate, reading a few headers. Its name is the instrument's, or "" if it gave none."""
    by_channel = _without_stray_channels(_by_channel(claims, metadata), metadata)
    count = _HEADERS_OF_STACKS if len(by_channel) == 1 else _HEADERS_PER_CHANNEL
    headers = {label: _headers(root, each, count) for label, each in by_channel.items()}
    typical = {label: _typical(found.values()) for label, found in headers.items()}
    channels = _channels(root, headers, typical, metadata)
    sources: dict[Place, list[Source]] = defaultdict(list)
    # Pages that a file does not name as channels are planes, once its name gives the channel.
    depth = max(s.planes * max(len(s.channels) // len(channels[c]), 1) for c, s in typical.items())
    deepest: list[Claim] = []
    projected = False
    for label, each in by_channel.items():
        for single, planes in stacks(each):
            claim, whole = single or planes[0], stack_files(single, planes)
            if planes:
                projected = projected or single is not None
                depth, deepest = (
                    max(depth, 1 if single else len(planes)),
                    max(deepest, planes, key=len),
                )
            _add_sources(sources, claim, whole, channels[label], headers[label].get(claim.path))
    names = tuple(name for each in channels.values() for name, _ in each)
    fields = _fields(sources)
    if projected:
        metadata.notes.append(
            "z-stacks are projected by the instrument, whose projections are used"
        )
    if depth > 1:
        metadata.notes.append(f"z-stacks of {depth} planes are projected, unless kept whole")
    if incomplete := [field.name for field in fields if len(field.sources) < len(names)]:
        metadata.notes.append(
            f"fields that lack a channel: {len(incomplete)}, from {incomplete[0]}"
        )
    sizes = (series.pixel_size_um for series in typical.values())
    size = metadata.pixel_size_um or next(filter(None, sizes), None)
    steps = (series.z_step_um for series in typical.values() if depth > 1)
    step = z_step(root, deepest, metadata) or next(filter(None, steps), None)
    skipped, notes = tuple(metadata.skipped), tuple(metadata.notes)
    return Plate(metadata.name, root, layout, names, fields, size, skipped, notes, step)


def _by_channel(claims: Sequence[Claim], metadata: Metadata) -> dict[str, list[Claim]]:
    """Claims by channel, in order. A channel taken in two steps of a protocol is two channels."""
    spellings: dict[str, list[Claim]] = defaultdict(list)
    for claim in claims:
        spellings[claim.channel.lower()].append(claim)
    groups: dict[str, list[Claim]] = defaultdict(list)
    for each in spellings.values():
        label = Counter(claim.channel for claim in each).most_common(1)[0][0]
        if len({claim.step for claim in each}) > 1 and len({(c.place, c.z) for c in each}) < len(
            each
        ):
            for claim in each:
                groups[f"{label} {claim.step}"].append(claim)
        else:
            groups[label] = each
    listed = {key: i for i, key in enumerate(metadata.channels)}

    def order(label: str) -> tuple[object, ...]:
        claim = groups[label][0]
        return listed.get(claim.channel, len(listed)), claim.rank, natural_key(label)

    return {label: groups[label] for label in sorted(groups, key=order)}


def _without_stray_channels(
    by_channel: dict[str, list[Claim]], metadata: Metadata
) -> dict[str, list[Claim]]:
    """Leave out merged pictures, and any channel so rare that most fields would fail for it."""
    if len(by_channel) == 1:
        return by_channel
    places = {label: {claim.place for claim in each} for label, each in by_channel.items()}
    most = max(map(len, places.values()))
    kept = {}
    for label, each in by_channel.items():
        rare = 3 * len(places[label]) < most
        if rare or "copy" in label.lower():
            _refuse_copies(each[0], by_channel)
        if label.lower() in _MERGED:
            reason = "overlay" if label else "no channel in its name"
        elif rare:
            reason = f"only {len(places[label])} of {most} fields have the channel {label}"
            metadata.notes.append(f"{reason}, so it is left out")
        else:
            kept[label] = each
            continue
        metadata.skipped += [Skipped(claim.path, reason) for claim in each]
    return kept or by_channel


def _refuse_copies(claim: Claim, by_channel: dict[str, list[Claim]]) -> None:
    """A "DNA copy", or a rare "DNA_retaken", beside DNA is a rival for its place, not a channel."""
    for label, others in by_channel.items():
        extends = label and re.match(rf"{re.escape(label)}[\W_]", claim.channel)
        if extends and (rival := next((c for c in others if c.place == claim.place), None)):
            raise same_place(rival.path, claim.path)


def _headers(root: Path, claims: Sequence[Claim], count: int) -> dict[str, list[Series]]:
    """Headers of a sample of the files; of all, if the sample shows that files hold many fields."""

    def read(some: Sequence[Claim]) -> Iterator[tuple[str, list[Series]]]:
        for claim in some:
            try:
                yield claim.path, read_header(root / claim.path)
            except CellphenoError:
                continue  # reported when its field is read

    sample = dict(read(spread(claims, count)))
    if len(claims) > count and any(len(h) > 1 or h[0].frames > 1 for h in sample.values()):
        return dict(read(claims))
    return sample


def _typical(headers: Iterable[list[Series]]) -> Series:
    """The first image with the commonest number of channels."""
    every = [series for header in headers for series in header] or [Series()]
    count, files = Counter(len(series.channels) for series in every).most_common(1)[0]
    series = next(series for series in every if len(series.channels) == count)
    if series.guessed and 2 * files <= len(every):  # stacks vary in depth, channels do not
        return dataclasses.replace(series, channels=("",), planes=series.planes * count)
    return series


def _channels(
    root: Path,
    headers: dict[str, dict[str, list[Series]]],
    typical: dict[str, Series],
    metadata: Metadata,
) -> dict[str, list[tuple[str, int | None]]]:
    """For each channel of the file names, the channels it holds: a name and a place in the file."""
    (label, series), *others = typical.items()
    if not others and not metadata.channels:
        if len(series.channels) > 1 and not (label and series.guessed):
            numbered = [f"ch{i}" for i in range(1, len(series.channels) + 1)]
            names = _distinct(series.channels, numbered)
            return {label: [(name, index) for index, name in enumerate(names)]}
        if (
            len(series.channels) == 1
            and not is_stain(label)
            and _any_coloured(root, headers[label])
        ):
            return {label: [(name, index) for index, name in enumerate(COLOURS)]}
    given = [_given_name(label, series, metadata) for label, series in typical.items()]
    names = _distinct(given, [label or "Image" for label in typical])
    return {label: [(name, None)] for label, name in zip(typical, names, strict=True)}


def _given_name(label: str, series: Series, metadata: Metadata) -> str:
    if label in metadata.channels:
        return metadata.channels[label]
    numbered = label[:1].isalpha() and label.lower().lstrip("chanelwd")[:1].isdecimal()
    if label and not numbered:
        return label
    return metadata.channels.get(number_in(label)) or series.channels[0]


def _distinct(names: Sequence[str], labels: Sequence[str]) -> list[str]:
    """Each name, with its label where it is repeated, or the label alone where it is missing."""
    counts = Counter(name or label for name, label in zip(names, labels, strict=True))
    return [
        f"{name} {label}" if name and counts[name] > 1 else name or label
        for name, label in zip(names, labels, strict=True)
    ]


def _any_coloured(root: Path, headers: dict[str, list[Series]]) -> bool:
    stored_as_colour = [path for path, header in headers.items() if header[0].colour]
    for path in spread(stored_as_colour, _COLOUR_SAMPLES):
        try:
            if is_coloured(root / path):
                return True
        except CellphenoError:
            continue  # reported when its field is read
    return False


def _add_sources(
    sources: dict[Place, list[Source]],
    claim: Claim,
    whole: StackFiles,
    channels: Sequence[tuple[str, int | None]],
    header: list[Series] | None,
) -> None:
    """Add a file's channels to its field, or to one field for each of its series and frames."""
    files, planes = whole
    if claim.part or not header or (len(header) == 1 and header[0].frames == 1):
        held = sources[claim.place]
        for name, index in channels:
            part = claim.part and dataclasses.replace(claim.part, channel=name, files=files)
            held.append(part or Source(name, files, index, 0, 0, planes))
        return
    sites: Counter[str] = Counter()
    for series in header:
        well = series.well or claim.well
        site = (1 if series.well else claim.site) + sites[well]
        sites[well] += 1
        field = "" if well else claim.field
        for frame in range(min(series.frames, _MOST_FRAMES)):
            held = sources[well, field, site, claim.time + frame]
            if rival := next((source for source in held if source.channel == channels[0][0]), None):
                raise same_place(rival.files[0], claim.path)
            held += [Source(name, files, i, series.number, frame, planes) for name, i in channels]


def _fields(sources: dict[Place, list[Source]]) -> tuple[Field, ...]:
    def order(place: Place) -> tuple[object, ...]:
        well, name, site, time = place
        return (0, parse_well(well), site, time) if well else (1, natural_key(name), site, time)

    fields = []
    numbers: dict[str, int] = {}
    sites_of = Counter(name for name, _ in {place[1:3] for place in sources})
    for place in sorted(sources, key=order):
        well, name, site, time = place
        if well or sites_of[name] > 1:
            name = f"{well or name}_s{site}"
        if not well:
            site = numbers.setdefault(name, len(numbers) + 1)
        name += f"_t{time}" if time != 1 else ""
        fields.append(Field(name, well, site, time, tuple(sources[place])))
    return tuple(fields)
