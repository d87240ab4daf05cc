"""What can be done to a project with the findings of its study."""

from collections.abc import Sequence

import pandas as pd
from qtpy.QtWidgets import QWidget

from napari_cellpheno.project import Phenotype, Place, TrainingSet
from napari_cellpheno.study.result import Study
from napari_cellpheno.widgets.common.qt import button, column, combo_box, row, set_choices
from napari_cellpheno.widgets.window import show_dock
from napari_cellpheno.widgets.workbench import Workbench

_MAX_MISCLASSIFIED = 200
_TYPICAL_OF_EACH = 5


class StudyActions(QWidget):
    """Buttons that merge confused phenotypes, and open a study's cells in the gallery."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__()
        self._bench = bench
        self._session = bench.session
        self._merges: list[tuple[set[int], set[int]]] = []
        self._pairs: list[Sequence[Phenotype]] = []
        self._misclassified: list[Place] = []
        self._typical: list[Place] = []
        self.pair = combo_box()
        self.merge = button("Merge", self._merge, "The most confused phenotypes are listed first")
        self.undo = button("Undo", self._session.undo, "Take back the last change")
        self.misclassified = button(
            "Misclassified cells",
            lambda: self._show(self._misclassified),
            "Open in the gallery the cells that are wrong in 80% of runs, to check their labels",
        )
        self.typical = button(
            "Typical cells",
            lambda: self._show(self._typical),
            "Open in the gallery the most typical cells of each phenotype",
        )
        merging = row(self.pair, self.merge, self.undo, stretch=0)
        self.setLayout(column(row(self.misclassified, self.typical), merging))
        self._session.labels_changed.connect(self._offer_merges)

    def show_study(self, study: Study, examples: TrainingSet) -> None:
        """Offer the study's merges, and its misclassified and typical cells."""
        ids = {each.name: each.id for each in examples.phenotypes}
        self._merges = [
            ({ids[name] for name in left}, {ids[name] for name in right})
            for left, right in study.merges
        ]
        places = examples.places
        wrong = study.tables.get("misclassified", pd.DataFrame())
        typical = study.tables["typical"]
        self._misclassified = [places[at] for at in wrong.index.unique()[:_MAX_MISCLASSIFIED]]
        self._typical = [places[at] for at in typical.index[typical["rank"] <= _TYPICAL_OF_EACH]]
        self.misclassified.setText(f"Misclassified cells ({len(wrong.index.unique()):,})")
        self.misclassified.setVisible("misclassified" in study.tables)
        self.misclassified.setEnabled(bool(self._misclassified))
        self._offer_merges()

    def _offer_merges(self) -> None:
        """List the dendrogram's merges whose sides are each one of the present phenotypes."""
        self._pairs = []
        for left_ids, right_ids in self._merges[:-1]:  # the last would leave one phenotype
            left = [each for each in self._session.phenotypes if each.id in left_ids]
            right = [each for each in self._session.phenotypes if each.id in right_ids]
            if len(left) == len(right) == 1:
                self._pairs.append(left + right)
        set_choices(self.pair, ((f"{a.name} and {b.name}", None) for a, b in self._pairs))
        for part in (self.pair, self.merge):
            part.setEnabled(bool(self._pairs))

    def _merge(self) -> None:
        pair = self._pairs[self.pair.currentIndex()]
        rarer, commoner = sorted(pair, key=lambda phenotype: self._session.counts[phenotype.id])
        self._session.edit(
            lambda project: project.phenotypes.merge(rarer, commoner),
            lambda _: self._session.show_info(f"Merged {rarer.name} into {commoner.name}."),
        )

    def _show(self, places: list[Place]) -> None:
        show_dock(self._bench.viewer, "Gallery").show_places(places, "From the comparison")
