"""The columns that a choice of settings gives, and the steps that measure them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.features.context import FeatureRequest
from napari_cellpheno.features.measurement import (
    FeatureColumn,
    FieldMeasurement,
    Measurement,
    ObjectMeasurement,
    Scope,
)
from napari_cellpheno.features.registry import FAMILIES, applicable
from napari_cellpheno.features.settings import FeatureSettings


class Step(NamedTuple):
    """The measurements that are made together for one mask."""

    mask: str
    of_objects: Sequence[ObjectMeasurement]
    object_columns: Sequence[FeatureColumn]
    of_field: Sequence[FieldMeasurement]
    field_columns: Sequence[FeatureColumn]


def declared_columns(
    channels: Iterable[str],
    masks: Iterable[str],
    settings: FeatureSettings | None = None,
    *,
    ndim: int = 2,
    dna: str | None = None,
) -> list[FeatureColumn]:
    """List the columns that `measure_cells` would give, without measuring anything.

    Parameters
    ----------
    channels
        The names of the channels, in order.
    masks
        The names of the masks, in order, such as "Nuclei" and "Cells".
    settings
        The families and their parameters; the defaults unless given.
    ndim
        2 for (y, x) images, or 3 for (z, y, x) stacks.
    dna
        The name of the DNA channel, as for `measure_cells`.

    Returns
    -------
    list of FeatureColumn
        In the table's order: each column's `name`, and the `channels` that it reads.

    Raises
    ------
    CellphenoError
        If `measure_cells` would refuse these names or settings.

    Examples
    --------
    >>> settings = FeatureSettings(families=["correlation"])
    >>> [column] = declared_columns(["DNA", "Actin"], ["Cells"], settings)
    >>> column.name
    'Cells_Correlation_Correlation_DNA_Actin'
    >>> column.channels
    ('DNA', 'Actin')
    """
    request = checked_request(channels, masks, settings or FeatureSettings(), ndim, dna)
    return columns_of(plan_steps(request))


def checked_request(
    channels: Iterable[str],
    masks: Iterable[str],
    settings: FeatureSettings,
    ndim: int,
    dna: str | None,
) -> FeatureRequest:
    """What is to be measured, or a refusal if no field could be measured so."""
    channels = tuple(channels)
    masks = tuple(masks)
    require_masks(masks)
    if ndim not in (2, 3):
        raise CellphenoError(f"Features are measured in 2D or 3D, not in {ndim}D. Give 2 or 3.")
    families = tuple(applicable(settings.families, ndim))
    known = ", ".join(f"{number} ({name})" for number, name in enumerate(channels, 1))
    if dna is not None and dna not in channels:
        raise CellphenoError(f"There is no DNA channel named {dna!r}. Name one of: {known}.")
    highest = max(settings.pattern_channels, default=0)
    if highest > len(channels):
        raise CellphenoError(
            f"There is no channel {highest} to measure patterns in. Choose among: {known}."
        )
    return FeatureRequest(channels, masks, ndim, dna, families, settings)


def require_masks(names: Sequence[str]) -> None:
    """Refuse to measure without a mask."""
    if not names:
        raise CellphenoError("There is no mask to measure. Segment the cells first.")


@lru_cache(maxsize=16)  # every field of a plate makes the same request
def plan_steps(request: FeatureRequest) -> tuple[Step, ...]:
    """The steps in the order of their columns: one for each mask, then the compartments."""
    chosen = dict.fromkeys(each for name in request.families for each in FAMILIES[name].load())

    def step(mask: str, *scopes: Scope) -> Step:
        due = [each for each in chosen if each.scope in scopes and request.ndim in each.ndims]
        of_objects = [each for each in due if isinstance(each, ObjectMeasurement)]
        of_field = [each for each in due if isinstance(each, FieldMeasurement)]
        return Step(
            mask,
            of_objects,
            _columns(mask, of_objects, request),
            of_field,
            _columns(mask, of_field, request),
        )

    steps = []
    for mask in request.masks:
        if mask == "Cells" or "Cells" not in request.masks:
            steps.append(step(mask, Scope.EVERY_MASK, Scope.WHOLE_CELLS))
        else:
            steps.append(step(mask, Scope.EVERY_MASK))
    if "Nuclei" in request.masks and "Cells" in request.masks:
        steps.append(step("Cells", Scope.COMPARTMENTS))
    _refuse_duplicates(columns_of(steps))
    return tuple(steps)


def columns_of(steps: Iterable[Step]) -> list[FeatureColumn]:
    """The columns of the table that these steps fill."""
    return [column for step in steps for column in (*step.object_columns, *step.field_columns)]


def _columns(
    mask: str, measurements: Iterable[Measurement], request: FeatureRequest
) -> list[FeatureColumn]:
    return [
        FeatureColumn(f"{mask}_{column.name}", column.channels)
        for measurement in measurements
        for column in measurement.columns(request)
    ]


def _refuse_duplicates(columns: Iterable[FeatureColumn]) -> None:
    for name, count in Counter(column.name for column in columns).items():
        if count > 1:
            raise CellphenoError(
                f"Two features would both be named {name!r}. "
                "Rename a channel or mask so that no name is two others joined by an underscore."
            )
