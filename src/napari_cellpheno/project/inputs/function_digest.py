"""A digest of a user's function, by which a project knows it again in another session."""

import functools
import inspect
import types
from collections.abc import Callable, Iterator, Mapping
from pathlib import PurePath
from typing import Any

import numpy as np

from napari_cellpheno.project.digests import digest, digest_arrays

_MOST_DEPTH = 6  # reaches a model's settings, without walking all of a library


def digest_function(function: Callable[..., object]) -> str:
    """The digest of a function's code and of the values that it reads.

    Those are its defaults, closure and globals, a partial's arguments, or a callable object's
    attributes. Its name, file and comments do not count. Another version of Python may compile
    the same function to other code, so two digests can differ for one function.
    """
    return digest(_described(function, _MOST_DEPTH))


def _described(value: Any, depth: int) -> object:
    """A value in terms that JSON can hold, and that are the same in every session."""
    if value is None or isinstance(value, str | bytes | int | float | np.generic | PurePath):
        return repr(value)
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return digest_arrays({"": value})
    if isinstance(value, types.ModuleType | types.BuiltinFunctionType | np.ufunc | type):
        return value.__name__
    parts = [digest(_described(part, depth - 1)) for part in _parts(value)] if depth else []
    is_unordered = isinstance(value, set | frozenset)
    return [type(value).__name__, sorted(parts) if is_unordered else parts]


def _parts(value: Any) -> Iterator[object]:
    """What a value is made of."""
    match value:
        case types.FunctionType():
            yield from (value.__code__, value.__defaults__, value.__kwdefaults__)
            yield from inspect.getclosurevars(value).nonlocals.values()
            names = _global_names(value.__code__)
            yield from (value.__globals__[name] for name in names if name in value.__globals__)
        case types.CodeType():
            yield from (value.co_code, value.co_names, *value.co_consts)
        case types.MethodType():
            yield from (value.__func__, value.__self__)
        case functools.partial():
            yield from (value.func, value.args, value.keywords)
        case Mapping():
            for key, item in value.items():
                yield from (key, item)
        case list() | tuple() | set() | frozenset():
            yield from value
        case _:
            if callable(value):
                yield type(value).__call__
            yield from getattr(value, "__dict__", {}).values()


def _global_names(code: types.CodeType) -> Iterator[str]:
    """The names that code may look up, in its inner functions too."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _global_names(constant)
