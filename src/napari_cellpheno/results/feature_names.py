"""Features by their everyday names: what to call a column, and which column some words mean."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import TypeAlias

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.results.readouts import usual_name
from napari_cellpheno.wording import first_few

ChannelNames: TypeAlias = Mapping[str, str] | None
"""What the user calls the channels that were renamed, by the names that columns have."""

_OBJECTS = {"Nuclei": "nuclear", "Cells": "cell", "Cytoplasm": "cytoplasmic"}
_FAMILIES = {
    "AreaShape": "",
    "Shape3D": "",
    "Intensity": "",
    "Correlation": "",
    "Convexity": "",
    "Compartments": "nucleus-to-cell",
    "Haralick": "texture",
    "Filter": "texture",
    "Radial": "brightness in",
    "RadialDistribution": "",
}
_PLAINER = {
    "FormFactor": "roundness",
    "IntegratedIntensity": "total intensity",
    "IntegratedIntensityEdge": "total intensity on the edge",
    "StdIntensity": "intensity spread",
    "MaxFeretDiameter": "longest diameter",
    "MinFeretDiameter": "shortest diameter",
}
_MEANINGS = {
    r"_(Area|Volume|EquivalentDiameter)$": "size large small big",
    r"Eccentricity|Elongation|MajorAxisLength": "elongation elongated long length",
    r"MinorAxisLength|Thickness": "width thin",
    r"FormFactor|Sphericity|Compactness": "roundness circularity",
    r"Solidity|_Convexity_": "lobed irregular concave",
    r"_Intensity_": "brightness signal level amount stain",
    r"Nuclei_Intensity_IntegratedIntensity_": "content",
    r"_(Haralick|Texture|Filter|Granulometry|Granularity)_": "texture granularity",
    r"_Filter_\w*Spot|_Granulometry_Bright": "spots foci puncta speckles",
    r"_Filter_(Alignment|Valley)": "fibres fibers",
    r"_Correlation_": "colocalisation colocalization overlap",
    r"_Compartments_(Mean|Total)": "translocation localisation localization",
    r"_Neighbou?rs_": "neighbours neighbors crowding density",
    r"^Nuclei_": "nucleus",
    r"^Cytoplasm_": "cytosol",
}
_FILLERS = {"of", "the", "in", "to"}


def everyday_name(feature: str, channels: ChannelNames = None) -> str:
    """What people would call a column. One that is not `Object_Family_Feature` keeps its name.

    >>> everyday_name("Nuclei_Intensity_MeanIntensity_pH3")
    'nuclear intensity of pH3'
    >>> everyday_name("Cells_Haralick_SumEntropy_3_Actin")
    'cell texture sum entropy 3 Actin'
    >>> everyday_name("Cells_Correlation_Correlation_w1_w2", {"w1": "GFP"})
    'cell correlation GFP w2'
    """
    return _everyday_name(_renamed(feature, channels))


def _renamed(feature: str, channels: ChannelNames) -> str:
    """A column with the user's names for the channels that end it: one, or a correlation's two."""
    if not channels:
        return feature
    names = "|".join(map(re.escape, sorted(channels, key=len, reverse=True)))
    end = "(?=_|$)" if "_Correlation_" in feature else "$"
    *start, rest = feature.split("_", 3)
    if len(start) < 3:
        return feature
    return "_".join([*start, re.sub(f"(?<![^_])({names}){end}", lambda m: channels[m[0]], rest)])


@lru_cache(maxsize=20_000)
def _everyday_name(feature: str) -> str:
    if usual := usual_name(feature):
        return usual[0]
    where, *rest = feature.split("_")
    if where not in _OBJECTS or len(rest) < 2:
        return feature
    family, measure, *details = rest
    subject = "" if family == "Compartments" else _OBJECTS[where]
    kind = _FAMILIES.get(family, _spaced(family))
    if family == "Intensity" and details:
        details.insert(0, "of")
    words = subject, kind, _PLAINER.get(measure) or _spaced(measure), *details
    return " ".join(filter(None, words))


def _spaced(name: str) -> str:
    """A name such as "MADIntensity" as "MAD intensity"."""
    parts = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)
    return " ".join(part if part.isupper() else part.lower() for part in parts) or name


def _words(text: str) -> list[str]:
    # Or every feature of that family would answer to "area".
    return re.findall(r"[^\W_]+", text.casefold().replace("areashape", "shape"))


@lru_cache(maxsize=20_000)
def _keywords(feature: str) -> tuple[str, ...]:
    """The words that a feature answers to: its two names', and those for what it measures."""
    meanings = [words for pattern, words in _MEANINGS.items() if re.search(pattern, feature)]
    return tuple(_words(" ".join([everyday_name(feature), feature, *meanings])))


def _all_keywords(feature: str, channels: ChannelNames) -> tuple[str, ...]:
    return _keywords(feature) + _keywords(_renamed(feature, channels))


def search_features(
    features: Iterable[str], text: str = "", channels: ChannelNames = None
) -> list[str]:
    """The features in which every word of a text starts some word, the most usual first.

    >>> search_features(["Cells_AreaShape_Area", "Nuclei_AreaShape_Area"], "size of the nucleus")
    ['Nuclei_AreaShape_Area']
    >>> both = [f"Nuclei_Intensity_{kind}Intensity_DNA" for kind in ("Integrated", "Mean")]
    >>> search_features(both, "DNA brightness")[0]
    'Nuclei_Intensity_MeanIntensity_DNA'
    """
    wanted = [word for word in _words(text) if word not in _FILLERS]

    def rank(feature: str) -> tuple[bool, bool, int, int]:
        name = _words(everyday_name(feature, channels))
        unnamed = sum(word not in name for word in wanted)
        is_meant = _words(text) in (name, _words(feature))
        return not is_meant, usual_name(feature) is None, unnamed, len(name) if wanted else 0

    def answers(feature: str) -> bool:
        keywords = _all_keywords(feature, channels) if wanted else ()
        return all(any(key.startswith(word) for key in keywords) for word in wanted)

    return sorted(filter(answers, features), key=rank)


def find_feature(features: Sequence[str], text: str, channels: ChannelNames = None) -> str:
    """The one feature that has a column name or an everyday name, or that alone fits the words."""
    if text in features:
        return text
    # Whole words only: "CD4" must not be taken for the start of "CD45".
    wanted = set(_words(text)) - _FILLERS
    found = search_features(features, text, channels)
    found = [each for each in found if wanted <= set(_all_keywords(each, channels))]
    named = [
        each
        for each in found
        if _words(text) in map(_words, (each, everyday_name(each), everyday_name(each, channels)))
    ]
    if wanted and len(named or found) == 1:
        return found[0]
    if found and wanted:
        names = [f'"{each if named else everyday_name(each, channels)}"' for each in named or found]
        raise CellphenoError(f'"{text}" fits several features: {first_few(names)}. Name one.')
    raise CellphenoError(f'There is no feature "{text}". `cellpheno features PROJECT` lists them.')
