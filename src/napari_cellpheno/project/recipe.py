"""Everything that decides a project's features: the microscope's side, and the settings."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.features.registry import applicable
from napari_cellpheno.features.settings import DEFAULT_FAMILIES, FEATURE_VERSION, FeatureSettings
from napari_cellpheno.project.object_kinds import VERSIONS, Kinds, ObjectKind, with_method
from napari_cellpheno.segmentation.registry import (
    BUILT_IN,
    TAUGHT,
    SegmentationOptions,
    chosen_segmenter,
    segmenter_named,
)
from napari_cellpheno.segmentation.settings import (
    SEGMENTATION_VERSION,
    CellSettings,
    NucleiSettings,
)
from napari_cellpheno.settings import Settings, setting

if TYPE_CHECKING:
    from napari_cellpheno.features import FeatureColumn
    from napari_cellpheno.features.subcellular import Kind
    from napari_cellpheno.plates import Plate


class PlateSettings(Settings):
    """How features are made comparable across a field and between plates."""

    even_light: bool = setting(
        True,
        "Correct illumination",
        "Flat-field correction: estimate each channel's shading and background from the plate, "
        "and measure without them.",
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
        """The size of a voxel in µm, as (z, y, x); for projections, a pixel's side if known."""
        side = self.pixel_size or plate.pixel_size_um
        step = self.z_step or plate.z_step_um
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
_COUNTING = "multinucleation"


class RecipeSettings(TypedDict, total=False):
    """The settings of all `GROUPS` as keywords, for editors and type checkers."""

    diameter: float | None
    polarity: Literal["auto", "bright", "dark"]
    sensitivity: float
    splitting: float
    min_diameter: float | None
    max_diameter: float | None
    body_sensitivity: float
    reach: float | None
    several_nuclei: bool
    families: Sequence[str]
    haralick_distances: Sequence[int]
    haralick_levels: int
    zernike_degree: int
    filter_scales: int
    pattern_channels: Sequence[int]
    even_light: bool
    normalise: bool
    whole_stacks: bool
    z_step: float | None
    pixel_size: float | None


class Optics(Settings):
    """What must agree between two plates for their features to be comparable."""

    channels: tuple[str, ...]
    pixel_size_um: float | None
    pixel_types: dict[str, str]

    def mismatch(self, expected: Self) -> str | None:
        """How these images differ from the expected ones, in words; None if they do not."""
        if set(self.channels) != set(expected.channels):
            return f"channels {', '.join(self.channels)} in place of {', '.join(expected.channels)}"
        size = self.pixel_size_um
        expected_size = expected.pixel_size_um
        if size and expected_size and not math.isclose(size, expected_size, rel_tol=0.02):
            return f"pixels of {size:.3g} µm in place of {expected_size:.3g} µm"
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

    def stains(self, choices: Sequence[str | int | None]) -> list[str]:
        """The `channel` of each choice, without repeats and without "none"."""
        given = (each for each in choices if str(each).strip().lower() != NO_CHANNEL)
        return list(dict.fromkeys(self.channel(each) for each in given if each is not None))


class SegmenterId(Settings):
    """Which segmenter made a project's masks.

    Attributes
    ----------
    kind
        "registry", "taught", or the kind of source that masks were imported from. Format 1 did
        not say.
    name
        Its name in the registry, or a digest of its weights or of the imported masks' source.
    description
        A phrase for messages and the report.
    aliases
        The names of other sources that were shown or said to be the same segmenter.
    replaces
        For a taught one, the segmenter and settings that undoing the teaching goes back to.
    """

    kind: Literal["registry", "taught", "folder", "function", "layers", "collection", "unknown"] = (
        "registry"
    )
    name: str = BUILT_IN.name
    description: str = BUILT_IN.description
    aliases: tuple[str, ...] = ()
    replaces: "tuple[SegmenterId, NucleiSettings] | None" = None

    def __str__(self) -> str:
        return self.description

    def is_same(self, other: Self) -> bool:
        """Whether the two have a name in common."""
        return not {self.name, *self.aliases}.isdisjoint({other.name, *other.aliases})

    def also_known_as(self, *names: str) -> Self:
        """A copy with more aliases."""
        return self.changed(aliases=tuple(sorted({*self.aliases, *names} - {self.name})))


class Recipe(Settings):
    """How a field becomes a table of cells.

    Attributes
    ----------
    nuclei_channel, cells_channel
        The channels that show nuclei and whole cells. With none for nuclei, cells are found alone.
    more_cells_channels, membrane_channel
        Further channels that show whole cells, and one that shows their borders.
    segmenter
        What makes the masks: a segmenter of the registry, or the source of imported ones.
    given
        The objects whose masks are imported for every field; none if they are segmented here.
    table
        The digest of an imported table's columns, if features are not measured here.
    subcellular
        The kinds of object that are found within cells, such as spots.
    nuclei, cells, features, plate, stack
        The groups of settings.
    segmentation_version, feature_version
        The versions of the methods that made the stored results.
    """

    nuclei_channel: str | None
    cells_channel: str | None
    more_cells_channels: tuple[str, ...] = ()
    membrane_channel: str | None = None
    segmenter: SegmenterId = SegmenterId()
    given: tuple[Literal["Nuclei", "Cells"], ...] = ()
    table: str | None = None
    subcellular: Kinds = ()
    nuclei: NucleiSettings = NucleiSettings()
    cells: CellSettings = CellSettings()
    features: FeatureSettings = FeatureSettings()
    plate: PlateSettings = PlateSettings()
    stack: StackSettings = StackSettings()
    segmentation_version: int = SEGMENTATION_VERSION
    feature_version: int = FEATURE_VERSION

    @property
    def objects(self) -> Sequence[str]:
        """The kinds of object that are measured."""
        has_nuclei = "Nuclei" in self.given if self.given else self.nuclei_channel
        return ("Nuclei", "Cells", "Cytoplasm") if has_nuclei else ("Cells",)

    @property
    def outlined_channel(self) -> str:
        """The channel in which objects are found: that of nuclei or, with none, of cells."""
        return self.nuclei_channel or self.cells_channel or ""

    @property
    def body_channels(self) -> tuple[str, ...]:
        """The channels that show whole cells."""
        return (self.cells_channel, *self.more_cells_channels) if self.cells_channel else ()

    @property
    def cell_stains(self) -> str:
        """The channels on which cells are grown, in words; empty if there are none."""
        membrane = [f"{self.membrane_channel} (membrane)"] if self.membrane_channel else []
        return " and ".join([*self.body_channels, *membrane])

    @property
    def has_micronuclei(self) -> bool:
        """Whether micronuclei are looked for."""
        return any(kind.method == "micronuclei" for kind in self.subcellular)

    def described(self, kind: ObjectKind, channels: Sequence[str]) -> "Kind":
        """Where, and in which of these channels, a kind of object is measured."""
        from napari_cellpheno.features.subcellular import Kind

        if kind.method == "micronuclei":
            return Kind(kind.family, None, (self.outlined_channel,), ("Cells",))
        parts = ("Cells",) if self.table else tuple(self.objects)
        return Kind(
            kind.family, kind.channel, (kind.channel,) if kind.channel else tuple(channels), parts
        )

    def object_columns(self, channels: Sequence[str]) -> list["FeatureColumn"]:
        """The features that the objects within a cell give it."""
        from napari_cellpheno.features.subcellular import object_columns

        kinds = [self.described(kind, channels) for kind in self.subcellular]
        return object_columns(kinds, 3 if self.stack.whole_stacks else 2)

    def dna_among(self, channels: Sequence[str]) -> str | None:
        """The channel that location features take for DNA. A lone channel is the protein's."""
        is_known = self.nuclei_channel in channels and len(channels) > 1
        return self.nuclei_channel if is_known else None

    def declared_columns(self, channels: Sequence[str]) -> Sequence["FeatureColumn"]:
        """The features that these channels would give, or a refusal if none can be measured."""
        return self.own_columns(channels) + self.object_columns(channels)

    def own_columns(self, channels: Sequence[str]) -> list["FeatureColumn"]:
        """Those of `declared_columns` that do not come from objects within the cells."""
        from napari_cellpheno.features import declared_columns

        ndim = 3 if self.stack.whole_stacks else 2
        dna = self.dna_among(channels)
        return declared_columns(channels, self.objects, self.features, ndim=ndim, dna=dna)

    def with_settings(self, **values: Any) -> Self:
        """A copy with settings of any group replaced, by their own names."""
        groups = {}
        for group, kind in GROUPS.items():
            own = {name: values.pop(name) for name in kind.model_fields if name in values}
            groups[group] = getattr(self, group).changed(**own)
        chosen = groups["features"].families
        families = tuple(family for family in chosen if family != _COUNTING)
        # Default families stay the defaults when stacks are switched between flat and whole.
        if families in (DEFAULT_FAMILIES, self.stack.default_families):
            families = groups["stack"].default_families
        # Allowing several nuclei switches their count on, and forbidding them switches it off.
        several = groups["cells"].several_nuclei
        is_counted = _COUNTING in chosen if several == self.cells.several_nuclei else several
        if is_counted or not families:
            families += (_COUNTING,)
        groups["features"] = groups["features"].changed(families=families)
        return self.changed(**groups | values)

    def with_channels(
        self,
        optics: Optics,
        nuclei: str | int | None,
        cells: Sequence[str | int] | None,
        membrane: str | int | None,
    ) -> Self:
        """A copy with the channels that a user named, where "none" is no channel."""

        def named(choice: str | int | None, present: str | None) -> str | None:
            return next(iter(optics.stains([present if choice is None else choice])), None)

        dna, walls = named(nuclei, self.nuclei_channel), named(membrane, self.membrane_channel)
        bodies = optics.stains(self.body_channels if cells is None else cells)
        if cells is None:
            if self.cells_channel == dna != self.nuclei_channel:
                # The proposal had the two the wrong way round, or only one.
                bodies = optics.stains([self.nuclei_channel])
            bodies = [name for name in bodies if name != walls]  # it may have been the membrane
        if not (dna or bodies):
            raise CellphenoError("With no DNA channel, cells need a channel of their own. Name it.")
        if walls in bodies:
            raise CellphenoError(
                f"{walls} is chosen both as a cell body channel and as the membrane channel. "
                f'Choose another body channel, or "{NO_CHANNEL}".'
            )
        changed = self.changed(
            nuclei_channel=dna,
            cells_channel=next(iter(bodies), None),
            more_cells_channels=tuple(bodies[1:]),
            membrane_channel=walls,
        )
        is_other = (dna, changed.outlined_channel) != (self.nuclei_channel, self.outlined_channel)
        if is_other and self.segmenter.kind == "taught":
            objects = "nuclei" if self.nuclei_channel else "cells"
            raise CellphenoError(
                f"The segmenter was taught to find {objects} in {self.outlined_channel}. To change "
                f"that channel, choose the built-in one too (--segmenter {BUILT_IN.name})."
            )
        return changed

    def with_segmenter(self, name: str) -> Self:
        """A copy that names another segmenter of the registry."""
        if self.given:
            raise CellphenoError(
                f'Cannot segment with "{name}" while the project uses {self.segmenter}. '
                "Leave those aside first (--our-own)."
            )
        chosen = chosen_segmenter(name)
        segmenter = SegmenterId(
            name=chosen.name, description=chosen.description, aliases=chosen.aliases
        )
        return self.changed(segmenter=segmenter).for_this_release()

    def with_taught(self, name: str) -> Self:
        """A copy that names a taught segmenter, at the settings with which that was scored."""
        replaced = self.segmenter, self.nuclei
        segmenter = SegmenterId(kind="taught", name=name, description=TAUGHT, replaces=replaced)
        recipe = self.changed(segmenter=segmenter).for_this_release()
        return recipe.with_settings(diameter=None, sensitivity=1, splitting=1)

    def with_imports_of(self, other: Self) -> Self:
        """A copy with another recipe's imported masks and table, which no setting can change."""
        segmenter = other.segmenter if self.given or other.given else self.segmenter
        imported = [kind for kind in other.subcellular if kind.method == "masks"]
        kinds = with_method(self.subcellular, "masks", imported)
        return self.changed(
            segmenter=segmenter, given=other.given, table=other.table, subcellular=kinds
        )

    def for_this_release(self) -> Self:
        """A copy with the versions of today's methods."""
        is_named = not self.given and self.segmenter.kind != "taught"
        segmenter = segmenter_named(self.segmenter.name) if is_named else BUILT_IN
        version = segmenter.version or self.segmentation_version
        kinds = tuple(kind.changed(version=VERSIONS[kind.method]) for kind in self.subcellular)
        return self.changed(
            segmentation_version=version, feature_version=FEATURE_VERSION, subcellular=kinds
        )

    def calibrated(self, nuclei: Mapping[str, Any]) -> Self:
        """A copy with the settings of nuclei that were estimated for a plate."""
        if self.given:
            return self
        recipe = self.with_settings(**nuclei)
        is_smear = recipe.nuclei.polarity == "dark" and not recipe.cell_stains
        if is_smear and recipe.cells.reach is None:
            return recipe.with_settings(reach=0)  # the dark objects are whole cells
        return recipe

    @property
    def is_outdated(self) -> bool:
        """Whether its masks are from another version of the segmenter than this release has."""
        current = self.for_this_release().segmentation_version
        return not self.given and self.segmentation_version != current

    def with_outlines_of(self, other: Self) -> Self:
        """A copy that keeps another recipe's masks, if only the segmenter's version differs."""
        kept = self.changed(segmentation_version=other.segmentation_version)
        return kept if kept.for_masks() == other.for_masks() else self

    def segmentation_options(self, plate: "Plate") -> SegmentationOptions:
        """What a segmenter is told for a field of that plate."""
        spacing = self.stack.spacing(plate) if self.stack.whole_stacks else None
        return SegmentationOptions(
            self.nuclei_channel,
            self.cells_channel,
            self.nuclei,
            self.cells,
            spacing,
            self.body_channels[1:],
            self.membrane_channel,
        )

    def for_masks(self) -> dict[str, Any]:
        """The values that masks depend on."""
        values = self.model_dump(
            mode="json", exclude={"features", "plate", "feature_version", "subcellular"}
        )
        if self.has_micronuclei and not self.given:  # none of them is taken for a cell
            values["micronuclei"] = VERSIONS["micronuclei"]
        return deciding_results(values)

    def for_features(self) -> dict[str, Any]:
        """The values that the cells' own features depend on, apart from their masks."""
        return deciding_results(self.model_dump(exclude={"subcellular"}))

    def differences(self, other: Self) -> Iterator[str]:
        """Each setting that differs, as "name this value, not the other".

        Releases that outline differently still measure alike, so their models carry over.
        """
        if not self.segmenter.is_same(other.segmenter):
            if str(self.segmenter) == str(other.segmenter):
                yield f"outlines from another version of {self.segmenter}"
            else:
                yield f"outlines from {self.segmenter}, not from {other.segmenter}"
        own = {kind.name: kind for kind in self.subcellular}
        for kind in other.subcellular:  # further kinds only add features
            if kind.name not in own:
                yield f"no {kind}"
            elif not own[kind.name].is_like(kind):
                yield f"{own[kind.name]}, not {kind}"
        theirs = dict(other.flattened())
        for name, value in self.flattened():
            if value != theirs[name] and name not in (
                "segmenter",
                "segmentation_version",
                "subcellular",
            ):
                yield f"{name.replace('_', ' ')} {value}, not {theirs[name]}"

    def flattened(self) -> Iterator[tuple[str, Any]]:
        """Every value with its name, those within groups included."""
        for name, value in self:
            yield from value if name in GROUPS else [(name, value)]


def deciding_results(recipe: Mapping[str, Any]) -> dict[str, Any]:
    """A recipe's values as they enter digests.

    Imported masks count by their own pixels, whatever their source is called. The built-in
    segmenter, and settings that format 1 lacked while they are unset, go unnamed, so that the
    results stored then stay current.
    """
    values = dict(recipe)
    name = values.pop("segmenter", {}).get("name", BUILT_IN.name)
    if name != BUILT_IN.name and not values.get("given"):
        values["segmenter"] = name
    return _without_unset(values)


_NEWER_THAN_FORMAT_1 = (
    "min_diameter",
    "max_diameter",
    "several_nuclei",
    "more_cells_channels",
    "membrane_channel",
    "subcellular",
)


def _without_unset(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: _without_unset(value) if name in GROUPS else value
        for name, value in values.items()
        if value or name not in _NEWER_THAN_FORMAT_1
    }
