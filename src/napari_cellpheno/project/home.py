"""Where a project goes when the user has not said. Never beside the images: those are only read."""

import os
import re
from pathlib import Path

import platformdirs

from napari_cellpheno.project.digests import digest


def projects_home() -> Path:
    return Path(
        os.environ.get("CELLPHENO_HOME") or platformdirs.user_documents_path() / "CellPheno"
    )


def default_folder(name: str, identity: str) -> Path:
    """The same `identity` always leads to the same project, so opening again finds the labels."""
    readable = re.sub(r"[^\w-]+", "-", name).strip("-")[:60]
    return projects_home() / f"{readable}-{digest(identity)[:6]}.cellpheno"
