"""Which Cellpose is installed, and which of its models is meant. Importing it loads no PyTorch."""

import hashlib
import importlib.metadata
import inspect
import re
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from napari_cellpheno.errors import CellphenoError

NAME = "cellpose"
_LEAST_VERSION = (4, 0)
_SAMPLES, _SAMPLE_BYTES = 64, 1 << 16


@cache
def installed_version() -> tuple[int, ...]:
    """Cellpose's major and minor version; empty if it is not installed."""
    try:
        return tuple(map(int, re.findall(r"\d+", importlib.metadata.version(NAME))[:2]))
    except importlib.metadata.PackageNotFoundError:
        return ()


def require_cellpose() -> None:
    """Refuse unless a version that we can call is installed."""
    version = installed_version()
    if version < _LEAST_VERSION:
        found = f"{version[0]}.{version[1]} is too old" if version else "is not installed"
        raise CellphenoError(
            f'Cellpose {found}. Run pip install "cellpose>=4" in the environment that holds '
            "napari-cellpheno, or choose the built-in segmenter."
        )


class ModelChoice(NamedTuple):
    """A model: one that Cellpose knows by name, a file with its digest, or "" for the default."""

    source: str
    digest: str

    @classmethod
    def named(cls, name: str) -> Self | None:
        """The choice in a segmenter's name, "cellpose" or "cellpose:MODEL"; else None."""
        found = re.fullmatch(rf"(?i:{NAME})(?::(.+?)(?:#([0-9a-f]{{16}}))?)?", name)
        if not found:
            return None
        source, digest = found.groups("")
        path = Path(source).expanduser()
        if digest or not (re.search(r"[/\\]", source) or path.is_file()):
            return cls(source, digest)
        return cls(str(path.resolve()), _digest_of(path))

    @property
    def name(self) -> str:
        """What the recipe stores."""
        return NAME + f":{self.source}" * bool(self.source) + f"#{self.digest}" * bool(self.digest)

    @property
    def description(self) -> str:
        title = re.split(r"[/\\]", self.source)[-1]  # the path may be another system's
        return f'Cellpose with the model "{title}"' if title else "Cellpose"


def _digest_of(path: Path) -> str:
    """A digest of samples of a model's file: it is large, and training changes all of it."""
    try:
        size = path.stat().st_size
        digest = hashlib.sha256(str(size).encode())
        with path.open("rb") as file:
            for sample in range(_SAMPLES):
                file.seek(size * sample // _SAMPLES)
                digest.update(file.read(_SAMPLE_BYTES))
    except OSError as error:
        raise CellphenoError(
            f"Cannot read the Cellpose model {path} ({error.strerror}). Choose its file again."
        ) from error
    return digest.hexdigest()[:16]


@lru_cache(maxsize=1)
def load(choice: ModelChoice) -> Any:
    """The `CellposeModel`, on a GPU if there is one. Cellpose downloads its own at first use."""
    require_cellpose()
    if choice.digest and _digest_of(Path(choice.source)) != choice.digest:
        raise CellphenoError(
            f"The Cellpose model {choice.source} has changed since it was chosen. Put the earlier "
            "file back, or choose this one again to outline every field with it."
        )
    try:
        import torch
        from cellpose import models

        # Given a name that it does not know, Cellpose would take its default model.
        if not choice.digest and choice.source not in ("", *models.MODEL_NAMES):
            raise CellphenoError(
                f'Cellpose has no model "{choice.source}". Give the path of a model\'s file, or '
                f"one of: {', '.join(models.MODEL_NAMES)}."
            )
        options: dict[str, object] = {"pretrained_model": choice.source} if choice.source else {}
        if "use_bfloat16" in inspect.signature(models.CellposeModel).parameters:
            options["use_bfloat16"] = torch.cuda.is_available()  # most CPUs only emulate it
        return models.CellposeModel(gpu=True, **options)
    except CellphenoError:
        raise
    except Exception as error:
        raise CellphenoError(
            f"Cannot start {choice.description} ({error}). Its own models need the internet the "
            "first time, and a model's file must be from Cellpose 4."
        ) from error
