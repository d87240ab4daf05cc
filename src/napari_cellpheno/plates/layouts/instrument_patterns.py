"""Every instrument's layout: a pattern for its file names, and readers for its metadata.

A pattern's groups are those of a user's own pattern (see `name_patterns`), and also: `rank`, the
channel's order; `step`, the protocol step; `number`, a well counted along the rows; `region`, a
group of sites; `frame`, a time point within `time`; `processed`, what was done to the image, if
anything; `pixel`, the pixel size in units of 0.1 nm.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from napari_cellpheno.plates.discovery.index import PlateMetadata
from napari_cellpheno.plates.formats.instrument_quirks import SCANR
from napari_cellpheno.plates.layouts import instrument_metadata


@dataclass(frozen=True)
class InstrumentLayout:
    """How one instrument names its images, and which files beside them describe the plate."""

    name: str
    pattern: str
    """Matches a whole file name, without its extension and whatever its case."""
    sidecars: Mapping[str, Callable[[Path, PlateMetadata], None]] = field(default_factory=dict)
    """Readers, by how the lower-case name of their file ends."""
    first_time: int = 1
    """The number that the instrument gives to its first time point."""
    needs_sidecar: bool = False
    """Whether the names alone are too ordinary to tell the instrument by."""
    folders: str = ""
    """Matches the end of a path if its folders are the instrument's own, within a plate."""
    from_zero: tuple[str, ...] = ()
    """The groups that count from 0 where wells, sites and regions count from 1."""

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.pattern, re.IGNORECASE | re.ASCII)

    @cached_property
    def folder_regex(self) -> re.Pattern[str]:
        return re.compile(rf"(?:^|/)(?:{self.folders})$", re.IGNORECASE | re.ASCII)


IMAGEXPRESS = "ImageXpress"
COLUMBUS_INDEX = "imageindex.columbusidx.xml"

_PLATE = r"(?:(?P<plate>.*?)_)??"  # as short as can be, or the site s10 would pass for a well
_WELL = r"(?P<well>[a-z]{1,2}\d{2})"
_GUID = r"(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"
_IMAGEXPRESS = rf"{_PLATE}{_WELL}(?:_s(?P<site>\d+?))?(?:_(?P<channel>w\d+?))?{_GUID}?"
_YOKOGAWA = {
    "measurementdata.mlf": instrument_metadata.yokogawa_records,
    "measurementdetail.mrf": instrument_metadata.yokogawa_detail,
    ".mes": instrument_metadata.yokogawa_setting,
}

COLUMBUS = InstrumentLayout(
    "Columbus",
    r"(?P<row>0\d\d)(?P<column>0\d\d)-(?P<site>\d+)-(?P<time>\d{3})(?P<z>\d{3})"
    r"0{1,2}(?P<channel>[1-9]\d?)",
    {COLUMBUS_INDEX: instrument_metadata.harmony_index},
)

LAYOUTS = (
    InstrumentLayout(
        "Harmony",
        r"(?P<well>r\d+c\d+)f(?P<site>\d+)(?:p(?P<z>\d+))?(?:rc\d+)?-(?P<channel>ch\d+)"
        r"(?:(?:sk|t)(?P<time>\d+))?(?:fk(?P<frame>\d+))?(?P<step>fl\d+)?",
        dict.fromkeys(
            ("index.idx.xml", "index.xml", "index.ref.xml"), instrument_metadata.harmony_index
        ),
    ),
    COLUMBUS,
    InstrumentLayout(
        "Yokogawa CellVoyager",
        rf"{_PLATE}(?P<well>[a-z]{{1,2}}\d+(?:\.[a-d][1-4])?)_T(?P<time>\d+)F(?P<site>\d+)"
        r"(?P<step>L\d+A\d+)Z(?P<z>\d+)(?P<channel>C\d+)",
        _YOKOGAWA,
    ),
    InstrumentLayout(
        "Yokogawa CQ",
        r"W(?P<number>\d+)F(?P<site>\d+)T(?P<time>\d+)Z(?P<z>\d+)(?P<channel>C\d+)",
        _YOKOGAWA,
    ),
    InstrumentLayout(
        "ImageXpress HCS.ai",
        rf"{_PLATE}t(?P<time>\d+)_{_WELL}_s(?P<site>\d+)_(?P<channel>w\d+)(?:_z(?P<z>\d+))?",
        {".jdce": instrument_metadata.imagexpress_jdce},
        first_time=0,
    ),
    InstrumentLayout(
        IMAGEXPRESS,
        rf"(?=.*(?:_w\d+|{_GUID})$){_IMAGEXPRESS}",
        {".htd": instrument_metadata.imagexpress_htd},
    ),
    InstrumentLayout(
        IMAGEXPRESS, _IMAGEXPRESS, {".htd": instrument_metadata.imagexpress_htd}, needs_sidecar=True
    ),
    InstrumentLayout(
        "IN Cell",
        rf"{_PLATE}(?P<well>[a-z]{{1,2}}(?: - |_)\d+)[(_ ]+(?=fld|wv)(?:fld[ _](?P<site>\d+)[ _]?)?"
        r"(?:wv[ _](?P<channel>.+?))?"
        r"(?:[ _-]*(?<![a-z])(?:z[ _](?P<z>\d+)|(?P<step>wix[ _]\d+)"
        r"|time[ _](?P<time>\d+)(?: - \d+ ?ms)?))*\)?",
        {".xdce": instrument_metadata.incell_xdce},
    ),
    InstrumentLayout(
        "EVOS",
        # R is raw, D as displayed, M merged and T tiled.
        r"(?:(?P<plate>.*?(?:_(?:R|(?P<processed>[DM]|T[RDM]\d*)))?)_)??"
        rf"p(?P<time>\d\d+)(?:_z(?P<z>\d+))?_\d+_{_WELL}f(?P<site>\d+)(?P<channel>d\d+)",
        first_time=0,
    ),
    InstrumentLayout(
        "Cellomics",
        # The field may be left out, but then only the plate's 12 digits tell d3 from a day.
        rf"{_PLATE}(?:i\d+t(?P<time>\d+))?{_WELL}(?:f(?P<site>\d+)|(?<=\d{{12}}_...))"
        r"(?P<channel>d\d+)",
    ),
    InstrumentLayout(
        SCANR,
        # What stands first is the user's label of the well, which may be a gene such as p53.
        r"(?:(?P<well>(?-i:A?[A-Z])(?:[0-3]?\d|4[0-8]))|.*?)"
        r"--W(?P<number>\d+)--P(?P<site>\d+)--Z(?P<z>\d+)--T(?P<time>\d+)--(?P<channel>.+)",
        {
            "metadata.ome.xml": instrument_metadata.scanr_ome,
            "experiment_descriptor.xml": instrument_metadata.scanr_descriptor,
        },
        first_time=0,
    ),
    InstrumentLayout(
        "Squid",
        r"(?P<well>[a-z]{1,2}\d{1,2})_(?P<site>\d+)_(?P<z>\d+)"
        r"_(?P<channel>(?:Fluorescence|BF_LED)_.+)",
        {"acquisition parameters.json": instrument_metadata.squid_parameters},
        first_time=0,
        folders=r"(?P<time>\d{1,4})",
    ),
    InstrumentLayout(
        "Acquifer",
        r"(?:WE\d+--)?-?(?P<well>[a-z]\d{2,3})--PO(?P<site>\d+)--LO(?P<time>\d+)--(?P<channel>CO\d+)"
        r"--SL(?P<z>\d+)--(?:PX(?P<pixel>\d+))?.*",
    ),
    InstrumentLayout(
        "Leica Matrix",
        r".*?(?:--L(?P<time>\d+))?(?:--(?P<plate>S\d+))?--U(?P<column>\d+)--V(?P<row>\d+)"
        r"(?:--(?P<step>J\d+))?(?:--E\d+)?(?:--O\d+)?--X(?P<site>\d+)--Y(?P<region>\d+)"
        r"(?:--T(?P<frame>\d+))?(?:--Z(?P<z>\d+))?(?:--(?P<channel>C\d+))?",
        first_time=0,
        folders=r"(?:(?:slide|chamber|field)--[^/]+/?)+",
        from_zero=("row", "column", "site", "region"),
    ),
    InstrumentLayout(
        "Cytation",
        r"(?P<well>[a-z]{1,2}\d{1,2})(?:ROI(?P<region>\d+))?_(?P<step>-?\d+)_(?P<rank>\d+)"
        r"_(?P<site>\d+)(?:Z(?P<z>\d+))?_(?P<processed>(?P<plate>[^_]+)\[)?"
        r"(?P<channel>[^\[\]]+?)\]*_(?P<time>-\d+|0\d\d+|\d{3,}(?!_\d{3}))(?:_.*)?",
    ),
    InstrumentLayout(
        "Cytation",
        r"(?P<well>[a-z]{1,2}\d{1,2})_(?:(?P<site>\d+)|-\d+)(?:Z(?P<z>\d+))?"
        r"_(?P<processed>(?P<plate>[^_]+)\[[^\[\]]+_)?(?P<channel>[a-z][^_\[\]]*)\]*"
        r"_(?P<rank>\d)_(?P<time>-\d+|\d{3})_-?\d*",
    ),
)
