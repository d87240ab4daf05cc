"""Teaching a segmenter from the window, and undoing that."""

from functools import partial
from typing import TYPE_CHECKING

from qtpy.QtWidgets import QWidget

from napari_cellpheno.project import Recipe
from napari_cellpheno.widgets.plate.dialogs import ConfirmDialog
from napari_cellpheno.widgets.state.session import Session

if TYPE_CHECKING:
    from napari_cellpheno.project.pipeline.teaching import Teaching

_KEPT = "Labels and corrections are kept. A final model must be fitted again."


def teach(parent: QWidget, session: Session) -> None:
    """Teach in the background, then show the scores and ask whether to use the segmenter."""

    def done(teaching: "Teaching") -> None:
        scores = teaching.scores
        verdict = "" if scores.after > scores.before else " That is no better: correct more first."
        session.show_info(scores)
        question = f"{scores}{verdict}\n\nOutline every field with the taught segmenter? {_KEPT}"
        ConfirmDialog(parent, "Taught", question, partial(session.run, teaching.recipe))

    session.start(lambda project, progress: project.teach(progress=progress), done)


def undo_teaching(parent: QWidget, session: Session) -> None:
    """Ask whether to go back to the segmenter that the last teaching replaced."""

    def ask(recipe: Recipe) -> None:
        question = f"Outline every field as before the last teaching? {_KEPT}"
        ConfirmDialog(parent, "Undo teaching", question, partial(session.run, recipe))

    session.start(lambda project, _: project.recipe_before_teaching(), ask)
