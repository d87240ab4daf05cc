"""Plates and fields: plain data that says where the pixels are. Projects store it as JSON."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.formats.base import Source
from napari_cellpheno.plates.paths import path_endings, path_key

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True)
class Field:
    """One imaged position of a plate at one time point.

    Attributes
    ----------
    name : str
        Such as "B02_s1", "B02_s1_t2" or "B02_s1_24h" for a time point. It does not change when
        the plate gains other fields.
    well : str
        Such as "B02"; "" for images that have no wells.
    site : int
        The position within the well, numbered as the files number it.
    time : int or float
        The time point as the files state it, in the plate's `time_unit`; 1 if they state none.
    sources : tuple of Source
        Where each channel is stored.
    rounds : tuple of Source
        For a field stained and imaged in several rounds, the stain by which the round of each of
        `sources` is aligned when read.

    Examples
    --------
    >>> field = Field("B02_s1", "B02", 1, 1, (Source("DNA", ("B02_s1_DNA.tif",)),))
    >>> [source.channel for source in field.sources]
    ['DNA']
    """

    name: str
    well: str
    site: int
    time: int | float
    sources: tuple[Source, ...]
    rounds: tuple[Source, ...] = ()


@dataclass(frozen=True)
class Skipped:
    """A file that is no part of any field, and why.

    Attributes
    ----------
    path : str
        The POSIX path from the plate's root, or the name that the instrument lists.
    reason : str
        In words for the user.

    Examples
    --------
    >>> Skipped("B02_s1_thumb.tif", "thumbnail").reason
    'thumbnail'
    """

    path: str
    reason: str


@dataclass(frozen=True)
class Plate:
    """The fields of one plate, as `open_plate` finds them.

    Pixels stay on disk until they are read, which any thread may do.

    Attributes
    ----------
    name : str
        The instrument's name for the plate, or else its folder's.
    root : Path
        The folder from which the paths of its files start.
    layout : str
        How the files were recognised, such as "Harmony" or "Wells in names".
    channels : tuple of str
        The names of the channels, in the instrument's order.
    fields : tuple of Field
        In plate order: by row, column, site and time.
    pixel_size_um : float or None
        The width of a pixel in µm, if the files state it.
    skipped : tuple of Skipped
        The files that were left out.
    notes : tuple of str
        What the user should know, such as that stacks are projected.
    z_step_um : float or None
        The distance between the planes of a z-stack in µm, if the files state it.
    time_unit : str
        The unit of its fields' `time`: "s", "min", "h" or "d", the shortest that the files use;
        "date" for a value such as 202403011200; "" if time points are only numbered.
    axes : str
        What the user has said that its unnamed TIFF pages are, as in `open_plate`.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> import tifffile
    >>> from napari_cellpheno.plates import open_plate
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for z in (1, 2, 3):
    ...         tifffile.imwrite(f"{folder}/B02_s1_z{z}_DNA.tif", np.full((6, 8), z, np.uint16))
    ...     plate = open_plate(folder)
    ...     [field] = plate.find_fields("B02_s1")
    ...     projection = plate.read(field, "DNA")
    ...     stack = plate.read(field, "DNA", stack=True)
    >>> projection.shape, int(projection.max()), stack.shape
    ((6, 8), 3, (3, 6, 8))
    """

    name: str
    root: Path
    layout: str
    channels: tuple[str, ...]
    fields: tuple[Field, ...]
    pixel_size_um: float | None = None
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()
    z_step_um: float | None = None
    time_unit: str = ""
    axes: str = ""

    def __repr__(self) -> str:
        return f"<Plate {self.name!r}: {len(self.fields)} fields of {', '.join(self.channels)}>"

    @cached_property
    def wells(self) -> tuple[str, ...]:
        """The wells that were imaged, in plate order."""
        return tuple(dict.fromkeys(field.well for field in self.fields if field.well))

    def read(self, field: Field, channel: str, *, stack: bool = False) -> NDArray[Any]:
        """The image of one channel of a field.

        Parameters
        ----------
        field : Field
            One of `fields`.
        channel : str
            One of `channels`.
        stack : bool, default False
            Whether to keep the planes of a z-stack instead of projecting them by their maximum.

        Returns
        -------
        ndarray of shape (y, x), or (z, y, x) with `stack`
            In the file's own dtype.

        Raises
        ------
        CellphenoError
            If the file is missing or damaged, or `stack` is asked of a single plane.
        """
        from napari_cellpheno.plates.formats.reading import read_channel  # loads NumPy

        source = self._source(field, channel)
        image = read_channel(self.root, source, field.sources, stack=stack, layout=self.layout)
        if not field.rounds:
            return image
        from napari_cellpheno.plates.formats.registration import aligned  # loads SciPy

        stain = field.rounds[field.sources.index(source)]
        return aligned(image, self.root, stain, field.rounds)

    def read_field(self, field: Field, *, stack: bool = False) -> dict[str, NDArray[Any]]:
        """The images of every channel of a field.

        Parameters
        ----------
        field : Field
            One of `fields`.
        stack : bool, default False
            Whether to keep the planes of a z-stack instead of projecting them by their maximum.

        Returns
        -------
        dict of str to ndarray
            What `read` gives for each channel, in the order of `channels`.

        Raises
        ------
        CellphenoError
            If a channel cannot be read, or the channels differ in size.
        """
        images = {channel: self.read(field, channel, stack=stack) for channel in self.channels}
        if len({image.shape for image in images.values()}) > 1:
            sizes = ", ".join(
                f"{self._source(field, channel).files[0]} is {_size(image.shape)}"
                for channel, image in images.items()
            )
            remedy = "Export them at one size."
            if len({image.shape[-2:] for image in images.values()}) == 1:
                remedy = "Export the same planes of each, or work in 2D."
            raise CellphenoError(f"The channels of {field.name} differ in size: {sizes}. {remedy}")
        return images

    def files(self, field: Field) -> list[Path]:
        """The files from which a field's 2D images are read.

        Parameters
        ----------
        field : Field
            One of `fields`.

        Returns
        -------
        list of Path
            Each file once, even if it holds several channels.
        """
        return [self.root / file for file in file_names(field)]

    def find_fields(self, text: str) -> list[Field]:
        """The fields that a name refers to.

        Parameters
        ----------
        text : str
            The name of a field or of one of its files. Case, folder and extension are optional.

        Returns
        -------
        list of Field
            Empty if none fits; several if the file holds several fields or its name recurs.
        """
        named = self._by_name.get(text.strip())
        if named:
            return [named]
        for ending in path_endings(text):
            if found := self._by_alias.get(ending):
                return list(found)
        return []

    @cached_property
    def _by_name(self) -> dict[str, Field]:
        """The fields by name. One with a time such as 24h also goes by its rank, as B02_s1_t2."""
        names = {}
        if self.time_unit:
            times = sorted({field.time for field in self.fields})
            ranks = {time: f"_t{rank}" if rank > 1 else "" for rank, time in enumerate(times, 1)}
            names = {f"{f.well}_s{f.site}{ranks[f.time]}": f for f in self.fields if f.well}
        return names | {field.name: field for field in self.fields}

    @cached_property
    def _by_alias(self) -> dict[str, list[Field]]:
        """The fields by each ending of their files' paths, with and without the extension."""
        fields = defaultdict(list)
        for field in self.fields:
            endings = {end for file in file_names(field) for end in path_endings(file)}
            stems = {ending.rpartition(".")[0] for ending in endings}
            stems |= {stem.removesuffix(".ome") for stem in stems}
            for alias in {path_key(field.name), *endings, *stems} - {""}:
                fields[alias].append(field)
        return dict(fields)

    def _source(self, field: Field, channel: str) -> Source:
        for source in field.sources:
            if source.channel == channel:
                return source
        if channel not in self.channels:
            raise CellphenoError(
                f"{self.name} has no channel {channel!r}. Choose from {', '.join(self.channels)}."
            )
        raise CellphenoError(
            f"{field.name} has no {channel} image beside {self.root / field.sources[0].files[0]}. "
            "Copy the missing file from the microscope's export."
        )


def _size(shape: tuple[int, ...]) -> str:
    size = f"{shape[-1]} × {shape[-2]}"
    return f"{size} in {shape[0]} planes" if len(shape) == 3 else size


def file_names(field: Field) -> list[str]:
    """`Plate.files`, from the plate's root."""
    sources = (*field.sources, *field.rounds)
    return list(dict.fromkeys(file for source in sources for file in source.files))
