"""The Results dock's choice of readout. It is stored in the project."""

from qtpy.QtWidgets import QWidget

from napari_cellpheno.results.readouts import STATISTICS, Readout, ReadoutChoices
from napari_cellpheno.widgets.common.qt import combo_box, row, searchable, set_choices, text
from napari_cellpheno.widgets.state.live_model import Learning


class ReadoutPicker(QWidget):
    """The usual readouts and then every feature, and the cells that a mean or median is over."""

    def __init__(self, learning: Learning) -> None:
        super().__init__()
        self._learning = learning
        self._listed: object = None
        self._offered: list[tuple[Readout, ...]] = []
        self.readout = searchable(combo_box())
        self.readout.setToolTip("What wells are compared by. Type to search the features.")
        self.cells = combo_box()
        self.cells.setMinimumContentsLength(9)
        self.cells.hide()
        self.setLayout(row(text("Readout", wrap=False), self.readout, self.cells, stretch=1))
        self.readout.activated.connect(self._store)
        self.cells.activated.connect(self._store)

    def show_choices(self, choices: ReadoutChoices) -> None:
        """List what a screen allows, and select what its project stores."""
        names = self._learning.result_settings.readouts
        if self._listed == (choices, names):
            return
        self._listed = choices, names
        stored = tuple(Readout.called(name, choices.phenotype_in(name)) for name in names)
        within = stored[0].phenotype if len(stored) == 1 and stored[0].kind in STATISTICS else ""
        if within:
            stored = (stored[0]._replace(phenotype=""),)
        every = (Readout(kind, feature) for feature in choices.features for kind in STATISTICS)
        counts = (Readout("Count", phenotype=name) for name in choices.populations)
        single = [(readout,) for readout in (*choices.common(), *counts, *every)]
        usual = [()] if len(choices.defaults()) > 1 else []
        self._offered = list(dict.fromkeys([*usual, *single, stored or single[0]]))
        usual_title = "Fraction of each phenotype" + (" and gate" if choices.gates else "")
        self.readout.clear()
        self.readout.addItems(
            " and ".join(each.title for each in readouts) or usual_title
            for readouts in self._offered
        )
        self.readout.setCurrentIndex(self._offered.index(stored) if stored else 0)
        if typed := self.readout.lineEdit():
            typed.setCursorPosition(0)  # show the start of a long name
        phenotypes = ((f"in {name}", name) for name in choices.populations)
        set_choices(self.cells, [("in all cells", ""), *phenotypes])
        self.cells.setCurrentIndex(max(self.cells.findData(within), 0))
        self.cells.setVisible(self._is_statistic and bool(choices.populations))

    @property
    def _is_statistic(self) -> bool:
        chosen = self._offered[self.readout.currentIndex()]
        return len(chosen) == 1 and chosen[0].kind in STATISTICS

    def _store(self) -> None:
        chosen = self._offered[self.readout.currentIndex()]
        if self._is_statistic:
            chosen = (chosen[0]._replace(phenotype=self.cells.currentData()),)
        names = tuple(readout.name for readout in chosen)
        self._learning.change_results(lambda results: results.configure(readouts=names))
