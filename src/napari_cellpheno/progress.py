"""How long jobs report to whoever started them."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias, TypeVar

_T = TypeVar("_T")

Progress: TypeAlias = Callable[[str, int, int], None]
"""Called with the step's name, the units done and their total (0 if unknown).

It is called on the thread that started the job, and cancels the job by raising.
"""


def silent(step: str, done: int, total: int) -> None:
    """The `Progress` that shows nothing."""


def reported(items: Sequence[_T], step: str, progress: Progress) -> Iterator[_T]:
    """Yield the items, reporting before each and after the last."""
    for done, item in enumerate(items):
        progress(step, done, len(items))
        yield item
    progress(step, len(items), len(items))
