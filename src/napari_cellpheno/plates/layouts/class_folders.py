"""Collections as they are published: a folder of single-cell images for each class."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.discovery.assemble import assemble
from napari_cellpheno.plates.discovery.folders import is_image_folder, plate_name
from napari_cellpheno.plates.discovery.index import IndexEntry, PlateMetadata
from napari_cellpheno.plates.discovery.infer_channels import (
    entries_without_wells,
    unpaired,
    without_plane,
)
from napari_cellpheno.plates.discovery.name_tokens import is_stain
from napari_cellpheno.plates.discovery.scan import scan
from napari_cellpheno.plates.paths import file_stem
from napari_cellpheno.plates.plate import Plate, Skipped

LAYOUT = "A folder for each class"
_SPLIT = re.compile(r"train(?:ing)?|test(?:ing)?|val(?:id(?:ation)?)?", re.IGNORECASE)
_PROTEIN = re.compile(r"/prot(?:ein)?/$", re.IGNORECASE)
_CROP = re.compile(r"crops?/", re.IGNORECASE)
_SEPARATOR = re.compile(r"([\W_]+)")


def open_classes(folder: str | PathLike[str]) -> tuple[Plate, dict[str, str]]:
    """Index a folder that has a subfolder of single-cell images for each class.

    Parameters
    ----------
    folder : str or path-like
        The folder above those of the classes, or above ``train`` and ``test`` folders of them.

    Returns
    -------
    plate : Plate
        A plate with no wells, and a field for each cell.
    classes : dict of str to str
        The class of each field, by the field's name.

    Raises
    ------
    CellphenoError
        If there are fewer than two classes, or they differ in their channels.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> import numpy as np
    >>> import tifffile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name in ("Golgi", "Nucleolus"):
    ...         Path(folder, name).mkdir()
    ...         tifffile.imwrite(Path(folder, name, "1.tif"), np.zeros((6, 8), np.uint16))
    ...     plate, classes = open_classes(folder)
    >>> classes
    {'Golgi/1.tif': 'Golgi', 'Nucleolus/1.tif': 'Nucleolus'}
    """
    root = Path(folder).expanduser().resolve()
    listing = scan(root)
    listing.set_aside_derived_images()
    folders = _class_folders(listing.images)
    names = {each: each.split("/")[-2] for each in folders}
    if len(set(names.values())) < 2:
        found = f"only the class {next(iter(names.values()))}" if names else "no folder of images"
        raise CellphenoError(
            f"{root} holds {found}. Choose a folder with a subfolder of cell images for each of "
            "two or more classes."
        )
    entries = []
    class_of = {}
    for prefix, each in _cells(root, folders).items():
        for entry in each:
            entries.append(entry._replace(path=prefix + entry.path, field=prefix + entry.field))
            class_of[prefix + entry.path] = names[prefix]
    listing.skipped += [
        Skipped(path, "no image of a cell in a class")
        for path in listing.images
        if path not in class_of
    ]
    plate = assemble(
        root,
        LAYOUT,
        entries,
        PlateMetadata(plate_name(root), is_collection=True, skipped=listing.skipped),
    )
    return plate, {field.name: class_of[field.sources[0].files[0]] for field in plate.fields}


def _class_folders(paths: Sequence[str], prefix: str = "") -> dict[str, list[str]]:
    """Paths from each class's folder, which may lie below train and test, or an archive's own."""
    below = defaultdict(list)
    for path in paths:
        name, slash, rest = path.partition("/")
        if slash:
            below[name].append(rest)
    folders = {}
    for name, each in below.items():
        wraps = len(below) == 1 or _SPLIT.fullmatch(name) or is_image_folder(name)
        inner = _class_folders(each, f"{prefix}{name}/") if wraps else {}
        # The folders of a lone class's channels are not classes.
        lone = any(map(_PROTEIN.search, inner)) and _by_channel_folder(each)
        folders.update(inner if inner and not lone else {f"{prefix}{name}/": each})
    return folders


def _cells(root: Path, folders: Mapping[str, list[str]]) -> dict[str, list[IndexEntry]]:
    """Each class's entries, under channel names that all classes share."""
    entries = {
        folder: _by_channel_folder(paths) or entries_without_wells(paths)
        for folder, paths in folders.items()
    }
    channels = {
        folder: {entry.channel.lower() for entry in each} for folder, each in entries.items()
    }
    every = set.union(*channels.values())
    shared = set.intersection(*channels.values())
    if not any(map(is_stain, every)) and (every != shared or _channels_number_cells(entries)):
        return {folder: unpaired(paths) for folder, paths in folders.items()}
    if every == shared:
        return entries
    if not shared or any(len(own - shared) != 1 for own in channels.values()):
        first, *others = channels
        other = next(folder for folder in others if channels[folder] != channels[first])
        listed = (
            f"{folder[:-1]} has {', '.join(sorted(channels[folder])) or 'one file for each cell'}"
            for folder in (first, other)
        )
        raise CellphenoError(
            f"The classes in {root} differ in their channels: {'; '.join(listed)}. "
            "Give every class the same ones, as in cell1_dna.tif and cell1_protein.tif."
        )
    return {  # each class names the channel after its own protein
        folder: [
            entry if entry.channel.lower() in shared else entry._replace(channel="Protein")
            for entry in each
        ]
        for folder, each in entries.items()
    }


def _channels_number_cells(entries: Mapping[str, list[IndexEntry]]) -> bool:
    """Whether c1, c2, ... number the cells: true channels recur in nearly every field."""
    fields = {
        (folder, entry.field, entry.channel) for folder, each in entries.items() for entry in each
    }
    sizes = Counter(field[:2] for field in fields)
    most = max(sizes.values())
    return len(sizes) == len(entries) or 5 * sum(n < most for n in sizes.values()) > len(sizes)


def _by_channel_folder(paths: Sequence[str]) -> list[IndexEntry]:
    """Entries for dna/a--2.tif with prot/a--1.tif, whose names may differ in one way throughout."""
    folders: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for path in paths:
        folder, _, name = path.partition("/")
        if name and not _CROP.match(path):  # the outlines with which cells were cut out
            folders[folder][path] = _SEPARATOR.split(file_stem(name))
    if len(folders) < 2 or not any(map(is_stain, folders)):
        return []
    columns = [
        [set(each) for each in zip(*names.values(), strict=False)] for names in folders.values()
    ]
    channel_words = {
        i
        for i, each in enumerate(zip(*columns, strict=False))
        if all(len(words) == 1 for words in each) and len(set.union(*each)) > 1
    }
    entries = [
        without_plane(IndexEntry(path, channel=folder, field=_without(words, channel_words)))
        for folder, names in folders.items()
        for path, words in names.items()
    ]
    repeats = len({(entry.channel, entry.field, entry.z) for entry in entries}) < len(entries)
    paired = sum(n > 1 for n in Counter((entry.field, entry.z) for entry in entries).values())
    return entries if 2 * paired > max(map(len, folders.values())) and not repeats else []


def _without(words: Sequence[str], channel_words: set[int]) -> str:
    """A cell's name: its file's words without those that differ by channel."""
    kept = (
        word
        for i, word in enumerate(words)
        if i not in channel_words and i + 1 not in channel_words
    )
    return "".join(kept).strip("_-. ") or "cell"
