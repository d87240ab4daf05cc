"""One pass over a folder tree, sorting its files by their names alone."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.formats.registry import (
    BY_EXTENSION,
    BY_MARKER_FILE,
    UNSUPPORTED_EXTENSIONS,
)
from napari_cellpheno.plates.plate import Skipped

MAX_FILES = 10_000_000

_SYSTEM_FILES = {"thumbs.db", "desktop.ini"}
_SYSTEM_FOLDERS = {"__macosx", "$recycle.bin", "system volume information", "@eadir"}

_NOT_DATA = {
    "thumbnail": r"[_\-. /]thumb(?:nail)?s?(?:[-0-9a-f]{36})?[./_]",
    "overlay": r"[_\-. /](?:overlay|outline)s?[./]|f[0-9]{2,}o[0-9]\.",
    "mask": r"[_\-. /](?:masks?|labels|seg|truth|flows|cp_output)[./]",
    "correction image": r"/(?:dc_(?:dcam|scmos|andor|cmos)|sc_bp)"
    r"|/(?:flatfieldcorrection|ffc_profile)/",
}
_ANY_NOT_DATA = re.compile("|".join(f"({pattern})" for pattern in _NOT_DATA.values()))
# A quick first test, which every path that matches the above passes.
_NOT_DATA_HINTS = re.compile(
    r"thumb|overlay|outline|o[0-9]\.|mask|labels|seg|truth|flows|cp_|c_|flatf"
)


@dataclass
class Listing:
    """What lies under a folder, as sorted POSIX paths from it."""

    images: list[str] = field(default_factory=list)
    stores: list[str] = field(default_factory=list)
    """Folders in an image format (Zarr), which are not entered; "" is the folder itself."""
    others: list[str] = field(default_factory=list)
    """Files that are not images, such as the instrument's metadata."""
    skipped: list[Skipped] = field(default_factory=list)

    def add(self, path: str, name: str) -> None:
        """Sort one file by its name, which is the last part of `path`."""
        lower = name.lower()
        extension = lower.rpartition(".")[2]
        if lower[0] == "." or lower in _SYSTEM_FILES:
            self.skipped.append(Skipped(printable(path), "system file"))
        elif not path.isascii() and printable(path) != path:
            self.skipped.append(Skipped(printable(path), "its name is not Unicode; rename it"))
        elif extension in BY_EXTENSION:
            self.images.append(path)
        elif extension in UNSUPPORTED_EXTENSIONS:
            reason = f".{extension} files are not read; export them as OME-TIFF"
            self.skipped.append(Skipped(path, reason))
        else:
            self.others.append(path)

    def leave_out(self, paths: set[str]) -> None:
        """Remove images and stores that are accounted for."""
        if paths:
            self.images = [path for path in self.images if path not in paths]
            self.stores = [path for path in self.stores if path not in paths]

    def set_aside_derived_images(self) -> None:
        """Skip thumbnails, overlays, masks and correction images."""
        reasons = list(_NOT_DATA)
        kept = []
        for path in self.images:
            lower = path.lower()
            match = _NOT_DATA_HINTS.search(lower) and _ANY_NOT_DATA.search(f"/{lower}")
            if match and match.lastindex:
                self.skipped.append(Skipped(path, reasons[match.lastindex - 1]))
            else:
                kept.append(path)
        self.images = kept


def printable(path: str) -> str:
    """A path with "?" for any byte that is not Unicode."""
    return path.encode(errors="replace").decode()


def scan(root: Path) -> Listing:
    """List a folder and all below it, except projects. Links are followed, each folder once."""
    listing = Listing()
    seen = set()
    pending = [""]
    count = 0
    while pending:
        prefix = pending.pop()
        try:
            real = (root / prefix).resolve()
            if real in seen:
                continue
            seen.add(real)
            with os.scandir(real) as found:
                is_folder = {entry.name: entry.is_dir() for entry in found}
        except OSError as error:
            if not prefix:
                raise CellphenoError(f"Cannot open {root}: {error.strerror}.") from None
            listing.skipped.append(
                Skipped(printable(prefix), f"cannot be opened: {error.strerror}")
            )
            continue
        count += len(is_folder)
        if count > MAX_FILES:
            raise CellphenoError(f"{root} holds over {MAX_FILES:,} files. Open a folder within it.")
        if any(name in is_folder for name in BY_MARKER_FILE):
            listing.stores.append(prefix.rstrip("/"))
            continue
        folders = []
        for name in sorted(is_folder):
            if not is_folder[name]:
                listing.add(prefix + name, name)
            elif _may_enter(name):
                folders.append(name)
        pending += [f"{prefix}{name}/" for name in reversed(folders)]
    return listing


def _may_enter(name: str) -> bool:
    """Whether a folder is neither hidden, the system's nor a project."""
    lower = name.lower()
    return not (lower[0] == "." or lower.endswith(".cellpheno") or lower in _SYSTEM_FOLDERS)
