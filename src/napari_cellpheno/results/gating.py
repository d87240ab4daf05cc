"""The conditions that gates are made of: thresholds on one feature, and regions drawn on two."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.results.feature_names import everyday_name

Values: TypeAlias = Mapping[str, NDArray[np.float32]]
"""Some cells' features, by name."""

_COMPARISON = re.compile(r"\s*(<=?|>=?)\s*")


@dataclass(frozen=True)
class Threshold:
    """The cells whose feature is at least `low` and below `high`. An undefined value is outside.

    Parameters
    ----------
    feature : str
        Its column, or its everyday name.
    low, high : float, optional
        One of them may be left out.

    Examples
    --------
    >>> Threshold("area", low=2).holds({"area": np.array([1, 2, 3, np.nan])}).tolist()
    [False, True, True, False]
    """

    feature: str
    low: float | None = None
    high: float | None = None

    def __post_init__(self) -> None:
        limits = [limit for limit in (self.low, self.high) if limit is not None]
        name = everyday_name(self.feature)
        if not limits or not all(map(math.isfinite, limits)):
            raise CellphenoError(f"Give a number as the lower or the upper limit of {name}.")
        if len(limits) == 2 and limits[0] >= limits[1]:
            raise CellphenoError(f"The lower limit of {name} must be below its upper limit.")
        for side in ("low", "high"):  # NumPy's numbers cannot be stored as JSON
            if (limit := getattr(self, side)) is not None:
                object.__setattr__(self, side, float(limit))

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a comparison such as "nuclear area > 300" or "100 <= nuclear area < 300".

        Parameters
        ----------
        text : str
            Numbers have a decimal point, and no commas.
        """
        terms = _COMPARISON.split(text.replace("≥", ">=").replace("≤", "<=").strip())
        numbers = list(map(_number, terms[::2]))
        at = numbers.index(None) if numbers.count(None) == 1 else -9
        limits: dict[str, float] = {}
        for position, number in enumerate(numbers):
            if number is not None and abs(position - at) == 1:
                sign = terms[position + at]
                side = "low" if sign.startswith(">") == (position > at) else "high"
                # Features are float32, in which "above x" is "at least the next number after x".
                if sign.endswith("=") != (side == "low"):
                    number = float(np.nextafter(np.float32(number), np.float32(np.inf)))
                limits[side] = number
        if not limits or len(limits) != len(numbers) - 1:
            raise CellphenoError(
                f'Cannot read "{text}" as a condition. Write it like "nuclear area > 300" or '
                '"0.1 < nuclear intensity of DNA < 0.5".'
            )
        return cls(terms[2 * at], **limits)

    @property
    def features(self) -> tuple[str, ...]:
        return (self.feature,)

    def with_features(self, find: Callable[[str], str]) -> Self:
        """A copy with the feature that `find` gives for its own."""
        return replace(self, feature=find(self.feature))

    def holds(self, values: Values) -> NDArray[np.bool_]:
        """Which cells meet it, from their features by name."""
        column = values[self.feature]
        inside = ~np.isnan(column)
        if self.low is not None:
            inside &= column >= self.low
        if self.high is not None:
            inside &= column < self.high
        return np.asarray(inside)

    def __str__(self) -> str:
        low, high = (
            "" if limit is None else _comparison(limit, is_low=is_low)
            for limit, is_low in ((self.low, True), (self.high, False))
        )
        return f"{everyday_name(self.feature)} {' and '.join(filter(None, (low, high)))}"


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _comparison(limit: float, *, is_low: bool) -> str:
    """A limit as it was typed: the number just after 300 stands for "> 300" or "≤ 300"."""
    before = np.nextafter(np.float32(limit), np.float32(-np.inf))
    if np.float32(f"{before:g}") == before and float(f"{limit:g}") != limit:
        return f"{'>' if is_low else '≤'} {before:g}"
    return f"{'≥' if is_low else '<'} {limit:g}"


@dataclass(frozen=True)
class Region:
    """The cells inside a polygon on a scatter plot. An undefined value is outside.

    Parameters
    ----------
    x, y : str
        The two features, by column or everyday name.
    corners : sequence of (x, y)
        At least three, in the features' own units.
    log_x, log_y : bool
        Whether the sides are straight on a logarithmic axis.

    Examples
    --------
    >>> triangle = Region("a", "b", ((0, 0), (4, 0), (0, 4)))
    >>> triangle.holds({"a": np.array([1, 3]), "b": np.array([1, 3])}).tolist()
    [True, False]
    """

    x: str
    y: str
    corners: tuple[tuple[float, float], ...]
    log_x: bool = False
    log_y: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "corners", tuple((float(x), float(y)) for x, y in self.corners))
        if len(set(self.corners)) < 3 or not np.isfinite(self._polygon()).all():
            raise CellphenoError(
                "A region needs three corners or more, all above 0 on a logarithmic axis."
            )

    @property
    def features(self) -> tuple[str, ...]:
        return self.x, self.y

    def with_features(self, find: Callable[[str], str]) -> Self:
        """A copy with the features that `find` gives for its own."""
        return replace(self, x=find(self.x), y=find(self.y))

    def _polygon(self) -> NDArray[np.float64]:
        x, y = np.array(self.corners).T
        return np.column_stack([on_axis(x, self.log_x), on_axis(y, self.log_y)])

    def outline(self) -> dict[str, NDArray[np.float64]]:
        """Points along its sides, by feature: enough to draw it on axes that bend them."""
        polygon = self._polygon()
        steps = np.linspace(polygon, np.roll(polygon, -1, axis=0), 8, axis=1).reshape(-1, 2)
        axes = zip(self.features, steps.T, (self.log_x, self.log_y), strict=True)
        return {feature: 10**along if log else along for feature, along, log in axes}

    def holds(self, values: Values) -> NDArray[np.bool_]:
        """Which cells meet it, from their features by name."""
        x, y = on_axis(values[self.x], self.log_x), on_axis(values[self.y], self.log_y)
        polygon = self._polygon()
        (left, bottom), (right, top) = polygon.min(axis=0), polygon.max(axis=0)
        inside = (x >= left) & (x <= right) & (y >= bottom) & (y <= top)
        rows = np.flatnonzero(inside)
        start, end = polygon[:, :, None], np.roll(polygon, 1, axis=0)[:, :, None]
        # The even-odd rule. Matplotlib's own test would hold the GIL, and so stall the window.
        for block in np.array_split(rows, 1 + len(rows) * len(polygon) // 500_000):
            across, up = x[block], y[block]
            spans = (start[:, 1] > up) != (end[:, 1] > up)
            side = (across - start[:, 0]) * (end[:, 1] - start[:, 1])
            side -= (up - start[:, 1]) * (end[:, 0] - start[:, 0])
            crosses = spans & ((side < 0) == (end[:, 1] > start[:, 1]))
            inside[block] = np.logical_xor.reduce(crosses, axis=0)
        return np.asarray(inside)

    def __str__(self) -> str:
        return f"a region of {everyday_name(self.y)} against {everyday_name(self.x)}"


Condition: TypeAlias = Threshold | Region


def on_axis(values: NDArray[Any], log: bool) -> NDArray[Any]:
    """Values as an axis spaces them. On a logarithmic one, those not above 0 are not finite."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log10(values) if log else values


def stored(conditions: Iterable[Condition]) -> list[dict[str, Any]]:
    """Conditions as plain values, for JSON."""
    return [asdict(condition) for condition in conditions]


def restored(conditions: Iterable[dict[str, Any]]) -> tuple[Condition, ...]:
    """The conditions that `stored` gave."""
    return tuple(Region(**each) if "corners" in each else Threshold(**each) for each in conditions)
