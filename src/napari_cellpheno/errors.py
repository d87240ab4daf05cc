"""The error that users are meant to read."""


class CellphenoError(ValueError):
    """An error that the user can put right, such as a missing file or a setting out of range.

    Its message names the file, the cause and the remedy. napari and the command line show the
    message alone, with no traceback.

    Examples
    --------
    >>> import napari_cellpheno as cp
    >>> try:
    ...     cp.open_plate("no such folder")
    ... except cp.CellphenoError as error:
    ...     print("no such folder" in str(error))
    True
    """
