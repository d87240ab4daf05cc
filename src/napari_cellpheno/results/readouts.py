"""Readouts: the numbers that stand for a well, their names, and those that a screen offers."""

import difflib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self, TypeAlias

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.wording import first_few

Statistic: TypeAlias = Literal["Mean", "Median"]
STATISTICS: tuple[Statistic, ...] = ("Mean", "Median")

CONTRAST = "Cells_Compartments_MeanContrast_"
RATIO = "Cells_Compartments_MeanRatio_"
"""The nucleus-to-cytoplasm ratio of a channel, which is derived from its `CONTRAST`."""

# A ratio has a long tail, from cells with next to no cytoplasm, so it takes the median.
_USUAL: tuple[tuple[str, str, Statistic], ...] = (
    (RATIO + "(.+)", r"nucleus-to-cytoplasm ratio of \1", "Median"),
    ("Nuclei_Intensity_MeanIntensity_(.+)", r"nuclear intensity of \1", "Mean"),
    ("Nuclei_Intensity_IntegratedIntensity_(.+)", r"total nuclear intensity of \1", "Mean"),
    ("Cytoplasm_Intensity_MeanIntensity_(.+)", r"cytoplasmic intensity of \1", "Mean"),
    ("Cells_Intensity_MeanIntensity_(.+)", r"cell intensity of \1", "Mean"),
    ("Nuclei_Spots_Count_(.+)", r"\1 foci per nucleus", "Mean"),
    ("Cells_Spots_Count_(.+)", r"\1 spots per cell", "Mean"),
    ("Cells_Micronuclei_Count", "micronuclei per cell", "Mean"),
    ("Cells_Micronuclei_Present", "frequency of cells with micronuclei", "Mean"),
    ("Cells_([^_]+)_Count", r"\1 per cell", "Mean"),
    ("Nuclei_AreaShape_(Area|Volume)", r"nuclear \1", "Mean"),
    ("Cells_AreaShape_(Area|Volume)", r"cell \1", "Mean"),
    ("Nuclei_AreaShape_FormFactor", "nuclear roundness", "Mean"),
    ("Cells_AreaShape_FormFactor", "cell roundness", "Mean"),
)


class Readout(NamedTuple):
    """One number for each well.

    `feature` is what a mean or median is of or, for the kind "Column", a column of the user's own
    table. `phenotype` is what is counted, or the cells to which a mean or median is confined.

    >>> Readout("Median", "Nuclei_AreaShape_Area", "mitotic").name
    'Median_Nuclei_AreaShape_Area_in_mitotic'
    """

    kind: Literal["Cells", "Count", "Fraction", "Mean", "Median", "Column"]
    feature: str = ""
    phenotype: str = ""

    @classmethod
    def called(cls, name: str, phenotype: str = "") -> Self:
        """The readout that has a `name`. That of a mean or median may end in its `phenotype`."""
        kind, _, rest = name.partition("_")
        if name == "Cells":
            return cls("Cells")
        if rest and kind in ("Count", "Fraction"):
            return cls("Count" if kind == "Count" else "Fraction", phenotype=rest)
        if rest and kind in STATISTICS:
            feature = rest.removesuffix(f"_in_{phenotype}") if phenotype else rest
            return cls("Mean" if kind == "Mean" else "Median", feature, phenotype)
        return cls("Column", name)

    @property
    def name(self) -> str:
        """Its column in a table of wells."""
        match self.kind:
            case "Cells":
                return "Cells"
            case "Column":
                return self.feature
            case "Count" | "Fraction":
                return f"{self.kind}_{self.phenotype}"
        return f"{self.kind}_{self.feature}" + (f"_in_{self.phenotype}" if self.phenotype else "")

    @property
    def title(self) -> str:
        """Its name for people, such as "Mean nuclear area"."""
        match self.kind:
            case "Cells":
                return "Cell count"
            case "Column":
                return self.feature
            case "Count" | "Fraction":
                return f"{self.kind} of {self.phenotype}"
        usual = usual_name(self.feature)
        within = f" in {self.phenotype}" if self.phenotype else ""
        return f"{self.kind} {usual[0] if usual else self.feature}{within}"

    @property
    def is_count(self) -> bool:
        """Whether it grows with the number of fields."""
        return self.kind in ("Cells", "Count")


CELL_COUNT = Readout("Cells")


def usual_name(feature: str) -> tuple[str, Statistic] | None:
    """A common feature's usual name, and the statistic that suits it."""
    for pattern, name, statistic in _USUAL:
        if match := re.fullmatch(pattern, feature):
            words = match.expand(name)
            return words.lower() if "AreaShape" in pattern else words, statistic
    return None


def _key(text: str) -> str:
    """A name without regard to case, spaces or underscores."""
    return re.sub(r"[\s_-]", "", text.casefold())


@dataclass(frozen=True)
class ReadoutChoices:
    """The readouts that a screen's features and phenotypes allow.

    `flags` name the kinds of cell that are counted beside the phenotypes, whatever their phenotype.
    So do `gates`, which have every readout that a phenotype has.

    >>> choices = ReadoutChoices(("Nuclei_AreaShape_Area",), ("mitotic", "interphase"))
    >>> choices.find("nuclear area").name
    'Mean_Nuclei_AreaShape_Area'
    """

    measured: tuple[str, ...]
    phenotypes: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    gates: tuple[str, ...] = ()

    @property
    def populations(self) -> tuple[str, ...]:
        """The phenotypes and the gates."""
        return self.phenotypes + self.gates

    @property
    def features(self) -> list[str]:
        """The measured features, and those that are derived from them."""
        contrasts = (name for name in self.measured if name.startswith(CONTRAST))
        return [*(RATIO + name.removeprefix(CONTRAST) for name in contrasts), *self.measured]

    def defaults(self) -> list[Readout]:
        """The fraction of each phenotype, gate and flag; without two phenotypes, the cell count."""
        if len(self.phenotypes) < 2:
            return [*(Readout("Fraction", phenotype=name) for name in self.gates), CELL_COUNT]
        return [Readout("Fraction", phenotype=name) for name in (*self.populations, *self.flags)]

    def common(self) -> list[Readout]:
        """The fractions, the cell count, and the measurements that have a usual name."""
        named = ((feature, usual_name(feature)) for feature in self.features)
        measurements = [Readout(usual[1], feature) for feature, usual in named if usual]
        return list(dict.fromkeys([*self.defaults(), CELL_COUNT, *measurements]))

    def phenotype_in(self, name: str) -> str:
        """The phenotype to which the name of a mean or median confines it, or ""."""
        return max(
            (each for each in self.populations if name.endswith(f"_in_{each}")), key=len, default=""
        )

    def find(self, text: str) -> Readout:
        """The readout with a name or a title, in any case."""
        # Confining every feature to every phenotype would make a needlessly long list.
        within = [name for name in self.populations if _key(text).endswith("in" + _key(name))]
        known = self._by_name(["", *within])
        if found := known.get(text) or {_key(name): each for name, each in known.items()}.get(
            _key(text)
        ):
            return found
        raise CellphenoError(f'There is no readout "{text}". {self._remedy(text, known)}')

    def _by_name(self, within: Iterable[str]) -> dict[str, Readout]:
        """Readouts by every name that they answer to."""
        readouts = [CELL_COUNT]
        for name in (*self.populations, *self.flags):
            readouts += [Readout("Fraction", phenotype=name), Readout("Count", phenotype=name)]
        short = {}
        for phenotype in within:
            for feature in self.features:
                readouts += [Readout(kind, feature, phenotype) for kind in STATISTICS]
                if usual := usual_name(feature):
                    readout = Readout(usual[1], feature, phenotype)
                    short[readout.title.removeprefix(f"{readout.kind} ")] = readout
        titles = {each.title: each for each in readouts}
        return short | titles | {each.name: each for each in readouts}

    def _remedy(self, text: str, known: Mapping[str, Readout]) -> str:
        if _key(text).startswith(("fraction", "count")):
            if not self.populations:
                return "Phenotypes need a model. Train one: `cellpheno train PROJECT --final`."
            return f"The phenotypes that are counted are {first_few(self.populations, 20)}."
        alike = [name for name in known if _key(text) in _key(name)]
        alike = alike or difflib.get_close_matches(text, known)
        hint = f"Did you mean {first_few(alike, 3)}? " if alike else ""
        return f"{hint}`cellpheno readouts PROJECT` lists them."
