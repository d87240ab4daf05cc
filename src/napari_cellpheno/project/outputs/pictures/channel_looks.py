"""What each channel is called and how it is drawn, in the window and in every picture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import ImageColor

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.project.outputs.pictures.contrast import Limits
from napari_cellpheno.project.storage.catalog import Catalog
from napari_cellpheno.results.figures.composites import DisplaySettings, channel_colours
from napari_cellpheno.stains import UNSTAINED, names_stain


@dataclass(frozen=True)
class ChannelLook:
    """What a channel is called, and how it is drawn.

    Attributes
    ----------
    name
        What pictures and the report call it. Features keep the name that its files gave it.
    colour
        A colour, such as "cyan" or "#ff8800", or the name of the colour map in `ramp`.
    limits
        The values that are drawn darkest and brightest; None if no image could be read.
    opacity, gamma, visible
        As for a layer in napari.
    ramp
        The evenly spaced colours of a colour map. With none, it runs from black to `colour`.
    """

    name: str
    colour: str
    limits: tuple[float, float] | None
    opacity: float = 1
    gamma: float = 1
    visible: bool = True
    ramp: tuple[str, ...] = ()

    def display_settings(self) -> DisplaySettings:
        """The same as a table of colours."""
        stops = np.array(
            [ImageColor.getrgb(each)[:3] for each in self.ramp or ("black", self.colour)]
        )
        # A named colour is at full strength, as in napari: the web's "green" and "gray" are half.
        stops = stops / (255 if self.ramp else max(stops.max(), 1))
        at, steps = np.linspace(0, 1, len(stops)), np.linspace(0, 1, 256)
        colours = np.column_stack([np.interp(steps, at, primary) for primary in stops.T])
        strength = self.opacity * self.visible
        return DisplaySettings(
            (strength * colours).astype(np.float32), self.limits or (0, 1), self.gamma, self.name
        )


def default_looks(
    channels: Sequence[str], dna: str, body: str | None, limits: Limits
) -> dict[str, ChannelLook]:
    """How channels look until the user says otherwise."""
    looks = {}
    for name, (colour, opacity) in channel_colours(channels, dna, body).items():
        # Added to the stains, transmitted light would tint the whole field.
        unstained = name not in (dna, body) and names_stain(UNSTAINED, name)
        looks[name] = ChannelLook(name, colour, limits.get(name), opacity, visible=not unstained)
    return looks


def with_choices(catalog: Catalog, limits: Limits) -> dict[str, ChannelLook]:
    """Each channel's look: what the user chose, and else its default with these limits."""
    recipe, chosen = catalog.recipe, catalog.setting("channels") or {}
    looks = default_looks(
        catalog.optics.channels, recipe.outlined_channel, recipe.cells_channel, limits
    )
    return {name: _changed(look, chosen.get(name, {})) for name, look in looks.items()}


def _changed(look: ChannelLook, changes: Mapping[str, Any]) -> ChannelLook:
    fixed: dict[str, Any] = {n: tuple(v) if isinstance(v, list) else v for n, v in changes.items()}
    return replace(look, **fixed)


def set_channel(catalog: Catalog, choice: str | int, changes: dict[str, Any]) -> None:
    """Store some attributes of a channel's look."""
    with catalog.transaction():
        looks = with_choices(catalog, {})
        renamed = {look.name: name for name, look in looks.items() if look.name not in looks}
        channel = catalog.optics.channel(renamed.get(str(choice), choice))
        if "colour" in changes:
            colour = changes["colour"]
            name, *ramp = [colour] if isinstance(colour, str) else colour
            changes = changes | {"colour": name, "ramp": ramp}
        if "limits" in changes:
            changes = changes | {"limits": [float(each) for each in changes["limits"]]}
        if "name" in changes:
            changes = changes | {"name": " ".join(changes["name"].split()) or channel}
        _check(_changed(looks.pop(channel), changes), [look.name for look in looks.values()])
        stored = catalog.setting("channels") or {}
        catalog.set_setting("channels", stored | {channel: stored.get(channel, {}) | changes})


def _check(look: ChannelLook, other_names: list[str]) -> None:
    if look.name in other_names:
        raise CellphenoError(f'Another channel is called "{look.name}". Choose another name.')
    limits = look.limits or (0, 1)
    if not (len(limits) == 2 and np.isfinite(limits).all() and limits[0] < limits[1]):
        raise CellphenoError(f"The contrast of {look.name} needs two limits, the lower first.")
    if not (0 <= look.opacity <= 1 and 0 < look.gamma < np.inf):
        raise CellphenoError(f"{look.name} needs an opacity from 0 to 1, and a gamma above 0.")
    try:
        look.display_settings()
    except ValueError:
        raise CellphenoError(
            f'"{look.colour}" is no colour. Give a name like "cyan", or a code like "#ff8800".'
        ) from None
