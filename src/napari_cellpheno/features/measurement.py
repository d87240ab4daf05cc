"""What a feature family provides: its declared columns, and a function that measures them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.features.context import FeatureRequest, FieldContext
from napari_cellpheno.features.regions.objects import Objects
from napari_cellpheno.features.regions.run_length import Floats

NamedValues = Mapping[str, NDArray[Any]]
"""Features by name, each with a value for every object."""


class FeatureColumn(NamedTuple):
    """A column of a table of features, as `declared_columns` lists it.

    Attributes
    ----------
    name : str
        The column's name.
    channels : tuple of str
        The channels whose pixels it reads: none for a shape, and two for a correlation.
    """

    name: str
    channels: tuple[str, ...] = ()


class Scope(Enum):
    """The masks that a measurement is made for."""

    EVERY_MASK = auto()
    WHOLE_CELLS = auto()
    """The mask named "Cells", or every mask if there is none of that name."""
    COMPARTMENTS = auto()
    """The mask named "Cells" if there is also "Nuclei", once every mask has been measured."""


@dataclass(frozen=True, kw_only=True)
class _Declaration:
    columns: Callable[[FeatureRequest], Sequence[FeatureColumn]]
    """Lists the columns, without the mask's name in front."""
    scope: Scope = Scope.EVERY_MASK
    ndims: tuple[int, ...] = (2, 3)
    """For a family that has one measurement for images and another for stacks."""


@dataclass(frozen=True, kw_only=True)
class ObjectMeasurement(_Declaration):
    """Features of each object's own pixels, measured a batch of objects at a time.

    `measure` yields arrays of shape (objects, ...). Flattened and put side by side, they are the
    declared columns. Values that read a channel with a non-finite pixel are then set to NaN.
    """

    measure: Callable[[Objects, FieldContext], Iterable[Floats]]


@dataclass(frozen=True, kw_only=True)
class FieldMeasurement(_Declaration):
    """Features that relate objects to each other, measured for a whole field at once.

    `measure` is given the mask's name and the table so far, and returns an array for each declared
    column, with a value for each of the field's labels.
    """

    measure: Callable[[str, FieldContext, NamedValues], Iterable[Floats]]


Measurement = ObjectMeasurement | FieldMeasurement


def without_channel(prefix: str, names: Iterable[str]) -> list[FeatureColumn]:
    """The columns `prefix_name` of features that come from the mask alone."""
    return [FeatureColumn(f"{prefix}_{name}") for name in names]


def per_channel(prefix: str, names: Sequence[str], channels: Iterable[str]) -> list[FeatureColumn]:
    """The columns `prefix_name_channel`, in the order of an (objects, channels, names) array."""
    return [
        FeatureColumn(f"{prefix}_{name}_{channel}", (channel,))
        for channel in channels
        for name in names
    ]


def in_order(values: NamedValues, names: Iterable[str]) -> Floats:
    """The named features, stacked along a last axis."""
    return np.stack([values[name] for name in names], axis=-1)
