"""Which folders are plates, and which are only parts of one."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from napari_cellpheno.plates.discovery.infer_wells import entries_with_wells
from napari_cellpheno.plates.discovery.name_tokens import choose_well, tokens, well_candidates
from napari_cellpheno.plates.discovery.prefixes import plates_of_prefixes
from napari_cellpheno.plates.paths import base_name, evenly_spaced, file_stem
from napari_cellpheno.plates.times import written_time
from napari_cellpheno.plates.wells import as_well

_IMAGE_FOLDER = re.compile(r"images?|data|tiffs?|raw|experiment|projection", re.IGNORECASE)
_PADDED_WELL = re.compile(r"[A-Z][0-9]{2}")
_TREATMENT = re.compile(r"^(?![A-Z]{1,2}[0-9]{1,2}[ _-]).+[ _-](?=[A-P][0-9]{2}$)")
_CONTROL = re.compile(
    r"dmso|vehicle|untreated|mock|scrambled|(?:control|ctrl)(?!s?[ _-]?plate)", re.IGNORECASE
)
_NAMES_PER_FOLDER = 5
_PARTS = {"site", "channel", "z", "time", "stain"}


def is_image_folder(name: str) -> bool:
    """Whether a folder is named for what it holds, as Harmony's Images is, and not for a plate."""
    return _IMAGE_FOLDER.fullmatch(name) is not None


def export_folder(root: Path) -> Path:
    """The folder that holds a plate's images and whatever was exported beside them."""
    return root.parent if is_image_folder(root.name) else root


def plate_name(root: Path) -> str:
    """The name that a plate takes from its folder."""
    name = export_folder(root).name
    return re.sub(r"(\.ome)?\.zarr$", "", name or root.name, flags=re.IGNORECASE) or "plate"


def group_by_plate(
    images: Sequence[str], above_own_folders: Callable[[str, Sequence[str]], str]
) -> dict[str, list[str]]:
    """Paths from each plate's folder, by that folder, which is "" or ends in a slash.

    `above_own_folders` gives a folder without those that the instrument of some names made in it.
    """
    by_folder = defaultdict(list)
    for path in images:
        by_folder[path.rpartition("/")[0]].append(path)
    plates: dict[str, list[str]] = defaultdict(list)
    for folder, paths in by_folder.items():
        names = [file_stem(base_name(path)) for path in evenly_spaced(paths, _NAMES_PER_FOLDER)]
        parts = above_own_folders(folder, names).split("/")
        prefix = "".join(f"{part}/" for part in _plate_folder(parts, names) if part)
        plates[prefix] += [path[len(prefix) :] for path in paths]
    for prefix, paths in sorted(plates.items(), reverse=True):
        parent = re.sub(r"[^/]+/$", "", prefix)
        name = prefix.removeprefix(parent)
        # Among the folders O1 and O2, P1 is a well and no plate.
        if _leading_wells(name) and _in_well_folders(plates.get(parent, [])):
            plates[parent] += [name + path for path in paths]
            del plates[prefix]
    return _with_treatments_joined(plates)


def _with_treatments_joined(plates: dict[str, list[str]]) -> dict[str, list[str]]:
    """The plates, where folders such as DMSO and Taxol that share no well are one."""
    siblings = defaultdict(list)
    for prefix in filter(None, plates):
        siblings[re.sub(r"[^/]+/$", "", prefix)].append(prefix)
    joined = dict(plates)
    for parent, folders in siblings.items():
        names = [folder.removeprefix(parent) for folder in folders]
        if parent in plates or len(names) < 2 or not any(map(_CONTROL.search, names)):
            continue
        wells = [{entry.well for entry in entries_with_wells(plates[each])} for each in folders]
        files = [(name, well, "") for name, own in zip(names, wells, strict=True) for well in own]
        if all(wells) and len(set(plates_of_prefixes(files).values())) == 1:
            joined[parent] = [name + path for name in names for path in joined.pop(parent + name)]
    return joined


def _leading_wells(text: str) -> set[str]:
    """The wells that the start of a text could spell."""
    return {as_well(match["well"]) for match in well_candidates(text) if not match.start()}


def _in_well_folders(paths: Sequence[str]) -> bool:
    """Whether the first folders of the paths are wells."""
    folders = [
        path.partition("/")[0] for path in evenly_spaced(paths, _NAMES_PER_FOLDER) if "/" in path
    ]
    return choose_well(folders) is not None


def _plate_folder(parts: list[str], file_names: Sequence[str]) -> list[str]:
    """The folders down to the plate's, without those of wells, sites, channels, z and time."""
    for end in range(len(parts), 0, -1):
        if depth := _well_folders(parts[:end], file_names):
            parts = parts[: end - depth]
            break
        name = parts[end - 1]
        if not (_is_part(name) or name.isdecimal() or written_time(name) or is_image_folder(name)):
            break
    while parts and _is_part(parts[-1]):
        parts = parts[:-1]
    return parts


def _is_part(name: str) -> bool:
    """Whether a folder's name gives only a site, channel, plane or time point."""
    return bool(tokens(name)) and all(token.kind in _PARTS for token in tokens(name))


def _well_folders(parts: Sequence[str], file_names: Sequence[str]) -> int:
    """How many of the last folders spell the well of some files: one (B02), two (B/02) or none."""
    depth = 2 if re.fullmatch(r"A?[A-Z]/[0-9]{1,2}", "/".join(parts[-2:])) else 1
    name = "/".join(parts[-depth:])
    name = _TREATMENT.sub("", name)
    wells = _leading_wells(name)
    if not wells:
        return 0
    own = {as_well(match["well"]) for each in file_names for match in well_candidates(each)}
    # Within the folder of a well, F01, C01 and P01 are a field, a channel and a position.
    elsewhere = choose_well(file_names) is not None and any(
        well[0] not in "CFPSTWZ" for well in own
    )
    is_well = wells & own or choose_well([name]) is not None or _PADDED_WELL.fullmatch(name)
    return depth if is_well and (wells & own or not elsewhere) else 0
