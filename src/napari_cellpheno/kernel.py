"""How every numba kernel is compiled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar, cast

import numba
import numba.core.event

_F = TypeVar("_F", bound=Callable[..., object])


def kernel(function: _F) -> _F:
    """Compile on first use, cache on disk and release the GIL; x / 0 gives inf or NaN."""
    return cast(_F, numba.njit(nogil=True, cache=True, error_model="numpy")(function))


def summing_kernel(function: _F) -> _F:
    """A `kernel` whose sums may be reordered, so that they vectorise. NaN still propagates."""
    relaxed = {"reassoc", "contract", "nsz", "arcp"}
    return cast(
        _F, numba.njit(nogil=True, cache=True, error_model="numpy", fastmath=relaxed)(function)
    )


@contextmanager
def announcing_compilation(announce: Callable[[str], None]) -> Iterator[None]:
    """Say once, from whichever thread compiles, why the first run on a computer is slow."""
    with numba.core.event.install_listener("numba:compile", _Announcer(announce)):
        yield


class _Announcer(numba.core.event.Listener):
    def __init__(self, announce: Callable[[str], None]) -> None:
        self._pending = [announce]

    def on_start(self, event: object) -> None:
        while self._pending:
            self._pending.pop()(
                "Compiling for this computer. This happens once and takes a moment."
            )

    def on_end(self, event: object) -> None:
        pass
