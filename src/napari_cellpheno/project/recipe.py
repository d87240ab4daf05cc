"""Everything that decides a project's features: the microscope's side, and the settings."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.features.registry import applicable
from napari_cellpheno.features.settings import DEFAULT_FAMILIES, FEATURE_VERSION, FeatureSettings
from napari_cellpheno.segmentation.settings import (
    SEGMENTATION_VERSION,
    CellSettings,
    NucleiSettings,
)
from napari_cellpheno.settings import Settings, setting

if TYPE_CHECKING:
    from napari_cellpheno.plates import Plate


class PlateSettings(Settings):
    """How features are made comparable across a field and between plates."""

    even_light: bool = setting(
        True,
        "Even out the light",
        "Estimate each channel's shading and background from the plate, and measure without them.",
    )
    normalise: bool = setting(
        False,
        "Normalise to controls",
        "Express features as robust z-scores of each plate's negative controls. Use it to train "
        "across plates that were stained or imaged differently.",
    )


class StackSettings(Settings):
    """Whether z-stacks are projected, and the sizes that images may not state."""

    whole_stacks: bool = setting(
        False, "Keep stacks whole (3D)", "Segment and measure z-stacks in 3D, not as projections."
    )
    z_step: float | None = setting(
        None, "Z step", "The distance between planes, if the files lack it.", unit="µm", gt=0
    )
    pixel_size: float | None = setting(
        None, "Pixel size", "The side of a pixel, if the files lack it.", unit="µm", gt=0
    )

    @property
    def default_families(self) -> tuple[str, ...]:
        return tuple(applicable(DEFAULT_FAMILIES, 3)) if self.whole_stacks else DEFAULT_FAMILIES

    def spacing(self, plate: "Plate") -> float | tuple[float, float, float] | None:
        """In µm: (z, y, x) for whole stacks, else the side of a pixel if that is known."""
        side, step = self.pixel_size or plate.pixel_size_um, self.z_step or plate.z_step_um
        if not self.whole_stacks:
            return side
        if not (side and step):
            what, option = ("pixel size", "--pixel-size") if step else ("z step", "--z-step")
            raise CellphenoError(
                f"The files in {plate.root} do not state their {what}, which 3D needs. Give it "
                f"in µm ({option}, or under More settings), or let stacks be projected."
            )
        return step, side, side


GROUPS: dict[str, type[Settings]] = {
    "nuclei": NucleiSettings,
    "cells": CellSettings,
    "features": FeatureSettings,
    "plate": PlateSettings,
    "stack": StackSettings,
}
"""The recipe's groups of settings. No two settings share a name."""

NO_CHANNEL = "none"


class Optics(Settings):
    """What must agree between two plates for their features to be comparable."""

    channels: tuple[str, ...]
    pixel_size_um: float | None
    pixel_types: dict[str, str]

    def mismatch(self, expected: Self) -> str | None:
        """How these images differ from the expected ones, in words; None if they do not."""
        if set(self.channels) != set(expected.channels):
            return f"channels {', '.join(self.channels)} in place of {', '.join(expected.channels)}"
        sizes = self.pixel_size_um, expected.pixel_size_um
        if sizes[0] and sizes[1] and not math.isclose(sizes[0], sizes[1], rel_tol=0.02):
            return f"pixels of {sizes[0]:.3g} µm in place of {sizes[1]:.3g} µm"
        for channel, kind in self.pixel_types.items():
            if kind != expected.pixel_types[channel]:
                return f"{kind} pixels in {channel} in place of {expected.pixel_types[channel]}"
        return None

    def channel(self, choice: str | int) -> str:
        """The channel with that name, in any case, or that number from 1."""
        text = str(choice).strip()
        if isinstance(choice, str):
            named = [name for name in self.channels if name.casefold() == text.casefold()]
            if named:
                return text if text in named else named[0]
        if text.isdecimal() and 1 <= int(text) <= len(self.channels):
            return self.channels[int(text) - 1]
        known = ", ".join(f"{number} ({name})" for number, name in enumerate(self.channels, 1))
        raise CellphenoError(f'There is no channel "{choice}". Give one of: {known}.')


class Recipe(Settings):
    """How a field becomes a table of cells.

    `given` names the masks that the user supplies for every field in place of ours, and
    `table` digests the columns of a table of features that the user supplies likewise.
    """

    nuclei_channel: str
    cells_channel: str | None
    given: tuple[Literal["Nuclei", "Cells"], ...] = ()
    table: str | None = None
    nuclei: NucleiSettings = NucleiSettings()
    cells: CellSettings = CellSettings()
    features: FeatureSettings = FeatureSettings()
    plate: PlateSettings = PlateSettings()
    stack: StackSettings = StackSettings()
    segmentation_version: int = SEGMENTATION_VERSION
    feature_version: int = FEATURE_VERSION

    @property
    def objects(self) -> Sequence[str]:
        return ("Cells",) if self.given == ("Cells",) else ("Nuclei", "Cells", "Cytoplasm")

    def with_settings(self, **values: Any) -> Self:
        """A copy with settings of any group replaced, by their own names."""
        groups = {}
        for group, kind in GROUPS.items():
            own = {name: values.pop(name) for name in kind.model_fields if name in values}
            groups[group] = getattr(self, group).changed(**own)
        # Default families stay the defaults when stacks are switched between flat and whole.
        if groups["features"].families in (DEFAULT_FAMILIES, self.stack.default_families):
            groups["features"] = groups["features"].changed(
                families=groups["stack"].default_families
            )
        return self.changed(**groups | values)

    def for_this_release(self) -> Self:
        return self.changed(
            segmentation_version=SEGMENTATION_VERSION, feature_version=FEATURE_VERSION
        )

    def for_masks(self) -> dict[str, Any]:
        """The part that masks depend on."""
        return self.model_dump(mode="json", exclude={"features", "plate", "feature_version"})

    def differences(self, other: Self) -> Iterator[str]:
        """Each setting that differs, as "name: this value, not the other".

        Releases that outline differently still measure alike, so their models carry over.
        """
        theirs = dict(other.flattened()) | {"segmentation_version": self.segmentation_version}
        for name, value in self.flattened():
            if value != theirs[name]:
                yield f"{name.replace('_', ' ')} {value}, not {theirs[name]}"

    def flattened(self) -> Iterator[tuple[str, Any]]:
        for name, value in self:
            yield from value if name in GROUPS else [(name, value)]
