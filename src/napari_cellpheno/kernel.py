"""How every numba kernel is compiled and cached."""

import platform
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numba.core.event

_F = TypeVar("_F", bound=Callable[..., object])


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
        return jit(cache=True)
    except RuntimeError:  # numba can write neither beside the source nor in the user's home
        return jit(cache=False)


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


@contextmanager
def dropping_outdated_code() -> Iterator[None]:
    """Before each kernel is compiled, delete what an earlier install cached beside it.

    numba lists new code just before it writes it, and another process could load the old instead.
    """
    installed = _installed_at()

    def drop(compiled: object) -> None:
        folder = _cache_folder(compiled)
        is_ours = getattr(compiled, "__module__", "").startswith(__package__)
        for file in folder.glob("*.nbc") if folder and is_ours else ():
            with suppress(OSError):
                if file.stat().st_mtime < installed:
                    file.unlink()

    with _before_compiling(drop):
        yield


@contextmanager
def announcing_compilation(announce: Callable[[str], None]) -> Iterator[None]:
    """Say once, from whichever thread compiles, why the first run on a computer is slow."""
    messages = ["Compiling for this computer. This happens once and takes a moment."]

    def announce_first(compiled: object) -> None:
        if messages:  # numba compiles under a lock, so two threads cannot both pass
            announce(messages.pop())

    with _before_compiling(announce_first):
        yield


@contextmanager
def _before_compiling(call: Callable[[object], None]) -> Iterator[None]:
    """Make a call with each function that numba starts to compile."""

    class Listener(numba.core.event.Listener):
        def on_start(self, event: Any) -> None:
            call(event.data["dispatcher"])

        def on_end(self, event: object) -> None:
            pass

    with numba.core.event.install_listener("numba:compile", Listener()):
        yield
