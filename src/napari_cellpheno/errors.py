"""The error that users are meant to read."""


class CellphenoError(ValueError):
    """Something the user can put right. The message names the file, the cause and the remedy.

    Both front ends show the message alone, with no traceback.
    """
