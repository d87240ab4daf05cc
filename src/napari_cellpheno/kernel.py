"""How every numba kernel is compiled and cached."""

import platform
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar, cast

import numba
import numba.core.event

_F = TypeVar("_F", bound=Callable[..., object])

_cache_folders: set[Path] = set()


def kernel(function: _F) -> _F:
    """Compile on first use, cache on disk and release the GIL; x / 0 gives inf or NaN."""
    return _compiled(function, fastmath=False)


def summing_kernel(function: _F) -> _F:
    """A `kernel` whose sums may be reordered, so that they vectorise. NaN still propagates."""
    return _compiled(function, fastmath={"reassoc", "contract", "nsz", "arcp"})


def _compiled(function: _F, fastmath: bool | set[str]) -> _F:
    def jit(cache: bool) -> _F:
        decorator = numba.njit(nogil=True, cache=cache, error_model="numpy", fastmath=fastmath)
        return cast(_F, decorator(function))

    try:
        compiled = jit(cache=True)
    except RuntimeError:  # numba can write neither beside the source nor in the user's home
        return jit(cache=False)
    _cache_folders.update(filter(None, [_cache_folder(compiled)]))
    return compiled


def _cache_folder(compiled: object) -> Path | None:
    statistics = getattr(compiled, "stats", None)  # there are none under NUMBA_DISABLE_JIT
    return Path(statistics.cache_path) if statistics and statistics.cache_path else None


def _installed_at() -> float:
    return max(Path(file).stat().st_mtime for file in (__file__, numba.__file__))


def _warm_mark() -> Path | None:
    """The file that says that this install has compiled on this computer; None with no cache."""
    folder = _cache_folder(kernel(_installed_at))  # numba says where, and compiles nothing yet
    name = f"{platform.node()}-{sys.implementation.cache_tag}-{_installed_at():.0f}.warm"
    return folder and folder / name


def cache_is_cold() -> bool:
    """Whether kernels can be cached, and `mark_cache_warm` is yet to be called for this install."""
    mark = _warm_mark()
    return mark is not None and not mark.exists()


def mark_cache_warm() -> None:
    """Record that the usual kernels are in the cache."""
    if mark := _warm_mark():
        mark.touch()


def drop_outdated_code() -> None:
    """Delete what an earlier install cached for the kernels that are defined so far.

    numba lists new code just before it writes it, and another process could load the old instead.
    """
    installed = _installed_at()
    for file in (file for folder in _cache_folders for file in folder.glob("*.nbc")):
        with suppress(OSError):
            if file.stat().st_mtime < installed:
                file.unlink()


@contextmanager
def announcing_compilation(announce: Callable[[str], None]) -> Iterator[None]:
    """Say once, from whichever thread compiles, why the first run on a computer is slow."""
    with numba.core.event.install_listener("numba:compile", _CompilationListener(announce)):
        yield


class _CompilationListener(numba.core.event.Listener):
    """Calls `announce` when the first compilation starts."""

    def __init__(self, announce: Callable[[str], None]) -> None:
        self._announce = announce
        self._announced = False

    def on_start(self, event: object) -> None:
        if not self._announced:  # numba compiles under a lock, so two threads cannot both pass
            self._announced = True
            self._announce("Compiling for this computer. This happens once and takes a moment.")

    def on_end(self, event: object) -> None:
        pass
