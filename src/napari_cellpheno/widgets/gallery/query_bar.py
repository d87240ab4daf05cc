"""The gallery's query: which cells, from where, and how many."""

from collections import defaultdict
from functools import partial

from qtpy.QtWidgets import QWidget

from napari_cellpheno.project import FieldRecord, Phenotype, Place
from napari_cellpheno.project.models.queries import Fetch, Request
from napari_cellpheno.results.report.ordering import reading_key
from napari_cellpheno.widgets.common.qt import combo_box, row, set_choices
from napari_cellpheno.widgets.state.session import Session

_COUNTS = (25, 50, 100, 200, 500)


class QueryBar(QWidget):
    """The combo boxes that make up a `Request` for cells."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.kind = combo_box()
        self.where = combo_box()
        self.count = combo_box()
        self.phenotypes = combo_box(), combo_box()
        set_choices(self.kind, ((kind.value, kind) for kind in Fetch))
        set_choices(self.count, ((f"{count} cells", count) for count in _COUNTS), default=1)
        self.kind.setMaxVisibleItems(len(Fetch))
        layout = row(self.kind, *self.phenotypes, self.where, self.count)
        for index, stretch in enumerate((3, 2, 2, 2, 1)):
            layout.setStretch(index, stretch)
        self.setLayout(layout)
        self._kind = Fetch.SUGGESTED
        self.kind.currentIndexChanged.connect(self._list_phenotypes)
        session.labels_changed.connect(self._list_phenotypes)
        session.fields_changed.connect(self._list_places)
        self._listed: object = None
        self._list_phenotypes()
        self._list_places()

    def _list_phenotypes(self) -> None:
        """Offer the phenotypes in as many boxes as the kind of query takes."""
        is_set_aside = self.kind.currentIndex() < 0
        self._kind = kind = self._kind if is_set_aside else self.kind.currentData()
        listed = kind, is_set_aside, self._session.phenotypes
        if self._listed == listed:
            return
        self._listed = listed
        choices: list[tuple[str, object]] = [(each.name, each) for each in self._session.phenotypes]
        boxes = kind.phenotypes_needed
        if kind is Fetch.LABELLED:
            choices.insert(0, ("of any phenotype", None))
            boxes = 1
        for index, box in enumerate(self.phenotypes):
            set_choices(box, choices, default=index)
            box.setVisible(index < boxes and not is_set_aside)

    def _list_places(self) -> None:
        """Offer the parts of the screen to search, each as a test of a field."""
        choices: list[tuple[str, object]] = [
            ("whole screen", None),
            ("this plate", partial(self._matches_view, ["plate_id"])),
            ("this well", partial(self._matches_view, ["plate_id", "well"])),
            ("this field", partial(self._matches_view, ["id"])),
        ]
        project = self._session.project
        wells_by_value: dict[str, set[tuple[int, str]]] = defaultdict(set)
        for plate in project.catalog.plates() if project else ():
            for variable, values in plate.plate_map.items():
                for well, value in values.items():
                    if value:
                        wells_by_value[f"{variable}: {value}"].add((plate.id, well))
        for title in sorted(wells_by_value, key=reading_key):
            choices.append((title, partial(_is_in, wells_by_value[title])))
        set_choices(self.where, choices)

    def _matches_view(self, attributes: list[str], field: FieldRecord) -> bool:
        """Whether a field agrees with the one in view in those attributes."""
        view = self._session.view
        if view is None:
            return False
        return all(getattr(field, name) == getattr(view.field, name) for name in attributes)

    def choose(self, kind: Fetch, *phenotypes: Phenotype) -> None:
        """Set the kind of query and its phenotypes, as the user would."""
        self.kind.setCurrentIndex(list(Fetch).index(kind))
        for box, phenotype in zip(self.phenotypes, phenotypes, strict=False):
            box.setCurrentIndex(box.findText(phenotype.name))

    def set_aside(self, title: str) -> None:
        """Name cells that were chosen elsewhere, in place of the query, until `resume`."""
        self.kind.setPlaceholderText(title)
        self.kind.setCurrentIndex(-1)

    def resume(self) -> None:
        """Show the query again."""
        self.choose(self._kind)

    def request(self, like: Place | None) -> Request:
        """The query as it is set. `like` is the cell that "Similar" compares with."""
        phenotypes = (box.currentData() for box in self.phenotypes if not box.isHidden())
        wanted = self.where.currentData()
        return Request(
            self._kind,
            self.count.currentData(),
            tuple(filter(None, phenotypes)),
            like,
            fields=wanted and list(filter(wanted, self._session.fields)),
        )


def _is_in(wells: set[tuple[int, str]], field: FieldRecord) -> bool:
    return (field.plate_id, field.well) in wells
