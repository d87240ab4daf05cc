"""Atomic writes: a reader sees the old file or the whole new one, never a part."""

import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from napari_cellpheno.errors import CellphenoError

PARTIAL_SUFFIX = ".partial"

# Windows refuses to rename a file that is open, and virus scanners open every new one briefly.
_RETRY_DELAYS_S = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.6)


class WriteError(CellphenoError):
    """A file could not be written. Unlike one bad image, this stops a whole run."""

    @classmethod
    def of(cls, path: Path, cause: object) -> Self:
        """The error for a disk or folder that refused the write."""
        return cls(
            f"Cannot write {path}: {cause}. Check that its disk has room and that you may write "
            "there, then try again. Everything saved before is intact."
        )


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` when the block ends without an error.

    Whatever writes to the temporary path must have closed it by then.
    """
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        _commit_when_free(partial, path)
    except OSError as error:
        raise WriteError.of(path, error.strerror or error) from error
    finally:
        with suppress(OSError):  # failing to tidy up must not hide why the write failed
            partial.unlink()


def _commit_when_free(partial: Path, path: Path) -> None:
    """`_commit`, tried for two seconds while another program has either file open."""
    for delay in _RETRY_DELAYS_S:
        try:
            return _commit(partial, path)
        except PermissionError:
            time.sleep(delay)
    try:
        _commit(partial, path)
    except PermissionError as error:
        raise WriteError(
            f"Cannot write {path}: it is open in Excel or another program, or is read-only. "
            "Close it there or choose another name, then try again."
        ) from error


def _commit(partial: Path, path: Path) -> None:
    """Flush `partial` to the disk, and rename it to `path`."""
    with partial.open("rb+") as written:
        os.fsync(written)
    partial.replace(path)
