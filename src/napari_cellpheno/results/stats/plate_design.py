"""What a plate map's columns mean: controls, treatments and doses, as labs write them."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, Self, TypeAlias

Role: TypeAlias = Literal["negative", "positive", "sample", "empty"]
ROLES: tuple[Role, ...] = ("negative", "positive", "sample", "empty")

_CONTROL = r"(controls?|ctrl|ctl|con)"
_ROLE_WORDS: dict[Role, re.Pattern[str]] = {
    "negative": re.compile(rf"neg(ative)?{_CONTROL}\d*|{_CONTROL}neg(ative)?"),
    "positive": re.compile(rf"pos(itive)?{_CONTROL}(\d*|cp|diverse|orf)|{_CONTROL}pos(itive)?"),
}
# These mean a role only in a column of roles: "positive" may as well describe a cell line.
_SHORT_ROLE_WORDS: dict[Role, re.Pattern[str]] = {
    "negative": re.compile(r"neg(ative)?\d*|nc"),
    "positive": re.compile(r"pos(itive)?\d*|pc"),
    "empty": re.compile(r"empty|blank|unused|nocells?"),
}
# In order: where a plate has both, the vehicle is the control and untreated wells are not.
_UNTREATED = (
    re.compile(
        rf"(\d*(dmso|vehicle|solvent)+\d*(only|alone|backfill|normali[sz]ation)?"
        rf"|(si|sh|sg)?(scrambled?|scr|nontargeting|ntc?))({_CONTROL})?\d*"
        rf"|(si|sh|sg){_CONTROL}\d*"
    ),
    re.compile(rf"(mock|untreated)({_CONTROL})?|{_CONTROL}"),
)
_SOLVENT_COLUMN = re.compile(r"(solvent|vehicle|diluent)(name)?")
_NO_TREATMENT = ("", "na", "nan", "none", "null", "-")
_ROLE_COLUMN = re.compile(rf"role|(well|pert|sample)?(type|role)|{_CONTROL}(type|status)?|content")
_TREATMENT_COLUMNS = (
    re.compile(r"(treatment|compound|cpd|drug|perturbation|perti?|gene|sirna|shrna|sgrna)s?"
               r"(name|symbol)?"),
    re.compile(r"(compound|cpd|drug|pert|gene|sirna)id|(broad)?sample(name|id)?|condition|content"
               r"|fluid(name)?"),
)  # fmt: skip
_DOSE_COLUMN = re.compile(r"concentration|(?<![a-z])(conc|dose|dosage)(?![a-z])|mol(es)?perlit")
_MASS_DOSE_COLUMN = re.compile(r"[mun]gperml")
_NOT_THE_DOSE = re.compile(r"stock|source|dmso|solvent|serum|cellconc|doseunit")
_UNIT_COLUMN = re.compile(r"((destination|dispensed|final|pert)?(conc(entration)?|dose))?units?")
_UNIT = r"[fpnuµμm]?(?:M|m(?:ol)?|g)(?:/[muµμ]?[lL])?"
_UNIT_IN_NAME = re.compile(rf"[\s_(\[]({_UNIT})[)\]]?$")
_SPELT_UNIT = re.compile(
    r"(?:^|[\W_])(?P<prefix>milli|micro|nano|pico|[mµμunp]?)"
    r"(?:(?P<molar>molar|mol(?:es)?[\W_]per[\W_]lit(?:er|re))|g[\W_]per[\W_]ml)"
)
_SPELT_PREFIXES = {"milli": "m", "micro": "µ", "nano": "n", "pico": "p"}
_DOSE = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)\s*(\D*)")
_PREFIXES = {"f": -15, "p": -12, "n": -9, "u": -6, "µ": -6, "μ": -6, "m": -3, "": 0}
_PREFIXED = re.compile(r"([fpnuµμm]?)(m|g/.+)")


def _key(words: str) -> str:
    """Text in lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]", "", words.casefold())


@lru_cache(maxsize=1 << 16)  # roles are worked out for every plate at each change of the model
def _signed_key(value: str) -> str:
    """A value's key with its sign spelt out, so that "Ctrl+" differs from "Ctrl"."""
    signed = re.sub(r"\+(ve)?", "pos", re.sub(r"[-−]ve\b", "neg", value.casefold()))
    return _key(signed) if _key(value) else ""


def roles_in(plate_map: Mapping[str, Mapping[str, str]]) -> dict[str, Role]:
    """The role of each well that a map (column -> well -> value) calls a control, or empty.

    Where it calls none a negative control, wells treated with DMSO or the like, or with
    nothing but their solvent, are.
    """
    roles: dict[str, Role] = {}
    role_columns = [name for name in plate_map if _ROLE_COLUMN.fullmatch(_key(name))]
    for name, by_well in plate_map.items():
        patterns = list(_ROLE_WORDS.items())
        if name in role_columns:
            patterns += _SHORT_ROLE_WORDS.items()
        for role, pattern in patterns:
            roles |= dict.fromkeys(_wells_matching(by_well, pattern), role)
    treatment = PlateDesign.of(plate_map).treatment
    searched = [*role_columns, treatment] if treatment else role_columns
    vehicle, untreated = (
        [_wells_matching(plate_map[name], pattern) for name in searched] for pattern in _UNTREATED
    )
    solvent_only = _solvent_only(plate_map)
    for wells in (*([*named, *solvent_only] for named in vehicle), *untreated):
        if "negative" not in roles.values():
            for well in wells:
                roles.setdefault(well, "negative")
    return roles


def _solvent_only(plate_map: Mapping[str, Mapping[str, str]]) -> list[str]:
    """The wells that name a solvent, and no treatment other than that and no dose of one."""
    solvents = next((v for n, v in plate_map.items() if _SOLVENT_COLUMN.fullmatch(_key(n))), {})
    design = PlateDesign.of(plate_map)
    treatments = [
        by_well
        for name, by_well in plate_map.items()
        if any(kind.fullmatch(_key(name)) for kind in _TREATMENT_COLUMNS)
    ]
    doses = plate_map[design.dose] if design.dose else {}
    if not (treatments or doses):  # it has its treatments under a heading that is not known
        return []

    def is_solvent_only(well: str, solvent: str) -> bool:
        given = {by_well.get(well, "").casefold() for by_well in treatments} - set(_NO_TREATMENT)
        is_dosed = design.amount(doses.get(well, ""))[0] > 0
        return given == {solvent} or not (given or is_dosed)

    return [
        well
        for well, solvent in solvents.items()
        if solvent.casefold() not in _NO_TREATMENT and is_solvent_only(well, solvent.casefold())
    ]


def _wells_matching(by_well: Mapping[str, str], pattern: re.Pattern[str]) -> list[str]:
    matching = {value for value in set(by_well.values()) if pattern.fullmatch(_signed_key(value))}
    return [well for well, value in by_well.items() if value in matching]


@dataclass(frozen=True)
class PlateDesign:
    """The plate-map columns that name each well's treatment, its dose and the dose's unit."""

    treatment: str | None
    dose: str | None
    unit: str | None

    @classmethod
    def of(cls, variables: Iterable[str]) -> Self:
        """Recognise the three columns by their names. Any may be None."""
        names = list(variables)
        unit = next((name for name in names if _UNIT_COLUMN.fullmatch(_key(name))), None)
        doses = (
            name
            for name in names
            if name != unit
            and not _NOT_THE_DOSE.search(_key(name))
            and (_DOSE_COLUMN.search(name.casefold()) or _DOSE_COLUMN.search(_key(name)))
        )
        treatments = (n for kind in _TREATMENT_COLUMNS for n in names if kind.fullmatch(_key(n)))
        by_mass = next((name for name in names if _MASS_DOSE_COLUMN.fullmatch(_key(name))), None)
        return cls(next(treatments, None), next(doses, by_mass), unit)

    @property
    def columns(self) -> list[str]:
        """The columns in which replicate wells agree."""
        return list(dict.fromkeys(filter(None, (self.treatment, self.dose, self.unit))))

    def amount(self, dose: str, unit: str = "") -> tuple[float, str]:
        """A dose such as "0.5" or "10 nM" as a number and a unit; NaN if it is no dose."""
        match = _DOSE.fullmatch(dose.strip())
        if not match:
            return math.nan, ""
        return float(match[1]), match[2] or unit or self.unit_in_name

    @property
    def unit_in_name(self) -> str:
        """The unit that the dose column's name states, as in "Dose (µM)" or "mmoles_per_liter"."""
        name = self.dose or ""
        if spelt := _SPELT_UNIT.search(name.lower()):
            prefix = _SPELT_PREFIXES.get(spelt["prefix"], spelt["prefix"])
            return prefix + ("M" if spelt["molar"] else "g/mL")
        symbol = _UNIT_IN_NAME.search(name)
        return symbol[1] if symbol else ""


def conversion(unit: str, into: str) -> float:
    """The factor that turns a dose in `unit` into `into`; NaN if they cannot be compared."""
    unit, into = (each.lower().replace("mol/l", "m") for each in (unit, into))
    if unit == into:
        return 1.0
    one, other = _PREFIXED.fullmatch(unit), _PREFIXED.fullmatch(into)
    if one and other and one[2] == other[2]:
        return 10.0 ** (_PREFIXES[one[1]] - _PREFIXES[other[1]])
    return math.nan
