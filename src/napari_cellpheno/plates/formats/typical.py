"""What most of a plate's files have in common, and whether one file shares it."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.formats.base import SeriesHeader, Source, UnusableError, other_size


def typical_image(root: Path, headers: Mapping[str, Sequence[SeriesHeader]]) -> SeriesHeader:
    """The first image with the commonest channels, at the commonest pixel size.

    `headers` are by path from `root`. Files of which none can be measured are refused.
    """
    every = [series for header in headers.values() for series in header if not series.refusal]
    if not every:
        for path, header in headers.items():
            raise CellphenoError(f"{root / path} {header[0].refusal}")
        return SeriesHeader()
    count, files = Counter(len(series.channels) for series in every).most_common(1)[0]
    alike = [series for series in every if len(series.channels) == count]
    stated = Counter(name_set(series) for series in alike if any(series.channels))
    names = max(stated, key=stated.__getitem__, default=name_set(alike[0]))
    series = next(series for series in alike if name_set(series) == names)
    series = dataclasses.replace(series, pixel_size_um=commonest_size(every))
    if series.guessed and 2 * files <= len(every):  # stacks vary in depth, channels do not
        return dataclasses.replace(series, channels=("",), planes=series.planes * count)
    uses = Counter(name for each in stated.elements() for name in each)
    if series.captions and 2 * max(uses.values(), default=0) <= stated.total():
        return dataclasses.replace(series, channels=("",) * count)  # they change with the file
    return series


def name_set(series: SeriesHeader) -> frozenset[str]:
    """The names of an image's channels, whatever their order and case."""
    return frozenset(name.casefold() for name in series.channels)


def commonest_size(images: Iterable[SeriesHeader]) -> float | None:
    """The pixel size that most of the images state."""
    sizes = Counter(series.pixel_size_um for series in images if series.pixel_size_um)
    return max(sizes, key=sizes.__getitem__, default=None)


def misfits(headers: Mapping[str, Sequence[SeriesHeader]], usual: SeriesHeader) -> Iterator[str]:
    """A note on the first file that will be refused for its scale or its channels, if any is."""
    for path, header in headers.items():
        for series in (each for each in header if not each.problem):
            if reason := series.refusal or other_size(series.pixel_size_um, usual.pixel_size_um):
                yield f"{path} {reason}"
                return
            has_names = any(series.channels) and all(usual.channels)
            if has_names and not name_set(usual) <= name_set(series):
                names = (", ".join(each.channels) for each in (series, usual))
                yield f"{path} holds {' in place of '.join(names)}"
                return


def as_stated(source: Source, header: list[SeriesHeader]) -> Source:
    """The source, pointed at the channel of its name in a file that fits the plate.

    Indexing reads only some headers, so each file is checked here.
    """
    series = next((each for each in header if each.number == source.series), None)
    if series is None:
        raise CellphenoError(f"it has no image {source.series + 1}")
    if refusal := series.refusal or other_size(series.pixel_size_um, source.pixel_size_um):
        raise UnusableError(refusal)
    names = [name.casefold() for name in series.channels]
    wanted = source.stated_name.casefold()
    if not wanted or not any(names):
        return source
    if wanted not in names:
        raise UnusableError(
            f"holds {', '.join(series.channels)} where the plate's other files hold "
            f"{source.stated_name}. Give it a folder of its own, or correct its channels' names."
        )
    if source.index is None or names.count(wanted) > 1:
        return source
    return dataclasses.replace(source, index=names.index(wanted))
