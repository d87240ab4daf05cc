"""How every numba kernel is compiled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar, cast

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
