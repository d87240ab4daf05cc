"""The published numbers of the subcellular location features, and the named sets of them."""

from collections.abc import Iterable

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.features.families.haralick import FEATURES as HARALICK
from napari_cellpheno.features.families.zernike import orders

ZERNIKE_DEGREE = 12


def _numbered(family: str, prefix: str, first: int, *names: str) -> dict[str, str]:
    """Column names by their published numbers, which count up from `first`."""
    return {f"{prefix}{number}": f"{family}_{name}" for number, name in enumerate(names, first)}


def _triple(name: str, spread: str) -> list[str]:
    """The names of a quantity's mean, spread and ratio of largest to smallest."""
    return [f"{name}Mean", f"{name}{spread}", f"{name}Ratio"]


SLF7 = {
    **_numbered("SLF", "1.", 1, "ObjectCount", "EulerNumber", *_triple("ObjectSize", "Variance")),
    **_numbered("SLF", "1.", 6, *_triple("Distance", "Variance"), "EdgeFraction"),
    **_numbered("SLF", "1.", 10, "EdgeHomogeneity", "EdgeDirectionRange", "EdgeDirectionLead"),
    **_numbered("SLF", "1.", 13, "EdgeDirectionDifference", "HullFraction", "HullShape"),
    "1.16": "SLF_HullEccentricity",
    **{f"Z{n}.{m}": f"SLF_Zernike_{n}_{m}" for n, m in orders(ZERNIKE_DEGREE)},
    **_numbered("SLF", "H", 1, *(f"Texture{name}" for name in HARALICK)),
    **_numbered("SLF", "7.", 79, "NonObjectFluorescence", "SkeletonLength", "SkeletonHullRatio"),
    **_numbered("SLF", "7.", 82, "SkeletonAreaRatio", "SkeletonFluorescence", "SkeletonBranching"),
}
SLF7_DNA = {
    **_numbered("SLF", "2.", 17, *_triple("DnaDistance", "Variance")),
    **_numbered("SLF", "2.", 20, "DnaOffset", "DnaAreaRatio", "DnaOverlap"),
}
SLF9 = {
    **_numbered("SLF9", "9.", 1, "ObjectCount", "EulerNumber", *_triple("ObjectSize", "Std")),
    **_numbered("SLF9", "9.", 6, *_triple("Distance", "Std")),
    **_numbered("SLF9", "9.", 15, *_triple("DistanceXY", "Std"), *_triple("DistanceZ", "Std")),
}
SLF9_DNA = {
    **_numbered("SLF9", "9.", 9, *_triple("DnaDistance", "Std")),
    **_numbered("SLF9", "9.", 12, "DnaOffset", "DnaVolumeRatio", "DnaOverlap"),
    **_numbered("SLF9", "9.", 21, *_triple("DnaDistanceXY", "Std")),
    **_numbered("SLF9", "9.", 24, *_triple("DnaDistanceZ", "Std"), "DnaOffsetXY", "DnaOffsetZ"),
}
_NAMES = SLF7 | SLF7_DNA | SLF9 | SLF9_DNA

FEATURE_SETS = {
    "SLF7": " ".join(SLF7),
    "SLF7DNA": " ".join(SLF7 | SLF7_DNA),
    "SLF8": "1.3 H9 Z2.0 7.79 H6 H11 Z4.0 1.9 1.2 1.6 H3 Z12.0 1.8 1.11 Z10.0 H5 7.82 1.1 Z4.2 H1 "
    "7.80 H4 Z10.6 1.5 7.84 H12 1.10 H8 Z5.1 H13 H7 1.7",
    "SLF13": "1.3 H9 2.22 Z2.0 7.79 H6 Z4.0 H11 1.9 H3 1.6 2.19 1.11 1.2 Z8.0 Z4.2 7.82 Z12.2 2.21 "
    "H5 1.1 Z10.6 H12 1.5 H1 2.17 7.84 1.8 1.10 H4 H2",
    "SLF9": " ".join(f"9.{number}" for number in range(1, 29)),
    "SLF10": "9.14 9.24 9.13 9.4 9.2 9.1 9.15 9.21 9.22",
    "SLF14": " ".join(SLF9),
}
"""The members of each published set, in its own order."""


def feature_set(table: Iterable[str], name: str) -> list[str]:
    """Select the columns of a published set of subcellular location features [1]_.

    Parameters
    ----------
    table
        A table from `measure_cells` with the `slf` family, or its column names.
    name
        One of `FEATURE_SETS`, such as "SLF8", in any case.

    Returns
    -------
    list of str
        The set's columns in its own order, for each channel that has all of them.

    Raises
    ------
    CellphenoError
        If there is no such set, or no channel has all of its features.

    References
    ----------
    .. [1] K. Huang and R. F. Murphy, BMC Bioinformatics 5:78 (2004).
       https://doi.org/10.1186/1471-2105-5-78

    Examples
    --------
    >>> from napari_cellpheno.features import FeatureSettings, declared_columns
    >>> columns = declared_columns(["GFP"], ["Cells"], FeatureSettings(families=["slf"]))
    >>> slf8 = feature_set([column.name for column in columns], "SLF8")
    >>> len(slf8), slf8[0]
    (32, 'Cells_SLF_ObjectSizeMean_GFP')
    """
    if name.upper() not in FEATURE_SETS:
        raise CellphenoError(f"There is no feature set {name!r}. Use {', '.join(FEATURE_SETS)}.")
    members = [f"_{_NAMES[number]}_" for number in FEATURE_SETS[name.upper()].split()]
    columns = dict.fromkeys(map(str, table))
    found = []
    for mask, _, channel in (c.partition(members[0]) for c in columns if members[0] in c):
        wanted = [mask + member + channel for member in members]
        if all(column in columns for column in wanted):
            found += wanted
    if not found:
        images = "3D stacks" if "SLF9" in members[0] else "2D images"
        needs_dna = any("_Dna" in member for member in members)
        dna = ", and a DNA channel beside the protein's" if needs_dna else ""
        raise CellphenoError(
            f"The features of {name} were not measured. They need {images}, the slf family{dna}."
        )
    return found
