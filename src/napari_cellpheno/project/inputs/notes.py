"""What an import has to say."""

from collections.abc import Iterable


class ImportNotes(list[str]):
    """The notes of an import on what it left out, reinterpreted or changed.

    It is a list, and empty if there is nothing of that kind to say. Printed, it starts with
    `summary`.

    Parameters
    ----------
    summary
        What the import took.
    notes
        A sentence for each.

    Examples
    --------
    >>> print(ImportNotes("Took 96 wells.", ["Not imaged: H12."]))
    Took 96 wells.
    Not imaged: H12.
    """

    def __init__(self, summary: str, notes: Iterable[str] = ()) -> None:
        super().__init__(dict.fromkeys(notes))
        self.summary = summary

    def __str__(self) -> str:
        return "\n".join([self.summary, *self])
