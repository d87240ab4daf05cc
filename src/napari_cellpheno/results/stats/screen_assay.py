"""The assay of a screen whose cells are at hand, and not just a table of its wells."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from napari_cellpheno.results.settings import ResultSettings
from napari_cellpheno.results.stats.assay import Assay
from napari_cellpheno.results.stats.counts import OUTSIDE_GATE, Tally
from napari_cellpheno.results.stats.metadata import many_plates


@dataclass(frozen=True, eq=False)
class ScreenAssay(Assay):
    """An `Assay` with the `tally` that its wells come from.

    The controls in the rows `unusable` taught the model, and no model could be fitted without them.
    """

    tally: Tally = field(kw_only=True)
    unusable: frozenset[int] = field(default=frozenset(), kw_only=True)

    @classmethod
    def of(
        cls,
        tally: Tally,
        settings: ResultSettings,
        *,
        recounted: Tally | None = None,
        held_out: Collection[int] = (),
        unusable: Collection[int] = (),
    ) -> Self:
        """The assay of a tally, or of one `recounted` with the wells `held_out` of training."""
        wells = (recounted or tally).readout_table()
        wells.loc[list(unusable), "Role"] = "empty"
        rows = frozenset(held_out)
        return cls(wells, tally.readouts, settings, rows, tally=tally, unusable=frozenset(unusable))

    @property
    def _unasked_flags(self) -> list[str]:
        """The flags that are tested though not asked for. The controls were not chosen for them."""
        return [] if self.settings.readouts else list(self.tally.flags)

    def quality(self) -> pd.DataFrame:
        """`Assay.quality`, without a Z′ for unfamiliar cells unless they are a chosen readout."""
        table = super().quality()
        return table[~table["Phenotype"].isin(self._unasked_flags)].reset_index(drop=True)

    def scores(self, by: Sequence[str] = ()) -> pd.DataFrame:
        """`Assay.scores`. Fewer unfamiliar cells are no hit, since labelling brings that about."""
        table = super().scores(by)
        table["Hit"] &= ~table["Phenotype"].isin(self.tally.flags) | (table["ZScore"] > 0)
        return table

    def groups(self, by: Sequence[str] = ()) -> pd.DataFrame:
        """`Tally.groups` without the plates that failed. By default the groups are treatments."""
        failed = np.zeros(len(self.wells), bool)
        for readout in self.readouts if many_plates(self.wells) else ():
            if readout.phenotype not in self._unasked_flags:
                failed |= self.scored(readout).wells["LeftOut"].to_numpy()
        without = np.flatnonzero(failed).tolist()
        return self.tally.groups(by or self.treatment_columns, without=without)

    def notes(self) -> list[str]:
        """What was done to the screen, and what limits these results, with the remedies."""
        notes = super().notes()
        if gate := self.tally.restricted_to:
            outside = self.tally.field_metadata[OUTSIDE_GATE].sum()
            notes.append(f'Only cells in the gate "{gate}" are counted: {outside:,} are outside.')
        if self.unusable:
            notes.append(
                f"{self.names_of(sorted(self.unusable))} cannot serve as controls: the model "
                "learnt from them, and cannot be fitted without them. Label each phenotype in more "
                "wells."
            )
        return notes
