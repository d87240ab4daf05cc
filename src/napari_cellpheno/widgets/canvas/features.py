"""The `features` of layers, which napari's table, its writers and other plugins read."""

from typing import Any

import numpy as np
import pandas as pd
from napari.layers import Labels
from qtpy.QtCore import QObject, QTimer

from napari_cellpheno.results.stats.calls import unsure_name
from napari_cellpheno.widgets.state.field_view import FieldView
from napari_cellpheno.widgets.state.live_model import Overlay

MY_LABEL = "My label"

_ADDED = "cellpheno_columns"
"""The key in a layer's metadata that lists the columns of its table which are the plugin's."""

_PAUSE_MS = 150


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


class FeatureTables(QObject):
    """Writes layers' tables: the calls at once, and the measurements after a short pause.

    napari takes tens of milliseconds to accept hundreds of columns, which no click should wait for.
    """

    def __init__(self) -> None:
        super().__init__()
        self._written: dict[Any, tuple[FieldView, pd.DataFrame, pd.DataFrame]] = {}
        self._waiting: dict[Any, None] = {}
        self._pause = QTimer(self)
        self._pause.setSingleShot(True)
        self._pause.setInterval(_PAUSE_MS)
        self._pause.timeout.connect(self._add_measurements)

    @property
    def busy(self) -> bool:
        """Whether some table still lacks its measurements."""
        return bool(self._waiting)

    def forget(self) -> None:
        """Let go of all layers. Their tables stay."""
        self._written, self._waiting = {}, {}

    def clear(self, layer: Any) -> None:
        """Take the plugin's columns from a layer's table."""
        self._waiting.pop(layer, None)
        if self._written.pop(layer, None):
            _assign(layer, pd.DataFrame())

    def write(self, layer: Any, view: FieldView, table: pd.DataFrame) -> None:
        """Give a layer rows of a `calls_table`, whose own index is the rows of `view.cells`."""
        before_view, before, held = self._written.get(layer, (None, table, None))
        if before_view is view and held is layer.features and before.index.equals(table.index):
            changed = [name for name in table if not table[name].equals(before[name])]
            if not changed:
                return
            if len(held) == len(table) and layer.metadata[_ADDED][: table.shape[1]] == [*table]:
                for name in changed:
                    held[name] = table[name].to_numpy()
                self._written[layer] = view, table, held
                layer.events.features()
                return
        _assign(layer, table)
        self._written[layer] = view, table, layer.features
        self._waiting[layer] = None
        self._pause.start()

    def _add_measurements(self) -> None:
        if self._waiting:
            layer = next(iter(self._waiting))
            del self._waiting[layer]
            view, table, _ = self._written[layer]
            assert view.cells is not None
            known = pd.DataFrame(view.cells.values, columns=list(view.cells.columns))
            known = known.drop(columns=table.columns, errors="ignore").reindex(table.index)
            _assign(layer, pd.concat([table, known], axis=1))
            self._written[layer] = view, table, layer.features
            self._pause.start()


def _assign(layer: Any, ours: pd.DataFrame) -> None:
    """Replace the plugin's columns of a layer's table. Others' columns of a Labels layer stay."""
    present = layer.features
    theirs = present.drop(columns=layer.metadata.get(_ADDED, []), errors="ignore")
    if not isinstance(layer, Labels) or theirs.columns.empty:
        layer.metadata[_ADDED] = list(ours)
        layer.features = ours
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
    layer.features = pd.concat([theirs, ours], axis=1)
