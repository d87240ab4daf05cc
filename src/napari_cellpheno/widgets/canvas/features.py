"""The `features` of layers, which napari's table, its writers and other plugins read."""

from contextlib import nullcontext
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from napari.layers import Labels, Points

from napari_cellpheno.results.stats.calls import unsure_name
from napari_cellpheno.widgets.state.field_view import FieldView
from napari_cellpheno.widgets.state.live_model import Overlay

MY_LABEL = "My label"

_ADDED = "cellpheno_columns"
"""The key in a layer's metadata that lists the columns of its table which are the plugin's."""


def calls_table(
    view: FieldView, overlay: Overlay | None, threshold: float, labels: list[str]
) -> pd.DataFrame:
    """A row for each cell of a measured field, with the name of its label in `labels`.

    napari finds a cell's row by `index`, and most plugins by `label`.
    """
    assert view.cells is not None
    numbers = view.cells.numbers
    called, confidence = np.full(len(numbers), ""), np.full(len(numbers), np.nan, np.float32)
    if overlay:
        names = [phenotype.name for phenotype in overlay.model.phenotypes]
        named = np.array([*names, unsure_name(names)])
        called = np.where(
            overlay.classified, named.take(overlay.calls.at(threshold), mode="clip"), ""
        )
        confidence = np.where(overlay.classified, overlay.calls.confidence, confidence)
    columns = {"Phenotype": called, "Confidence": confidence, MY_LABEL: np.array(labels, str)}
    return pd.DataFrame({"index": numbers, "label": numbers, **columns, "Field": str(view.field)})


class FeatureTables:
    """Writes layers' tables of calls and measurements, unless they would stay as they are."""

    def __init__(self) -> None:
        self._written: dict[Any, tuple[FieldView, pd.DataFrame, pd.DataFrame]] = {}

    def forget(self) -> None:
        """Let go of all layers. Their tables stay."""
        self._written = {}

    def clear(self, layer: Any) -> None:
        """Take the plugin's columns from a layer's table."""
        if self._written.pop(layer, None):
            _assign(layer, pd.DataFrame())

    def write(self, layer: Any, view: FieldView, table: pd.DataFrame) -> None:
        """Give a layer rows of a `calls_table`, whose own index is the rows of `view.cells`."""
        assert view.cells is not None
        before_view, before, held = self._written.get(layer, (None, table, None))
        if not (before_view is view and held is layer.features and before.equals(table)):
            known = pd.DataFrame(view.cells.values, columns=_as_index(view.cells.columns))
            known = known.drop(columns=table.columns, errors="ignore").reindex(table.index)
            _assign(layer, pd.concat([table, known], axis=1))
            self._written[layer] = view, table, layer.features


_as_index = lru_cache(maxsize=1)(pd.Index)


def _set_features(layer: Any, table: pd.DataFrame) -> None:
    """Set a layer's `features`.

    napari makes each column's default value by itself, which for a thousand would stall the window
    at every click. So the measurements go straight into its table, where that is as expected.
    """
    store = getattr(layer, "_feature_table", None)
    if not (hasattr(store, "_values") and hasattr(store, "_defaults")):
        layer.features = table
        return
    assert store is not None
    table = table.reset_index(drop=True)
    is_measured = (table.dtypes == np.float32).to_numpy()
    # Points that have no text would still redraw the canvas for it.
    text = layer.text.events.blocker_all() if _has_blank_text(layer) else nullcontext()
    with text, layer.events.features.blocker(), layer.events.properties.blocker():
        layer.features = table.loc[:, ~is_measured]
    last = table.loc[:, is_measured].reindex([len(table) - 1]).reset_index(drop=True)
    store._values, store._defaults = table, pd.concat([store._defaults, last], axis=1)
    layer.events.properties()
    layer.events.features()


def _has_blank_text(layer: Any) -> bool:
    return isinstance(layer, Points) and not any(np.ravel(layer.text.values))


def _assign(layer: Any, ours: pd.DataFrame) -> None:
    """Replace the plugin's columns of a layer's table. Others' columns of a Labels layer stay."""
    present = layer.features
    theirs = present.drop(columns=layer.metadata.get(_ADDED, []), errors="ignore")
    if not isinstance(layer, Labels) or theirs.columns.empty:
        layer.metadata[_ADDED] = list(ours)
        _set_features(layer, ours)
        return
    key = next((name for name in ("index", "label") if name in theirs or name in present), None)
    numbers = pd.Index(present[key] if key else present.index)  # with neither, napari's own rule
    if not numbers.is_unique:
        return  # a table of several planes, which one field's rows cannot be matched to
    if not ours.columns.empty:
        ours = ours.set_axis(pd.Index(ours["index"].to_numpy()))
        ours = ours.reindex(numbers.append(ours.index.difference(numbers)))
        ours = ours.assign(index=ours.index, label=ours.index)
        keys = [name for name in ("index", "label") if name in theirs]
        theirs = theirs.set_axis(numbers).reindex(ours.index).assign(**ours[keys])
        ours = ours.drop(columns=keys).rename(columns={n: f"{n} (CellPheno)" for n in theirs})
    else:
        ours = present[[key] if key and key not in theirs else []]
    layer.metadata[_ADDED] = list(ours)
    _set_features(layer, pd.concat([theirs, ours], axis=1))
