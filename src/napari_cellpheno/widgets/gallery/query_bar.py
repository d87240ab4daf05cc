"""The gallery's question: which cells, from where, and how many."""

from collections.abc import Callable

from qtpy.QtWidgets import QWidget

from napari_cellpheno.project import FieldRecord, Phenotype, Place
from napari_cellpheno.project.models.queries import Fetch, Request
from napari_cellpheno.widgets.common.qt import chooser, row, set_choices
from napari_cellpheno.widgets.state.session import Session

_COUNTS = (25, 50, 100, 200)


class FetchBar(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.kind, self.where, self.count = chooser(), chooser(), chooser()
        self.phenotypes = chooser(), chooser()
        set_choices(self.kind, ((kind.value, kind) for kind in Fetch))
        set_choices(self.count, ((f"{count} cells", count) for count in _COUNTS), default=1)
        self.kind.setMaxVisibleItems(len(Fetch))
        layout = row(self.kind, *self.phenotypes, self.where, self.count)
        for index, share in enumerate((3, 2, 2, 2, 1)):
            layout.setStretch(index, share)
        self.setLayout(layout)
        self.kind.currentIndexChanged.connect(self._list_phenotypes)
        session.labels_changed.connect(self._list_phenotypes)
        session.fields_changed.connect(self._list_places)
        self._listed: object = None
        self._list_phenotypes()
        self._list_places()

    def _list_phenotypes(self) -> None:
        kind = self.kind.currentData()
        if self._listed == (listed := (kind, self._session.phenotypes)):
            return
        self._listed = listed
        choices: list[tuple[str, object]] = [(each.name, each) for each in self._session.phenotypes]
        choices = [("of any phenotype", None), *choices] if kind is Fetch.LABELLED else choices
        for index, box in enumerate(self.phenotypes):
            set_choices(box, choices, default=index)
            box.setVisible(index < kind.phenotypes_needed + (kind is Fetch.LABELLED))

    def _list_places(self) -> None:
        session = self._session

        def shown(*names: str) -> Callable[[FieldRecord], bool]:
            return lambda field: (
                session.view is not None
                and all(getattr(field, name) == getattr(session.view.field, name) for name in names)
            )

        choices: list[tuple[str, object]] = [
            ("whole screen", None),
            ("this plate", shown("plate_id")),
            ("this well", shown("plate_id", "well")),
            ("this field", shown("id")),
        ]
        wells_by_value: dict[str, set[tuple[int, str]]] = {}
        for plate in session.project.catalog.plates() if session.project else ():
            for variable, values in plate.plate_map.items():
                for well, value in values.items():
                    if value:
                        wells_by_value.setdefault(f"{variable}: {value}", set()).add(
                            (plate.id, well)
                        )
        for title, wells in sorted(wells_by_value.items()):
            choices.append((title, lambda f, wells=wells: (f.plate_id, f.well) in wells))
        set_choices(self.where, choices)

    def choose(self, kind: Fetch, *phenotypes: Phenotype) -> None:
        self.kind.setCurrentIndex(list(Fetch).index(kind))
        for box, phenotype in zip(self.phenotypes, phenotypes, strict=False):
            box.setCurrentIndex(box.findText(phenotype.name))

    def request(self, like: Place | None) -> Request:
        phenotypes = (box.currentData() for box in self.phenotypes if not box.isHidden())
        wanted = self.where.currentData()
        return Request(
            self.kind.currentData(),
            self.count.currentData(),
            tuple(filter(None, phenotypes)),
            like,
            fields=wanted and list(filter(wanted, self._session.fields)),
        )
