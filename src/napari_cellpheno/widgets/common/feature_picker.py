"""A box in which a feature is found by everyday words."""

from collections import Counter
from collections.abc import Sequence

from qtpy.QtCore import QStringListModel, Qt, Signal
from qtpy.QtWidgets import QComboBox, QCompleter, QLineEdit

from napari_cellpheno.results.feature_names import everyday_name, search_features
from napari_cellpheno.widgets.common.qt import tooltip
from napari_cellpheno.widgets.state.session import Session

_HELP = "Type to search: nucleus size, brightness, texture, a channel's name…"


class FeaturePicker(QComboBox):
    """Lists features by their everyday names. Typing searches them, and Enter takes the first.

    With a title for `nothing`, that is the first choice.
    """

    chosen = Signal()

    def __init__(self, session: Session, nothing: str = "") -> None:
        super().__init__()
        self._session = session
        self._nothing = nothing
        self._titles: dict[str, str] = {}
        self._matches = QStringListModel(self)
        self.box = QLineEdit()
        self.setLineEdit(self.box)
        self.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(12)
        self.setMaxVisibleItems(20)
        completer = QCompleter(self._matches, self)
        completer.setCompletionMode(QCompleter.CompletionMode.UnfilteredPopupCompletion)
        self.setCompleter(completer)
        self.box.textEdited.connect(self._search)
        self.box.returnPressed.connect(self._take_first)
        self.box.editingFinished.connect(self._show_choice)
        self.activated.connect(self._announce)
        session.channels_renamed.connect(self._follow_channels)

    @property
    def feature(self) -> str | None:
        """The chosen feature's column."""
        return self.currentData() or None

    def choose(self, feature: str | None) -> None:
        """Show a feature, without announcing it."""
        self.setCurrentIndex(max(self.findData(feature or ""), 0))
        self._show_choice()

    def show_features(self, features: Sequence[str]) -> None:
        """Offer these columns, keeping the chosen one if it is among them."""
        if list(features) != list(self._titles):
            self._fill(features)

    def _follow_channels(self) -> None:
        self._fill(list(self._titles))

    def _fill(self, features: Sequence[str]) -> None:
        kept = self.feature
        names = {each: everyday_name(each, self._session.channel_names) for each in features}
        uses = Counter(names.values())
        self._titles = {each: name if uses[name] == 1 else each for each, name in names.items()}
        self.clear()
        if self._nothing:
            self.addItem(self._nothing, "")
        for feature, title in self._titles.items():
            self.addItem(title, feature)
            self.setItemData(self.count() - 1, tooltip(feature), Qt.ItemDataRole.ToolTipRole)
        self.choose(kept)

    def _search(self, words: str) -> None:
        features = search_features(self._titles, words, self._session.channel_names)
        found = [self._titles[each] for each in features]
        self._matches.setStringList([self._nothing] if self._nothing and not words else found)

    def _take_first(self) -> None:
        is_typed = self.findText(self.box.text()) < 0
        if is_typed and (found := self._matches.stringList()):
            self.setCurrentIndex(self.findText(found[0]))
            self._announce()

    def _show_choice(self) -> None:
        """Drop words that chose nothing, so that the box never names what is not in use."""
        self.box.setText(self.itemText(self.currentIndex()))
        self.box.setCursorPosition(0)
        self.setToolTip(tooltip(f"{self.feature or ''}\n{_HELP}".strip()))

    def _announce(self) -> None:
        self._show_choice()
        self.chosen.emit()
