"""The kinds of object within cells that a recipe can ask for."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, TypeAlias

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.segmentation.spots.settings import SpotCalibration, SpotSettings
from napari_cellpheno.settings import Settings

Method: TypeAlias = Literal["spots", "micronuclei", "masks"]
PerChannel: TypeAlias = float | str | Mapping[str | int, float | str | None] | None
"""One value for every channel with spots, or a value for each of some channels."""

VERSIONS: dict[Method, int] = {"spots": 1, "micronuclei": 1, "masks": 1}
"""Raised whenever the same images and settings would give other objects or features."""

# Ours, and the words by which `feature_columns` knows a column that is no feature.
_TAKEN = "Nuclei Cells Cytoplasm Spots Micronuclei Location Number Parent Metadata"


class ObjectKind(Settings):
    """A kind of object that belongs to cells, and how it is found.

    Attributes
    ----------
    method
        "spots", "micronuclei", or "masks" for another program's.
    family
        The word that its columns have after the compartment.
    channel, spots, calibration
        For spots: their channel, the user's settings, and what was estimated for the screen.
    version
        That of the method.

    Examples
    --------
    >>> ObjectKind(method="spots", family="Spots", channel="GFP").name
    'Spots_GFP'
    """

    method: Method
    family: str
    channel: str | None = None
    spots: SpotSettings = SpotSettings()
    calibration: SpotCalibration | None = None
    version: int = 1

    @property
    def name(self) -> str:
        """What exports and columns call it."""
        return f"{self.family}_{self.channel}" if self.channel else self.family

    def __str__(self) -> str:
        if self.method != "spots":
            return "micronuclei" if self.method == "micronuclei" else f"{self.family} from masks"
        given = self.spots.size or (self.calibration and self.calibration.size)
        size = f"{given:.2g} px wide, " if given else ""
        return f"spots in {self.channel} ({size}sensitivity {self.spots.sensitivity:g})"

    def is_like(self, other: "ObjectKind") -> bool:
        """Whether the two were asked for alike. Each screen has its own estimates."""
        return self.changed(calibration=None) == other.changed(calibration=None)


Kinds: TypeAlias = tuple[ObjectKind, ...]

MICRONUCLEI = ObjectKind(method="micronuclei", family="Micronuclei")


def imported_kind(name: str) -> ObjectKind:
    """The kind for masks that the user calls by this name, or a refusal of the name."""
    if not re.fullmatch(r"[^\W\d_][^\W_]{0,39}", name) or name.title() in _TAKEN.split():
        raise CellphenoError(
            f'Cannot call objects "{name}". Give one word of letters and digits, such as Bacteria, '
            f"other than {', '.join(_TAKEN.split())}."
        )
    return ObjectKind(method="masks", family=name)


def with_method(kinds: Kinds, method: Method, chosen: Sequence[ObjectKind]) -> Kinds:
    """The kinds, with these in place of all that have that method. The order is always the same."""
    others = (kind for kind in kinds if kind.method != method)
    order = list(VERSIONS)
    return tuple(sorted([*others, *chosen], key=lambda k: (order.index(k.method), k.name)))


def with_spots(
    kinds: Kinds,
    channels: Sequence[str] | None,
    settings: Mapping[str, PerChannel],
    channel_of: Callable[[str | int], str],
) -> Kinds:
    """The kinds, with spots in these channels or else the present ones, and with `SpotSettings`."""
    present = {kind.channel: kind for kind in kinds if kind.channel}
    chosen = {
        name: present.get(name) or ObjectKind(method="spots", family="Spots", channel=name)
        for name in (present if channels is None else channels)
    }
    for name, given in settings.items():
        if given is None:
            continue
        if isinstance(given, Mapping):
            values = {channel_of(channel): value for channel, value in given.items()}
        else:
            values = dict.fromkeys(chosen, given)
        if not chosen or not values.keys() <= chosen.keys():
            where = min(values.keys() - chosen.keys(), default="any channel")
            raise CellphenoError(
                f"A spot {name} is given, but no spots are looked for in {where}. "
                "Name their channel too (--spots)."
            )
        for channel, value in values.items():
            spots = chosen[channel].spots.changed(**{name: None if value == "auto" else value})
            chosen[channel] = chosen[channel].changed(spots=spots)
    return with_method(kinds, "spots", list(chosen.values()))
