"""How every numba kernel is compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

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
