"""The settings of the built-in segmentation."""

from typing import Literal

import pydantic

from napari_cellpheno.settings import Settings, setting

SEGMENTATION_VERSION = 5
"""Raised whenever the same image and settings would give other masks."""

LARGEST_DIAMETER = 2000


class NucleiSettings(Settings):
    """How nuclei are found.

    The fields are the keywords of `segment_nuclei` from `diameter` on, which describes them.

    Examples
    --------
    >>> NucleiSettings.checked(diameter=20).polarity
    'auto'
    """

    diameter: float | None = setting(
        None,
        "Nucleus diameter",
        "Width of a typical nucleus or, with no DNA channel, of a cell. Estimated from the images "
        "unless you give it.",
        unit="px",
        ge=2,
        le=LARGEST_DIAMETER,
    )
    polarity: Literal["auto", "bright", "dark"] = setting(
        "auto",
        "Polarity",
        "Whether nuclei are bright on a dark background (fluorescence), or dark on a bright "
        "background (stained smears).",
    )
    sensitivity: float = setting(
        1.0,
        "Sensitivity",
        "Raise it if faint nuclei are missed; lower it if debris is outlined.",
        ge=0.1,
        le=10,
    )
    splitting: float = setting(
        1.0,
        "Splitting",
        "Raise it if touching nuclei share an outline; lower it if single ones are cut up. "
        "0 never splits.",
        ge=0,
        le=10,
    )
    min_diameter: float | None = setting(
        None,
        "Smallest nucleus",
        "Outlines with less area than a circle this wide are dropped. Auto drops only specks.",
        unit="px",
        ge=0,
        le=LARGEST_DIAMETER,
    )
    max_diameter: float | None = setting(
        None,
        "Largest nucleus",
        "Outlines with more area than a circle this wide are dropped. Auto drops none.",
        unit="px",
        ge=2,
        le=10 * LARGEST_DIAMETER,
    )

    @pydantic.field_validator("max_diameter")
    @classmethod
    def _leaves_room(cls, largest: float | None, given: pydantic.ValidationInfo) -> float | None:
        smallest = given.data.get("min_diameter")
        if largest and smallest and largest <= smallest:
            raise ValueError(f"it must be above min_diameter, which is {smallest:g}")
        return largest


class CellSettings(Settings):
    """How cells are grown from their nuclei.

    The fields are the keywords of `segment_cells` that concern growing. It describes them.

    Examples
    --------
    >>> CellSettings.checked(reach=15).reach
    15.0
    """

    body_sensitivity: float = setting(
        1.0,
        "Cell body sensitivity",
        "Raise it if outlines stop short of the cell's edge; lower it if they spill into the "
        "background.",
        ge=0.1,
        le=10,
    )
    reach: float | None = setting(
        None,
        "Maximum distance",
        "How far a cell may extend beyond its nucleus. Unless you give it: as far as the cell "
        "body is stained, or half a nucleus's width where there is no body channel.",
        unit="px",
        ge=0,
        le=10_000,
    )
    several_nuclei: bool = setting(
        False,
        "Cells may have several nuclei",
        "Nuclei that lie close together share a cell, unless a stain shows a border between them. "
        "Their number is then measured.",
    )
