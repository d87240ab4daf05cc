"""Writing files so that a reader sees the old one or the whole new one, never a part."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_cellpheno.errors import CellphenoError

PARTIAL_SUFFIX = ".partial"


class WriteError(CellphenoError):
    """The disk refused a write. Unlike one bad image, this stops a whole run."""

    @classmethod
    def of(cls, path: Path, cause: object) -> "WriteError":
        return cls(
            f"Cannot write {path}: {cause}. Check that its disk has room and that you may write "
            "there, then try again. Everything saved before is intact."
        )


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` when the block ends without an error."""
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            with partial.open("rb+") as written:
                os.fsync(written)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise WriteError.of(path, error.strerror or error) from error
